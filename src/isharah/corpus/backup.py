"""Copying a corpus while it is in use."""

import json
import shutil
from contextlib import closing
from pathlib import Path

from isharah.core.errors import InputError
from isharah.core.files import atomic
from isharah.core.log import track
from isharah.corpus.store import DATABASE, Corpus

_WORK = ("changes", "recordings", "people", "consents", "terms")  # the tables that grow as a corpus is used


def backup(corpus: Corpus, out: Path, *, force: bool = False) -> int:
    """Make `out` a corpus folder of its own, without the cache. Returns how many videos were copied.

    With `force` an earlier backup is brought up to date: new videos are added and withdrawn ones removed.
    """
    _check_target(corpus, out, force)
    out.mkdir(parents=True, exist_ok=True)
    out.chmod(0o700)
    # Noted first, since a backup that is stopped half-way holds people too.
    _note_people(corpus, out, _people_in(corpus) | _noted_people(corpus, out))
    staging = out / ".next"  # the earlier database stays until every video that the new one names is there
    shutil.rmtree(staging, ignore_errors=True)
    corpus.snapshot(staging / DATABASE)
    with closing(Corpus(staging)) as copy:
        copy.run("DELETE FROM uploads WHERE recording IS NULL")
        digests = set(copy.column("SELECT digest FROM recordings"))
        people = _people_in(copy)
    originals = out / "originals"
    lacking = [digest for digest in digests if not (originals / digest).exists()]
    for digest in track(lacking, len(lacking), "Copying"):
        with atomic(originals / digest) as draft:
            shutil.copyfile(corpus.original(digest), draft)
    for log_file in out.glob(f"{DATABASE}-*"):
        log_file.unlink()
    (staging / DATABASE).replace(out / DATABASE)
    shutil.rmtree(staging)
    shutil.rmtree(out / "cache", ignore_errors=True)
    for file in originals.glob("*"):
        if file.name not in digests:
            file.unlink()
    _note_people(corpus, out, people)
    return len(lacking)


def _people_in(corpus: Corpus) -> set[int]:
    return set(corpus.column("SELECT id FROM people WHERE withdrawn IS NULL"))


def _noted_people(corpus: Corpus, out: Path) -> set[int]:
    noted = "SELECT value FROM copies, json_each(people) WHERE purpose = 'backup' AND copies.path = ?"
    return set(corpus.column(noted, str(out.resolve())))


def _note_people(corpus: Corpus, out: Path, people: set[int]) -> None:
    """Record whom the backup holds, so that a withdrawal can name it."""
    with corpus.writing():
        corpus.run("DELETE FROM copies WHERE purpose = 'backup' AND path = ?", str(out.resolve()))
        corpus.insert("copies", path=str(out.resolve()), purpose="backup", people=json.dumps(sorted(people)))


def _check_target(corpus: Corpus, out: Path, force: bool) -> None:
    if out.resolve().is_relative_to(corpus.path.resolve()):
        raise InputError(f"{out} is inside the corpus. Back up to another folder, best on another disk.")
    if (out / DATABASE).exists():
        with closing(Corpus(out)) as other:
            same = other.settings["key"] == corpus.settings["key"]
            ahead = any(_last(other, table) > _last(corpus, table) for table in _WORK)
        if not same or ahead:
            raise InputError(f"{out} holds work that {corpus.path} lacks. Choose another name.")
        if not force:
            raise InputError(f"{out} is an earlier backup. Choose another name, or update it with --force.")
    elif out.exists() and not (out / ".next").exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out} already exists and holds something else. Choose another name.")


def _last(corpus: Corpus, table: str) -> int:
    """The highest id ever given out, which a withdrawal doesn't lower."""
    return int(corpus.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0)
