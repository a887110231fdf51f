"""WLASL's list of signs, such as WLASL_v0.3.json."""

from pathlib import Path
from typing import Annotated

import msgspec

from isharah.core.errors import InputError
from isharah.core.text import decode


class Instance(msgspec.Struct, frozen=True):
    """One signing of a gloss."""

    video_id: str | int
    signer_id: int | str | None = None
    split: str | None = None
    fps: Annotated[float, msgspec.Meta(gt=0)] = 25  # at which the frames are counted
    frame_start: int = 1  # counted from 1
    frame_end: int = -1  # the last frame, or -1 for the video's last
    url: str | None = None
    source: str | None = None  # the dictionary
    variation_id: int | None = None  # the dialect


class Entry(msgspec.Struct, frozen=True):
    gloss: str
    instances: list[Instance]


def read_wlasl(path: Path) -> list[Entry]:
    try:
        return msgspec.json.decode(decode(path.read_bytes(), path), type=list[Entry], strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{path} is not WLASL's list of 'gloss' and 'instances', the only JSON that lists clips: {error}."
        ) from None
