"""What CTC reads and writes."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

BLANK = 0  # the class before the glosses

Classes = tuple[int, ...]  # a label: glosses by their classes
LogProbs = NDArray[np.float32]  # [steps, classes]


def steps_needed(label: Sequence[object]) -> int:
    """The fewest CTC steps that can spell a label: one for each gloss, and a blank between two equal ones."""
    return len(label) + sum(a == b for a, b in pairwise(label))


def classes_of(vocabulary: Sequence[str]) -> dict[str, int]:
    return {gloss: at for at, gloss in enumerate(vocabulary, BLANK + 1)}
