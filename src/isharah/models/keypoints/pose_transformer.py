"""`pose-transformer`, the model of the Isharah challenge's starter kit, as a baseline."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.models.base import Length, Output, Recogniser, length_mask
from isharah.models.keypoints.hands import EPSILON, nearest_detections
from isharah.models.parts.transformer import sinusoids
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Settings

_WIDTH = 512
_MIN_FRAMES = 16  # frames that give one output step


class PoseTransformer(Recogniser):
    def __init__(self, settings: Settings, dimensions: Dimensions) -> None:
        super().__init__()
        layout = dimensions.keypoints
        self.points = list(range(len(layout)))
        self.part_sizes = [len(part.points) for part in layout.parts]
        self.embed = nn.Linear(2 * len(layout), _WIDTH)
        self.stacks = nn.ModuleList(
            nn.ModuleList(nn.TransformerEncoderLayer(_WIDTH, 8, 2048, 0.1, batch_first=True) for _ in range(2))
            for _ in range(4)
        )
        self.convolutions = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, 5, padding=1) for _ in range(2))
        self.bottleneck = nn.Sequential(nn.Linear(_WIDTH, 128), nn.Dropout(0.2))
        self.classifier = nn.Linear(128, dimensions.classes)

    def steps(self, frames: Length) -> Length:
        return (frames // 2 - 2) // 2 - 2

    def class_weights(self) -> list[Tensor]:
        return list(self.classifier.parameters())

    def forward(self, keypoints: Tensor, lengths: Tensor) -> Output:
        shortfall: Any = torch.sym_max(0, _MIN_FRAMES - keypoints.shape[1])
        keypoints = F.pad(keypoints, (0, 0, 0, 0, 0, shortfall), value=torch.nan)
        frames, steps = keypoints.shape[1], self.steps(lengths).clamp_min(0)
        parts = [_unit_box(part) for part in keypoints.split(self.part_sizes, 2)]
        x = self.embed(torch.cat(parts, 2).flatten(2)) + sinusoids(
            torch.arange(frames, device=keypoints.device), _WIDTH
        )
        key_padding_mask = (
            None
            if not torch.compiler.is_exporting() and lengths.min() == frames
            else ~length_mask(lengths, frames).to(x.device)
        )
        for index, stack in enumerate(self.stacks):
            residual = x
            for layer in stack.children():
                x = layer(x, src_key_padding_mask=key_padding_mask)
            x = x + residual if index else x
        x = x.transpose(1, 2)
        for convolution in self.convolutions:
            x, lengths = F.avg_pool1d(x, 2), lengths // 2
            x, lengths = convolution(x * length_mask(lengths, x.shape[2])[:, None].to(x.device)), lengths - 2
        return Output(self.classifier(self.bottleneck(x.transpose(1, 2))).float().log_softmax(-1), steps)


def _unit_box(part: Tensor) -> Tensor:
    """Centre and scale a part, frame by frame. Where it is missing it repeats its last value."""
    found = ~part.isnan()
    low = torch.where(found, part, torch.inf).amin(2, keepdim=True)
    high = torch.where(found, part, -torch.inf).amax(2, keepdim=True)
    boxed = torch.where(found, (part - (low + high) / 2) / (high - low).amax(3, keepdim=True).clamp_min(EPSILON), 0)
    last_seen = nearest_detections(found.any(2, keepdim=True))[0]
    return boxed.gather(1, last_seen.expand_as(boxed))


PRESET = Preset(
    "Keypoints. The challenge starter kit's Transformer, as a yardstick.",
    Task("keypoints"),
    lambda _: Settings(batch_clips=1, precision="fp32"),
    PoseTransformer,
)
