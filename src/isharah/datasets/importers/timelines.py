"""ELAN files, and LosslessCut's projects and segment lists."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from isharah.core.errors import InputError, raise_all, some, unknown
from isharah.core.log import log, track
from isharah.core.records import LABELS, Span
from isharah.core.text import clean
from isharah.datasets.importers.source import Media, Source, row_sample, row_samples
from isharah.datasets.importers.tiers import Labels, Roles, clips_of
from isharah.formats.elan import Annotations, Link, Tier, read_elan
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES
from isharah.formats.losslesscut import read_segments
from isharah.formats.table import read_table

SUFFIXES = (".eaf", ".llc")
_NAMES = "name"  # the tier that holds the names of LosslessCut's segments


class Options(NamedTuple):
    roles: Roles
    sentences: Labels
    frame_rate: float | None  # if a segment list counts frames


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("**/[!.]*") if path.suffix.lower() in SUFFIXES and path.is_file())


def read(origin: Path, media: Path | None, options: Options) -> Source:
    """Read one file, or a folder of them. Recordings are named by absolute path."""
    from isharah.datasets.importers.recordings import Recordings, recording_name  # loads the video decoder

    source = Source(origin if origin.is_dir() else origin.parent)
    files = _read_folder(origin) if origin.is_dir() else {origin: _read_file(origin, options.frame_rate)}
    if media and media.is_file() and len(files) > 1:
        raise InputError(f"{media} is one recording, but {origin} holds {len(files):,} files. Give --media a folder.")
    _check_names(origin, files, options.roles)
    recordings = Recordings(media)
    empty, unfound = [], []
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
        for number, clip in enumerate(clips, 1):
            sample_id = name if len(clips) == 1 else f"{name}_{number:03}"
            shifted = Span(clip.start + offset, clip.end + offset, clip.label, clip.tags)
            _add(source, sample_id, shifted, recording, f"{in_file}the clip at {clip.start:g} s")
    if media and len(unfound) == len(files):
        raise InputError(f"{media} has no recording named like {some(unfound, 1)}, or like one that it links.")
    if unfound and source.samples:
        log.info(f"Found no recording for {some(unfound)}, so the labels come alone. --media says where to look.")
    if empty and source.samples:
        log.warning(f"These files give no clips: {some(empty)}.")
    return source


def _add(source: Source, sample_id: str, clip: Span, recording: Path | None, where: str) -> None:
    if sample_id in source.samples:
        source.problems.append(f"{where}: its id '{sample_id}' is taken by {source.media[sample_id].where}")
    elif not 0 <= clip.start < clip.end:
        source.problems.append(f"{where}: it has no length, or starts before the recording")
    else:
        source.samples[sample_id] = row_sample(sample_id, clip.tags)
        file = str(recording.resolve()) if recording else None
        video, pose = (None, file) if recording and recording.suffix.lower() in KEYPOINT_SUFFIXES else (file, None)
        source.media[sample_id] = Media(where, video, pose, clip.start, clip.end if clip.end < math.inf else None)


def _read_folder(folder: Path) -> dict[Path, Annotations]:
    paths, files, problems = files_in(folder), {}, []
    for path in track(paths, len(paths), "Reading annotations"):
        try:
            files[path] = _read_file(path, None)
        except InputError as error:
            problems.append(str(error))
    raise_all(folder, problems)
    return files


def _read_file(path: Path, frame_rate: float | None) -> Annotations:
    if path.suffix.lower() == ".eaf":
        tiers, links = read_elan(path)
        return Annotations({clean(name): tier for name, tier in tiers.items()}, links)
    media, spans = read_segments(path, frame_rate)
    keys = dict.fromkeys(key for span in spans for key in span.tags)
    if path.suffix.lower() != ".llc":
        if keys.keys() & {"video", "pose", "split"}:
            raise InputError(f"{path} is a table of clips, and needs a column 'id'.")
        times = [time for span in spans for time in (span.start, span.end) if time < math.inf]
        if times and not frame_rate and all(time.is_integer() for time in times):
            log.warning(f"{path}: taking its whole numbers as seconds. If they count frames, add --frame-numbers.")
    tiers = {_NAMES: Tier(spans)}
    for key in keys:
        tagged = [Span(span.start, span.end, span.tags[key]) for span in spans if key in span.tags]
        tiers.setdefault(clean(key), Tier(tagged, _NAMES))
    return Annotations(tiers, [Link([media], 0.0)] if media else [])


def _with_defaults(roles: Roles, path: Path, tiers: Mapping[str, Tier]) -> Roles:
    """Fill the roles that the user left open with the tiers that `cut`, `align` and `predict` write."""
    if path.suffix.lower() != ".eaf":
        return roles._replace(sentence=roles.sentence or _NAMES)  # the tags gloss and text come with the spans
    gloss, sentence, text = (
        name if name in tiers and name not in roles.names else None for name in ("gloss", "sentence", "text")
    )
    if list(roles.gloss) == ["sentence"] and "sentence/gloss" in tiers:  # which holds ids, and the glosses below it
        return Roles((), "sentence", roles.text)
    return Roles(roles.gloss or ([gloss] if gloss else []), roles.sentence or sentence, roles.text or text)


def _check_names(origin: Path, files: Mapping[Path, Annotations], roles: Roles) -> None:
    """A tier may be missing from some of a folder's files, but not from all."""
    offered = Counter(name for file in files.values() for name in file.tiers)
    is_elan = all(path.suffix.lower() == ".eaf" for path in files)
    if is_elan and not roles.names and not offered.keys() & {"gloss", "sentence"}:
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
    table, problems = read_table(path), list[str]()
    table.require("gloss")
    rows = [table.rows[number] for number in row_samples(table, problems)]
    raise_all(path, problems)
    return {row["id"]: {key: row[key] for key in LABELS if key in row} for row in rows}
