"""Tables as spreadsheets save them: CSV, TSV, pipe-separated and xlsx."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile, islice, tee
from pathlib import Path
from typing import Any

from isharah.core.errors import InputError, raise_all, some
from isharah.core.log import log
from isharah.core.text import clean, counted, decode
from isharah.formats.workbook import read_sheets

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
TABLE_SUFFIXES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 30  # rows; titles and notes may stand above the header
_LONGEST_LINE = 1_000_000  # characters
_FAILED_FORMULAS = frozenset(("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"))
# How a cell starts if a spreadsheet would run it, or would take it for a formula's failure.
_FORMULA = re.compile(rf"'*([=+\-@]|({'|'.join(map(re.escape, sorted(_FAILED_FORMULAS)))})$)")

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


def read_table(
    path: Path, keys: Collection[str] = ("id",), problems: list[str] | None = None, header: Sequence[str] = ()
) -> Table:
    return parse_table(path.read_bytes(), str(path), keys, problems, header)


def parse_table(
    content: bytes,
    source: str,
    keys: Collection[str] = ("id",),
    problems: list[str] | None = None,
    header: Sequence[str] = (),
) -> Table:
    """Parse a table whose header is the first row that holds one of `keys`, or that has none and is given one.

    Bad rows raise an error or, for a caller that has more to check, are left out and added to `problems`.
    """
    header, lines, delimiter = _open_bare(content, source, header) if header else _open(content, source, keys)
    columns = [name for name in header if name]
    raise_all(source, [f"the column '{name}' occurs twice" for name, count in Counter(columns).items() if count > 1])
    faults, rows, widths, nameless = {}, {}, [], 0
    read_cell = lru_cache(maxsize=1 << 14)(_read_cell)  # labels recur, and then share one string
    for number, raw in lines:
        cells = list(map(read_cell, raw))
        row = {name: cell for name, cell in zip(header, cells, strict=False) if name and cell}
        if any(cells[len(header) :]):
            faults[number] = "more cells than columns; put quotes round a cell that holds the separator"
        elif failed := not _FAILED_FORMULAS.isdisjoint(cells) and _FAILED_FORMULAS.intersection(map(clean, raw)):
            faults[number] = f"a formula failed and left {some(failed)}"
        elif delimiter and any("\n" in cell and _holds_rows(cell, delimiter, len(header)) for cell in raw):
            faults[number] = "a quote seems to be left open, so that one cell takes in the next rows"
        elif any(name != cell.lower() for name, cell in row.items()):  # neither empty nor the header again
            rows[number] = row
            widths.append(len(cells))
            nameless += len(row) < sum(map(bool, cells[not header[0] :]))  # a first such column is pandas' index
    ends_mid_line = delimiter and not content.rstrip(b"\0").endswith((b"\n", b"\r"))
    if ends_mid_line and set(widths[:-1]) == {len(header)} and widths[-1] < len(header):
        faults[rows.popitem()[0]] = "the file ends in the middle of this row"
    if nameless:
        log.warning(f"{source}: cells under no header are ignored, in {counted(nameless, 'row')}.")
    found = [f"row {number}: {fault}" for number, fault in faults.items()]
    if problems is None:
        raise_all(source, found)
    else:
        problems.extend(found)
    return Table(source, columns, rows)


def first_rows(path: Path) -> tuple[list[list[str]], str | None]:
    """A few rows of equal width, and their delimiter, to show someone a table whose header wasn't found."""
    samples = {name: _sample(lines) for name, lines in _readings(path.read_bytes(), str(path)).items()}
    tables = {}
    for name, rows in samples.items():
        widths = Counter(max(at for at, cell in enumerate(row, 1) if cell) for row in rows)
        width = max(widths, key=lambda width: (width > 1, widths[width], width), default=0)
        tables[name] = [row[:width] for row in rows if len(row) >= width and sum(map(bool, row)) >= min(width, 2)]
    best = max(
        tables, key=lambda name: (any(row[1:] for row in tables[name]), len(tables[name]), name != ","), default=""
    )
    return tables.get(best, []), None if path.suffix.lower() in WORKBOOK_SUFFIXES else best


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
    cell = cell.replace("\u066b", ".")  # the Arabic decimal separator
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        spellings = f"{cell.replace(',', '.')} or {cell.replace(',', '')}"
        raise InputError(f"the time '{cell}' is ambiguous; write {spellings}")
    if not re.fullmatch(r"(\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?", cell):
        raise InputError(f"'{cell}' is not a time in seconds")
    return float(sum(float(field) * 60**at for at, field in enumerate(cell.replace(",", ".").split(":")[::-1])))


