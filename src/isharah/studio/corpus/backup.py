"""Copying a corpus while it is in use."""

import json
import re
import shutil
from contextlib import closing, suppress
from pathlib import Path

from isharah.core.errors import InputError
from isharah.core.files import atomic, remove_drafts
from isharah.core.log import track
from isharah.studio.corpus.people import withdrawn
from isharah.studio.corpus.store import DATABASE, Corpus, Row

_STAGING = ".next"  # the earlier database stays until every video that the new one names is there
_LOGS = (f"{DATABASE}-wal", f"{DATABASE}-shm")
_ORIGINAL = re.compile(r"[0-9a-f]{64}|\.([0-9a-f]{64})\.draft-.*")
# What people do in a corpus, as rows that never change. Each starts with the person whose withdrawal deletes it.
_WORK = (
    "SELECT NULL, id, person, action, at FROM changes",
    "SELECT NULL, id FROM changes WHERE undone",
    "SELECT NULL, id, texts FROM terms",
    "SELECT NULL, id, code FROM people",
    "SELECT NULL, id FROM people WHERE withdrawn IS NOT NULL",
    "SELECT person, id, digest FROM recordings",
    "SELECT person, id, research, public, keypoints, at FROM consents",
)


def backup(corpus: Corpus, out: Path, *, force: bool = False) -> int:
    """Make `out` a corpus folder of its own, without the cache. Returns how many videos were copied.

    With `force` an earlier backup is brought up to date: new videos are added and withdrawn ones removed.
    Files that no backup or studio wrote are left where they are.
    """
    _check_target(corpus, out, force)
    if (out / DATABASE).exists():
        _adopt_releases(corpus, out)
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    # Noted first, since a backup that is stopped half-way holds people too.
    people, last_consent = _contents(corpus)
    if earlier := _noted(corpus, out):
        people, last_consent = people | set(json.loads(earlier["people"])), earlier["last_consent"]
    _note(corpus, out, people, last_consent)
    staging = out / _STAGING
    _remove_logs(staging)
    corpus.snapshot(staging / DATABASE)
    with closing(Corpus(staging)) as copy:
        copy.run("DELETE FROM uploads WHERE recording IS NULL")
        digests = set(copy.column("SELECT digest FROM recordings"))
        people, last_consent = _contents(copy)
        _note(copy, out, people, last_consent)
    originals = out / "originals"
    lacking = [digest for digest in digests if not (originals / digest).exists()]
    for digest in track(lacking, len(lacking), "Copying"):
        with atomic(originals / digest) as draft:
            shutil.copyfile(corpus.original(digest), draft)
    _remove_logs(out)
    (staging / DATABASE).replace(out / DATABASE)
    with suppress(OSError):
        staging.rmdir()
    _remove_stale(out, digests)
    _note(corpus, out, people, last_consent)
    return len(lacking)


def _remove_logs(folder: Path) -> None:
    for name in _LOGS:
        (folder / name).unlink(missing_ok=True)


def _remove_stale(out: Path, digests: set[str]) -> None:
    """Withdrawn videos, and whatever a studio that ran on the backup has left."""
    for made in ("recordings", "models"):
        shutil.rmtree(out / "cache" / made, ignore_errors=True)
    for part in (out / "uploads").glob("[0-9]*.part"):
        part.unlink()
    for file in list((out / "originals").glob("*")):
        if (ours := _ORIGINAL.fullmatch(file.name)) and ours[1]:
            remove_drafts(file.with_name(ours[1]))
        elif ours and file.name not in digests:
            file.unlink()


def _contents(corpus: Corpus) -> tuple[set[int], int]:
    """The people that it holds, and its newest consent."""
    people = set(corpus.column("SELECT id FROM people WHERE withdrawn IS NULL"))
    return people, corpus.value("SELECT coalesce(max(id), 0) FROM consents")


def _noted(corpus: Corpus, out: Path) -> Row | None:
    return corpus.row("SELECT * FROM copies WHERE purpose = 'backup' AND path = ?", str(out.resolve()))


def _note(corpus: Corpus, out: Path, people: set[int], last_consent: int) -> None:
    """Record what the backup holds, so that a withdrawal or a narrower consent can name it."""
    path, held = str(out.resolve()), json.dumps(sorted(people))
    with corpus.writing():
        corpus.run("DELETE FROM copies WHERE purpose = 'backup' AND path = ?", path)
        corpus.insert("copies", path=path, purpose="backup", people=held, last_consent=last_consent)


def _adopt_releases(corpus: Corpus, out: Path) -> None:
    """A release that was made from the backup is noted there alone, and a withdrawal must still name it."""
    known = "SELECT 1 FROM copies WHERE path = ? AND purpose = ? AND people = ? AND at = ?"
    with closing(Corpus(out)) as other, corpus.writing():
        for each in other.rows("SELECT path, purpose, people, at, state, files FROM copies WHERE purpose != 'backup'"):
            if not corpus.value(known, each["path"], each["purpose"], each["people"], each["at"]):
                corpus.insert("copies", **each)


def _check_target(corpus: Corpus, out: Path, force: bool) -> None:
    if out.resolve().is_relative_to(corpus.path.resolve()):
        raise InputError(f"{out} is inside the corpus. Back up to another folder, best on another disk.")
    # The corpus's videos may be a link to another disk.
    sources, targets = ([folder.resolve(), (folder / "originals").resolve()] for folder in (corpus.path, out))
    if any(source.is_relative_to(target) for source in sources for target in targets):
        raise InputError(f"{out} holds {corpus.path} or its videos. Back up to another folder, best on another disk.")
    if (out / DATABASE).exists():
        with closing(Corpus(out)) as other:
            if other.settings["key"] != corpus.settings["key"] or _has_own_work(other, corpus):
                raise InputError(f"{out} holds work that {corpus.path} lacks. Choose another name.")
            if not force:
                raise InputError(f"{out} is an earlier backup. Choose another name, or update it with --force.")
            if other.lock_file("studio").parent.exists():
                with other.alone("studio") as idle:
                    if not idle:
                        raise InputError(f"A studio is running on {out}. Stop it, or choose another name.")
    elif out.exists():
        begun = {_STAGING, "originals"} if _noted(corpus, out) else set()
        if out.is_file() or {entry.name for entry in out.iterdir()} - begun:
            raise InputError(f"{out} already exists and holds something else. Choose another name.")


def _has_own_work(other: Corpus, corpus: Corpus) -> bool:
    gone = set(withdrawn(corpus))
    for query in _WORK:
        theirs, ours = ({tuple(row.values()) for row in each.rows(query)} for each in (other, corpus))
        if any(row[0] not in gone for row in theirs - ours):
            return True
    return False
