"""The corpus's own checking model: training it as the corpus grows, and checking the clips that wait.

A model learns from the references and the accepted clips, never from an earlier checking model, so the clips that
wait are its held-out part. One that it did learn from, and that was reopened since, is left for the next model.
"""

import shutil
from collections.abc import Collection, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from isharah.core.errors import InputError
from isharah.core.files import atomic
from isharah.core.keypoints import Layout
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses, Sample
from isharah.core.text import Glosses
from isharah.datasets.dataset import Dataset
from isharah.studio.corpus import checking
from isharah.studio.corpus.cache import poses_of
from isharah.studio.corpus.errors import DiskFullError
from isharah.studio.corpus.store import Corpus
from isharah.workflows.train import train

if TYPE_CHECKING:
    from isharah.inference.model import Model

FEWEST_EXAMPLES = 10  # for a first model from scratch, and the fewest new ones for another
_GROWTH = 0.25  # the share of new examples that is worth a training; after a day, any new one is
_MANY, _MINUTES = 2000, 30  # with more examples than that, the schedule is fitted into this time
_CHECKED_TOGETHER = 64


def learn(corpus: Corpus, epochs: int | None = None) -> bool:
    """Train a model if one is due, or go on with one that was interrupted. Returns whether there was work."""
    model_id = checking.model_in_training(corpus) or _plan(corpus)
    if model_id is None:
        return False
    from isharah.runs.folder import Run

    folder, examples = corpus.model_folder(model_id), dict(enumerate(checking.examples_of(corpus, model_id)))
    cause, init = None, corpus.settings["init"]
    try:
        if not (folder / "dataset").exists():
            with atomic(folder / "dataset") as draft:
                samples = [Sample(str(at), tuple(each.gloss.split())) for at, each in examples.items()]
                layout = (init and Run(Path(init)).info.layout) or ISHARAH86
                clips = ((str(at), _in_layout(poses_of(corpus, *each[:3]), layout)) for at, each in examples.items())
                Dataset.create(draft, samples, None).keypoints.add(clips)
        minutes = _MINUTES if len(examples) > _MANY and not epochs else None
        train(folder / "dataset", folder / "run", epochs=epochs, minutes=minutes, init=init)
    except DiskFullError:
        raise
    except InputError as error:  # such as no hands in any example; more examples may mend that
        cause = str(error)
    finally:
        if not corpus.has("models", model_id):  # someone has withdrawn, or taken back every use, meanwhile
            shutil.rmtree(folder, ignore_errors=True)
    checking.finish_model(corpus, model_id, cause)
    shutil.rmtree(folder / "dataset", ignore_errors=True)
    return True


def check(corpus: Corpus) -> bool:
    """Check some of the clips that the newest model has not yet met as they are now."""
    if (model_id := checking.model_in_use(corpus)) is None:
        return False
    clips = checking.unchecked_clips(corpus, model_id, _CHECKED_TOGETHER)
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
            if doubt := doubts.get(str(clip["id"])):
                checking.note_check(corpus, model_id, clip, doubt.doubt, msgspec.json.encode(doubt).decode())
            else:
                checking.note_check(corpus, model_id, clip, None, None)
    return True


def model_for(corpus: Corpus, labels: Collection[Glosses]) -> "Model | None":
    """The newest model, if it has learnt the glosses of most of these labels."""
    model_id = checking.model_in_use(corpus)
    try:
        model = None if model_id is None else _load(corpus.model_folder(model_id))
    except (InputError, OSError):  # it has just been replaced or withdrawn
        return None
    return model if model and 2 * sum(_knows(model, label) for label in labels) > len(labels) else None


def _in_layout(poses: Poses, layout: Layout) -> Poses:
    return Poses(poses.as_layout(layout), layout, poses.fps)


def _knows(model: "Model", label: Sequence[str]) -> bool:
    return bool(label) and set(label) <= set(model.vocabulary)


@lru_cache(maxsize=1)
def _load(folder: Path) -> "Model":
    from isharah.inference.model import load_model

    return load_model(folder / "run")


def _plan(corpus: Corpus) -> int | None:
    """Note a new model's examples before it trains, so that a withdrawal or a change of consent finds it."""
    if not _is_worth_training(corpus, checking.available_examples(corpus)):
        return None
    with corpus.writing():  # read again, where no consent can change before the model is noted
        examples = checking.available_examples(corpus)
        return checking.add_model(corpus, examples) if _is_worth_training(corpus, examples) else None


def _is_worth_training(corpus: Corpus, examples: set[checking.Example]) -> bool:
    last, init = checking.last_model(corpus), corpus.settings["init"]
    fewest = 1 if init else FEWEST_EXAMPLES
    if last is None or (init and last["init"] != init):
        return len(examples) >= fewest
    new = len(examples - set(checking.examples_of(corpus, last["id"])))
    return new >= (1 if last["stale"] else max(fewest, _GROWTH * last["size"])) and len(examples) >= fewest
