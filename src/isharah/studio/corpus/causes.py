"""Any error as codes and values. The readers of tables and videos speak English, so their messages are recognised."""

import re

from isharah.studio.corpus.errors import Cause, RefusalError

# By a pattern of the reader's message. The first match counts.
READERS_FAULTS = {
    r"row (?P<row>\d+): the id is empty": "Row {row} has no id.",
    r"row (?P<row>\d+): the id '(?P<id>.*)' is already in row (?P<first>\d+)": (
        "Row {row} repeats the id {id} of row {first}."
    ),
    r"row (?P<row>\d+): a spreadsheet rounded": "The id in row {row} was rounded. Format its column as text.",
    r"row (?P<row>\d+): .* looks like a note": "Row {row} looks like a note. Delete it, or give it a plain id.",
    r"row (?P<row>\d+): it has neither": "Row {row} has neither text nor glosses.",
    r"row (?P<row>\d+): '(?P<id>.*)' is in the corpus": "Row {row} differs from the existing sentence {id}.",
    r"row (?P<row>\d+): more cells": "Row {row} has more cells than there are columns.",
    r"row (?P<row>\d+): a formula failed": "A formula in row {row} has failed.",
    r"row (?P<row>\d+): a quote": "A quote is left open in row {row}.",
    r"row (?P<row>\d+): the file ends": "The file ends in the middle of row {row}.",
    r"(row|segment) (?P<row>\d+): (the end|the time|.* is not a time)": "The times of segment {row} are not valid.",
    r"row (?P<row>\d+): ": "Row {row} can't be read.",
    r"has no (header row with a column )?'(?P<name>\w+)'": "The table has no column {name}.",
    r"the column '(?P<name>.*)' occurs twice": "The column {name} occurs twice.",
    r"has several sheets": "Several sheets could be the table. Hide all but one.",
    r"is not UTF-8": "Save the file as “CSV UTF-8”.",
    r"is not a readable workbook": "The workbook is damaged.",
    r"is not a (LosslessCut project|segment list)": "This is not a LosslessCut project or segment list.",
    r" is empty\.": "The file is empty.",
    r"is (damaged or )?truncated": "The video is damaged or cut short. Choose it again, or film it again.",
    r"has (only audio and )?no video": "The file has no picture.",
}


def causes_of(error: Exception) -> list[Cause]:
    """One for each problem that is known. For any other, a page says only what kind of refusal it is."""
    if isinstance(error, RefusalError):
        return [error.cause]
    return [cause for line in str(error).splitlines() if (cause := _recognise(line))]


def _recognise(line: str) -> Cause | None:
    for pattern, code in READERS_FAULTS.items():
        if found := re.search(pattern, line):
            return Cause(code, {**found.groupdict()})
    return None
