"""Subtitles: SubRip (.srt) and WebVTT (.vtt)."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence

from isharah.core.records import Span

# SubRip has no escapes. An invisible word joiner keeps players from seeing a tag, a style or a time line.
_SUBRIP_MARKUP = re.compile(r"[<{\\]|--(?=>)|&(?=#?\w+;)")
_RIGHT_TO_LEFT = {"R", "AL"}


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
