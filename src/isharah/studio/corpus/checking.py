"""The record of checking models: what each learnt from, and what it made of the clips that wait."""

import shutil
from pathlib import Path
from typing import NamedTuple

from isharah.studio.corpus.store import Corpus, Row
from isharah.studio.corpus.uses import ALLOWING_ANY_USE

_STALE = "-1 day"
_TRACKED = "cached AND error IS NULL"  # a recording whose keypoints are in the cache


class Example(NamedTuple):
    recording: int
    start: float
    end: float
    gloss: str


def available_examples(corpus: Corpus) -> set[Example]:
    """The references and the accepted clips of those who allow some use."""
    usable = f"{_TRACKED} AND gloss != '' AND person IN ({ALLOWING_ANY_USE})"
    rows = corpus.rows(
        f"""SELECT reference AS recording, 0.0 AS start, duration AS end, gloss
            FROM sentences JOIN recordings r ON r.id = reference WHERE {usable}
            UNION ALL SELECT recording, start, end, gloss
            FROM labelled_clips JOIN recordings r ON r.id = recording WHERE {usable}"""
    )
    return set(map(_example, rows))


def examples_of(corpus: Corpus, model_id: int) -> list[Example]:
    return sorted(map(_example, corpus.rows("SELECT * FROM examples WHERE model = ?", model_id)))


def start_models_from(corpus: Corpus, run: Path | None) -> None:
    """From scratch if `run` is None. A training that was begun from another start is dropped."""
    init = run and str(run.resolve())
    corpus.update("settings", 1, init=init)
    delete_models(corpus, corpus.column("SELECT id FROM models WHERE NOT ready AND init IS NOT ?", init))


def add_model(corpus: Corpus, examples: set[Example]) -> int:
    with corpus.writing():
        model_id = corpus.insert("models", size=len(examples), init=corpus.settings["init"])
        for example in examples:
            corpus.run("INSERT INTO examples VALUES (?, ?, ?, ?, ?)", model_id, *example)
    return model_id


def finish_model(corpus: Corpus, model_id: int, error: str | None) -> None:
    """End its training, and delete the earlier models, except the one that stays in use if this one failed."""
    corpus.update("models", model_id, ready=True, error=error)
    earlier = "SELECT id FROM models WHERE id < ? AND id IS NOT ?"
    delete_models(corpus, corpus.column(earlier, model_id, model_in_use(corpus)))


def delete_models(corpus: Corpus, model_ids: list[int]) -> None:
    """A folder that can't be deleted now, since a training writes to it, goes when that training ends."""
    for model_id in model_ids:
        shutil.rmtree(corpus.model_folder(model_id), ignore_errors=True)
        corpus.run("DELETE FROM models WHERE id = ?", model_id)


def delete_disallowed_models(corpus: Corpus) -> None:
    """Those that learnt, or are learning, from someone who now allows no use."""
    theirs = f"SELECT id FROM recordings WHERE person NOT IN ({ALLOWING_ANY_USE})"
    delete_models(corpus, corpus.column(f"SELECT DISTINCT model FROM examples WHERE recording IN ({theirs})"))


def model_in_use(corpus: Corpus) -> int | None:
    newest: int | None = corpus.value("SELECT max(id) FROM models WHERE ready AND error IS NULL")
    return newest


def model_in_training(corpus: Corpus) -> int | None:
    unfinished: int | None = corpus.value("SELECT id FROM models WHERE NOT ready")
    return unfinished


def last_model(corpus: Corpus) -> Row | None:
    """Whether it trained or failed: its `id`, `size` in examples and `init`, and if it is `stale`, a day old."""
    return corpus.row(f"SELECT id, size, init, at < datetime('now', '{_STALE}') AS stale FROM models ORDER BY id DESC")


def unchecked_clips(corpus: Corpus, model_id: int, limit: int) -> list[Row]:
    """Waiting clips that the model has not met as they are now. One is `seen` if it overlaps a training example."""
    return corpus.rows(
        f"""SELECT c.id, c.version, recording, start, end, s.gloss, checked_gloss,
                   EXISTS (SELECT 1 FROM recordings twin CROSS JOIN examples e ON e.recording = twin.id
                           WHERE twin.digest = r.digest AND model = ? AND e.start < c.end - 0.001
                           AND c.start < e.end - 0.001) AS seen
            FROM clips c JOIN sentences s ON s.id = sentence JOIN recordings r ON r.id = recording
            WHERE c.stage IN ('cut', 'signing') AND {_TRACKED} AND (checked_by IS NOT ? OR checked_gloss != s.gloss)
            LIMIT ?""",
        model_id,
        model_id,
        limit,
    )


def note_check(corpus: Corpus, model_id: int, clip: Row, doubt: float | None, reading: str | None) -> None:
    """Without a `reading`, an earlier one of the same glosses stands. A clip that was edited meanwhile is left."""
    stands = reading is None and clip["checked_gloss"] == clip["gloss"]
    result = {} if stands else {"doubt": doubt, "reading": reading}
    with corpus.writing():
        if corpus.value("SELECT version FROM clips WHERE id = ?", clip["id"]) == clip["version"]:
            corpus.update("clips", clip["id"], checked_by=model_id, checked_gloss=clip["gloss"], **result)


def _example(row: Row) -> Example:
    return Example(row["recording"], round(row["start"], 3), round(row["end"], 3), row["gloss"])
