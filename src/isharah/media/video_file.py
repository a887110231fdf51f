"""Video files: when each frame is shown, and decoding exactly those of a span."""

from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from isharah.core.errors import InputError
from isharah.media.containers import check_complete, open_video
from isharah.media.file_identity import file_digest, file_version
from isharah.media.pictures import Orientation, Pixels, Size, check_size, to_pixels

_PTS_FORMATS = ("mov", "matroska", "flv", "mpegts")  # every frame has a presentation timestamp (PTS)
_CONSTANT_RATE_FORMATS = ("mpeg", "mpegvideo")  # only some frames have one
_TIMELINE_FORMATS = ("mov", "matroska")  # players show these PTS as they are; others count from the first


def open_video_file(path: Path) -> "VideoFile":
    """Scanned once while the file stays the same, however many spans point into it."""
    return _cached(path, *file_version(path))


def player_offset(path: Path) -> float:
    """What a player's clock reads at the first frame, in seconds. Only the file's start is read."""
    return _cached_offset(path, *file_version(path))


@lru_cache(maxsize=1024)
def _cached(path: Path, *_version: int) -> "VideoFile":
    return VideoFile(path)


@lru_cache(maxsize=1024)
def _cached_offset(path: Path, *_version: int) -> float:
    with open_video(path) as (container, stream):
        stream.codec_context.thread_count = 1
        name = container.format.name
        if name.startswith(_PTS_FORMATS + _CONSTANT_RATE_FORMATS):
            timestamp = next((frame.pts for frame in container.decode(stream)), None)
        else:
            timestamp = next((packet.dts for packet in container.demux(stream) if packet.size), None)
        origin = 0 if name.startswith(_TIMELINE_FORMATS) else (container.start_time or 0) / av.time_base
        return max(0.0, round(float((timestamp or 0) * (stream.time_base or 0)) - origin, 5))


class VideoFile:
    """A frame index from one pass over a file's packets. Headers aren't trusted for it: a browser writes none."""

    def __init__(self, path: Path) -> None:
        self.path = path
        check_complete(path)
        timestamps, keyframes, first, corrupt = [], [], None, False
        with open_video(path) as (container, stream):
            stream.codec_context.thread_count = 1
            container_name = container.format.name
            self._has_pts = container_name.startswith(_PTS_FORMATS)
            for packet in container.demux(stream):
                if first is None:
                    first = next(iter(packet.decode()), None)
                if not packet.size:
                    continue
                corrupt = packet.is_corrupt
                timestamp = packet.pts if self._has_pts else packet.dts
                if packet.is_keyframe and timestamp is not None:
                    keyframes.append((timestamp, timestamp if packet.dts is None else packet.dts))
                if not packet.is_discard:  # cut off by an edit list
                    timestamps.append(timestamp)
            time_base, aspect = float(stream.time_base or 0), float(stream.sample_aspect_ratio or 1)
            stated_fps = float(stream.guessed_rate or stream.average_rate or 0)
        if corrupt:
            raise InputError(f"{path} is truncated: its last frame is incomplete.")
        if first is None:
            raise InputError(f"{path} holds no frame that can be decoded.")

        if None in timestamps or container_name in _CONSTANT_RATE_FORMATS:
            self._has_pts, time_base = False, 1 / (stated_fps or 25)
            self._timestamps = np.arange(len(timestamps))
        else:
            self._timestamps = np.sort(np.array(timestamps, np.int64))
        if self._has_pts:  # a stream that was cut without re-encoding can begin with undecodable frames
            self._timestamps = np.unique(self._timestamps[self._timestamps >= (first.pts or 0)])
        self._keyframes = np.array(keyframes, np.int64).reshape(-1, 2)  # PTS, DTS
        self.times: NDArray[np.float64] = (self._timestamps - self._timestamps[0]) * time_base
        self.fps = _nominal_fps(self.times, stated_fps)
        self._orientation = Orientation.of(first)
        # An aspect within 1% of square is an encoder's rounding, not worth resampling every frame for.
        width = first.width if abs(aspect - 1) < 0.01 else max(1, round(first.width * aspect))
        self.size = self._orientation.apply((width, first.height))
        check_size(path, self.size)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def digest(self) -> str:
        return file_digest(self.path)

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
        with open_video(self.path) as (container, stream):
            stream.codec_context.thread_type, stream.codec_context.thread_count = "AUTO", threads
            earlier = self._keyframes[self._keyframes[:, 0] <= self._timestamps[first]]
            if self._has_pts and len(earlier) > 1:
                pts, dts = earlier[-1].tolist()
                by_decoding_time = container.format.name in ("mpegts", "flv")
                container.seek(dts if by_decoding_time else pts, stream=stream)
            for number, frame in enumerate(container.decode(stream)):
                if self._has_pts:
                    number = int(np.searchsorted(self._timestamps, frame.pts or 0, "right")) - 1
                yield number, frame


def _nominal_fps(times: NDArray[np.float64], stated: float) -> float:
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
