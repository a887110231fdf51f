"""Sentences made from clips of single signs, so that a dictionary teaches a model to read joined signing."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from isharah.core.keypoints import SHOULDERS, UNORDERED_HANDS, Keypoints, Layout, as_complex
from isharah.core.records import Poses
from isharah.media.movement import raised_span
from isharah.training.splicing import Segment

TRANSITION = 0.15  # of a sign's time, on average, in which the hands travel to it from the one before

_MOST_SIGNS = 4  # in a sentence
_SAME_SIGNER = 0.5  # the share of clips that are joined to others by their own signer
_LEAST_KEPT = 1 / 3  # of a clip, since a sign that hardly moves has no clear start or end
_CLIPPED = 0.15  # of a sign, at most, at either end


def deal_sentences(clips: Sequence[Segment], signers: Sequence[str | None], rng: Generator) -> list[list[int]]:
    """Random groups that hold each of the clips once.

    No gloss follows itself, since that looks like one sign that is held or repeated, as many are.
    """
    order = [clips[at] for at in rng.permutation(len(clips))]
    by_signer = round(len(order) * _SAME_SIGNER)
    order[:by_signer] = sorted(order[:by_signer], key=lambda clip: signers[clip.clip] or "")
    groups: list[list[Segment]] = []
    size = 0
    for clip in order:
        if not groups or len(groups[-1]) == size or groups[-1][-1].label == clip.label:
            groups.append([])
            size = int(rng.integers(2, _MOST_SIGNS + 1))
        groups[-1].append(clip)
    return [[clip.clip for clip in group] for group in groups]


def sign_span(clip: Poses) -> tuple[int, int]:
    """The frames of a lone sign, without the hands rising before it and dropping after it."""
    first, end = raised_span(clip, np.ones(len(clip), np.float32))
    short = max(0, round((_LEAST_KEPT * len(clip) - (end - first)) / 2))
    return max(0, first - short), min(len(clip), end + short)


def trimmed(clip: Segment, sign: tuple[int, int], is_first: bool, is_last: bool, rng: Generator) -> Segment:
    """A lone sign as a sentence has it. The first and the last keep some of the rest beside them, or all of it."""
    first, end = sign + rng.uniform(0, _CLIPPED, 2) * (1, -1) * (sign[1] - sign[0])
    before, after = rng.uniform(0, 2, 2).clip(max=1) * (is_first, is_last)
    return clip._replace(first=int(first * (1 - before)), end=min(math.ceil(end + (clip.end - end) * after), clip.end))


def in_own_space(keypoints: Keypoints, layout: Layout) -> Keypoints:
    """A whole clip, moved and scaled so that clips from different cameras can be joined.

    It is placed by its shoulders or, without them, by the size of its hands and the lowest place that they reach.
    """
    points = as_complex(keypoints)
    shoulders = _complete(points[:, layout.indices("body", SHOULDERS)])
    hands = [hand for name in layout.hands if len(hand := _complete(points[:, layout.indices(name)]))]
    if shoulders.shape[1] == 2 and len(shoulders):
        left, right = shoulders.mean(0)
        origin, unit = (left + right) / 2, abs(left - right) / 7  # about a hand's size
    elif hands:
        centres, sizes = (np.concatenate([measure(hand, 1) for hand in hands]) for measure in (np.mean, np.std))
        origin, unit = centres.real.mean() + 1j * centres.imag.max(), sizes.mean()
    else:
        return keypoints
    return np.ascontiguousarray((points - origin) / (unit or 1), np.complex64)[..., None].view(np.float32)


def transition(before: Keypoints, after: Keypoints, layout: Layout, rng: Generator) -> Keypoints:
    """The frames between two signs, in a straight line. Without them, a model would find its signs by the jumps."""
    start, end = before[-1], after[0]
    if layout.hands == list(UNORDERED_HANDS):  # they take the shorter way
        hands = [layout.indices(hand) for hand in UNORDERED_HANDS]
        if len(hands[0]) == len(hands[1]):
            swapped = end.copy()
            swapped[hands[0] + hands[1]] = end[hands[1] + hands[0]]
            end = min(end, swapped, key=lambda each: _distance(start, each))
    frames = round(len(after) * TRANSITION * rng.uniform(0.5, 2))
    return np.linspace(start, end, frames + 2, dtype=np.float32)[1:-1]


def _complete(points: NDArray[np.complex64]) -> NDArray[np.complex64]:
    """The frames of [frames, points] that lack none."""
    return np.asarray(points[~np.isnan(points).any(1)])


def _distance(start: Keypoints, end: Keypoints) -> float:
    apart = np.abs(end - start)
    return float(found.mean()) if len(found := apart[~np.isnan(apart)]) else math.inf
