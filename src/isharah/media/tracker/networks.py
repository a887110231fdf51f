"""MediaPipe's networks: a frame and a square in, points in the frame's pixels out."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isharah.media.pictures import Pixels
from isharah.media.tracker import geometry
from isharah.media.tracker.geometry import Points, Square
from isharah.media.tracker.runtime import Network

_Floats = NDArray[np.float32]


class Person(NamedTuple):
    face: Square
    body: Square
    score: float


class Body(NamedTuple):
    points: Points  # [35, 2]: MediaPipe Pose's 33, then the two that give the next frame's square
    visibility: _Floats  # [35], 0 to 1


class Hand(NamedTuple):
    points: Points  # [21, 2]
    presence: float  # 0 to 1
    rightness: float  # 0 to 1: how much it looks like a right hand


class Networks:
    def __init__(self, folder: Path) -> None:
        self._people = Network(folder / "pose_detection.tflite", "Identity Identity_1", low=-1)
        self._body = Network(folder / "pose_landmark_full.tflite", "Identity Identity_1 Identity_3")
        self._recrop = Network(folder / "hand_recrop.tflite", "output_crop")
        self._palms = Network(folder / "palm_detection_full.tflite", "Identity Identity_1")
        self._hand = Network(folder / "hand_landmark_full.tflite", "Identity Identity_1 Identity_2", prune=True)
        self._face = Network(folder / "face_landmark.tflite", "conv2d_21 conv2d_31")
        self._people_anchors = _anchors({28: 2, 14: 2, 7: 6})
        self._palm_anchors = _anchors({24: 2, 12: 6})

    def people(self, pixels: Pixels) -> list[Person]:
        found = _detect(self._people, self._people_anchors, pixels, geometry.whole_frame(pixels), 0.5)
        return [Person(face, geometry.body_square(*points[:2]), score) for face, points, score in found]

    def palms(self, pixels: Pixels, view: Square, threshold: float) -> list[Square]:
        """Squares that may hold a hand, the likeliest first."""
        found = _detect(self._palms, self._palm_anchors, pixels, view, threshold)
        return [geometry.palm_square(box.centre, box.size, points[0], points[2]) for box, points, _ in found]

    def body(self, pixels: Pixels, square: Square) -> Body | None:
        landmarks, presence, heat = _run(self._body, pixels, square)
        if presence.item() < 0.5:
            return None
        landmarks = landmarks.reshape(39, 5)[:35]
        points = _refine(landmarks[:, :2] / np.float64(self._body.side), heat)
        return Body(square.place(points), _sigmoid(landmarks[:, 3]))

    def recrop(self, pixels: Pixels, square: Square) -> Square:
        """A hand's exact square from a rough one."""
        (points,) = _run(self._recrop, pixels, square)
        return geometry.recropped_square(*square.place(points.reshape(2, 2) / np.float64(self._recrop.side)))

    def hand(self, pixels: Pixels, square: Square) -> Hand:
        landmarks, presence, rightness = _run(self._hand, pixels, square)
        points = square.place(landmarks.reshape(21, 3)[:, :2] / np.float64(self._hand.side))
        return Hand(points, presence.item(), rightness.item())

    def face(self, pixels: Pixels, square: Square) -> Points | None:
        mesh, logit = _run(self._face, pixels, square)
        if logit.item() < 0:
            return None
        return square.place(mesh.reshape(468, 3)[:, :2] / np.float64(self._face.side))


def _run(network: Network, pixels: Pixels, square: Square) -> list[_Floats]:
    return network(square.cut(pixels, network.side))


def _anchors(counts: dict[int, int]) -> Points:
    """Cell centres, in fractions. `counts` maps each grid's side to its anchors a cell."""
    grids = [(np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side for side in counts]
    return np.concatenate([grid.repeat(n, axis=0) for grid, n in zip(grids, counts.values(), strict=True)])


def _detect(
    network: Network, anchors: Points, pixels: Pixels, view: Square, threshold: float
) -> Iterator[tuple[Square, Points, float]]:
    """Each object's box, points and score, the likeliest first. Overlapping finds are averaged by score."""
    raw, logits = network(view.cut(pixels, network.side, cv2.BORDER_CONSTANT))
    scores = _sigmoid(logits[:, 0])
    left = np.flatnonzero(scores > threshold)
    while len(left):
        rows = raw[left].reshape(len(left), -1, 2) / np.float64(network.side)  # centre, extent, points
        sizes, points = rows[:, 1].max(axis=1), np.delete(rows, 1, axis=1) + anchors[left, None]
        best = scores[left].argmax()
        same = np.linalg.norm(points[:, 0] - points[best, 0], axis=1) <= 0.5 * abs(sizes[best])
        weights = scores[left][same] / scores[left][same].sum()
        placed = view.place(np.tensordot(weights, points[same], 1))
        yield (
            Square(placed[0], float(weights @ sizes[same]) * view.size),
            placed[1:],
            float(scores[left][best]),
        )
        left = left[~same]


def _refine(points: Points, heat: _Floats) -> Points:
    """Move each point to its heat map's centre of mass within 7x7 cells, where the map is sure."""
    side = len(heat)
    cells = np.floor(points * side).astype(int)[:, :, None] + np.arange(-3, 4)  # [points, x and y, 7]
    inside = (cells >= 0) & (cells < side)
    x, y = cells.clip(0, side - 1).transpose(1, 0, 2)
    window = _sigmoid(heat[y[:, :, None], x[:, None, :], np.arange(len(points))[:, None, None]])
    window = window * (inside[:, 1, :, None] & inside[:, 0, None, :])
    sure = inside[:, :, 3].all(axis=1) & (window.max(axis=(1, 2)) >= 0.5)
    mass = np.stack([window.sum(axis=1), window.sum(axis=2)], axis=1)
    refined = (mass * cells).sum(axis=2) / np.maximum(mass.sum(axis=2), 1e-9) / side
    return np.where(sure[:, None], refined, points)


def _sigmoid(logits: _Floats) -> _Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)
