"""SlowFast ResNet-101 with SlowFastSign's bidirectional fusion."""

import re
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.models.parts.time_conv import Lengths, TimeConv, checkpointed, he_normal
from isharah.models.settings import VideoSettings
from isharah.models.video.encoders import FrameEncoder, read_checkpoint, timm_weights

SLOW, FAST = 2048, 256  # channels of the output, in that order
_RATIO = 4  # fast frames to a slow one
_DEPTHS = (3, 4, 23, 3)
_TEMPORAL_BLOCKS = 6  # of a stage; later ones have no temporal kernel

# From pytorchvideo's names to ours, and from timm's.
_KINETICS_NAMES = (
    (r"blocks\.(\d)\.multipathway_fusion\.conv_fast_to_slow", r"fusions.\1.to_slow.conv"),
    (r"blocks\.(\d)\.multipathway_fusion\.norm", r"fusions.\1.to_slow.norm"),
    (r"blocks\.0\.multipathway_blocks\.(\d)", r"paths.\1.0.0"),
    (r"blocks\.(\d)\.multipathway_blocks\.(\d)\.res_blocks", r"paths.\2.\1"),
    (r"branch1_(conv|norm)", r"shortcut.\1"),
    (r"branch2\.(conv|norm)_([abc])", r"\2.\1"),
)
_RESNET_NAMES = (
    (r"^conv1", "paths.0.0.0.conv"),
    (r"^bn1", "paths.0.0.0.norm"),
    (r"^layer", "paths.0."),
    (r"downsample\.0", "shortcut.conv"),
    (r"downsample\.1", "shortcut.norm"),
    *((f"conv{at}", f"{unit}.conv") for at, unit in enumerate("abc", 1)),
    *((f"bn{at}", f"{unit}.norm") for at, unit in enumerate("abc", 1)),
)


class _ConvNorm(nn.Module):
    def __init__(
        self, inputs: int, outputs: int, time: int = 1, space: int = 1, stride: tuple[int, int] = (1, 1)
    ) -> None:
        super().__init__()
        kernel, padding = (time, space, space), (time // 2, space // 2, space // 2)
        self.conv = TimeConv(inputs, outputs, kernel, (*stride, stride[1]), padding, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        normed: Tensor = self.norm(self.conv(x, lengths))
        return normed


class _Stem(_ConvNorm):
    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        return F.max_pool2d(super().forward(x, lengths), 3, 2, 1).relu()


class _Bottleneck(nn.Module):
    def __init__(self, inputs: int, inner: int, time: int, stride: int) -> None:
        super().__init__()
        self.a, self.b, self.c = (
            _ConvNorm(inputs, inner, time),
            _ConvNorm(inner, inner, 1, 3, (1, stride)),
            _ConvNorm(inner, 4 * inner),
        )
        self.shortcut = _ConvNorm(inputs, 4 * inner, stride=(1, stride)) if inputs != 4 * inner else None
        nn.init.zeros_(self.c.norm.weight)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        y: Tensor = self.c(self.b(self.a(x, lengths).relu_(), lengths).relu_(), lengths)
        return y.add_(self.shortcut(x, lengths) if self.shortcut else x).relu_()


class Fusion(nn.Module):
    def __init__(self, fast: int) -> None:
        super().__init__()
        self.to_slow, self.to_fast = _ConvNorm(fast, 8 * fast, 5, stride=(_RATIO, 1)), _ConvNorm(8 * fast, fast)
        self.slow_gain, self.fast_gain = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))

    def forward(self, slow: Tensor, fast: Tensor, lengths: Lengths) -> tuple[Tensor, Tensor]:
        from_slow = _at_fast_rate(self.fast_gain * self.to_fast(slow, ()).relu_())
        return slow + self.slow_gain * self.to_slow(fast, lengths).relu_(), fast + from_slow


def _path(width: int, stem_time: int, times: tuple[int, ...]) -> nn.ModuleList:
    stages, inputs = [nn.ModuleList([_Stem(3, width, stem_time, 7, (1, 2))])], width
    for stage, (depth, time) in enumerate(zip(_DEPTHS, times, strict=True)):
        inner = width << stage
        first = _Bottleneck(inputs, inner, time, 2 if stage else 1)
        rest = (_Bottleneck(4 * inner, inner, time if at < _TEMPORAL_BLOCKS else 1, 1) for at in range(1, depth))
        stages, inputs = [*stages, nn.ModuleList([first, *rest])], 4 * inner
    return nn.ModuleList(stages)


