"""Running a model over a dataset's clips: to predict them, to check dev, and to measure what a run keeps."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from isharah.core.launch import own_share
from isharah.core.log import track
from isharah.core.records import Prediction, Sample, with_default_fps
from isharah.datasets.dataset import Store
from isharah.datasets.glosses import GlossStore
from isharah.inference.model import Model
from isharah.inference.pace import usual_pace
from isharah.inference.signs import Calibration, calibrate
from isharah.inference.timing import Looks, learn_looks
from isharah.metrics.wer import align_words, count_errors, total
from isharah.models.settings import Stage
from isharah.training.examples import stored_clips
from isharah.training.processes import gather

_PACE_CLIPS = 100
_LOOKS_EACH = 30  # takes of a gloss to learn its looks from


def predict_stored(
    model: Model,
    store: Store,
    ids: Sequence[str],
    sentences: Sequence[str] | None = None,
    *,
    quiet: bool = False,
    timed: bool = False,
    fps: float | None = None,
) -> dict[str, Prediction]:
    """Each clip is read by one process, and every process gets all the predictions."""
    own = own_share(ids)
    clips = ((each, store.read(each)) for each in own)
    rated = ((name, clip if isinstance(clip, tuple) else with_default_fps(clip, fps)) for name, clip in clips)
    predictions = model.predict_many(rated, sentences, quiet=quiet, timed=timed)
    shares = gather(list(predictions if quiet else track(predictions, len(own), "Predicting")))
    return {str(prediction.id): prediction for share in shares for prediction in share}


def check_dev(model: Model, store: Store, dev: Sequence[Sample], stage: Stage) -> tuple[float, Calibration]:
    """The score by the stage's judge, and the calibration that fits these weights."""
    reader = model.without_text() if stage.judge == "WER" else model
    store = GlossStore(dev) if stage.reads == "glosses" else store
    read = predict_stored(reader, store, [sample.id for sample in dev], quiet=True, timed=True)
    confidences, right = [], []
    for sample in (sample for sample in dev if sample.gloss and read[sample.id].signs):
        confidences += [sign.confidence for sign in read[sample.id].signs]
        right += [
            edit.kind == "match" for edit in align_words(sample.gloss, read[sample.id].glosses) if edit.hypothesis
        ]
    calibration = calibrate(confidences, right)
    if stage.judge == "WER":
        return total(count_errors(sample.gloss, read[sample.id].glosses) for sample in dev).wer, calibration
    from isharah.metrics.translation import METRICS, TextScorer

    scorer = TextScorer(dev)
    scores = scorer.scores(scorer.judge({name: each.text or "" for name, each in read.items()}))
    return next(scores[key] for key, name in METRICS.items() if name == stage.judge), calibration


def measure_looks(model: Model, store: Store, samples: Sequence[Sample]) -> Looks | None:
    """For a network that gives early features."""
    if not (model.network.gives_early and model.run.info.has_glosses):
        return None
    counts: Counter[str] = Counter()
    chosen = []
    for at in np.random.default_rng(0).permutation(len(samples)):
        if any(counts[gloss] < _LOOKS_EACH for gloss in samples[at].gloss):
            counts.update(samples[at].gloss)
            chosen.append(samples[at])
    readings = zip(chosen, model.reader.read(stored_clips(store, (each.id for each in chosen))), strict=True)
    clips = (
        (own.evidence(own.early), [model.classes[g] for g in each.gloss])
        for each, own in readings
        if own.early is not None
    )
    return learn_looks(clips, len(model.vocabulary) + 1)


def measure_pace(model: Model, store: Store, ids: Sequence[str]) -> None:
    """Tell a network that asks for it how fast its training clips are signed, by an even sample of them."""
    if hasattr(model.network, "pace"):
        sample = ids[:: max(1, len(ids) // _PACE_CLIPS)]
        model.network.pace.fill_(
            usual_pace(each.log_probs for each in model.reader.read_once(stored_clips(store, sample)))
        )
