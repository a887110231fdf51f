"""Any table of clips."""

import re
from collections import defaultdict
from collections.abc import Container
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.records import Sample
from isharah.datasets.importers import how2sign, phoenix
from isharah.datasets.importers.columns import with_own_names
from isharah.datasets.importers.options import Options
from isharah.datasets.importers.separators import find_separator, split_label
from isharah.datasets.importers.source import SPLIT_NAMES, Media, Source
from isharah.datasets.protocols import from_splits
from isharah.formats import kaggle
from isharah.formats.phoenix import is_plain_phoenix
from isharah.formats.samples import OWN_COLUMNS, parse_times, row_samples
from isharah.formats.table import NoHeaderError, Table, parse_seconds, read_table


def read(path: Path, options: Options) -> Source:
    source, columns = Source(path.parent, media_root=options.media), options.columns
    key = columns.get("id", "id")
    is_plain = not (columns or options.header)
    keys = (key, "orth", how2sign.KEY, kaggle.KEY)  # those tables, and PHOENIX-2014T's, have no id
    table = read_table(path, keys, source.problems, options.header)
    if is_plain and how2sign.is_how2sign(table):
        options.allow(path, "How2Sign", "--media")
        return how2sign.read(table, source.problems, options.media)
    if is_plain and is_plain_phoenix(table):
        source = phoenix.read_file(path)
        source.media_root = options.media or source.media_root
    elif is_plain and kaggle.is_kaggle(table):
        options.allow(path, "Kaggle's tables")
        _add_any(source, kaggle.from_kaggle(table), " ")
    elif key not in table.columns or re.match(r"(\d+[.:][\d.:]+ ){2}", " ".join(table.columns)):  # a segment named ID
        cause = f"{path}: --header names no" if options.header else f"{path} has no header row with a"
        raise NoHeaderError(f"{cause} column '{key}'.")
    else:
        _add_any(source, with_own_names(table, columns), options.separator)
    options.allow(path, "a table of clips", "--media", "--column", "--header", "--gloss-separator")
    return source


def add_rows(
    source: Source, table: Table, separator: str | None = None, known_ids: Container[str] = ()
) -> dict[str, int]:
    """Add the samples and media of a table that has our column names. Returns each sample's row number."""
    numbers = {}
    for number, sample in row_samples(table, source.problems, known_ids=known_ids).items():
        row, where = table.rows[number], f"row {number}"
        gloss = split_label(row.get("gloss", ""), separator) if separator else sample.gloss
        source.samples[sample.id], numbers[sample.id] = replace(sample, gloss=gloss), number
        try:
            if "gloss_times" in row:
                times = parse_times(row["gloss_times"], len(gloss))
                source.samples[sample.id] = replace(sample, gloss=gloss, times=times)
            start = parse_seconds(row["start"]) if "start" in row else None
            end = parse_seconds(row["end"]) if "end" in row else None
            if end is not None and end <= (start or 0):
                raise InputError(f"the end ({end:g} s) is not after the start ({start or 0:g} s)")
            source.media[sample.id] = Media(where, row.get("video"), row.get("pose"), start, end)
        except InputError as error:
            source.problems.append(f"{where}: {error}")
    return numbers


def _add_any(source: Source, table: Table, separator: str | None) -> None:
    """Find its separator and its protocols."""
    protocols = _protocol_columns(table)
    separator = separator or find_separator([row.get("gloss", "") for row in table.rows.values()], table.source)
    splits: dict[str, dict[str, list[Sample]]] = {column: defaultdict(list) for column in protocols}
    for name, number in add_rows(source, table, separator).items():
        row, sample = table.rows[number], source.samples[name]
        attributes = {column: cell for column, cell in sample.attributes.items() if column not in protocols}
        source.samples[name] = sample = replace(sample, attributes=attributes)
        for column in protocols:
            if split := SPLIT_NAMES.get(row.get(column, "").lower()):
                splits[column][split].append(sample)
            elif column in row:
                source.problems.append(f"row {number}: the split '{row[column]}' is not train, dev or test")
    source.protocols = {name: from_splits(splits[column]) for column, name in protocols.items() if splits[column]}
    others = [name for name in table.columns if name not in {*OWN_COLUMNS, *protocols} or name == "sentence"]
    if others and not {"gloss", "text"} & set(table.columns):
        source.label_hint = f"If one of {some(others, 10)} holds them, add --column gloss=NAME or --column text=NAME."


def _protocol_columns(table: Table) -> dict[str, str]:
    """Protocols' names by column: `split` or, without it, any that hold just splits, as a release's `si` and `us`."""
    if "split" in table.columns:
        return {"split": "default"}
    names = {}
    for column in (column for column in table.columns if column not in OWN_COLUMNS):
        cells = [row[column].lower() for row in table.rows.values() if column in row]
        splits = [SPLIT_NAMES[cell] for cell in cells if cell in SPLIT_NAMES]
        has_slips = len(set(splits)) > 1 and 2 * len(splits) > len(cells)  # which are then reported
        if "train" in splits and (len(splits) == len(cells) or has_slips):
            names[column] = "-".join(re.findall(r"\w+", column)) or "default"
    return names
