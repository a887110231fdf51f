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
