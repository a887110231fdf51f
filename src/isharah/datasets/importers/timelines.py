"""ELAN files, subtitles, and LosslessCut's projects and segment lists."""

import math
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, raise_all, some, unknown
from isharah.core.log import log, track
from isharah.core.records import LABELS, Span
from isharah.core.text import clean
from isharah.datasets.importers.columns import Columns, with_own_names
from isharah.datasets.importers.options import Options
from isharah.datasets.importers.separators import find_separator, hold_sentences, one_gloss, split_label
from isharah.datasets.importers.source import Media, Source
from isharah.datasets.importers.tiers import Labels, Roles, clips_of
from isharah.formats.elan import Annotations, Link, Tier, read_elan
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES
from isharah.formats.losslesscut import read_segments
from isharah.formats.samples import row_sample, row_samples
from isharah.formats.subtitles import SUBTITLE_SUFFIXES, read_subtitles
from isharah.formats.table import Table, read_table

_PROJECTS = (".eaf", ".llc")
SUFFIXES = (*_PROJECTS, *SUBTITLE_SUFFIXES)
_NAMES = "name"  # the tier that holds the names of LosslessCut's segments, or the cues of subtitles
_LANGUAGE_TAG = re.compile(r"\.[a-z]{2,3}(-\w+)?")  # as in talk.en.srt
_FILE_COLUMN = re.compile(r"(video|pose|file|clip|media|recording|movie)[ _-]?(name|id|path|file)?|path|url")


class SeveralFilesError(InputError):
    """It has times, but is a table of clips that lacks ids."""


def files_in(folder: Path) -> list[Path]:
    """ELAN files and LosslessCut projects at any depth or, failing those, the subtitles directly in the folder."""
    found = (
        Path(home, name) for home, _, names in os.walk(folder) for name in names if name.lower().endswith(_PROJECTS)
    )
    subtitles = (path for path in folder.iterdir() if _is_subtitles(path))
    projects, captions = (
        sorted(path for path in each if path.name[0] != "." and path.is_file()) for each in (found, subtitles)
    )
    return projects or captions


def read(origin: Path, options: Options) -> Source:
    """Read one file, or a folder of them. Recordings are named by absolute path."""
    from isharah.datasets.importers.linked_media import (
        Recordings,  # loads the video decoder
        recording_name,
    )

    is_list = not origin.is_dir() and origin.suffix.lower() not in (".eaf", *SUBTITLE_SUFFIXES)
    usual = ("--media", "a tier", "--sentences", "--frame-numbers", "--gloss-separator")
    options.allow(origin, "annotations of a recording", *usual, *["--column"] * is_list)
    source, media = Source(origin if origin.is_dir() else origin.parent), options.media
    files = _read_folder(origin, options) if origin.is_dir() else {origin: _read_file(origin, options)}
    if media and media.is_file() and len(files) > 1:
        raise InputError(f"{media} is one recording, but {origin} holds {len(files):,} files. Give --media a folder.")
    _check_names(origin, files, options.roles)
    recordings = Recordings(media)
    empty, unfound, annotations = [], [], {}
    for path, (tiers, links) in files.items():
        clips = clips_of(path, tiers, _with_defaults(options.roles, path, tiers), options.sentences)
        recording, offset = recordings.find(path, links)
        if not clips:
            empty.append(path.name)
        if not recording:
            unfound.append(path.name)
        relative = path.relative_to(source.folder)
        name = clean("_".join([*relative.parts[:-1], recording_name(path)]))
        in_file = f"{relative}: " if origin.is_dir() else ""
        for number, (clip, own, times) in enumerate(clips, 1):
            sample_id = name if len(clips) == 1 else f"{name}_{number:03}"
            annotations[sample_id] = own
            shifted = Span(clip.start + offset, clip.end + offset, clip.label, clip.tags)
            _add(source, sample_id, shifted, recording, f"{in_file}the clip at {clip.start:g} s", times)
    if media and len(unfound) == len(files):
        raise InputError(f"{media} has no recording named like {some(unfound, 1)}, or like one that it links.")
    if unfound and source.samples:
        log.info(f"Found no recording for {some(unfound)}, so the labels come alone. --media says where to look.")
    if empty and source.samples:
        log.warning(f"These files give no clips: {some(empty)}.")
    _separate_glosses(source, annotations, options.separator, origin)
    if not any(sample.gloss or sample.text for sample in source.samples.values()):
        advice = "If a tier holds them, name it with --tier or --text-tier. For sentence ids, add --sentences."
        source.label_hint = advice + _listing(list(files.values()))
    return source


