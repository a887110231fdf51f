"""Predicting a dataset's clips, shared out among the processes."""

from collections.abc import Sequence

from isharah.core.launch import own_share
from isharah.core.log import track
from isharah.core.records import Prediction
from isharah.datasets.dataset import Store
from isharah.inference.model import Model
from isharah.inference.pace import usual_pace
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


def measure_pace(model: Model, store: Store, ids: Sequence[str]) -> None:
    """Tell a network that asks for it how fast its training clips are signed, by an even sample of them."""
    if hasattr(model.network, "pace"):
        sample = ids[:: max(1, len(ids) // _PACE_CLIPS)]
        model.network.pace.fill_(
            usual_pace(scores for _, scores in model.score_clips((each, store.read(each)) for each in sample))
        )
