"""What each point of a keypoint array stands for."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray

from isharah.core.errors import InputError, some

Keypoints = NDArray[np.float32]  # [frames, points, 2]: x to the right, y down, NaN where missing

SHOULDERS = ("left_shoulder", "right_shoulder")  # of the part "body"
HAND_PARTS = ("right_hand", "left_hand", "hand_1", "hand_2")  # the last two are hands in no fixed order
_HEAD = frozenset(("head", "nose", "eye", "ear", "mouth"))


class Part(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Named points. `mirror` pairs those that a mirror swaps, where left and right don't tell."""

    name: str
    points: tuple[str, ...]
    edges: tuple[tuple[str, str], ...] = ()
    mirror: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if not self.points or len(set(self.points)) < len(self.points):
            raise ValueError(f"part '{self.name}' needs points, each named once")
        strangers = {point for pair in self.edges + self.mirror for point in pair} - set(self.points)
        if strangers:
            raise ValueError(f"part '{self.name}' pairs points that it lacks: {some(sorted(strangers))}")


class Layout(msgspec.Struct, frozen=True, dict=True, omit_defaults=True):
    """Parts in the order of an array's points."""

    name: str
    parts: tuple[Part, ...]
    extra: tuple[int, ...] = ()  # points that models read besides the hands, body and lips of the built-in layouts

    def __post_init__(self) -> None:
        if not self.parts or len({part.name for part in self.parts}) < len(self.parts):
            raise ValueError("a layout needs parts, each named once")

    def __len__(self) -> int:
        return len(self.points)

    def __str__(self) -> str:
        return f"'{self.name}' ({len(self)} points)"

    @cached_property
    def points(self) -> list[tuple[str, str]]:
        """(part, point) for each index."""
        return [(part.name, point) for part in self.parts for point in part.points]

    @cached_property
    def hands(self) -> list[str]:
        """The names of the parts that are hands, the right one first."""
        return [name for name in HAND_PARTS if self.indices(name)]

    @cached_property
    def head(self) -> list[int]:
        """The body's points on the head, or else the face's."""
        named = (at for at in self.indices("body") if _HEAD.intersection(self.points[at][1].split("_")))
        return list(named) or self.indices("face")

    @cached_property
    def slices(self) -> list[slice]:
        """Where each part is."""
        return [slice(*ends) for ends in pairwise(accumulate((len(part.points) for part in self.parts), initial=0))]

    @property
    def edges(self) -> list[tuple[int, int]]:
        index = self._index()
        return [(index[part.name, a], index[part.name, b]) for part in self.parts for a, b in part.edges]

    @property
    def mirror(self) -> list[int]:
        """For each point, the index of the point that takes its place in a mirror."""
        index = self._index()
        partners = [index.get((_other_side(part), _other_side(point)), own) for (part, point), own in index.items()]
        for part in self.parts:
            for a, b in part.mirror:
                first, second = index[part.name, a], index[part.name, b]
                partners[first], partners[second] = second, first
        return partners

    def indices(self, part: str, points: Iterable[str] | None = None) -> list[int]:
        """Where a part's points are, or those of `points` that it has. Empty if there is no such part."""
        own = self._by_part.get(part, {})
        return list(own.values()) if points is None else [own[point] for point in points if point in own]

    def take_from(self, source: "Layout", keypoints: Keypoints, needed: Iterable[int] | None = None) -> Keypoints:
        """Pick this layout's points, by name, out of keypoints that have the layout `source`.

        Given the indices that are `needed`, the source may lack the others, which come out missing.
        """
        if source.points == self.points:
            return keypoints
        index = source._index()
        for unordered, hand in zip(HAND_PARTS[2:], source.hands, strict=False):
            index |= {(unordered, point): at for (part, point), at in index.items() if part == hand}
        wanted = self.points if needed is None else [self.points[at] for at in needed]
        lacking = [f"{part}.{point}" for part, point in wanted if (part, point) not in index]
        if lacking:
            raise InputError(f"layout {source} lacks points that layout {self} needs: {some(lacking, 3)}")
        taken = keypoints[:, [index.get(point, 0) for point in self.points]]
        taken[:, [point not in index for point in self.points]] = np.nan
        return taken

    def hands_found(self, keypoints: Keypoints) -> NDArray[np.bool_]:
        """[frames, hands]: whether each of `hands` has any point."""
        found = ~np.isnan(keypoints[..., 0])
        columns = [found[:, self.indices(hand)].any(axis=1) for hand in self.hands]
        return np.array(columns, dtype=bool).reshape(len(columns), len(keypoints)).T

    def signing(self, keypoints: Keypoints) -> NDArray[np.bool_]:
        """[frames]: whether a hand is found, or any point at all if the layout has no hands."""
        found = self.hands_found(keypoints) if self.hands else ~np.isnan(keypoints[..., 0])
        return np.asarray(found.any(axis=1))

    @cached_property
    def _by_part(self) -> dict[str, dict[str, int]]:
        index = self._index()
        return {part.name: {point: index[part.name, point] for point in part.points} for part in self.parts}

    def _index(self) -> dict[tuple[str, str], int]:
        return {point: at for at, point in enumerate(self.points)}


def _other_side(name: str) -> str:
    opposite = {"left": "right", "right": "left", "hand_1": "hand_2", "hand_2": "hand_1"}
    return re.sub(r"(?<![a-z])(left|right|hand_[12])(?![a-z0-9])", lambda side: opposite[side[0]], name)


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


# The outer lips as face-mesh ids, in ring order. Isharah leaves out 409, the partner of 185.
_LIP_RING = (0, 267, 269, 270, 291, 375, 321, 405, 314, 17, 84, 181, 91, 146, 61, 185, 40, 39, 37, 0)
_LIP_MIRROR = ((37, 267), (39, 269), (40, 270), (61, 291), (146, 375), (91, 321), (181, 405), (84, 314))
LIPS = tuple(str(point) for point in sorted(set(_LIP_RING)))


def _face(points: tuple[str, ...]) -> Part:
    edges = tuple((str(a), str(b)) for a, b in pairwise(_LIP_RING))
    return Part("face", points, edges, tuple((str(a), str(b)) for a, b in _LIP_MIRROR))


ISHARAH86 = Layout("isharah86", (_hand("right_hand"), _hand("left_hand"), _face(LIPS), _mediapipe_body(25)))
HANDS42 = Layout("hands42", (_hand("hand_1"), _hand("hand_2")))
HOLISTIC = Layout(
    "holistic",
    (_mediapipe_body(33), _face(tuple(map(str, range(468)))), _hand("left_hand"), _hand("right_hand")),
)
OPENPOSE67 = Layout("openpose67", (_openpose_body(), _hand("left_hand"), _hand("right_hand")))

LAYOUTS = {layout.name: layout for layout in (ISHARAH86, HANDS42, HOLISTIC, OPENPOSE67)}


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
