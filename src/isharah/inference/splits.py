"""Running a model over a dataset's clips."""

from collections.abc import Sequence

from isharah.core.errors import InputError, some
from isharah.core.launch import own_share
from isharah.core.log import log, track
from isharah.core.records import Prediction, Sample, with_default_fps
from isharah.core.text import counted
from isharah.ctc.decoder import Decoder
from isharah.datasets.dataset import Dataset
from isharah.datasets.selection import select
from isharah.datasets.stores import Store
from isharah.inference.distributed import gather
from isharah.inference.model import Detail, Model
from isharah.inference.stores import filled_store
from isharah.runs.info import Seen
from isharah.runs.leaks import refuse_leaks


def predict_samples(
    model: Model,
    dataset: Dataset,
    samples: Sequence[Sample],
    split: str | None,
    seen: Seen,
    decoder: Decoder,
    detail: Detail = "glosses",
    fps: float | None = None,
) -> list[Prediction]:
    """Every clip of a split, or none of them. With no split, clips that the model can't read are named and left out."""
    store, reads = _checked_store(model, dataset, samples), model.task.reads
    if absent := [sample.id for sample in samples if not _has_input(store, sample)]:
        if split:
            raise InputError(
                f"{dataset.path} has no {reads} for {len(absent):,} of the {len(samples):,} {split} clips "
                f"({some(absent, 20)}), which would count as errors of the model. "
                "Import it again with what they lack, or without them."
            )
        log.warning(f"Left out {counted(len(absent), 'clip')} with no {reads}: {some(absent)}.")
    present = [sample for sample in samples if _has_input(store, sample)]
    refuse_leaks(model.run, seen, dataset, present, split)
    by_id = predict_stored(model, store, present, decoder, detail=detail, fps=fps)
    return [by_id[sample.id] for sample in present]


def predict_stored(
    model: Model,
    store: Store | None,
    samples: Sequence[Sample],
    decoder: Decoder | None = None,
    *,
    detail: Detail = "glosses",
    quiet: bool = False,
    fps: float | None = None,
) -> dict[str, Prediction]:
    """Without a store, the samples' glosses are translated. Each process takes a share, and gets all the results."""
    own = own_share(samples)
    if store is None:
        predictions = model.translate_many((each.id, each.gloss) for each in own)
    else:
        clips = ((each.id, with_default_fps(store.read(each.id), fps)) for each in own)
        predictions = model.predict_many(clips, decoder, detail=detail, quiet=quiet)
    shares = gather(list(predictions if quiet else track(predictions, len(own), "Predicting")))
    return {str(prediction.id): prediction for share in shares for prediction in share}


def labelled_clips(
    model: Model, dataset: Dataset, protocol: str | None, split: str | None
) -> tuple[Store, list[Sample]]:
    """Those of a split, or of the whole dataset, whose labels a recogniser can be held against."""
    if not model.task.writes_glosses:
        raise InputError(f"{model.run.path} doesn't recognise glosses.")
    samples = dataset.split(split or "test", protocol) if split or protocol else list(dataset.samples.values())
    if not (samples := select(samples, lambda sample: sample.gloss, "with no glosses", "listed")):
        raise InputError(f"None of these clips of {dataset.path} has glosses.")
    store = _checked_store(model, dataset, samples)
    assert store is not None
    return store, select(samples, lambda sample: sample.id in store, f"with no {model.task.reads}", "labelled")


def _has_input(store: Store | None, sample: Sample) -> bool:
    return bool(sample.gloss) if store is None else sample.id in store


def _checked_store(model: Model, dataset: Dataset, samples: Sequence[Sample]) -> Store | None:
    store = filled_store(dataset, samples, model.task, model.settings)
    if not any(_has_input(store, sample) for sample in samples):
        raise InputError(f"None of these clips of {dataset.path} has {model.task.reads}, which {model.run.path} reads.")
    return store
