"""Signing activity detection from movement alone, the counterpart of voice activity detection in speech."""

import warnings
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from isharah.core.keypoints import as_complex
from isharah.core.records import USUAL_FPS, Clip, Footage, Poses

Activity = NDArray[np.float32]  # a value for each frame

MARGIN = 0.4  # seconds of rest kept on either side of a sentence
RESTING = 0.35  # movement below this is rest
STILL = 0.1  # a clip that never moves more holds no signing

_SLOW, _FAST = 2.0, 8.0  # hand sizes a second; a hand's size is the root mean square of its points about their mean
_LOW, _RAISED = 2.0, 5.0  # hand sizes above where the hands rest
_WINDOW, _HOLD = 0.2, 0.8  # seconds: the window that speed is measured over, and the longest hold within a sign
_AT_REST = 0.3  # the weight of movement at the rest position, so that fidgeting isn't taken for signing
_HALFWAY = 0.55
_DROPPED = 0.82  # lowered hands are lower than in this share of the signing
_REST_WITHIN = 7  # seconds; the hands rest where they are lowest within that time
_CHANGED, _QUIET, _BUSY = 12, 0.002, 0.015  # grey levels; and shares of a picture's cells that change by as much


def movement(clip: Clip) -> Activity:
    """For each frame, about 0 at rest and about 1 while signing. Poses need their layout."""
    fps = clip.fps or USUAL_FPS
    speed, raised = _pixel_motion(clip, fps) if isinstance(clip, Footage) else _keypoint_motion(clip, fps)
    speed = _running(_median, speed, _WINDOW * fps)
    active = np.maximum(
        speed * (_AT_REST + (1 - _AT_REST) * _closing(raised, _HOLD * fps)), raised * _closing(speed, _HOLD * fps)
    )
    return _running(np.mean, active, _WINDOW * fps).astype(np.float32)


def active_spans(activity: Activity, rest: float = 0, shortest: float = 0) -> list[tuple[int, int]]:
    """The first frame and the end of each stretch of signing. A break of under `rest` frames doesn't end one."""
    edges = np.flatnonzero(np.diff(activity >= RESTING, prepend=False, append=False)).reshape(-1, 2)
    breaks = edges[1:, 0] - edges[:-1, 1] >= rest
    firsts, ends = edges[np.r_[True, breaks][: len(edges)], 0], edges[np.r_[breaks, True][: len(edges)], 1]
    return [(first, end) for first, end in zip(firsts.tolist(), ends.tolist(), strict=True) if end - first >= shortest]


def raised_span(clip: Clip, activity: Activity) -> tuple[int, int]:
    """From the first to the last time that a hand is over halfway up or, in pictures, that anything moves."""
    up = activity >= min(RESTING, activity.max())
    if isinstance(clip, Poses):
        with warnings.catch_warnings(action="ignore"):
            tops = np.fmin.reduce(_mean(_hand_points(clip)).imag, 1)
        up = tops <= _HALFWAY * np.nanmin(tops) + (1 - _HALFWAY) * np.nanmax(tops) + 1e-6 * abs(np.nanmin(tops))
    frames = np.flatnonzero(up)
    return int(frames[0]), int(frames[-1]) + 1


def hands_drop(clip: Clip, before: tuple[int, int], after: tuple[int, int]) -> bool:
    """Whether both hands are lowered between two spans of signing, and not just held still or lost by the tracker.

    A lost hand is taken to be between where it went and where it came back. Pictures can't tell, and pass.
    """
    if isinstance(clip, Footage):
        return True
    with warnings.catch_warnings(action="ignore"):
        heights, frames = _mean(_hand_points(clip)).imag.T, np.arange(len(clip))  # [hands, frames]
    filled = [np.interp(frames, frames[seen], each[seen]) for each in heights if (seen := ~np.isnan(each)).any()]
    tops = np.min(filled, 0)
    signing = np.r_[tops[slice(*before)], tops[slice(*after)]]
    return bool((signing < tops[before[1] - 1 : after[0] + 1].max()).mean() >= _DROPPED)


