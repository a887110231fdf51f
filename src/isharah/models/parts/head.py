"""From frame features to gloss scores: a temporal stack, a BiLSTM, and a classifier after each."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from isharah.models.base import length_mask
from isharah.models.parts.temporal import WIDTH, TemporalStack
from isharah.models.parts.time_conv import Lengths

Classifier = Literal["plain", "normalised", "cosine"]

_TEMPERATURE = 8
_COSINE_SCALE = 32


class BiLSTM(nn.Module):
    """Each direction reads padded clips, the backward one with each clip reversed within its length.

    That gives what a packed BiLSTM does, three times as fast on a CPU.
    """

    def __init__(self, layers: int, width: int = WIDTH) -> None:
        super().__init__()
        # `onward` is the forward direction; a module's `forward` is taken.
        self.onward = nn.ModuleList(nn.LSTM(width, width // 2, batch_first=True) for _ in range(layers))
        self.backward = nn.ModuleList(nn.LSTM(width, width // 2, batch_first=True) for _ in range(layers))

    def forward(self, x: Tensor, steps: Tensor) -> Tensor:
        reverse = (steps[:, None] - 1 - torch.arange(x.shape[1])).clamp_min(0).to(x.device)[..., None]
        with torch.autocast(x.device.type, enabled=False):  # recurrence drifts in 16 bits, and costs little
            x = x.float()
            for layer, (onward, backward) in enumerate(zip(self.onward, self.backward, strict=True)):
                x = F.dropout(x, 0.3, self.training and layer > 0)
                from_end = backward(x.gather(1, reverse.expand_as(x)))[0]
                x = torch.cat([onward(x)[0], from_end.gather(1, reverse.expand_as(from_end))], -1)
        return x


class Scores(NamedTuple):
    """Log-probabilities [clips, steps, classes]."""

    context: Tensor  # after the BiLSTM
    local: Tensor  # before it
    steps: Tensor
    lifting: Tensor | float  # the lifting layers' loss

    def mean_over_steps(self, values: Tensor) -> Tensor:
        padding_mask = length_mask(self.steps, values.shape[1]).to(values.device)
        return (values * padding_mask).sum() / padding_mask.sum()

    def distillation(self) -> Tensor:
        """VAC's loss, which distils the scores with context into the local ones. The blank takes no part."""
        teacher, student = (
            (scores[..., 1:] / _TEMPERATURE).log_softmax(-1) for scores in (self.context.detach(), self.local)
        )
        return _TEMPERATURE**2 * self.mean_over_steps((teacher.exp() * (teacher - student)).sum(-1))


class Head(nn.Module):
    """`plain` has two affine classifiers. The others share an L2-normalised one; `cosine` normalises features too."""

    def __init__(self, stack: TemporalStack, classes: int, kind: Classifier, layers: int = 2) -> None:
        super().__init__()
        self.stack, self.context, self.kind = stack, BiLSTM(layers), kind
        self.classifiers = nn.ModuleList(
            nn.Linear(WIDTH, classes, bias=kind == "plain") for _ in range(2 if kind == "plain" else 1)
        )
        for shared in self.classifiers.parameters() if kind != "plain" else ():
            nn.init.xavier_uniform_(shared, gain=2**0.5)

    def forward(self, x: Tensor, lengths: Lengths) -> Scores:
        x, lengths, lifting = self.stack(x, lengths)
        local, steps = pad_sequence(list(x.flatten(1).split(lengths)), batch_first=True), torch.tensor(lengths)
        return Scores(self._classify(self.context(local, steps), -1), self._classify(local, 0), steps, lifting)

    def _classify(self, features: Tensor, which: int) -> Tensor:
        layer = self.classifiers[which]
        assert isinstance(layer, nn.Linear)
        with torch.autocast(features.device.type, enabled=False):
            features = (
                _COSINE_SCALE * F.normalize(features.float(), dim=-1) if self.kind == "cosine" else features.float()
            )
            weight = layer.weight if self.kind == "plain" else F.normalize(layer.weight, dim=1)
            return F.linear(features, weight, layer.bias).log_softmax(-1)


def classifier_weights(network: nn.Module) -> list[Tensor]:
    """Of all its heads."""
    return [weight for head in network.modules() if isinstance(head, Head) for weight in head.classifiers.parameters()]
