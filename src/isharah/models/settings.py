"""What a preset decides and `--set` can change. A model adds its own fields to these."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

import msgspec

from isharah.core.errors import InputError, unknown

Count = Annotated[int, msgspec.Meta(ge=1, le=1_000_000)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1000)]


class DataSize(NamedTuple):
    """All that a preset may know of the training data when it sizes itself."""

    clips: int
    glosses: int  # in all labels together
    frames: int


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    # Fields that decide the shape or meaning of the weights. Fine-tuning keeps them.
    ARCHITECTURE: ClassVar[tuple[str, ...]] = ()

    epochs: Count = 40  # unless the command gives --epochs or --minutes
    batch_frames: Count = 1  # a batch is filled up to this many padded frames, with at least one clip
    optimiser: Literal["adam", "adamw", "muon"] = "adam"
    learning_rate: Amount = 1e-4
    weight_decay: Amount = 0.0
    clip_norm: Amount = 0.0  # 0 leaves gradients unclipped
    schedule: Literal["constant", "linear"] = "constant"
    precision: Literal["auto", "fp32"] = "auto"  # auto: 16-bit where the hardware has it
    frame_step: Count = 1  # the network sees every n-th frame

    # Augmentation. Each is off at 0.
    speed: Annotated[float, msgspec.Meta(ge=0, le=2)] = 0.0  # a clip lasts up to e^speed times longer or shorter
    distortion: Amount = 0.0  # tilt, camera angle and build; 1 is the usual strength
    occlusion: Share = 0.0  # hands, face and body going missing; 0.5 is the usual strength
    splice: Share = 0.0  # the share of clips that trade signs with others, to make new sentences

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
            try:
                msgspec.convert({**values, key: value}, type(self), strict=False)
            except msgspec.ValidationError as error:
                raise InputError(f"The setting {key}={value} is not valid: {str(error).split(' - at ')[0]}.") from None
        return msgspec.convert({**values, **changes}, type(self), strict=False)
