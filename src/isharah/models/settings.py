"""What a preset decides and `--set` can change. A model adds its own fields to these."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from isharah.core.errors import InputError, unknown

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Proportion = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1000)]


class DataSize(NamedTuple):
    """All that a preset may know of the training data when it sizes itself."""

    clips: int
    glosses: int  # in all labels together
    frames: int
    sentences: int = 2_000  # different labels
    lone_signs: int = 0  # clips of one gloss, if most signs move: where a held shape starts and ends can't be told


class Stage(NamedTuple):
    """A part of a training, with an optimiser and a schedule of its own. It starts from the best of the one before."""

    name: str = ""
    share: float = 1.0  # of the epochs or the minutes
    reads: Literal["clips", "features", "glosses"] = "clips"  # features are a frozen encoder's, made once a clip
    metric: Literal["WER", "BLEU-4", "chrF"] | None = "WER"  # what picks the weights on dev; with None the last stay
    changes: Mapping[str, Any] = {}  # to the settings


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    # Fields that decide the shape or meaning of the weights. Fine-tuning keeps them.
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ()
    UNUSED: ClassVar[tuple[str, ...]] = ()  # fields that this kind of model ignores, so that setting one is a mistake
    TO_SAVE_MEMORY: ClassVar[str] = "Start again with --force, a lower --set batch_frames and a higher accumulate."

    epochs: Count = 40  # unless the command gives --epochs or --minutes
    batch_frames: Count = 4_000  # a batch is filled with clips of similar lengths, up to this many padded frames
    batch_clips: Annotated[int, msgspec.Meta(ge=0)] = 0  # unless this is set: then it is this many clips of any length
    accumulate: Count = 1  # gradient accumulation: batches to an update, in each process
    optimiser: Literal["adam", "adamw", "muon", "sgd"] = "adam"
    learning_rate: Amount = 1e-4
    weight_decay: Amount = 0.0
    clip_norm: Amount = 0.0  # 0 leaves gradients unclipped
    schedule: Literal["constant", "linear", "steps", "cosine"] = "constant"
    decay: Proportion = 0.2  # what `steps` multiplies the rate by, at each of these two shares of the training
    first_decay: Proportion = 20 / 40
    second_decay: Proportion = 35 / 40
    precision: Literal["auto", "fp32"] = "auto"  # auto: 16-bit where the hardware has it
    frame_step: Count = 1  # the network sees every n-th frame

    # Augmentation. Each is off at 0.
    speed: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0.0  # a clip lasts up to e^speed times longer or shorter
    distortion: Amount = 0.0  # tilt, camera angle and build; 1 is the usual strength
    occlusion: Proportion = 0.0  # hands, face and body going missing; 0.5 is the usual strength
    cut_out: Annotated[float, msgspec.Meta(ge=0, le=0.5)] = 0.0  # one span of up to this share of a clip is removed
    splice: Proportion = 0.0  # the share of clips that trade signs with others, to make new sentences
    join: Proportion = 0.0  # the share of clips of one sign that are joined into sentences

    def stages(self) -> list[Stage]:
        return [Stage()]

    def for_fine_tuning(self, start: Self, size: DataSize, fps_ratio: float, adds_glosses: bool) -> Self:
        """These defaults, for weights that `start` trained. The new data's frame rate is `fps_ratio` times theirs."""
        return self.with_changes({key: getattr(start, key) for key in self.ARCHITECTURE})

    def with_changes(self, changes: Mapping[str, Any]) -> Self:
        """Values may be text, as typed on the command line."""
        values = msgspec.structs.asdict(self)
        changes = {
            key: re.sub(r"^\.(?=\d)", "0.", value) if isinstance(value, str) else value
            for key, value in changes.items()
        }
        for key, value in changes.items():
            if key not in values:
                raise unknown("setting", key, values)
            if key in self.UNUSED and value != values[key]:
                raise InputError(f"The setting '{key}' has no effect on this model.")
            try:
                msgspec.convert({**values, key: value}, type(self), strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"The setting {key}={value} is not valid: {str(error).split(' - at ')[0]}.") from None
        return msgspec.convert({**values, **changes}, type(self), strict=False)


class VideoSettings(Settings, frozen=True, kw_only=True):
    """For models that read video. The defaults are the protocol that the paper's baselines share."""

    ARCHITECTURE: ClassVar[tuple[str, ...]] = ("image_size",)
    UNUSED: ClassVar[tuple[str, ...]] = ("speed", "distortion", "cut_out", "splice", "join")
    TO_SAVE_MEMORY: ClassVar[str] = (
        "Start again with --force --set checkpointing=true. If that isn't enough, "
        "add --set batch_clips=1 --set accumulate=2, or lower image_size."
    )

    batch_clips: Annotated[int, msgspec.Meta(ge=0)] = 2
    weight_decay: Amount = 1e-4
    schedule: Literal["constant", "linear", "steps", "cosine"] = "steps"

    image_size: Annotated[int, msgspec.Meta(ge=32, le=1024)] = 224  # of the crop, from frames squashed to 8/7 of it
    pretrained: str = "default"  # the encoder's initial weights: default, none, a timm name or a file
    distillation: Amount = 25
    # Updates over which that weight grows from 0. At full weight, a teacher that knows nothing yet stalls the encoder.
    distillation_warm_up: Annotated[int, msgspec.Meta(ge=0)] = 2_000
    checkpointing: bool = False  # saves memory by computing the encoder's activations twice
    frozen_norms: bool = False  # leaves batch norms' scales and shifts untrained, as some releases do by accident
    rescale_time: Annotated[float, msgspec.Meta(ge=0, le=0.9)] = 0.2  # a training clip's length changes by up to this
    least_frames: Count = 32  # and is then held between these two
    most_frames: Count = 230
    zoom: Annotated[float, msgspec.Meta(ge=0, le=0.9)] = 0.0  # the crop's side changes by up to this share
    mirror: Proportion = 0.5  # the share of clips that are flipped horizontally
    tilt: Annotated[float, msgspec.Meta(ge=0, le=180)] = 0.0  # half of the clips are rotated by up to this many degrees
    colour: Proportion = 0.0  # the share of clips whose brightness, contrast, saturation and hue change

    @property
    def stored_size(self) -> int:
        return round(self.image_size * 8 / 7)


class VideoTextSettings(VideoSettings, frozen=True, kw_only=True):
    """For the paper's translators."""

    UNUSED: ClassVar[tuple[str, ...]] = (*VideoSettings.UNUSED, "distillation", "distillation_warm_up", "frozen_norms")

    schedule: Literal["constant", "linear", "steps", "cosine"] = "cosine"
    mirror: Proportion = 0.0

    language_model: str = "facebook/mbart-large-cc25"  # any Hugging Face encoder-decoder, by name or folder
    language: str = ""  # its tag for the text, where the dataset's language doesn't give it
    beam: Count
    longest: Count  # tokens to a translation
