"""Near-duplicate detection: a few moments of a clip's trace, and whether another clip's trace passes through them.

A moment is a few mixtures of all of a frame's coordinates or pixels, which is far too little to rebuild the frame.
Distances are judged against the gap from each moment to its nearest other one. So rests and holds, which are alike
in any two takes, prove nothing.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product

import msgspec
import numpy as np
from numpy.typing import NDArray

from isharah.datasets.traces import CHANNELS, MIRROR, SHAPE, Floats, Kind, Trace

Whole = NDArray[np.int64]

_MOMENTS = 16
_FEWEST = 6  # moments that can show two clips to move alike
_SMALLEST_GAP = 0.002  # a few times float16's rounding
_STILL = 1.5 * _SMALLEST_GAP  # a gap under this is a frame that repeats, such as a blank or a title

_SAME_FRAMES = 4  # the fewest moments that show two clips to have frames in common
_EXACT, _CLOSE = 0.02, 0.06  # in gaps: how near that many must be, or twice as many
_NEAR = 0.7  # in gaps: the furthest that a noisy copy lies from most moments
_SAME_PICTURES = 0.6  # the median distance between the changes from one moment to the next, as a share of them
_PICTURE_SHIFT = 0.1  # the most that encoding or resizing moves a video's trace
_NUDGES = (-0.6, -0.3, -0.15, 0, 0.15, 0.3, 0.6)  # frames

_CELLS = np.array([0.006, 0.02, 0.05, 0.12, 0.3], np.float32)  # sides of the grids that index moments
_FROM_CELL = 8  # moments taken from one cell, which bounds the cost of a search


class Sketch(msgspec.Struct, frozen=True, array_like=True, dict=True):
    kind: Kind
    fps: float | None
    frames: tuple[int, ...]  # of the moments
    packed: bytes  # float16 [moments, SHAPE + CHANNELS]: each one's shape as it is, then all of it smoothed

    def __post_init__(self) -> None:
        if len(self.frames) < _SAME_FRAMES or len(self.packed) != 2 * len(self.frames) * (SHAPE + CHANNELS):
            raise ValueError("a sketch has the wrong size")

    @property
    def values(self) -> Floats:
        return np.frombuffer(self.packed, "<f2").reshape(len(self.frames), -1).astype(np.float32)

    @cached_property
    def gaps(self) -> tuple[Floats, Floats]:
        """From each moment to the nearest other, as they are and smoothed."""
        shapes = self.values[:, :SHAPE], self.values[:, SHAPE : 2 * SHAPE]
        raw, smooth = (np.partition(_distances(each, each), 1)[:, 1] + _SMALLEST_GAP for each in shapes)
        return raw, smooth


def sketch_of(trace: Trace) -> Sketch | None:
    """None for a clip with too few frames to tell by."""
    shown = _shown(trace)
    if len(shown) < _SAME_FRAMES:
        return None
    frames = shown[np.linspace(0, len(shown) - 1, min(len(shown), _MOMENTS)).round().astype(int)]
    smooth = _smoothed(trace.values, frames, _blur(trace.kind, frames[-1] - frames[0]))
    values = np.column_stack([trace.values[frames, :SHAPE], smooth[:, :SHAPE], _standardised(smooth[:, SHAPE:])])
    return Sketch(trace.kind, trace.fps, tuple(frames.tolist()), values.astype("<f2").tobytes())


class SketchIndex:
    """Locality-sensitive hashing on grids of several sizes. A search costs the same however many sketches there are."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        self.sketches = sketches
        keys = np.concatenate([np.empty(0, np.int64), *(_keys(each.values, each.kind) for each in sketches)])
        owners = np.repeat(np.arange(len(sketches)), [len(_CELLS) * len(each.frames) for each in sketches])
        order = np.argsort(keys, kind="stable")
        self._keys, self._owners = keys[order], owners[order]

    def copied_by(self, trace: Trace, candidates: int, skip: Sequence[int] = ()) -> list[int]:
        """The places of the sketches that `trace` is a copy of, among the `candidates` that look most like it."""
        shown = _shown(trace)
        if len(shown) < _SAME_FRAMES:
            return []
        keys = np.unique(_keys(trace.values[shown], trace.kind))
        firsts = np.searchsorted(self._keys, keys)
        sizes = np.searchsorted(self._keys, keys, "right") - firsts
        cells, ranks = np.nonzero(np.arange(_FROM_CELL) < sizes[:, None])
        owners, inverse = np.unique(self._owners[firsts[cells] + ranks], return_inverse=True)
        votes = np.bincount(inverse, 1 / sizes[cells], len(owners))  # a crowded cell says little
        likeliest = owners[np.argsort(-votes, kind="stable")[: candidates + len(skip)]].tolist()
        return [at for at in likeliest if at not in skip and is_copy(trace, self.sketches[at])]


