"""The output layer for few takes of each sign: one decision on where signs are, and another on which they are."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.ctc.labels import BLANK

_POOLED_STEPS = 4  # at most, after the one at which a sign starts
_OFF = 1e4  # the blank's logit outside a clip


class SignClassifier(nn.Linear):
    """The blank's row is a gate, and the others make a cosine classifier.

    Steps at which the gate stays open are one sign. It is classified by their pooled states and emitted at the first
    of them, so a sign that looks like two glosses gives one of them and not both.
    """

    def __init__(self, width: int, classes: int, scale: float) -> None:
        super().__init__(width, classes)
        self.scale = scale
        with torch.no_grad():
            self.bias.zero_()[BLANK] = 1

    def logits(self, states: Tensor) -> Tensor:
        """[..., glosses], without the blank."""
        return F.linear(F.normalize(states, dim=-1) * self.scale, F.normalize(self.weight[1:]), self.bias[1:]).float()

    def log_probs(self, states: Tensor, padding_mask: Tensor) -> Tensor:
        """[clips, steps, classes], for CTC."""
        blank = F.linear(states, self.weight[:1], self.bias[:1]).float().masked_fill(padding_mask == 0, _OFF)
        before, gate, pooled = F.pad(blank, (0, 0, 1, -1), value=_OFF), (-blank).sigmoid(), states
        for _ in range(_POOLED_STEPS):
            pooled = states + F.pad(gate * pooled, (0, 0, -1, 1))
        is_open = F.logsigmoid(-blank)
        starts = is_open + F.logsigmoid(before)
        does_not = torch.logaddexp(F.logsigmoid(blank), is_open + F.logsigmoid(-before))
        return torch.cat([does_not, starts + self.logits(pooled).log_softmax(-1)], -1)
