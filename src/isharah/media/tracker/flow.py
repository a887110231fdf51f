"""Lucas-Kanade optical flow, which replaces a network's inference while its ROI barely changes."""

import cv2
import numpy as np

from isharah.media.pictures import Pixels
from isharah.media.tracker.geometry import Points, Roi

_SIDE = 64  # of a template, in pixels
_MAX_DIFFERENCE = 8  # grey levels, in any patch of an ROI that counts as unchanged
_MAX_FLOW_ERROR = 12.0  # mean absolute difference in grey levels over a landmark's window
_MAX_DISPLACEMENT = 0.08  # of a landmark, in ROI sides


class Template:
    """A greyscale crop of an ROI from the last frame that the network ran on, with its landmarks.

    Later frames are matched with the template, not with each other, so errors don't accumulate as drift.
    """

    def __init__(self, pixels: Pixels, roi: Roi, points: Points | None = None) -> None:
        self._square = roi
        self._picture = self._grey(pixels)
        self._points = points

    def unchanged(self, pixels: Pixels) -> bool:
        return bool(cv2.blur(cv2.absdiff(self._picture, self._grey(pixels)), (3, 3)).max() <= _MAX_DIFFERENCE)

    def propagate(self, pixels: Pixels) -> Points | None:
        """The landmarks in this frame, or None if the flow of any is too large or unreliable."""
        assert self._points is not None
        then = (self._square.from_frame(self._points) * _SIDE).astype(np.float32)
        now, found, errors = cv2.calcOpticalFlowPyrLK(
            self._picture, self._grey(pixels), then, then.copy(), winSize=(9, 9), maxLevel=1
        )
        if not found.all() or errors.max() > _MAX_FLOW_ERROR or abs(now - then).max() > _MAX_DISPLACEMENT * _SIDE:
            return None
        return self._square.to_frame(np.asarray(now, np.float64) / _SIDE)

    def _grey(self, pixels: Pixels) -> cv2.typing.MatLike:
        grey = cv2.cvtColor(self._square.crop(pixels, 2 * _SIDE), cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)  # averages noise away
