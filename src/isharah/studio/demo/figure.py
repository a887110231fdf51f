"""Video of the synthetic signers: a drawn figure that follows their keypoints."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from isharah.core.keypoints import Keypoints
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Video
from isharah.media.pictures import Pixels
from isharah.media.writer import write_clip

SIDE = 480  # pixels
_SHOULDER_WIDTH, _NECK = 140, (SIDE / 2, 205)

Colour = tuple[int, int, int]

_BODY = {point: at for at, (part, point) in enumerate(ISHARAH86.points) if part == "body"}
_HANDS = {side: ISHARAH86.indices(f"{side}_hand") for side in ("left", "right")}


class Look(NamedTuple):
    wall: Colour = (214, 226, 232)
    shirt: Colour = (32, 78, 112)
    skin: Colour = (226, 178, 144)
    hair: Colour = (48, 36, 32)
    light: float = 1.0


def framed(keypoints: Keypoints) -> Keypoints:
    """The same movement as a camera sees it that is level with the signer."""
    left, right = (keypoints[:, _BODY[f"{side}_shoulder"]].mean(0) @ (1, 1j) for side in ("left", "right"))
    placed = (keypoints @ (1, 1j) - (left + right) / 2) * _SHOULDER_WIDTH / (left - right) + complex(*_NECK)
    return np.stack([placed.real, placed.imag], -1).astype(np.float32)


def draw(keypoints: Keypoints, look: Look) -> Iterator[Pixels]:
    """A hand that the keypoints lose is drawn as it last was, at the end of its arm."""
    wall = np.linspace(1.04, 0.88, SIDE)[:, None, None] * np.ones((SIDE, 1)) * look.wall
    still = wall.clip(0, 255).astype(np.uint8)
    _trunk(still, np.median(keypoints[:, list(_BODY.values())], axis=0), look)
    shapes = {side: _first_found(keypoints[:, hand]) for side, hand in _HANDS.items()}
    for points in keypoints:
        pixels = still.copy()
        for side in _HANDS:
            arm = points[[_BODY[f"{side}_{joint}"] for joint in ("shoulder", "elbow", "wrist")]]
            _stroke(pixels, arm[:2], look.shirt, 38)
            _stroke(pixels, arm[1:], look.shirt, 30)
        for side, hand in _HANDS.items():
            shapes[side] = shapes[side] if np.isnan(points[hand]).any() else points[hand]
            _hand(pixels, shapes[side] - shapes[side][0] + points[_BODY[f"{side}_wrist"]], look.skin)
        yield np.asarray(cv2.convertScaleAbs(pixels, alpha=look.light), np.uint8)


def film(keypoints: Keypoints, fps: float, look: Look, out: Path) -> Path:
    with tempfile.TemporaryDirectory() as frames:
        for number, pixels in enumerate(draw(keypoints, look)):
            cv2.imwrite(f"{frames}/{number}.jpg", pixels[..., ::-1])
        write_clip(Video(frames, fps=fps), out)
    return out


def _first_found(hand: Keypoints) -> Keypoints:
    first: Keypoints = np.nan_to_num(hand[np.isnan(hand).any(axis=(1, 2)).argmin()])
    return first


def _trunk(pixels: Pixels, body: Keypoints, look: Look) -> None:
    named = dict(zip(_BODY, body, strict=True))
    nose, (left, right) = named["nose"], (named["left_shoulder"], named["right_shoulder"])
    hips = [np.array([named[f"{side}_hip"][0] + out, SIDE + 20]) for side, out in (("right", -16), ("left", 16))]
    trunk = np.array([right, (left + right) / 2 - (0, 12), left, *hips[::-1]])
    cv2.fillPoly(pixels, [trunk.round().astype(np.int32)], look.shirt, cv2.LINE_AA)
    _stroke(pixels, trunk[:3], look.shirt, 34, outlined=False)
    _stroke(pixels, np.array([nose + np.array([0, 30]), (left + right) / 2 - (0, 22)]), _shaded(look.skin, 0.88), 34)

    def oval(offset: tuple[int, int], axes: tuple[int, int], colour: Colour, arc: tuple[int, int] = (0, 360)) -> None:
        centre = (nose + offset).round().astype(int).tolist()
        cv2.ellipse(pixels, centre, axes, 0, *arc, colour, -1 if arc == (0, 360) else 2, cv2.LINE_AA)

    oval((0, -22), (42, 43), look.hair)
    oval((0, -3), (36, 45), look.skin)
    oval((0, -44), (30, 13), look.hair)
    for side in (-1, 1):
        oval((side * 38, -4), (5, 9), look.skin)
        oval((side * 15, -12), (7, 4), (245, 245, 240))
        oval((side * 15, -12), (3, 3), look.hair)
        oval((side * 15, -17), (10, 5), look.hair, (210, 330))
    oval((0, 2), (6, 5), _shaded(look.skin, 0.7), (20, 160))
    oval((0, 16), (13, 7), (150, 70, 65), (20, 160))


def _hand(pixels: Pixels, points: Keypoints, skin: Colour) -> None:
    palm = points[[0, 1, 2, 5, 9, 13, 17, 0]]
    _stroke(pixels, palm, skin, 13)
    cv2.fillPoly(pixels, [palm.round().astype(np.int32)], skin, cv2.LINE_AA)
    for first in (17, 13, 9, 5, 1):
        _stroke(pixels, points[first : first + 4], skin, 7)
        _stroke(pixels, points[[0, first]], skin, 9, outlined=False)


def _stroke(pixels: Pixels, path: Keypoints, colour: Colour, width: int, outlined: bool = True) -> None:
    sixteenths = [(16 * path).round().astype(np.int32)]
    if outlined:
        cv2.polylines(pixels, sixteenths, False, _shaded(colour, 0.7), width + 2, cv2.LINE_AA, shift=4)
    cv2.polylines(pixels, sixteenths, False, colour, width, cv2.LINE_AA, shift=4)


def _shaded(colour: Colour, share: float) -> Colour:
    red, green, blue = (round(share * value) for value in colour)
    return red, green, blue
