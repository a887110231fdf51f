"""Following two hands, with the help of a body or without one."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from isharah.media.pictures import Pixels
from isharah.media.tracker import geometry
from isharah.media.tracker.body import Signer
from isharah.media.tracker.flow import Snapshot
from isharah.media.tracker.geometry import Square, distance
from isharah.media.tracker.networks import Body, Hand, Networks

RIGHT, LEFT = 0, 1  # the signer's own
_ARM_ENDS = ([16, 18, 20], [15, 17, 19])  # the body's wrist, little finger and index finger on each side

_SURE = 0.5  # presence that starts a track, as in Holistic
_LIKELY = 0.3  # presence that carries one through a single blurred frame
_FAINT = 0.1  # presence that earns a second look, from a better square
_ARM_SEEN = 0.5  # visibility of a wrist below which its place is the body network's guess
_PALM_SCORE = 0.2  # low, because the hand network checks each palm anyway
_ASTRAY = 0.5  # hand squares between a wrist and the end of its arm
_OVERHANG = 0.2  # squares that a hand's centre may lie outside the frame
_SAME_HAND = 0.1  # hand squares between matching points
_LONGEST_CARRY = 0.19  # seconds that optical flow may stand in for the network
_PALM_INTERVAL = 0.095  # seconds between searches for a hand that wasn't there before
_SIDE_MEMORY = 0.3  # seconds over which a hand's look decides its side

# The palm detector misses a hand in one view that it finds in another, so these take turns: degrees, scale.
_PALM_VIEWS = ((0, 1.0), (180, 1.0), (45, 1.3), (90, 1.0), (-45, 1.3))


class _Followed(NamedTuple):
    hand: Hand
    square: Square  # where to look next
    snapshot: Snapshot | None  # set once the square has settled on the hand
    seen_at: float  # by the network


_Pair = list[_Followed | None]  # right, left


class Hands:
    def __init__(self, networks: Networks, signer: Signer) -> None:
        self._networks, self._signer = networks, signer
        self._pair: _Pair = [None, None]
        self._empty: list[Snapshot | None] = [None, None]  # where the last search on each side found nothing
        self._time = self._searched_at = -math.inf
        self._views = itertools.cycle(_PALM_VIEWS)

    def update(self, pixels: Pixels, time: float) -> list[Hand | None]:
        """The right hand and the left."""
        elapsed, self._time = time - self._time, time
        pair = [followed and self._follow(pixels, followed) for followed in self._pair]
        lost = any(before and not now for before, now in zip(self._pair, pair, strict=True))
        if self._signer.body and (lost or self._needs_body(pixels, pair, self._signer.body)):
            self._signer.measure(pixels, time)
        if self._signer.body is None:
            pair = self._search_palms(pixels, elapsed, pair, lost)
        elif self._signer.measured_at == time:
            self._search_arms(pixels, pair, self._signer.body)
        self._pair = pair
        return [followed and followed.hand for followed in pair]

    def _follow(self, pixels: Pixels, last: _Followed) -> _Followed | None:
        recent = self._time - last.seen_at < _LONGEST_CARRY
        if recent and last.snapshot and (points := last.snapshot.carry(pixels)) is not None:
            return last._replace(hand=last.hand._replace(points=points), square=geometry.hand_square(points))
        hand = self._networks.hand(pixels, last.square)
        needed = _LIKELY if last.hand.presence >= _SURE else _SURE
        return _followed(pixels, self._time, hand, last.square) if hand.presence >= needed else None

    def _find(self, pixels: Pixels, square: Square) -> _Followed | None:
        hand = self._networks.hand(pixels, square)
        if _FAINT <= hand.presence < _SURE:
            square = geometry.hand_square(hand.points)
            hand = max(hand, self._networks.hand(pixels, square), key=lambda hand: hand.presence)
        return _followed(pixels, self._time, hand, square) if hand.presence >= _SURE else None

    def _needs_body(self, pixels: Pixels, pair: _Pair, body: Body) -> bool:
        """Whether a hand has left the arm's last known end, or a missing one may have turned up."""
        for side, (followed, empty) in enumerate(zip(pair, self._empty, strict=True)):
            if followed:
                if _offset(followed, body, side) > _ASTRAY:
                    return True
            elif _arm_end(pixels, body, side) and not (empty and empty.unchanged(pixels)):
                return True
        return _same(*pair)

    def _search_arms(self, pixels: Pixels, pair: _Pair, body: Body) -> None:
        _drop_double(pair, body)
        for side, followed in enumerate(pair):
            if followed is None or _offset(followed, body, side) > _ASTRAY:
                pair[side] = None
                if rough := _arm_end(pixels, body, side):
                    square = self._networks.recrop(pixels, rough)
                    pair[side], self._empty[side] = self._find(pixels, square), Snapshot(pixels, square)
        _drop_double(pair, body)
        for side in (RIGHT, LEFT):  # a hidden arm is often guessed to end at the other hand
            own, other = pair[side], pair[1 - side]
            if own and other and body.visibility[_ARM_ENDS[side][0]] < _ARM_SEEN and _is_part(own, other):
                pair[side] = None

    def _search_palms(self, pixels: Pixels, elapsed: float, pair: _Pair, lost: bool) -> _Pair:
        _drop_double(pair, None)
        memory = math.exp(-elapsed / _SIDE_MEMORY)
        hands = [_recalled(now, before, memory) for now, before in zip(pair, self._pair, strict=True) if now]
        due = lost or self._time - self._searched_at >= _PALM_INTERVAL
        if len(hands) < 2 and due and not self._signer.bystanders:  # a new hand could be theirs
            self._searched_at = self._time
            for _ in range(3):
                self._add_palms(pixels, hands)
                if hands:
                    break
        if len(hands) == 2:
            hands.sort(key=lambda followed: -followed.square.size)
            hands = hands[:1] if _is_part(hands[1], hands[0]) else hands
        if len(hands) == 1:
            return [hands[0], None] if hands[0].hand.rightness > 0.5 else [None, hands[0]]
        # A signer's right hand is usually the one further left in the picture.
        hands.sort(key=lambda h: h.hand.points[0, 0] / pixels.shape[1] - h.hand.rightness)
        return [*hands] or [None, None]

    def _add_palms(self, pixels: Pixels, hands: list[_Followed]) -> None:
        degrees, scale = next(self._views)
        frame = geometry.whole_frame(pixels)
        view = Square(frame.centre, scale * frame.size, math.radians(degrees))
        for square in self._networks.palms(pixels, view, _PALM_SCORE)[:3]:
            taken = any(distance(square.centre, hand.square.centre) < 0.25 * hand.square.size for hand in hands)
            if len(hands) < 2 and not taken and (found := self._find(pixels, square)):
                hands.append(found)


