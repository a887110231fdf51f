"""Labelled spans, written for the tool that the file's suffix stands for."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import unknown
from isharah.core.files import write_file
from isharah.core.records import Span
from isharah.formats.elan import format_elan
from isharah.formats.losslesscut import format_project
from isharah.formats.subtitles import format_srt, format_vtt

TIMELINE_SUFFIXES = (".llc", ".eaf", ".srt", ".vtt")
CUT_AS = "cut_as"  # the tag that records a sentence's id and glosses as they were written


def write_timeline(path: Path, tiers: Mapping[str, Sequence[Span]], media: Path | None) -> None:
    """ELAN gets every tier, and the other formats the first.

    Spans with glosses on the tier "sentence" gain the tag `cut_as`, for `glossed_sentence`.
    """
    tiers = {name: [_stamped(span) for span in spans] if name == "sentence" else spans for name, spans in tiers.items()}
    first = next(iter(tiers.values()), ())
    match path.suffix.lower():
        case ".llc":
            text = format_project(first, media.name if media else None)
        case ".eaf":
            text = format_elan(tiers, media, path.parent)
        case ".srt":
            text = format_srt(first)
        case ".vtt":
            text = format_vtt(first)
        case _:
            raise unknown("output format", path.suffix, TIMELINE_SUFFIXES)
    write_file(path, text)


def glossed_sentence(span: Span) -> str:
    """The id that a span's glosses go with: its label, unless a person changed that and left them as they were."""
    stamp, ending = span.tags.get(CUT_AS, ""), f": {span.tags.get('gloss', '')}"
    return stamp.removesuffix(ending) if stamp.endswith(ending) else span.label


def _stamped(span: Span) -> Span:
    gloss = span.tags.get("gloss")
    return replace(span, tags={**span.tags, CUT_AS: f"{span.label}: {gloss}"}) if gloss else span
