"""The built-in layouts."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from isharah.core.errors import InputError
from isharah.core.keypoints import HAND_PARTS, SHOULDERS, Keypoints, Layout, Part


def _sides(*names: str) -> list[str]:
    return [f"{side}_{name}" for name in names for side in ("left", "right")]


def _chains(points: Sequence[str], *chains: Iterable[int]) -> tuple[tuple[str, str], ...]:
    return tuple((points[a], points[b]) for chain in chains for a, b in pairwise(chain) if max(a, b) < len(points))


def _hand(name: str) -> Part:
    fingers = ("index_finger", "middle_finger", "ring_finger", "pinky")
    points = (
        "wrist",
        *(f"thumb_{joint}" for joint in ("cmc", "mcp", "ip", "tip")),
        *(f"{finger}_{joint}" for finger in fingers for joint in ("mcp", "pip", "dip", "tip")),
    )
    digits = [range(first, first + 4) for first in (1, 5, 9, 13, 17)]
    return Part(name, points, _chains(points, (1, 0, 5, 9, 13, 17, 0), *digits))


def _mediapipe_body(count: int) -> Part:
    points = (
        "nose",
        *(f"{side}_{eye}" for side in ("left", "right") for eye in ("eye_inner", "eye", "eye_outer")),
        *_sides("ear"),
        "mouth_left",
        "mouth_right",
        *_sides("shoulder", "elbow", "wrist", "pinky", "index", "thumb", "hip"),
        *_sides("knee", "ankle", "heel", "foot_index"),
    )[:count]
    head = (7, 3, 2, 1, 0, 4, 5, 6, 8), (9, 10)
    arms = (21, 15, 13, 11, 12, 14, 16, 22), (15, 17, 19, 15), (16, 18, 20, 16)
    trunk_and_legs = (11, 23, 24, 12), (23, 25, 27, 29, 31, 27), (24, 26, 28, 30, 32, 28)
    return Part("body", points, _chains(points, *head, *arms, *trunk_and_legs))


def _openpose_body() -> Part:
    points = (
        "nose",
        "neck",
        *(f"{side}_{joint}" for side in ("right", "left") for joint in ("shoulder", "elbow", "wrist")),
        "mid_hip",
        *(f"{side}_{joint}" for side in ("right", "left") for joint in ("hip", "knee", "ankle")),
        *(f"{side}_{organ}" for organ in ("eye", "ear") for side in ("right", "left")),
        *(f"{side}_{joint}" for side in ("left", "right") for joint in ("big_toe", "small_toe", "heel")),
    )
    upper = (17, 15, 0, 16, 18), (0, 1, 8), (4, 3, 2, 1, 5, 6, 7)
    lower = (23, 22, 11, 10, 9, 8, 12, 13, 14, 19, 20), (11, 24), (14, 21)
    return Part("body", points, _chains(points, *upper, *lower))


def _coco_body() -> Part:
    points = (
        "nose",
        *_sides("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle"),
        *(f"{side}_{joint}" for side in ("left", "right") for joint in ("big_toe", "small_toe", "heel")),
    )
    upper = (3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (5, 11, 12, 6)
    lower = (11, 13, 15, 17), (18, 15, 19), (12, 14, 16, 20), (21, 16, 22)
    return Part("body", points, _chains(points, *upper, *lower))


def _face68() -> Part:
    """The 68 points of iBUG 300-W. Their names aren't bare numbers, since those are MediaPipe's."""
    points = tuple(f"ibug_{at}" for at in range(68))
    lines = range(17), range(17, 22), range(22, 27), range(27, 31), range(31, 36)
    rings = [(*range(first, end), first) for first, end in pairwise((36, 42, 48, 60, 68))]
    # Each run of points is the mirror image of the one that counts down from its partner.
    runs = (0, 16, 8), (17, 26, 5), (31, 35, 2), (36, 45, 4), (40, 47, 2), (48, 54, 3), (55, 59, 2), (60, 64, 2)
    pairs = [(first + at, partner - at) for first, partner, count in (*runs, (65, 67, 1)) for at in range(count)]
    return Part("face", points, _chains(points, *lines, *rings), _chains(points, *pairs))


# The outer lips as face-mesh ids, in ring order. Isharah leaves out 409, the partner of 185.
_LIP_RING = (0, 267, 269, 270, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146, 61, 185, 40, 39, 37, 0)
_LIP_MIRROR = ((37, 267), (39, 269), (40, 270), (61, 291), (146, 375), (91, 321), (181, 405), (84, 314))
LIPS = tuple(str(point) for point in sorted(set(_LIP_RING)))


def _face(points: tuple[str, ...]) -> Part:
    edges = tuple((str(a), str(b)) for a, b in pairwise(_LIP_RING))
    return Part("face", points, edges, tuple((str(a), str(b)) for a, b in _LIP_MIRROR))


ISHARAH86 = Layout("isharah86", (_hand("right_hand"), _hand("left_hand"), _face(LIPS), _mediapipe_body(25)))
HANDS42 = Layout("hands42", (_hand("hand_1"), _hand("hand_2")))
_HANDS = _hand("left_hand"), _hand("right_hand")
HOLISTIC = Layout("holistic", (_mediapipe_body(33), _face(tuple(map(str, range(468)))), *_HANDS))
OPENPOSE67 = Layout("openpose67", (_openpose_body(), *_HANDS))
HOLISTIC75 = Layout("holistic75", (_mediapipe_body(33), *_HANDS))
HOLISTIC553 = Layout("holistic553", (_mediapipe_body(33), _face(tuple(map(str, range(478)))), *_HANDS))
HOLISTIC42 = Layout("holistic42", _HANDS)
KAGGLE543 = Layout("kaggle543", tuple(HOLISTIC.parts[at] for at in (1, 2, 0, 3)))
COCO133 = Layout("coco133", (_coco_body(), _face68(), *_HANDS))

# Of two with as many points, a bare array has the earlier.
LAYOUTS = {
    layout.name: layout
    for layout in (ISHARAH86, HANDS42, HOLISTIC, OPENPOSE67, HOLISTIC75, HOLISTIC553, COCO133, HOLISTIC42, KAGGLE543)
}
MEDIAPIPE_PARTS = {"pose": "body", "face": "face", "left_hand": "left_hand", "right_hand": "right_hand"}  # and ours


def mediapipe_layout(counts: Mapping[str, int]) -> Layout:
    """The smallest of MediaPipe's layouts for parts that have so many points."""
    if "face" in counts:
        return HOLISTIC if counts["face"] <= len(HOLISTIC.indices("face")) else HOLISTIC553
    return HOLISTIC75 if "body" in counts else HOLISTIC42


