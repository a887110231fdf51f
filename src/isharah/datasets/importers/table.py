"""Any table of clips."""

import re
from collections import defaultdict
from difflib import get_close_matches
from pathlib import Path

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.datasets.importers.source import OWN_COLUMNS, Media, Source, row_samples
from isharah.datasets.protocols import from_splits
from isharah.formats.table import NoHeaderError, parse_seconds, read_table

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read(path: Path) -> Source:
    source = Source(path.parent)
    table = read_table(path, problems=source.problems)
    if re.match(r"(\d+[.:][\d.:]+ ){2}", " ".join(table.columns)):  # a row of a segment list, with the name ID
        raise NoHeaderError(f"{path} has no header row with a column 'id'.")
    for column in sorted(OWN_COLUMNS.difference(table.columns)):
        for near in get_close_matches(column, set(table.columns) - OWN_COLUMNS, n=1, cutoff=0.8):
            log.warning(f"{path}: the column '{near}' is kept as an attribute. Did you mean '{column}'?")
    splits = defaultdict(list)
    for number, sample in row_samples(table, source.problems).items():
        row, where = table.rows[number], f"row {number}"
        source.samples[sample.id] = sample
        if split := _SPLIT_NAMES.get(row.get("split", "").lower()):
            splits[split].append(sample)
        elif "split" in row:
            source.problems.append(f"{where}: the split '{row['split']}' is not train, dev or test")
        try:
            start = parse_seconds(row["start"]) if "start" in row else None
            end = parse_seconds(row["end"]) if "end" in row else None
            if end is not None and end <= (start or 0):
                raise InputError(f"the end ({end:g} s) is not after the start ({start or 0:g} s)")
            source.media[sample.id] = Media(where, row.get("video"), row.get("pose"), start, end)
        except InputError as error:
            source.problems.append(f"{where}: {error}")
    if splits:
        source.protocols["default"] = from_splits(splits)
    return source
