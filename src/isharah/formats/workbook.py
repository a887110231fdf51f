"""Excel workbooks."""

import io
import re
import warnings
from datetime import datetime, time
from typing import Any

from isharah.core.errors import InputError
from isharah.formats.zips import unzip

_MOST_MEGABYTES = 64  # unpacked; reading takes about ten times that
_MOST_SPANNED = 1_000_000  # openpyxl makes an object for each cell of a merged or linked range
_MOST_CELLS = 10_000_000  # rows that hold anything, by the columns up to the last that does
_RANGE = re.compile(rb"""(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([A-Z]+\d+:[A-Z]+\d+)""")

Rows = dict[int, list[str]]  # by number, without the empty ones


def read_sheets(content: bytes, source: str) -> dict[str, Rows]:
    """The rows of each sheet that isn't hidden. Formulas give the value that was saved with them."""
    import openpyxl

    parts = unzip(io.BytesIO(content), source, _MOST_MEGABYTES, "workbook").values()
    try:
        if any(b"<!ENTITY" in part for part in parts):
            raise ValueError("it declares XML entities, which spreadsheets never do")
        spans = (openpyxl.utils.range_boundaries(each.decode()) for part in parts for each in _RANGE.findall(part))
        if sum(abs((right - left + 1) * (bottom - top + 1)) for left, top, right, bottom in spans) > _MOST_SPANNED:
            raise ValueError(f"it merges or links more than {_MOST_SPANNED:,} cells")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
        return {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except Exception as error:  # its zip, XML and cell readers each raise kinds of their own
        raise InputError(f"{source} is not a readable workbook: {error}.") from None


def filled_cells(sheet: Any) -> dict[tuple[int, int], Any]:
    """The cells that hold a value, by row and column from 1. This is our only use of a private part of openpyxl.

    Its public iterators would make every cell up to the last one that has a colour, which can be billions.
    """
    return {place: cell for place, cell in sheet._cells.items() if cell.value is not None}


def _rows(sheet: Any) -> Rows:
    from openpyxl.utils import escape, get_column_letter

    cells = {place: escape.unescape(_text(cell)) for place, cell in filled_cells(sheet).items()}
    for merged in sheet.merged_cells.ranges:  # a cell merged downwards is in all its rows
        cells |= dict.fromkeys(merged.left, cells.get((merged.min_row, merged.min_col), ""))
    numbers, width = sorted({row for row, _ in cells}), max((column for _, column in cells), default=0)
    if len(numbers) * width > _MOST_CELLS:
        raise ValueError(f"'{sheet.title}' reaches to cell {get_column_letter(width)}{numbers[-1]}, which is too far")
    return {row: [cells.get((row, column + 1), "") for column in range(width)] for row in numbers}


def _text(cell: Any) -> str:
    """What was typed, where a spreadsheet took it for a truth value, a number, a date or a time of day."""
    match cell.value:
        case bool(value):
            return str(value).upper()
        case int(value) | float(value) if value % 1 == 0:
            return str(int(value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
        case datetime() as value:
            return str(value).removesuffix(" 00:00:00")
        case time(second=0, microsecond=0) as value if cell.number_format.lower() in ("h:mm", "hh:mm"):
            return f"{value.hour}:{value.minute:02}"
        case value:
            return str(value)
