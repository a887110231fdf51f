"""What the trainer and the run folder ask of a network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.models.settings import DataSize, Settings

BLANK = 0  # the class before the glosses

Length = TypeVar("Length", int, Tensor)


@dataclass(frozen=True)
class Pictures:
    """Video for a network: one clip's frames after another's, with a frame that is shown twice held once."""

    pixels: Tensor  # [distinct frames, height, width, 3], RGB bytes
    order: Tensor  # [frames]: indices into `pixels`, on the CPU

    def __len__(self) -> int:
        return len(self.order)

    def to(self, device: torch.device) -> "Pictures":
        return Pictures(self.pixels.to(device, non_blocking=True), self.order)


class Output(NamedTuple):
    log_probs: Tensor  # [clips, steps, classes], float32
    steps: Tensor  # [clips]: how many steps are real
    local: Tensor | None = None  # log-probabilities from nearby frames alone, which keep closer to each sign's time
    terms: Sequence[tuple[float, Tensor]] = ()  # weighted log-probabilities to train by CTC; `log_probs` if none
    penalty: Tensor | float = 0.0  # losses that need no labels


class Labels(NamedTuple):
    classes: Tensor  # all clips' labels end to end
    lengths: list[int]


class Recogniser(nn.Module):
    """Maps clips and their lengths, which stay on the CPU, to an `Output`.

    Clips are keypoints [clips, frames, points, 2] padded with NaN, or `Pictures` for a model with
    `VideoSettings`. In evaluation, a clip's result must not depend on the others in its batch.
    A layer with a row for each class has "classifier" in its name, which is how fine-tuning finds it.
    """

    points: list[int]  # the layout's points that the network reads
    pace: Tensor  # a buffer that a model may have: steps from gloss to gloss in training, which the trainer measures

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.parameters())

    def load_pretrained(self) -> None:
        """Called once, before a new run's first step."""

    def steps(self, frames: Length) -> Length:
        """How many output steps a clip of this many frames gives."""
        raise NotImplementedError

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon should train: those between the input layers and the classifier."""
        return []

    def loss(self, output: Output, labels: Labels) -> Tensor:
        weights, log_probs = zip(*(output.terms or [(1.0, output.log_probs)]), strict=True)
        count = len(weights)  # all terms go through CTC as one batch
        losses = ctc(
            torch.cat(log_probs),
            output.steps.repeat(count),
            Labels(labels.classes.repeat(count), labels.lengths * count),
        )
        return (losses.view(count, -1).mean(1) * losses.new_tensor(weights)).sum() + output.penalty


@dataclass(frozen=True)
class Preset:
    summary: str
    settings: Callable[[DataSize], Settings]
    build: Callable[[Any, int, Any], Recogniser]  # from those settings, the number of classes and the layout


def ctc(log_probs: Tensor, steps: Tensor, labels: Labels) -> Tensor:
    """[clips]: the negative log-likelihood of each clip's label."""
    device = log_probs.device
    home = torch.device("cpu") if device.type == "mps" else device  # which has no CTC kernel in older torch
    by_step, classes = log_probs.transpose(0, 1).to(home), labels.classes.to(home)
    return F.ctc_loss(by_step, classes, steps.cpu(), torch.tensor(labels.lengths), reduction="none").to(device)


def within(lengths: Tensor, size: int) -> Tensor:
    """[clips, size]: true where a position is real and not padding."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]
