"""A video's keypoints, and spacing them evenly in time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isharah.core.layouts import Keypoints

ASSUMED_FPS = 30.0  # paces the networks and previews when the rate is unknown; never reported as the rate

_LONGEST_BRIDGE = 0.25  # seconds between two frames that points may be interpolated across


class Track(NamedTuple):
    keypoints: Keypoints  # [frames, 86, 2], evenly spaced in time, in pixels of the upright full-size frame
    fps: float | None
    width: int
    height: int


def first_tick(time: float, fps: float) -> float:
    """When a track begins whose first frame comes `time` seconds into the span, as it can after a stall."""
    return time - max(0, int(time * fps - 0.01)) / fps


def evenly_spaced(keypoints: Keypoints, times: NDArray[np.float64], fps: float) -> Keypoints:
    first = first_tick(times[0], fps)
    even = first + np.arange(round((times[-1] - first) * fps) + 1) / fps
    if len(even) == len(times) and abs(even - times).max() < 0.1 / fps:
        return keypoints
    return resample(keypoints, times, even)


def resample(
    keypoints: Keypoints, times: NDArray[np.float64], wanted: NDArray[np.float64], *, hold: bool = False
) -> Keypoints:
    """Points at the `wanted` times, interpolated where both neighbours have them.

    Elsewhere the nearer frame gives them; with `hold` or in a stall, the earlier one, as on a screen.
    """
    before = (np.searchsorted(times, wanted + 1e-4) - 1).clip(0)
    after = np.minimum(before + 1, len(times) - 1)
    gap = times[after] - times[before]
    share = ((wanted - times[before]) / np.maximum(gap, 1e-9)).clip(0, 1)
    share[(gap > _LONGEST_BRIDGE) & (times[after] - wanted > 0.02)] = 0
    result: Keypoints = keypoints[before if hold else np.where(share > 0.5, after, before)]
    blend = keypoints[after] - keypoints[before]
    blend *= share[:, None, None]
    blend += keypoints[before]
    np.copyto(result, blend, where=~np.isnan(blend))
    return result
