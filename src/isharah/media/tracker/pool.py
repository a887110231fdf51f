"""Keypoint extraction with a pool of reusable trackers, on one core or on all."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from joblib import Parallel, delayed

from isharah.core.errors import InputError
from isharah.core.launch import own_cores
from isharah.core.log import progress, track
from isharah.core.records import Video
from isharah.media.tracker import Tracker
from isharah.media.tracker.weights import fetch_weights
from isharah.media.tracks import RawTrack, Track, stitched
from isharah.media.video import frame_count, rate_and_size, segments_of
from isharah.media.writer import write_preview

_SHORTEST_SEGMENT = 15  # seconds; a shorter one isn't worth starting a process for
_OVERLAP = 1  # seconds that a segment shares with the one before, to warm its tracker up


_idle: defaultdict[Path | None, list[Tracker]] = defaultdict(list)  # by weights


def track_video(video: Video, weights: Path | None = None, on_frame: Callable[[int], object] = int) -> Track:
    """On the calling thread. Any number of threads may call it at once."""
    with _borrowed(weights) as tracker:
        return tracker.track(video, on_frame)


def track_videos(
    videos: Mapping[str, Video], weights: Path | None = None, previews: Mapping[str, Path] = {}
) -> Iterator[tuple[str, Track | InputError]]:
    """Yield each video's track, or why it has none, in the order that they finish.

    Each core takes a video at a time, or a segment of a lone long one.
    """
    if not videos:
        return
    folder = fetch_weights(weights)
    alone = len(videos) == 1  # then it runs in this process, and progress goes by frames
    jobs = (delayed(_track)(name, video, folder, previews.get(name), alone) for name, video in videos.items())
    pool = Parallel(min(own_cores(), len(videos)), return_as="generator_unordered", batch_size=1)
    yield from pool(jobs) if alone else track(pool(jobs), len(videos), "Extracting")


def _track(name: str, video: Video, weights: Path, preview: Path | None, alone: bool) -> tuple[str, Track | InputError]:
    try:
        tracked = (_track_on_all_cores if alone else track_video)(video, weights)
        if preview:
            write_preview(video, tracked, preview)
    except InputError as error:
        return name, error
    return name, tracked


def _track_on_all_cores(video: Video, weights: Path) -> Track:
    """Track segments in parallel. If they may have tracked different people, track the whole video in one pass."""
    frames, (fps, size) = frame_count(video), rate_and_size(video)
    count = min(own_cores(), int(frames / fps / _SHORTEST_SEGMENT)) if fps else 1
    if count > 1 and (raw := stitched(_track_segments(segments_of(video, count, _OVERLAP), weights, frames / count))):
        return raw.as_track(fps, size)
    with progress("Extracting") as update:
        return track_video(video, weights, lambda done: update(done / frames, ""))


def _track_segments(segments: list[Video], weights: Path, frames_each: float) -> list[RawTrack]:
    """The first is tracked in this process, and the progress bar shows only that one."""
    jobs = (delayed(_raw_track)(segment, weights) for segment in segments[1:])
    others = Parallel(len(segments), return_as="generator", batch_size=1)(jobs)
    with warnings.catch_warnings(), closing(others), progress("Extracting") as update:
        warnings.filterwarnings("ignore", module="joblib")  # that an error here has cancelled the others
        raw_tracks = [_raw_track(segments[0], weights, lambda done: update(done / frames_each, "")), *others]
    offsets = [(segment.start or 0) - (segments[0].start or 0) for segment in segments]
    return [raw._replace(times=raw.times + offset) for raw, offset in zip(raw_tracks, offsets, strict=True)]


def _raw_track(video: Video, weights: Path, on_frame: Callable[[int], object] = int) -> RawTrack:
    with _borrowed(weights) as tracker:
        return tracker.raw_track(video, on_frame)


@contextmanager
def _borrowed(weights: Path | None) -> Iterator[Tracker]:
    """A tracker is stateful, so it serves one thread at a time."""
    try:
        tracker = _idle[weights].pop()
    except IndexError:
        tracker = Tracker(weights)
    try:
        yield tracker
    finally:
        _idle[weights].append(tracker)
