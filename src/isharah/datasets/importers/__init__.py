"""From a table, annotation files or a known corpus to a dataset. No code past here asks where a sample came from."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, raise_all, some
from isharah.core.files import StrPath, atomic
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.text import clean, counted
from isharah.datasets.dataset import CONTENTS, Dataset
from isharah.datasets.importers import csl_daily, isharah, phoenix, table, timelines
from isharah.datasets.importers.columns import chosen_columns
from isharah.datasets.importers.poses import read_poses
from isharah.datasets.importers.replacing import carry_over
from isharah.datasets.importers.source import Source
from isharah.datasets.importers.tiers import Roles
from isharah.datasets.importers.videos import attach_videos
from isharah.formats.layout_file import find_layout
from isharah.formats.table import NoHeaderError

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
    columns: Mapping[str, str] | None = None,
    gloss_separator: str | None = None,
    tiers: str | Sequence[str] = (),
    sentence_tier: str | None = None,
    text_tier: str | None = None,
    sentences: StrPath | None = None,
    frame_numbers: bool = False,
    force: bool = False,
) -> Dataset:
    """Make the dataset folder `out`. If any row is bad, all bad rows are reported and nothing is made.

    `poses` are pickles of keypoints by id, and `media` is a folder or zip of clips named by id.
    `fps` is the frame rate of whatever doesn't state its own. `columns` gives a table's names for our columns,
    as in `{"gloss": "label"}`, and `gloss_separator` is what stands between a label's glosses.

    For ELAN and LosslessCut files, `media` is the recording or a folder that holds it, and `tiers` hold glosses.
    The annotations of `sentence_tier`, or else of `text_tier`, are the clips. `sentences` is a table of glosses
    and text by sentence id. With `frame_numbers`, a segment list counts frames at `fps`.
    """
    origin, out = Path(source), Path(out)
    poses = [poses] if isinstance(poses, str | os.PathLike) else poses
    refuse_overwrite(out, force, holding=CONTENTS, inputs=(origin, media, sentences, *poses))
    if fps is not None and not 0 < fps < math.inf:
        raise InputError(f"--fps must be above 0, not {fps}.")
    if frame_numbers and (fps is None or origin.is_dir() or origin.suffix.lower() in timelines.SUFFIXES):
        raise InputError("--frame-numbers is for a CSV or TSV segment list, and needs the frame rate in --fps.")
    if gloss_separator == "":
        raise InputError('--gloss-separator is empty. For a space, write " ".')
    gloss_tiers = [clean(name) for name in ([tiers] if isinstance(tiers, str) else tiers)]
    roles = Roles(gloss_tiers, sentence_tier and clean(sentence_tier), text_tier and clean(text_tier))
    listed = timelines.read_labels(Path(sentences)) if sentences else {}
    separator = gloss_separator and (clean(gloss_separator) or " ")
    options = timelines.Options(roles, listed, fps if frame_numbers else None, chosen_columns(columns or {}), separator)
    labels = _read(origin, Path(media) if media else None, options)
    labels.fps = fps or labels.fps
    labels.layout = find_layout(str(layout)) if layout else labels.layout
    if not labels.samples and not labels.problems:
        raise InputError(f"{origin} lists no clips.")
    _check_labelled(origin, labels)
    attach_videos(labels, labels.media_root)
    labels.language = language or labels.language
    with atomic(out) as draft:
        written = _write(labels, [Path(path) for path in poses], draft)
        raise_all(origin, labels.problems)
        carry_over(out, written)
    dataset = Dataset(out)
    bare = [each.id for each in dataset.samples.values() if not each.video and each.id not in dataset.keypoints]
    if 0 < len(bare) < len(dataset):
        log.warning(f"Found neither keypoints nor video for {counted(len(bare), 'clip')}: {some(bare)}.")
    return dataset


def _check_labelled(origin: Path, source: Source) -> None:
    """Clips to predict need no labels, but clips to train on do."""
    if source.label_hint and any(protocol.train for protocol in source.protocols.values()):
        source.problems.append(f"it has training clips, but no glosses or text. {source.label_hint}")
    elif source.label_hint:
        log.warning(f"{origin}: no clip has glosses or text. {source.label_hint}")


def _write(source: Source, pickles: Sequence[Path], folder: Path) -> Dataset:
    dataset = Dataset.create(folder, list(source.samples.values()), source.language)
    dataset.add_protocols({name: replace(each, imported=True) for name, each in source.protocols.items()})
    dataset.keypoints.add(read_poses(source, pickles))
    return dataset


def _read(path: Path, media: Path | None, options: timelines.Options) -> Source:
    try:
        source = _read_listed(path, options)
    except NoHeaderError as no_ids:
        if path.is_dir() or "id" in options.columns:
            raise
        try:
            return timelines.read(path, media, options)
        except NoHeaderError:
            raise InputError(
                f"{no_ids} If it has another name, add --column id=NAME. "
                "Nor is it a segment list, whose rows start with two times."
            ) from None
    if options.columns and (path.is_dir() or path.suffix.lower() == ".eaf"):
        raise InputError(f"{path}: --column is for a table or a segment list.")
    if source is None:
        return timelines.read(path, media, options)
    if options.roles.names or options.sentences or options.frame_rate:
        raise InputError(f"{path}: tiers, --sentences and --frame-numbers are for ELAN and LosslessCut files only.")
    if options.separator and path.is_dir():
        raise InputError(f"{path}: --gloss-separator is not for a known corpus.")
    source.media_root = media or source.media_root
    return source


def _read_listed(path: Path, options: timelines.Options) -> Source | None:
    """A table or a corpus, which list their clips by id. None for ELAN files and LosslessCut projects."""
    if not path.is_dir():
        return (
            None if path.suffix.lower() in timelines.SUFFIXES else table.read(path, options.columns, options.separator)
        )
    for read in _CORPORA.values():
        if source := read(path):
            return source
    if timelines.files_in(path):
        return None
    raise InputError(
        f"{path} is not laid out like {', '.join(_CORPORA)}, and holds no ELAN or LosslessCut files. "
        "For other clips, import a table that lists them."
    )