def is_copy(trace: Trace, sketch: Sketch) -> bool:
    shown, moments, gaps = _shown(trace), sketch.values[:, :SHAPE], sketch.gaps[0]
    shapes = trace.values[shown, :SHAPE]
    for mirror in (np.ones_like(MIRROR), MIRROR):
        distances = _distances(moments * mirror[:SHAPE], shapes)
        nearest = distances.min(1)
        for tolerance, fewest in ((_EXACT, _SAME_FRAMES), (_CLOSE, 2 * _SAME_FRAMES)):
            same = (nearest < tolerance * gaps) & (gaps > _STILL)
            if same.sum() >= fewest and _mostly_shared(np.array(sketch.frames), same, shown, distances.argmin(1)):
                return True
        near = nearest < (_PICTURE_SHIFT if trace.kind == "video" else _NEAR * gaps)
        if near.sum() >= _FEWEST and _moves_alike(trace._replace(values=trace.values * mirror), sketch):
            return True
    return False


def _mostly_shared(frames: Whole, same: NDArray[np.bool_], shown: Whole, matches: Whole) -> bool:
    """Whether most of the shorter clip is in the other, as with extents. Neighbouring clips may share a margin."""
    own, other = frames[same], shown[matches[same]]
    speed = max(int(np.ptp(other)), 1) / int(np.ptp(own))
    first, last = own[0] + (shown[[0, -1]] - other.min()) / speed  # the other clip's ends, in this one's frames
    return bool(2 * (min(last, frames[-1]) - max(first, frames[0])) > min(last - first, np.ptp(frames)))


def _moves_alike(trace: Trace, sketch: Sketch) -> bool:
    """For copies whose every frame differs a little. The timing must agree too, which a second take's doesn't."""
    for met in _alignments(trace, sketch):
        both = ~np.isnan(met[:, 0])
        own, other = sketch.values[both, SHAPE:], met[both]
        if trace.kind == "video":
            if _same_pictures(own, other):
                return True
        elif _same_poses(own, other, sketch.gaps[1][both], sketch.frames[-1] - sketch.frames[0]):
            return True
    return False


def _same_pictures(own: Floats, other: Floats) -> bool:
    """By the changes from moment to moment, as encoding shifts all frames alike."""
    changes, errors = (_lengths(np.diff(each[:, :SHAPE], axis=0)) for each in (own, other - own))
    return bool(np.median((errors + _SMALLEST_GAP / 4) / (changes + 1e-6)) < _SAME_PICTURES)


