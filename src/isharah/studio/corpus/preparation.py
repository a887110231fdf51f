"""Which recordings wait for their preview, keypoints and suggested cut, and how each attempt ended."""

from collections.abc import Mapping, Sequence

from isharah.core.records import Take
from isharah.studio.corpus.recordings import asked_for
from isharah.studio.corpus.sentences import set_reference
from isharah.studio.corpus.store import Corpus, Row

ATTEMPTS = 3  # a recording that kills its worker this often is given up

_DUE = "SELECT id FROM recordings WHERE NOT cached AND stage != 'failed'"


def due_recordings(corpus: Corpus, limit: int) -> list[int]:
    """References come first, since signers wait for them."""
    return corpus.column(f"{_DUE} ORDER BY kind IN ('take', 'batch'), id LIMIT ?", limit)


def is_due(corpus: Corpus, recording_id: int) -> bool:
    return bool(corpus.value(f"{_DUE} AND id = ?", recording_id))


def note_attempts(corpus: Corpus, recording_id: int, attempts: int) -> None:
    corpus.update("recordings", recording_id, attempts=attempts)


def reset_attempts(corpus: Corpus) -> None:
    """Give the recordings that stopped a worker another chance."""
    corpus.run("UPDATE recordings SET stage = 'waiting' WHERE stage = 'failed' AND attempts > ?", ATTEMPTS)
    corpus.run("UPDATE recordings SET attempts = 0 WHERE NOT cached")


def note_failure(corpus: Corpus, recording: Row, cause: str) -> None:
    """A recording that was prepared once keeps its stage and clips, and is tried again when the studio next starts."""
    outcome: Row = {"stage": "failed"} if recording["stage"] == "waiting" else {"cached": True}
    corpus.update("recordings", recording["id"], error=cause, **outcome)


def note_cached(corpus: Corpus, recording_id: int, **facts: object) -> None:
    corpus.update("recordings", recording_id, cached=True, error=None, **facts)


def pass_on(corpus: Corpus, recording: Row, takes: Mapping[Take, Sequence[str]], **facts: float | str) -> None:
    """Put a new reference to use, or queue the `takes`, each with its warnings, for the review of cuts."""
    is_reference = recording["kind"] == "reference"
    with corpus.writing():
        if corpus.get("recordings", recording["id"])["stage"] != "waiting":
            return
        note_cached(corpus, recording["id"], stage="done" if is_reference else "cut", **facts)
        if is_reference:
            set_reference(corpus, asked_for(corpus, recording)[0]["id"], recording)
            return
        for take, warnings in takes.items():
            corpus.insert(
                "clips",
                recording=recording["id"],
                signer=recording["person"],
                sentence=int(take.sentence) if take.sentence and take.kept else None,
                start=take.start,
                end=min(take.end, float(facts["duration"])),
                stage="cut",
                flag=take.flag,
                warnings=" ".join(warnings),
            )
