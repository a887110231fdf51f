"""A clip kept as one numbered file for each frame: .npy arrays, or OpenPose's JSON."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError, about, some
from isharah.core.records import Poses
from isharah.formats.npy import is_frame, parse_npy, read_npy, to_poses
from isharah.formats.openpose import parse_people, signer_of

_FRAME = re.compile(r"(.*?)(\d{1,18})(\D*\.npy|_keypoints\.json)", re.IGNORECASE)
_MOST_FRAME_BYTES = 1 << 20
_BYTES_OF_PEOPLE = 8_192  # that one of OpenPose's frames is reckoned to take in memory
_SPARSEST = 20  # frames for each that was kept

T = TypeVar("T")


def is_keypoint_folder(folder: Path) -> bool:
    """Numbered .npy files may also be whole clips, which the first one's shape tells."""
    try:
        return are_frames(_names_in(folder), lambda name: read_npy(f"{folder}/{name}"))
    except OSError:
        return False


def read_keypoint_folder(folder: Path, megabytes: int) -> Poses:
    def read(name: str) -> bytes:
        with open(f"{folder}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 (as in `read_npy`)
            if os.fstat(file.fileno()).st_size > _MOST_FRAME_BYTES:
                raise InputError(f"it is over {_MOST_FRAME_BYTES >> 20} MB, which is too large for one frame")
            return file.read()

    return join_frames(_names_in(folder), read, megabytes)


def are_frames(names: Collection[str], load: Callable[[str], NDArray[Any]]) -> bool:
    if not (frames := _frame_files(names)) or not all(map(_FRAME.fullmatch, frames)):
        return False
    for name in sorted(frames):
        try:
            return name.lower().endswith(".json") or is_frame(load(name).shape)
        except InputError:  # reading the clip will name it
            continue
    return False


def join_frames(names: Collection[str], read: Callable[[str], bytes], megabytes: int) -> Poses:
    numbers, files = zip(*_numbered(_frame_files(names)), strict=True)
    if files[0].lower().endswith(".json"):
        check_unpacked(numbers, _BYTES_OF_PEOPLE, megabytes)
        return spaced(signer_of(_parsed(files, read, parse_people)), numbers)
    frames = _parsed(files, read, parse_npy)
    if not is_frame(frames[0].shape):
        raise InputError(f"{files[0]} is a whole clip and not one frame, so name each file and not their folder")
    for name, frame in zip(files, frames, strict=True):
        if frame.shape != frames[0].shape or frame.dtype.kind not in "fiu":
            first = f"{files[0]} is {frames[0].dtype} {list(frames[0].shape)}"
            raise InputError(
                f"frames must be numbers of one shape, but {name} is {frame.dtype} {list(frame.shape)}; {first}"
            )
    check_unpacked(numbers, frames[0].size * 4, megabytes)
    return spaced(to_poses(frames), numbers)


def check_unpacked(numbers: Sequence[int] | NDArray[np.int64], frame_bytes: int, megabytes: int) -> None:
    if (int(_frame_places(numbers)[-1]) + 1) * frame_bytes > megabytes << 20:
        raise InputError(f"it unpacks to more than the limit of {megabytes:,} MB")


def _frame_places(numbers: Sequence[int] | NDArray[np.int64]) -> NDArray[np.int64]:
    """Where rising frame numbers fall in their clip. A skipped one leaves a gap, unless they count in even steps."""
    places = np.asarray(numbers, np.int64) - numbers[0]
    places //= np.gcd.reduce(places) or 1
    if places[-1] >= _SPARSEST * len(places):
        raise InputError(f"its {len(places):,} frames are numbered {numbers[0]} to {numbers[-1]}; number them in turn")
    return places


def spaced(poses: Poses, numbers: Sequence[int] | NDArray[np.int64]) -> Poses:
    """With missing frames in the gaps between their numbers."""
    places = _frame_places(numbers)
    if (frames := int(places[-1]) + 1) == len(poses):
        return poses
    keypoints = np.full((frames, *poses.keypoints.shape[1:]), np.nan, np.float32)
    keypoints[places] = poses.keypoints
    return Poses(keypoints, poses.layout, poses.fps)


def _names_in(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        return [entry.name for entry in entries if entry.is_file()]


def _frame_files(names: Iterable[str]) -> list[str]:
    visible = (name for name in names if not name.rpartition("/")[2].startswith("."))
    return [name for name in visible if name.lower().endswith((".npy", "_keypoints.json"))]


def _numbered(names: Sequence[str]) -> list[tuple[int, str]]:
    if not names:
        raise InputError("it holds no frames of keypoints, such as 0.npy or clip_000000000000_keypoints.json")
    by_number: dict[int, str] = {}
    patterns = set()
    for name in names:
        if not (match := _FRAME.fullmatch(name)):
            raise InputError(f"{name} has no frame number. If each file is a clip, name it and not its folder")
        patterns.add(f"{match[1]}*{match[3]}")
        if len(patterns) > 1:
            raise InputError(
                f"it holds the frames of several clips, such as {some(sorted(patterns))}; give each a folder"
            )
        if (other := by_number.setdefault(int(match[2]), name)) != name:
            raise InputError(f"{' and '.join(sorted((name, other)))} are both frame {int(match[2])}")
    return sorted(by_number.items())


def _parsed(names: Iterable[str], read: Callable[[str], bytes], parse: Callable[[bytes], T]) -> list[T]:
    frames = []
    for name in names:
        with about(name):
            frames.append(parse(read(name)))
    return frames
