"""The Isharah paper's seven video recognisers: each an encoder, one or three heads, and the weights of its losses."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from torch import Tensor, nn

from isharah.models.base import Length, Output, PackedFrames, Recogniser, as_list
from isharah.models.parts.head import Classifier, Head, classifier_weights
from isharah.models.parts.temporal import MultiScale, TemporalStack
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.settings import Amount, VideoSettings
from isharah.models.video.encoders import IMAGENET_RESNET, FrameEncoder, ResNet, Swin, swin_name
from isharah.models.video.slowfast import FAST, SLOW, SlowFast

_LIFTING_WEIGHT = 0.001  # of TLP's two losses


class SwinSettings(VideoSettings, frozen=True, kw_only=True):
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("image_size", "swin")

    swin: Literal["small", "tiny"] = "small"


class SlowFastSettings(VideoSettings, frozen=True, kw_only=True):
    slow_weight: Amount = 0.1  # of the losses of the head on the slow path alone
    fast_weight: Amount = 0.4


class AuxiliaryHead(NamedTuple):
    """A head that is used in training only, on some of the encoder's channels."""

    head: Head
    channels: slice
    weight: float


class VideoRecogniser(Recogniser):
    def __init__(
        self,
        settings: VideoSettings,
        encoder: FrameEncoder,
        head: Head,
        *,
        pretrained: str | None = IMAGENET_RESNET,
        neck: MultiScale | None = None,
        auxiliary: Sequence[AuxiliaryHead] = (),
        lifting_weight: float = 0,
    ) -> None:
        super().__init__()
        self.settings, self.encoder, self.neck, self.head = settings, encoder, neck, head
        self.default_weights = pretrained
        self.auxiliary, self.lifting_weight = auxiliary, lifting_weight
        # The auxiliary heads, under the name that saved weights have.
        self.side_heads = nn.ModuleList(aux.head for aux in auxiliary)
        for module in self.modules():
            if settings.frozen_norms and isinstance(module, nn.BatchNorm2d):
                module.requires_grad_(False)

    def steps(self, frames: Length) -> Length:
        return (frames + 3) // 4

    def class_weights(self) -> list[Tensor]:
        return classifier_weights(self)

    def load_pretrained(self) -> None:
        self.encoder.start_from(self.settings.pretrained, self.default_weights)

    def forward(self, video: PackedFrames, lengths: Tensor) -> Output:
        features, padded = self.encoder.encode(video, as_list(lengths, video.order.shape[0]))
        scores = self.head(self.neck(features, padded) if self.neck else features, padded)
        if not self.training:
            return Output(scores.context, scores.steps, scores.local)
        weighted = [
            (1.0, scores),
            *((aux.weight, aux.head(features[:, aux.channels], padded)) for aux in self.auxiliary),
        ]
        terms = [(weight, log_probs) for weight, each in weighted for log_probs in (each.context, each.local)]
        distillation = sum(weight * each.distillation() for weight, each in weighted)
        warm_up = min(1, (self.updates + 1) / (self.settings.distillation_warm_up + 1)) ** 2
        penalty = warm_up * self.settings.distillation * distillation + self.lifting_weight * scores.lifting
        return Output(scores.context, scores.steps, scores.local, terms, penalty)


def _on_resnet(
    classifier: Classifier, extra: Literal["emphasis", "correlation"] | None = None, lifting: bool = False
) -> Callable[[VideoSettings, Dimensions], VideoRecogniser]:
    def build(settings: VideoSettings, dimensions: Dimensions) -> VideoRecogniser:
        encoder = ResNet(settings, extra)
        head = Head(TemporalStack(encoder.outputs, lifting=lifting), dimensions.classes, classifier)
        return VideoRecogniser(settings, encoder, head, lifting_weight=_LIFTING_WEIGHT)

    return build


def _swin_mstp(settings: SwinSettings, dimensions: Dimensions) -> VideoRecogniser:
    encoder = Swin(settings, settings.swin)
    head = Head(TemporalStack(MultiScale.outputs, lifting=True), dimensions.classes, "normalised", layers=3)
    return VideoRecogniser(
        settings, encoder, head, pretrained=swin_name(settings.swin), neck=MultiScale(encoder.outputs)
    )


def _slowfastsign(settings: SlowFastSettings, dimensions: Dimensions) -> VideoRecogniser:
    both, slow, fast = (
        Head(TemporalStack(width), dimensions.classes, "normalised") for width in (SLOW + FAST, SLOW, FAST)
    )
    auxiliary = (
        AuxiliaryHead(slow, slice(SLOW), settings.slow_weight),
        AuxiliaryHead(fast, slice(SLOW, None), settings.fast_weight),
    )
    return VideoRecogniser(settings, SlowFast(settings), both, pretrained=None, auxiliary=auxiliary)


def _preset(summary: str, settings: VideoSettings, build: Callable[[Any, Dimensions], VideoRecogniser]) -> Preset:
    return Preset(summary, Task("video"), lambda _: settings, build)


_LONG: dict[str, Any] = {"epochs": 80, "first_decay": 40 / 80, "second_decay": 60 / 80}

VAC = _preset("Video. ResNet-18 with a visual CTC loss and distillation.", VideoSettings(), _on_resnet("plain"))
SMKD = _preset(
    "Video. One normalised classifier for both CTC losses.", VideoSettings(distillation=0), _on_resnet("normalised")
)
TLP = _preset("Video. VAC with temporal lift pooling.", VideoSettings(**_LONG), _on_resnet("plain", lifting=True))
SEN = _preset("Video. VAC with self-emphasising gates.", VideoSettings(**_LONG), _on_resnet("plain", "emphasis"))
CORRNET = _preset(
    "Video. Correlation between neighbouring frames.", VideoSettings(), _on_resnet("normalised", "correlation")
)
SWIN_MSTP = _preset(
    "Video. Swin Transformer with multi-scale temporal convolutions.",
    SwinSettings(distillation=10, second_decay=30 / 40, most_frames=200),
    _swin_mstp,
)
SLOWFASTSIGN = _preset(
    "Video. SlowFast R101 with two-way fusion and three heads.", SlowFastSettings(**_LONG), _slowfastsign
)
