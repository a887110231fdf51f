"""Subtitles: SubRip (.srt) and WebVTT (.vtt), and for reading YouTube's .sbv too."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from isharah.core.errors import InputError, raise_all
from isharah.core.records import Span
from isharah.core.text import clean, decode

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".sbv")

# How a file of each format starts. Subtitles often get another's suffix, or .txt.
_OPENINGS = {
    "vtt": re.compile(r"WEBVTT\b"),
    "srt": re.compile(r"(\d+\s*\n)? *\d+:[\d:,.]+ *-->"),
    "sbv": re.compile(r"\d+:\d+:\d+\.\d+,\d+:"),
}
_SUBRIP_STYLE = re.compile(r"\{\\[^{}]*\}|</?s>")  # which players obey, and the library takes for text

# SubRip has no escapes. An invisible word joiner keeps players from seeing a tag, a style or a time line.
_SUBRIP_MARKUP = re.compile(r"[<{\\]|--(?=>)|&(?=#?\w+;)")
_RIGHT_TO_LEFT = {"R", "AL"}


def read_subtitles(path: Path) -> list[Span]:
    return parse_subtitles(decode(path.read_bytes(), path), str(path))


def subtitle_format(text: str) -> str | None:
    text = text.lstrip().replace("\r", "\n")
    return next((name for name, opening in _OPENINGS.items() if opening.match(text)), None)


def parse_subtitles(text: str, source: str) -> list[Span]:
    """The cues in order of their starts. A label is a cue's words on one line, without markup."""
    import webvtt

    if not (kind := subtitle_format(text)):
        raise InputError(f"{source} doesn't start as subtitles do, with WEBVTT or with a cue's number and times.")
    if kind == "srt":
        text = _SUBRIP_STYLE.sub("", text)
    try:
        parsed = webvtt.from_string(text.lstrip() if kind == "vtt" else text, format=kind)
    except webvtt.WebVTTError as error:
        raise InputError(f"{source} can't be read as {kind.upper()} subtitles: {error}.") from None
    spans = [
        Span(cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000, clean(cue.text))
        for cue in parsed.captions
    ]
    backwards = [f"cue {at} ends before it starts" for at, span in enumerate(spans, 1) if span.end < span.start]
    raise_all(source, [*map(str, parsed.parse_issues), *backwards])
    return sorted(spans, key=lambda span: span.start)


def format_srt(spans: Sequence[Span]) -> str:
    return _cues(spans, ",", lambda line: _directed(_SUBRIP_MARKUP.sub("\\g<0>\u2060", line)))


def format_vtt(spans: Sequence[Span]) -> str:
    return "WEBVTT\n\n" + _cues(spans, ".", lambda line: html.escape(line, quote=False))


def milliseconds(span: Span) -> tuple[int, int]:
    """The start and end, at least one apart: players and ELAN drop what has no length."""
    start = max(0, round(span.start * 1000))
    return start, max(start + 1, round(span.end * 1000))


def _cues(spans: Sequence[Span], decimal_mark: str, escape: Callable[[str], str]) -> str:
    cues: list[str] = []
    for span in sorted(spans, key=lambda span: span.start):
        # A blank line would end the cue, and a null the file.
        if lines := [escape(line) for line in map(str.strip, span.label.replace("\0", "").splitlines()) if line]:
            start, end = (_clock(time, decimal_mark) for time in milliseconds(span))
            cues.append("\n".join([str(len(cues) + 1), f"{start} --> {end}", *lines, "\n"]))
    return "".join(cues)


def _clock(time: int, decimal_mark: str) -> str:
    return f"{time // 3_600_000:02}:{time // 60_000 % 60:02}:{time // 1000 % 60:02}{decimal_mark}{time % 1000:03}"


def _directed(line: str) -> str:
    """SubRip players lay lines out from the left, which misplaces punctuation and Latin words in Arabic."""
    classes = [unicodedata.bidirectional(letter) for letter in line]
    first = next((each for each in classes if each in {"L", *_RIGHT_TO_LEFT}), "L")
    is_mixed = not set(classes) <= {"WS", "NSM", *_RIGHT_TO_LEFT}
    return f"\u202b{line}\u202c" if first != "L" and is_mixed else line
