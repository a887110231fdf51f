"""Bare keypoint arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from isharah.core.errors import InputError
from isharah.core.layouts import Keypoints


def to_keypoints(values: Any) -> Keypoints:
    """Check an array [frames, points, 2 or 3] and keep its x and y. A point at exactly (0, 0) is missing."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the frames differ in their number of points") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"keypoints must be numbers, not {array.dtype}")
    if array.ndim != 3 or array.shape[2] not in (2, 3):
        raise InputError(f"keypoints must have shape [frames, points, 2 or 3], not {list(array.shape)}")
    if not len(array):
        raise InputError("the keypoints have no frames")
    with np.errstate(over="ignore"):
        keypoints = np.array(array[..., :2], dtype=np.float32, order="C")
    if np.isinf(keypoints).any():
        raise InputError(f"frame {np.argwhere(np.isinf(keypoints))[0, 0]} has infinite values")
    x, y = keypoints[..., 0], keypoints[..., 1]
    keypoints[((x == 0) & (y == 0)) | np.isnan(x) | np.isnan(y)] = np.nan
    return keypoints


def read_npy(path: Path) -> Keypoints:
    try:
        # Mapped, so that a header's claim of a huge size is checked against the file, not allocated.
        array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, EOFError):
        raise InputError("it is truncated, or is not a .npy array of numbers") from None
    return to_keypoints(array)
