"""Videos and keypoint files that are in no dataset."""

from collections.abc import Sequence
from pathlib import Path

from isharah.core.errors import InputError, some
from isharah.core.text import clean
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES, clip_ids, is_keypoint_clip
from isharah.formats.table import TABLE_SUFFIXES


def loose_clips(paths: Sequence[Path], *, keypoints_too: bool) -> dict[str, Path]:
    """Files and folders of frames by their ids, with other folders replaced by the clips in them.

    A Parquet file of several sequences is listed under the id of each.
    """
    clips: dict[str, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if path.suffix.lower() in TABLE_SUFFIXES:
            raise InputError(f"{path} is a table. Make it a dataset first, with `isharah import`.")
        if not (found := _clips_in(path, keypoints_too) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no clips, only: {some(each.name for each in path.iterdir()) or 'nothing'}.")
        for clip in found:
            for name in clip_ids(clip) or [_name(clip, path)]:
                if not clips.setdefault(name, clip).samefile(clip):
                    raise InputError(f"{clips[name]} and {clip} would both have the id '{name}'. Rename one.")
    return clips


def _name(clip: Path, root: Path) -> str:
    """MediaPipe's tutorials number each sign's folders of keypoints from 0, so those keep the sign's name too."""
    if not clip.is_dir():
        return clean(clip.stem)
    is_take = clip != root and clip.name.isdigit() and is_keypoint_clip(clip)
    return clean(
        "_".join((root.resolve().name, *clip.relative_to(root).parts)[-2:]) if is_take else clip.resolve().name
    )


def player_delay(media: Path | None) -> float:
    """Seconds that a player shows before a recording's first frame, which is where our own times start."""
    if media is None or media.suffix.lower() in KEYPOINT_SUFFIXES or not media.is_file():
        return 0
    from isharah.media.video import first_frame_time

    return first_frame_time(media)


def _clips_in(folder: Path, keypoints_too: bool) -> list[Path]:
    """A folder's videos and keypoint files, or else its frames as one clip; and the same of its subfolders."""
    if keypoints_too and is_keypoint_clip(folder):
        return [folder]
    inside = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    keypoints = [path for path in inside if keypoints_too and path.suffix.lower() in KEYPOINT_SUFFIXES]
    if len(keypoints) == len(inside) > 0:
        return keypoints
    from isharah.media.stills import is_frame_folder
    from isharah.media.video import VIDEO_SUFFIXES

    videos = [path for path in inside if path.suffix.lower() in VIDEO_SUFFIXES and not path.stem.endswith(".preview")]
    tracked = {path.stem for path in keypoints}
    files = sorted([*keypoints, *(path for path in videos if path.stem not in tracked)])
    own = [folder] if not files and is_frame_folder(folder) else files
    subfolders = (path for path in inside if path.is_dir() and not path.is_symlink() and path.name != "__MACOSX")
    return [*own, *(clip for path in subfolders for clip in _clips_in(path, keypoints_too))]
