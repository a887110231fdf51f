"""When each gloss is signed.

CTC's peaks can't say: a network is free to put them anywhere, and often puts the first and last at the clip's ends.
So training divides each clip's signing evenly among its glosses, as a flat start, and fits a linear classifier that
labels each step as a sign's start, middle or end. It reads the network's first layer, which sees one step alone.
Viterbi alignment over its scores then sets the boundaries, and the classifier is fitted again to those.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isharah.core.records import USUAL_FPS, Poses
from isharah.inference.forward import Emissions
from isharah.media.movement import RESTING, raised_span
from isharah.runs.info import FrameClassifier

Floats = NDArray[np.floating]

_PHASES = 3  # of a sign. The hands rising and dropping are two more states, which come first in a table
_DIMENSIONS = 24  # principal components that the classifier reads
_SHRINK = 3  # steps of the overall mean that each state starts with, which steadies rare signs
_REALIGNMENTS = 2  # rounds of Viterbi training after the flat start
_EVEN = 8.0  # nats a tick, for lying a whole clip away from where even division has it
_CTC_WEIGHT = 0.25  # of gloss log-probabilities, where they stand in for the classifier
_LAST = 1.3  # the last sign's length, beside the others' (phrase-final lengthening)
_PAUSE, _HOLD = 0.2, 0.5  # how much time counts towards a sign's length in a pause, and in a held shape
_RISE = 0.2  # seconds; longer movement before the hands are high, or after, is signing low down
_UNSEEN = 0.5  # seconds that a sign runs on where the hands come from outside the picture, or leave it
_TRAVEL = 0.15  # the last share of a sign's time, in which the hands are on their way to the next
_TICKS = 12  # to a sign, on average; boundaries fall on these


class _Signing(NamedTuple):
    moving: NDArray[np.bool_]  # [frames]
    progress: Floats  # [frames + 1]: 0 as the signing starts and 1 as it ends
    unseen_first: int | None  # the frame at which it starts, if the hands are then outside the picture
    unseen_end: int | None

    @classmethod
    def of(cls, emissions: Emissions, features: Floats | None) -> "_Signing":
        clip, activity = emissions.clip, emissions.activity
        assert activity is not None
        fps, frames, moving = clip.fps or USUAL_FPS, len(activity), activity >= min(RESTING, activity.max())
        (first, end), (begun, ended) = raised_span(clip, activity), np.flatnonzero(moving)[[0, -1]].tolist()
        first, end = min(first, begun + round(_RISE * fps)), max(end, ended + 1 - round(_RISE * fps))
        unseen_first = unseen_end = None
        if isinstance(clip, Poses) and clip.layout and (unseen := ~clip.layout.signing(clip.keypoints)).any():
            first = _from_unseen(unseen, first, fps)
            end = frames - _from_unseen(unseen[::-1], frames - end, fps)
            moving[first:begun] |= unseen[first:begun]
            moving[ended:end] |= unseen[ended:end]
            unseen_first, unseen_end = first if unseen[first] else None, end if unseen[end - 1] else None
        pace = np.where(moving, 1, _PAUSE)
        if features is not None and len(features) > 1:
            change = np.linalg.norm(np.gradient(features, axis=0), axis=1)
            change = np.minimum(change / (change.mean() + 1e-9), 2)
            pace *= _HOLD + (1 - _HOLD) * _resampled(change[:, None], frames)[:, 0]
        elapsed = np.concatenate([[0], pace.cumsum()])
        return cls(moving, (elapsed - elapsed[first]) / (elapsed[end] - elapsed[first]), unseen_first, unseen_end)

    def progress_at(self, count: int) -> Floats:
        """At that many even times."""
        return np.interp(_middles(count) * len(self.moving), np.arange(len(self.progress)), self.progress)


def fit_frame_classifier(clips: Iterable[tuple[Emissions, Sequence[int]]], classes: int) -> FrameClassifier | None:
    """By linear discriminant analysis. None without clips."""
    rows, signings, states, targets = [], [], [], []
    for emissions, label in clips:
        features = _frame_features(emissions)
        assert features is not None
        rows.append(features)
        signings.append(_Signing.of(emissions, features))
        states.append(_states_of(label))
        targets.append(states[-1][_even_edges(len(label)).searchsorted(signings[-1].progress_at(len(features)))])
    if not rows:
        return None
    x, count = np.concatenate(rows), 2 + (classes - 1) * _PHASES
    axes = np.linalg.eigh(x.T @ x)[1][:, -_DIMENSIONS:]
    classifier = _discriminant(x := x @ axes, np.concatenate(targets), axes, count)
    for _ in range(_REALIGNMENTS):
        targets = [
            own[_align(_scores(classifier, features, own), signing).searchsorted(_middles(len(features)))]
            for features, signing, own in zip(rows, signings, states, strict=True)
        ]
        classifier = _discriminant(x, np.concatenate(targets), axes, count)
    return classifier


def sign_spans(emissions: Emissions, label: Sequence[int], classifier: FrameClassifier | None) -> list[tuple[int, int]]:
    """Each gloss's start and end, in frames. Without a classifier, the log-probabilities stand in for its scores."""
    features = _frame_features(emissions)
    if classifier and features is not None:
        scores = _scores(classifier, features, _states_of(label))
    else:
        assert emissions.local is not None
        glosses = emissions.local[:, label] - np.logaddexp.reduce(emissions.local[:, label], 1, keepdims=True)
        scores = _CTC_WEIGHT * np.pad(glosses.clip(-2).repeat(_PHASES, 1), ((0, 0), (1, 1)), constant_values=-1)
    signing, spans, ended = _Signing.of(emissions, features), [], 0
    moving = np.flatnonzero(signing.moving)
    for first, end in pairwise((_align(scores, signing)[::_PHASES] * len(signing.moving)).tolist()):
        within = moving[(moving >= int(first)) & (moving < end)]
        if len(within) > 1:  # a pause is no part of either sign
            first, end = max(first, int(within[0])), min(end, int(within[-1]) + 1)
        start = max(ended, int(first + 0.5))
        spans.append((start, ended := max(start + 1, int(end - _TRAVEL * (end - first) + 0.5))))
    if signing.unseen_first is not None:  # where the classifier has nothing to go by
        spans[0] = min(spans[0][0], signing.unseen_first), spans[0][1]
    if signing.unseen_end is not None:
        spans[-1] = spans[-1][0], max(spans[-1][1], signing.unseen_end)
    return spans


