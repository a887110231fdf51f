"""WLASL, as distributed."""

import re
from collections import defaultdict
from pathlib import Path

from isharah.core.errors import InputError
from isharah.core.records import Sample, Video
from isharah.core.text import clean
from isharah.datasets.importers.clip_files import ClipsByName
from isharah.datasets.importers.separators import one_gloss
from isharah.datasets.importers.source import SPLIT_NAMES, Media, Source
from isharah.datasets.protocols import from_splits
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.formats.wlasl import Instance, read_wlasl

_YOUTUBE = re.compile(r"youtu(?:\.be/|be\.com/.*?(?:v=|embed/))([\w-]{11})")


def read(path: Path, media: Path | None) -> Source:
    source, splits = Source(path.parent, fps=25), defaultdict(list)
    instances: dict[str, Instance] = {}
    for entry in read_wlasl(path):
        gloss = one_gloss(clean(entry.gloss))
        for instance in entry.instances:
            name, split = clean(str(instance.video_id)), SPLIT_NAMES.get(clean(instance.split or "").lower())
            where = f"video '{name}' of '{entry.gloss}'"
            if not name or name in instances:
                source.problems.append(f"{where}: its id is empty, or listed twice")
            elif instance.split and not split:
                source.problems.append(f"{where}: the split '{instance.split}' is not train, dev or test")
            elif instance.frame_start < 0 or not (
                instance.frame_end == -1 or instance.frame_end >= instance.frame_start
            ):
                source.problems.append(f"{where}: it has no frames from {instance.frame_start} to {instance.frame_end}")
            else:
                stated = {"signer": instance.signer_id, "source": instance.source, "variation": instance.variation_id}
                fields = {key: clean(str(value)) for key, value in stated.items() if value not in (None, "")}
                signer = fields.pop("signer", None)
                source.samples[name] = Sample(name, (gloss,) if gloss else (), signer=signer, attributes=fields)
                instances[name] = instance
                if split:
                    splits[split].append(source.samples[name])
    source.protocols = {"default": from_splits(splits)} if splits else {}
    if media:
        _add_media(source, instances, media)
    return source


def _add_media(source: Source, instances: dict[str, Instance], root: Path) -> None:
    """Files are named by video id or, as WLASL's downloader leaves them, by YouTube's id."""
    downloads = {name: found[1] for name, each in instances.items() if (found := _YOUTUBE.search(each.url or ""))}
    clips = ClipsByName(root, dict.fromkeys([*instances, *downloads.values()]))
    for name, instance in instances.items():
        where = f"video '{name}'"
        try:
            files = clips.get(name)
            media = Media(where, *(files if any(files) else clips.get(downloads.get(name, name))))
            if media.video or media.pose:
                source.media[name] = _with_span(media, instance)
        except InputError as error:
            source.problems.append(f"{where}: {error}")


def _with_span(media: Media, instance: Instance) -> Media:
    """WLASL's own preprocessing cuts the videos. One that is as long as its range, and ends before it, is cut."""
    from isharah.media.video import first_frame_time, probe

    first, last = max(instance.frame_start - 1, 0), instance.frame_end
    if not first and last == -1:
        return media
    if media.video:
        video = probe(Video(media.video))
        frames, fps, delay = video.frames or 0, video.fps, first_frame_time(Path(media.video))
    else:
        poses = read_keypoint_file(Path(media.pose or ""))
        frames, fps, delay = len(poses), poses.fps, 0.0
    counts = (frames, round(frames * instance.fps / (fps or instance.fps)))
    if any(count < last and abs(count - (last - first)) <= 1 for count in counts) or (not first and last in counts):
        return media
    return media._replace(start=delay + first / instance.fps, end=None if last == -1 else delay + last / instance.fps)
