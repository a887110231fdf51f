"""How2Sign's tables of English sentences, as first published and as realigned."""

from pathlib import Path

from isharah.core.errors import InputError
from isharah.datasets.importers.clip_files import ClipsByName
from isharah.datasets.importers.source import Media, Source, split_named
from isharah.datasets.protocols import from_splits
from isharah.formats.samples import OWN_COLUMNS, renamed, row_samples
from isharah.formats.table import Table, parse_seconds

KEY = "sentence_name"
_COLUMNS = {KEY: "id", "sentence": "text", "sentence_id": "sentence", "video_name": "recording"}
_TIMES = ({"start_realigned": "start", "end_realigned": "end"}, {"start": "start", "end": "end"})


def is_how2sign(table: Table) -> bool:
    """Whether it has How2Sign's columns, and no others but a signer, glosses and attributes."""
    telling = {*_COLUMNS, *_COLUMNS.values(), *_TIMES[0], *OWN_COLUMNS} - {"sentence_id", "signer", "gloss"}
    columns = telling.intersection(table.columns)
    return any(columns == {KEY, "sentence", "video_name", *times} for times in _TIMES)


def read(table: Table, problems: list[str], media: Path | None) -> Source:
    """A whole recording is cut at the table's times. Failing that, a clip that is named by its sentence is whole."""
    table = renamed(table, {name: name for name in table.columns} | _COLUMNS | _TIMES[0] | _TIMES[1])
    source = Source(Path(table.source).parent, problems=problems, language="en")
    samples = row_samples(table, source.problems)
    source.samples = {sample.id: sample for sample in samples.values()}
    if split := split_named(Path(table.source)):
        source.protocols["default"] = from_splits({split: list(samples.values())})
    if media is None:
        return source
    names = dict.fromkeys(row[key] for row in table.rows.values() for key in ("id", "recording") if key in row)
    clips = ClipsByName(media, names)
    for number, sample in samples.items():
        row, where = table.rows[number], f"row {number}"
        try:
            if any(files := clips.get(row.get("recording", ""))):
                start, end = (parse_seconds(row.get(edge, "")) for edge in ("start", "end"))
                source.media[sample.id] = Media(where, *files, start, end)
            else:
                source.media[sample.id] = Media(where, *clips.get(sample.id))
        except InputError as error:
            source.problems.append(f"{where}: {error}")
    return source
