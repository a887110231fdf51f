"""Taking in a video chunk by chunk. Whatever is acknowledged is on the disk, and any step can be repeated."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from isharah.core.errors import InputError
from isharah.studio.corpus import consent, people
from isharah.studio.corpus.errors import (
    DiskFullError,
    ForbiddenError,
    MissingError,
    NotVideoError,
    RefusalError,
    TooLargeError,
)
from isharah.studio.corpus.partials import upload_lock
from isharah.studio.corpus.store import Corpus, Row

RESERVE = 200 * 10**6  # bytes that uploads leave free, so that decisions can still be saved
_RIGHTS = {"take": "record", "batch": "record", "reference": "reference", "terms": "manage"}


class Offer(msgspec.Struct, frozen=True):
    """A video that someone wants to send. Offering the same `key` again resumes it."""

    key: Annotated[str, msgspec.Meta(min_length=1, max_length=100)]
    kind: Literal["take", "batch", "reference", "terms"]
    size: int
    sentences: Annotated[list[int], msgspec.Meta(max_length=1000)] = []
    owner: str | None = None  # the handle of the person who filmed or chose it


class Progress(msgspec.Struct, frozen=True):
    id: int
    received: int  # bytes; the next chunk starts here
    receipt: int | None = None  # the recording's number, once all of it is kept
    repeat: bool = False  # the corpus had it already


def begin(corpus: Corpus, person: Row, offer: Offer) -> Progress:
    with corpus.writing():
        _check(corpus, person, offer)
        upload = corpus.row("SELECT * FROM uploads WHERE person = ? AND key = ?", person["id"], offer.key)
        if upload and (upload["size"], upload["kind"]) != (offer.size, offer.kind):
            raise RefusalError("Another video was already offered under this key.")
        if upload and upload["recording"]:
            return Progress(upload["id"], offer.size, upload["recording"], repeat=True)
        _require_room(corpus, offer.size - (_received(corpus, upload) if upload else 0))
        fields = {"key": offer.key, "kind": offer.kind, "size": offer.size, "sentences": json.dumps(offer.sentences)}
        upload_id = upload["id"] if upload else corpus.insert("uploads", person=person["id"], **fields)
        corpus.update("uploads", upload_id, **fields)  # a file that is chosen again may be for another list
    return receive(corpus, person, upload_id, 0, b"")


def receive(corpus: Corpus, person: Row, upload_id: int, offset: int, chunk: bytes) -> Progress:
    """Keep the chunk if it is the next one. Either way, the answer says where to go on from."""
    if corpus.get("uploads", upload_id)["person"] != person["id"]:
        raise MissingError("There is no number {number}, or it has been deleted.", number=upload_id)
    part = corpus.partial(upload_id)
    with upload_lock(corpus, person["id"]):
        upload = corpus.get("uploads", upload_id)
        if upload["recording"]:
            return Progress(upload_id, upload["size"], upload["recording"])
        _require_consent(corpus, upload)
        if offset + len(chunk) > upload["size"]:
            raise TooLargeError("That is more than the {size} bytes that were offered.", size=upload["size"])
        if chunk and offset == _received(corpus, upload):
            _require_room(corpus, len(chunk))
            with part.open("ab") as file:
                file.write(chunk)
                file.flush()
                os.fsync(file.fileno())
        received = _received(corpus, upload)
        return Progress(upload_id, received) if received < upload["size"] else _finish(corpus, upload)


def send_file(corpus: Corpus, person: Row, path: Path, kind: str, sentences: list[int]) -> int:
    """Take in a small file from this machine, by the same steps as a phone's. Returns the recording's id."""
    content = path.read_bytes()
    offer = {"key": os.urandom(8).hex(), "kind": kind, "size": len(content), "sentences": sentences}
    receipt = receive(corpus, person, begin(corpus, person, msgspec.convert(offer, Offer)).id, 0, content).receipt
    assert receipt is not None
    return receipt


def _check(corpus: Corpus, person: Row, offer: Offer) -> None:
    if offer.owner not in (None, person["handle"]):
        raise ForbiddenError("This video is someone else's. It is sent when they open their own link.")
    people.require(people.present(corpus, person["id"]), _RIGHTS[offer.kind])
    if offer.kind != "terms":
        consent.require(corpus, person)
    limit = corpus.settings["upload_limit"]
    if offer.size > limit * 10**6:
        raise TooLargeError("The video is over the limit of {size} MB. Film fewer sentences at a time.", size=limit)
    if offer.size <= 0:
        raise NotVideoError("The file is empty.")
    count = len({corpus.get("sentences", each)["id"] for each in offer.sentences})
    fits = {"terms": count == 0, "batch": count > 0}.get(offer.kind, count == 1)
    if not fits or count < len(offer.sentences):
        raise RefusalError("A take or a reference is of one sentence, and a batch lists each of its sentences once.")


def _require_consent(corpus: Corpus, upload: Row) -> None:
    """New terms don't stop a video that is under way, since the earlier choices stand."""
    if upload["kind"] != "terms" and not consent.allows_any_use(corpus, upload["person"]):
        raise ForbiddenError("You allow no use of your videos, so this one was not kept.")


def _require_room(corpus: Corpus, size: int) -> None:
    if shutil.disk_usage(corpus.path).free < size + RESERVE:
        raise DiskFullError


def _received(corpus: Corpus, upload: Row) -> int:
    if upload["digest"]:
        return int(upload["size"])
    return part.stat().st_size if (part := corpus.partial(upload["id"])).exists() else 0


def _finish(corpus: Corpus, upload: Row) -> Progress:
    """The digest is noted before the file moves, so that a kill between the steps leaves it findable."""
    part, digest = corpus.partial(upload["id"]), upload["digest"]
    if not digest:
        _require_video(corpus, upload)
        with part.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        corpus.update("uploads", upload["id"], digest=digest)
    with corpus.writing():
        _require_consent(corpus, upload)  # it may have been removed during the hashing
        if part.exists():
            _move(part, corpus.original(digest))
        earlier = _earlier(corpus, upload, digest)
        fields = {name: upload[name] for name in ("person", "kind", "sentences", "size")}
        recording = earlier or corpus.insert("recordings", digest=digest, **fields)
        corpus.update("uploads", upload["id"], recording=recording)
    return Progress(upload["id"], upload["size"], recording, repeat=bool(earlier))


def _require_video(corpus: Corpus, upload: Row) -> None:
    from isharah.media.containers import check_complete, open_video

    part = corpus.partial(upload["id"])
    try:
        check_complete(part)
        with open_video(part):
            pass
    except InputError as error:
        part.unlink()
        corpus.run("DELETE FROM uploads WHERE id = ?", upload["id"])
        raise NotVideoError(str(error).replace(str(part), "The file")) from None


def _earlier(corpus: Corpus, upload: Row, digest: str) -> int | None:
    """The recording that this upload repeats. A reference repeats only its sentence's present one."""
    sql = "SELECT id FROM recordings WHERE digest = ? AND +person = ? AND kind = ?"
    values = [digest, upload["person"], upload["kind"]]
    if upload["kind"] == "reference":
        sql += " AND id = (SELECT reference FROM sentences WHERE id = ?)"
        values += json.loads(upload["sentences"])
    found: int | None = corpus.value(sql, *values)
    return found


def _move(part: Path, original: Path) -> None:
    original.parent.mkdir(exist_ok=True)
    if original.exists():
        return part.unlink()
    part.rename(original)
    if os.name == "posix":  # a new name survives a power cut only once its folder is written
        folder = os.open(original.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    return None
