"""Finding each sample's video: named in a table, or found by id in a folder or in zips of frames."""

import os
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.log import track
from isharah.core.records import Sample, Video
from isharah.core.text import clean
from isharah.datasets.importers.source import Media, Source, locate


def attach_videos(source: Source, root: Path | None) -> None:
    """Point the samples at their video, checked and measured. What fails goes to `source.problems`."""
    if root is not None and not root.exists():
        raise InputError(f"{root}: no such folder or zip.")
    named = any(media.video for media in source.media.values())
    if root is None and not named:
        return
    from isharah.media.stills import zip_clips
    from isharah.media.video import first_frame_time, probe

    by_id = _clips_under(root) if root and not named else {}
    zips: dict[Path, dict[str, Video]] = {}
    for sample in track(list(source.samples.values()), len(source.samples), "Checking videos"):
        media = source.media.get(sample.id) or Media(sample.id)
        try:
            if media.video:
                path = locate(media.video, root or source.folder).resolve()
                found = [Video(str(path))]
                if path.suffix.lower() == ".zip":
                    zips[path] = zips.get(path) or zip_clips(path)
                    if sample.id not in zips[path]:
                        raise InputError(f"{path} has no folder of frames named {sample.id}")
                    found = [zips[path][sample.id]]
            else:
                found = by_id.get(sample.id, [])
            if len(found) > 1:
                raise InputError(f"several clips have its name: {some(found)}")
            for video in found:
                if (media.start, media.end) != (None, None):  # which also cut any keypoints of this video
                    delay = first_frame_time(Path(video.path))
                    sample = _times_earlier(sample, delay - (media.start or 0))
                    media = source.media[sample.id] = _from_first_frame(media, Path(video.path), delay)
                is_frames = video.member is not None or Path(video.path).is_dir()
                segment = replace(video, start=media.start, end=media.end, fps=source.fps if is_frames else None)
                source.samples[sample.id] = replace(sample, video=probe(segment))
        except InputError as error:
            source.problems.append(f"{media.where}: {error}")
    if not source.problems and not any(sample.video for sample in source.samples.values()):
        raise InputError(
            f"{root} has no video or folder of frames named like an id, such as {some(source.samples, 1)}."
        )


def _from_first_frame(media: Media, video: Path, delay: float) -> Media:
    """People read times off a player, whose clock can start before the picture does."""
    if not delay:
        return media
    if media.end is not None and media.end <= delay:
        raise InputError(f"the span ends before the picture of {video} starts, at {delay:g} s")
    start, end = (None if time is None else round(max(0, time - delay), 6) for time in (media.start, media.end))
    return media._replace(start=start, end=end)


def _times_earlier(sample: Sample, lost: float) -> Sample:
    """A span that starts before the picture does has lost its first seconds."""
    if lost <= 0:
        return sample
    times = tuple((round(max(0, start - lost), 6), round(max(0, end - lost), 6)) for start, end in sample.times)
    return replace(sample, times=times)


def _clips_under(root: Path) -> dict[str, list[Video]]:
    from isharah.media.stills import is_frame_folder, zip_clips
    from isharah.media.video import VIDEO_SUFFIXES

    clips: dict[str, list[Video]] = {}
    root = root.resolve()
    for home, _, names in os.walk(root, followlinks=True) if root.is_dir() else [(str(root.parent), [], [root.name])]:
        folder = Path(home)
        files = [
            folder / name
            for name in sorted(names)
            if not name.startswith(".") and name.lower().endswith((".zip", *VIDEO_SUFFIXES))
        ]
        found = [(path.stem, Video(str(path))) for path in files if path.suffix.lower() != ".zip"]
        found += [clip for path in files if path.suffix.lower() == ".zip" for clip in zip_clips(path).items()]
        if root.is_dir() and is_frame_folder(folder):
            found.append((folder.name, Video(home)))
            if folder.name == "1":  # PHOENIX-2014 keeps frames in ID/1
                found.append((folder.parent.name, Video(home)))
        for name, video in found:
            clips.setdefault(clean(name), []).append(video)
    return clips
