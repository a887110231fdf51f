"""How far glosses' starts and ends lie from the annotated ones."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from isharah.core.text import counted

Times = tuple[float, float]  # a start and an end, in seconds


class TimedGloss(NamedTuple):
    annotated: Times
    found: Times
    even: Times  # if its clip is divided evenly among the label's glosses


class BoundaryError(msgspec.Struct, frozen=True):
    """Absolute, over starts and ends alike."""

    mean_ms: float
    median_ms: float


class BoundaryScore(msgspec.Struct, frozen=True):
    glosses: int
    clips: int
    error: BoundaryError
    even_split: BoundaryError

    @property
    def beats_even_split(self) -> bool:
        return self.error.mean_ms < self.even_split.mean_ms and self.error.median_ms < self.even_split.median_ms

    def __str__(self) -> str:
        return (
            f"Boundary error against the dataset's own times, for {counted(self.glosses, 'gloss')} of "
            f"{counted(self.clips, 'clip')}: mean {self.error.mean_ms:.0f} ms, median {self.error.median_ms:.0f}. "
            f"An even split has mean {self.even_split.mean_ms:.0f} ms, median {self.even_split.median_ms:.0f}."
        )


def even_split(seconds: float, glosses: int) -> list[Times]:
    return list(pairwise(np.linspace(0, seconds, glosses + 1).tolist()))


def score_boundaries(clips: Sequence[Sequence[TimedGloss]]) -> BoundaryScore | None:
    """None without glosses."""
    if not (glosses := [gloss for clip in clips for gloss in clip]):
        return None
    annotated, *guesses = np.array(glosses).swapaxes(0, 1) * 1000
    distances = (abs(guess - annotated) for guess in guesses)
    errors = (BoundaryError(round(float(each.mean()), 1), round(float(np.median(each)), 1)) for each in distances)
    return BoundaryScore(len(glosses), sum(map(bool, clips)), *errors)
