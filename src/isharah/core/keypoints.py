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
UNORDERED_HANDS = ("hand_1", "hand_2")  # either may be the right one, in any frame
HAND_PARTS = ("right_hand", "left_hand", *UNORDERED_HANDS)
_ARMS = ("left_elbow", "right_elbow", "left_wrist", "right_wrist")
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

    @cached_property
    def part_ends(self) -> NDArray[np.intp]:
        """[2, parts]: the first and the last point of each part that has several."""
        ends = [(place.start, place.stop - 1) for place in self.slices if place.stop - place.start > 1]
        return np.array(ends, np.intp).reshape(-1, 2).T.copy()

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

    def take_from(self, source: "Layout", keypoints: Keypoints) -> Keypoints:
        """Pick this layout's points, by name, out of keypoints that have the layout `source`. The rest are missing.

        The source must have some of its hands' points or, if it has no hands, all of its points.
        Hands in no fixed order are given to the right and the left by where they are, so pass whole clips.
        """
        if source is self or source.points == self.points:
            return keypoints
        places = self.places_in(source)
        lacking = [at for at, place in enumerate(places) if place is None]
        in_hands = [at for hand in self.hands for at in self.indices(hand)]
        if (set(in_hands) <= set(lacking)) if in_hands else lacking:
            names = (".".join(self.points[at]) for at in in_hands or lacking)
            raise InputError(f"layout {source} lacks points that layout {self} needs: {some(names, 3)}")
        if source.hands == list(UNORDERED_HANDS) and not set(self.hands) & set(UNORDERED_HANDS):
            keypoints = source._right_hand_first(keypoints)
        taken = keypoints.take([place or 0 for place in places], axis=1)
        taken[:, lacking] = np.nan
        return taken

    def places_in(self, source: "Layout") -> list[int | None]:
        """For each point, its index in `source`, or None if that lacks it."""
        parts = source._by_part
        if not set(self.hands) & set(source.hands):
            slots = UNORDERED_HANDS if set(self.hands) & set(UNORDERED_HANDS) else HAND_PARTS[:2]
            if slots == UNORDERED_HANDS or set(source.hands) <= set(UNORDERED_HANDS):
                parts = parts | {slot: parts[hand] for slot, hand in zip(slots, source.hands, strict=False)}
        return [parts.get(part, {}).get(point) for part, point in self.points]

    def losses_from(self, source: "Layout") -> list[str]:
        """Which of this layout's points `source` lacks, of those whose loss costs a model much of its accuracy."""
        if source is self or source.points == self.points:
            return []
        places = self.places_in(source)
        groups = {
            "points of the hands": [at for hand in self.hands for at in self.indices(hand)],
            "shoulders": self.indices("body", SHOULDERS),
            "arms": self.indices("body", _ARMS),
            "the layout's own points": list(self.extra),
        }
        return [name for name, points in groups.items() if any(places[at] is None for at in points)]

    def hands_found(self, keypoints: Keypoints) -> NDArray[np.bool_]:
        """[frames, hands]: whether each of `hands` has any point."""
        missing = np.empty((len(keypoints), len(self.hands)), np.bool_)
        for at, place in enumerate(self._hand_slices):
            np.isnan(keypoints[:, place, 0]).all(axis=1, out=missing[:, at])
        return ~missing

    def signing(self, keypoints: Keypoints) -> NDArray[np.bool_]:
        """[frames]: whether a hand is found, or any point at all if the layout has no hands."""
        found = self.hands_found(keypoints) if self.hands else ~np.isnan(keypoints[..., 0])
        return np.asarray(found.any(axis=1))

    def _right_hand_first(self, keypoints: Keypoints) -> Keypoints:
        """Order two hands. A signer who faces the camera has the right one on the left of the picture.

        A lone hand joins the nearer of the two as they are in the frames around it, and otherwise is the right one.
        """
        shared = [point for point in self._by_part["hand_1"] if point in self._by_part["hand_2"]]
        slots = [self.indices(hand, shared) for hand in UNORDERED_HANDS]
        hands = keypoints[:, slots]  # [frames, 2, points, 2]
        counts = (~np.isnan(hands)).sum(axis=2)
        centres, found = np.nansum(hands, axis=2) / np.maximum(counts, 1), counts[..., 0] > 0
        both, swap = found.all(axis=1), ~found[:, 0]
        if both.any():
            crossed, frames = centres[:, 0, 0] > centres[:, 1, 0], np.arange(len(hands))
            known = np.where(crossed[:, None, None], centres[:, ::-1], centres)[both].reshape(-1, 4)
            tracks = np.stack([np.interp(frames, frames[both], each) for each in known.T], 1).reshape(-1, 2, 2)
            distances = np.square(tracks - centres.sum(axis=1, keepdims=True)).sum(axis=2)
            swap = np.where(both, crossed, swap ^ (distances[:, 1] < distances[:, 0]))
        ordered = keypoints.copy()
        ordered[:, slots] = np.where(swap[:, None, None, None], hands[:, ::-1], hands)
        return ordered

    @cached_property
    def _hand_slices(self) -> list[slice]:
        places = {part.name: place for part, place in zip(self.parts, self.slices, strict=True)}
        return [places[hand] for hand in self.hands]

    @cached_property
    def _by_part(self) -> dict[str, dict[str, int]]:
        index = self._index()
        return {part.name: {point: index[part.name, point] for point in part.points} for part in self.parts}

    def _index(self) -> dict[tuple[str, str], int]:
        return {point: at for at, point in enumerate(self.points)}


def as_complex(keypoints: Keypoints) -> NDArray[np.complex64]:
    """[frames, points] as x + iy, which NumPy works through faster than pairs. A view, if they are contiguous."""
    return np.ascontiguousarray(keypoints, np.float32).view(np.complex64)[..., 0]


def _other_side(name: str) -> str:
    opposite = {"left": "right", "right": "left", "hand_1": "hand_2", "hand_2": "hand_1"}
    return re.sub(r"(?<![a-z])(left|right|hand_[12])(?![a-z0-9])", lambda side: opposite[side[0]], name)
