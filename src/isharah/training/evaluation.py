"""What training measures with the model as it stands: the dev score, and what a run keeps beside its weights."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from isharah.core.records import Sample
from isharah.datasets.stores import Store, read_clips
from isharah.inference.confidence import calibrate
from isharah.inference.gloss_times import fit_frame_classifier
from isharah.inference.model import Model
from isharah.inference.pace import usual_pace
from isharah.inference.splits import predict_stored
from isharah.models.settings import Stage
from isharah.runs.info import Calibration, FrameClassifier
from isharah.scoring.wer import align_words, count_errors, total

_PACE_CLIPS = 100
_TAKES_EACH = 30  # of a gloss, for the frame classifier


def check_dev(model: Model, store: Store | None, dev: Sequence[Sample], stage: Stage) -> tuple[float, Calibration]:
    """The score by the stage's metric, and the calibration that fits these weights."""
    model = model.without_text() if stage.metric == "WER" else model
    read = predict_stored(model, None if stage.reads == "glosses" else store, dev, detail="confidences", quiet=True)
    raw, right = [], []
    for sample in (sample for sample in dev if sample.gloss and read[sample.id].signs):
        raw += [sign.confidence for sign in read[sample.id].signs]
        right += [
            edit.kind == "match" for edit in align_words(sample.gloss, read[sample.id].glosses) if edit.hypothesis
        ]
    calibration = calibrate(raw, right)
    if stage.metric == "WER":
        return total(count_errors(sample.gloss, read[sample.id].glosses) for sample in dev).wer, calibration
    from isharah.scoring.translation import METRICS, TextScorer

    scorer = TextScorer(dev)
    scores = scorer.scores(scorer.score_clips({name: each.text or "" for name, each in read.items()}))
    return next(scores[key] for key, name in METRICS.items() if name == stage.metric), calibration


def learn_frame_classifier(model: Model, store: Store | None, samples: Sequence[Sample]) -> FrameClassifier | None:
    """For a network that gives frame features."""
    if store is None or not (model.network.has_frame_features and model.task.writes_glosses):
        return None
    counts: Counter[str] = Counter()
    chosen = []
    for at in np.random.default_rng(0).permutation(len(samples)):
        if any(counts[gloss] < _TAKES_EACH for gloss in samples[at].gloss):
            counts.update(samples[at].gloss)
            chosen.append(samples[at])
    outputs = zip(chosen, model.forward.run(read_clips(store, (each.id for each in chosen))), strict=True)
    clips = ((own, [model.classes[g] for g in each.gloss]) for each, own in outputs if own.frame_features is not None)
    return fit_frame_classifier(clips, len(model.vocabulary) + 1)


def measure_pace(model: Model, store: Store | None, samples: Sequence[Sample]) -> None:
    """Tell a network that asks for it how fast its training clips are signed, by an even sample of them."""
    if store is not None and model.network.pace is not None:
        samples = [sample for sample in samples if len(sample.gloss) != 1]  # a lone sign has a pace only if misread
        ids = [sample.id for sample in samples[:: max(1, len(samples) // _PACE_CLIPS)]]
        model.network.pace.fill_(usual_pace(each.log_probs for each in model.forward.run_once(read_clips(store, ids))))
