"""A clip as ten numbers a frame, which shifting it, or rescaling it along either axis, leaves as they are.

Runs keep samples of these, so a change to how they are made is a change of stored format.
"""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from isharah.core.errors import InputError
from isharah.core.files import write_file
from isharah.core.keypoints import SHOULDERS
from isharah.core.launch import own_cores
from isharah.core.log import track
from isharah.core.records import Footage, Poses, Sample, Video
from isharah.datasets.dataset import Dataset
from isharah.datasets.frames import FrameCache

Floats = NDArray[np.float32]
Kind = Literal["keypoints", "video"]

SHAPE, CHANNELS = 8, 10  # the first channels depend on a frame's shape alone; the last two are where the hands are
MIRROR = np.array([1, 1, 1, 1, 1, -1, -1, -1, -1, 1], np.float32)  # what a mirror does to each channel

_THUMBNAIL = 16  # pixels a side
_SHOULDER_WEIGHT = 10  # so that the two count about as much as a hand


class Trace(NamedTuple):
    kind: Kind
    values: Floats  # [frames, CHANNELS], NaN in a frame without hands
    fps: float | None


def traces_of(dataset: Dataset, samples: Iterable[Sample], kinds: Iterable[Kind]) -> dict[str, list[Trace]]:
    """Those that can be had. A video is decoded once, and its trace is kept in the dataset's cache."""
    traces: dict[str, list[Trace]] = {}
    videos: dict[str, Video] = {}
    kinds = set(kinds)
    for sample in samples:
        stored = "keypoints" in kinds and sample.id in dataset.keypoints
        traces[sample.id] = [keypoint_trace(dataset.keypoints.read(sample.id))] if stored else []
        if "video" in kinds and sample.video:
            videos[sample.id] = sample.video
    for name, values in _video_traces(dataset, videos).items():
        if values is not None:
            traces[name].append(Trace("video", values, videos[name].fps))
    return traces


def keypoint_trace(poses: Poses) -> Trace:
    """Random projections of the hands' points, standardised in each frame. Which hand is which makes no difference."""
    layout = poses.layout
    assert layout is not None
    hands = [layout.indices(hand) for hand in layout.hands] or [list(range(len(layout)))]
    points, joints = [at for hand in hands for at in hand], [at for hand in hands for at in range(len(hand))]
    shoulders = layout.indices("body", SHOULDERS) if layout.hands else []
    places = poses.keypoints.transpose(2, 0, 1).take(points + shoulders, axis=2)  # [axes, frames, points]
    found = np.isfinite(places[0] + places[1])
    places, of_hands = np.where(found, places, 0), found[:, : len(points)]
    weights = found * np.array([1] * len(points) + [_SHOULDER_WEIGHT] * len(shoulders), np.float32)
    with np.errstate(all="ignore"):
        weights /= weights.sum(1, keepdims=True)
        offsets = places - (places * weights).sum(2, keepdims=True)
        spread = np.sqrt((offsets * offsets * weights).sum(2, keepdims=True))
        x, y = offsets[..., : len(points)] / spread * of_hands
        mix = ((_projection(max(joints) + 1, 21) + 0.5) * np.sign(_projection(1, 21)))[joints]
        even = y @ mix[:, :5] + 0.5 * (x * x) @ mix[:, 5:10] + 0.5 * (y * y) @ mix[:, 10:15]
        odd = x @ mix[:, 15:18] + 0.7 * (x * y) @ mix[:, 18:]
        values = np.column_stack([even, odd, *places[..., : len(points)].sum(2)]) / of_hands.sum(1, keepdims=True)
        values[~(np.isfinite(values).all(1) & (spread > 1e-5 * abs(places[..., :1])).all(0)[:, 0])] = np.nan
    return Trace("keypoints", values.astype(np.float32), poses.fps)


def footage_trace(footage: Footage) -> Floats:
    """Random projections of grey thumbnails, standardised in each frame."""
    import cv2

    pictures = (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) for jpeg in footage.frames)
    size, half = (_THUMBNAIL, _THUMBNAIL), _THUMBNAIL // 2
    grey = np.array([cv2.resize(np.asarray(each, np.float32), size, interpolation=cv2.INTER_AREA) for each in pictures])
    grey = (grey - grey.mean((1, 2), keepdims=True)) / (grey.std((1, 2), keepdims=True) + 1)
    left, right = (side[..., :half].reshape(len(grey), -1) for side in (grey, grey[..., ::-1]))
    mix = _projection(left.shape[1], CHANNELS) / (4 * half)
    return np.asarray(left @ mix + right @ mix * MIRROR, np.float32)


def _video_traces(dataset: Dataset, videos: dict[str, Video]) -> dict[str, Floats | None]:
    files = {name: dataset.path / "cache" / "traces" / f"{video.digest}.f32" for name, video in videos.items()}
    traces = {name: _cached(file, videos[name]) for name, file in files.items()}
    if due := [name for name, trace in traces.items() if trace is None]:
        from joblib import Parallel, delayed

        caches = dataset.frame_caches()
        jobs = (delayed(_make)(name, videos[name], caches, files[name]) for name in due)
        pool = Parallel(min(own_cores(), len(due)), prefer="threads", return_as="generator")
        traces |= dict(zip(due, track(pool(jobs), len(due), "Fingerprinting videos"), strict=True))
    return traces


def _cached(file: Path, video: Video) -> Floats | None:
    if not file.is_file() or file.stat().st_size != 4 * CHANNELS * (video.frames or 0):
        return None
    return np.fromfile(file, "<f4").reshape(-1, CHANNELS)


def _make(name: str, video: Video, caches: list[FrameCache], file: Path) -> Floats | None:
    try:
        if holders := [cache for cache in caches if name in cache]:
            footage = holders[0].read(name)
        else:
            from isharah.media.footage import read_footage

            footage = read_footage(video, 4 * _THUMBNAIL)
    except InputError:  # whatever needs the video itself says why it can't be read
        return None
    values = footage_trace(footage)
    with suppress(OSError):  # the dataset may be read-only
        write_file(file, values.astype("<f4").tobytes())
    return values


@cache
def _projection(rows: int, columns: int) -> Floats:
    """Uniform from -1 to 1. It comes from a hash, as NumPy's generators may change between versions."""
    draws = [[xxhash.xxh3_64_intdigest(f"{row} {at}".encode()) for at in range(columns)] for row in range(rows)]
    return (np.array(draws, np.float64) / 2**63 - 1).astype(np.float32)
