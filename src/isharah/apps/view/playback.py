"""A clip as the page plays it: its clock, where its skeleton goes, and its video in a form that browsers read."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from isharah.core.keypoints import Keypoints, Layout
from isharah.core.layouts import ISHARAH86
from isharah.core.records import USUAL_FPS, Sample, Video
from isharah.datasets.dataset import Dataset

_LEGS = re.compile("knee|ankle|heel|foot|toe")  # which trackers make up, far below the picture
_INSIDE = 2 / 3  # the share of the hands' and head's points that must be in the picture for them to be drawn on it
_SAMPLED_FRAMES = 200
_MARGIN = 0.08  # around a skeleton, as a share of its longer side

Box = tuple[float, float, float, float]  # left, top, width and height, in the keypoints' units


class Clock(NamedTuple):
    frames: int
    fps: float
    is_assumed: bool  # whether the rate is only a guess to play the clip at


class Framing(NamedTuple):
    signer: Box  # around all of the signing
    picture: Box | None  # the video's frame, if the keypoints are measured in it
    stretch: float  # how much wider a unit of x is than one of y


def clock_of(dataset: Dataset, sample: Sample) -> Clock | None:
    """That of the keypoints, or else of the video. None for a clip that is only labels."""
    frames, fps = dataset.length(sample)
    fps = fps or (sample.video.fps if sample.video else None)
    return Clock(frames, fps or USUAL_FPS, not fps) if frames else None


def framing_of(keypoints: Keypoints, layout: Layout, video: Video | None) -> Framing | None:
    """None if no point was ever found."""
    keypoints = keypoints[:: len(keypoints) // _SAMPLED_FRAMES + 1]
    upper = _found(keypoints, [at for at, (_, point) in enumerate(layout.points) if not _LEGS.search(point)])
    if not len(upper):
        return None
    marks = _found(keypoints, [*layout.head, *(at for hand in layout.hands for at in layout.indices(hand))])
    picture, stretch = None, 1.0
    if video and video.width and video.height:
        are_fractions = np.median(abs(upper)) < 2
        size = (1, 1) if are_fractions else (video.width, video.height)
        inside = ((marks >= 0) & (marks <= size) if len(marks) else (upper >= 0) & (upper <= size)).all(1)
        if inside.mean() >= _INSIDE:
            stretch = video.width / video.height if are_fractions else 1.0
            picture = (0.0, 0.0, float(size[0]), float(size[1]))
    low, high = np.percentile(upper, [0.1, 99.9], axis=0)  # a tracker's slip shouldn't shrink the rest
    margin = _MARGIN * (((high - low) * (stretch, 1)).max() or 1) / np.array([stretch, 1])
    left, top, width, height = map(float, (*(low - margin), *(high - low + 2 * margin)))
    return Framing((left, top, width, height), picture, stretch)


def encode_for_browser(video: Video, clock: Clock, scratch: Path) -> bytes:
    """The span alone as upright H.264, without sound or tags."""
    from isharah.media.tracks import Track
    from isharah.media.writer import write_preview

    no_skeleton = Track(np.full((1, len(ISHARAH86), 2), np.nan, np.float32), None, 1, 1)
    write_preview(replace(video, fps=video.fps or clock.fps), no_skeleton, scratch)
    return scratch.read_bytes()


def without_folders(cause: Exception, sample: Sample, *paths: Path) -> str:
    """A message for the page, which may be open on another machine."""
    message = str(cause)
    for path in (*([Path(sample.video.path)] if sample.video else []), *paths):
        if len(path.parts) > 1:  # a bare name hides no folder, and "." would match every full stop
            message = message.replace(str(path), path.resolve().name)
    return message


def _found(keypoints: Keypoints, points: list[int]) -> Keypoints:
    """[n, 2]"""
    flat = keypoints[:, points].reshape(-1, 2)
    return np.asarray(flat[np.isfinite(flat).all(1)])
