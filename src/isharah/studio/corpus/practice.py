"""Practice for a new reviewer, on clips that an expert or the lead has decided. It changes no clip."""

from typing import Literal

import msgspec

from isharah.studio.corpus.errors import MissingError
from isharah.studio.corpus.reviews import comparison
from isharah.studio.corpus.store import Corpus, Row

_VERDICTS = "('accepted', 'separate', 'retake')"
# The clips whose standing verdict is an expert's, and that the person ? has neither judged nor practised on.
_DECIDED = f"""
    WITH me AS (SELECT ? AS id) SELECT clips.id, stage FROM changes decision
    JOIN edits ON change = decision.id AND subject = 'clips' JOIN clips ON clips.id = row AND stage = action
    WHERE action IN {_VERDICTS} AND NOT undone
    AND person IN (SELECT id FROM people WHERE role IN ('expert', 'lead'))
    AND clips.id NOT IN (SELECT clip FROM practice WHERE person = (SELECT id FROM me))
    AND NOT EXISTS (SELECT 1 FROM edits e JOIN changes other ON other.id = e.change
                    WHERE e.subject = 'clips' AND e.row = clips.id AND other.action IN {_VERDICTS}
                    AND (other.person = (SELECT id FROM me) OR other.id > decision.id AND NOT other.undone))"""


class Attempt(msgspec.Struct, frozen=True):
    verdict: Literal["accepted", "separate", "retake"]


def next_exercise(corpus: Corpus, person: Row) -> Row:
    """A clip without its decision, or None, and the person's agreement so far.

    The verdict is drawn first, since most clips are accepted, and accepting everything shouldn't score well.
    """
    chosen = corpus.value(
        f"""SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY stage ORDER BY random()) AS turn
                            FROM ({_DECIDED}))
            WHERE turn = 1 ORDER BY random() LIMIT 1""",
        person["id"],
    )
    undecided = {"stage": "signing", "version": 0, "reason": None, "note": "", "history": [], "check": None}
    return {
        "clip": chosen and comparison(corpus, chosen) | undecided,
        "agreement": agreements(corpus).get(person["id"]),
    }


def attempt(corpus: Corpus, person: Row, clip_id: int, answer: Attempt) -> Row:
    """Returns the expert's decision. Only the first answer counts."""
    with corpus.writing():
        clip = corpus.get("clips", clip_id)
        if corpus.value(f"{_DECIDED} AND clips.id = ?", person["id"], clip_id):
            corpus.insert("practice", person=person["id"], clip=clip_id, verdict=answer.verdict, expected=clip["stage"])
        made = corpus.row("SELECT verdict, expected FROM practice WHERE person = ? AND clip = ?", person["id"], clip_id)
    if made is None:
        raise MissingError("This clip is no longer one to practise on.")
    return made | {"reason": clip["reason"], "note": clip["note"]}


def agreements(corpus: Corpus) -> dict[int, Row]:
    """By person: how many clips they have `tried`, and on how many they `agreed` with the expert."""
    rows = corpus.rows(
        "SELECT person, count(*) AS tried, sum(verdict = expected) AS agreed FROM practice GROUP BY person"
    )
    return {each.pop("person"): each for each in rows}
