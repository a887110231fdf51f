"""Following one person's body and face from frame to frame."""

import math

import numpy as np

from isharah.media.pictures import Pixels
from isharah.media.tracker import geometry
from isharah.media.tracker.geometry import Points, Square, distance
from isharah.media.tracker.networks import Body, Networks, Person

# Seconds, each just short of a whole number of frames at the usual rates.
_BODY_INTERVAL = 0.095
_CENSUS_INTERVAL = 0.99  # between looks at who is in the picture
_MEMORY = 2.5  # for which someone who isn't detected again is still believed in

_CLEAR_SCORE = 0.8  # hands and bent arms can pass for a person at up to about this
_BYSTANDER_SCORE = 0.6
_LEAP = 0.5  # shoulder widths that the head or a shoulder may move between two measurements

# One Euro filter settings as in Holistic: the body's points follow quickly, its square slowly.
_RESTING_CUTOFF = np.array([0.05] * 33 + [0.01] * 2)[:, None]  # Hz
_CUTOFF_PER_SPEED = np.array([80.0] * 33 + [10.0] * 2)[:, None]


class Signer:
    """The body is the costliest part and the slowest to move, so it is measured only when due or asked."""

    def __init__(self, networks: Networks) -> None:
        self._networks = networks
        self.body: Body | None = None
        self.measured_at = -math.inf
        self._searched_at = self._bystanders_at = self._confirmed_at = -math.inf
        self._absent_since: float | None = None
        self._head: Points | None = None  # where the signer was last seen
        self.bystanders: list[Person] = []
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
            square = geometry.body_square(*previous.points[33:])
            found = self._networks.body(pixels, square)
            # Once the signer is gone, the network can draw a body on whatever is left. The search below decides.
            if found and _has_leapt(previous, found, square.size):
                found = None
            self.body = found and self._smooth(previous, found, elapsed, square.size)
        if self.body is None and self._absent_since is None:
            self._absent_since = time
        # The longer nobody has been there, the less often it pays to look.
        absence = math.inf if self._absent_since is None else time - self._absent_since
        if time - self._searched_at >= min(_CENSUS_INTERVAL, absence / 2):
            self._search(pixels, time)
        if self.body:
            self._head, self._absent_since = self.body.points[0], None

    def face(self, pixels: Pixels) -> Points | None:
        """The face mesh, [468, 2]."""
        mesh, self._mesh = self._mesh, None
        if self.body is None:
            return None
        if mesh is not None:
            square = geometry.face_square(mesh, mesh[33], mesh[263], 1.5)
            if distance(square.centre, self.body.points[0]) < 0.5 * square.size:
                self._mesh = self._networks.face(pixels, square)
        if self._mesh is None:
            mesh = self._rough_face(pixels, self.body)
            if mesh is not None:  # once more, from the exact square that the rough mesh gives
                self._mesh = self._networks.face(pixels, geometry.face_square(mesh, mesh[33], mesh[263], 1.5))
        return self._mesh

    def _rough_face(self, pixels: Pixels, body: Body) -> Points | None:
        head = body.points[:11]
        return self._networks.face(pixels, geometry.face_square(head, head[5], head[2], 2.0))

    def _search(self, pixels: Pixels, time: float) -> None:
        """Find the signer if there is none, and note everyone else so as never to switch to them."""
        self._searched_at = time
        people = self._networks.people(pixels)
        if time - self._bystanders_at > _MEMORY:
            self.bystanders = []
        if self.body is None:
            candidates = [person for person in people if not self._is_bystander(person)]
            for person in sorted(candidates, key=lambda person: self._remoteness(person.face, pixels))[:2]:
                body = self._networks.body(pixels, person.body)
                if body and self._is_real(pixels, person, body):
                    self.body, self._speed, self._confirmed_at = body, np.zeros((35, 2)), time
                    break
        if self.body is None:
            others = [person for person in people if self._is_bystander(person)]
        else:
            nose = self.body.points[0]
            others = [person for person in people if distance(person.face.centre, nose) > person.face.size]
            if len(others) == len(people) and self._mesh is None:  # no sign that this body is anyone's
                if time - self._confirmed_at > _MEMORY:  # its network will follow anything once started
                    self.body = None
                return
            self._confirmed_at = time
            others = [person for person in others if person.score >= _BYSTANDER_SCORE]
        if others:
            self.bystanders, self._bystanders_at = others, time

    def _is_real(self, pixels: Pixels, person: Person, body: Body) -> bool:
        """A face can't be required, as signers may wear a niqab. Without one, the rest has to fit."""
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

    def _is_bystander(self, person: Person) -> bool:
        at = person.face.centre
        return self._head is not None and any(
            distance(at, other.face.centre) < distance(at, self._head) for other in self.bystanders
        )

    def _remoteness(self, face: Square, pixels: Pixels) -> float:
        """Least for whoever is where the signer was, or at first for someone large and central."""
        if self._head is not None:
            return distance(face.centre, self._head)
        return float(1 + abs(face.centre[0] / pixels.shape[1] - 0.5)) / face.size

    def _smooth(self, previous: Body, found: Body, elapsed: float, size: float) -> Body:
        step = found.points - previous.points
        self._speed += _gain(np.array(1.0), elapsed) * (step / size / elapsed - self._speed)
        gain = _gain(_RESTING_CUTOFF + _CUTOFF_PER_SPEED * abs(self._speed), elapsed)
        return found._replace(points=previous.points + gain * step)


def _has_leapt(before: Body, now: Body, square_size: float) -> bool:
    width = max(distance(*before.points[11:13]), 0.1 * square_size)  # shoulders seen from the side have none
    return max(distance(before.points[at], now.points[at]) for at in (0, 11, 12)) > _LEAP * width


def _gain(cutoff: Points, elapsed: float) -> Points:
    """The share of a step that a low-pass filter at `cutoff` Hz lets through."""
    return 1 / (1 + 1 / (2 * math.pi * cutoff * elapsed))
