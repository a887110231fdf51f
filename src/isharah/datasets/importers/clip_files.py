"""Finding the clips under a folder: videos, folders of frames, and keypoints."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from isharah.core.errors import InputError, some
from isharah.core.text import clean
from isharah.datasets.dataset import MARKER
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES, is_keypoint_clip


class ClipFiles(NamedTuple):
    """A video, keypoints, or both under one name. Paths are strings, of which 100,000 take little memory."""

    folders: tuple[str, ...]  # between the root and the clip
    name: str
    video: str | None
    pose: str | None


def find_clips(root: Path, others: list[str] | None = None) -> Iterator[ClipFiles]:
    """In order of name, but for hidden files and datasets. Files that are no clips are added to `others`."""
    if not root.is_dir():
        raise InputError(f"{root}: no such folder.")
    return _clips_in(root.resolve(), (), frozenset(), [] if others is None else others)


class ClipsByName:
    """The clips under a folder that have one of `names`, at any depth."""

    def __init__(self, root: Path, names: Collection[str]) -> None:
        self._found = defaultdict(list)
        for clip in find_clips(root):
            if (name := clean(clip.name)) in names:
                self._found[name].append(clip)
        if names and not self._found:
            raise InputError(f"{root} has no video or keypoints named like {some(names, 2)}.")

    def get(self, name: str) -> tuple[str | None, str | None]:
        """The video and the keypoints."""
        clips = self._found.get(name, [])
        videos, poses = [each.video for each in clips if each.video], [each.pose for each in clips if each.pose]
        for paths in (videos, poses):
            if len(paths) > 1:
                raise InputError(f"several clips have its name: {some(paths)}")
        return next(iter(videos), None), next(iter(poses), None)


def _clips_in(folder: Path, below: tuple[str, ...], above: frozenset[Path], others: list[str]) -> Iterator[ClipFiles]:
    from isharah.media.stills import is_frame_folder
    from isharah.media.video import VIDEO_SUFFIXES

    with os.scandir(folder) as entries:
        is_folder = {each.name: each.is_dir() for each in entries if each.name[0] != "." and each.name != "__MACOSX"}
    if below and MARKER in is_folder:
        return
    subfolders = sorted(name for name in is_folder if is_folder[name])
    videos, poses, rest = defaultdict(list), defaultdict(list), []
    for name in sorted(name for name in is_folder if not is_folder[name]):
        stem, _, suffix = name.rpartition(".")
        if stem and f".{suffix.lower()}" in VIDEO_SUFFIXES:
            videos[stem].append(name)
        elif stem and f".{suffix.lower()}" in KEYPOINT_SUFFIXES:
            poses[stem].append(name)
        else:
            rest.append(name)
    if below and not subfolders:
        has_keypoints = is_keypoint_clip(folder)
        has_frames = bool(rest) and (has_keypoints or not (videos or poses)) and is_frame_folder(folder)
        if has_keypoints or has_frames:
            path = str(folder)
            yield ClipFiles(below[:-1], below[-1], path if has_frames else None, path if has_keypoints else None)
            return
    prefix = f"{folder}{os.sep}"
    others.extend("/".join((*below, name)) for name in rest)
    for stem in sorted({*videos, *poses}):
        video, pose = videos.get(stem, []), poses.get(stem, [])
        if len(video) < 2 and len(pose) < 2:
            yield ClipFiles(below, stem, prefix + video[0] if video else None, prefix + pose[0] if pose else None)
        else:  # only their suffixes tell them apart
            yield from (ClipFiles(below, name, prefix + name, None) for name in video)
            yield from (ClipFiles(below, name, None, prefix + name) for name in pose)
    above |= {folder.resolve()} if subfolders else set()
    for name in subfolders:
        if not (folder / name).is_symlink() or (folder / name).resolve() not in above:
            yield from _clips_in(folder / name, (*below, name), above, others)
