"""The bytes of unfinished uploads, and when they are thrown away."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock

from isharah.studio.corpus.store import Corpus, Row, naming_a_full_disk

ABANDONED_SECONDS = 7 * 24 * 3600


@contextmanager
def upload_lock(corpus: Corpus, person_id: int) -> Iterator[None]:
    """No other chunk of this person's is being written meanwhile. Take it before `corpus.writing`."""
    with naming_a_full_disk(), FileLock(corpus.path / "uploads" / f"person-{person_id}.lock"):
        yield


def discard_unfinished(corpus: Corpus, person_id: int, before: float = float("inf")) -> None:
    """Delete what has arrived of the person's unfinished videos, if last written `before` this time.

    The caller holds their `upload_lock`. A video that is offered again starts from its first byte.
    """
    for upload in corpus.rows("SELECT * FROM uploads WHERE person = ? AND recording IS NULL", person_id):
        files = [corpus.partial(upload["id"]), *([corpus.original(upload["digest"])] if upload["digest"] else [])]
        if not any(file.exists() and file.stat().st_mtime >= before for file in files):
            discard(corpus, upload)


def discard(corpus: Corpus, upload: Row) -> None:
    corpus.partial(upload["id"]).unlink(missing_ok=True)
    if upload["digest"]:  # it was stopped between its last steps
        _forget_digest(corpus, upload)


def discard_abandoned(corpus: Corpus) -> None:
    """Delete the uploads that have stood still for a week, and any part that no upload names."""
    for person_id in corpus.column("SELECT DISTINCT person FROM uploads WHERE recording IS NULL"):
        with upload_lock(corpus, person_id):
            discard_unfinished(corpus, person_id, time.time() - ABANDONED_SECONDS)
    discard_orphans(corpus)


def discard_orphans(corpus: Corpus) -> None:
    parts = list((corpus.path / "uploads").glob("*.part"))  # listed first, since a part's row is older than the part
    named = set(map(corpus.partial, corpus.column("SELECT id FROM uploads WHERE recording IS NULL")))
    for part in set(parts) - named:
        with suppress(FileNotFoundError):
            part.unlink()


def _forget_digest(corpus: Corpus, upload: Row) -> None:
    users = "SELECT 1 FROM recordings WHERE digest = ? UNION ALL SELECT 1 FROM uploads WHERE digest = ?"
    with corpus.writing():
        corpus.update("uploads", upload["id"], digest=None)
        if not corpus.value(users, upload["digest"], upload["digest"]):
            corpus.original(upload["digest"]).unlink(missing_ok=True)