def with_margins(spans: list[tuple[int, int]], frames: int, margin: float) -> list[tuple[int, int]]:
    """Each span with up to `margin` frames on either side, and at most half of the way to its neighbour."""
    limits = [0, *((end + first) // 2 for (_, end), (first, _) in pairwise(spans)), frames]
    return [
        (max(first - round(margin), limits[at]), min(end + round(margin), limits[at + 1]))
        for at, (first, end) in enumerate(spans)
    ]


def _keypoint_motion(poses: Poses, fps: float) -> tuple[Activity, Activity]:
    """Speed and height, from 0 to 1. Neither depends on which slot a hand is in, or on one found twice."""
    points = _hand_points(poses)
    count = points.shape[2]
    with warnings.catch_warnings(action="ignore"):  # means of nothing are NaN, as they should be
        # Thirds of a hand show its fingers moving, with less jitter than single points have.
        parts = np.stack([_mean(each) for each in np.array_split(points, min(count, 3), axis=2)], 2)
        centres = _mean(parts)
        sample = slice(None, None, len(points) // 200 + 1)
        if count > 1:
            size = np.nanmedian(np.sqrt(_mean(np.abs(points[sample] - centres[sample, :, None]) ** 2) / 2))
        else:  # a point has no size, so the distance to the others stands in
            whole = as_complex(poses.keypoints[sample])
            size = np.nanmedian(np.abs(whole - _mean(whole)[:, None])) / 8
        before, after, seconds = _central_difference(len(points), fps)
        apart = np.fmax.reduce(np.abs(parts[after, :, None] - parts[before, None]), 3)  # [frames, hands, hands]
        moved = np.fmin(*(np.fmax.reduce(np.fmin.reduce(apart, axis), 1) for axis in (1, 2)))
        top = np.where(np.isnan(centres), 1e30, centres.imag).min(1)  # out of view is as low as can be
        every = max(1, round(_WINDOW * fps))
        lows, reach = _running(_median, top, _WINDOW * fps)[::every], round(_REST_WITHIN / _WINDOW / 2)
        beyond = np.full(reach, lows.max())  # a live stream may end mid-sentence, and the hands will drop again
        rest = _closing(np.concatenate([lows, beyond]), 2 * reach)[:-reach]
        height = rest.repeat(every)[: len(top)] - top
        return _ramp(moved / size / seconds, _SLOW, _FAST), _ramp(height / size, _LOW, _RAISED)


def _hand_points(poses: Poses) -> NDArray[np.complex64]:
    """[frames, hands, points], as x + iy. In a layout without hands, each of the first few points is one."""
    assert poses.layout is not None
    hands = [poses.layout.indices(hand) for hand in poses.layout.hands] or [[at] for at in range(len(poses.layout))][:8]
    count = min(map(len, hands))
    return as_complex(poses.keypoints)[:, [hand[:count] for hand in hands]]


def _pixel_motion(footage: Footage, fps: float) -> tuple[Activity, Activity]:
    grey = np.stack([_thumbnail(each) for each in footage.frames])
    before, after, _ = _central_difference(len(grey), fps)
    changed = (np.abs(grey[after].astype(np.int16) - grey[before]) > _CHANGED).mean((1, 2))
    return _ramp(changed, _QUIET, _BUSY), np.full(len(grey), 0.5, np.float32)


@lru_cache(maxsize=2_048)  # a stream looks at each frame many times
def _thumbnail(jpeg: bytes) -> NDArray[np.uint8]:
    import cv2

    grey: Any = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_4)
    return np.asarray(cv2.resize(grey, (32, 32), interpolation=cv2.INTER_AREA))


def _central_difference(frames: int, fps: float) -> tuple[NDArray[np.intp], NDArray[np.intp], float]:
    """The frames to compare for each one's speed, and the seconds between them."""
    reach, own = max(1, round(_WINDOW * fps / 2)), np.arange(frames)
    return (own - reach).clip(0), (own + reach).clip(max=frames - 1), 2 * reach / fps


def _mean(values: NDArray[Any]) -> NDArray[Any]:
    """Over the last axis, of what isn't NaN."""
    found = ~np.isnan(values)
    return np.asarray(np.where(found, values, 0).sum(-1) / found.sum(-1, dtype=np.float32))


def _ramp(values: NDArray[Any], low: float, high: float) -> Activity:
    return np.asarray(np.nan_to_num((values - low) / (high - low)).clip(0, 1), np.float32)


def _closing(values: Activity, frames: float) -> Activity:
    """Morphological closing: every dip that is narrower than `frames` is filled in."""
    return _running(np.min, _running(np.max, values, frames), frames)


def _running(statistic: Callable[..., Any], values: Activity, frames: float) -> Activity:
    """A sliding-window statistic over about `frames` frames, with reflection padding."""
    reach = min(int(frames / 2), len(values) - 1)
    padded = np.concatenate([values[reach:0:-1], values, values[-2 : -2 - reach : -1]])
    return np.asarray(statistic(as_strided(padded, (2 * reach + 1, len(values)), padded.strides * 2), axis=0))


def _median(windows: Activity, axis: int) -> Activity:
    """The median of an odd number of values, with a tenth of np.median's overhead."""
    return np.asarray(np.sort(windows, axis)[len(windows) // 2])
