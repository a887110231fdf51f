"""Video files: when each frame is shown, and decoding exactly those of a span."""

import hashlib
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

import av
import numpy as np
import xxhash
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from isharah.core.errors import InputError
from isharah.media.containers import check_complete, open_video
from isharah.media.pictures import Orientation, Pixels, Size, check_size, to_pixels

_STAMPED_FORMATS = ("mov", "matroska", "flv", "mpegts")  # these give every frame its time of display
_STEADY_FORMATS = ("mpeg", "mpegvideo")  # and these stamp only some, at a constant rate
_TIMELINE_FORMATS = ("mov", "matroska")  # players show these stamps as they are, and others from the earliest


def open_recording(path: Path) -> "Recording":
    """Scanned once while the file stays the same, however many spans point into it."""
    return _cached(path, *_version(path))


def player_offset(path: Path) -> float:
    """What a player's clock reads at the first frame, in seconds. Only the file's start is read."""
    return _cached_offset(path, *_version(path))


def _version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


@lru_cache(maxsize=1024)
def _cached(path: Path, *_version: int) -> "Recording":
    return Recording(path)


@lru_cache(maxsize=1024)
def _cached_offset(path: Path, *_version: int) -> float:
    with open_video(path) as (container, track):
        track.codec_context.thread_count = 1
        name = container.format.name
        if name.startswith(_STAMPED_FORMATS + _STEADY_FORMATS):
            stamp = next((frame.pts for frame in container.decode(track)), None)
        else:
            stamp = next((packet.dts for packet in container.demux(track) if packet.size), None)
        origin = 0 if name.startswith(_TIMELINE_FORMATS) else (container.start_time or 0) / av.time_base
        return max(0.0, round(float((stamp or 0) * (track.time_base or 0)) - origin, 5))


class Recording:
    """What one pass over a file's packets tells. Headers aren't trusted for it: a browser writes none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        check_complete(path)
        stamps, keyframes, first, corrupt = [], [], None, False
        with open_video(path) as (container, track):
            track.codec_context.thread_count = 1
            container_name = container.format.name
            self._stamped = container_name.startswith(_STAMPED_FORMATS)
            for packet in container.demux(track):
                if first is None:
                    first = next(iter(packet.decode()), None)
                if not packet.size:
                    continue
                corrupt = packet.is_corrupt
                stamp = packet.pts if self._stamped else packet.dts
                if packet.is_keyframe and stamp is not None:
                    keyframes.append((stamp, stamp if packet.dts is None else packet.dts))
                if not packet.is_discard:  # cut off by an edit list
                    stamps.append(stamp)
            tick, aspect = float(track.time_base or 0), float(track.sample_aspect_ratio or 1)
            stated_fps = float(track.guessed_rate or track.average_rate or 0)
        if corrupt:
            raise InputError(f"{path} is truncated: its last frame is incomplete.")
        if first is None:
            raise InputError(f"{path} holds no frame that can be decoded.")

        if None in stamps or container_name in _STEADY_FORMATS:
            self._stamped, tick = False, 1 / (stated_fps or 25)
            self._stamps = np.arange(len(stamps))
        else:
            self._stamps = np.sort(np.array(stamps, np.int64))
        if self._stamped:  # a stream that was cut without re-encoding can begin with undecodable frames
            self._stamps = np.unique(self._stamps[self._stamps >= (first.pts or 0)])
        self._keyframes = np.array(keyframes, np.int64).reshape(-1, 2)  # shown at, decoded at
        self.times: NDArray[np.float64] = (self._stamps - self._stamps[0]) * tick
        self.fps = _usual_rate(self.times, stated_fps)
        self._orientation = Orientation.of(first)
        # An aspect within 1% of square is an encoder's rounding, not worth resampling every frame for.
        width = first.width if abs(aspect - 1) < 0.01 else max(1, round(first.width * aspect))
        self.size = self._orientation.turn((width, first.height))
        check_size(path, self.size)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

    def read(self, span: range, size: Size, threads: int) -> Iterator[tuple[float | None, Pixels]]:
        scaler, wanted = VideoReformatter(), span.start
        for number, frame in self._decode(span.start, threads):
            if number < wanted:
                continue
            if number > wanted or frame.is_corrupt:
                break
            yield float(self.times[number]), to_pixels(frame, self._orientation, size, scaler)
            wanted += 1
            if wanted == span.stop:
                return
        raise InputError(f"{self.path} is damaged or truncated at {self.times[wanted]:.2f} s.")

    def _decode(self, first: int, threads: int) -> Iterator[tuple[int, av.VideoFrame]]:
        """Numbered frames, from the keyframe before number `first`."""
        with open_video(self.path) as (container, track):
            track.codec_context.thread_type, track.codec_context.thread_count = "AUTO", threads
            earlier = self._keyframes[self._keyframes[:, 0] <= self._stamps[first]]
            if self._stamped and len(earlier) > 1:
                shown, decoded = earlier[-1].tolist()
                by_decoding_time = container.format.name in ("mpegts", "flv")
                container.seek(decoded if by_decoding_time else shown, stream=track)
            for number, frame in enumerate(container.decode(track)):
                if self._stamped:
                    number = int(np.searchsorted(self._stamps, frame.pts or 0, "right")) - 1
                yield number, frame


def _usual_rate(times: NDArray[np.float64], stated: float) -> float:
    """Frames a second, leaving out stalls and bursts. The header's exact figure, if it agrees."""
    gaps = np.diff(times)
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return stated or 25.0
    median = np.quantile(gaps, 0.5, method="lower")
    usual = gaps[abs(gaps - median) < 0.6 * median]
    measured = float(1 / usual.mean())
    rounding = 0.001 / usual.sum()  # of times kept in milliseconds
    return stated if abs(stated / measured - 1) < 0.0002 + rounding else round(measured, 4)
