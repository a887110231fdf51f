"""Excel workbooks."""

import io
import warnings

from isharah.core.errors import InputError


def read_sheets(content: bytes, source: str) -> dict[str, list[list[str]]]:
    """The rows of each sheet that isn't hidden. Formulas give the value that was saved with them."""
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, keep_links=False)
    except Exception as error:  # its zip, XML and cell readers each raise kinds of their own
        raise InputError(f"{source} is not a readable workbook: {error}.") from None
    sheets = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            rows = sheets[sheet.title] = [[_text(value) for value in row] for row in sheet.values]
            for merged in sheet.merged_cells.ranges:  # a cell merged downwards is in all its rows
                for row in rows[merged.min_row : merged.max_row]:
                    row[merged.min_col - 1] = rows[merged.min_row - 1][merged.min_col - 1]
    return sheets


def _text(value: object) -> str:
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)
