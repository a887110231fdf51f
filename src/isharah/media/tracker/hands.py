"""Tracking two hands, with ROIs from the body's landmarks or, without a body, from the palm detector."""

import itertools
import math
from typing import NamedTuple

import cv2
import numpy as np

from isharah.media.pictures import Pixels
from isharah.media.tracker import geometry
from isharah.media.tracker.body import BodyTracker
from isharah.media.tracker.flow import Template
from isharah.media.tracker.geometry import Roi, distance
from isharah.media.tracker.networks import Body, Hand, Networks

RIGHT, LEFT = 0, 1  # the signer's own
_HAND_LANDMARKS = ([16, 18, 20], [15, 17, 19])  # the body's wrist, little finger and index finger on each side

_START_PRESENCE = 0.5  # the presence score that starts tracking, as in Holistic
_KEEP_PRESENCE = 0.3  # keeps tracking through a single blurred frame
_RETRY_PRESENCE = 0.1  # triggers a second pass on a refined ROI
_WRIST_VISIBILITY = 0.5  # below this, the body network's wrist counts as occluded
_PALM_SCORE = 0.2  # low, because the hand network checks each palm anyway
_MAX_WRIST_OFFSET = 0.5  # ROI sides between the hand network's wrist and the body network's
_OVERHANG = 0.2  # ROI sides that a hand's centre may lie outside the frame
_SAME_HAND = 0.1  # mean landmark distance, in ROI sides, below which two hands are duplicates
_MAX_FLOW_SECONDS = 0.19  # that optical flow may replace the network for
_PALM_INTERVAL = 0.095  # seconds between searches for a hand that wasn't there before
_HANDEDNESS_SECONDS = 0.3  # the time constant of the handedness score's moving average

# The palm detector's recall depends on rotation and scale, so it cycles through these: degrees, scale.
_PALM_VIEWS = ((0, 1.0), (180, 1.0), (45, 1.3), (90, 1.0), (-45, 1.3))


class _TrackedHand(NamedTuple):
    hand: Hand
    roi: Roi  # for the next frame
    template: Template | None  # set once the ROI has converged on the hand
    seen_at: float  # by the network


_Pair = list[_TrackedHand | None]  # right, left


class HandTracker:
    def __init__(self, networks: Networks, body_tracker: BodyTracker) -> None:
        self._networks, self._body_tracker = networks, body_tracker
        self._pair: _Pair = [None, None]
        self._empty: list[Template | None] = [None, None]  # where the last search on each side found nothing
        self._time = self._searched_at = -math.inf
        self._views = itertools.cycle(_PALM_VIEWS)

    def update(self, pixels: Pixels, time: float) -> list[Hand | None]:
        """The right hand and the left."""
        elapsed, self._time = time - self._time, time
        pair = [tracked and self._track(pixels, tracked) for tracked in self._pair]
        lost = any(before and not now for before, now in zip(self._pair, pair, strict=True))
        if self._body_tracker.body and (lost or self._needs_body(pixels, pair, self._body_tracker.body)):
            self._body_tracker.measure(pixels, time)
        if self._body_tracker.body is None:
            pair = self._search_palms(pixels, elapsed, pair, lost)
        elif self._body_tracker.measured_at == time:
            self._search_arms(pixels, pair, self._body_tracker.body)
        self._pair = pair
        return [tracked and tracked.hand for tracked in pair]

    def _track(self, pixels: Pixels, last: _TrackedHand) -> _TrackedHand | None:
        recent = self._time - last.seen_at < _MAX_FLOW_SECONDS
        if recent and last.template and (points := last.template.propagate(pixels)) is not None:
            return last._replace(hand=last.hand._replace(points=points), roi=geometry.hand_roi(points))
        hand = self._networks.hand(pixels, last.roi)
        needed = _KEEP_PRESENCE if last.hand.presence >= _START_PRESENCE else _START_PRESENCE
        return _tracked_hand(pixels, self._time, hand, last.roi) if hand.presence >= needed else None

    def _detect(self, pixels: Pixels, roi: Roi) -> _TrackedHand | None:
        hand = self._networks.hand(pixels, roi)
        if _RETRY_PRESENCE <= hand.presence < _START_PRESENCE:
            roi = geometry.hand_roi(hand.points)
            hand = max(hand, self._networks.hand(pixels, roi), key=lambda hand: hand.presence)
        return _tracked_hand(pixels, self._time, hand, roi) if hand.presence >= _START_PRESENCE else None

    def _needs_body(self, pixels: Pixels, pair: _Pair, body: Body) -> bool:
        """Whether a hand has moved away from the body's last wrist, or a missing one may have appeared."""
        for side, (tracked, empty) in enumerate(zip(pair, self._empty, strict=True)):
            if tracked:
                if _wrist_offset(tracked, body, side) > _MAX_WRIST_OFFSET:
                    return True
            elif _wrist_roi(pixels, body, side) and not (empty and empty.unchanged(pixels)):
                return True
        return _same(*pair)

    def _search_arms(self, pixels: Pixels, pair: _Pair, body: Body) -> None:
        _drop_duplicate(pair, body)
        for side, tracked in enumerate(pair):
            if tracked is None or _wrist_offset(tracked, body, side) > _MAX_WRIST_OFFSET:
                pair[side] = None
                if rough := _wrist_roi(pixels, body, side):
                    roi = self._networks.recrop(pixels, rough)
                    pair[side], self._empty[side] = self._detect(pixels, roi), Template(pixels, roi)
        _drop_duplicate(pair, body)
        for side in (RIGHT, LEFT):  # an occluded wrist is often predicted at the other hand
            own, other = pair[side], pair[1 - side]
            if own and other and body.visibility[_HAND_LANDMARKS[side][0]] < _WRIST_VISIBILITY and _is_part(own, other):
                pair[side] = None

    def _search_palms(self, pixels: Pixels, elapsed: float, pair: _Pair, lost: bool) -> _Pair:
        _drop_duplicate(pair, None)
        decay = math.exp(-elapsed / _HANDEDNESS_SECONDS)
        hands = [_smooth_handedness(now, before, decay) for now, before in zip(pair, self._pair, strict=True) if now]
        due = lost or self._time - self._searched_at >= _PALM_INTERVAL
        if len(hands) < 2 and due and not self._body_tracker.bystanders:  # a new hand could be theirs
            self._searched_at = self._time
            for _ in range(3):
                self._add_palms(pixels, hands)
                if hands:
                    break
        if len(hands) == 2:
            hands.sort(key=lambda tracked: -tracked.roi.size)
            hands = hands[:1] if _is_part(hands[1], hands[0]) else hands
        if len(hands) == 1:
            return [hands[0], None] if hands[0].hand.handedness > 0.5 else [None, hands[0]]
        # A signer's right hand is usually the one further left in the picture.
        hands.sort(key=lambda h: h.hand.points[0, 0] / pixels.shape[1] - h.hand.handedness)
        return [*hands] or [None, None]

    def _add_palms(self, pixels: Pixels, hands: list[_TrackedHand]) -> None:
        degrees, scale = next(self._views)
        frame = geometry.whole_frame(pixels)
        view = Roi(frame.centre, scale * frame.size, math.radians(degrees))
        for roi in self._networks.palms(pixels, view, _PALM_SCORE)[:3]:
            taken = any(distance(roi.centre, hand.roi.centre) < 0.25 * hand.roi.size for hand in hands)
            if len(hands) < 2 and not taken and (found := self._detect(pixels, roi)):
                hands.append(found)


