"""CTC over known labels: how well a clip fits each, and its likeliest path."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isharah.models.recogniser import BLANK

LogProbs = NDArray[np.float32]  # [steps, classes]

ANY = -1  # in a label, a gloss that the model doesn't know

_ANY_SHARE = 0.3  # of the chance that some gloss is being signed
_FLOOR = 1e-12  # no step makes a label less likely than this


class LabelSet:
    """Labels, to be scored together against one clip after another."""

    def __init__(self, labels: Sequence[Sequence[int]]) -> None:
        self.lengths = np.array([len(label) for label in labels])
        self._states = np.full((2 * self.lengths.max() + 1, len(labels)), BLANK)  # blanks around each gloss
        for column, label in enumerate(labels):
            self._states[1 : 2 * len(label) : 2, column] = label
        # A blank can be skipped between different glosses.
        self._skips = (self._states[2:] != self._states[:-2]) | (self._states[2:] == ANY)

    def costs(self, log_probs: LogProbs) -> NDArray[np.float64]:
        """[labels]: the negative log-likelihood of each."""
        return np.asarray(self.prefix_costs(log_probs)[self.lengths, np.arange(len(self.lengths))])

    def prefix_costs(self, log_probs: LogProbs) -> NDArray[np.float64]:
        """[longest label + 1, labels]: the same for each label's first 0, 1, 2... glosses."""
        chances = np.exp(log_probs, dtype=np.float64).clip(_FLOOR)
        chances = np.column_stack([chances, (_ANY_SHARE * (1 - chances[:, BLANK])).clip(_FLOOR)])
        reached, scales = np.zeros(self._states.shape), np.zeros(len(self.lengths))
        reached[0] = 1
        for step, emitted in enumerate(chances, 1):
            arriving = reached.copy()
            arriving[1:] += reached[:-1]
            arriving[2:] += reached[:-2] * self._skips
            reached = arriving * emitted[self._states]
            if not step % 8:  # keeps long clips from underflowing
                largest = reached.max(0)
                reached, scales = reached / largest, scales + np.log(largest)
        reached[2::2] += reached[1::2]
        return np.asarray(-np.log(reached[::2].clip(1e-300)) - scales)


def align(log_probs: LogProbs, label: Sequence[int]) -> list[tuple[int, int]]:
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
