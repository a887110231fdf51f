"""What every importer hands over, and how a table's rows become samples."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from isharah.core.layouts import Layout
from isharah.core.records import Sample
from isharah.core.text import clean
from isharah.datasets.dataset import Protocol
from isharah.formats.table import Table

OWN_COLUMNS = frozenset(("id", "gloss", "text", "signer", "sentence", "split", "video", "pose", "start", "end"))


@dataclass(frozen=True)
class Media:
    """The files that a source names for a sample, not yet checked."""

    where: str  # the row, for messages
    video: str | None = None
    pose: str | None = None
    start: float | None = None  # seconds
    end: float | None = None


@dataclass
class Source:
    """Labels as read from a table or a corpus's folder."""

    folder: Path  # what relative paths start from
    samples: dict[str, Sample] = field(default_factory=dict)
    protocols: dict[str, Protocol] = field(default_factory=dict)
    media: dict[str, Media] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    language: str | None = None
    layout: Layout | None = None
    fps: float | None = None
    media_root: Path | None = None  # where the corpus keeps clips named by id, if it has them


def row_samples(table: Table, problems: list[str], label: str = "") -> dict[int, Sample]:
    """The sample of each row, by row number. Rows with a missing or repeated id go to `problems`."""
    samples: dict[int, Sample] = {}
    first_row: dict[str, int] = {}
    for number, row in table.rows.items():
        sample_id = row.get("id")
        if sample_id is None:
            problems.append(f"{label}row {number}: the id is empty")
        elif re.fullmatch(r"\d([.,]\d+)?E\+\d\d", sample_id):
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


def renamed(table: Table, columns: Mapping[str, str]) -> Table:
    """A corpus's table under our column names. Columns that aren't listed are dropped."""
    rows = {
        number: {columns[name]: cell for name, cell in row.items() if name in columns}
        for number, row in table.rows.items()
    }
    return Table(table.source, [columns[name] for name in table.columns if name in columns], rows)


def locate(cell: str, folder: Path) -> Path:
    """The file that a cell names. The cell's text was cleaned, and the name on disk may not be."""
    path = folder / cell.replace("\\", "/")
    if path.exists():
        return path
    found = Path(path.anchor)
    for name in path.parts[bool(path.anchor) :]:
        alike = [] if (found / name).exists() else [each for each in found.glob("*") if clean(each.name) == name]
        found = alike[0] if len(alike) == 1 else found / name
    return found
