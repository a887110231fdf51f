"""Pose estimation: video to isharah86 keypoints, with MediaPipe Holistic's networks and conventions."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from isharah.core.layouts import ISHARAH86, LIPS
from isharah.core.records import Video
from isharah.media.pictures import Pixels
from isharah.media.tracker.body import BodyTracker
from isharah.media.tracker.hands import HandTracker
from isharah.media.tracker.networks import Networks
from isharah.media.tracker.weights import fetch_weights
from isharah.media.tracks import ASSUMED_FPS, RawTrack, Track
from isharah.media.video import rate_and_size, read_frames

__all__ = ["Track", "Tracker"]

_MAX_SIDE = 1280  # pixels; a hand's ROI is then still about as large as the network's input

_SEPIA = (255 * np.linspace(0, 1, 256)[:, None, None] ** np.array([0.75, 1.05, 1.3])).astype(np.uint8)

_HANDS = [ISHARAH86.indices(hand) for hand in ISHARAH86.hands]
_FACE, _BODY = ISHARAH86.indices("face"), ISHARAH86.indices("body")
_LIPS_IN_MESH = [int(point) for point in LIPS]


class Tracker:
    """Runs on one thread: use one for each core. `weights` is as for `fetch_weights`."""

    def __init__(self, weights: Path | None = None) -> None:
        cv2.setNumThreads(1)
        self._networks = Networks(fetch_weights(weights))
        self.reset()

    def reset(self) -> None:
        """Forget the frames so far."""
        self._body_tracker = BodyTracker(self._networks)
        self._hand_tracker = HandTracker(self._networks, self._body_tracker)
        self._time = -np.inf

    def step(self, pixels: Pixels, time: float) -> NDArray[np.float32]:
        """The points [86, 2] of a live stream's next frame: upright RGB, at `time` seconds.

        Hands and lips are the frame's own; the body may be up to a tenth of a second old.
        """
        if time < self._time:
            self.reset()
        self._time = time
        pixels = _tinted_if_grey(pixels)
        points = np.full((len(ISHARAH86), 2), np.nan, np.float32)
        self._body_tracker.update(pixels, time)
        for indices, hand in zip(_HANDS, self._hand_tracker.update(pixels, time), strict=True):
            if hand:
                points[indices] = hand.points
        if (mesh := self._body_tracker.face(pixels)) is not None:
            points[_FACE] = mesh[_LIPS_IN_MESH]
        if self._body_tracker.body:
            points[_BODY] = self._body_tracker.body.points[: len(_BODY)]
        return points

    def track(self, video: Video, on_frame: Callable[[int], object] = int) -> Track:
        """`on_frame` is told how many frames are done, for a progress bar."""
        return self.raw_track(video, on_frame).as_track(*rate_and_size(video))

    def raw_track(self, video: Video, on_frame: Callable[[int], object] = int) -> RawTrack:
        """Keypoints at the frames' own timestamps, before resampling."""
        _, size = rate_and_size(video)
        self.reset()
        rows, times, measured = [], [], []
        for number, frame in enumerate(read_frames(video, max_side=_MAX_SIDE)):
            time = number / ASSUMED_FPS if frame.time is None else frame.time
            rows.append(self.step(frame.pixels, time) * np.divide(size, frame.pixels.shape[1::-1], dtype="f4"))
            times.append(time)
            on_frame(number + 1)
            measured.append(self._body_tracker.measured_at == time)
        return RawTrack(np.stack(rows), np.array(times), np.array(measured))


def _tinted_if_grey(pixels: Pixels) -> Pixels:
    """The networks were trained on colour images, and detect more hands in sepia than in greyscale."""
    sample = pixels[:: len(pixels) // 16 + 1, :: pixels.shape[1] // 16 + 1]
    return np.asarray(cv2.LUT(pixels, _SEPIA)) if np.ptp(sample, axis=2).max() <= 3 else pixels
