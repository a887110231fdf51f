"""When each gloss is signed.

CTC's peaks can't say: a network is free to put them anywhere, and often puts the first and last at the clip's ends.
So training divides each clip evenly between where the hands rise and where they drop, as a flat start, and scores a
linear classifier that labels each step as a sign's start, middle or end. It reads the network's first layer, which
sees one step alone. Viterbi alignment over its scores then sets the boundaries.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isharah.ctc.alignment import align
from isharah.inference.forward import Emissions
from isharah.media.movement import RESTING, Activity, raised_span
from isharah.runs.info import FrameClassifier

Floats = NDArray[np.float32]

_PHASES = 3  # of a sign. The hands rising and dropping are two more states, which come first in a table
_DIMENSIONS = 24  # principal components that the classifier reads
_SHRINK = 3  # steps of the overall mean that each state starts with, which steadies rare signs
_EVEN = 15.0  # nats a frame, for lying a whole clip away from where even division has it
_TRAVEL = 0.15  # the last share of a sign's time, in which the hands are on their way to the next
_TICKS = 12  # to a sign, on average; boundaries fall on these


class _Frames(NamedTuple):
    features: Floats  # [steps, n]: frame features, or else log-probabilities
    activity: Activity
    raised: tuple[int, int]  # the frames between the hands rising and dropping

    @classmethod
    def of(cls, emissions: Emissions, with_classifier: bool) -> "_Frames":
        frame_features, activity = emissions.frame_features, emissions.activity
        assert activity is not None and emissions.local is not None
        features = (
            frame_features.float().cpu().numpy() if with_classifier and frame_features is not None else emissions.local
        )
        return cls(features, activity, raised_span(emissions.clip, activity))


def fit_frame_classifier(clips: Iterable[tuple[Emissions, Sequence[int]]], classes: int) -> FrameClassifier | None:
    """By linear discriminant analysis. None without clips."""
    rows, targets = [], []
    for emissions, label in clips:
        clip, states = _Frames.of(emissions, with_classifier=True), _states_of(label)
        rows.append(clip.features - clip.features.mean(0))
        targets.append(
            states[
                np.floor(_progress(clip, len(rows[-1])) * (len(states) - 2) + 1).clip(0, len(states) - 1).astype(int)
            ]
        )
    if not rows:
        return None
    x, y = np.concatenate(rows), np.concatenate(targets)
    axes = np.linalg.eigh(x.T @ x)[1][:, -_DIMENSIONS:]
    x, means = x @ axes, np.zeros((2 + (classes - 1) * _PHASES, axes.shape[1]))
    np.add.at(means, y, x)
    means /= np.bincount(y, minlength=len(means))[:, None] + _SHRINK
    scatter = (x - means[y]).T @ (x - means[y]) / len(x)
    weights = np.linalg.solve(scatter + (0.1 * scatter.diagonal().mean() + 1e-9) * np.eye(len(scatter)), means.T)
    return FrameClassifier((axes @ weights).astype(np.float32), (-(means.T * weights).sum(0) / 2).astype(np.float32))


def sign_spans(emissions: Emissions, label: Sequence[int], classifier: FrameClassifier | None) -> list[tuple[int, int]]:
    """Each gloss's start and end, in frames. Without a classifier, the log-probabilities stand in for its scores."""
    clip = _Frames.of(emissions, classifier is not None)
    if classifier:
        own = _states_of(label)
        scores = (clip.features - clip.features.mean(0)) @ classifier.weights[:, own] + classifier.bias[own]
    else:
        glosses = clip.features[:, label] - np.logaddexp.reduce(clip.features[:, label], 1, keepdims=True)
        scores = np.pad(glosses.clip(-2).repeat(_PHASES, 1), ((0, 0), (1, 1)), constant_values=-1)
    ticks, phases = _TICKS * (len(label) + 2), scores.shape[1] - 2
    steps = ((np.arange(ticks) + 0.5) * len(scores) / ticks - 0.5).clip(0, len(scores) - 1)
    before, share = steps.astype(int), steps[:, None] % 1
    scores = scores[before] * (1 - share) + scores[np.minimum(before + 1, len(scores) - 1)] * share
    edges, progress = np.r_[-np.inf, np.arange(phases + 1) / phases, np.inf], _progress(clip, ticks)[:, None]
    scores -= _EVEN * np.maximum(edges[:-1] - progress, progress - edges[1:]).clip(0)
    found = align(
        np.pad(scores, ((0, 0), (1, 0)), constant_values=-1e6), range(1, phases + 3)
    )  # with no use for blanks
    joins = [first * len(clip.activity) / ticks for first, _ in found[1::_PHASES]]
    moving, spans = np.flatnonzero(clip.activity >= RESTING), []
    for first, end in pairwise(joins):
        within = moving[(moving >= int(first)) & (moving < end)]
        if len(within) > 1:  # a pause is no part of either sign
            first, end = max(first, int(within[0])), min(end, int(within[-1]) + 1)
        spans.append((int(first + 0.5), max(int(first + 1.5), int(end - _TRAVEL * (end - first) + 0.5))))
    return spans


def _states_of(label: Sequence[int]) -> NDArray[np.intp]:
    return np.array([0, *(2 + (gloss - 1) * _PHASES + phase for gloss in label for phase in range(_PHASES)), 1])


def _progress(clip: _Frames, count: int) -> NDArray[np.float64]:
    """At that many even times: 0 as the hands have risen and 1 as they drop. It nearly stands still in a pause."""
    elapsed = np.r_[0, np.where(clip.activity >= RESTING, 1, 0.2).cumsum()]
    first, end = elapsed[list(clip.raised)]
    times = (np.arange(count) + 0.5) * len(clip.activity) / count
    return np.asarray((np.interp(times, np.arange(len(elapsed)), elapsed) - first) / (end - first))
