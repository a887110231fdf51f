"""Video to keypoints, on every core and across machines."""

import os
from collections.abc import Sequence
from pathlib import Path

from isharah.core.errors import InputError, about
from isharah.core.files import StrPath, write_file
from isharah.core.launch import own_share
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Video
from isharah.datasets.dataset import Dataset, is_dataset, load_dataset
from isharah.datasets.extraction import Extraction, extract_samples, summarise_extraction
from isharah.datasets.keypoints import Entry, describe
from isharah.datasets.loose import loose_clips
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.formats.pose import write_pose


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


def source_note(pose_file: Path) -> Path:
    """Holds the digest of the video that a .pose came from, since phones give different videos one name."""
    return pose_file.with_name(f".{pose_file.stem}.source")


def _into_files(clips: dict[str, Path], out: Path, preview: bool, weights: Path | None, force: bool) -> Extraction:
    from isharah.media.tracker.pool import track_videos

    def lacking(suffix: str) -> dict[str, Path]:
        return {name: file for name in clips if not (file := out / f"{name}{suffix}").exists() or force}

    pose_files, previews = lacking(".pose"), lacking(".preview.mp4") if preview else {}
    due = {name: Video(str(path)) for name, path in clips.items() if name in pose_files or name in previews}
    entries, failed = {}, {}
    for name, result in track_videos(due, weights, previews):
        if isinstance(result, InputError):
            failed[name] = str(result)
        elif file := pose_files.get(name):
            file.unlink(missing_ok=True)  # in this order, no stop leaves it without its note, or with another's
            write_file(source_note(file), _digest(clips[name]))
            write_pose(file, result.poses, result.width, result.height)
            entries[name] = describe(result.keypoints, ISHARAH86, result.fps)
    for name in [name for name in clips if name not in entries and name not in failed]:
        try:
            entries[name] = _describe_kept(out / f"{name}.pose", clips[name])
        except InputError as error:
            failed[name] = f"{error}. Replace it with --force."
    return summarise_extraction(entries, ISHARAH86.hands, len(entries.keys() - due.keys()), failed)


def _describe_kept(pose_file: Path, video: Path) -> Entry:
    if source_note(pose_file).exists() and source_note(pose_file).read_text() != _digest(video):
        raise InputError(f"{pose_file} came from another video than {video}")
    poses = read_keypoint_file(pose_file)
    with about(pose_file):
        return describe(poses.as_layout(ISHARAH86), ISHARAH86, poses.fps)


def _digest(video: Path) -> str:
    from isharah.media.video import probe

    return str(probe(Video(str(video))).digest)
