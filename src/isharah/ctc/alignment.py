"""Forced alignment: a known label's likeliest path, by the Viterbi algorithm."""

from collections.abc import Sequence

import numpy as np

from isharah.ctc.labels import BLANK, LogProbs


def align(log_probs: LogProbs, label: Sequence[int]) -> list[tuple[int, int]]:
    """Each gloss's first step, and the step after its last, on the likeliest path through [steps, classes]."""
    states = [BLANK, *(state for gloss in label for state in (gloss, BLANK))]
    # A path that is in a state from step a up to step b gains sums[b] - sums[a] there. So the loop can be over states.
    sums = np.zeros((len(states), len(log_probs) + 1))
    np.cumsum(log_probs[:, states].T.clip(-1e6), 1, np.float64, sums[:, 1:])
    entered, left = np.full((2, *sums.shape), -np.inf)  # the best scores, less `sums` on entering, by step
    entered[0, 0] = 0
    for at in range(len(states)):
        if at:
            entered[at] = left[at - 1] - sums[at]
        least = 1 - _may_be_empty(states, at)
        left[at, least:] = sums[at, least:] + np.maximum.accumulate(entered[at, : sums.shape[1] - least])
    edges, end = [], len(log_probs)
    for at in range(len(states) - 1, 0, -1):
        edges.append(end := int(entered[at, : max(1, end + _may_be_empty(states, at))].argmax()))
    return list(zip(edges[::-2], edges[-2::-2], strict=True))


def _may_be_empty(states: list[int], at: int) -> bool:
    """A blank may, unless it parts two equal glosses."""
    return not at % 2 and (at in (0, len(states) - 1) or states[at - 1] != states[at + 1])
