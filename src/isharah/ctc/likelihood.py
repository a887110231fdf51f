"""How likely a clip makes each of many labels, by CTC's forward algorithm."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isharah.ctc.labels import BLANK, LogProbs

ANY = -1  # in a label, a gloss that the model doesn't know
_ANY_SHARE = 0.3  # of the probability that some gloss is being signed
_FLOOR = 1e-12  # no step makes a label less likely than this


class LabelScorer:
    """Labels, to be scored together against one clip after another."""

    def __init__(self, labels: Sequence[Sequence[int]]) -> None:
        self.lengths = np.array([len(label) for label in labels])
        states = np.full((2 * self.lengths.max() + 1, len(labels)), BLANK)  # blanks around each gloss
        for column, label in enumerate(labels):
            states[1 : 2 * len(label) : 2, column] = label
        self._classes, self._states = np.unique(states, return_inverse=True)
        # A blank can be skipped between different glosses.
        self._skips = (states[2:] != states[:-2]) | (states[2:] == ANY)

    def costs(self, log_probs: LogProbs) -> NDArray[np.float64]:
        """[labels]: the negative log-likelihood of each."""
        return np.asarray(self.prefix_costs(log_probs)[self.lengths, np.arange(len(self.lengths))])

    def prefix_costs(self, log_probs: LogProbs) -> NDArray[np.float64]:
        """[longest label + 1, labels]: the same for each label's first 0, 1, 2... glosses."""
        probs = np.exp(log_probs[:, self._classes], dtype=np.float64)
        probs[:, self._classes == ANY] = _ANY_SHARE * (1 - np.exp(log_probs[:, BLANK, None], dtype=np.float64))
        alpha, scales = np.zeros(self._states.shape), np.zeros(len(self.lengths))
        alpha[0] = 1
        for step, emitted in enumerate(probs.clip(_FLOOR), 1):
            arriving = alpha.copy()
            arriving[1:] += alpha[:-1]
            arriving[2:] += alpha[:-2] * self._skips
            alpha = arriving * emitted[self._states]
            if not step % 8:  # keeps long clips from underflowing
                largest = alpha.max(0)
                alpha, scales = alpha / largest, scales + np.log(largest)
        alpha[2::2] += alpha[1::2]
        return np.asarray(-np.log(alpha[::2].clip(1e-300)) - scales)
