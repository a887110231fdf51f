"""Temporal stacks, which turn frames into a quarter as many steps."""

from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.models.parts.time_conv import Lengths, he_normal, temporal_conv, with_gaps, without_gaps

WIDTH = 1024
REPLICATED_FRAMES = 6  # copies of a clip's first frame in front, and at least as many of its last behind


def replicate_padding(lengths: Lengths, pad: int = REPLICATED_FRAMES) -> tuple[Tensor, list[int]]:
    """Indices into packed clips that repeat their end frames, up to a multiple of four, and the new lengths."""
    padded = [(length + 3) // 4 * 4 + 2 * pad for length in lengths]
    starts = accumulate(lengths, initial=0)
    frames = [
        (torch.arange(size) - pad).clamp(0, length - 1) + start
        for size, length, start in zip(padded, lengths, starts, strict=False)
    ]
    return torch.cat(frames), padded


class Pooled(NamedTuple):
    x: Tensor
    lengths: list[int]
    penalty: Tensor | float


class MaxPool(nn.Module):
    def forward(self, x: Tensor, lengths: Lengths) -> Pooled:
        halves = [length // 2 for length in lengths]
        even = without_gaps(x, [2 * half for half in halves], lengths)
        return Pooled(even.unflatten(0, (-1, 2)).max(1).values, halves, 0.0)


class _LiftingStep(nn.Module):
    """The predict or update filter of a lifting scheme, between the even and odd steps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.depthwise, self.pointwise = temporal_conv(width, width, 3, groups=width), temporal_conv(width, width)
        nn.init.zeros_(self.pointwise.weight)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        return torch.tanh(self.pointwise(self.depthwise(x, lengths).relu(), lengths))


class _ComponentWeighting(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = temporal_conv(width, width, 5)
        self.norm = nn.GroupNorm(width, width)  # with a group for each channel, an instance norm
        nn.init.zeros_(self.conv.weight)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        clips = self.conv(x, lengths).flatten(1).split(list(lengths))
        norm = self.norm
        normed = [
            torch.group_norm(clip.T[None].float(), norm.num_groups, norm.weight, norm.bias, norm.eps)[0].T
            for clip in clips
        ]
        return x * (0.5 + torch.cat(normed).sigmoid())[..., None, None]


class LiftPool(nn.Module):
    """TLP's temporal lift pooling. The lengths must be even."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.predict, self.update = _LiftingStep(width), _LiftingStep(width)
        self.weigh_coarse, self.weigh_detail = _ComponentWeighting(width), _ComponentWeighting(width)

    def forward(self, x: Tensor, lengths: Lengths) -> Pooled:
        halves, even, odd = [length // 2 for length in lengths], x[0::2], x[1::2]
        detail = odd - self.predict(even, halves)
        coarse = even + self.update(detail, halves)
        penalty = (coarse - odd).float().norm() + detail.float().norm()
        return Pooled(self.weigh_coarse(coarse, halves) + self.weigh_detail(detail, halves), halves, penalty)


class TemporalStack(nn.Module):
    """Twice: an unpadded convolution, batch norm, ReLU, and pooling by two."""

    def __init__(self, inputs: int, kernel: int = 5, lifting: bool = False, width: int = WIDTH) -> None:
        super().__init__()
        self.convs = nn.ModuleList(temporal_conv(before, width, kernel, pad=False) for before in (inputs, width))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width) for _ in range(2))
        self.pools = nn.ModuleList(LiftPool(width) if lifting else MaxPool() for _ in range(2))
        self.kernel = kernel

    def forward(self, x: Tensor, lengths: Lengths) -> Pooled:
        penalty: Tensor | float = 0.0
        for conv, norm, pool in zip(self.convs, self.norms, self.pools, strict=True):
            x, lengths, pool_penalty = pool(
                norm(conv(x, lengths)).relu(), [length - self.kernel + 1 for length in lengths]
            )
            penalty = penalty + pool_penalty
        return Pooled(x, list(lengths), penalty)


class MultiScale(nn.Module):
    """Swin-MSTP's six temporal branches: four dilated convolutions, a max pool, and a pointwise one."""

    _BRANCH = 67
    outputs = 6 * _BRANCH

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.narrow, self.narrow_norm = temporal_conv(inputs, self.outputs), nn.BatchNorm2d(self.outputs)
        self.dilated = nn.ModuleList(
            temporal_conv(self._BRANCH, self._BRANCH, 3, dilation=step) for step in range(1, 5)
        )
        self.dilated_norm = nn.BatchNorm2d(4 * self._BRANCH)
        he_normal(self.dilated)
        nn.init.normal_(self.narrow.weight, std=(2 / self._BRANCH) ** 0.5)  # He, for each branch on its own
        for name, weight in self.named_parameters():
            if name.endswith("bias"):
                nn.init.zeros_(weight)
            elif "norm" in name:
                nn.init.normal_(weight, 1, 0.02)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        *branches, pooled, alone = self.narrow_norm(self.narrow(x, lengths)).chunk(6, 1)
        dilated = torch.cat(
            [conv(branch.relu(), lengths) for conv, branch in zip(self.dilated, branches, strict=True)], 1
        )
        maxima = F.max_pool1d(with_gaps(pooled.relu(), lengths, 1).flatten(1).T, 3, 1, 1).T  # zeros lose to any ReLU
        maxima = without_gaps(maxima, lengths, [length + 1 for length in lengths])[..., None, None]
        return torch.cat([self.dilated_norm(dilated), maxima, alone], 1)
