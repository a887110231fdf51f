"""Recordings once they are in: who may watch them, their receipts, and the sentences that they were made for."""

import json
from pathlib import Path

from isharah.studio.corpus.cache import PREVIEW
from isharah.studio.corpus.consent import allows_any_use
from isharah.studio.corpus.errors import MissingError
from isharah.studio.corpus.people import RIGHTS
from isharah.studio.corpus.store import PAGE, Corpus, Row


def preview_for(corpus: Corpus, person: Row, recording_id: int) -> Path:
    """Originals, with their sound and location tags, are never served.

    A signer sees no other signer, and a reference only while its maker allows some use.
    """
    recording = corpus.get("recordings", recording_id)
    allowed = (
        "watch" in RIGHTS[person["role"]]
        or recording["person"] == person["id"]
        or recording["kind"] == "terms"
        or (recording["kind"] == "reference" and allows_any_use(corpus, recording["person"]))
    )
    if not allowed:
        raise MissingError("There is no number {number}, or it has been deleted.", number=recording_id)
    if not (preview := corpus.cache(recording_id) / PREVIEW).is_file():
        raise MissingError("This video is still being prepared.")
    return preview


def receipts(corpus: Corpus, person: Row) -> list[Row]:
    """The latest of a person's own recordings."""
    return corpus.rows(
        f"""SELECT r.id, kind, at, size, stage, cached, warnings, json_array_length(sentences) AS sentences, text
            FROM recordings r LEFT JOIN sentences s ON s.id = json_extract(sentences, '$[0]')
            WHERE r.id IN (SELECT id FROM recordings WHERE person = ? ORDER BY id DESC LIMIT {PAGE})
            ORDER BY r.id DESC""",
        person["id"],
    )


def asked_for(corpus: Corpus, recording: Row) -> list[Row]:
    return [corpus.get("sentences", each) for each in json.loads(recording["sentences"])]
