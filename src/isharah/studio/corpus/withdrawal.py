"""Taking things out of the corpus: one video, or a whole person."""

import json
import shutil

import msgspec

from isharah.studio.corpus import consent, copies
from isharah.studio.corpus.errors import ConflictError, MissingError
from isharah.studio.corpus.partials import discard, discard_orphans, discard_unfinished, upload_lock
from isharah.studio.corpus.people import Details
from isharah.studio.corpus.store import Corpus, Row


class Withdrawal(msgspec.Struct, frozen=True):
    code: str
    recordings: int
    clips: int
    models: int
    references: list[str]  # the ids of the sentences that have lost theirs
    releases: list[Row]  # that hold the person. They are outside the corpus, and are left as they are
    backups: list[Row]
    drafts: list[Row]  # of unfinished releases. Those that aren't `deleted` are still being written, or out of reach


class Losses(msgspec.Struct, frozen=True):
    """What other people rely on, and would go with a person."""

    references: list[str]  # by their sentences' ids
    signed_terms: bool


def losses(corpus: Corpus, person_id: int) -> Losses:
    person_id = corpus.get("people", person_id)["id"]
    theirs = "SELECT code FROM sentences s JOIN recordings r ON r.id = reference WHERE person = ? ORDER BY s.id"
    signer = corpus.value("SELECT person FROM recordings WHERE id = ?", consent.current_terms(corpus)["video"])
    return Losses(corpus.column(theirs, person_id), signer == person_id)


def ask_to_withdraw(corpus: Corpus, person: Row) -> None:
    """Every use stops at once, and the lead is told. Allowing a use again takes the request back."""
    consent.give(corpus, person, consent.Consent(consent.current_terms(corpus)["id"]))
    corpus.run("UPDATE people SET asked_to_withdraw = CURRENT_TIMESTAMP WHERE id = ?", person["id"])


def take_back(corpus: Corpus, person: Row, recording_id: int) -> None:
    """Delete a signer's own video, until its cut is confirmed. Its sentences are asked for again, in their order."""
    with upload_lock(corpus, person["id"]), corpus.writing():
        recording = corpus.get("recordings", recording_id)
        if recording["person"] != person["id"]:
            raise MissingError("There is no number {number}, or it has been deleted.", number=recording_id)
        if recording["stage"] == "done":
            raise ConflictError("This video is already in use. Ask the lead if it should be removed.")
        _delete_recordings(corpus, [recording_id])
        asked, batch = json.loads(recording["sentences"]), json.loads(corpus.get("people", person["id"])["batch"])
        if not set(asked) <= set(batch):
            later = [] if recording["kind"] == "batch" else batch  # a batch comes back alone, to be filmed again
            corpus.update("people", person["id"], batch=json.dumps(asked + later))
    corpus.forget_deleted()


def cancel_upload(corpus: Corpus, person: Row, key: str) -> None:
    """Delete what has arrived of a video. If that is all of it, it is taken back."""
    with upload_lock(corpus, person["id"]):
        upload = corpus.row("SELECT * FROM uploads WHERE person = ? AND key = ?", person["id"], key)
        if upload and not upload["recording"]:
            discard(corpus, upload)
            corpus.run("DELETE FROM uploads WHERE id = ?", upload["id"])
    if upload and upload["recording"]:
        take_back(corpus, person, upload["recording"])


def withdraw(corpus: Corpus, person_id: int) -> Withdrawal:
    """Delete their videos, keypoints, details, consent and link, and every checking model that learnt from them.

    Files go before the rows that name them, so that an interrupted withdrawal can be run again. Only the code
    stays, to tell which releases are affected.
    """
    person = corpus.get("people", person_id)
    with upload_lock(corpus, person_id), corpus.writing():
        recordings = corpus.column("SELECT id FROM recordings WHERE person = ?", person_id)
        clips = corpus.value("SELECT count(sentence) FROM clips WHERE signer = ? AND stage != 'removed'", person_id)
        references = losses(corpus, person_id).references
        discard_unfinished(corpus, person_id)
        models = _delete_recordings(corpus, recordings)
        for table in ("uploads", "consents", "links", "practice"):
            corpus.run(f"DELETE FROM {table} WHERE person = ?", person_id)
        when = person["withdrawn"] or corpus.value("SELECT CURRENT_TIMESTAMP")
        corpus.update("people", person_id, **Details().columns(), batch="[]", asked_to_withdraw=None, withdrawn=when)
    corpus.forget_deleted()
    discard_orphans(corpus)
    held = copies.holding(corpus, person_id)
    releases = [each for each in held if each["purpose"] != copies.BACKUP]
    backups = [each for each in held if each["purpose"] == copies.BACKUP]
    drafts = copies.clear_drafts(corpus, person_id)
    return Withdrawal(person["code"], len(recordings), clips, models, references, releases, backups, drafts)


def _delete_recordings(corpus: Corpus, recordings: list[int]) -> int:
    """With their clips and history. Returns how many checking models had learnt from them, and went too."""
    listed, ids = "(SELECT value FROM json_each(?))", json.dumps(recordings)
    models = corpus.column(f"SELECT DISTINCT model FROM examples WHERE recording IN {listed}", ids)
    for folder in (*map(corpus.cache, recordings), *map(corpus.model_folder, models)):
        if folder.exists():
            shutil.rmtree(folder)
    theirs_alone = f"""SELECT digest FROM recordings WHERE id IN {listed}
                       EXCEPT SELECT digest FROM recordings WHERE id NOT IN {listed}"""
    for digest in corpus.column(theirs_alone, ids, ids):
        corpus.original(digest).unlink(missing_ok=True)

    corpus.run(f"DELETE FROM models WHERE id IN {listed}", json.dumps(models))
    corpus.run(f"DELETE FROM edits WHERE subject = 'recordings' AND row IN {listed}", ids)
    clips = f"SELECT id FROM clips WHERE recording IN {listed}"
    corpus.run(f"DELETE FROM edits WHERE subject = 'clips' AND row IN ({clips})", ids)
    corpus.run(f"DELETE FROM recordings WHERE id IN {listed}", ids)
    return len(models)
