"""What a signer is asked to record next."""

import json

from isharah.studio.corpus.store import Corpus, Row
from isharah.studio.corpus.uses import ALLOWING_ANY_USE, REFERENCED


def current_batch(corpus: Corpus, person: Row) -> Row:
    """A batch keeps its order until all of it is sent, since it may have been filmed already.

    Retakes and newly referenced sentences join at its end.
    """
    sent = _sent(corpus, person)
    askable = corpus.column(f"SELECT id FROM sentences WHERE {REFERENCED} AND NOT retired ORDER BY id")
    due = dict.fromkeys(each for each in askable if each not in sent)
    asked_again = "SELECT sentence, reason, note FROM clips WHERE signer = ? AND stage = 'retake' ORDER BY id"
    retakes = {each["sentence"]: each for each in corpus.rows(asked_again, person["id"]) if each["sentence"] in due}

    stored = json.loads(corpus.get("people", person["id"])["batch"])
    batch = [each for each in stored if each in due or each in sent] if due.keys() & stored else []
    batch += sorted(retakes.keys() - batch)[: corpus.settings["batch_size"]]
    room = max(0, corpus.settings["batch_size"] - len(batch))
    batch += sorted(due.keys() - batch)[:room]
    if batch != stored:
        corpus.update("people", person["id"], batch=json.dumps(batch))

    sentences = corpus.rows(
        f"""SELECT s.id, code, coalesce(nullif(text, ''), gloss) AS text, r.id AS reference, duration
            FROM json_each(?) j JOIN sentences s ON s.id = j.value
            LEFT JOIN recordings r ON r.id = s.reference AND r.person IN ({ALLOWING_ANY_USE}) ORDER BY j.key""",
        json.dumps(batch),
    )
    return {
        "sentences": [each | {"sent": each["id"] in sent, "retake": retakes.get(each["id"])} for each in sentences],
        "sent": len(askable) - len(due),
        "total": len(askable),
        "checking": corpus.value(
            "SELECT count(*) FROM recordings WHERE person = ? AND stage = 'waiting'", person["id"]
        ),
    }


def _sent(corpus: Corpus, person: Row) -> set[int]:
    """A sentence that its recording turns out to lack is due again once the cut is confirmed."""
    return set(
        corpus.column(
            """SELECT sentence FROM clips WHERE signer = ? AND stage IN ('signing', 'accepted', 'separate')
               UNION ALL SELECT j.value FROM recordings, json_each(sentences) j
               WHERE person = ? AND stage IN ('waiting', 'cut')""",
            person["id"],
            person["id"],
        )
    )
