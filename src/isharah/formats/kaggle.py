"""The train.csv of Google's two ASL competitions on Kaggle: isolated signs, and fingerspelling."""

from isharah.formats.samples import renamed
from isharah.formats.table import Table

KEY = "sequence_id"
_SHARED = {KEY: "id", "path": "pose", "participant_id": "signer"}
_LABELS = {"sign": "gloss", "phrase": "text"}
_OURS = {*_SHARED.values(), *_LABELS.values()}
_SPACE = "<space>"  # between fingerspelt words; any single character may be spelt itself


def is_kaggle(table: Table) -> bool:
    """Whether it has their columns, and none that ours would replace."""
    columns = set(table.columns)
    return columns >= _SHARED.keys() and len(columns & _LABELS.keys()) == 1 and columns.isdisjoint(_OURS)


def from_kaggle(table: Table) -> Table:
    """Under our column names. A fingerspelt phrase is the text, and each of its characters is a gloss."""
    table = renamed(table, {name: name for name in table.columns} | _SHARED | _LABELS)
    if "text" not in table.columns:
        return table
    rows = {
        number: row | {"gloss": " ".join(letter.strip() or _SPACE for letter in row.get("text", ""))}
        for number, row in table.rows.items()
    }
    return Table(table.source, [*table.columns, "gloss"], rows)
