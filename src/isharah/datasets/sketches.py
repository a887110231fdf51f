"""Near-duplicate detection. A sketch is a clip's fingerprint at up to 16 evenly sampled frames.

Locality-sensitive hashing (LSH) retrieves candidate sketches for a query's fingerprint, and `is_copy` verifies each
by matching frames or by temporal alignment. A sketch holds far too little to reconstruct a frame.

A sampled frame's gap is the distance to its nearest neighbour in the same sketch. Distances are measured in gaps, as
in a ratio test, so rests and holds, which are alike in any two takes, don't count as matches.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from isharah.datasets.fingerprints import CHANNELS, MIRROR, SHAPE_CHANNELS, Fingerprint, Floats, Modality

Integers = NDArray[np.int64]

_SAMPLED_FRAMES = 16
_MIN_ALIGNED = 6  # the fewest sampled frames that an alignment may rest on
_SMALLEST_GAP = 0.002  # a few times float16's rounding
_STILL = 1.5 * _SMALLEST_GAP  # a gap under this marks a repeated frame, such as a blank or a title

_MIN_MATCHES = 4  # the fewest matching frames that show two clips to overlap
_EXACT, _CLOSE = 0.02, 0.06  # in gaps: the tolerances for _MIN_MATCHES matches, and for twice as many
_NEAR = 0.7  # in gaps: the furthest that a noisy copy lies from most sampled frames
_SAME_PICTURES = 0.6  # the limit on the median relative error of the differences between sampled frames
_PICTURE_SHIFT = 0.1  # the most that encoding or resizing moves a video's fingerprint
_SUBFRAME_SHIFTS = (-0.6, -0.3, -0.15, 0, 0.15, 0.3, 0.6)  # frames

_CELL_SIZES = np.array([0.006, 0.02, 0.05, 0.12, 0.3], np.float32)  # of the LSH grids
_BUCKET_LIMIT = 8  # entries read from one hash bucket, which bounds the cost of a query
_KINDS = get_args(Modality)


class Sketch(msgspec.Struct, frozen=True, array_like=True, dict=True):
    kind: Modality
    fps: float | None
    frames: tuple[int, ...]  # the sampled frames' numbers
    packed: bytes  # float16 [frames, SHAPE_CHANNELS + CHANNELS]: the raw shape channels, then all channels smoothed

    def __post_init__(self) -> None:
        if len(self.frames) < _MIN_MATCHES or len(self.packed) != 2 * len(self.frames) * (SHAPE_CHANNELS + CHANNELS):
            raise ValueError("a sketch has the wrong size")

    @property
    def values(self) -> Floats:
        return np.frombuffer(self.packed, "<f2").reshape(len(self.frames), -1).astype(np.float32)

    @cached_property
    def gaps(self) -> tuple[Floats, Floats]:
        """Each sampled frame's nearest-neighbour distance, raw and smoothed."""
        shapes = self.values[:, :SHAPE_CHANNELS], self.values[:, SHAPE_CHANNELS : 2 * SHAPE_CHANNELS]
        raw, smooth = (np.partition(_distances(each, each), 1)[:, 1] + _SMALLEST_GAP for each in shapes)
        return raw, smooth


def sketch_of(fingerprint: Fingerprint) -> Sketch | None:
    """None for a clip with too few valid frames."""
    valid = _valid_frames(fingerprint)
    if len(valid) < _MIN_MATCHES:
        return None
    frames = valid[np.linspace(0, len(valid) - 1, min(len(valid), _SAMPLED_FRAMES)).round().astype(int)]
    smooth = _smoothed(fingerprint.values, frames, _sigma(fingerprint.kind, frames[-1] - frames[0]))
    values = np.column_stack(
        [
            fingerprint.values[frames, :SHAPE_CHANNELS],
            smooth[:, :SHAPE_CHANNELS],
            _standardised(smooth[:, SHAPE_CHANNELS:]),
        ]
    )
    return Sketch(fingerprint.kind, fingerprint.fps, tuple(frames.tolist()), values.astype("<f2").tobytes())


