"""Every edit that people make: checked against what they saw, recorded, and open to undoing."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from isharah.studio.corpus.errors import ConflictError, ForbiddenError
from isharah.studio.corpus.people import called
from isharah.studio.corpus.store import Corpus, Row

_EDITS_OF = "FROM edits JOIN changes ON id = change WHERE subject = ? AND row = ?"


@dataclass(frozen=True)
class Change:
    """Edits that were made together, and are undone together."""

    corpus: Corpus
    id: int

    def as_seen(self, table: str, row_id: int, version: int) -> Row:
        """The row, unless it has changed since the person was shown it."""
        row = self.corpus.get(table, row_id)
        if row["version"] != version:
            last = self.corpus.value(f"SELECT person {_EDITS_OF} ORDER BY id DESC LIMIT 1", table, row_id)
            raise ConflictError("{person} has changed this since you opened it.", person=_who(self.corpus, last))
        return row

    def set(self, table: str, row: Row, **values: object) -> None:
        if new := {name: value for name, value in values.items() if row[name] != value}:
            old = {name: row[name] for name in new}
            self.corpus.update(table, row["id"], version=row["version"] + 1, **new)
            self.corpus.insert(
                "edits", change=self.id, subject=table, row=row["id"], old=json.dumps(old), new=json.dumps(new)
            )


@contextmanager
def changing(corpus: Corpus, person_id: int | None, action: str) -> Iterator[Change]:
    with corpus.writing():
        yield Change(corpus, corpus.insert("changes", person=person_id, action=action))


def undo(corpus: Corpus, person: Row, change_id: int) -> None:
    """Take back one's own change, unless a later one rests on it. Undoing twice does nothing more."""
    with corpus.writing():
        change = corpus.get("changes", change_id)
        if change["person"] != person["id"]:
            raise ForbiddenError("Only the person who made a change can undo it.")
        if change["undone"]:
            return
        for edit in corpus.rows("SELECT * FROM edits WHERE change = ?", change_id):
            table, row_id = edit["subject"], edit["row"]
            if later := corpus.row(f"SELECT person {_EDITS_OF} AND id > ? AND NOT undone", table, row_id, change_id):
                raise ConflictError("{person} has built on this since.", person=_who(corpus, later["person"]))
            corpus.update(table, row_id, version=corpus.get(table, row_id)["version"] + 1, **json.loads(edit["old"]))
        corpus.update("changes", change_id, undone=True)


def history_of(corpus: Corpus, table: str, row_id: int) -> list[Row]:
    """Newest first."""
    edits = corpus.rows(f"SELECT person, action, at, undone, old, new {_EDITS_OF} ORDER BY id DESC", table, row_id)
    return [
        edit
        | {"person": called(corpus, edit["person"]), "old": json.loads(edit["old"]), "new": json.loads(edit["new"])}
        for edit in edits
    ]


def _who(corpus: Corpus, person_id: int | None) -> str:
    """Only a spreadsheet's changes have no person, and only a lead adds one."""
    return called(corpus, person_id) or "lead"
