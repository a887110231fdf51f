"""MediaPipe's regions of interest (ROIs), computed by the rules that its networks were trained with."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isharah.media.pictures import Pixels

Points = NDArray[np.float64]  # [..., 2] pixels: x to the right, y down, (0, 0) the picture's corner

_PALM_AND_LOWER_FINGERS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


class Roi(NamedTuple):
    """A region of interest: the rotated square of a frame that is cropped for a network."""

    centre: Points
    size: float
    angle: float = 0.0  # radians, clockwise

    def crop(self, pixels: Pixels, side: int, border: int = cv2.BORDER_REPLICATE) -> Pixels:
        """The ROI's pixels, rotated upright and resized to `side` pixels."""
        matrix = np.vstack([_axes(self.angle) * self.size / side, self.to_frame(np.zeros(2))]).T
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(pixels, matrix, (side, side), flags=flags, borderMode=border))

    def to_frame(self, points: Points) -> Points:
        """From normalised ROI coordinates (0 to 1) to pixels of the frame."""
        return (points - 0.5) * self.size @ _axes(self.angle) + self.centre

    def from_frame(self, points: Points) -> Points:
        """From pixels of the frame to normalised ROI coordinates."""
        return (points - self.centre) @ _axes(self.angle).T / self.size + 0.5

    def shifted_up(self, length: float) -> "Roi":
        return self._replace(centre=self.centre - length * _axes(self.angle)[1])


def distance(a: Points, b: Points) -> float:
    return math.hypot(*(a - b))


def whole_frame(pixels: Pixels) -> Roi:
    return Roi(np.array(pixels.shape[1::-1]) / 2, max(pixels.shape[:2]))


def body_roi(hips: Points, above_head: Points) -> Roi:
    return Roi(hips, 2.5 * distance(hips, above_head), _rotation(hips, above_head))


def hand_roi_from_body(wrist: Points, little_finger: Points, index_finger: Points) -> Roi:
    """A loose ROI from the body model's coarse hand landmarks."""
    knuckles = (2 * index_finger + little_finger) / 3
    reach = distance(wrist, knuckles)
    return Roi(knuckles, 5.4 * reach, _rotation(wrist, knuckles)).shifted_up(0.2 * reach)


def recropped_roi(centre: Points, below: Points) -> Roi:
    size = 2 * distance(centre, below)
    return Roi(centre, size, _rotation(below, centre)).shifted_up(0.1 * size)


def hand_roi_from_palm(centre: Points, size: float, wrist: Points, middle_knuckle: Points) -> Roi:
    return Roi(centre, 2.6 * size, _rotation(wrist, middle_knuckle)).shifted_up(0.5 * size)


def hand_roi(hand: Points) -> Roi:
    angle = _rotation(hand[0], (hand[5] + 2 * hand[9] + hand[13]) / 4)
    centre, extent = _box(hand[_PALM_AND_LOWER_FINGERS], angle)
    return Roi(centre, 2 * extent.max(), angle).shifted_up(0.1 * extent[1])


def face_roi(points: Points, right_eye: Points, left_eye: Points, scale: float) -> Roi:
    angle = _rotation(right_eye, left_eye) - math.pi / 2
    centre, extent = _box(points, angle)
    return Roi(centre, scale * extent.max(), angle)


def _axes(angle: float) -> Points:
    """A rotation matrix, whose rows are the ROI's x and y axes."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def _rotation(bottom: Points, top: Points) -> float:
    return math.atan2(top[0] - bottom[0], bottom[1] - top[1])


def _box(points: Points, angle: float) -> tuple[Points, Points]:
    """The centre, width and height of the rotated bounding box of `points`."""
    along = points @ _axes(angle).T
    low, high = along.min(axis=0), along.max(axis=0)
    return (low + high) / 2 @ _axes(angle), high - low
