"""Bare keypoint arrays, and .npy files of them."""

import io
import math
import mmap
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError, gist
from isharah.core.keypoints import Keypoints, as_complex
from isharah.core.layouts import COCO133, HOLISTIC, HOLISTIC42, HOLISTIC75
from isharah.core.records import Poses

_HAND, _BODY = 21, 33  # MediaPipe's points
# The rows of MediaPipe's tutorials, by length. A point is x, y and z, and in the body also its visibility.
_FLAT_ROWS = {1662: HOLISTIC, 258: HOLISTIC75, 126: HOLISTIC42}
_SHAPES = "[frames, points, 2 to 4], [frames, 2, 21, 2 to 4], or [frames, 1662, 258 or 126]"
_MAPPED_BYTES = 1 << 24  # a larger file is mapped, so that only its x and y are ever held


def to_poses(values: Any, fps: float | None = None) -> Poses:
    """Check an array and keep its x and y. Only flat rows state a layout."""
    array = _numbers(values)
    if array.ndim == 2 and (layout := _FLAT_ROWS.get(array.shape[1])):
        starts = _starts_in_row(array.shape[1])
        return Poses(_points(array[:, starts], array[:, starts + 1]), layout, fps).checked()
    if array.ndim == 4 and (array.shape[1] == 1 or array.shape[1:3] == (2, _HAND)):  # one person, or two hands
        array = array.reshape(len(array), array.shape[1] * array.shape[2], array.shape[3])
    if array.ndim != 3 or not 2 <= array.shape[2] <= 4:
        raise InputError(f"keypoints must have shape {_SHAPES}, not {list(array.shape)}{_hint(array.shape)}")
    keypoints = _points(array[..., 0], array[..., 1])
    if _ends_in_confidence(array):
        keypoints[array[..., -1] == 0] = np.nan
    return Poses(keypoints, fps=fps)


def to_keypoints(values: Any) -> Keypoints:
    return to_poses(values).keypoints


def is_frame(shape: tuple[int, ...]) -> bool:
    """Whether an array of this shape is one frame's keypoints, and not a clip's."""
    return len(shape) == 1 or (len(shape) > 1 and shape[-1] <= 4 and (len(shape) == 2 or shape[:-1] == (2, _HAND)))


def read_npy(path: Path | str) -> NDArray[Any]:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123 (a Path takes longer to make than a frame to read)
        is_large = os.fstat(file.fileno()).st_size > _MAPPED_BYTES
        return parse_npy(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if is_large else file.read())


def parse_npy(content: bytes | mmap.mmap) -> NDArray[Any]:
    """A view of the content, so that a header's claim of a huge size allocates nothing. No pickle is loaded."""
    if not len(content):
        raise InputError("the file is empty")
    try:
        length_end = 10 if content[6] == 1 else 12
        start = length_end + int.from_bytes(content[8:length_end], "little")
        shape, is_fortran, dtype = _header(content[: min(start, 1 << 14)])
        array = np.frombuffer(content, dtype, math.prod(shape), start).reshape(shape, order="F" if is_fortran else "C")
    except Exception:  # the header is parsed as Python, and the tokeniser and parser raise kinds of their own
        raise InputError("it is truncated, or is not a .npy array of numbers") from None
    if len(content) > start + array.nbytes:
        raise InputError("it holds more than its header describes, as when several arrays are saved to one file")
    return array


@lru_cache(maxsize=1024)  # parsing one takes longer than reading a small file
def _header(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    file = io.BytesIO(content)
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    header = (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(file)
    if min(header[0], default=0) < 0:
        raise ValueError
    return header


def _numbers(values: Any) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError("the frames differ in their number of points") from None
    except (TypeError, RuntimeError) as error:  # as from a tensor on a GPU, or one that has a gradient
        raise InputError(f"the keypoints can't be made a NumPy array: {gist(error)}") from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"keypoints must be numbers, not {array.dtype}")
    mask = getattr(values, "mask", None)  # as pose-format gives
    return np.where(mask, np.nan, array) if isinstance(mask, np.ndarray) else array


def _points(x: NDArray[Any], y: NDArray[Any]) -> Keypoints:
    """A point at exactly (0, 0) is missing."""
    if not x.size:
        raise InputError(f"the keypoints have no {'points' if len(x) else 'frames'}")
    keypoints = np.empty((*x.shape, 2), np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        keypoints[..., 0], keypoints[..., 1] = x, y
        if np.isinf(keypoints).any():
            raise InputError(f"frame {np.argwhere(np.isinf(keypoints))[0, 0]} has infinite values")
        points = as_complex(keypoints)
        points[(points == 0) | np.isnan(points)] = complex(math.nan, math.nan)
    return keypoints


@lru_cache
def _starts_in_row(length: int) -> NDArray[np.intp]:
    body = 4 * len(_FLAT_ROWS[length].indices("body"))
    return np.concatenate([np.arange(0, body, 4), np.arange(body, length, 3)])


def _ends_in_confidence(array: NDArray[Any]) -> bool:
    """A third value is depth, except in COCO-WholeBody. MediaPipe's fourth is 0 for all but the body's points."""
    points, channels = array.shape[1:]
    if channels < (3 if points == len(COCO133) else 4) or (array[..., -1] < 0).any():
        return False
    scored = np.count_nonzero((array[..., -1] > 0).any(axis=0))
    return bool(scored > _BODY or scored in (_HAND, points) or (scored and points == len(COCO133)))


def _hint(shape: tuple[int, ...]) -> str:
    if len(shape) == 1 and shape[0] in _FLAT_ROWS:
        return ". That is one frame, so give the folder that holds the clip's frames"
    if len(shape) == 4 or (len(shape) == 3 and shape[2] in _FLAT_ROWS):
        return ". If those are several clips or people, save each to a file of its own"
    ways = [f"[frames, {shape[1] // each}, {each}]" for each in (2, 3, 4) if len(shape) == 2 and shape[1] % each == 0]
    return f". Reshape it to {' or '.join(ways)}" if ways and not is_frame(shape) else ""
