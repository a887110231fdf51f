"""LosslessCut's projects (.llc) and segment lists (CSV and TSV)."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import json5
import msgspec

from isharah.core.errors import InputError, raise_all, some
from isharah.core.log import log
from isharah.core.records import Span
from isharah.core.text import clean, decode
from isharah.formats.table import WORKBOOK_SUFFIXES, NoHeaderError, Table, parse_seconds, parse_table

_EDGES = ("start", "end")
_TIME = r'"?(?:[\d:.,]{0,30}(?:[eE][-+]?\d+)?|undefined)"?'


class Segments(NamedTuple):
    media: str | None  # the recording's file name, which only a project holds
    spans: list[Span]  # in order of time; one that runs to the end of the recording ends at infinity


class _Segment(msgspec.Struct, omit_defaults=True, kw_only=True):
    start: float | None = None
    end: float | None = None
    name: str
    tags: dict[str, Any] | None = None  # old projects hold numbers too


class _Project(msgspec.Struct, omit_defaults=True, kw_only=True, rename="camel"):
    version: Literal[1, 2]
    media_file_name: str | None = None
    cut_segments: list[_Segment]


def read_segments(path: Path, fps: float | None = None) -> Segments:
    """Markers, which are points in time, are left out. With `fps`, a list's times are frame numbers."""
    problems: list[str] = []
    if path.suffix.lower() == ".llc":
        project = _read_project(path)
        media, has_markers = project.media_file_name, project.version > 1
        segments = {f"segment {number}": each for number, each in enumerate(project.cut_segments, 1)}
    else:
        media, (segments, has_markers) = None, _read_list(path, fps, problems)
    spans, markers = [], []
    for where, segment in segments.items():
        start, end = segment.start or 0.0, math.inf if segment.end is None else segment.end
        if segment.end is None and has_markers:
            markers.append(where)
        elif not 0 <= start < end:
            problems.append(f"{where}: the end ({end:g} s) must be after the start ({start:g} s), and that 0 or more")
        else:
            tags = {key: str(value) for key, value in (segment.tags or {}).items() if value is not None}
            spans.append(Span(start, end, segment.name, tags))
    raise_all(path, problems)
    if markers:
        log.warning(f"{path}: left out as markers, which have no end: {some(markers)}.")
    return Segments(media, sorted(spans, key=lambda span: (span.start, span.end)))


def format_project(spans: Sequence[Span], media: str | None) -> str:
    """A project as plain JSON, which is valid JSON5. `media` is the recording's file name."""
    segments = [
        _Segment(
            start=float(span.start),
            end=float(span.end) if span.end < math.inf else None,
            name=span.label,
            tags=span.tags or None,
        )
        for span in spans
    ]
    has_open_end = any(segment.end is None for segment in segments)  # which version 2 would take for a marker
    project = _Project(version=1 if has_open_end else 2, media_file_name=media, cut_segments=segments)
    return json.dumps(msgspec.to_builtins(project), ensure_ascii=False, indent=2) + "\n"


def _read_project(path: Path) -> _Project:
    text = decode(path.read_bytes(), path)
    try:
        try:
            content = json.loads(text)  # far faster, and enough for our own files
        except ValueError:
            content = json5.loads(text)
        return msgspec.convert(content, _Project)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = str(error).replace("<string>:", "line ")
        raise InputError(f"{path} is not a LosslessCut project of version 1 or 2: {cause}.") from None


def _read_list(path: Path, fps: float | None, problems: list[str]) -> tuple[dict[str, _Segment], bool]:
    """The segments by row, and whether the list is new enough for a missing end to mean a marker."""
    content = path.read_bytes()
    try:
        table = parse_table(content, str(path), _EDGES, problems)
    except NoHeaderError:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raise
        table = Table(str(path), [], {})
    has_header = set(_EDGES) <= set(table.columns)  # one of them alone may be a segment's name
    rows = table.rows if has_header else _headerless_rows(decode(content, path), path)
    name = "sentence" if has_header and "name" not in table.columns else "name"  # as `cut` calls it
    segments = {}
    for number, row in rows.items():
        try:
            cells = [row.pop(edge, "undefined") for edge in _EDGES]
            start, end = (None if cell == "undefined" else parse_seconds(cell) / (fps or 1) for cell in cells)
            segments[f"row {number}"] = _Segment(start=start, end=end, name=row.pop(name, ""), tags=row)
        except InputError as error:
            problems.append(f"row {number}: {error}")
    return segments, has_header


def _headerless_rows(text: str, path: Path) -> dict[int, dict[str, str]]:
    first = next((line.replace(" ", "") for line in text.splitlines() if line.strip(' \t,;"')), "")
    delimiter = next((mark for mark in "\t;," if re.match(f"{_TIME}{mark}{_TIME}({mark}|$)", first)), None)
    if delimiter is None:
        raise NoHeaderError(f"{path} is not a segment list: it has no 'Start,End' header, nor starts with two times.")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for number, cells in enumerate(reader, 1):
            columns = [*_EDGES, "name", *(f"tag{at}" for at in range(1, len(cells)))]
            rows[number] = {column: cell for column, cell in zip(columns, map(clean, cells), strict=False) if cell}
    except csv.Error as error:
        raise InputError(f"{path}: row {len(rows) + 1}: a quote is left open or misplaced ({error}).") from None
    return {number: row for number, row in rows.items() if row}
