"""Predicting a dataset's clips, shared out among the processes."""

from collections.abc import Sequence

from isharah.core.launch import own_share
from isharah.core.log import track
from isharah.core.records import Prediction, Sample
from isharah.datasets.dataset import Store
from isharah.datasets.glosses import GlossStore
from isharah.inference.model import Model
from isharah.inference.pace import usual_pace
from isharah.metrics.wer import count_errors, total
from isharah.models.settings import Stage
from isharah.training.processes import gather

_PACE_CLIPS = 100


def predict_stored(
    model: Model, store: Store, ids: Sequence[str], sentences: Sequence[str] | None = None, *, quiet: bool = False
) -> dict[str, Prediction]:
    """Each clip is read by one process, and every process gets all the predictions."""
    own = own_share(ids)
    predictions = model.predict_many(((each, store.read(each)) for each in own), sentences, quiet=quiet)
    shares = gather(list(predictions if quiet else track(predictions, len(own), "Predicting")))
    return {str(prediction.id): prediction for share in shares for prediction in share}


def dev_score(model: Model, store: Store, dev: Sequence[Sample], stage: Stage) -> float:
    """By the stage's judge."""
    if stage.judge == "WER":
        read = predict_stored(model.without_text(), store, [sample.id for sample in dev], quiet=True)
        return total(count_errors(sample.gloss, read[sample.id].glosses) for sample in dev).wer
    from isharah.metrics.translation import METRICS, TextScorer

    store = GlossStore(dev) if stage.reads == "glosses" else store
    read, scorer = predict_stored(model, store, [sample.id for sample in dev], quiet=True), TextScorer(dev)
    scores = scorer.scores(scorer.judge({name: each.text or "" for name, each in read.items()}))
    return next(scores[key] for key, name in METRICS.items() if name == stage.judge)


def measure_pace(model: Model, store: Store, ids: Sequence[str]) -> None:
    """Tell a network that asks for it how fast its training clips are signed, by an even sample of them."""
    if hasattr(model.network, "pace"):
        sample = ids[:: max(1, len(ids) // _PACE_CLIPS)]
        model.network.pace.fill_(
            usual_pace(each.log_probs for each in model.read_once((each, store.read(each)) for each in sample))
        )
