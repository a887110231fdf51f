"""NumPy's zips of arrays, and zips of one file a frame."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError, about, some
from isharah.core.layouts import MEDIAPIPE_PARTS, mediapipe_layout
from isharah.core.records import Poses
from isharah.formats.keypoint_folder import are_frames, join_frames
from isharah.formats.npy import parse_npy, to_poses
from isharah.formats.zips import unzip

Arrays = dict[str, NDArray[Any]]

_CONFIDENCES = ("scores", "keypoint_scores", "confidence", "confidences")
_SHORT_NAMES = {"lh": "left_hand", "rh": "right_hand", "body": "pose"}


def npz_clips(path: Path, megabytes: int) -> dict[str, Callable[[], Poses]]:
    """The array `keypoints`, or MediaPipe's parts as one clip, or else each array that may be a clip."""
    files = unzip(path, "it", megabytes, ".npz file")
    if are_frames(files, lambda name: parse_npy(files[name])):
        return {"": partial(join_frames, files, files.__getitem__, megabytes)}
    arrays: Arrays = {}
    for name, content in files.items():
        if b"'|O'" not in content[:128]:  # a pickle of labels or notes, which stays unread
            with about(name):
                arrays[name.removesuffix(".npy")] = parse_npy(content)
    fps = _rate(arrays.pop("fps", None))
    confidence = next((arrays.pop(name) for name in _CONFIDENCES if name in arrays), None)
    parts = {_SHORT_NAMES.get(name, name).removesuffix("_landmarks"): array for name, array in arrays.items()}
    if "keypoints" in arrays:
        arrays = {"keypoints": arrays["keypoints"]}
    elif parts.keys() & {"left_hand", "right_hand"}:
        return {"": partial(_from_parts, parts, fps)}
    clips = {name: array for name, array in arrays.items() if array.ndim > 2 or array.shape[1:] > (4,)}
    if not clips:
        raise InputError(f"it has no array of numbers that is shaped like keypoints, among: {some(files) or 'none'}")
    return {name if len(clips) > 1 else "": partial(_clip, array, confidence, fps) for name, array in clips.items()}


def _rate(stated: NDArray[Any] | None) -> float | None:
    if stated is None:
        return None
    if stated.size != 1 or stated.dtype.kind not in "fiu" or not 0 <= stated.item() < math.inf:
        raise InputError("its fps must be one number, above 0")
    return float(stated.item()) or None


def _clip(array: NDArray[Any], confidence: NDArray[Any] | None, fps: float | None) -> Poses:
    poses = to_poses(array, fps)
    if confidence is not None and confidence.dtype.kind in "fiub" and confidence.size * 2 == poses.keypoints.size:
        poses.keypoints[confidence.reshape(len(poses), -1) <= 0] = np.nan
    return poses


def _from_parts(arrays: Arrays, fps: float | None) -> Poses:
    parts = {}
    for name in (name for name in MEDIAPIPE_PARTS if name in arrays):
        with about(name):
            parts[MEDIAPIPE_PARTS[name]] = to_poses(arrays[name]).keypoints
    layout = mediapipe_layout({part: points.shape[1] for part, points in parts.items()})
    frames = max(map(len, parts.values()))
    keypoints = np.full((frames, len(layout), 2), np.nan, np.float32)
    for part, points in parts.items():
        if points.shape[:2] != (frames, len(places := layout.indices(part))):
            raise InputError(
                f"its {part} has shape {list(points.shape[:2])}, where MediaPipe's is {[frames, len(places)]}"
            )
        keypoints[:, places] = points
    return Poses(keypoints, layout, fps).checked()
