"""Reading references and hypotheses in their usual file formats."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from isharah.core.errors import InputError, raise_all, some
from isharah.core.records import Sample, Span
from isharah.core.text import clean, decode, split_glosses
from isharah.formats import nist
from isharah.formats.isharah import with_isharah_fields
from isharah.formats.phoenix import PHOENIX_KEYS, from_phoenix, is_phoenix
from isharah.formats.predictions import parse_predictions
from isharah.formats.samples import row_samples
from isharah.formats.subtitles import SUBTITLE_SUFFIXES, parse_subtitles, subtitle_format
from isharah.formats.table import TABLE_SUFFIXES, NoHeaderError, parse_table
from isharah.formats.zips import unzip

_MOST_MEGABYTES = 256  # of a zip, unpacked
_MOST_WORDS = 5_000  # in a sentence; aligning two takes quadratic time and memory

# Timed formats that aren't read, and whose times and markup must not pass for words.
_TIMED_SUFFIXES = (".ass", ".ssa", ".sub", ".smi", ".sami", ".ttml", ".dfxp", ".lrc", ".eaf", ".llc", ".textgrid")
_MARKUP = re.compile(r"""\s*(<\?xml|<!doctype|<(tt|sami|html)\b|\[Script Info]|File type = |\{\s*"?\w+"?:)""", re.I)
_TIMED_LINE = re.compile(r"\s*(\d+ +)?([\[(]?\d+(:\d\d)+([.,]\d{2,}|:\d\d|[\])]|\s*$)|\{\d+\}\{|(\d+\.\d+\s+){2})")


@dataclass(frozen=True)
class Transcripts:
    source: str
    samples: list[Sample]
    has_ids: bool = True  # false for line-aligned text, whose ids are line numbers
    blank_is_unlabelled: bool = False  # where otherwise it is a stretch with no signs
    segments: list[nist.Segment] | None = None  # of an STM, which a CTM's words are assigned to
    cues: list[Span] | None = None  # of subtitles, one for each sample


def read_transcripts(path: Path, reference: Transcripts | None = None, label: str = "gloss") -> Transcripts:
    """A table with that column, a zip holding one, STM, CTM, TRN, our JSON, subtitles, or a sentence a line."""
    source, content = _unzipped(path) if path.suffix.lower() == ".zip" else (str(path), path.read_bytes())
    return _checked(_parse(content, source, reference, label))


def _parse(content: bytes, source: str, reference: Transcripts | None, label: str) -> Transcripts:
    suffix = Path(source).suffix.lower()
    if not content:
        raise InputError(f"{source} is empty.")
    if label == "text" and suffix in (".stm", ".ctm", ".trn"):
        raise InputError(f"{source} holds glosses. Text is scored from a table, or from a sentence a line.")
    if suffix == ".stm":
        segments = nist.parse_stm(decode(content, source), source)
        return Transcripts(source, nist.scored(segments), segments=segments)
    if suffix == ".ctm":
        samples = nist.parse_ctm(decode(content, source), source, reference.segments if reference else None)
        return Transcripts(source, samples)
    if suffix == ".trn":
        return Transcripts(source, nist.parse_trn(decode(content, source), source))
    if suffix in (".json", ".jsonl"):
        samples = parse_predictions(content, source)
        if label == "text" and all(sample.text is None for sample in samples):
            raise InputError(f"{source} holds no text, which only a translator gives. Score it without --text.")
        return Transcripts(source, samples)
    if suffix in (*SUBTITLE_SUFFIXES, *_TIMED_SUFFIXES):
        return _without_ids(decode(content, source), source, label)
    problems: list[str] = []
    try:
        table = parse_table(content, source, PHOENIX_KEYS, problems)
        if suffix not in TABLE_SUFFIXES and label not in table.columns and not is_phoenix(table):
            raise NoHeaderError(source)  # a line of text that starts with "name"
    except NoHeaderError:
        if suffix in TABLE_SUFFIXES:
            raise
        return _without_ids(decode(content, source), source, label)
    table = from_phoenix(table) if is_phoenix(table) else table
    table.require("id")
    table.require(label)
    samples = list(row_samples(table, problems).values())
    raise_all(source, problems)
    return Transcripts(source, with_isharah_fields(samples), blank_is_unlabelled=True)


def read_sentences(path: Path) -> list[str]:
    """Gloss strings: a table's 'gloss' column, or the lines of a text file."""
    content = path.read_bytes()
    try:
        sentences = [row.get("gloss", "") for row in parse_table(content, str(path), ("gloss",)).rows.values()]
    except NoHeaderError:
        if path.suffix.lower() in TABLE_SUFFIXES:
            raise
        sentences = [
            " ".join(sample.gloss) for sample in _without_ids(decode(content, path), str(path), "gloss").samples
        ]
    if not any(sentences):
        raise InputError(f"{path} lists no sentences.")
    return [sentence for sentence in sentences if sentence]


def numbered(sentences: Iterable[str], label: str) -> list[Sample]:
    """Samples whose ids count from 1, with the sentences as their glosses or as their text."""
    return [
        Sample(str(at), text=clean(sentence)) if label == "text" else Sample(str(at), split_glosses(sentence))
        for at, sentence in enumerate(sentences, 1)
    ]


def _without_ids(text: str, source: str, label: str) -> Transcripts:
    """Subtitles, or a sentence a line."""
    suffix = Path(source).suffix.lower()
    if suffix in SUBTITLE_SUFFIXES or subtitle_format(text):
        cues = parse_subtitles(text, source)
        return Transcripts(source, numbered((cue.label for cue in cues), label), has_ids=False, cues=cues)
    lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
    if any(all(separator in line for line in lines if line) for separator in "|\t") and any(lines):
        raise InputError(f"{source} looks like a table, but has no header row with 'id' and '{label}'.")
    timed = sum(bool(_TIMED_LINE.match(line)) for line in lines)
    if suffix in _TIMED_SUFFIXES or _MARKUP.match(text) or (timed > 1 and 4 * timed >= sum(map(bool, lines))):
        raise InputError(
            f"{source} holds times or markup, which are not words. "
            "Export it as SRT or VTT subtitles, or as one sentence a line with nothing else."
        )
    return Transcripts(source, numbered(lines, label), has_ids=False)


def _checked(transcripts: Transcripts) -> Transcripts:
    seen: set[str] = set()
    for sample in transcripts.samples:
        if sample.id in seen:
            raise InputError(f"{transcripts.source}: the id '{sample.id}' occurs twice.")
        if (words := max(len(sample.gloss), len((sample.text or "").split()))) > _MOST_WORDS:
            raise InputError(f"{transcripts.source}: '{sample.id}' has {words:,} words; the limit is {_MOST_WORDS:,}.")
        seen.add(sample.id)
    return transcripts


def _unzipped(path: Path) -> tuple[str, bytes]:
    members = unzip(path, path, _MOST_MEGABYTES)
    names = [name for name in members if not PurePosixPath(name).name.startswith(".")]
    if len(names) != 1:
        raise InputError(f"{path} should hold one file to score, but holds: {some(names) or 'nothing'}.")
    return f"{path}/{names[0]}", members[names[0]]
