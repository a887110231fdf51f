"""Which clips a run has met before, asked a few at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from isharah.core.records import Sample
from isharah.datasets.copies import KnownClips
from isharah.datasets.dataset import Dataset
from isharah.runs.folder import Run
from isharah.runs.leaks import seen_by

Use = Literal["train", "dev"]  # a clip, or a copy of it, trained the run or chose its weights


class Uses:
    def __init__(self, run: Run, dataset: Dataset) -> None:
        self._run, self._dataset = run, dataset

    def exact(self, sample: Sample) -> Use | None:
        """By digests alone, which is quick and misses near copies."""
        return next((use for use, known in self._known.items() if known.has(self._dataset, sample)), None)

    def of(self, samples: Sequence[Sample]) -> dict[str, Use]:
        uses: dict[str, Use] = {}
        for use, known in self._known.items():
            copies = known.copies_among(self._dataset, [sample for sample in samples if sample.id not in uses])
            uses |= {sample.id: use for sample in copies}
        return uses

    @cached_property
    def _known(self) -> dict[Use, KnownClips]:
        seen = seen_by(self._run, self._dataset)
        return {
            "train": KnownClips(seen.extents, seen.sketches),
            "dev": KnownClips(seen.dev_extents, seen.dev_sketches),
        }
