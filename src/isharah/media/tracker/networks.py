"""MediaPipe's detectors and landmark networks. Each takes a frame and an ROI, and answers in frame pixels."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from isharah.media.pictures import Pixels
from isharah.media.tracker import geometry
from isharah.media.tracker.geometry import Points, Roi
from isharah.media.tracker.runtime import Network

_Floats = NDArray[np.float32]


class PersonDetection(NamedTuple):
    face: Roi
    body: Roi
    score: float


class Body(NamedTuple):
    points: Points  # [35, 2]: MediaPipe Pose's 33 landmarks, then the two that give the next frame's ROI
    visibility: _Floats  # [35], 0 to 1


class Hand(NamedTuple):
    points: Points  # [21, 2]
    presence: float  # 0 to 1
    handedness: float  # the probability that it is a right hand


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

    def people(self, pixels: Pixels) -> list[PersonDetection]:
        found = _detect(self._people, self._people_anchors, pixels, geometry.whole_frame(pixels), 0.5)
        return [PersonDetection(face, geometry.body_roi(*points[:2]), score) for face, points, score in found]

    def palms(self, pixels: Pixels, view: Roi, threshold: float) -> list[Roi]:
        """Candidate hand ROIs, by falling score."""
        found = _detect(self._palms, self._palm_anchors, pixels, view, threshold)
        return [geometry.hand_roi_from_palm(box.centre, box.size, points[0], points[2]) for box, points, _ in found]

    def body(self, pixels: Pixels, roi: Roi) -> Body | None:
        landmarks, presence, heatmaps = _run(self._body, pixels, roi)
        if presence.item() < 0.5:
            return None
        landmarks = landmarks.reshape(39, 5)[:35]
        points = _refine(landmarks[:, :2] / np.float64(self._body.side), heatmaps)
        return Body(roi.to_frame(points), _sigmoid(landmarks[:, 3]))

    def recrop(self, pixels: Pixels, roi: Roi) -> Roi:
        """A tight hand ROI from a loose one."""
        (points,) = _run(self._recrop, pixels, roi)
        return geometry.recropped_roi(*roi.to_frame(points.reshape(2, 2) / np.float64(self._recrop.side)))

    def hand(self, pixels: Pixels, roi: Roi) -> Hand:
        landmarks, presence, handedness = _run(self._hand, pixels, roi)
        points = roi.to_frame(landmarks.reshape(21, 3)[:, :2] / np.float64(self._hand.side))
        return Hand(points, presence.item(), handedness.item())

    def face(self, pixels: Pixels, roi: Roi) -> Points | None:
        mesh, logit = _run(self._face, pixels, roi)
        if logit.item() < 0:
            return None
        return roi.to_frame(mesh.reshape(468, 3)[:, :2] / np.float64(self._face.side))


def _run(network: Network, pixels: Pixels, roi: Roi) -> list[_Floats]:
    return network(roi.crop(pixels, network.side))


def _anchors(counts: dict[int, int]) -> Points:
    """SSD anchor centres, normalised. `counts` maps each feature map's side to its anchors per cell."""
    grids = [(np.indices((side, side))[::-1].reshape(2, -1).T + 0.5) / side for side in counts]
    return np.concatenate([grid.repeat(n, axis=0) for grid, n in zip(grids, counts.values(), strict=True)])


def _detect(
    network: Network, anchors: Points, pixels: Pixels, view: Roi, threshold: float
) -> Iterator[tuple[Roi, Points, float]]:
    """Each detection's box, keypoints and score, best first, after weighted non-maximum suppression."""
    raw, logits = network(view.crop(pixels, network.side, cv2.BORDER_CONSTANT))
    scores = _sigmoid(logits[:, 0])
    left = np.flatnonzero(scores > threshold)
    while len(left):
        rows = raw[left].reshape(len(left), -1, 2) / np.float64(network.side)  # centre, extent, points
        sizes, points = rows[:, 1].max(axis=1), np.delete(rows, 1, axis=1) + anchors[left, None]
        best = scores[left].argmax()
        same = np.linalg.norm(points[:, 0] - points[best, 0], axis=1) <= 0.5 * abs(sizes[best])
        weights = scores[left][same] / scores[left][same].sum()
        placed = view.to_frame(np.tensordot(weights, points[same], 1))
        yield (
            Roi(placed[0], float(weights @ sizes[same]) * view.size),
            placed[1:],
            float(scores[left][best]),
        )
        left = left[~same]


def _refine(points: Points, heatmaps: _Floats) -> Points:
    """Move each landmark to its heatmap's centre of mass within 7x7 cells, if the peak is at least 0.5."""
    side = len(heatmaps)
    cells = np.floor(points * side).astype(int)[:, :, None] + np.arange(-3, 4)  # [points, x and y, 7]
    inside = (cells >= 0) & (cells < side)
    x, y = cells.clip(0, side - 1).transpose(1, 0, 2)
    window = _sigmoid(heatmaps[y[:, :, None], x[:, None, :], np.arange(len(points))[:, None, None]])
    window = window * (inside[:, 1, :, None] & inside[:, 0, None, :])
    sure = inside[:, :, 3].all(axis=1) & (window.max(axis=(1, 2)) >= 0.5)
    mass = np.stack([window.sum(axis=1), window.sum(axis=2)], axis=1)
    refined = (mass * cells).sum(axis=2) / np.maximum(mass.sum(axis=2), 1e-9) / side
    return np.where(sure[:, None], refined, points)


def _sigmoid(logits: _Floats) -> _Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)
