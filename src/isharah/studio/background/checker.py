"""The corpus's own checking model: training it as the corpus grows, and checking the clips that wait.

A model learns from the references and the accepted clips, always from scratch, so the clips that wait are its
held-out part. One that it did learn from, and that was reopened since, is left for the next model.
"""

import shutil
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

from isharah.core.errors import InputError
from isharah.core.files import atomic
from isharah.core.records import Sample
from isharah.core.text import Glosses
from isharah.datasets.dataset import Dataset
from isharah.studio.corpus.cache import poses_of
from isharah.studio.corpus.errors import DiskFullError
from isharah.studio.corpus.store import Corpus, Row
from isharah.workflows.train import train

if TYPE_CHECKING:
    from isharah.inference.model import Model

FEWEST_EXAMPLES = 10  # for a first model, and the fewest new ones for another
_GROWTH = 0.25  # the share of new examples that is worth a training
_STALE = "-1 day"  # after which any new example is
_MANY, _MINUTES = 2000, 30  # with more examples than that, the schedule is fitted into this time
_CHECKED_TOGETHER = 64


class Example(NamedTuple):
    recording: int
    start: float
    end: float
    gloss: str


def learn(corpus: Corpus, epochs: int | None = None) -> bool:
    """Train a model if one is due, or go on with one that was interrupted. Returns whether there was work."""
    model_id = corpus.value("SELECT id FROM models WHERE NOT ready") or _plan(corpus)
    if model_id is None:
        return False
    folder, examples = corpus.model_folder(model_id), dict(enumerate(_examples_of(corpus, model_id)))
    try:
        if not (folder / "dataset").exists():
            with atomic(folder / "dataset") as draft:
                samples = [Sample(str(at), tuple(each.gloss.split())) for at, each in examples.items()]
                clips = ((str(at), poses_of(corpus, *each[:3])) for at, each in examples.items())
                Dataset.create(draft, samples, None).keypoints.add(clips)
        minutes = _MINUTES if len(examples) > _MANY and not epochs else None
        train(folder / "dataset", folder / "run", epochs=epochs, minutes=minutes)
    except DiskFullError:
        raise
    except InputError as error:  # such as no hands in any example; more examples may mend that
        corpus.update("models", model_id, error=str(error))
    finally:
        if not corpus.value("SELECT 1 FROM models WHERE id = ?", model_id):  # someone has withdrawn meanwhile
            shutil.rmtree(folder, ignore_errors=True)
    corpus.update("models", model_id, ready=True)
    shutil.rmtree(folder / "dataset", ignore_errors=True)
    for older in corpus.column("SELECT id FROM models WHERE id < ? AND id IS NOT ?", model_id, _newest(corpus)):
        shutil.rmtree(corpus.model_folder(older), ignore_errors=True)
        corpus.run("DELETE FROM models WHERE id = ?", older)
    return True


def check(corpus: Corpus) -> bool:
    """Check some of the clips that the newest model has not yet met as they are now."""
    if (model_id := _newest(corpus)) is None:
        return False
    clips = corpus.rows(
        f"""SELECT c.id, c.version, recording, start, end, s.gloss, checked_gloss,
                   EXISTS (SELECT 1 FROM recordings twin CROSS JOIN examples e ON e.recording = twin.id
                           WHERE twin.digest = r.digest AND model = ? AND e.start < c.end - 0.001
                           AND c.start < e.end - 0.001) AS seen
            FROM clips c JOIN sentences s ON s.id = sentence JOIN recordings r ON r.id = recording
            WHERE c.stage IN ('cut', 'signing') AND cached AND (checked_by IS NOT ? OR checked_gloss != s.gloss)
            LIMIT {_CHECKED_TOGETHER}""",
        model_id,
        model_id,
    )
    if not clips:
        return False
    from isharah.segmenting.checking import check_clips

    model = _load(corpus.model_folder(model_id))
    fair = [clip for clip in clips if not clip["seen"] and _knows(model, clip["gloss"].split())]
    labelled = (
        (str(clip["id"]), poses_of(corpus, clip["recording"], clip["start"], clip["end"]), tuple(clip["gloss"].split()))
        for clip in fair
    )
    doubts = {doubt.id: doubt for doubt in check_clips(model, labelled)}
    with corpus.writing():
        for clip in clips:
            result: Row = {} if clip["checked_gloss"] == clip["gloss"] else {"doubt": None, "reading": None}
            if doubt := doubts.get(str(clip["id"])):
                result = {"doubt": doubt.doubt, "reading": msgspec.json.encode(doubt).decode()}
            if corpus.value("SELECT version FROM clips WHERE id = ?", clip["id"]) == clip["version"]:
                corpus.update("clips", clip["id"], checked_by=model_id, checked_gloss=clip["gloss"], **result)
    return True


def model_for(corpus: Corpus, labels: Collection[Glosses]) -> "Model | None":
    """The newest model, if it has learnt the glosses of most of these labels."""
    model_id = _newest(corpus)
    try:
        model = None if model_id is None else _load(corpus.model_folder(model_id))
    except (InputError, OSError):  # it has just been replaced or withdrawn
        return None
    return model if model and 2 * sum(_knows(model, label) for label in labels) > len(labels) else None


def _knows(model: "Model", label: Sequence[str]) -> bool:
    return bool(label) and set(label) <= set(model.vocabulary)


def _newest(corpus: Corpus) -> int | None:
    newest: int | None = corpus.value("SELECT max(id) FROM models WHERE ready AND error IS NULL")
    return newest


@lru_cache(maxsize=1)
def _load(folder: Path) -> "Model":
    from isharah.inference.model import load_model

    return load_model(folder / "run")


def _plan(corpus: Corpus) -> int | None:
    """Note a new model's examples before it trains, so that a withdrawal finds it."""
    last = corpus.row(f"SELECT id, size, at < datetime('now', '{_STALE}') AS stale FROM models ORDER BY id DESC")
    examples = _examples_now(corpus)
    new = len(examples - set(_examples_of(corpus, last["id"]))) if last else len(examples)
    wanted = 1 if last and last["stale"] else max(FEWEST_EXAMPLES, _GROWTH * (last["size"] if last else 0))
    if new < wanted or len(examples) < FEWEST_EXAMPLES:
        return None
    with corpus.writing():
        model_id = corpus.insert("models", size=len(examples))
        for example in examples:
            corpus.run("INSERT INTO examples VALUES (?, ?, ?, ?, ?)", model_id, *example)
    return model_id


def _examples_now(corpus: Corpus) -> set[Example]:
    rows = corpus.rows(
        """SELECT reference AS recording, 0.0 AS start, duration AS end, gloss
           FROM sentences JOIN recordings r ON r.id = reference WHERE cached AND gloss != ''
           UNION ALL SELECT recording, start, end, gloss
           FROM labelled_clips JOIN recordings r ON r.id = recording WHERE cached AND gloss != ''"""
    )
    return set(map(_example, rows))


def _examples_of(corpus: Corpus, model_id: int) -> list[Example]:
    return sorted(map(_example, corpus.rows("SELECT * FROM examples WHERE model = ?", model_id)))


def _example(row: Row) -> Example:
    return Example(row["recording"], round(row["start"], 3), round(row["end"], 3), row["gloss"])
