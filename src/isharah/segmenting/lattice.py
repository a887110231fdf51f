"""The likeliest way to explain a recording as takes of listed sentences, and how sure each take is.

A recording is a row of segments, and a candidate is a run of them. A path covers the row with candidates,
each a whole sentence, the start of one, or other movement. All costs are in nats.
"""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Costs = NDArray[np.float64]

_AGAIN, _SKIP, _BACK = 3.0, 3.0, 4.0  # for signing the last sentence again, a later one and an earlier one
_FURTHER, _ANYWHERE = 1.0, 10.0  # for each further sentence passed over, up to this in all
_STOPPING = 0.5  # for each sentence left at the end, likewise


class Candidates(NamedTuple):
    runs: list[tuple[int, int]]  # the first segment and the end, sorted
    whole: Costs  # [candidates, sentences]
    begun: Costs  # likewise, for a false start
    other: Costs  # [candidates]


class Step(NamedTuple):
    candidate: int
    kind: Literal["whole", "begun", "other"]
    sentence: int
    posterior: float  # of a whole take: the probability, over all paths, that its segments are this sentence


def best_path(candidates: Candidates, weights: Costs) -> list[Step]:
    """`weights` is how much each segment counts towards a take's posterior.

    This is the Viterbi algorithm, and a path's state is the sentence due next.
    """
    count, segments = candidates.whole.shape[1], len(weights)
    ahead = np.arange(count)[None] - np.arange(count + 1)[:, None]  # [due, signed]
    far = np.minimum(np.where(ahead > 0, _SKIP, _BACK - _FURTHER) + _FURTHER * (np.abs(ahead) - 1), _ANYWHERE)
    order = np.where(ahead == 0, 0, np.where(ahead == -1, _AGAIN, far))
    ending = np.minimum(_STOPPING * np.arange(count, -1, -1), _ANYWHERE)
    # A false start leaves the state alone, and is of the sentence due or the one before.
    begun = np.pad(candidates.begun, ((0, 0), (1, 1)), constant_values=np.inf)
    is_again = begun[:, :-1] + _AGAIN < begun[:, 1:]
    begun = np.where(is_again, begun[:, :-1] + _AGAIN, begun[:, 1:])
    aside = np.minimum(begun, candidates.other[:, None])

    cheapest = np.full((segments + 1, count + 1), np.inf)
    cheapest[0, 0] = 0
    came_by = np.zeros((segments + 1, count + 1, 3), int)  # the candidate, the state before, and whether it was whole
    states, entered = np.arange(count + 1), -1
    for at, (first, end) in enumerate(candidates.runs):
        if first != entered:
            entered, ways = first, cheapest[first, :, None] + order
            origins, entering = ways.argmin(0), ways.min(0)
        options = (
            (np.r_[np.inf, entering + candidates.whole[at]], np.r_[0, origins]),
            (cheapest[first] + aside[at], states),
        )
        for is_whole, (costs, before) in zip((True, False), options, strict=True):
            better = costs < cheapest[end]
            cheapest[end, better] = costs[better]
            came_by[end, better] = at, 0, is_whole
            came_by[end, better, 1] = before[better]

    posteriors = _posteriors(candidates, aside, order, ending, segments)
    steps, end, state = [], segments, int((cheapest[-1] + ending).argmin())
    while end:
        at, before, is_whole = came_by[end, state].tolist()
        first = candidates.runs[at][0]
        if is_whole:
            steps.append(Step(at, "whole", state - 1, _posterior(posteriors[:, state - 1], weights, first, end)))
        else:
            kind: Literal["begun", "other"] = "begun" if begun[at, state] < candidates.other[at] else "other"
            steps.append(Step(at, kind, state - int(is_again[at, state]), 0))
        end, state = first, before
    return steps[::-1]


def _posteriors(candidates: Candidates, aside: Costs, order: Costs, ending: Costs, segments: int) -> Costs:
    """[segments, sentences]: the probability that a segment is in a whole take of a sentence, by forward-backward."""
    probs = np.exp(-order)

    def through(logs: Costs, matrix: Costs) -> Costs:
        return np.asarray(np.log(np.exp(logs - logs.max()) @ matrix) + logs.max())

    onward, back = np.full((2, segments + 1, len(order)), -np.inf)
    onward[0, 0], back[-1] = 0, -ending
    entering: dict[int, Costs] = {}
    for at, (first, end) in enumerate(candidates.runs):
        if first not in entering:
            entering[first] = through(onward[first], probs)
        arriving = np.logaddexp(np.r_[-np.inf, entering[first] - candidates.whole[at]], onward[first] - aside[at])
        onward[end] = np.logaddexp(onward[end], arriving)
    total, posteriors = np.logaddexp.reduce(onward[-1] - ending), np.zeros((segments, len(order) - 1))
    for at, (first, end) in reversed(list(enumerate(candidates.runs))):
        leaving = back[end, 1:] - candidates.whole[at]
        back[first] = np.logaddexp(back[first], np.logaddexp(through(leaving, probs.T), back[end] - aside[at]))
        posteriors[first:end] += np.exp(entering[first] + leaving - total)
    return posteriors


def _posterior(posteriors: Costs, weights: Costs, first: int, end: int) -> float:
    return float(np.average(posteriors[first:end], weights=weights[first:end]))
