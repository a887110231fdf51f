"""Bare keypoint arrays."""

from pathlib import Path
from typing import Any

import numpy as np

from isharah.core.errors import InputError, gist
from isharah.core.keypoints import Keypoints


def to_keypoints(values: Any) -> Keypoints:
    """Check an array [frames, points, 2 or 3] and keep its x and y. A point at exactly (0, 0) is missing."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the frames differ in their number of points") from None
    except (TypeError, RuntimeError) as error:  # as from a tensor on a GPU, or one that has a gradient
        raise InputError(f"the keypoints can't be made a NumPy array: {gist(error)}") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"keypoints must be numbers, not {array.dtype}")
    if array.ndim != 3 or array.shape[2] not in (2, 3):
        raise InputError(f"keypoints must have shape [frames, points, 2 or 3], not {list(array.shape)}")
    if not len(array):
        raise InputError("the keypoints have no frames")
    if not array.shape[1]:
        raise InputError("the keypoints have no points")
    with np.errstate(over="ignore", invalid="ignore"):
        keypoints = np.array(array[..., :2], dtype=np.float32, order="C")
    if isinstance(values, np.ma.MaskedArray):  # as pose-format gives
        keypoints[np.ma.getmaskarray(values)[..., :2]] = np.nan
    if np.isinf(keypoints).any():
        raise InputError(f"frame {np.argwhere(np.isinf(keypoints))[0, 0]} has infinite values")
    x, y = keypoints[..., 0], keypoints[..., 1]
    keypoints[((x == 0) & (y == 0)) | np.isnan(x) | np.isnan(y)] = np.nan
    return keypoints


def read_npy(path: Path) -> Keypoints:
    try:
        # Mapped, so that a header's claim of a huge size is checked against the file, not allocated.
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception:  # the header is parsed as Python, and the tokeniser and parser raise kinds of their own
        raise InputError("it is truncated, or is not a .npy array of numbers") from None
    if path.stat().st_size - array.offset - array.nbytes > 0 and array.ndim == 3:
        raise InputError("it holds more than its header describes, as when several arrays are saved to one file")
    return to_keypoints(array)