def custom_layout(name: str, parts: tuple[Part, ...]) -> Layout:
    """A layout that a file describes. Its `extra` points are those that the built-in layouts don't name.

    Numbers name MediaPipe's face points only in a face that has all of its lips. MediaPipe's world points repeat
    the body in metres.
    """
    layout = Layout(name, parts)
    known = {*HAND_PARTS, "pose_world_landmarks", *(["face"] if len(layout.indices("face", LIPS)) == len(LIPS) else [])}
    body = {point for each in LAYOUTS.values() for point in each.points if point[0] == "body"}
    extra = (at for at, point in enumerate(layout.points) if point[0] not in known and point not in body)
    return Layout(name, parts, tuple(extra))


def layout_with(points: int) -> Layout | None:
    """The built-in layout that has this many points."""
    return next((layout for layout in LAYOUTS.values() if len(layout) == points), None)


def layout_of(keypoints: Keypoints, expected: Layout | None = None) -> Layout:
    """The layout of a bare array: the `expected` one if that has as many points, else the built-in one that has."""
    count = keypoints.shape[1]
    if expected and len(expected) == count:
        return expected
    if layout := layout_with(count):
        return KAGGLE543 if layout is HOLISTIC and _has_face_first(keypoints) else layout
    if expected:
        raise InputError(f"it has {count} points a frame, but the layout is {expected}, and no built-in one fits")
    raise InputError(f"no built-in layout has {count} points; describe them in a file and name it with --layout")


def _has_face_first(keypoints: Keypoints) -> bool:
    """Whether 543 points are in Kaggle's order, in which any face fits between the shoulders.

    In MediaPipe's order, those places hold the body with most of the face, and a point of the face with a wrist.
    """
    x = keypoints[..., 0]
    face, width = x[:, KAGGLE543.slices[0]], np.ptp(x[:, KAGGLE543.indices("body", SHOULDERS)], axis=1)
    is_narrow = np.fmax.reduce(face, axis=1) - np.fmin.reduce(face, axis=1) < 0.8 * width
    is_just_bodiless = np.isnan(x[:, HOLISTIC.slices[0]]).all(axis=1)
    fits = (is_narrow & ~is_just_bodiless) | np.isnan(face).all(axis=1)
    return bool(2 * fits[width > 0].sum() > (width > 0).sum())
