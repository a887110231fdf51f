"""Glosses in the place of clips, for a model that reads nothing else."""

from collections.abc import Iterable
from typing import NamedTuple

from isharah.core.records import Sample
from isharah.core.text import Glosses


class GlossEntry(NamedTuple):
    frames: int  # how many glosses
    fps: None = None
    digest: None = None


class GlossStore(dict[str, GlossEntry]):
    holds = "glosses"
    layout = None

    def __init__(self, samples: Iterable[Sample]) -> None:
        self._glosses = {sample.id: sample.gloss for sample in samples if sample.gloss}
        super().__init__({name: GlossEntry(len(glosses)) for name, glosses in self._glosses.items()})

    def read(self, sample_id: str) -> Glosses:
        return self._glosses[sample_id]
