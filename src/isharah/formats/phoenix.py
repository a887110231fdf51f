"""The label files of RWTH-PHOENIX-Weather 2014 and 2014T."""

from isharah.formats.samples import renamed
from isharah.formats.table import Table

PHOENIX_KEYS = ("id", "name")
_COLUMNS = {
    **{"id": "id", "signer": "signer", "annotation": "gloss"},  # 2014
    **{"name": "id", "speaker": "signer", "orth": "gloss", "translation": "text"},  # 2014T
}


def is_phoenix(table: Table) -> bool:
    return {"name", "orth"} <= set(table.columns) or {"folder", "annotation"} <= set(table.columns)


def is_plain_phoenix(table: Table) -> bool:
    """Whether it has PHOENIX's columns and no others. In 2014T, `start` and `end` are always -1."""
    theirs = {*_COLUMNS, "folder", *(("video", "start", "end") if "name" in table.columns else ())}
    return is_phoenix(table) and set(table.columns) <= theirs


def from_phoenix(table: Table) -> Table:
    """Under our column names."""
    return renamed(table, _COLUMNS)
