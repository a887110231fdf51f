"""Which clips a run has met before, asked a few at a time."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

from isharah.core.extents import Extents
from isharah.core.records import Sample
from isharah.datasets.dataset import Dataset
from isharah.datasets.fingerprints import Modality, fingerprints_of
from isharah.datasets.sketches import SketchIndex
from isharah.runs.folder import Run
from isharah.runs.info import Seen
from isharah.runs.leaks import seen_by

Use = Literal["train", "dev"]  # a clip, or a copy of it, trained the run or chose its weights

_CANDIDATES = 3  # sketches that a clip is compared with, as in `copies_among`


class Uses:
    """Finds what `copies_among` does, but keeps the indexes, which take seconds to build for a large run."""

    def __init__(self, run: Run, dataset: Dataset) -> None:
        self._run, self._dataset = run, dataset

    def exact(self, sample: Sample) -> Use | None:
        """By digests alone, which is quick and misses near copies."""
        identity = self._dataset.identity(sample)
        return next((use for use, extents in self._extents.items() if extents.repeated_by(identity)), None)

    def of(self, samples: Sequence[Sample]) -> dict[str, Use]:
        uses = {sample.id: use for sample in samples if (use := self.exact(sample))}
        others = [sample for sample in samples if sample.id not in uses]
        for name, own in fingerprints_of(self._dataset, others, self._modalities).items():
            for use, index in self._sketches.items():
                if name not in uses and any(index.copied_by(each, _CANDIDATES) for each in own):
                    uses[name] = use
        return uses

    @cached_property
    def _seen(self) -> Seen:
        return seen_by(self._run, self._dataset)

    @cached_property
    def _extents(self) -> dict[Use, Extents]:
        return {"train": Extents(self._seen.extents), "dev": Extents(self._seen.dev_extents)}

    @cached_property
    def _sketches(self) -> dict[Use, SketchIndex]:
        return {"train": SketchIndex(self._seen.sketches), "dev": SketchIndex(self._seen.dev_sketches)}

    @cached_property
    def _modalities(self) -> set[Modality]:
        return {sketch.kind for sketch in (*self._seen.sketches, *self._seen.dev_sketches)}
