"""Refusing to score a run on clips that it has learnt from."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.datasets.copies import copies_among
from isharah.datasets.dataset import Dataset

if TYPE_CHECKING:
    from isharah.inference.run import Run, Seen


def refuse_leaks(run: "Run", seen: "Seen", dataset: Dataset, samples: Sequence[Sample], split: str | None) -> None:
    """Clips of no split are only named, since nothing says that they will be scored."""
    if split == "train":
        return
    uses = [("trained", seen.extents, seen.sketches, "Train on a protocol without them.")]
    if split != "dev":
        remedy = "Score them with --split dev, or train on a protocol whose dev split lacks them."
        uses.append(("chose the weights of", seen.dev_extents, seen.dev_sketches, remedy))
    for use, extents, sketches, remedy in uses:
        if leaked := [sample.id for sample in copies_among(dataset, samples, extents, sketches)]:
            clips = f"{len(leaked):,} of the {len(samples):,} {split or 'listed'} clips"
            fact = f"{clips} {use} {run.path} or a run that it started from, or are copies of clips that did"
            if split:
                raise InputError(f"{fact} ({some(leaked)}), so a score on them would mislead. {remedy}")
            log.warning(f"{fact} ({some(leaked)}).")
