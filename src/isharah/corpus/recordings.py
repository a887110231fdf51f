"""Recordings once they are in: who may watch them, and what is kept of each in the cache."""

import json
import shutil
from pathlib import Path

import numpy as np

from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses
from isharah.corpus.errors import MissingError
from isharah.corpus.people import RIGHTS
from isharah.corpus.sentences import PAGE
from isharah.corpus.store import Corpus, Row

PREVIEW, KEYPOINTS, MOVEMENT = "preview.mp4", "keypoints.npy", "movement.json"


def preview_for(corpus: Corpus, person: Row, recording_id: int) -> Path:
    """Originals, with their sound and location tags, are never served. A signer sees no other signer."""
    recording = corpus.get("recordings", recording_id)
    allowed = (
        "watch" in RIGHTS[person["role"]]
        or recording["person"] == person["id"]
        or recording["kind"] in ("reference", "terms")
    )
    if not allowed:
        raise MissingError(f"There is no number {recording_id} among the recordings.")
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


def poses_of(corpus: Corpus, recording_id: int, start: float, end: float) -> Poses:
    fps = corpus.get("recordings", recording_id)["fps"]
    keypoints = np.load(corpus.cache(recording_id) / KEYPOINTS, mmap_mode="r")
    first = min(round(start * fps), len(keypoints) - 1)
    return Poses(np.array(keypoints[first : max(round(end * fps), first + 1)]), ISHARAH86, fps)


def reconcile_cache(corpus: Corpus) -> None:
    """Remove what the database no longer knows, and have whatever is missing made again."""
    with corpus.writing():
        for table in ("recordings", "models"):
            known = set(map(str, corpus.column(f"SELECT id FROM {table}")))
            for folder in (corpus.path / "cache" / table).glob("*"):
                if folder.name not in known:
                    shutil.rmtree(folder, ignore_errors=True)
        for recording in corpus.column("SELECT id FROM recordings WHERE cached"):
            if not (corpus.cache(recording) / PREVIEW).exists():
                corpus.update("recordings", recording, cached=False)
        for model in corpus.column("SELECT id FROM models WHERE ready AND error IS NULL"):
            if not corpus.model_folder(model).exists():
                corpus.run("DELETE FROM models WHERE id = ?", model)
        for model in corpus.column("SELECT id FROM models WHERE NOT ready"):
            if not (corpus.model_folder(model) / "dataset").exists():  # its examples may not be cached either
                corpus.run("DELETE FROM models WHERE id = ?", model)
