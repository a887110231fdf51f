"""What the trainer and the run folder ask of a network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.core.layouts import Layout
from isharah.models.settings import DataSize, Settings

BLANK = 0  # the class before the glosses

Length = TypeVar("Length", int, Tensor)


class Output(NamedTuple):
    log_probs: Tensor  # [clips, steps, classes], float32
    steps: Tensor  # [clips]: how many steps are real
    local: Tensor | None = None  # log-probabilities from nearby frames alone, which keep closer to each sign's time
    penalty: Tensor | float = 0.0  # the network's own losses, to add to CTC


class Labels(NamedTuple):
    classes: Tensor  # all clips' labels end to end
    lengths: list[int]


class Recogniser(nn.Module):
    """Maps clips [clips, frames, points, 2], padded with NaN, and their lengths to an `Output`.

    In evaluation, a clip's result must not depend on the others in its batch.
    """

    classifier: nn.Linear  # one row a class
    points: list[int]  # the layout's points that the network reads

    def steps(self, frames: Length) -> Length:
        """How many output steps a clip of this many frames gives."""
        raise NotImplementedError

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon should train: those between the input layers and the classifier."""
        return []

    def loss(self, output: Output, labels: Labels) -> Tensor:
        heads = [scores for scores in (output.log_probs, output.local) if scores is not None]
        return torch.stack([ctc(scores, output.steps, labels).mean() for scores in heads]).sum() + output.penalty


@dataclass(frozen=True)
class Preset:
    summary: str
    settings: Callable[[DataSize], Settings]
    build: Callable[[Any, int, Layout], Recogniser]  # from those settings and the number of classes


def ctc(log_probs: Tensor, steps: Tensor, labels: Labels) -> Tensor:
    """[clips]: the negative log-likelihood of each clip's label."""
    device = log_probs.device
    home = torch.device("cpu") if device.type == "mps" else device  # which has no CTC kernel in older torch
    by_step, classes = log_probs.transpose(0, 1).to(home), labels.classes.to(home)
    return F.ctc_loss(by_step, classes, steps.cpu(), torch.tensor(labels.lengths), reduction="none").to(device)


def within(lengths: Tensor, size: int) -> Tensor:
    """[clips, size]: true where a position is real and not padding."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]
