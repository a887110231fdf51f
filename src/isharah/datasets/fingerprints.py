"""Fingerprints for near-duplicate detection: ten random projections of each frame's keypoints or pixels.

The shape channels are invariant to translation and to scaling along either axis.

Runs store sketches of fingerprints, so a change to how they are computed is a change of stored format.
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
# "keypoints" are the hands with the shoulders, which is the steadier. A clip without shoulders has only "hands".
Modality = Literal["keypoints", "hands", "video"]

SHAPE_CHANNELS, CHANNELS = 8, 10  # the last two channels of keypoints are the hands' mean x and y
MIRROR = np.array([1, 1, 1, 1, 1, -1, -1, -1, -1, 1], np.float32)  # each channel's sign under a horizontal flip

_THUMBNAIL = 16  # pixels a side
_SHOULDER_WEIGHT = 10  # so that the two count about as much as a hand


class Fingerprint(NamedTuple):
    kind: Modality
    values: Floats  # [frames, CHANNELS], NaN in a frame without hands
    fps: float | None


def fingerprints_of(
    dataset: Dataset, samples: Iterable[Sample], modalities: Iterable[Modality]
) -> dict[str, list[Fingerprint]]:
    """Each sample's fingerprints, by id. A video is decoded once, and its fingerprint is cached in the dataset."""
    fingerprints: dict[str, list[Fingerprint]] = {}
    videos: dict[str, Video] = {}
    modalities = set(modalities)
    for sample in samples:
        fingerprints[sample.id] = []
        if (asked := sorted(modalities - {"video"})) and sample.id in dataset.keypoints:
            poses = dataset.keypoints.read(sample.id)
            made = (keypoint_fingerprint(poses, with_shoulders=each == "keypoints") for each in asked)
            fingerprints[sample.id] += {each.kind: each for each in made}.values()
        if "video" in modalities and sample.video:
            videos[sample.id] = sample.video
    for name, values in _video_fingerprints(dataset, videos).items():
        if values is not None:
            fingerprints[name].append(Fingerprint("video", values, videos[name].fps))
    return fingerprints


def keypoint_fingerprint(poses: Poses, with_shoulders: bool = True) -> Fingerprint:
    """Random projections of the hand keypoints, standardised per frame. Swapping the hands changes nothing."""
    layout = poses.layout
    assert layout is not None
    hands = [layout.indices(hand) for hand in layout.hands] or [list(range(len(layout)))]
    points, joints = [at for hand in hands for at in hand], [at for hand in hands for at in range(len(hand))]
    shoulders = layout.indices("body", SHOULDERS) if layout.hands and with_shoulders else []
    coordinates = poses.keypoints.transpose(2, 0, 1).take(points + shoulders, axis=2)  # [axes, frames, points]
    found = np.isfinite(coordinates[0] + coordinates[1])
    coordinates, of_hands = np.where(found, coordinates, 0), found[:, : len(points)]
    weights = found * np.array([1] * len(points) + [_SHOULDER_WEIGHT] * len(shoulders), np.float32)
    with np.errstate(all="ignore"):
        weights /= weights.sum(1, keepdims=True)
        offsets = coordinates - (coordinates * weights).sum(2, keepdims=True)
        spread = np.sqrt((offsets * offsets * weights).sum(2, keepdims=True))
        x, y = offsets[..., : len(points)] / spread * of_hands
        projection = ((_projection(max(joints) + 1, 21) + 0.5) * np.sign(_projection(1, 21)))[joints]
        even = y @ projection[:, :5] + 0.5 * (x * x) @ projection[:, 5:10] + 0.5 * (y * y) @ projection[:, 10:15]
        odd = x @ projection[:, 15:18] + 0.7 * (x * y) @ projection[:, 18:]
        values = np.column_stack([even, odd, *coordinates[..., : len(points)].sum(2)]) / of_hands.sum(1, keepdims=True)
        values[~(np.isfinite(values).all(1) & (spread > 1e-5 * abs(coordinates[..., :1])).all(0)[:, 0])] = np.nan
    return Fingerprint("keypoints" if found[:, len(points) :].any() else "hands", values.astype(np.float32), poses.fps)


def video_fingerprint(footage: Footage) -> Floats:
    """Random projections of grey thumbnails, standardised in each frame."""
    import cv2

    pictures = (cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE) for jpeg in footage.frames)
    size, half = (_THUMBNAIL, _THUMBNAIL), _THUMBNAIL // 2
    grey = np.array([cv2.resize(np.asarray(each, np.float32), size, interpolation=cv2.INTER_AREA) for each in pictures])
    grey = (grey - grey.mean((1, 2), keepdims=True)) / (grey.std((1, 2), keepdims=True) + 1)
    left, right = (side[..., :half].reshape(len(grey), -1) for side in (grey, grey[..., ::-1]))
    projection = _projection(left.shape[1], CHANNELS) / (4 * half)
    return np.asarray(left @ projection + right @ projection * MIRROR, np.float32)


def _video_fingerprints(dataset: Dataset, videos: dict[str, Video]) -> dict[str, Floats | None]:
    files = {name: dataset.path / "cache" / "traces" / f"{video.digest}.f32" for name, video in videos.items()}
    fingerprints = {name: _cached(file, videos[name]) for name, file in files.items()}
    if due := [name for name, fingerprint in fingerprints.items() if fingerprint is None]:
        from joblib import Parallel, delayed

        caches = dataset.frame_caches()
        jobs = (delayed(_make)(name, videos[name], caches, files[name]) for name in due)
        pool = Parallel(min(own_cores(), len(due)), prefer="threads", return_as="generator")
        fingerprints |= dict(zip(due, track(pool(jobs), len(due), "Fingerprinting videos"), strict=True))
    return fingerprints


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
    values = video_fingerprint(footage)
    with suppress(OSError):  # the dataset may be read-only
        write_file(file, values.astype("<f4").tobytes())
    return values


@cache
def _projection(rows: int, columns: int) -> Floats:
    """Uniform from -1 to 1. It comes from a hash, as NumPy's generators may change between versions."""
    draws = [[xxhash.xxh3_64_intdigest(f"{row} {at}".encode()) for at in range(columns)] for row in range(rows)]
    return (np.array(draws, np.float64) / 2**63 - 1).astype(np.float32)
