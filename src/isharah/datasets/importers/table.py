"""Any table of clips."""

import re
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.records import Sample
from isharah.datasets.importers import phoenix
from isharah.datasets.importers.columns import Columns, with_own_names
from isharah.datasets.importers.separators import find_separator, split_label
from isharah.datasets.importers.source import Media, Source
from isharah.datasets.protocols import from_splits
from isharah.formats.phoenix import is_plain_phoenix
from isharah.formats.samples import OWN_COLUMNS, row_samples
from isharah.formats.table import NoHeaderError, Table, parse_seconds, read_table

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read(path: Path, columns: Columns, separator: str | None) -> Source:
    source = Source(path.parent)
    key = columns.get("id", "id")
    table = read_table(path, (key, "orth"), source.problems)  # PHOENIX-2014T has no id
    if is_plain_phoenix(table) and not columns:
        return phoenix.read_file(path)
    if key not in table.columns or re.match(r"(\d+[.:][\d.:]+ ){2}", " ".join(table.columns)):  # a segment named ID
        raise NoHeaderError(f"{path} has no header row with a column '{key}'.")
    table = with_own_names(table, columns)
    protocols = _protocol_columns(table)
    separator = separator or find_separator([row.get("gloss", "") for row in table.rows.values()], path)
    splits: dict[str, dict[str, list[Sample]]] = {column: defaultdict(list) for column in protocols}
    for number, sample in row_samples(table, source.problems).items():
        row, where = table.rows[number], f"row {number}"
        attributes = {column: cell for column, cell in sample.attributes.items() if column not in protocols}
        sample = replace(sample, gloss=split_label(row.get("gloss", ""), separator), attributes=attributes)
        source.samples[sample.id] = sample
        for column in protocols:
            if split := _SPLIT_NAMES.get(row.get(column, "").lower()):
                splits[column][split].append(sample)
            elif column in row:
                source.problems.append(f"{where}: the split '{row[column]}' is not train, dev or test")
        try:
            start = parse_seconds(row["start"]) if "start" in row else None
            end = parse_seconds(row["end"]) if "end" in row else None
            if end is not None and end <= (start or 0):
                raise InputError(f"the end ({end:g} s) is not after the start ({start or 0:g} s)")
            source.media[sample.id] = Media(where, row.get("video"), row.get("pose"), start, end)
        except InputError as error:
            source.problems.append(f"{where}: {error}")
    source.protocols = {name: from_splits(splits[column]) for column, name in protocols.items() if splits[column]}
    others = [name for name in table.columns if name not in {*OWN_COLUMNS, *protocols} or name == "sentence"]
    if others and not {"gloss", "text"} & set(table.columns):
        source.label_hint = f"If one of {some(others, 10)} holds them, add --column gloss=NAME or --column text=NAME."
    return source


def _protocol_columns(table: Table) -> dict[str, str]:
    """Protocols' names by column: `split` or, without it, any that hold just splits, as a release's `si` and `us`."""
    if "split" in table.columns:
        return {"split": "default"}
    names = {}
    for column in (column for column in table.columns if column not in OWN_COLUMNS):
        cells = [row[column].lower() for row in table.rows.values() if column in row]
        splits = [_SPLIT_NAMES[cell] for cell in cells if cell in _SPLIT_NAMES]
        has_slips = len(set(splits)) > 1 and 2 * len(splits) > len(cells)  # which are then reported
        if "train" in splits and (len(splits) == len(cells) or has_slips):
            names[column] = "-".join(re.findall(r"\w+", column)) or "default"
    return names
