"""Matching a recording's takes to a sentence list with a recogniser.

Movement says where a take could start and end. The model reads each such candidate as a clip of its own,
which is what it was trained on, and the lattice weighs those hypotheses against the order of the list.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isharah.core.records import Clip, Take
from isharah.core.text import Glosses
from isharah.ctc.likelihood import ANY, LabelScorer
from isharah.ctc.search import greedy_search
from isharah.media.movement import MARGIN, Activity, active_spans, with_margins
from isharah.segmenting.checking import changes, describe
from isharah.segmenting.lattice import Candidates, Costs, Step, best_path

if TYPE_CHECKING:
    from isharah.inference.model import Model

# Seconds.
_TWITCH = 0.25  # a shorter movement is no segment
_BETWEEN_DIPS = 0.8  # a burst is also split where it slows, but no finer than this
_LONGEST_PAUSE = 4.0  # within a sentence
_SLOWEST = 2.5  # for each gloss, and once more for raising and lowering the hands

_DIP = 0.75  # movement above this is never split
_MOST_SEGMENTS = 8  # to a take
_REACH = 1.1  # a take runs at most this many glosses' time beyond its outer glosses

# Nats.
_PAUSE, _MOST_PAUSE = 4.0, 7.0  # for each second of rest within a take, up to this for one rest
_NO_REST = 1.5  # for ending a take without a rest, falling to nothing at half a second
_FALSE_START, _OTHER, _OTHER_A_SECOND = 3.5, 2.0, 2.5
_USUAL_COST = 0.6  # a model that finds right labels costlier than this is trusted that much less
_WORST_FIT = 8.0  # beyond this, a hypothesis counts less and less
_SPREAD = 0.3  # of the logarithm of a take's length, about what its number of glosses predicts

_SURE, _FITS = 0.97, 5.0  # a take is flagged below this posterior, or above this cost
_ODD, _BESIDE = 2 * _SPREAD, 2.5  # or this far from its predicted length, or with other movement within these seconds


class _Candidate(NamedTuple):
    """A run of segments, read as one clip."""

    first: int  # frame
    end: int
    whole: Costs  # [sentences]: what each label costs, beyond the best hypothesis
    begun: Costs  # and the start of each
    glosses: Glosses
    peaks: list[float]  # the frames at which they are read


def match_takes(recording: Clip, activity: Activity, sentences: Mapping[str, Glosses], model: "Model") -> list[Take]:
    assert recording.fps
    fps, ids = recording.fps, list(sentences)
    if not (segments := _segments(activity, fps)):
        return []
    labels = LabelScorer([[model.classes.get(gloss, ANY) for gloss in label] for label in sentences.values()])
    seconds = np.diff(segments)[:, 0] / fps
    rests = np.array([(first - end) / fps for (_, end), (first, _) in pairwise(segments)])
    longest = int(min(_SLOWEST * (labels.lengths.max() + 1) * fps, model.inputs.max_frames * model.inputs.stride(fps)))
    padded = with_margins(segments, len(activity), MARGIN * fps)
    runs = [
        (first, end)
        for first in range(len(segments))
        for end in range(first + 1, min(first + _MOST_SEGMENTS, len(segments)) + 1)
        if end == first + 1
        or (rests[first : end - 1].sum() < _LONGEST_PAUSE and padded[end - 1][1] - padded[first][0] < longest)
    ]
    candidates = list(
        _read(model, recording, [(padded[first][0], padded[end - 1][1]) for first, end in runs], longest, labels)
    )
    steps, scale, pace = _solve(runs, candidates, seconds, rests, labels.lengths)

    last = {step.sentence: step for step in steps if step.kind == "whole"}
    places = {step.sentence: at for at, step in enumerate(steps) if last.get(step.sentence) is step}
    lengths = [seconds[slice(*runs[step.candidate])].sum() for step in steps]
    strays = {
        at: candidates[step.candidate].first
        for at, step in enumerate(steps)
        if step.kind == "other" and lengths[at] > 2 * _TWITCH
    }
    takes = []
    for at, step in enumerate(steps):
        candidate, name, kept = (
            candidates[step.candidate],
            ids[step.sentence % len(ids)],
            places.get(step.sentence) == at,
        )
        first, end, length, glosses = float(candidate.first), float(candidate.end), lengths[at], len(sentences[name])
        if step.kind == "other":
            if at in strays:
                takes.append(Take(first / fps, end / fps, None, "not a listed sentence", kept=False))
            continue
        reasons = {
            "false start": step.kind == "begun",
            "replaced by a later take": step.kind == "whole" and not kept,
            "unsure of the sentence or its ends": kept and step.posterior < _SURE,
            "unusually long or short": kept and glosses > 0 and abs(np.log(length / pace / (glosses + 1))) > _ODD,
            "the movement after it may belong to it": kept and strays.get(at + 1, np.inf) - end < _BESIDE * fps,
            "out of order": kept and places.get(step.sentence + 1, at) < at,
        }
        if kept and candidate.whole[step.sentence] > _FITS * scale**2:
            reasons[
                ", ".join(map(describe, changes(sentences[name], candidate.glosses, model.classes))) or "a poor match"
            ] = True
        if candidate.glosses and candidate.glosses == sentences[name]:  # then what lies well outside them is no signing
            reach = (_REACH * pace + MARGIN) * fps
            first, end = max(first, round(candidate.peaks[0] - reach)), min(end, round(candidate.peaks[-1] + reach))
        takes.append(Take(first / fps, end / fps, name, "; ".join(filter(reasons.get, reasons)), kept))
    return takes


def _solve(
    runs: list[tuple[int, int]], candidates: list[_Candidate], seconds: Costs, rests: Costs, glosses: NDArray[np.intp]
) -> tuple[list[Step], float, float]:
    """Also returns the divisor of the model's costs, and the signer's seconds a gloss. A first pass finds those."""
    whole, begun = np.array([each.whole for each in candidates]), np.array([each.begun for each in candidates])
    lengths = np.array([[seconds[first:end].sum()] for first, end in runs])
    cuts, pauses = np.r_[_NO_REST * (1 - 2 * rests).clip(0), 0], np.minimum(_PAUSE * rests, _MOST_PAUSE)
    shape = np.array([[pauses[first : end - 1].sum() + cuts[end - 1]] for first, end in runs])

    def path(scale: float, pace: float, spread: float) -> list[Step]:
        # Heavy tails, for the sentence that is drawn out.
        odd = 2 * np.log1p((np.log(lengths / (pace * (glosses + 1))) / spread) ** 2 / 4) * (glosses > 0)
        as_whole = _softened(whole / scale) + odd
        as_begun = _softened(begun / scale) + _FALSE_START + np.where(lengths > pace * glosses, odd + 1, 0)
        # What reads as a listed sentence is hardly other movement, even out of its place.
        other = _OTHER + _OTHER_A_SECOND * lengths + shape + (_FITS - as_whole.min(1, keepdims=True)).clip(0)
        return best_path(Candidates(runs, as_whole + shape, as_begun + shape, other[:, 0]), seconds)

    scale, pace = 2.0, seconds.sum() / (glosses + 1).sum()
    if found := [(step.candidate, step.sentence) for step in path(scale, pace, 3 * _SPREAD) if step.kind == "whole"]:
        scale = max(1.0, float(np.median([whole[each] for each in found])) / _USUAL_COST) ** 0.5
        pace = float(np.median([lengths[at] / (glosses[own] + 1) for at, own in found]))
    return path(scale, pace, _SPREAD), scale, pace


def _segments(activity: Activity, fps: float) -> list[tuple[int, int]]:
    """Bursts of movement, split further at their deepest dips."""
    segments, apart = [], max(1, round(_BETWEEN_DIPS * fps))
    waiting = active_spans(activity, shortest=_TWITCH * fps)
    while waiting:
        first, end = waiting.pop()
        inner = activity[first + apart : max(end - apart, first + apart)]
        if len(inner) and inner.min() < _DIP:
            dip = first + apart + int(inner.argmin())
            waiting += [(first, dip), (dip, end)]
        else:
            segments.append((first, end))
    return sorted(segments)


def _read(
    model: "Model", recording: Clip, spans: list[tuple[int, int]], longest: int, labels: LabelScorer
) -> Iterator[_Candidate]:
    columns, prefixes = np.arange(len(labels.lengths)), np.arange(labels.lengths.max() + 1)[:, None]
    outputs = model.forward.run_once((None, recording[first : min(end, first + longest)]) for first, end in spans)
    for (first, end), emissions in zip(spans, outputs, strict=True):
        glosses: Glosses = ()
        costs, peaks = prefixes * _WORST_FIT + 0.0 * columns, []
        if emissions.local is not None and len(log_probs := emissions.local):  # which lean least on known sentences
            costs, (classes, steps) = labels.prefix_costs(log_probs), greedy_search(log_probs)
            costs -= min(costs.min(), -log_probs.max(1).sum())
            glosses = tuple(model.vocabulary[each - 1] for each in classes)
            peaks = [first + (step + 0.5) * len(emissions.clip) / len(log_probs) for step in steps]
        whole = np.where(labels.lengths, costs[labels.lengths, columns], _FITS / 2)
        yield _Candidate(first, end, whole, np.where(prefixes < labels.lengths, costs, np.inf).min(0), glosses, peaks)


def _softened(costs: Costs) -> Costs:
    return np.asarray(_WORST_FIT * np.log1p(costs / _WORST_FIT))
