"""Video to keypoints, on every core and across machines."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

import msgspec

from isharah.core.errors import InputError, about, some
from isharah.core.files import StrPath
from isharah.core.launch import own_share
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses, Sample, Video
from isharah.core.text import clean
from isharah.datasets.dataset import Dataset, is_dataset, load_dataset
from isharah.datasets.keypoints import POOR_HANDS, Entry, describe
from isharah.datasets.originals import lost_videos
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES, read_keypoint_file
from isharah.formats.table import TABLE_SUFFIXES
from isharah.workflows.tracking import source_note, track_videos

_SAVE_SECONDS = 30  # the most work that a kill loses


class Extraction(msgspec.Struct, frozen=True):
    """How an extraction went. Shares are percentages of frames, over old and new clips alike."""

    clips: int
    kept: int  # were already extracted
    frames: int
    hands: dict[str, float]
    poor: dict[str, float]  # clips that seldom show a hand, with the share of frames that do
    failed: dict[str, str]  # the cause for each


def extract(
    inputs: StrPath | Dataset | Sequence[StrPath],
    out: StrPath | None = None,
    *,
    preview: bool = False,
    weights: StrPath | None = None,
    force: bool = False,
) -> Extraction:
    """Add keypoints to a dataset's videos, or write `out/STEM.pose` for loose ones.

    Work that is already done is kept, so the same call resumes. Under `torchrun` or `accelerate
    launch`, each process takes its own share. `weights` is a folder with the tracker's networks.
    """
    sources = [inputs] if isinstance(inputs, str | os.PathLike | Dataset) else list(inputs)
    if not sources:
        raise InputError("Name a dataset, or at least one video.")
    first, weights = sources[0], Path(weights) if weights else None
    if isinstance(first, Dataset) or (len(sources) == 1 and is_dataset(Path(first))):
        dataset = load_dataset(first)
        if not any(sample.video for sample in dataset.samples.values()):
            raise InputError(f"{dataset.path} has no video. Import it with a 'video' column or --media.")
        if force:
            raise InputError("A dataset's keypoints are only ever added to. To start again, import it with --force.")
        if out and not preview:
            raise InputError("A dataset keeps its own keypoints. With a dataset, --out is the folder for --preview.")
        previews = Path(out or dataset.path / "previews") if preview else None
        return extract_samples(dataset, own_share(list(dataset.samples.values())), previews, weights)
    if out is None:
        raise InputError("Name a folder for the .pose files with --out.")
    clips = loose_clips([Path(str(source)) for source in sources], keypoints_too=False)
    return _into_files(dict(own_share(list(clips.items()))), Path(out), preview, weights, force)


def loose_clips(paths: Sequence[Path], *, keypoints_too: bool) -> dict[str, Path]:
    """Files and folders of frames by their ids, with other folders replaced by the clips in them."""
    clips: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if path.suffix.lower() in TABLE_SUFFIXES:
            raise InputError(f"{path} is a table. Make it a dataset first, with `isharah import`.")
        if not (found := _clips_in(path, keypoints_too) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no clips, only: {some(each.name for each in path.iterdir()) or 'nothing'}.")
        for clip in found:
            name = clean(clip.resolve().name if clip.is_dir() else clip.stem)
            if not clips.setdefault(name, clip).samefile(clip):
                raise InputError(f"{clips[name]} and {clip} would both have the id '{name}'. Rename one.")
    return clips


def _check_source(pose_file: Path, video: Path) -> None:
    from isharah.media.video import probe

    if source_note(pose_file).exists() and source_note(pose_file).read_text() != probe(Video(str(video))).digest:
        raise InputError(f"{pose_file} came from another video than {video}")


def extract_samples(
    dataset: Dataset, samples: Sequence[Sample], folder: Path | None = None, weights: Path | None = None
) -> Extraction:
    """Track those of `samples` that lack keypoints. `folder` is for previews."""
    store, layout = dataset.keypoints, dataset.keypoints.layout or ISHARAH86
    lost = lost_videos(dataset, samples)
    failed = {name: f"Clip {name}: {dataset.samples[name].video} {fault}." for name, fault in lost.items()}
    videos = {sample.id: sample.video for sample in samples if sample.video and sample.id not in lost}
    files = {name: folder / f"{quote(name, safe=' ')}.preview.mp4" for name in videos} if folder else {}
    previews = {name: file for name, file in files.items() if not file.exists()}
    due = {name: video for name, video in videos.items() if name not in store or name in previews}
    unsaved, saved = [], time.monotonic()
    try:
        for name, result in track_videos(due, weights, previews=previews):
            if isinstance(result, InputError):
                failed[name] = str(result)
            elif name not in store:
                with about(f"The tracker's points can't join those in {dataset.path}"):
                    unsaved.append((name, Poses(result.as_layout(layout), layout, result.fps)))
            if time.monotonic() - saved > _SAVE_SECONDS:
                store.add(unsaved)
                unsaved, saved = [], time.monotonic()
    finally:
        store.add(unsaved)
    entries = {name: store[name] for name in videos if name in store}
    return _summary(entries, layout.hands, len(videos) - len(due), failed)


def _into_files(clips: dict[str, Path], out: Path, preview: bool, weights: Path | None, force: bool) -> Extraction:
    def lacking(suffix: str) -> dict[str, Path]:
        return {name: file for name in clips if not (file := out / f"{name}{suffix}").exists() or force}

    pose_files, previews = lacking(".pose"), lacking(".preview.mp4") if preview else {}
    due = {name: Video(str(path)) for name, path in clips.items() if name in pose_files or name in previews}
    results = track_videos(due, weights, pose_files, previews)
    failed = {name: str(result) for name, result in results if isinstance(result, InputError)}
    entries = {}
    for name in (name for name in clips if name not in failed):
        try:
            if name not in pose_files:
                _check_source(out / f"{name}.pose", clips[name])
            poses = read_keypoint_file(out / f"{name}.pose")
            with about(out / f"{name}.pose"):
                entries[name] = describe(poses.as_layout(ISHARAH86), ISHARAH86, poses.fps)
        except InputError as error:
            failed[name] = f"{error}. Replace it with --force."
    return _summary(entries, ISHARAH86.hands, len(entries.keys() - due.keys()), failed)


def _summary(entries: dict[str, Entry], hands: list[str], kept: int, failed: dict[str, str]) -> Extraction:
    frames = sum(entry.frames for entry in entries.values())
    shares = {
        hand: 100 * sum(entry.hands[at] * entry.frames for entry in entries.values()) / max(frames, 1)
        for at, hand in enumerate(hands)
    }
    poor = {name: 100 * entry.any_hand for name, entry in entries.items() if entry.any_hand < POOR_HANDS}
    return Extraction(len(entries), kept, frames, shares, poor, failed)


def _clips_in(folder: Path, keypoints_too: bool) -> list[Path]:
    """A folder's videos and keypoint files, or else its frames as one clip; and the same of its subfolders."""
    inside = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    keypoints = [path for path in inside if keypoints_too and path.suffix.lower() in KEYPOINT_SUFFIXES]
    if len(keypoints) == len(inside) > 0:
        return keypoints
    from isharah.media.video import VIDEO_SUFFIXES, is_frame_folder

    videos = [path for path in inside if path.suffix.lower() in VIDEO_SUFFIXES and not path.stem.endswith(".preview")]
    tracked = {path.stem for path in keypoints}
    files = sorted([*keypoints, *(path for path in videos if path.stem not in tracked)])
    own = [folder] if not files and is_frame_folder(folder) else files
    subfolders = (path for path in inside if path.is_dir() and not path.is_symlink() and path.name != "__MACOSX")
    return [*own, *(clip for path in subfolders for clip in _clips_in(path, keypoints_too))]
