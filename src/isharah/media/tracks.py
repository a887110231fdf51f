"""A video's keypoints, and resampling them to a constant frame rate."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isharah.core.keypoints import Keypoints
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses

ASSUMED_FPS = 30.0  # for tracking and previews when the rate is unknown; never reported as the rate

_LONGEST_GAP = 0.25  # seconds between two frames that points may be interpolated across
_SAME_TIME = 1e-4  # seconds
_BODY = ISHARAH86.indices("body")
_NOSE, _SHOULDERS = _BODY[0], _BODY[11:13]


class Track(NamedTuple):
    keypoints: Keypoints  # [frames, 86, 2], evenly spaced in time, in pixels of the upright full-size frame
    fps: float | None
    width: int
    height: int

    @property
    def poses(self) -> Poses:
        return Poses(self.keypoints, ISHARAH86, self.fps)


class RawTrack(NamedTuple):
    """Keypoints at the frames' own timestamps, before resampling to a constant rate."""

    keypoints: Keypoints
    times: NDArray[np.float64]
    measured: NDArray[np.bool_]  # whether the body network ran on the frame; otherwise its body is held

    def as_track(self, fps: float | None, size: tuple[int, int]) -> Track:
        keypoints, times, measured = self.keypoints.copy(), self.times, self.measured
        keypoints[:, _BODY] = resample(keypoints[:, _BODY][measured], times[measured], times, hold=True)
        return Track(evenly_spaced(keypoints, times, fps) if fps else keypoints, fps, *size)


def stitched(raw_tracks: Sequence[RawTrack]) -> RawTrack | None:
    """Join the tracks of overlapping segments. None if there is an identity switch between two of them."""
    kept = [raw_tracks[0]]
    for raw in raw_tracks[1:]:
        shared = int(np.searchsorted(raw.times, kept[-1].times[-1] + _SAME_TIME))
        if not _same_person(kept[-1].keypoints[-1], raw.keypoints[shared - 1]):
            return None
        kept.append(RawTrack(raw.keypoints[shared:], raw.times[shared:], raw.measured[shared:]))
    return RawTrack(*map(np.concatenate, zip(*kept, strict=True)))


def _same_person(one: Keypoints, other: Keypoints) -> bool:
    """Compare two estimates of one frame. They also agree if neither has a body."""
    noses = np.stack([one[_NOSE], other[_NOSE]])
    apart, width = (np.linalg.norm(np.diff(pair, axis=0)) for pair in (noses, one[_SHOULDERS]))
    return bool(np.isnan(noses).all() or apart < width / 4)


def grid_origin(time: float, fps: float) -> float:
    """The first time on the constant-rate grid, given the first frame's `time`, which is late after a stall."""
    return time - max(0, int(time * fps - 0.01)) / fps


def evenly_spaced(keypoints: Keypoints, times: NDArray[np.float64], fps: float) -> Keypoints:
    first = grid_origin(times[0], fps)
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
    before = (np.searchsorted(times, wanted + _SAME_TIME) - 1).clip(0)
    after = np.minimum(before + 1, len(times) - 1)
    gap = times[after] - times[before]
    share = ((wanted - times[before]) / np.maximum(gap, 1e-9)).clip(0, 1)
    share[(gap > _LONGEST_GAP) & (times[after] - wanted > 0.02)] = 0
    result: Keypoints = keypoints[before if hold else np.where(share > 0.5, after, before)]
    blend = keypoints[after] - keypoints[before]
    blend *= share[:, None, None]
    blend += keypoints[before]
    np.copyto(result, blend, where=~np.isnan(blend))
    return result
