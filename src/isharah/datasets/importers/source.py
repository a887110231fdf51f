"""What every importer hands over, and how a table's rows become samples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from isharah.core.layouts import Layout
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import clean, spelling_key
from isharah.datasets.dataset import Protocol
from isharah.formats.table import Table

OWN_COLUMNS = frozenset(("id", "gloss", "text", "signer", "sentence", "split", "video", "pose", "start", "end"))
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_AMOUNT = re.compile(r"[-+]?\d[\d.,:\u066b\u066c ]*%?")
# What spreadsheets and people call a row of totals, in the languages of the known corpora.
_TOTAL_NAMES = frozenset(
    spelling_key(name)
    for names in (
        ("total", "totals", "grand total", "sum"),
        ("المجموع", "الإجمالي"),
        ("summe", "gesamt", "ergebnis"),
        ("合计", "总计", "汇总"),
    )
    for name in names
)
_NOTE = re.compile(
    r"(?i)(#+|\*+|//) ?\D.* |#+ |[-=_*`~]{3,}$"  # a comment, or a rule
    r"|(notes?|n\.?b\.?|comments?|todo|ملاحظة|ملاحظات|hinweis|注|备注) ?[:\uff1a]"
)


class Media(NamedTuple):
    """The files that a source names for a sample, not yet checked."""

    where: str  # the row, for messages
    video: str | None = None
    pose: str | None = None
    start: float | None = None  # seconds
    end: float | None = None


@dataclass
class Source:
    """Labels as read from a table or a corpus's folder."""

    folder: Path  # what relative paths start from
    samples: dict[str, Sample] = field(default_factory=dict)
    protocols: dict[str, Protocol] = field(default_factory=dict)
    media: dict[str, Media] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    language: str | None = None
    layout: Layout | None = None
    fps: float | None = None
    media_root: Path | None = None  # where the corpus keeps clips named by id, if it has them
    label_hint: str | None = None  # where the labels may be, should none be found


def row_samples(table: Table, problems: list[str], label: str = "") -> dict[int, Sample]:
    """The sample of each row but totals and notes, by row number. Rows with a bad id go to `problems`."""
    samples: dict[int, Sample] = {}
    first_row: dict[str, int] = {}
    totals, notes = _totals_row(table), _note_rows(table)
    for number, row in table.rows.items():
        sample_id = row.get("id")
        if number == totals:
            log.warning(f"{table.source}: row {number} is taken for a row of totals, and left out.")
        elif notes.get(number):
            log.warning(f"{table.source}: row {number} ('{sample_id}') is taken for a note, and left out.")
        elif number in notes:
            problems.append(f"{label}row {number}: '{sample_id}' looks like a note; delete it, or give it a plain id")
        elif sample_id is None:
            problems.append(f"{label}row {number}: the id is empty")
        elif _ROUNDED.fullmatch(sample_id):
            problems.append(f"{label}row {number}: a spreadsheet rounded the id to {sample_id}; make the column text")
        elif first_row.setdefault(sample_id, number) != number:
            problems.append(f"{label}row {number}: the id '{sample_id}' is already in row {first_row[sample_id]}")
        else:
            samples[number] = row_sample(sample_id, row)
    return samples


def _totals_row(table: Table) -> int | None:
    """The last row's number, if it holds a word such as 'Total' in place of an id, and otherwise just numbers."""
    if len(table.rows) < 2:
        return None
    number = max(table.rows)
    cells = dict(table.rows[number])
    name = cells.pop("id" if "id" in cells else table.columns[0], "")
    is_named = spelling_key(name).rstrip(": ") in _TOTAL_NAMES
    return number if is_named and cells and all(map(_AMOUNT.fullmatch, cells.values())) else None


def _note_rows(table: Table) -> dict[int, bool]:
    """Rows that name no file and have a remark for an id, among ids of one word; and whether each is surely a note.

    It is sure if it starts like one, or lacks a cell that all the clips have. Otherwise only the last row is doubted.
    """
    rows = {number: row for number, row in table.rows.items() if "id" in row}
    wordy = {number: row for number, row in rows.items() if " " in row["id"] or _NOTE.match(row["id"])}
    plain = [row for number, row in rows.items() if number not in wordy] if wordy else []
    usual = set(table.columns).intersection(*plain)
    least_words = 2 if all(row["id"].isdecimal() for row in plain) else 3
    notes = {}
    for number, row in wordy.items():
        if "video" in row or "pose" in row:
            continue
        is_prose = len(plain) >= len(wordy) and len(row["id"].split()) >= least_words
        if _NOTE.match(row["id"]) or (is_prose and not usual <= row.keys()):
            notes[number] = True
        elif is_prose and number == next(reversed(rows)) and len(plain) > 1:
            notes[number] = False
    return notes if len(notes) < len(rows) else {}


def row_sample(sample_id: str, row: Mapping[str, str]) -> Sample:
    return Sample(
        sample_id,
        tuple(row.get("gloss", "").split()),
        row.get("text"),
        row.get("signer"),
        row.get("sentence"),
        attributes={column: cell for column, cell in row.items() if column not in OWN_COLUMNS},
    )


def renamed(table: Table, columns: Mapping[str, str]) -> Table:
    """A corpus's table under our column names. Columns that aren't listed are dropped."""
    rows = {
        number: {columns[name]: cell for name, cell in row.items() if name in columns}
        for number, row in table.rows.items()
    }
    return Table(table.source, [columns[name] for name in table.columns if name in columns], rows)


def locate(cell: str, folder: Path) -> Path:
    """The file that a cell names. The cell's text was cleaned, and the name on disk may not be."""
    path = folder / cell.replace("\\", "/")
    if path.exists():
        return path
    found = Path(path.anchor)
    for name in path.parts[bool(path.anchor) :]:
        alike = [] if (found / name).exists() else [each for each in found.glob("*") if clean(each.name) == name]
        found = alike[0] if len(alike) == 1 else found / name
    return found