def _at_fast_rate(slow: Tensor) -> Tensor:
    return slow.permute(0, 2, 3, 1)[:, None].expand(-1, _RATIO, -1, -1, -1).flatten(0, 1).permute(0, 3, 1, 2)


def _renamed(weights: dict[str, Tensor], names: Sequence[tuple[str, str]]) -> dict[str, Tensor]:
    for pattern, replacement in names:
        weights = {re.sub(pattern, replacement, key): tensor for key, tensor in weights.items()}
    return weights


class SlowFast(FrameEncoder):
    """The lengths must be multiples of four."""

    outputs = SLOW + FAST
    weights_hint = "KINETICS_FILE, or resnet50.tv_in1k for ImageNet's"
    is_temporal = True
    pixel_mean, pixel_std = 0.45 * 255, 0.225 * 255

    def __init__(self, settings: VideoSettings) -> None:
        super().__init__()
        self.checkpointing = settings.checkpointing
        self.paths = nn.ModuleList([_path(64, 1, (1, 1, 3, 3)), _path(8, 5, (3, 3, 3, 3))])
        self.fusions = nn.ModuleList(Fusion(fast) for fast in (8, 32, 64, 128))
        he_normal(self)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        slow, fast, slow_lengths = x[::_RATIO], x, [length // _RATIO for length in lengths]
        for stage, blocks in enumerate(zip(*(path.children() for path in self.paths), strict=True)):
            for slow_block, fast_block in zip(*(each.children() for each in blocks), strict=True):
                slow = checkpointed(slow_block, self.checkpointing, slow, slow_lengths)
                fast = checkpointed(fast_block, self.checkpointing, fast, lengths)
            if stage < len(self.fusions):
                slow, fast = self.fusions[stage](slow, fast, lengths)
        features = torch.cat([slow.mean((2, 3)).repeat_interleave(_RATIO, 0), fast.mean((2, 3))], 1)
        return F.dropout(features, 0.5, self.training)

    def load_pretrained(self, source: str) -> None:
        """`source` is a Kinetics file, or the name of timm's weights for a ResNet-50 or -101."""
        if Path(source).is_file():
            self._load_kinetics(Path(source))
        else:
            with self.loading(source, "ResNet-50 or ResNet-101"):
                self._load_resnet(source)

    def _load_resnet(self, name: str) -> None:
        """The slow path starts as that network: its kernels take the middle frame, and further blocks add nothing."""
        own, loaded = self.state_dict(), _renamed(timm_weights(name), _RESNET_NAMES)
        for key, tensor in loaded.items():
            if tensor.ndim == 4 and key in own:
                reach = own[key].shape[2] // 2
                loaded[key] = F.pad(tensor[:, :, None], (0, 0, 0, 0, reach, reach))
        if mismatched := [key for key, tensor in loaded.items() if key not in own or tensor.shape != own[key].shape]:
            raise ValueError(f"it doesn't fit {some(mismatched, 3)}")
        self.load_state_dict(loaded, strict=False)
        log.info(f"The slow path starts from {name}. The fast path and the fusions start from random weights.")

    def _load_kinetics(self, source: Path) -> None:
        """A file of pytorchvideo's SlowFast R101, whose fusion concatenates and goes one way.

        Slow convolutions that read the concatenation keep their leading channels. Its fast-to-slow
        convolutions don't fit and are left out, while their norms are tiled.
        """
        own = self.state_dict()
        loaded: dict[str, Tensor] = {}
        for key, tensor in _renamed(read_checkpoint(source), _KINETICS_NAMES).items():
            if key in own and tensor.ndim:
                if key.startswith("fusions") and tensor.ndim == 1:
                    tensor = tensor.repeat(len(own[key]) // len(tensor))
                elif key.startswith("paths.0") and tensor.ndim == 5:
                    tensor = tensor[:, : own[key].shape[1]]
                loaded |= {key: tensor} if tensor.shape == own[key].shape else {}
        missing = [key for key, tensor in own.items() if tensor.ndim and key.startswith("paths") and key not in loaded]
        if missing:
            raise InputError(
                f"{source} is not pytorchvideo's slowfast_16x8_r101_50_50. Nothing in it fits {some(missing, 3)}."
            )
        self.load_state_dict(loaded, strict=False)
        fresh = sum(weight.numel() for name, weight in self.named_parameters() if name not in loaded)
        log.info(
            f"Loaded {len(loaded):,} tensors from {source}: both paths whole. {fresh:,} weights of the fusions are new."
        )
