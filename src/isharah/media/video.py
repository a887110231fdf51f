"""The one video reader: recordings, folders of frames and such folders in zips, all as upright RGB."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from threading import Event
from typing import NamedTuple

import msgspec
import numpy as np
import xxhash

from isharah.core.errors import InputError
from isharah.core.extents import Extent
from isharah.core.records import Video
from isharah.media.pictures import Pixels, Size, fit
from isharah.media.stills import Stills, is_frame_folder, open_stills, zip_clips
from isharah.media.video_file import VideoFile, open_video_file, player_offset

__all__ = [
    "VIDEO_SUFFIXES",
    "Frame",
    "first_frame_time",
    "frame_count",
    "is_frame_folder",
    "probe",
    "rate_and_size",
    "read_frames",
    "segments_of",
    "stopped_by",
    "zip_clips",
]

VIDEO_SUFFIXES = frozenset(
    {
        ".3gp",
        ".avi",
        ".flv",
        ".m2ts",
        ".m4v",
        ".mkv",
        ".mov",
        ".mp4",
        ".mpeg",
        ".mpg",
        ".mts",
        ".ts",
        ".webm",
        ".wmv",
    }
)

_ROUNDING = 0.0006  # seconds: tables and WebM both round times to the millisecond
_OVERRUN = 0.5  # seconds that a span may run past the last frame, as sound often does

_stop: ContextVar[Event | None] = ContextVar("stop", default=None)


class Frame(NamedTuple):
    time: float | None  # seconds from the span's start; None if the rate is unknown
    pixels: Pixels


def probe(video: Video) -> Video:
    """The same `Video` with its rate, frame count, upright size and digest. Decodes one frame at most."""
    source = _open(video)
    span = _span(video, source)
    width, height = source.size
    extent = Extent(source.digest, span.start, span.stop)
    digest = xxhash.xxh3_128_hexdigest(" ".join(map(str, extent)).encode())
    return msgspec.structs.replace(
        video, fps=source.fps, frames=len(span), width=width, height=height, digest=digest, extent=extent
    )


def rate_and_size(video: Video) -> tuple[float | None, Size]:
    """As `probe` gives them, without reading the content for a digest."""
    source = _open(video)
    return source.fps, source.size


def frame_count(video: Video) -> int:
    """As `probe` gives it, without reading the content for a digest."""
    return len(_span(video, _open(video)))


def first_frame_time(path: Path) -> float:
    """The seconds that a player shows at the first picture, from which a `Video`'s start and end count.

    It is 0 for most files and for folders or zips of frames, and more where the picture starts after the sound.
    """
    with _reading(Video(str(path))):
        return 0.0 if path.is_dir() or path.suffix.lower() == ".zip" else player_offset(_regular(path))


def segments_of(video: Video, count: int, overlap: float) -> list[Video]:
    """The span as `count` segments of equally many frames. Each but the first starts `overlap` seconds early."""
    source = _open(video)
    span, shared = _span(video, source), max(1, round(overlap * (source.fps or 0)))
    edges = [span.start + len(span) * at // count for at in range(1, count)]
    starts = [video.start, *(float(source.times[edge - shared]) for edge in edges)]
    ends = [*(float(source.times[edge]) for edge in edges), video.end]
    return [msgspec.structs.replace(video, start=start, end=end) for start, end in zip(starts, ends, strict=True)]


def read_frames(video: Video, *, max_side: int | None = None, threads: int = 1) -> Iterator[Frame]:
    """The frames of the span, one at a time and all of one size.

    `max_side` shrinks those whose longer side is longer. `threads` is for the decoder; 0 uses all cores.
    """
    source = _open(video)
    if video.extent and video.extent.recording != source.digest:
        raise InputError(f"{video} has changed since it was imported. Import it again.")
    for time, pixels in source.read(_span(video, source), fit(source.size, max_side), threads):
        if (stop := _stop.get()) and stop.is_set():
            raise CancelledError
        yield Frame(None if time is None else max(0.0, time - (video.start or 0.0)), pixels)


@contextmanager
def stopped_by(stop: Event) -> Iterator[None]:
    """Once `stop` is set, `read_frames` raises CancelledError in this block and in the tasks that it started."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def _open(video: Video) -> VideoFile | Stills:
    path = Path(video.path)
    with _reading(video):
        return open_stills(video) if video.member is not None or path.is_dir() else open_video_file(_regular(path))


def _regular(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path} is not a regular file." if path.exists() else f"{path} does not exist.")
    return path


@contextmanager
def _reading(video: Video) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{Path(video.path)} does not exist.") from None
    except OSError as error:
        raise InputError(f"{video} can't be read: {error.strerror or error}.") from None


def _span(video: Video, source: VideoFile | Stills) -> range:
    """The numbers of the frames with start <= time < end."""
    if video.start is None and video.end is None:
        return range(len(source))
    if source.fps is None:
        raise InputError(f"{video}: a start or end in seconds needs the frame rate. Give it with --fps.")
    duration = source.times[-1] + 1 / source.fps
    start, end = video.start or 0.0, duration if video.end is None else video.end
    span = f"the span {start:g} to {end:g} s"
    if not (0 <= start < duration and end <= duration + _OVERRUN):
        raise InputError(f"{video}: {span} is outside the recording, which lasts {duration:.2f} s.")
    first, stop = np.searchsorted(source.times, [start - _ROUNDING, end - _ROUNDING])
    if first >= stop:
        raise InputError(f"{video}: {span} holds no frame.")
    return range(first, stop)
