"""Whether the videos that a dataset points at are still those that were imported."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from isharah.core.errors import InputError
from isharah.core.log import track
from isharah.core.records import Sample, Video
from isharah.core.stored import Stored, read_stored, write_stored
from isharah.datasets.dataset import Dataset
from isharah.media.file_identity import file_digest

MISSING = "does not exist. Put it back, or import the dataset again"
CHANGED = "has changed since it was imported. Put the original back, or import the dataset again"


class _Digests(Stored, frozen=True):
    """So that a video is read again only when its size or times change."""

    videos: dict[str, tuple[str, str]] = {}  # by path: its status when it was read, and its digest


def lost_videos(dataset: Dataset, samples: Iterable[Sample]) -> dict[str, str]:
    """MISSING or CHANGED, for each sample whose video is."""
    videos = {sample.id: sample.video for sample in samples if sample.video}
    if not videos:
        return {}
    file, known = dataset.path / "cache" / "videos.json", {}
    with suppress(OSError, InputError):
        known = read_stored(file, _Digests).videos
    recordings = {str(video): video for video in videos.values()}
    present = {name: status for name, video in recordings.items() if (status := _status(video))}
    if due := [name for name, status in present.items() if name not in known or known[name][0] != status]:
        known = known | {
            name: (present[name], _digest(recordings[name])) for name in track(due, len(due), "Checking videos")
        }
        with suppress(OSError):  # the dataset may be read-only
            write_stored(file, _Digests(known), indent=-1)
    return {
        name: CHANGED if str(video) in present else MISSING
        for name, video in videos.items()
        if str(video) not in present or (video.extent and known[str(video)][1] != video.extent.recording)
    }


def _status(video: Video) -> str | None:
    """None if it is gone. A folder's is that of all its files."""
    path = Path(video.path)
    try:
        statuses = [each.stat() for each in os.scandir(path)] if path.is_dir() else [path.stat()]
    except OSError:
        return None
    facts = sorted((each.st_size, each.st_mtime_ns, each.st_ctime_ns, each.st_ino) for each in statuses)
    return xxhash.xxh3_64_hexdigest(repr(facts).encode()) if facts else None


def _digest(video: Video) -> str:
    """As `probe` gives it, without scanning a recording's packets. Empty if it can't be read."""
    path = Path(video.path)
    with suppress(InputError, OSError):
        if video.member is None and path.is_file():
            return file_digest(path)
        from isharah.media.stills import open_stills

        return open_stills(video).digest
    return ""