def _followed(pixels: Pixels, time: float, hand: Hand, seen_in: Square) -> _Followed:
    square = geometry.hand_square(hand.points)
    shift = distance(square.centre, seen_in.centre) + abs(square.size - seen_in.size)
    settled = hand.presence >= _SURE and shift < 0.15 * square.size
    return _Followed(hand, square, Snapshot(pixels, square, hand.points) if settled else None, time)


def _recalled(now: _Followed, before: _Followed | None, memory: float) -> _Followed:
    """`now`, with its rightness averaged over its track."""
    rightness = now.hand.rightness + memory * ((before or now).hand.rightness - now.hand.rightness)
    return now._replace(hand=now.hand._replace(rightness=rightness))


def _arm_end(pixels: Pixels, body: Body, side: int) -> Square | None:
    """Where that side's hand should be, if some of it could be in the picture."""
    if body.visibility[_ARM_ENDS[side][0]] <= 0.1:
        return None
    square = geometry.square_near_wrist(*body.points[_ARM_ENDS[side]])
    outside = np.maximum(-square.centre, square.centre - pixels.shape[1::-1]).max()
    return square if outside < _OVERHANG * square.size else None


def _offset(followed: _Followed, body: Body, side: int) -> float:
    return distance(followed.hand.points[0], body.points[_ARM_ENDS[side][0]]) / followed.square.size


def _same(a: _Followed | None, b: _Followed | None) -> bool:
    if a is None or b is None:
        return False
    apart = np.linalg.norm(a.hand.points - b.hand.points, axis=1).mean()
    return bool(apart < _SAME_HAND * max(a.square.size, b.square.size))


def _is_part(small: _Followed, large: _Followed) -> bool:
    """With no arm to go by, some fingers of a hand or a fold of a sleeve can pass for a second hand."""
    outline = cv2.convexHull(large.hand.points.astype(np.float32))
    depths = [cv2.pointPolygonTest(outline, point, True) for point in small.hand.points.tolist()]
    inside = np.mean(np.array(depths) > -0.04 * large.square.size)
    return bool(inside > 0.7 or small.square.size < 0.4 * large.square.size or _same(small, large))


def _drop_double(pair: _Pair, body: Body | None) -> None:
    """If both tracks are on one hand, keep the side that its look and the nearer arm speak for."""
    right, left = pair
    if right and left and _same(right, left):
        vote = right.hand.rightness + left.hand.rightness - 1
        if body:
            vote += 2 * (_offset(left, body, LEFT) - _offset(right, body, RIGHT))
        pair[LEFT if vote > 0 else RIGHT] = None
