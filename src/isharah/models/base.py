"""What the trainer and the run folder ask of a network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.core.records import Sentence
from isharah.core.text import Glosses
from isharah.models.settings import Settings
from isharah.models.tokenisers.base import Tokeniser

Length = TypeVar("Length", int, Tensor)


@dataclass(frozen=True)
class PackedFrames:
    """Video for a network: one clip's frames after another's, with a frame that is shown twice held once."""

    pixels: Tensor  # [distinct frames, height, width, 3], RGB bytes
    order: Tensor  # [frames]: indices into `pixels`, on the CPU

    def __len__(self) -> int:
        return len(self.order)

    def to(self, device: torch.device) -> "PackedFrames":
        # Only CUDA keeps the source alive until an unfinished copy is done.
        return PackedFrames(self.pixels.to(device, non_blocking=device.type == "cuda"), self.order)


class Output(NamedTuple):
    log_probs: Tensor  # [clips, steps, classes], float32
    steps: Tensor  # [clips]: how many steps are not padding
    local: Tensor | None = None  # log-probabilities from nearby frames alone, which align better with the signs
    terms: Sequence[tuple[float, Tensor]] = ()  # weighted log-probabilities to train by CTC; `log_probs` if none
    penalty: Tensor | float = 0.0  # auxiliary losses, which need no labels
    states: Tensor | None = None  # [clips, steps, width]: hidden states, which a translator reads
    frame_features: Tensor | None = None  # likewise, from each step's frames alone: what signs are timed by


class Labels(NamedTuple):
    classes: Tensor  # all clips' labels, concatenated
    lengths: list[int]
    sentences: Sequence[Sentence] = ()  # for a translator
    spans: Tensor | None = None  # [signs, 4], of those whose frames are known: the clip, class, first frame and end


class Recogniser(nn.Module):
    """Maps clips and their lengths, which stay on the CPU, to an `Output`.

    Clips are keypoints [clips, frames, points, 2] padded with NaN, or `PackedFrames` for a model with
    `VideoSettings`. In evaluation, a clip's result must not depend on the others in its batch.
    """

    points: list[int]  # the layout's points that the network reads
    changes_layout = False  # whether `weights_from` takes a network for another layout with the same hands
    has_frame_features = False  # whether its `Output` has them
    updates: float = math.inf  # done so far, which the trainer keeps current
    pace: Tensor | None  # if not None, the trainer fills it with the steps from gloss to gloss in its clips

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("pace", None)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.parameters())

    def load_pretrained(self) -> None:
        """Called once, before a new run's first step."""

    def enter(self, stage: str, fresh: bool) -> None:
        """Called as a stage begins, when it is `fresh`, and when it resumes."""

    def trained_by(self, settings: Settings) -> list[tuple[Settings, list[nn.Parameter]]]:
        """What this stage trains, and by which optimiser, rate and decay."""
        return [(settings, list(self.parameters()))]

    def steps(self, frames: Length) -> Length:
        """How many output steps a clip of this many frames gives."""
        raise NotImplementedError

    def class_weights(self) -> list[Tensor]:
        """Those with a row for each class, which fine-tuning carries over gloss by gloss."""
        return []

    def weights_from(self, start: Self) -> dict[str, Tensor]:
        """A state dict to fine-tune from. Rows for classes and tokens are still those of `start`."""
        return start.state_dict()

    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon should train: those between the input layers and the classifier."""
        return []

    def training_loss(self, clips: Any, lengths: Tensor, labels: Labels) -> Tensor:
        return self.loss(self(clips, lengths), labels)

    def loss(self, output: Output, labels: Labels) -> Tensor:
        weights, log_probs = zip(*(output.terms or [(1.0, output.log_probs)]), strict=True)
        count = len(weights)  # all terms go through CTC as one batch
        losses = ctc_loss(
            torch.cat(log_probs),
            output.steps.repeat(count),
            Labels(labels.classes.repeat(count), labels.lengths * count),
        )
        labelled = losses.view(count, -1) * (losses.new_tensor(labels.lengths) > 0)  # a translator takes text alone
        return (labelled.mean(1) * losses.new_tensor(weights)).sum() + output.penalty


class Source(NamedTuple):
    """What one sentence is translated from."""

    glosses: Glosses  # given or recognised
    states: Tensor | None = None  # [steps, width], from `Output`, if there is a clip


class Translator(Recogniser):
    """Its `Output` has `states`. One that knows no glosses has the blank as its only class."""

    tokeniser: Tokeniser
    beam: int

    def token_weights(self) -> list[Tensor]:
        """Those with a row for each token, which fine-tuning carries over token by token."""
        raise NotImplementedError

    def translate(self, sources: Sequence[Source]) -> list[str]:
        """A sentence's translation must not depend on the others."""
        raise NotImplementedError


def ctc_loss(log_probs: Tensor, steps: Tensor, labels: Labels) -> Tensor:
    """[clips]: the negative log-likelihood of each clip's label."""
    device = log_probs.device
    ctc_device = torch.device("cpu") if device.type == "mps" else device  # which has no CTC kernel in older torch
    by_step, classes = log_probs.transpose(0, 1).to(ctc_device), labels.classes.to(ctc_device)
    return F.ctc_loss(by_step, classes, steps.cpu(), torch.tensor(labels.lengths), reduction="none").to(device)


def as_list(lengths: Tensor, frames: int) -> list[int]:
    """A lone clip's length is taken from its shape, `frames`, which export can leave open."""
    return [frames] if lengths.shape[0] == 1 else lengths.tolist()


def length_mask(lengths: Tensor, size: int) -> Tensor:
    """The padding mask [clips, size]: true where a position is not padding."""
    return torch.arange(size, device=lengths.device) < lengths[:, None]
