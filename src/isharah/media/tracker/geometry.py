"""The turned squares that MediaPipe's networks look at, made by the rules that they were trained with."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isharah.media.pictures import Pixels

Points = NDArray[np.float64]  # [..., 2] pixels: x to the right, y down, (0, 0) the picture's corner

_PALM_AND_LOWER_FINGERS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


class Square(NamedTuple):
    centre: Points
    size: float
    angle: float = 0.0  # radians, clockwise

    def cut(self, pixels: Pixels, side: int, border: int = cv2.BORDER_REPLICATE) -> Pixels:
        """The square's content, upright and `side` pixels wide."""
        matrix = np.vstack([_axes(self.angle) * self.size / side, self.place(np.zeros(2))]).T
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(pixels, matrix, (side, side), flags=flags, borderMode=border))

    def place(self, points: Points) -> Points:
        """From fractions of the square to pixels of the frame."""
        return (points - 0.5) * self.size @ _axes(self.angle) + self.centre

    def locate(self, points: Points) -> Points:
        """From pixels of the frame to fractions of the square."""
        return (points - self.centre) @ _axes(self.angle).T / self.size + 0.5

    def raised(self, length: float) -> "Square":
        return self._replace(centre=self.centre - length * _axes(self.angle)[1])


def distance(a: Points, b: Points) -> float:
    return math.hypot(*(a - b))


def whole_frame(pixels: Pixels) -> Square:
    return Square(np.array(pixels.shape[1::-1]) / 2, max(pixels.shape[:2]))


def body_square(hips: Points, above_head: Points) -> Square:
    return Square(hips, 2.5 * distance(hips, above_head), _upright(hips, above_head))


def square_near_wrist(wrist: Points, little_finger: Points, index_finger: Points) -> Square:
    """A generous guess at a hand from the body's rough points."""
    knuckles = (2 * index_finger + little_finger) / 3
    reach = distance(wrist, knuckles)
    return Square(knuckles, 5.4 * reach, _upright(wrist, knuckles)).raised(0.2 * reach)


def recropped_square(centre: Points, below: Points) -> Square:
    size = 2 * distance(centre, below)
    return Square(centre, size, _upright(below, centre)).raised(0.1 * size)


def palm_square(centre: Points, size: float, wrist: Points, middle_knuckle: Points) -> Square:
    return Square(centre, 2.6 * size, _upright(wrist, middle_knuckle)).raised(0.5 * size)


def hand_square(hand: Points) -> Square:
    angle = _upright(hand[0], (hand[5] + 2 * hand[9] + hand[13]) / 4)
    centre, extent = _box(hand[_PALM_AND_LOWER_FINGERS], angle)
    return Square(centre, 2 * extent.max(), angle).raised(0.1 * extent[1])


def face_square(points: Points, right_eye: Points, left_eye: Points, scale: float) -> Square:
    angle = _upright(right_eye, left_eye) - math.pi / 2
    centre, extent = _box(points, angle)
    return Square(centre, scale * extent.max(), angle)


def _axes(angle: float) -> Points:
    """The rows are a turned square's right and down."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def _upright(bottom: Points, top: Points) -> float:
    return math.atan2(top[0] - bottom[0], bottom[1] - top[1])


def _box(points: Points, angle: float) -> tuple[Points, Points]:
    """The centre and the width and height of the turned box around `points`."""
    along = points @ _axes(angle).T
    low, high = along.min(axis=0), along.max(axis=0)
    return (low + high) / 2 @ _axes(angle), high - low