class SketchIndex:
    """Locality-sensitive hashing on grids of several sizes. A search costs the same however many sketches there are."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        self.sketches = sketches
        keys = np.concatenate([np.empty(0, np.int64), *(_hashes(each.values, each.kind) for each in sketches)])
        owners = np.repeat(np.arange(len(sketches)), [len(_CELL_SIZES) * len(each.frames) for each in sketches])
        order = np.argsort(keys, kind="stable")
        self._hashes, self._owners = keys[order], owners[order]

    def copied_by(self, fingerprint: Fingerprint, candidates: int, skip: Sequence[int] = ()) -> list[int]:
        """The indices of the sketches that `fingerprint` is a copy of, among the `candidates` with most votes."""
        valid = _valid_frames(fingerprint)
        if len(valid) < _MIN_MATCHES:
            return []
        keys = np.unique(_hashes(fingerprint.values[valid], fingerprint.kind))
        firsts = np.searchsorted(self._hashes, keys)
        sizes = np.searchsorted(self._hashes, keys, "right") - firsts
        cells, ranks = np.nonzero(np.arange(_BUCKET_LIMIT) < sizes[:, None])
        owners, inverse = np.unique(self._owners[firsts[cells] + ranks], return_inverse=True)
        votes = np.bincount(inverse, 1 / sizes[cells], len(owners))  # inverse frequency weighting
        likeliest = owners[np.argsort(-votes, kind="stable")[: candidates + len(skip)]].tolist()
        return [at for at in likeliest if at not in skip and is_copy(fingerprint, self.sketches[at])]


def is_copy(fingerprint: Fingerprint, sketch: Sketch) -> bool:
    valid, sampled, gaps = _valid_frames(fingerprint), sketch.values[:, :SHAPE_CHANNELS], sketch.gaps[0]
    shapes = fingerprint.values[valid, :SHAPE_CHANNELS]
    for mirror in (np.ones_like(MIRROR), MIRROR):
        distances = _distances(sampled * mirror[:SHAPE_CHANNELS], shapes)
        nearest = distances.min(1)
        for tolerance, fewest in ((_EXACT, _MIN_MATCHES), (_CLOSE, 2 * _MIN_MATCHES)):
            same = (nearest < tolerance * gaps) & (gaps > _STILL)
            if same.sum() >= fewest and _mostly_overlap(np.array(sketch.frames), same, valid, distances.argmin(1)):
                return True
        near = nearest < (_PICTURE_SHIFT if fingerprint.kind == "video" else _NEAR * gaps)
        if near.sum() >= _MIN_ALIGNED and _matches_when_aligned(
            fingerprint._replace(values=fingerprint.values * mirror), sketch
        ):
            return True
    return False


def _mostly_overlap(frames: Integers, same: NDArray[np.bool_], valid: Integers, matches: Integers) -> bool:
    """Whether most of the shorter clip is in the other, as with extents. Neighbouring clips may share a margin."""
    own, other = frames[same], valid[matches[same]]
    speed = max(int(np.ptp(other)), 1) / int(np.ptp(own))
    first, last = own[0] + (valid[[0, -1]] - other.min()) / speed  # the other clip's ends, in this one's frames
    return bool(2 * (min(last, frames[-1]) - max(first, frames[0])) > min(last - first, np.ptp(frames)))


def _matches_when_aligned(fingerprint: Fingerprint, sketch: Sketch) -> bool:
    """For copies whose every frame differs a little. The timing must agree too, which a second take's doesn't."""
    for aligned in _alignments(fingerprint, sketch):
        both = ~np.isnan(aligned[:, 0])
        own, other = sketch.values[both, SHAPE_CHANNELS:], aligned[both]
        if fingerprint.kind == "video":
            if _same_pictures(own, other):
                return True
        elif _same_poses(own, other, sketch.gaps[1][both], sketch.frames[-1] - sketch.frames[0]):
            return True
    return False


def _same_pictures(own: Floats, other: Floats) -> bool:
    """Compares the differences between sampled frames, as re-encoding adds the same bias to every frame."""
    changes, errors = (_norms(np.diff(each[:, :SHAPE_CHANNELS], axis=0)) for each in (own, other - own))
    return bool(np.median((errors + _SMALLEST_GAP / 4) / (changes + 1e-6)) < _SAME_PICTURES)


def _same_poses(own: Floats, other: Floats, gaps: Floats, span: int) -> bool:
    """Two takes can come close in any one of these measures, but not in all, and the less so the longer they last.

    `benchmarks/leaks.py` tries the limits.
    """
    errors = _norms((other - own)[:, :SHAPE_CHANNELS]) + _SMALLEST_GAP / 2
    in_gaps = np.median(errors / gaps)
    if in_gaps >= _NEAR or np.median(gaps) < _STILL:
        return False
    closest = np.argsort(errors)[: max(_MIN_ALIGNED, 2 * len(errors) // 3)]  # a hand may be lost in one of them alone
    position_error, closest_position_error = (
        np.median(_norms(_standardised(own[at, SHAPE_CHANNELS:]) - _standardised(other[at, SHAPE_CHANNELS:])))
        for at in (np.arange(len(own)), closest)
    )
    error = np.median(errors)
    together = in_gaps * min(position_error, closest_position_error) * error / span
    rounded_or_interpolated = position_error < 0.12 and together < (7e-7 if error < 0.0055 else 3e-7)
    tracked_again = in_gaps * position_error < 0.025 and np.median(gaps) > 0.12 and span >= 40
    return bool(in_gaps < 0.08 or rounded_or_interpolated or tracked_again)


def _alignments(fingerprint: Fingerprint, sketch: Sketch) -> Iterator[Floats]:
    """The smoothed fingerprint at the sampled frames, at the best offset for each likely speed. NaN if missing."""
    valid, sampled = _valid_frames(fingerprint), sketch.values[:, SHAPE_CHANNELS : 2 * SHAPE_CHANNELS]
    steps = 2 * (np.array(sketch.frames) - sketch.frames[0])  # half frames
    span, worst = steps[-1] / 2, 3 * np.median(_norms(np.diff(sampled, axis=0))) + _PICTURE_SHIFT
    stated = fingerprint.fps / sketch.fps if fingerprint.fps and sketch.fps else 1.0
    for speed in {1.0, stated, float(np.ptp(valid) / span)}:  # query frames per sketch frame
        times = np.arange(valid[0] - speed / 2, valid[-1] + speed, speed / 2)
        sigma = _sigma(fingerprint.kind, span) * speed
        values = _smoothed(fingerprint.values, times, sigma)
        values = np.vstack([values, np.full((1, CHANNELS), np.nan, np.float32)])  # for times outside the clip
        offsets = np.arange(-steps[-1] // 2, len(times))
        indices = steps + offsets[:, None]  # [offsets, sampled frames]
        indices[(indices < 0) | (indices >= len(times))] = -1
        distances = np.minimum(_distances(sampled, values[:, :SHAPE_CHANNELS]), worst)[np.arange(len(steps)), indices]
        counts = (~np.isnan(distances)).sum(1)
        if (enough := counts >= max(_MIN_ALIGNED, len(steps) // 2 + 1)).any():
            best = (np.nansum(distances[enough], 1) / counts[enough]).argmin()
            start = times[0] + offsets[enough][best] * speed / 2
            # Sub-frame refinement. Each end shifts separately, as the speed is known only roughly.
            shifts = np.array(list(product(_SUBFRAME_SHIFTS, repeat=2))) @ [1 - steps / steps[-1], steps / steps[-1]]
            shifted = (start + speed * (steps / 2 + shifts)).ravel()
            aligned = _smoothed(fingerprint.values, shifted, sigma).reshape(len(shifts), len(steps), CHANNELS)
            aligned[:, indices[enough][best] < 0] = np.nan
            errors = np.fmin(_norms(aligned[..., :SHAPE_CHANNELS] - sampled), worst)
            if (~np.isnan((aligned := aligned[np.sqrt(errors).sum(1).argmin()])[:, 0])).sum() >= _MIN_ALIGNED:
                yield aligned


def _hashes(values: Floats, kind: Modality) -> Integers:
    """Each frame's hash bucket in each grid, invariant to a horizontal flip."""
    shapes = np.where(MIRROR[:SHAPE_CHANNELS] < 0, abs(values[:, :SHAPE_CHANNELS]), values[:, :SHAPE_CHANNELS])
    cells = np.floor(shapes / _CELL_SIZES[:, None, None] + _CELL_SIZES[:, None, None] * 37 % 1).astype(np.int64)
    grids = len(_KINDS) * np.arange(len(_CELL_SIZES))[:, None] + _KINDS.index(kind)
    return np.asarray(cells @ np.cumprod(np.full(SHAPE_CHANNELS, 1_000_003, np.int64)) + grids).ravel()


