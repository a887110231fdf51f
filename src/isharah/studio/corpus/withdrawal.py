"""Removing a person from the corpus."""

import json
import shutil

import msgspec

from isharah.studio.corpus import copies
from isharah.studio.corpus.partials import discard_orphans, upload_lock
from isharah.studio.corpus.people import Details
from isharah.studio.corpus.store import Corpus, Row


class Withdrawal(msgspec.Struct, frozen=True):
    code: str
    recordings: int
    clips: int
    models: int
    releases: list[Row]  # that hold the person. They are outside the corpus, and are left as they are
    backups: list[Row]
    drafts: list[Row]  # of unfinished releases. Those that aren't `deleted` are still being written, or out of reach


def withdraw(corpus: Corpus, person_id: int) -> Withdrawal:
    """Delete their videos, keypoints, details, consent and link, and every checking model that learnt from them.

    Files go before the rows that name them, so that an interrupted withdrawal can be run again. Only the code
    stays, to tell which releases are affected.
    """
    person = corpus.get("people", person_id)
    with upload_lock(corpus, person_id), corpus.writing():
        own = "(SELECT id FROM recordings WHERE person = ?)"
        recordings = corpus.column("SELECT id FROM recordings WHERE person = ?", person_id)
        models = corpus.column(f"SELECT DISTINCT model FROM examples WHERE recording IN {own}", person_id)
        clips = corpus.value("SELECT count(sentence) FROM clips WHERE signer = ? AND stage != 'removed'", person_id)

        for folder in (*map(corpus.cache, recordings), *map(corpus.model_folder, models)):
            if folder.exists():
                shutil.rmtree(folder)
        for upload in corpus.column("SELECT id FROM uploads WHERE person = ?", person_id):
            corpus.partial(upload).unlink(missing_ok=True)
        theirs_alone = """SELECT digest FROM recordings WHERE person = ?
                          UNION SELECT digest FROM uploads WHERE person = ? AND digest IS NOT NULL
                          EXCEPT SELECT digest FROM recordings WHERE person != ?"""
        for digest in corpus.column(theirs_alone, person_id, person_id, person_id):
            corpus.original(digest).unlink(missing_ok=True)

        corpus.run("DELETE FROM models WHERE id IN (SELECT value FROM json_each(?))", json.dumps(models))
        corpus.run(f"DELETE FROM edits WHERE subject = 'recordings' AND row IN {own}", person_id)
        corpus.run(
            "DELETE FROM edits WHERE subject = 'clips' AND row IN (SELECT id FROM clips WHERE signer = ?)", person_id
        )
        for table in ("uploads", "recordings", "consents", "links"):
            corpus.run(f"DELETE FROM {table} WHERE person = ?", person_id)
        when = person["withdrawn"] or corpus.value("SELECT CURRENT_TIMESTAMP")
        corpus.update("people", person_id, **Details().columns(), batch="[]", withdrawn=when)
    corpus.forget_deleted()
    discard_orphans(corpus)
    held = copies.holding(corpus, person_id)
    releases = [each for each in held if each["purpose"] != copies.BACKUP]
    backups = [each for each in held if each["purpose"] == copies.BACKUP]
    drafts = copies.clear_drafts(corpus, person_id)
    return Withdrawal(person["code"], len(recordings), clips, len(models), releases, backups, drafts)