def _separate_glosses(source: Source, annotations: dict[str, list[str]], separator: str | None, origin: Path) -> None:
    """Unless told otherwise, a timed annotation is one gloss, and a label for a whole clip is a sentence of them."""
    labels = {name: annotations[name] or [" ".join(sample.gloss)] for name, sample in source.samples.items()}
    timed = {name: own for name in labels if (own := annotations[name])}
    if not separator and not hold_sentences(timed.values(), origin):
        mostly_alone = 2 * sum(len(own) == 1 for own in timed.values()) > len(timed)  # so marks may yet part them
        for name in (name for name, own in timed.items() if not mostly_alone or len(own) > 1 or " " in own[0]):
            source.samples[name] = replace(source.samples[name], gloss=tuple(map(one_gloss, labels.pop(name))))
    separator = separator or find_separator([label for own in labels.values() for label in own], origin)
    for name, own in labels.items():
        sample, parts = source.samples[name], [split_label(label, separator) for label in own]
        times = sample.times if all(len(part) == 1 for part in parts) else ()
        source.samples[name] = replace(sample, gloss=tuple(gloss for part in parts for gloss in part), times=times)


def _add(
    source: Source,
    sample_id: str,
    clip: Span,
    recording: Path | None,
    where: str,
    times: tuple[tuple[float, float], ...],
) -> None:
    if sample_id in source.samples:
        source.problems.append(f"{where}: its id '{sample_id}' is taken by {source.media[sample_id].where}")
    elif not 0 <= clip.start < clip.end:
        source.problems.append(f"{where}: it has no length, or starts before the recording")
    else:
        source.samples[sample_id] = replace(row_sample(sample_id, clip.tags), times=times)
        file = str(recording.resolve()) if recording else None
        video, pose = (None, file) if recording and recording.suffix.lower() in KEYPOINT_SUFFIXES else (file, None)
        source.media[sample_id] = Media(where, video, pose, clip.start, clip.end if clip.end < math.inf else None)


def _read_folder(folder: Path, options: Options) -> dict[Path, Annotations]:
    paths, files, problems = files_in(folder), {}, []
    for path in track(paths, len(paths), "Reading annotations"):
        try:
            files[path] = _read_file(path, options)
        except InputError as error:
            problems.append(str(error))
    raise_all(folder, problems)
    return files


def _read_file(path: Path, options: Options) -> Annotations:
    if path.suffix.lower() == ".eaf":
        tiers, links = read_elan(path)
        return Annotations({clean(name): tier for name, tier in tiers.items()}, links)
    if _is_subtitles(path):
        cues = [cue for cue in read_subtitles(path) if cue.label]
        names = [path.name, path.stem] if _LANGUAGE_TAG.fullmatch(Path(path.stem).suffix) else []
        return Annotations({_NAMES: Tier(cues)}, [Link(names, 0.0)] if names else [])
    media, spans = read_segments(path, options.frame_rate)
    if options.columns or not options.roles.names:
        spans = _with_own_tags(path, spans, options.columns)
    keys = dict.fromkeys(key for span in spans for key in span.tags)
    if path.suffix.lower() != ".llc":
        _refuse_several_files(path, spans)
        times = [time for span in spans for time in (span.start, span.end) if time < math.inf]
        if times and not options.frame_rate and all(time.is_integer() for time in times):
            log.warning(f"{path}: taking its whole numbers as seconds. If they count frames, add --frame-numbers.")
    tiers = {_NAMES: Tier(spans)}
    for key in keys:
        tagged = [Span(span.start, span.end, span.tags[key]) for span in spans if key in span.tags]
        tiers.setdefault(clean(key), Tier(tagged, _NAMES))
    return Annotations(tiers, [Link([media], 0.0)] if media else [])


def _is_subtitles(path: Path) -> bool:
    return path.suffix.lower() in SUBTITLE_SUFFIXES


def _with_own_tags(path: Path, spans: list[Span], columns: Columns) -> list[Span]:
    rows = {at: {clean(key).lower(): value for key, value in span.tags.items()} for at, span in enumerate(spans)}
    table = Table(str(path), list(dict.fromkeys(key for row in rows.values() for key in row)), rows)
    if (named := with_own_names(table, columns)) is table:
        return spans
    return [replace(span, tags=tags) for span, tags in zip(spans, named.rows.values(), strict=True)]


