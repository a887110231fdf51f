"""The train.csv of Google's two ASL competitions on Kaggle: isolated signs, and fingerspelling."""

from isharah.formats.samples import renamed
from isharah.formats.table import Table

KEY = "sequence_id"
_SHARED = {KEY: "id", "path": "pose", "participant_id": "signer"}
_SPACE = "<space>"  # between fingerspelt words; any single character may be spelt itself


def is_kaggle(table: Table) -> bool:
    return set(table.columns) in ({*_SHARED, "sign"}, {*_SHARED, "file_id", "phrase"})


def from_kaggle(table: Table) -> Table:
    """Under our column names. A fingerspelt phrase is the text, and each of its characters is a gloss."""
    table = renamed(table, _SHARED | {"sign": "gloss", "phrase": "text"})
    if "text" not in table.columns:
        return table
    rows = {
        number: row | {"gloss": " ".join(letter.strip() or _SPACE for letter in row.get("text", ""))}
        for number, row in table.rows.items()
    }
    return Table(table.source, [*table.columns, "gloss"], rows)
