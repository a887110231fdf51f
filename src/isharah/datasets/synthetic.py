"""Synthetic signers, for the demo, tests and scale benchmarks. Scores on them say nothing about real signing.

Lengths are in shoulder widths from the point between the shoulders, x to the picture's right and y down.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from isharah.core.keypoints import Keypoints
from isharah.core.layouts import ISHARAH86, LIPS

FPS = 30

Floats = NDArray[np.float64]

# The inventory that signs are made from. A handshape is each finger's curl, thumb first, then their spread.
_HANDSHAPES = np.array(
    [
        (0, 0, 0, 0, 0, 1),
        (0.7, 0, 0, 0, 0, 0),
        (1, 1, 1, 1, 1, 0),
        (1, 0, 1, 1, 1, 0),
        (1, 0, 0, 1, 1, 1),
        (0, 1, 1, 1, 1, 0.5),
        (0, 1, 1, 1, 0, 1),
        (0, 0, 1, 1, 1, 0.7),
        (0.5, 0.55, 0.55, 0.55, 0.55, 0.6),
        (0.7, 0.8, 0, 0, 0, 1),
    ]
)
_LOCATIONS = np.array([(-0.2, -0.8), (-0.05, -0.3), (0.35, 0.15), (-0.05, 0.45), (-0.75, 0.1), (-0.45, 0.85)])
_ANGLES = (0.0, 1.2)  # radians from fingers up
_MOVEMENTS = 6  # see `_movement`
_INVENTORY = (len(_HANDSHAPES), len(_LOCATIONS), _MOVEMENTS, len(_ANGLES), 3)  # the last is what the other hand does

_REST = np.array([-0.5, 1.55, 2.6, 0.35, 0.35, 0.35, 0.35, 0.35, 0.2])  # x, y, angle, handshape
_SUPPORT = np.array([-0.3, 0.85, 1.5, 0.7, 0, 0, 0, 0, 0])  # a flat hand for the other to sign on
_KNUCKLES = np.array([(0.05, -0.05), (0.055, -0.24), (0.005, -0.25), (-0.04, -0.235), (-0.08, -0.21)])
_FINGER_ANGLES = np.array([0.9, 0.25, 0, -0.22, -0.5])  # when fully spread
_BONES = np.array([(0.1, 0.08, 0.07), (0.1, 0.06, 0.05), (0.11, 0.07, 0.05), (0.1, 0.065, 0.05), (0.08, 0.05, 0.045)])
_EYES = [(side * x, -0.67) for side in (1, -1) for x in (0.06, 0.11, 0.15)]
_HEAD = np.array([(0, -0.58), *_EYES, (0.25, -0.62), (-0.25, -0.62), (0.08, -0.46), (-0.08, -0.46)])


class SignParameters(NamedTuple):
    """A sign's phonological parameters, as indices into the inventory."""

    handshape: int
    location: int
    movement: int
    angle: int
    other_hand: int  # 0 rests, 1 mirrors, 2 supports


