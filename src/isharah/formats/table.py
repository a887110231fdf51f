"""Tables as spreadsheets save them: CSV, TSV, pipe-separated and xlsx."""

import csv
import io
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from isharah.core.errors import InputError, raise_all, some
from isharah.core.text import clean, decode

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # rows; titles and notes may stand above the header
_FORMULA = re.compile(r"'*[=+\-@]")  # how a cell starts if a spreadsheet would run it, or once did

_Lines = Iterator[tuple[int, list[str]]]  # row number, cells


class NoHeaderError(InputError):
    """No row names the key column, so the file may not be a table at all."""


@dataclass(frozen=True)
class Table:
    """Rows of cleaned text by lower-case column name. Empty cells are left out of a row."""

    source: str
    columns: list[str]
    rows: dict[int, dict[str, str]]  # by the row number that a spreadsheet shows

    def require(self, column: str) -> None:
        if column not in self.columns:
            raise InputError(f"{self.source} has no '{column}' column. It has: {some(self.columns, 10)}.")


def read_table(path: Path, keys: Collection[str] = ("id",)) -> Table:
    return parse_table(path.read_bytes(), str(path), keys)


def parse_table(content: bytes, source: str, keys: Collection[str] = ("id",)) -> Table:
    """Parse a table whose header is the first row that holds one of `keys`."""
    if not content.strip():
        raise InputError(f"{source} is empty.")
    if source.lower().endswith(WORKBOOK_SUFFIXES):
        readings = _sheets(content, source)
    else:
        text = decode(content, source)
        readings = [_delimited(text, delimiter, source) for delimiter in _DELIMITERS]
    found = [(header, lines) for lines in readings if (header := _find_header(lines, keys))]
    if not found:
        raise NoHeaderError(f"{source} has no header row with a column '{next(iter(keys))}'.")
    header, lines = max(found, key=lambda reading: sum(map(bool, reading[0])))
    columns = [name for name in header if name]
    problems = [f"the column '{name}' occurs twice" for name in set(columns) if columns.count(name) > 1]
    rows = {}
    for number, raw in lines:
        cells = [_unescape(clean(cell)) for cell in raw]
        if any(cells[len(header) :]):
            problems.append(f"row {number}: more cells than columns; put quotes round a cell that holds the separator")
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if any(name != cell.lower() for name, cell in row.items()):  # neither empty nor the header again
            rows[number] = row
    raise_all(source, problems)
    return Table(source, columns, rows)


def format_csv(rows: Iterable[Sequence[object]], *, verbatim: bool = False) -> str:
    """CSV text. Unless `verbatim`, a cell that looks like a formula gets an apostrophe, which we read past."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [f"'{cell}" if not verbatim and isinstance(cell, str) and _FORMULA.match(cell) else cell for cell in row]
        for row in rows
    )
    return text.getvalue()


def parse_seconds(cell: str) -> float:
    """Read 75.5, 75,5, 1:15.5 or 0:01:15.5."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        spellings = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise InputError(f"the time '{cell}' is ambiguous; write {spellings}")
    if not re.fullmatch(r"(\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?", cell):
        raise InputError(f"'{cell}' is not a time in seconds")
    return float(sum(float(field) * 60**at for at, field in enumerate(cell.replace(",", ".").split(":")[::-1])))


def _unescape(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _find_header(lines: _Lines, keys: Collection[str]) -> list[str] | None:
    """Consume `lines` up to and including the header."""
    try:
        for _, cells in islice(lines, _HEADER_WITHIN):
            names = [clean(cell).lower() for cell in cells]
            if any(name in keys for name in names):
                return names
    except InputError:  # quotes make no sense under this delimiter
        pass
    return None


def _delimited(text: str, delimiter: str, source: str) -> _Lines:
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": True, "strict": True}
    if delimiter in "\t|" and delimiter in text and '"' in text:
        try:
            deque(csv.reader(io.StringIO(text, newline=""), **dialect), maxlen=0)
        except csv.Error:  # such files are often written with no quoting, and a text may start with a quote
            dialect["quoting"] = csv.QUOTE_NONE
    reader = csv.reader(io.StringIO(text, newline=""), **dialect)
    number = 0
    try:
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except csv.Error as error:
        raise InputError(f"{source}: row {number + 1}: a quote is left open or a cell is too long ({error}).") from None


def _sheets(content: bytes, source: str) -> list[_Lines]:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names]
    except CalamineError as error:
        raise InputError(f"{source} is not a readable workbook: {error}.") from None
    return [_sheet_lines(sheet) for sheet in sheets]


def _sheet_lines(sheet: CalamineSheet) -> _Lines:
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():  # a cell merged downwards is in all its rows
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return enumerate(([_cell_text(cell) for cell in row] for row in rows), 1)


def _cell_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
