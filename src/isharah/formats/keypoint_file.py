"""The one reader of keypoint files, whichever tool saved them."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from isharah.core.errors import InputError, about, some
from isharah.core.records import Poses
from isharah.core.text import counted
from isharah.formats.keypoint_folder import is_keypoint_folder, read_keypoint_folder
from isharah.formats.npy import read_npy, to_poses
from isharah.formats.npz import npz_clips
from isharah.formats.parquet import parquet_clips, sequence_ids
from isharah.formats.pose import read_pose

KEYPOINT_SUFFIXES = (".npy", ".npz", ".parquet", ".pose")

# What a compressed file may unpack to: so many times its size, within these megabytes.
_MOST_GROWTH, _LEAST_MEGABYTES, _MOST_MEGABYTES = 100, 64, 4_096


def is_keypoint_clip(path: Path) -> bool:
    """Whether it is a keypoint file, by its name, or a folder of one such file a frame."""
    return is_keypoint_folder(path) if path.is_dir() else path.suffix.lower() in KEYPOINT_SUFFIXES


def read_keypoint_file(path: Path) -> Poses:
    """A file, or a folder of one file a frame, that holds one clip."""
    return KeypointFile(path).read()


def clip_ids(path: Path) -> list[str]:
    """Of a Parquet file that holds several sequences. Empty for any other, and for one that reading will refuse."""
    with suppress(InputError):
        if path.suffix.lower() == ".parquet" and len(ids := sequence_ids(path, _unpacked_limit(path))) > 1:
            return ids
    return []


class KeypointFile:
    """The clips of a file, by their `ids`. Most files have one, whose id is empty."""

    def __init__(self, path: Path, megabytes: int = _MOST_MEGABYTES) -> None:
        self.path = path
        with about(path):
            self._clips = _clips(path, megabytes)
        self.ids = self._clips.keys()

    def read(self, clip_id: str | None = None, or_only: bool = True) -> Poses:
        """A clip without an id answers to any. With `or_only`, so does a file's only clip."""
        if len(self.ids) == 1 and (or_only or "" in self.ids):
            (clip_id,) = self.ids
        elif clip_id not in self.ids:
            lacking = f"and none is '{clip_id}'" if clip_id else "where one is needed"
            raise InputError(f"{self.path}: it holds {counted(len(self.ids), 'clip')}, {lacking}: {some(self.ids)}")
        assert clip_id is not None
        with about(f"{self.path}, clip {clip_id}" if clip_id else self.path):
            return self._clips[clip_id]()


def _clips(path: Path, megabytes: int) -> dict[str, Callable[[], Poses]]:
    suffix = path.suffix.lower()
    if not path.is_file():
        if not path.is_dir():
            raise InputError("no such file")
        poses = read_keypoint_folder(path, megabytes)
    elif suffix == ".npy":
        poses = to_poses(read_npy(path))
    elif suffix not in KEYPOINT_SUFFIXES:
        raise InputError(f"keypoints must be in a {', '.join(KEYPOINT_SUFFIXES)} file, or a folder of one file a frame")
    elif not path.stat().st_size:
        raise InputError("the file is empty")
    elif suffix == ".pose":
        poses = read_pose(path)
    else:
        return (npz_clips if suffix == ".npz" else parquet_clips)(path, min(megabytes, _unpacked_limit(path)))
    return {"": lambda: poses}


def _unpacked_limit(path: Path) -> int:
    return min(_MOST_MEGABYTES, max(_LEAST_MEGABYTES, path.stat().st_size * _MOST_GROWTH >> 20))
