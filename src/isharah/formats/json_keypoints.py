"""Keypoints as JSON, which is what a web page has at hand. A missing number is null."""

from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError

MOST_MEGABYTES = 32  # since decoded lists take twenty times the space of their text


class _Keypoints(msgspec.Struct, forbid_unknown_fields=True):
    keypoints: list[Any]

    def array(self) -> NDArray[np.float64]:
        try:
            return np.array(self.keypoints, np.float64)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                "'keypoints' must be numbers in lists of equal lengths. Write a missing point as [null, null]."
            ) from None


class JsonClip(_Keypoints):
    fps: Annotated[float, msgspec.Meta(gt=0, le=1_000)] | None = None


class JsonFrame(_Keypoints):
    time: float  # seconds


T = TypeVar("T", bound=_Keypoints)


def parse_json(text: bytes | str, kind: type[T]) -> T:
    if len(text) > MOST_MEGABYTES * 1e6:
        raise InputError(f"JSON may have {MOST_MEGABYTES} MB. Send a longer clip as a keypoint file.")
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"The JSON is not valid: {error}.") from None
