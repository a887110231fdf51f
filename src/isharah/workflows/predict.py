"""Running a model over datasets and files."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from isharah.core.errors import InputError, about, raise_all, some
from isharah.core.extents import Extents
from isharah.core.files import StrPath, refuse_overwrite
from isharah.core.launch import rank
from isharah.core.log import log, track
from isharah.core.records import Clip, Poses, Prediction, Sample, Video, with_default_fps
from isharah.datasets.dataset import Dataset, is_dataset, load_dataset
from isharah.datasets.transcripts import read_sentences, read_transcripts
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES
from isharah.formats.predictions import check_destination, write_predictions
from isharah.formats.table import TABLE_SUFFIXES
from isharah.workflows.extract import loose_clips, track_videos
from isharah.workflows.stores import filled_store

if TYPE_CHECKING:
    from isharah.inference.model import Model
    from isharah.inference.run import Seen

_GLOSS_SUFFIXES = (*TABLE_SUFFIXES, ".txt", ".json", ".stm", ".ctm", ".trn")


def predict(
    run: "StrPath | Model",
    inputs: StrPath | Dataset | Sequence[StrPath],
    *,
    protocol: str | None = None,
    split: str | None = None,
    sentences: StrPath | None = None,
    fps: float | None = None,
    out: StrPath | None = None,
    force: bool = False,
) -> list[Prediction]:
    """Read a dataset, or any number of videos, keypoint files and folders of them.

    A `gloss-to-text` model reads a dataset's glosses, or tables of them such as a recogniser wrote.
    A dataset is read whole, unless a protocol or a split is named or `out` is a submission zip; the
    split is then test by default. `fps` is the frame rate of files that don't state their own.
    """
    sources = [inputs] if isinstance(inputs, str | os.PathLike | Dataset) else list(inputs)
    datasets = [each for each in sources if isinstance(each, Dataset) or is_dataset(Path(each))]
    out = Path(out) if out else None
    if datasets and len(sources) > 1:
        raise InputError("Give one dataset alone, or any number of files.")
    if not datasets and (protocol or split):
        raise InputError("--protocol and --split choose from a dataset, and no dataset was given.")
    if datasets and not split and (protocol or (out and out.suffix.lower() == ".zip")):
        split = "dev" if out and "dev" in re.findall("[a-z]+", out.stem.lower()) else "test"
        log.info(f"Predicting the {split} split. --split chooses another.")
    if out:
        check_destination(out, split)
        refuse_overwrite(out, force, inputs=(sentences, *sources))
    listed = read_sentences(Path(sentences)) if sentences else None
    if datasets:
        dataset = load_dataset(datasets[0])
        samples = dataset.split(split, protocol) if split else list(dataset.samples.values())
        model = open_model(run)
        predictions = predict_samples(model, dataset, samples, split, listed, model.run.seen())
        if len({sample.original_id for sample in samples}) == len(samples):
            predictions = [replace(each, id=own.original_id) for each, own in zip(predictions, samples, strict=True)]
    elif all(Path(str(source)).suffix.lower() in _GLOSS_SUFFIXES for source in sources):
        rows = [row for source in sources for row in read_transcripts(Path(str(source))).samples]
        model = open_model(run)
        if not model.settings.reads_glosses:
            raise InputError(f"{model.run.path} reads signing, and {sources[0]} is a table. `isharah import` it first.")
        predictions = list(model.predict_many((row.id, row.gloss) for row in rows))
    else:
        clips = loose_clips([Path(str(source)) for source in sources], keypoints_too=True)
        model = open_model(run)
        by_id = {each.id: each for each in model.predict_many(_read_files(model, clips, fps), listed)}
        predictions = [by_id[name] for name in clips]
    if out and not rank():
        write_predictions(out, predictions, model.signature(listed), split)
    return predictions


def open_model(run: "StrPath | Model") -> "Model":
    from isharah.inference.model import load_model  # torch takes seconds, so mistakes are caught before it
    from isharah.training.processes import connect

    connect()
    return load_model(run)


def predict_samples(
    model: "Model",
    dataset: Dataset,
    samples: Sequence[Sample],
    split: str | None,
    sentences: list[str] | None,
    seen: "Seen",
) -> list[Prediction]:
    from isharah.training.evaluation import predict_stored

    store, layout = filled_store(dataset, samples, model.settings), model.run.info.layout
    present = [sample for sample in samples if sample.id in store]
    if not present:
        raise InputError(f"None of these clips of {dataset.path} has {store.holds}, which {model.run.path} reads.")
    # The tracker's points suit any model that they cover. Another source's may be measured otherwise.
    if layout and store.layout and store.layout.points != layout.points and not all(each.video for each in present):
        raise InputError(f"{model.run.path} reads the layout {layout}, but {dataset.path} has {store.layout}.")
    trained = Extents(seen.extents if split != "train" else ())
    if leaked := [sample.id for sample in samples if trained.repeat_any(dataset.identity(sample))]:
        clips = f"{len(leaked):,} of the {len(samples):,} {split or 'listed'} clips"
        fact = f"{clips} trained {model.run.path} or a run that it started from ({some(leaked, 3)})"
        if split:
            raise InputError(f"{fact}, so a score on them would mislead. Train on a protocol without them.")
        log.warning(f"{fact}.")
    if absent := [sample.id for sample in samples if sample.id not in store]:
        log.warning(f"{len(absent):,} clips have no {store.holds}, so they get no glosses: {some(absent)}.")
    by_id = predict_stored(model, store, [sample.id for sample in present], sentences)
    return [by_id.get(sample.id) or Prediction([], sample.id, "" if model.translates else None) for sample in samples]


def _read_files(model: "Model", paths: dict[str, Path], fps: float | None) -> Iterator[tuple[str, Clip]]:
    """Every bad file is reported, once all have been tried."""
    layout = model.run.info.layout
    to_track = {
        name: Video(str(path))
        for name, path in paths.items()
        if layout and path.suffix.lower() not in KEYPOINT_SUFFIXES
    }
    problems = []
    for name in track([name for name in paths if name not in to_track], len(paths), "Predicting"):
        try:
            clip = model.inputs.read(paths[name])
            if layout and isinstance(clip, Poses):
                with about(paths[name]):
                    clip.as_layout(layout, model.network.points)
        except InputError as error:
            problems.append(str(error))
        else:
            yield name, with_default_fps(clip, fps)
    for name, result in track_videos(to_track):
        if isinstance(result, InputError):
            problems.append(str(result))
        else:
            yield name, with_default_fps(result, fps)
    raise_all("Nothing was predicted", problems)
