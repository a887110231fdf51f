"""A folder for each sign or sentence, named by its label, perhaps under train, val and test."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.text import clean, counted
from isharah.datasets.importers.clip_files import ClipFiles, find_clips
from isharah.datasets.importers.options import Options
from isharah.datasets.importers.separators import find_separator, split_label
from isharah.datasets.importers.source import SPLIT_NAMES, Media, Source
from isharah.datasets.protocols import from_splits
from isharah.formats.samples import OWN_COLUMNS, row_sample
from isharah.formats.subtitles import SUBTITLE_SUFFIXES
from isharah.formats.table import TABLE_SUFFIXES, read_table

_SKIPPED = "_"  # a level that says nothing
_NOT_LEVELS = OWN_COLUMNS - {"gloss", "text", "signer", "sentence", "split"}
_NOT_LABELS = frozenset(("clips", "data", "features", "frames", "keypoints", "landmarks", "poses", "videos"))
_TABLE_KEYS = ("id", "path", "video", "pose", "file", "filename", "video_id", "sentence_name")


def read(folder: Path, options: Options) -> Source | None:
    """Ids are paths without a suffix, as in train/car/0. None if no subfolder holds a clip."""
    others: list[str] = []
    found = list(find_clips(folder, others))
    clips = [clip for clip in found if clip.folders]
    if not clips:
        return None
    if not options.folders:
        _refuse_other_labels(folder, others, options)
    options.allow(folder, "folders of clips", "--folders", "--gloss-separator")
    levels = options.folders or _levels(folder, clips, options)
    if wrong := [name for name in levels if name in _NOT_LEVELS or (name != _SKIPPED and levels.count(name) > 1)]:
        raise InputError(
            f"--folders can't take '{wrong[0]}' there. Name each level once: gloss, text, signer, sentence, split, "
            f"an attribute, or {_SKIPPED} for nothing."
        )
    if loose := [clip.name for clip in found if not clip.folders]:
        log.warning(f"{folder}: left out, since no folder gives them a label: {some(loose)}.")
    if others:
        log.info(f"{folder}: passing over {counted(len(others), 'file')} of other kinds: {some(others, 3)}.")
    return _source(folder, clips, levels, options.separator)


def _source(folder: Path, clips: Sequence[ClipFiles], levels: Sequence[str], separator: str | None) -> Source:
    source, splits = Source(folder), defaultdict(list)
    by_folder = defaultdict(list)
    for clip in clips:
        by_folder[clip.folders].append(clip)
    rows = {
        names: {level: clean(name) for level, name in zip(levels, names, strict=False) if level != _SKIPPED}
        for names in by_folder
    }
    labels = [row.get("gloss", "") for row in rows.values()]
    if not separator:
        separator = find_separator(labels, folder)
        if separator == " " and (spaced := [label for label in labels if " " in label]):
            log.warning(
                f"{folder}: taking spaces to separate glosses, as in '{spaced[0]}'. "
                "If each folder is one sign, add --gloss-separator /."
            )
    for names, row in rows.items():
        home, split = "/".join(names), SPLIT_NAMES.get(row.get("split", "").lower())
        is_unlabelled_test = len(names) == 1 and split in ("dev", "test")
        if len(names) != len(levels) and not is_unlabelled_test:
            source.problems.append(f"{home}: it holds clips, which should be in folders of {'/'.join(levels)}")
        elif "split" in row and not split:
            source.problems.append(f"{home}: the split '{row['split']}' is not train, dev or test")
        else:
            labelled = replace(row_sample("", row), gloss=split_label(row.get("gloss", ""), separator))
            for clip in by_folder[names]:
                sample_id = clean(f"{home}/{clip.name}")
                if sample_id.encode(errors="replace").decode() != sample_id:
                    source.problems.append(f"{os.fsencode(sample_id)!r}: its name is not Unicode; rename it")
                elif sample_id in source.samples:
                    source.problems.append(f"{home}/{clip.name}: another clip has its name; rename one")
                else:
                    source.samples[sample_id] = sample = replace(labelled, id=sample_id)
                    source.media[sample_id] = Media(sample_id, clip.video, clip.pose)
                    splits[split or ""].append(sample)
    if "split" in levels:
        source.protocols["default"] = from_splits(splits)
    return source


def _levels(folder: Path, clips: Sequence[ClipFiles], options: Options) -> Sequence[str]:
    """TRAIN and TEST are signs too, so a level holds splits only if it holds nothing else."""
    homes = list(dict.fromkeys(clip.folders for clip in clips))
    depth = max(map(len, homes))
    names = [{clean(home[at]).lower() for home in homes if at < len(home)} for at in range(depth)]
    kinds = ["split" if each <= SPLIT_NAMES.keys() else _SKIPPED if each <= _NOT_LABELS else "gloss" for each in names]
    is_even = kinds[0] == "split" or all(len(home) == depth for home in homes)
    has_twins = any(
        kind == _SKIPPED and len(each) > 1 for kind, each in zip(kinds, names, strict=True)
    )  # videos, poses
    if is_even and not has_twins and kinds.count("gloss") == 1 and kinds.count("split") < 2:
        labels = dict.fromkeys(home[kinds.index("gloss")] for home in homes if len(home) == depth)
        log.info(f"{folder}: taking folders' names for glosses: {some(labels)}. --folders chooses otherwise.")
        return kinds
    deepest = next(clip for clip in clips if len(clip.folders) == depth)
    example = "/".join((*deepest.folders, deepest.name))
    if not is_even:
        other = next(clip for clip in clips if len(clip.folders) < depth)
        raise InputError(
            f"{folder}: its clips lie at different depths, as {example} and {'/'.join((*other.folders, other.name))} "
            "do. Put each clip directly in its label's folder, or import a table that lists them."
        )
    last = max((at for at, kind in enumerate(kinds) if kind == "gloss"), default=depth - 1)
    guess = ["gloss" if at == last else _SKIPPED if kind == "gloss" else kind for at, kind in enumerate(kinds)]
    raise InputError(
        f"{folder}: can't tell which folder gives the label of {example}. Import a table that lists the clips, or say "
        f"what each level is named by: gloss, text, signer, split, or {_SKIPPED} for nothing. For example:"
        + options.command_with("--folders", "/".join(guess))
    )


def _refuse_other_labels(folder: Path, files: Sequence[str], options: Options) -> None:
    """Beside a table or subtitles, folders may well be named by something else."""
    listing = [name for name in files if name.lower().endswith(SUBTITLE_SUFFIXES)]
    for name in (name for name in files if "/" not in name and name.lower().endswith(TABLE_SUFFIXES)):
        with suppress(InputError):
            read_table(folder / name, _TABLE_KEYS, [])
            listing.append(name)
    if listing:
        raise InputError(
            f"{folder} holds both folders of clips and files of labels ({some(listing, 3)}). Import those files by "
            "name or, if the folders are named by their labels, run:" + options.command_with("--folders", "gloss")
        )