def _open(content: bytes, source: str, keys: Collection[str]) -> tuple[list[str], _Lines, str | None]:
    """The header, the lines after it, and the delimiter, which a workbook doesn't have."""
    readings, is_workbook = _readings(content, source), source.lower().endswith(WORKBOOK_SUFFIXES)
    headers = {name: header for name, lines in readings.items() if (header := _find_header(lines, keys))}
    if not headers:
        raise NoHeaderError(f"{source} has no header row with a column '{next(iter(keys))}'.")
    if is_workbook and len(headers) > 1:
        raise InputError(f"{source} has several sheets that could be the table: {some(headers)}. Hide all but one.")
    widest = max(headers, key=lambda name: sum(map(bool, headers[name])))
    return headers[widest], readings[widest], None if is_workbook else widest


def _open_bare(content: bytes, source: str, header: Sequence[str]) -> tuple[list[str], _Lines, str | None]:
    """As `_open`, by the one delimiter or sheet that gives most of the first rows a cell for each column."""
    readings = {name: tee(lines) for name, lines in _readings(content, source).items()}
    samples, fitting = {name: _sample(ahead) for name, (ahead, _) in readings.items()}, {}
    for name, rows in samples.items():
        if 2 * (count := sum(len(row) >= len(header) and not any(row[len(header) :]) for row in rows)) > len(rows):
            fitting[name] = count
    best = [name for name in fitting if fitting[name] == max(fitting.values())]
    is_workbook = source.lower().endswith(WORKBOOK_SUFFIXES)
    if not best:
        raise NoHeaderError(
            f"{source}: --header names {counted(len(header), 'column')}, and its rows have another number."
        )
    if len(best) > 1 and (is_workbook or len(header) > 1):
        cure = "Hide all but one" if is_workbook else "Add the header to the file"
        raise InputError(f"{source} fits --header with each of {some(map(repr, best))}. {cure}.")
    filled = [sum(map(bool, row)) for row in samples[best[0]]]
    if filled[0] == 1 and max(filled) > 1 and 1 not in dropwhile(lambda count: count == 1, filled):
        title = "".join(samples[best[0]][0])[:40]
        raise InputError(
            f"{source} starts with '{title}', which may be a title. Delete it, or add the header to the file."
        )
    return list(header), readings[best[0]][1], None if is_workbook else best[0]


def _readings(content: bytes, source: str) -> dict[str, _Lines]:
    """The lines of each sheet, or under each delimiter."""
    if not content:
        raise InputError(f"{source} is empty.")
    if source.lower().endswith(WORKBOOK_SUFFIXES):
        return {name: iter(rows.items()) for name, rows in read_sheets(content, source).items()}
    text = decode(content, source)
    for number, line in enumerate(text.splitlines(), 1):
        if len(line) > _LONGEST_LINE:
            raise InputError(f"{source}: line {number} is over the limit of {_LONGEST_LINE:,} characters.")
    return {delimiter: _delimited(text, delimiter, source) for delimiter in _DELIMITERS}


def _sample(lines: _Lines) -> list[list[str]]:
    """The first rows that hold anything."""
    try:
        return list(islice(filter(any, (list(map(_read_cell, cells)) for _, cells in lines)), _HEADER_WITHIN))
    except InputError:  # quotes make no sense under this delimiter
        return []


def _read_cell(raw: str) -> str:
    """Cleaned, and without the apostrophe that `format_csv` puts before a formula."""
    cell = clean(raw)
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell has just as many separators as its line breaks would have as rows of the table."""
    return 0 < cell.count("\n") * (width - 1) == cell.count(delimiter)


def _find_header(lines: _Lines, keys: Collection[str]) -> list[str] | None:
    """Consume `lines` up to and including the header."""
    try:
        for _, cells in islice(lines, _HEADER_WITHIN):
            names = [_read_cell(cell).lower() for cell in cells]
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
