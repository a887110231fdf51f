"""From a table or a known corpus's folder to a dataset. No code past here asks where a sample came from."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from isharah.core.errors import InputError, raise_all, some
from isharah.core.files import StrPath, atomic, refuse_overwrite
from isharah.core.log import log
from isharah.datasets.dataset import CONTENTS, Dataset
from isharah.datasets.importers import csl_daily, isharah, phoenix, table
from isharah.datasets.importers.poses import read_poses
from isharah.datasets.importers.source import Source
from isharah.datasets.importers.videos import attach_videos
from isharah.formats.layout_file import find_layout

# Each reads a folder, or returns None if the folder is not its corpus.
_CORPORA = {"Isharah": isharah.read, "PHOENIX": phoenix.read, "CSL-Daily": csl_daily.read}


def import_dataset(
    source: StrPath,
    out: StrPath,
    *,
    poses: StrPath | Sequence[StrPath] = (),
    media: StrPath | None = None,
    layout: StrPath | None = None,
    fps: float | None = None,
    language: str | None = None,
    force: bool = False,
) -> Dataset:
    """Make the dataset folder `out`. If any row is bad, all bad rows are reported and nothing is made.

    `poses` are pickles of keypoints by id, and `media` is a folder or zip of clips named by id.
    `fps` is the frame rate of whatever doesn't state its own.
    """
    origin, out = Path(source), Path(out)
    poses = [poses] if isinstance(poses, str | os.PathLike) else poses
    refuse_overwrite(out, force, holding=CONTENTS, inputs=(origin, media, *poses))
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps}.")
    labels = _read(origin)
    labels.fps = fps or labels.fps
    labels.layout = find_layout(str(layout)) if layout else labels.layout
    if not labels.samples and not labels.problems:
        raise InputError(f"{origin} lists no clips.")
    attach_videos(labels, Path(media) if media else labels.media_root)
    with atomic(out) as draft:
        dataset = Dataset.create(draft, list(labels.samples.values()), language or labels.language)
        dataset.add_protocols(labels.protocols)
        dataset.keypoints.add(read_poses(labels, [Path(path) for path in poses]))
        raise_all(origin, labels.problems)
    bare = [each.id for each in dataset.samples.values() if not each.video and each.id not in dataset.keypoints]
    if 0 < len(bare) < len(dataset):
        log.warning(f"{len(bare):,} clips have neither keypoints nor video: {some(bare)}.")
    return Dataset(out)


def _read(path: Path) -> Source:
    if not path.is_dir():
        return table.read(path)
    for read in _CORPORA.values():
        if source := read(path):
            return source
    raise InputError(
        f"{path} is not laid out like {', '.join(_CORPORA)}. For other clips, import a table that lists them."
    )
