"""What is made from each recording, and can be made again."""

import shutil

import numpy as np

from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses
from isharah.studio.corpus.checking import delete_disallowed_models
from isharah.studio.corpus.store import Corpus

PREVIEW, KEYPOINTS, MOVEMENT = "preview.mp4", "keypoints.npy", "movement.json"


def poses_of(corpus: Corpus, recording_id: int, start: float, end: float) -> Poses:
    fps = corpus.get("recordings", recording_id)["fps"]
    keypoints = np.load(corpus.cache(recording_id) / KEYPOINTS, mmap_mode="r")
    first = min(round(start * fps), len(keypoints) - 1)
    return Poses(np.array(keypoints[first : max(round(end * fps), first + 1)]), ISHARAH86, fps)


def reconcile_cache(corpus: Corpus) -> None:
    """Remove what the database no longer knows, and have whatever is missing made again."""
    with corpus.writing():
        delete_disallowed_models(corpus)
        for table in ("recordings", "models"):
            known = set(map(str, corpus.column(f"SELECT id FROM {table}")))
            for folder in (corpus.path / "cache" / table).glob("*"):
                if folder.name not in known:
                    shutil.rmtree(folder, ignore_errors=True)
        for recording in corpus.rows("SELECT id, kind, error FROM recordings WHERE cached"):
            needed = [PREVIEW] if recording["kind"] == "terms" else [PREVIEW, KEYPOINTS]
            if recording["error"] or not all((corpus.cache(recording["id"]) / name).exists() for name in needed):
                corpus.update("recordings", recording["id"], cached=False)
        for model in corpus.column("SELECT id FROM models WHERE ready AND error IS NULL"):
            if not corpus.model_folder(model).exists():
                corpus.run("DELETE FROM models WHERE id = ?", model)
        for model in corpus.column("SELECT id FROM models WHERE NOT ready"):
            if not (corpus.model_folder(model) / "dataset").exists():  # its examples may not be cached either
                corpus.run("DELETE FROM models WHERE id = ?", model)
