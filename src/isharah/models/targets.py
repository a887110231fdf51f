"""What CTC learns for each clip: its glosses or, where there are none, pseudo-glosses made from its text."""

from collections.abc import Sequence

from msgspec.structs import replace

from isharah.core.log import log
from isharah.core.records import Sample
from isharah.models.preset import Task
from isharah.models.tokenisers.words import pseudo_glosses


def with_ctc_targets(samples: Sequence[Sample], task: Task) -> tuple[list[Sample], bool]:
    """The samples with what CTC should learn as their glosses, and whether those really are glosses."""
    if not task.has_glosses:
        return [replace(sample, gloss=(), times=()) for sample in samples], False
    if 2 * sum(bool(sample.gloss) for sample in samples) >= len(samples):
        return list(samples), True
    log.info("Most clips have no glosses, so the model learns from their text alone.")
    labels = pseudo_glosses([str(sample.text) for sample in samples])
    return [replace(sample, gloss=label, times=()) for sample, label in zip(samples, labels, strict=True)], False
