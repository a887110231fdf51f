"""Sharing the tracker's work among the cores: a video to each, or the pieces of a lone long one."""

import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from isharah.core.errors import InputError
from isharah.core.files import write_file
from isharah.core.launch import own_cores
from isharah.core.layouts import ISHARAH86
from isharah.core.log import progress, track
from isharah.core.records import Poses, Video
from isharah.formats.pose import write_pose
from isharah.media.tracks import Track, Trail, joined

if TYPE_CHECKING:
    from isharah.media.tracker import Tracker

_SHORTEST_PIECE = 15  # seconds; a shorter one isn't worth starting a process for
_LEAD_IN = 1  # seconds that a piece shares with the one before, in which its tracker settles

_of_this_thread = threading.local()


def track_videos(
    videos: Mapping[str, Video],
    weights: Path | None = None,
    pose_files: Mapping[str, Path] = {},
    previews: Mapping[str, Path] = {},
) -> Iterator[tuple[str, Poses | InputError]]:
    """Yield each video's keypoints, or why it has none, in the order that they finish."""
    if not videos:
        return
    from joblib import Parallel, delayed

    from isharah.media.weights import fetch_weights

    folder = fetch_weights(weights)
    alone = len(videos) == 1  # then it runs in this process, and progress goes by frames
    jobs = (
        delayed(_track)(name, video, folder, pose_files.get(name), previews.get(name), alone)
        for name, video in videos.items()
    )
    pool = Parallel(min(own_cores(), len(videos)), return_as="generator_unordered", batch_size=1)
    yield from pool(jobs) if alone else track(pool(jobs), len(videos), "Extracting")


def source_note(pose_file: Path) -> Path:
    """Holds the digest of the video that a .pose came from, since phones give different videos one name."""
    return pose_file.with_name(f".{pose_file.stem}.source")


def _track(
    name: str, video: Video, weights: Path, pose_file: Path | None, preview: Path | None, alone: bool
) -> tuple[str, Poses | InputError]:
    from isharah.media.video import probe
    from isharah.media.writer import write_preview

    try:
        probed = probe(video)
        tracked = _track_on_all_cores(video, probed.frames or 1, weights) if alone else _tracker(weights).track(video)
        poses = Poses(tracked.keypoints, ISHARAH86, tracked.fps)
        if preview:
            write_preview(video, tracked, preview)
    except InputError as error:
        return name, error
    if pose_file:
        pose_file.unlink(missing_ok=True)  # in this order, no stop leaves it without its note, or with another's
        write_file(source_note(pose_file), str(probed.digest))
        write_pose(pose_file, poses, tracked.width, tracked.height)
    return name, poses


def _track_on_all_cores(video: Video, frames: int, weights: Path) -> Track:
    """If the pieces might follow different people, it is tracked again from end to end."""
    from isharah.media.video import pieces_of, rate_and_size

    fps, size = rate_and_size(video)
    count = min(own_cores(), int(frames / fps / _SHORTEST_PIECE)) if fps else 1
    if count > 1 and (trail := joined(_follow_pieces(pieces_of(video, count, _LEAD_IN), weights, frames / count))):
        return trail.as_track(fps, size)
    with progress("Extracting") as update:
        return _tracker(weights).track(video, lambda done: update(done / frames, ""))


def _follow_pieces(pieces: list[Video], weights: Path, frames_each: float) -> list[Trail]:
    """The first is followed in this process, and its progress stands for all."""
    from joblib import Parallel, delayed

    jobs = (delayed(_follow)(piece, weights) for piece in pieces[1:])
    others = Parallel(len(pieces), return_as="generator", batch_size=1)(jobs)
    with warnings.catch_warnings(), closing(others), progress("Extracting") as update:
        warnings.filterwarnings("ignore", module="joblib")  # that an error here has cancelled the others
        trails = [_follow(pieces[0], weights, lambda done: update(done / frames_each, "")), *others]
    offsets = [(piece.start or 0) - (pieces[0].start or 0) for piece in pieces]
    return [trail._replace(times=trail.times + offset) for trail, offset in zip(trails, offsets, strict=True)]


def _follow(video: Video, weights: Path, on_frame: Callable[[int], object] = int) -> Trail:
    return _tracker(weights).follow(video, on_frame)


def _tracker(weights: Path) -> "Tracker":
    """One for each thread, since it remembers the frames so far."""
    from isharah.media.tracker import Tracker

    trackers: dict[Path, Tracker] = vars(_of_this_thread).setdefault("trackers", {})
    if weights not in trackers:
        trackers[weights] = Tracker(weights)
    return trackers[weights]
