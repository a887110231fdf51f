"""Frame encoders that timm defines and has weights for."""

import pickle
import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.models.base import PackedFrames
from isharah.models.parts.temporal import REPLICATED_FRAMES, replicate_padding
from isharah.models.parts.time_conv import Lengths, checkpointed
from isharah.models.pretrained import loading_pretrained
from isharah.models.settings import VideoSettings
from isharah.models.video.gates import Correlation, SelfEmphasis

IMAGENET_RESNET = "resnet18.tv_in1k"

_EVALUATED_AT_ONCE = 128  # frames, by an encoder that sees each alone


class FrameEncoder(nn.Module):
    """Maps packed frames to [frames, `outputs`]."""

    outputs: int
    weights_hint = "NAME_OR_FILE"  # what `--set pretrained` takes
    is_temporal = False  # if not, a frame that occurs twice is encoded once
    pixel_mean: float | tuple[float, ...] = 127.5  # one for all channels, or for red, green and blue
    pixel_std: float | tuple[float, ...] = 127.5

    def start_from(self, setting: str, default: str | None) -> None:
        if source := {"default": default, "none": None}.get(setting, setting):
            self.load_pretrained(source)
        else:
            log.warning(
                "The frame encoder starts from random weights. Name better ones with "
                f"--set pretrained={self.weights_hint}."
            )

    def load_pretrained(self, source: str) -> None:
        raise NotImplementedError

    def loading(self, source: str, architecture: str) -> AbstractContextManager[None]:
        advice = f"Start from none, or name other weights with --set pretrained={self.weights_hint}."
        return loading_pretrained(f"'{source}' as {architecture} weights", advice)

    def encode(self, video: PackedFrames, lengths: Lengths, pad: int = REPLICATED_FRAMES) -> tuple[Tensor, list[int]]:
        """[frames, channels, 1, 1], with each clip's replicate padding, and the padded lengths."""
        indices, padded = replicate_padding(lengths, pad)
        order = video.order[indices].to(video.pixels.device)
        if self.is_temporal:
            features = self(self.normalised(video.pixels[order]), padded)
        else:
            at_once = self.training or torch.compiler.is_exporting()
            chunks = [video.pixels] if at_once else video.pixels.split(_EVALUATED_AT_ONCE)
            features = torch.cat([self(self.normalised(chunk), ()) for chunk in chunks])[order]
        return features[..., None, None], padded

    def normalised(self, pixels: Tensor) -> Tensor:
        """From bytes [frames, height, width, 3], whose order in memory is already channels-last."""
        mean, deviation = (
            torch.tensor(each, device=pixels.device) if isinstance(each, tuple) else each
            for each in (self.pixel_mean, self.pixel_std)
        )
        return pixels.float().sub_(mean).div_(deviation).permute(0, 3, 1, 2)


class _TimmEncoder(FrameEncoder):
    def __init__(self, architecture: str, settings: VideoSettings, **options: Any) -> None:
        super().__init__()
        import timm  # takes seconds, which keypoint models shouldn't pay

        self.architecture, self.options, self.checkpointing = architecture, options, settings.checkpointing
        backbone: Any = timm.create_model(architecture, num_classes=0, **options)
        self.backbone: Any = backbone
        self.outputs = backbone.num_features

    def load_pretrained(self, source: str) -> None:
        """`source` is a file, or the name of timm's weights for this architecture."""
        name, overlay = (self.architecture, {"file": source}) if Path(source).is_file() else (source, None)
        with self.loading(source, self.architecture):
            self.backbone.load_state_dict(timm_weights(name, pretrained_cfg_overlay=overlay, **self.options))
        log.info(f"The frame encoder starts from {source}.")


class ResNet(_TimmEncoder):
    """ResNet-18, plain, with SEN's gates in every block, or with CorrNet's block after stages 2 to 4."""

    def __init__(self, settings: VideoSettings, extra: Literal["emphasis", "correlation"] | None = None) -> None:
        super().__init__("resnet18", settings)
        self.is_temporal = extra is not None
        widths = [block.conv1.out_channels for block in self._blocks()]
        self.emphases = nn.ModuleList(SelfEmphasis(width) for width in widths if extra == "emphasis")
        self.correlations = nn.ModuleDict(
            {str(at): Correlation(widths[at]) for at in (3, 5, 7) if extra == "correlation"}
        )
        self.backbone.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        x = checkpointed(self._stem, self.checkpointing, x)
        for at, block in enumerate(self._blocks()):
            x = checkpointed(self._block, self.checkpointing, x, lengths, at, block)
        return x.mean((2, 3))

    def _blocks(self) -> list[Any]:
        return [block for stage in range(1, 5) for block in getattr(self.backbone, f"layer{stage}")]

    def _stem(self, x: Tensor) -> Tensor:
        net = self.backbone
        pooled: Tensor = net.maxpool(net.bn1(net.conv1(x)))
        return pooled.relu()  # the same as before the pooling, on a quarter of the values

    def _block(self, x: Tensor, lengths: Lengths, at: int, block: Any) -> Tensor:
        y: Tensor = block.bn1(block.conv1(x)).relu_()
        y = block.bn2(block.conv2(self.emphases[at](y, lengths) if self.emphases else y))
        x = y.add_(block.downsample(x) if block.downsample else x).relu_()
        out: Tensor = self.correlations[str(at)](x, lengths) if str(at) in self.correlations else x
        return out


class Swin(_TimmEncoder):
    def __init__(self, settings: VideoSettings, size: Literal["small", "tiny"]) -> None:
        drop_path_rate = {"small": 0.3, "tiny": 0.2}[size]
        super().__init__(swin_name(size), settings, img_size=settings.image_size, drop_path_rate=drop_path_rate)
        self.backbone.set_grad_checkpointing(settings.checkpointing)

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        features: Tensor = self.backbone(x)
        return features


def swin_name(size: str) -> str:
    return f"swin_{size}_patch4_window7_224.ms_in1k"


def timm_weights(name: str, **options: Any) -> dict[str, Tensor]:
    import timm

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="timm.layers.interpolate")  # on its own use of torch, as it resizes
        return timm.create_model(name, pretrained=True, num_classes=0, **options).state_dict()


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    try:
        content: Any = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        return {key: tensor for key, tensor in content.get("model_state", content).items() if torch.is_tensor(tensor)}
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError):
        raise InputError(f"{path} is not a PyTorch or safetensors file of plain weights.") from None
