"""Sparing a network when its square has barely changed: optical flow costs far less."""

import cv2
import numpy as np

from isharah.media.pictures import Pixels
from isharah.media.tracker.geometry import Points, Square

_SIDE = 64  # pixels of a snapshot
_STILL = 8  # grey levels that a patch of an unchanged square may differ by
_MISMATCH = 12.0  # grey levels between a point's surroundings then and now, on average
_REACH = 0.08  # squares that a point may be carried


class Snapshot:
    """A square as a network saw it, with the points found there.

    Later frames are compared with this one, not with each other, so small changes add up and errors don't.
    """

    def __init__(self, pixels: Pixels, square: Square, points: Points | None = None) -> None:
        self._square = square
        self._picture = self._grey(pixels)
        self._points = points

    def unchanged(self, pixels: Pixels) -> bool:
        return bool(cv2.blur(cv2.absdiff(self._picture, self._grey(pixels)), (3, 3)).max() <= _STILL)

    def carry(self, pixels: Pixels) -> Points | None:
        """The points in this frame, unless one has moved far or its surroundings have changed."""
        assert self._points is not None
        then = (self._square.locate(self._points) * _SIDE).astype(np.float32)
        now, found, mismatch = cv2.calcOpticalFlowPyrLK(
            self._picture, self._grey(pixels), then, then.copy(), winSize=(9, 9), maxLevel=1
        )
        if not found.all() or mismatch.max() > _MISMATCH or abs(now - then).max() > _REACH * _SIDE:
            return None
        return self._square.place(np.asarray(now, np.float64) / _SIDE)

    def _grey(self, pixels: Pixels) -> cv2.typing.MatLike:
        grey = cv2.cvtColor(self._square.cut(pixels, 2 * _SIDE), cv2.COLOR_RGB2GRAY)
        return cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)  # averages noise away