def _smoothed(values: Floats, times: Integers | NDArray[np.float64], sigma: float) -> Floats:
    """Gaussian smoothing at each time, in frames. NaN far from any valid frame."""
    reach = int(3 * sigma) + 1
    frames = times.round().astype(int)[:, None] + np.arange(-reach, reach + 1)
    taken = values[frames.clip(0, len(values) - 1)]
    usable = (frames >= 0) & (frames < len(values)) & ~np.isnan(taken[..., 0])
    weights = (np.exp(-0.5 * ((frames - times[:, None]) / sigma) ** 2) * usable).astype(np.float32)
    totals = weights.sum(1, keepdims=True)
    sums = (weights[:, None] @ np.where(usable[..., None], taken, 0))[:, 0]
    return np.asarray(sums / np.where(totals > 0.3 * sigma, totals, np.nan), np.float32)


def _sigma(kind: Modality, span: float) -> float:
    """The smoothing's standard deviation, in frames. Keypoints jitter more than pixels do."""
    return min(max(span / 40, 0.6 if kind == "video" else 1.0), 1.5)


def _valid_frames(fingerprint: Fingerprint) -> Integers:
    return np.flatnonzero(~np.isnan(fingerprint.values[:, 0]))


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean(0)) / (values.std(0) + 1e-30))


def _norms(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def _distances(first: Floats, second: Floats) -> Floats:
    return _norms(first[:, None] - second)
