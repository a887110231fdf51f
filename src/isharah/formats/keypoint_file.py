"""A keypoint file of either kind."""

from pathlib import Path

from isharah.core.errors import InputError, about
from isharah.core.records import Poses
from isharah.formats.keypoint_folder import is_keypoint_folder
from isharah.formats.npy import read_npy
from isharah.formats.pose import read_pose

KEYPOINT_SUFFIXES = (".npy", ".npz", ".parquet", ".pose")


def is_keypoint_clip(path: Path) -> bool:
    """Whether it is a keypoint file, by its name, or a folder of one such file a frame."""
    return is_keypoint_folder(path) if path.is_dir() else path.suffix.lower() in KEYPOINT_SUFFIXES


def read_keypoint_file(path: Path) -> Poses:
    with about(path):
        if path.suffix.lower() not in KEYPOINT_SUFFIXES:
            raise InputError("keypoints must be in a .npy or .pose file")
        if not path.is_file():
            raise InputError("no such file")
        if not path.stat().st_size:
            raise InputError("the file is empty")
        return Poses(read_npy(path)) if path.suffix.lower() == ".npy" else read_pose(path)
