"""The attention gates and correlation blocks that SEN and CorrNet add to a ResNet."""

from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.models.parts.time_conv import (
    Lengths,
    TimeConv,
    checkpointed,
    he_normal,
    temporal_conv,
    with_gaps,
    without_gaps,
)

_MAP_VALUES = {"cpu": 4_000_000, "cuda": 150_000_000}  # of correlation maps held at once; a CPU's should fit its cache


class _Gate(nn.Module):
    """Reduce to a sixteenth of the channels, mix several dilations of a depthwise convolution, and expand.

    The result is sigmoid(that) - 1/2.
    """

    def __init__(self, width: int, spatial: bool, bias: bool = True) -> None:
        super().__init__()
        inner = width // 16
        self.narrow, self.widen = temporal_conv(width, inner, bias=bias), temporal_conv(inner, width, bias=bias)
        if spatial:
            scales = [
                TimeConv(inner, inner, (9, 3, 3), 1, (4, step, step), (1, step, step), inner) for step in (1, 2, 3)
            ]
        else:
            scales = [temporal_conv(inner, inner, 3, dilation=step, groups=inner) for step in range(1, 6)]
        self.scales = nn.ModuleList(scales)
        self.mix = nn.Parameter(torch.full((len(scales),), 1 / len(scales)))
        if spatial:
            he_normal(self)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        narrow = self.narrow(x, lengths)
        gate: Tensor = self.widen(self._multi_scale(narrow, lengths), lengths).sigmoid_() - 0.5
        return gate

    def _multi_scale(self, x: Tensor, lengths: Lengths) -> Tensor:
        """The weighted sum of the dilations, as one plain 2-D convolution over frames stacked as channels.

        That is many times the arithmetic of depthwise 3-D convolutions, but a GPU does it far sooner.
        """
        scales = [scale for scale in self.scales if isinstance(scale, TimeConv)]
        time, space = scales[-1].padding[:2]  # how far the widest one reaches
        kernel = x.new_zeros(x.shape[1], 2 * time + 1, 2 * space + 1, 2 * space + 1, dtype=self.mix.dtype)
        for mix_weight, scale in zip(self.mix, scales, strict=True):
            reaches = zip((time, space, space), scale.padding, scale.dilation, strict=True)
            taps = (slice(centre - reach, centre + reach + 1, step) for centre, reach, step in reaches)
            kernel[:, *taps] += mix_weight * scale.weight[:, 0]
        # Taps that reach past the map see only zeros, and oneDNN's bfloat16 gradient is garbage when they are there.
        if (beyond := space + 1 - max(x.shape[2:])) > 0:
            kernel, space = kernel[..., beyond:-beyond, beyond:-beyond], space - beyond
        identity = torch.eye(x.shape[1], device=x.device)
        weight = (kernel[:, :, None] * identity[:, None, :, None, None]).flatten(1, 2)
        bias = (self.mix[:, None] * torch.stack([scale.bias for scale in scales if scale.bias is not None])).sum(0)
        frames = F.pad(with_gaps(x.permute(0, 2, 3, 1), lengths, time), (0, 0, 0, 0, 0, 0, time, time))
        stacked = (
            frames.unfold(0, 2 * time + 1, 1).transpose(3, 4).flatten(3)
        )  # [frames, height, width, taps x channels]
        mixed = F.conv2d(stacked.permute(0, 3, 1, 2), weight, bias, padding=space).permute(0, 2, 3, 1)
        return without_gaps(mixed, lengths, [length + time for length in lengths]).permute(0, 3, 1, 2)


class SelfEmphasis(nn.Module):
    """SEN: one gate for each pixel and one for each frame, applied as a single factor."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial, self.temporal = _Gate(width, spatial=True), _Gate(width, spatial=False)
        self.spatial_gain, self.temporal_gain = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        by_frame = 1 + self.temporal_gain * self.temporal(x.mean((2, 3), keepdim=True), lengths)
        return x * torch.addcmul(by_frame, self.spatial(x, lengths), self.spatial_gain.to(by_frame.dtype))


class Correlation(nn.Module):
    """CorrNet: every position gathers from all positions of the frames before and after it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.gate = temporal_conv(width, width, bias=False), _Gate(width, spatial=True, bias=False)
        self.sides = nn.Parameter(torch.full((2,), 0.5))
        self.gain = nn.Parameter(torch.zeros(()))
        he_normal(self.project)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        queries, keys = (each.permute(0, 2, 3, 1).flatten(1, 2) for each in (x, self.project(x, lengths)))
        neighbours = _neighbours(lengths).to(x.device)
        # The maps are far larger than anything else, so a few frames' are made at a time and none is kept.
        frames = max(1, _MAP_VALUES.get(x.device.type, _MAP_VALUES["cuda"]) // (2 * queries.shape[1] ** 2))
        if torch.compiler.is_exporting():
            gathered = self._gather(queries, keys[neighbours])
        else:
            chunks = zip(queries.split(frames), keys[neighbours].split(frames), strict=True)
            gathered = torch.cat([checkpointed(self._gather, frames < len(x), *chunk) for chunk in chunks])
        return torch.addcmul(x, gathered.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2), self.gate(x, lengths))

    def _gather(self, queries: Tensor, keys: Tensor) -> Tensor:
        """`keys` is [frames, before and after, positions, channels]. sigmoid(a) - 1/2 is tanh(a / 2) / 2."""
        values = keys * (self.gain * self.sides / 2).to(keys.dtype)[:, None, None]
        return ((queries / 2) @ keys.flatten(1, 2).mT).tanh_() @ values.flatten(1, 2)


def _neighbours(lengths: Lengths) -> Tensor:
    """[frames, 2]: the frame before and the frame after, within each clip."""
    sides, starts = torch.tensor([-1, 1]), accumulate(lengths, initial=0)
    return torch.cat(
        [
            (torch.arange(length)[:, None] + sides).clamp(0, length - 1) + start
            for length, start in zip(lengths, starts, strict=False)
        ]
    )
