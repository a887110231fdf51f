"""Tracking one person's body and face landmarks from frame to frame."""

import math

import numpy as np

from isharah.media.pictures import Pixels
from isharah.media.tracker import geometry
from isharah.media.tracker.geometry import Points, Roi, distance
from isharah.media.tracker.networks import Body, Networks, PersonDetection

# Seconds, each just short of a whole number of frames at the usual rates.
_BODY_INTERVAL = 0.095
_DETECTION_INTERVAL = 0.99  # between runs of the person detector
_MAX_AGE = 2.5  # that a track or a bystander is kept without a new detection

_CLEAR_SCORE = 0.8  # false detections on hands and bent arms score up to about this
_BYSTANDER_SCORE = 0.6
_MAX_JUMP = 0.5  # shoulder widths that the head or a shoulder may move between two measurements

# One Euro filter settings as in Holistic: light smoothing for the 33 landmarks, heavy for the 2 that give the ROI.
_MIN_CUTOFF = np.array([0.05] * 33 + [0.01] * 2)[:, None]  # Hz
_BETA = np.array([80.0] * 33 + [10.0] * 2)[:, None]


class BodyTracker:
    """The body network costs most and the body moves least, so it runs at intervals or when the hands need it."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self.body: Body | None = None
        self.measured_at = -math.inf
        self._searched_at = self._bystanders_at = self._confirmed_at = -math.inf
        self._absent_since: float | None = None
        self._head: Points | None = None  # where the signer was last seen
        self.bystanders: list[PersonDetection] = []
        self._speed: Points = np.zeros((35, 2))
        self._mesh: Points | None = None

    def update(self, pixels: Pixels, time: float) -> None:
        if time - self.measured_at >= _BODY_INTERVAL:
            self.measure(pixels, time)

    def measure(self, pixels: Pixels, time: float) -> None:
        if time == self.measured_at:
            return
        previous, elapsed, self.measured_at = self.body, time - self.measured_at, time
        if previous:
            roi = geometry.body_roi(*previous.points[33:])
            found = self._networks.body(pixels, roi)
            # Once the signer has left, the network can fit landmarks to the background. The detector decides below.
            if found and _has_jumped(previous, found, roi.size):
                found = None
            self.body = found and self._smooth(previous, found, elapsed, roi.size)
        if self.body is None and self._absent_since is None:
            self._absent_since = time
        # The detector backs off while the frame stays empty.
        absence = math.inf if self._absent_since is None else time - self._absent_since
        if time - self._searched_at >= min(_DETECTION_INTERVAL, absence / 2):
            self._search(pixels, time)
        if self.body:
            self._head, self._absent_since = self.body.points[0], None

    def face(self, pixels: Pixels) -> Points | None:
        """The face mesh, [468, 2]."""
        mesh, self._mesh = self._mesh, None
        if self.body is None:
            return None
        if mesh is not None:
            roi = geometry.face_roi(mesh, mesh[33], mesh[263], 1.5)
            if distance(roi.centre, self.body.points[0]) < 0.5 * roi.size:
                self._mesh = self._networks.face(pixels, roi)
        if self._mesh is None:
            mesh = self._rough_face(pixels, self.body)
            if mesh is not None:  # a second pass, on the tighter ROI that the first mesh gives
                self._mesh = self._networks.face(pixels, geometry.face_roi(mesh, mesh[33], mesh[263], 1.5))
        return self._mesh

    def _rough_face(self, pixels: Pixels, body: Body) -> Points | None:
        head = body.points[:11]
        return self._networks.face(pixels, geometry.face_roi(head, head[5], head[2], 2.0))

    def _search(self, pixels: Pixels, time: float) -> None:
        """Detect the signer if none is tracked, and record bystanders to prevent identity switches."""
        self._searched_at = time
        people = self._networks.people(pixels)
        if time - self._bystanders_at > _MAX_AGE:
            self.bystanders = []
        if self.body is None:
            candidates = [person for person in people if not self._is_bystander(person)]
            for person in sorted(candidates, key=lambda person: self._selection_cost(person.face, pixels))[:2]:
                body = self._networks.body(pixels, person.body)
                if body and self._is_true_positive(pixels, person, body):
                    self.body, self._speed, self._confirmed_at = body, np.zeros((35, 2)), time
                    break
        if self.body is None:
            others = [person for person in people if self._is_bystander(person)]
        else:
            nose = self.body.points[0]
            others = [person for person in people if distance(person.face.centre, nose) > person.face.size]
            if len(others) == len(people) and self._mesh is None:  # no detection or face confirms it
                if time - self._confirmed_at > _MAX_AGE:  # the landmark network can drift on anything
                    self.body = None
                return
            self._confirmed_at = time
            others = [person for person in others if person.score >= _BYSTANDER_SCORE]
        if others:
            self.bystanders, self._bystanders_at = others, time

    def _is_true_positive(self, pixels: Pixels, person: PersonDetection, body: Body) -> bool:
        """A face can't be required, as signers may wear a niqab. Without one, the pose must be plausible."""
        if self._rough_face(pixels, body) is not None:
            return True
        nose, left, right = body.points[[0, 11, 12]]
        if left[0] < right[0] or not 0 < nose[1] < min(left[1], right[1]):  # not upright and facing us
            return False
        if person.score >= _CLEAR_SCORE:
            return True
        hands = self._networks.palms(pixels, geometry.whole_frame(pixels), 0.2)
        return all(
            min(distance(hand.centre, wrist) for wrist in body.points[15:17])
            < hand.size / 2
            < distance(hand.centre, nose)
            for hand in hands[:1]
        )

    def _is_bystander(self, person: PersonDetection) -> bool:
        at = person.face.centre
        return self._head is not None and any(
            distance(at, other.face.centre) < distance(at, self._head) for other in self.bystanders
        )

    def _selection_cost(self, face: Roi, pixels: Pixels) -> float:
        """Lowest for the face nearest to the signer's last position or, at first, for a large and central one."""
        if self._head is not None:
            return distance(face.centre, self._head)
        return float(1 + abs(face.centre[0] / pixels.shape[1] - 0.5)) / face.size

    def _smooth(self, previous: Body, found: Body, elapsed: float, size: float) -> Body:
        step = found.points - previous.points
        self._speed += _smoothing_factor(np.array(1.0), elapsed) * (step / size / elapsed - self._speed)
        gain = _smoothing_factor(_MIN_CUTOFF + _BETA * abs(self._speed), elapsed)
        return found._replace(points=previous.points + gain * step)


def _has_jumped(before: Body, now: Body, roi_size: float) -> bool:
    width = max(distance(*before.points[11:13]), 0.1 * roi_size)  # a floor, for a person in profile
    return max(distance(before.points[at], now.points[at]) for at in (0, 11, 12)) > _MAX_JUMP * width


def _smoothing_factor(cutoff: Points, elapsed: float) -> Points:
    """The alpha of a first-order low-pass filter with a cutoff of `cutoff` Hz."""
    return 1 / (1 + 1 / (2 * math.pi * cutoff * elapsed))
