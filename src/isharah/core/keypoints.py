"""What each point of a keypoint array stands for."""

import re
from collections.abc import Iterable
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