def _frame_features(emissions: Emissions) -> Floats | None:
    """[steps, width], less the clip's mean."""
    if emissions.frame_features is None:
        return None
    features: Floats = emissions.frame_features.float().cpu().numpy()
    return np.asarray(features - features.mean(0))


def _from_unseen(unseen: NDArray[np.bool_], first: int, fps: float) -> int:
    """Where signing starts, if the hands are mostly out of the picture before the frame `first`."""
    before = np.flatnonzero(unseen[:first])
    return max(0, int(before[-1]) + 1 - round(_UNSEEN * fps)) if 2 * len(before) > first else first


def _discriminant(x: Floats, y: NDArray[np.intp], axes: Floats, states: int) -> FrameClassifier:
    """`x` is features projected on `axes`."""
    means = np.zeros((states, axes.shape[1]))
    np.add.at(means, y, x)
    means /= np.bincount(y, minlength=states)[:, None] + _SHRINK
    scatter = (x - means[y]).T @ (x - means[y]) / len(x)
    weights = np.linalg.solve(scatter + (0.1 * scatter.diagonal().mean() + 1e-9) * np.eye(len(scatter)), means.T)
    return FrameClassifier((axes @ weights).astype(np.float32), (-(means.T * weights).sum(0) / 2).astype(np.float32))


def _scores(classifier: FrameClassifier, features: Floats, states: NDArray[np.intp]) -> Floats:
    return features @ classifier.weights[:, states] + classifier.bias[states]


def _align(scores: Floats, signing: _Signing) -> Floats:
    """The share of the clip at which each state after the first begins, on the best path through [steps, states].

    Unlike CTC's, this path has no blanks and skips no state.
    """
    glosses = (scores.shape[1] - 2) // _PHASES
    ticks, edges = _TICKS * (glosses + 2), np.concatenate([[-np.inf], _even_edges(glosses), [np.inf]])
    progress = signing.progress_at(ticks)[:, None]
    scores = _resampled(scores, ticks) - _EVEN * np.maximum(edges[:-1] - progress, progress - edges[1:]).clip(0)
    # Entering a state at a tick, and not staying in the one before, changes the whole path's score by `gains`.
    gains = (scores[:, :-1] - scores[:, 1:]).cumsum(0).T[:, :-1]  # [states - 1, ticks - 1], from tick 1
    for before, own in pairwise(gains):
        own[1:] += np.maximum.accumulate(before[:-1])
        own[0] = -np.inf
    starts = [ticks]
    for own in gains[::-1]:
        starts.append(int(own[: starts[-1] - 1].argmax()) + 1)
    return np.array([start / ticks for start in starts[:0:-1]])


def _states_of(label: Sequence[int]) -> NDArray[np.intp]:
    return np.array([0, *(2 + (gloss - 1) * _PHASES + phase for gloss in label for phase in range(_PHASES)), 1])


def _even_edges(glosses: int) -> Floats:
    """The progress at which each phase of each sign starts, and the last ends."""
    signs = np.arange(glosses * _PHASES + 1) / _PHASES
    return np.asarray((signs + (_LAST - 1) * np.maximum(signs - glosses + 1, 0)) / (glosses - 1 + _LAST))


def _middles(count: int) -> Floats:
    return np.asarray((np.arange(count) + 0.5) / count)


def _resampled(rows: Floats, count: int) -> Floats:
    places = (_middles(count) * len(rows) - 0.5).clip(0, len(rows) - 1)
    before, share = places.astype(int), places[:, None] % 1
    return np.asarray(rows[before] * (1 - share) + rows[np.minimum(before + 1, len(rows) - 1)] * share)