class SyntheticSigners:
    """Any number of signers who share one made-up language. Equal arguments give equal keypoints."""

    def __init__(self, glosses: Iterable[str], seed: int = 0, frames_per_sign: float = 32) -> None:
        self.seed, self.frames_per_sign = seed, frames_per_sign
        vocabulary = sorted(set(glosses))
        rng = self._rng("lexicon")
        if len(vocabulary) > (limit := int(np.prod(_INVENTORY))):
            raise ValueError(f"The stock of handshapes, places and movements makes {limit} signs at most.")
        # Each new sign is an earlier one with one feature changed, or now and then a fresh draw.
        signs: dict[SignParameters, None] = {}
        unused = [SignParameters(*features) for features in product(*map(range, _INVENTORY))]
        while len(signs) < len(vocabulary):
            features = list(unused[rng.integers(len(unused))])
            if signs and rng.random() < 0.6:
                changed = rng.integers(len(_INVENTORY))
                earlier = list(signs)[rng.integers(len(signs))]
                features = [features[at] if at == changed else value for at, value in enumerate(earlier)]
            signs[SignParameters(*features)] = None
        self.signs = dict(zip(vocabulary, signs, strict=True))

    def perform(self, glosses: Sequence[str], signer: str, take: int | str = 0) -> Keypoints:
        """One clip in the layout `isharah86`, in pixels at 30 frames/s, with rest at both ends."""
        style, rng = self._rng("signer", signer), self._rng("take", signer, take, *glosses)
        pace = style.lognormal(0, 0.12) * rng.lognormal(0, 0.06) * self.frames_per_sign
        reach, hand_size, shift = style.lognormal(0, 0.1), style.lognormal(0, 0.08), style.normal(0, 0.05, 2)
        left_handed, covered_mouth, loses_hands = (
            style.random() < 0.15,
            style.random() < 0.25,
            style.uniform(0.01, 0.04),
        )
        trajectories = self._trajectories(
            glosses, signer, pace, rng
        )  # [frames, hands, x y angle handshape], both as right hands
        trajectories[..., :2] = trajectories[..., :2] * reach + shift
        hands = _hand_points(trajectories, hand_size * style.lognormal(0, 0.06, (5, 1)))
        hands[:, 1, :, 0] *= -1
        points = np.concatenate([hands[:, 0], hands[:, 1], _lips(len(hands), rng), _body(hands)], 1)
        if left_handed:
            points = points[:, ISHARAH86.mirror] * (-1, 1)

        tilt, scale = (
            style.normal(0, 0.05) + rng.normal(0, 0.02),
            style.uniform(180, 420) * rng.lognormal(0, 0.05),
        )
        camera = scale * np.array([[np.cos(tilt), np.sin(tilt)], [-np.sin(tilt), np.cos(tilt)]])
        bottom = style.uniform(1.3, 2.2)  # of the picture; resting hands may be below it
        keypoints: Keypoints = (
            (points + rng.normal(0, 0.004, points.shape)) @ camera + scale * rng.uniform(1.8, 2.4, 2)
        ).astype(np.float32)
        for hand in (slice(0, 21), slice(21, 42)):
            lost = np.convolve(rng.random(len(points)) < loses_hands, np.ones(3), "same") > 0
            keypoints[lost | (points[:, hand, 1].mean(1) > bottom), hand] = np.nan
        if covered_mouth:
            keypoints[:, ISHARAH86.indices("face")] = np.nan
        return keypoints

    def _trajectories(self, glosses: Sequence[str], signer: str, pace: float, rng: np.random.Generator) -> Floats:
        def rest() -> Floats:
            return np.tile(_REST, (max(2, round(pace * rng.uniform(0.2, 0.5))), 2, 1))

        segments = [rest()]
        for gloss in glosses:
            sign = self.signs[gloss]
            phase = np.linspace(0, 1, max(3, round(0.7 * pace * rng.lognormal(0, 0.15))))
            main = np.tile(
                [*_LOCATIONS[sign.location], _ANGLES[sign.angle], *_HANDSHAPES[sign.handshape]], (len(phase), 1)
            )
            main[:, :2] += _movement(sign.movement, phase) * rng.lognormal(0, 0.15)
            main += self._rng("accent", signer, gloss).normal(0, 0.035, 9) + rng.normal(0, 0.025, 9)
            other = (_REST, main - (0.25, *[0] * 8), _SUPPORT)[sign.other_hand]
            segments.append(np.stack(np.broadcast_arrays(main, other), 1))
        segments.append(rest())
        joined = [segments[0]]
        for segment in segments[1:]:  # the hands travel from one sign to the next
            joined += [np.linspace(joined[-1][-1], segment[0], max(1, round(0.3 * pace))), segment]
        trajectories = np.concatenate(joined)
        # Smoothing stands in for coarticulation.
        window = np.hanning(2 * round(pace / 8) + 3)
        padded = np.pad(trajectories, ((len(window) // 2,) * 2, (0, 0), (0, 0)), "edge")
        smooth: Floats = np.lib.stride_tricks.sliding_window_view(padded, len(window), 0) @ (window / window.sum())
        return smooth

    def _rng(self, *key: object) -> np.random.Generator:
        return np.random.default_rng(xxhash.xxh3_64_intdigest(repr((self.seed, *key)).encode()))


def _movement(kind: int, phase: Floats) -> Floats:
    """[frames, 2]: a hold, down, across, a circle, a bounce or a wave."""
    still, line, turn = 0 * phase, (phase - 0.5) * 0.4, 2 * np.pi * phase
    paths = [
        (still, still),
        (still, line),
        (line, still),
        (0.14 * np.cos(turn), 0.14 * np.sin(turn)),
        (still, 0.12 * np.sin(2 * turn)),
        (0.12 * np.sin(2 * turn), still),
    ]
    return np.stack(paths[kind], 1)


def _hand_points(trajectories: Floats, finger_sizes: Floats) -> Floats:
    """[frames, hands, 21, 2]. A curling finger bends towards the camera, and so looks shorter."""
    angle, curl, spread = trajectories[..., 2, None], trajectories[..., 3:8, None], trajectories[..., 8, None]
    along = (_BONES * finger_sizes * np.cos(curl * (1.3, 2.6, 3.4))).cumsum(-1)  # [frames, hands, 5, 3]
    along = np.concatenate([0 * along[..., :1], along], -1)
    heading = (_FINGER_ANGLES * (0.25 + 0.75 * spread))[..., None]
    # Points are complex numbers here, so that turning is a product.
    fingers = (_KNUCKLES @ (1, 1j))[:, None] * finger_sizes.mean() - 1j * along * np.exp(1j * heading)
    hand = np.concatenate([0 * angle, fingers.reshape(*angle.shape[:2], 20)], -1)
    placed = (hand + 0.2j) * np.exp(1j * angle) + (trajectories[..., :2] @ (1, 1j))[..., None]
    return np.stack([placed.real, placed.imag], -1)


def _lips(frames: int, rng: np.random.Generator) -> Floats:
    ring = [edge[0] for edge in ISHARAH86.parts[2].edges]
    around = np.array([ring.index(point) for point in LIPS]) * 2 * np.pi / len(ring)
    opening = 0.035 + 0.012 * np.sin(np.arange(frames)[:, None] * rng.uniform(0.1, 0.4))
    return np.stack(np.broadcast_arrays(0.08 * np.sin(around), -0.46 - opening * np.cos(around)), -1)


def _body(hands: Floats) -> Floats:
    """MediaPipe's 25 upper-body points. Pairs have the left one first."""
    left_right = hands[:, ::-1]
    shoulders, hips = np.array([(0.5, 0), (-0.5, 0)]), np.array([(0.32, 1.45), (-0.32, 1.45)])
    wrists = left_right[:, :, 0]
    elbows = 0.7 * np.array([(0.72, 0.75), (-0.72, 0.75)]) + 0.3 * wrists
    parts = [_HEAD, shoulders, elbows, wrists, *(left_right[:, :, joint] for joint in (17, 5, 2)), hips]
    return np.concatenate([np.broadcast_to(part, (len(hands), *part.shape[-2:])) for part in parts], 1)