def _refuse_several_files(path: Path, spans: list[Span]) -> None:
    """A segment list is of one recording. A table of clips that lacks ids has times too."""
    from isharah.media.video import VIDEO_SUFFIXES

    rows = [{_NAMES: span.label, **span.tags} for span in spans]
    for column in dict.fromkeys(key for row in rows for key in row):
        cells = {row[column] for row in rows if row.get(column)}
        are_files = all(cell.lower().endswith((*VIDEO_SUFFIXES, *KEYPOINT_SUFFIXES)) for cell in cells)
        if column in ("video", "pose", "split") or (len(cells) > 1 and (are_files or _FILE_COLUMN.fullmatch(column))):
            raise SeveralFilesError(
                f"{path} is a table of clips, since it has '{column}' ({some(sorted(cells), 2)}), and needs a column "
                "'id'. Add one, or name it with --column id=NAME. Name the files with --column video=NAME or pose=NAME."
            )
    if len(spans) > 1 and 2 * sum(not span.start for span in spans) > len(spans):
        raise SeveralFilesError(
            f"{path}: most rows start at 0, so they seem to be separate files and not segments of one recording. "
            "A table of clips needs a column 'id'. Add one, or name it with --column id=NAME."
        )


def _with_defaults(roles: Roles, path: Path, tiers: Mapping[str, Tier]) -> Roles:
    """Fill the roles that the user left open with the tiers that `cut`, `align` and `predict` write."""
    if _is_subtitles(path) and not roles.names:
        return Roles(text=_NAMES)
    if path.suffix.lower() != ".eaf":
        return roles._replace(sentence=roles.sentence or _NAMES)  # the tags gloss and text come with the spans
    free = [name for name in sorted(tiers, reverse=True) if name not in roles.names]  # lower case first
    gloss, sentence, text = (
        next((name for name in free if name.lower() in usual), None)
        for usual in (("gloss", "glosses"), ("sentence",), ("text",))
    )
    if list(roles.gloss) == ["sentence"] and "sentence/gloss" in tiers:  # which holds ids, and the glosses below it
        return Roles((), "sentence", roles.text)
    return Roles(roles.gloss or ([gloss] if gloss else []), roles.sentence or sentence, roles.text or text)


def _check_names(origin: Path, files: Mapping[Path, Annotations], roles: Roles) -> None:
    """A tier may be missing from some of a folder's files, but not from all."""
    offered = Counter(name for file in files.values() for name in file.tiers)
    is_elan = all(path.suffix.lower() == ".eaf" for path in files)
    if is_elan and not roles.names and not {name.lower() for name in offered} & {"gloss", "glosses", "sentence"}:
        advice = "Name the glosses' tier with --tier, and the sentences' with --text-tier or --sentence-tier."
        raise InputError(f"{origin}: {advice}{_listing(list(files.values()))}")
    for name in roles.names:
        if not offered[name]:
            cause = str(unknown("tier", name, offered)).partition(" Choices:")[0]
            raise InputError(f"{origin}: {cause}{_listing(list(files.values()))}")
        if lacking := [path.name for path, file in files.items() if name not in file.tiers]:
            log.warning(f"The tier '{name}' is missing from {some(lacking)}.")


def _listing(files: Sequence[Annotations]) -> str:
    lines = []
    for name, parent in {name: tier.parent for file in files for name, tier in file.tiers.items()}.items():
        labels = [clean(span.label) for file in files if name in file.tiers for span in file.tiers[name].spans]
        examples = " | ".join([label[:30] for label in labels if label][:3])
        under = f", under '{parent}'" if parent else ""
        lines.append(f"\n  '{name}' ({len(labels):,}{under}) {examples}".rstrip())
    return " The tiers, with their numbers of annotations and the first few:" + ("".join(lines) or " none.")


def read_labels(path: Path) -> Labels:
    table, problems = with_own_names(read_table(path), {}), list[str]()
    table.require("gloss")
    rows = [table.rows[number] for number in row_samples(table, problems)]
    raise_all(path, problems)
    return {row["id"]: {key: row[key] for key in LABELS if key in row} for row in rows}
