"""CTC forced alignment: when each gloss of a known label is signed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isharah.models.recogniser import BLANK


def align(log_probs: NDArray[np.float32], label: Sequence[int]) -> list[tuple[int, int]]:
    """Each gloss's first step, and the step after its last, on the likeliest path through [steps, classes]."""
    states = np.full(2 * len(label) + 1, BLANK)
    states[1::2] = label
    skip_cost = np.where(states[2:] != states[:-2], 0, -np.inf)  # a blank can be skipped between different glosses
    arrivals = np.full((3, len(states)), -np.inf)  # by staying, by moving on one state, and by two
    score = np.full(len(states), -np.inf)
    score[0] = 0
    moves = []
    for emitted in log_probs[:, states]:
        arrivals[0], arrivals[1, 1:], arrivals[2, 2:] = score, score[:-1], score[:-2] + skip_cost
        moves.append(arrivals.argmax(0))
        score = arrivals.max(0) + emitted
    state = len(states) - 1 - int(score[::-1][:2].argmax())
    path = []
    for move in reversed(moves):
        path.append(state)
        state -= move[state]
    edges = np.searchsorted(path[::-1], np.arange(1, len(states))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
