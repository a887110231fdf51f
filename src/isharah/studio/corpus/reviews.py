"""The second level of verification: whether a take is signed as its reference is."""

import json
from typing import Annotated, Literal

import msgspec

from isharah.core.text import clean
from isharah.studio.corpus.errors import ConflictError, RefusalError
from isharah.studio.corpus.history import changing, history_of
from isharah.studio.corpus.store import PAGE, Corpus, Row

STAGES = ("cut", "signing", "accepted", "separate", "retake")  # that a take of a sentence can be in


class Decision(msgspec.Struct, frozen=True):
    version: int  # of the clip that the person saw
    reference: int | None  # and the recording that they saw beside it
    verdict: Literal["accepted", "separate", "retake"]
    reason: Literal["signs", "incomplete", "framing", "light"] | None = None
    note: Annotated[str, msgspec.Meta(max_length=1000)] = ""


def comparison(corpus: Corpus, clip_id: int) -> Row:
    clip = _reviewable(corpus.get("clips", clip_id))
    sentence = corpus.get("sentences", clip["sentence"])
    shown = ("id", "version", "recording", "start", "end", "stage", "warnings", "reason", "note")
    checked = clip["reading"] and clip["checked_gloss"] == sentence["gloss"]
    return {name: clip[name] for name in shown} | {
        "signer": corpus.get("people", clip["signer"])["code"],
        "sentence": {name: sentence[name] for name in ("code", "text", "gloss", "reference")},
        "check": json.loads(clip["reading"]) if checked else None,
        "history": history_of(corpus, "clips", clip_id),
    }


def decide(corpus: Corpus, person: Row, clip_id: int, decision: Decision) -> int:
    if (decision.verdict == "retake") != bool(decision.reason):
        raise RefusalError("A retake needs a reason, and no other decision has one.")
    with changing(corpus, person["id"], decision.verdict) as change:
        clip = _reviewable(change.as_seen("clips", clip_id, decision.version))
        if corpus.get("sentences", clip["sentence"])["reference"] != decision.reference:
            raise ConflictError("The reference has been replaced since you opened this.")
        change.set("clips", clip, stage=decision.verdict, reason=decision.reason, note=clean(decision.note))
    return change.id


def clips_of(corpus: Corpus, signer: int, stage: str, offset: int = 0) -> Row:
    """One page of a signer's clips in a stage, to go back to."""
    page = f"""SELECT c.id, recording, code, text, reference, start, end, doubt, warnings, reason
               FROM counted_clips c JOIN sentences s ON s.id = sentence
               WHERE signer = ? AND stage = ? ORDER BY sentence LIMIT {PAGE} OFFSET ?"""
    return {
        "signer": corpus.get("people", signer)["code"],
        "total": corpus.value("SELECT count(*) FROM counted_clips WHERE signer = ? AND stage = ?", signer, stage),
        "rows": corpus.rows(page, signer, stage, offset),
    }


def accepted_clips(corpus: Corpus) -> list[Row]:
    """With their annotations, by signer and sentence, and the latest take of each first."""
    return corpus.rows(
        """SELECT c.*, p.code AS signer_code, s.code AS sentence_code, topic, source_text, source_gloss, digest,
                  retired
           FROM labelled_clips c JOIN people p ON p.id = signer JOIN sentences s ON s.id = sentence
           JOIN recordings r ON r.id = recording ORDER BY signer, sentence, c.id DESC"""
    )


def _reviewable(clip: Row) -> Row:
    if clip["stage"] not in STAGES[1:]:
        raise RefusalError("Clip {number} is not part of a confirmed cut.", number=clip["id"])
    return clip
