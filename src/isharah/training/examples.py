"""Which clips can be trained on, and why the others can't."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.records import LABELS, Clip, Sample
from isharah.datasets.copies import KINDS, copied_by
from isharah.datasets.dataset import Dataset, Store
from isharah.datasets.glosses import GlossStore
from isharah.datasets.keypoints import KeypointStore
from isharah.datasets.traces import Kind
from isharah.models.settings import Settings
from isharah.models.words import words_as_labels


def keep(
    samples: Sequence[Sample], passes: Callable[[Sample], object], fault: str, kind: str = "training"
) -> list[Sample]:
    """The samples that pass. The others are named, and it is an error if no training clip is left."""
    kept: list[Sample] = []
    failed: list[Sample] = []
    for sample in samples:
        (kept if passes(sample) else failed).append(sample)
    if failed and not kept and kind == "training":
        raise InputError(f"There is nothing to train on: all {len(failed):,} training clips {fault}.")
    if failed:
        log.warning(f"Left out {len(failed):,} {kind} clips that {fault}: {some(sample.id for sample in failed)}.")
    return kept


def labelled_and_stored(store: Store, samples: Sequence[Sample], settings: Settings, kind: str) -> list[Sample]:
    for label in settings.NEEDS:
        samples = keep(samples, attrgetter(label), f"have no {LABELS[label]}", kind)
    return keep(samples, lambda sample: sample.id in store, f"have no {store.holds}", kind)


def stored_clips(store: Store, ids: Iterable[str]) -> Iterator[tuple[str, Clip]]:
    assert not isinstance(store, GlossStore)
    return ((each, store.read(each)) for each in ids)


def with_classes(samples: Sequence[Sample], settings: Settings) -> tuple[list[Sample], bool]:
    """The samples with what CTC should learn as their glosses, and whether those really are glosses."""
    if settings.GLOSS_FREE:
        return [replace(sample, gloss=()) for sample in samples], False
    if 2 * sum(bool(sample.gloss) for sample in samples) >= len(samples):
        return list(samples), True
    log.info("Most clips have no glosses, so the model learns from their text alone.")
    labels = words_as_labels([str(sample.text) for sample in samples])
    return [replace(sample, gloss=label) for sample, label in zip(samples, labels, strict=True)], False


def trainable(
    dataset: Dataset, store: Store, samples: Sequence[Sample], held_out: Sequence[Sample], settings: Settings
) -> list[Sample]:
    """Also leaves out copies of held-out clips, which would otherwise bar the run from being scored."""
    samples = labelled_and_stored(store, samples, settings, "training")
    if isinstance(store, KeypointStore):
        samples = keep(samples, lambda sample: store[sample.id].any_hand, "show no hands")
    return without_copies(dataset, samples, held_out, settings, "training")


def without_copies(
    dataset: Dataset, samples: Sequence[Sample], held_out: Sequence[Sample], settings: Settings, kind: str
) -> list[Sample]:
    copies = copied_by(dataset, samples, held_out, kinds_for(settings))
    fault = f"are copies of {'dev or test' if kind == 'training' else 'test'} clips"
    return keep(samples, lambda sample: sample.id not in copies, fault, kind)


def kinds_for(settings: Settings) -> tuple[Kind, ...]:
    """What near copies are sought in. A model that reads glosses learns nothing of a clip's looks."""
    return () if settings.reads_glosses else KINDS
