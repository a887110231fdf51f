"""Convolution over the time of packed clips."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

Lengths = Sequence[int]

T = TypeVar("T")


class TimeConv(nn.Conv3d):
    """A 3-D convolution that pads each clip on its own. It runs as a 2-D one wherever it can, which is faster."""

    padding: tuple[int, int, int]

    def lengths(self, lengths: Lengths) -> list[int]:
        reach = self.dilation[0] * (self.kernel_size[0] - 1) - 2 * self.padding[0]
        return [(length - reach - 1) // self.stride[0] + 1 for length in lengths]

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:  # type: ignore[override]
        """With a stride in time, the lengths must be multiples of it."""
        if self.kernel_size[0] == self.stride[0] == 1:
            weight = self.weight[:, :, 0]
            return F.conv2d(x, weight, self.bias, self.stride[1:], self.padding[1:], self.dilation[1:], self.groups)
        stride = self.stride[0]
        gap = -(-self.padding[0] // stride) * stride
        y = self._convolve(with_gaps(x.permute(0, 2, 3, 1), lengths, gap))
        return without_gaps(y, self.lengths(lengths), [(length + gap) // stride for length in lengths]).permute(
            0, 3, 1, 2
        )

    def _convolve(self, x: Tensor) -> Tensor:
        """[frames, height, width, channels], in and out."""
        if self.kernel_size[1:] != (1, 1):
            volume: Tensor = super().forward(x[None].permute(0, 4, 1, 2, 3))
            return volume[0].permute(1, 2, 3, 0)
        image = x.flatten(1, 2)[None].permute(0, 3, 1, 2)  # time down, all positions across
        stride, padding, dilation = (self.stride[0], 1), (self.padding[0], 0), (self.dilation[0], 1)
        y = F.conv2d(image, self.weight[..., 0], self.bias, stride, padding, dilation, self.groups)
        return y[0].permute(1, 2, 0).reshape(-1, *x.shape[1:3], self.out_channels)


def temporal_conv(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    *,
    dilation: int = 1,
    pad: bool = True,
    groups: int = 1,
    bias: bool = True,
) -> TimeConv:
    """A convolution over time alone. With `pad`, it keeps the lengths."""
    padding = pad * dilation * (kernel // 2)
    return TimeConv(inputs, outputs, (kernel, 1, 1), 1, (padding, 0, 0), (dilation, 1, 1), groups, bias)


def with_gaps(x: Tensor, lengths: Lengths, gap: int) -> Tensor:
    """With `gap` frames of zeros between one clip and the next."""
    if len(lengths) == 1 or not gap:
        return x
    zeros = x.new_zeros(gap, *x.shape[1:])
    return torch.cat([part for clip in x.split(list(lengths)) for part in (clip, zeros)][:-1])


def without_gaps(x: Tensor, kept: Lengths, strides: Lengths) -> Tensor:
    """The first `kept` frames of each clip, where each clip starts `strides` frames after the one before."""
    if len(kept) == 1:
        return x.narrow(0, 0, kept[0])
    sizes = [size for keep, stride in zip(kept, strides, strict=True) for size in (keep, stride - keep)][:-1]
    if sum(kept) == len(x):
        return x
    return torch.cat(x.split([*sizes, len(x) - sum(sizes)])[::2])


def he_normal(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.Conv3d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")


def checkpointed(block: Callable[..., T], enabled: bool, *inputs: object) -> T:
    """Call `block`, with gradient checkpointing if `enabled`: the backward pass computes its activations again."""
    if enabled and torch.is_grad_enabled():
        result: T = checkpoint(block, *inputs, use_reentrant=False)
        return result
    return block(*inputs)
