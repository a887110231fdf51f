"""The record of releases and backups: whom each holds, and which hold more than those people now allow."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from isharah.core.files import drafts_of, remove_drafts
from isharah.studio.corpus.consent import consenting
from isharah.studio.corpus.errors import DiskFullError
from isharah.studio.corpus.store import Corpus, Row
from isharah.studio.corpus.uses import AUDIENCES

BACKUP = "backup"


@contextmanager
def releasing(corpus: Corpus, out: Path, audience: str, people: Collection[int]) -> Iterator[int]:
    """Note a release before anything is copied, since one that is killed leaves a draft that holds these people.

    Yields its row's id. The block calls `finish_release` just before it puts the folder in place.
    """
    path = str(out.resolve())
    release_id = corpus.insert("copies", path=path, purpose=audience, people=json.dumps(sorted(people)), state="begun")
    try:
        yield release_id
    except BaseException:
        with suppress(DiskFullError):
            if not drafts_of(out):
                corpus.run("DELETE FROM copies WHERE id = ? AND state = 'begun'", release_id)
        raise
    earlier = "state = 'finished' AND path = ? AND id != ?"
    corpus.run(f"UPDATE copies SET state = 'replaced' WHERE {earlier}", path, release_id)


def finish_release(corpus: Corpus, release_id: int, digests: dict[str, str]) -> None:
    corpus.update("copies", release_id, state="finished", files=json.dumps(digests))


def released_files(corpus: Corpus) -> set[tuple[str, str]]:
    """The name and digest of each file that a release wrote."""
    noted = corpus.column("SELECT files FROM copies WHERE purpose != ? AND state != 'begun'", BACKUP)
    return {pair for files in noted if files for pair in json.loads(files).items()}


def older_release_time(corpus: Corpus, out: Path) -> datetime | None:
    """The second in which a release to `out` ended, if it is from before releases noted their files."""
    older = "SELECT max(at) FROM copies WHERE purpose != ? AND state = 'finished' AND files IS NULL AND path = ?"
    at = corpus.value(older, BACKUP, str(out.resolve()))
    return datetime.fromisoformat(at).replace(tzinfo=UTC) if at else None


def holding(corpus: Corpus, person_id: int) -> list[Row]:
    """The backups and the finished releases that hold a person. A replaced release counts: it may have been shared."""
    return corpus.rows(
        """SELECT path, purpose, at FROM copies
           WHERE state != 'begun' AND path != ? AND ? IN (SELECT value FROM json_each(people)) ORDER BY id""",
        _own_path(corpus),
        person_id,
    )


def clear_drafts(corpus: Corpus, person_id: int) -> list[Row]:
    """Delete what killed releases of this person left. Returns each draft's `path`, and whether it was `deleted`."""
    found = []
    for path, state in _release_paths(corpus, person_id).items():
        drafts = _drafts(path, state)
        with suppress(OSError):  # those that stay are named
            remove_drafts(path)
        found += [{"path": str(draft), "deleted": path.parent.exists() and not draft.exists()} for draft in drafts]
    return found


def outdated(corpus: Corpus) -> list[Row]:
    """The releases, drafts and backups that go against someone's present choices, with those people's `codes`.

    A backup does so if restoring it would bring back a person who has withdrawn, or a use that they have taken back.
    """
    codes = {each["id"]: each["code"] for each in corpus.rows("SELECT id, code FROM people")}
    allowing = {audience: consenting(corpus, audience) for audience in AUDIENCES}
    found = {}
    current = (
        "SELECT path, purpose, people, at, state, last_consent FROM copies WHERE state != 'replaced' AND path != ?"
    )
    for copy in corpus.rows(f"{current} ORDER BY id", _own_path(corpus)):
        held, purpose = set(json.loads(copy["people"])), copy["purpose"]
        against = (
            held & _narrowed_since(corpus, copy["last_consent"]) if purpose == BACKUP else held - allowing[purpose]
        )
        if against:
            for path in _drafts(Path(copy["path"]), "begun") if copy["state"] == "begun" else [copy["path"]]:
                whose = [codes[each] for each in sorted(against)]
                found[str(path), purpose] = {"path": str(path), "purpose": purpose, "at": copy["at"], "codes": whose}
    return list(found.values())


def _own_path(corpus: Corpus) -> str:
    """A backup that has been restored in place finds itself among the backups."""
    return str(corpus.path.resolve())


def _release_paths(corpus: Corpus, person_id: int) -> dict[Path, str]:
    """With the state of the last release to each. A draft of an older isharah has no row, but may lie beside one."""
    rows = corpus.rows("SELECT path, state, people FROM copies WHERE purpose != ? ORDER BY id", BACKUP)
    return {
        Path(each["path"]): each["state"]
        for each in rows
        if each["state"] != "begun" or person_id in json.loads(each["people"])
    }


def _drafts(path: Path, state: str) -> list[Path]:
    """A release that was begun on a disk that is now absent stands for its own drafts."""
    return [path] if state == "begun" and not path.parent.exists() else drafts_of(path)


def _narrowed_since(corpus: Corpus, last_consent: int) -> set[int]:
    narrower = " OR ".join(f"old.{audience} > new.{audience}" for audience in AUDIENCES)
    return set(
        corpus.column(
            f"""SELECT id FROM people WHERE withdrawn IS NOT NULL
                UNION SELECT person FROM latest_consents new JOIN consents old USING (person)
                WHERE ({narrower})
                AND old.id >= (SELECT coalesce(max(id), 0) FROM consents WHERE person = new.person AND id <= ?)""",
            last_consent,
        )
    )