def _same_poses(own: Floats, other: Floats, gaps: Floats, span: int) -> bool:
    """Two takes can come close in any one of these measures, but not in all, and the less so the longer they last.

    `benchmarks/leaks.py` tries the limits.
    """
    errors = _lengths((other - own)[:, :SHAPE]) + _SMALLEST_GAP / 2
    in_gaps = np.median(errors / gaps)
    if in_gaps >= _NEAR or np.median(gaps) < _STILL:
        return False
    closest = np.argsort(errors)[: max(_FEWEST, 2 * len(errors) // 3)]  # a hand may be lost in one of them alone
    places, closest_places = (
        np.median(_lengths(_standardised(own[at, SHAPE:]) - _standardised(other[at, SHAPE:])))
        for at in (np.arange(len(own)), closest)
    )
    error = np.median(errors)
    together = in_gaps * min(places, closest_places) * error / span
    rounded_or_interpolated = places < 0.12 and together < (7e-7 if error < 0.0055 else 3e-7)
    tracked_again = in_gaps * places < 0.025 and np.median(gaps) > 0.12 and span >= 40
    return bool(in_gaps < 0.08 or rounded_or_interpolated or tracked_again)


def _alignments(trace: Trace, sketch: Sketch) -> Iterator[Floats]:
    """The smoothed trace at the sketch's moments, at the best offset for each likely speed. NaN where it has none."""
    shown, moments = _shown(trace), sketch.values[:, SHAPE : 2 * SHAPE]
    steps = 2 * (np.array(sketch.frames) - sketch.frames[0])  # half frames
    span, worst = steps[-1] / 2, 3 * np.median(_lengths(np.diff(moments, axis=0))) + _PICTURE_SHIFT
    stated = trace.fps / sketch.fps if trace.fps and sketch.fps else 1.0
    for speed in {1.0, stated, float(np.ptp(shown) / span)}:  # the trace's frames for each of the sketch's
        times = np.arange(shown[0] - speed / 2, shown[-1] + speed, speed / 2)
        blur = _blur(trace.kind, span) * speed
        values = _smoothed(trace.values, times, blur)
        values = np.vstack([values, np.full((1, CHANNELS), np.nan, np.float32)])  # for times outside the clip
        offsets = np.arange(-steps[-1] // 2, len(times))
        lines = steps + offsets[:, None]  # [offsets, moments]
        lines[(lines < 0) | (lines >= len(times))] = -1
        distances = np.minimum(_distances(moments, values[:, :SHAPE]), worst)[np.arange(len(steps)), lines]
        counts = (~np.isnan(distances)).sum(1)
        if (enough := counts >= max(_FEWEST, len(steps) // 2 + 1)).any():
            best = (np.nansum(distances[enough], 1) / counts[enough]).argmin()
            start = times[0] + offsets[enough][best] * speed / 2
            # Between frames, and with each end nudged alone, as the speed is known only roughly.
            nudges = np.array(list(product(_NUDGES, repeat=2))) @ [1 - steps / steps[-1], steps / steps[-1]]
            nudged = (start + speed * (steps / 2 + nudges)).ravel()
            met = _smoothed(trace.values, nudged, blur).reshape(len(nudges), len(steps), CHANNELS)
            met[:, lines[enough][best] < 0] = np.nan
            errors = np.fmin(_lengths(met[..., :SHAPE] - moments), worst)
            if (~np.isnan((met := met[np.sqrt(errors).sum(1).argmin()])[:, 0])).sum() >= _FEWEST:
                yield met


def _keys(values: Floats, kind: Kind) -> Whole:
    """The cell of each frame in each grid. A frame and its mirror image share theirs."""
    shapes = np.where(MIRROR[:SHAPE] < 0, abs(values[:, :SHAPE]), values[:, :SHAPE])
    cells = np.floor(shapes / _CELLS[:, None, None] + _CELLS[:, None, None] * 37 % 1).astype(np.int64)
    grids = 2 * np.arange(len(_CELLS))[:, None] + (kind == "video")
    return np.asarray(cells @ np.cumprod(np.full(SHAPE, 1_000_003, np.int64)) + grids).ravel()


def _smoothed(values: Floats, times: Whole | NDArray[np.float64], blur: float) -> Floats:
    """A Gaussian average around each time, in frames. NaN far from any frame that has hands."""
    reach = int(3 * blur) + 1
    frames = times.round().astype(int)[:, None] + np.arange(-reach, reach + 1)
    taken = values[frames.clip(0, len(values) - 1)]
    usable = (frames >= 0) & (frames < len(values)) & ~np.isnan(taken[..., 0])
    weights = (np.exp(-0.5 * ((frames - times[:, None]) / blur) ** 2) * usable).astype(np.float32)
    totals = weights.sum(1, keepdims=True)
    sums = (weights[:, None] @ np.where(usable[..., None], taken, 0))[:, 0]
    return np.asarray(sums / np.where(totals > 0.3 * blur, totals, np.nan), np.float32)


def _blur(kind: Kind, span: float) -> float:
    """In frames. Keypoints jitter more than pictures do."""
    return min(max(span / 40, 1.0 if kind == "keypoints" else 0.6), 1.5)


def _shown(trace: Trace) -> Whole:
    return np.flatnonzero(~np.isnan(trace.values[:, 0]))


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean(0)) / (values.std(0) + 1e-30))


def _lengths(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def _distances(first: Floats, second: Floats) -> Floats:
    return _lengths(first[:, None] - second)