def _tracked_hand(pixels: Pixels, time: float, hand: Hand, seen_in: Roi) -> _TrackedHand:
    roi = geometry.hand_roi(hand.points)
    shift = distance(roi.centre, seen_in.centre) + abs(roi.size - seen_in.size)
    settled = hand.presence >= _START_PRESENCE and shift < 0.15 * roi.size
    return _TrackedHand(hand, roi, Template(pixels, roi, hand.points) if settled else None, time)


def _smooth_handedness(now: _TrackedHand, before: _TrackedHand | None, decay: float) -> _TrackedHand:
    """`now`, with an exponential moving average of its handedness."""
    handedness = now.hand.handedness + decay * ((before or now).hand.handedness - now.hand.handedness)
    return now._replace(hand=now.hand._replace(handedness=handedness))


def _wrist_roi(pixels: Pixels, body: Body, side: int) -> Roi | None:
    """The ROI at that side's wrist, if some of the hand could be in the frame."""
    if body.visibility[_HAND_LANDMARKS[side][0]] <= 0.1:
        return None
    roi = geometry.hand_roi_from_body(*body.points[_HAND_LANDMARKS[side]])
    outside = np.maximum(-roi.centre, roi.centre - pixels.shape[1::-1]).max()
    return roi if outside < _OVERHANG * roi.size else None


def _wrist_offset(tracked: _TrackedHand, body: Body, side: int) -> float:
    return distance(tracked.hand.points[0], body.points[_HAND_LANDMARKS[side][0]]) / tracked.roi.size


def _same(a: _TrackedHand | None, b: _TrackedHand | None) -> bool:
    if a is None or b is None:
        return False
    apart = np.linalg.norm(a.hand.points - b.hand.points, axis=1).mean()
    return bool(apart < _SAME_HAND * max(a.roi.size, b.roi.size))


def _is_part(small: _TrackedHand, large: _TrackedHand) -> bool:
    """Whether `small` is a false positive, such as some fingers of `large` or a fold of a sleeve."""
    outline = cv2.convexHull(large.hand.points.astype(np.float32))
    depths = [cv2.pointPolygonTest(outline, point, True) for point in small.hand.points.tolist()]
    inside = np.mean(np.array(depths) > -0.04 * large.roi.size)
    return bool(inside > 0.7 or small.roi.size < 0.4 * large.roi.size or _same(small, large))


def _drop_duplicate(pair: _Pair, body: Body | None) -> None:
    """If both sides track one hand, keep the side that its handedness and the nearer wrist favour."""
    right, left = pair
    if right and left and _same(right, left):
        vote = right.hand.handedness + left.hand.handedness - 1
        if body:
            vote += 2 * (_wrist_offset(left, body, LEFT) - _wrist_offset(right, body, RIGHT))
        pair[LEFT if vote > 0 else RIGHT] = None
