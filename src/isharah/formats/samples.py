"""A table's rows as samples, less any rows of totals and notes."""

import re
from collections.abc import Container, Iterable, Mapping

import numpy as np

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import counted, spelling_key
from isharah.formats.table import Table, parse_seconds

OWN_COLUMNS = frozenset(
    ("id", "gloss", "gloss_times", "text", "signer", "sentence", "split", "video", "pose", "start", "end")
)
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
    r"(?i)(#+|\*+|//) ?\D.* |#+ |[-=_*`~]{3,}$|```\w+$"  # a comment, a rule, or a code fence
    r"|(notes?|n\.?b\.?|comments?|todo|ملاحظة|ملاحظات|hinweis|注|备注) ?[:\uff1a]"
)


def row_samples(
    table: Table, problems: list[str], label: str = "", known_ids: Container[str] = ()
) -> dict[int, Sample]:
    """The sample of each row but totals and notes, by row number. Rows with a bad id go to `problems`.

    A row with one of `known_ids` is a clip, whatever it looks like.
    """
    samples: dict[int, Sample] = {}
    first_row: dict[str, int] = {}
    totals, notes = _totals_row(table), _note_rows(table)
    for number, row in table.rows.items():
        sample_id = row.get("id")
        if sample_id and sample_id in known_ids and first_row.setdefault(sample_id, number) == number:
            samples[number] = row_sample(sample_id, row)
        elif number == totals:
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


def row_sample(sample_id: str, row: Mapping[str, str]) -> Sample:
    return Sample(
        sample_id,
        tuple(row.get("gloss", "").split()),
        row.get("text"),
        row.get("signer"),
        row.get("sentence"),
        attributes={column: cell for column, cell in row.items() if column not in OWN_COLUMNS},
    )


def format_times(times: Iterable[tuple[float, float]]) -> str:
    """As in '0.0-0.5 0.75-1.0'. The decimal points keep a spreadsheet from seeing a date."""
    return " ".join("-".join(np.format_float_positional(time, trim="0") for time in pair) for pair in times)


def parse_times(cell: str, glosses: int) -> tuple[tuple[float, float], ...]:
    pairs = [pair.split("-") for pair in re.sub(" ?[-\u2013] ?", "-", cell).split()]
    if len(pairs) != glosses or any(len(pair) != 2 for pair in pairs):
        raise InputError(f"gloss_times needs one START-END for each gloss, and the row has {counted(glosses, 'gloss')}")
    times = tuple((parse_seconds(start), parse_seconds(end)) for start, end in pairs)
    if any(end < start for start, end in times):
        raise InputError(f"a gloss ends before it starts in '{cell}'")
    return times


def renamed(table: Table, columns: Mapping[str, str]) -> Table:
    """A corpus's table under our column names. Columns that aren't listed are dropped."""
    rows = {
        number: {columns[name]: cell for name, cell in row.items() if name in columns}
        for number, row in table.rows.items()
    }
    return Table(table.source, [columns[name] for name in table.columns if name in columns], rows)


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
