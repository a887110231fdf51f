"""Running a model over datasets and files."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from isharah.core.errors import InputError, about, raise_all, some
from isharah.core.files import StrPath, refuse_overwrite
from isharah.core.launch import rank
from isharah.core.log import log, track
from isharah.core.records import Clip, Poses, Prediction, Sample, Video, with_default_fps
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset, Store, is_dataset, load_dataset
from isharah.datasets.frames import FrameCache
from isharah.datasets.glosses import GlossStore
from isharah.datasets.keypoints import KeypointStore
from isharah.datasets.transcripts import read_sentences, read_transcripts
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES, read_keypoint_file
from isharah.formats.predictions import check_destination, write_predictions
from isharah.formats.table import TABLE_SUFFIXES
from isharah.formats.timeline import TIMELINE_SUFFIXES
from isharah.workflows.extract import loose_clips
from isharah.workflows.leaks import refuse_leaks
from isharah.workflows.stores import filled_store
from isharah.workflows.timelines import Place, Timelines, places_of
from isharah.workflows.tracking import track_videos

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
    if not sources:
        raise InputError("Name a dataset, or at least one file to read.")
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
    is_timeline, timelines = bool(out and out.suffix.lower() in TIMELINE_SUFFIXES), None
    timed = is_timeline or not out or out.suffix.lower() == ".json"
    if datasets:
        dataset = load_dataset(datasets[0])
        samples = dataset.split(split, protocol) if split else list(dataset.samples.values())
        timelines = Timelines(out, places_of(dataset, samples), force) if out and is_timeline else None
        _spare([sentences, *dataset.files], out, timelines, force)
        model = open_model(run)
        predictions = predict_samples(model, dataset, samples, split, listed, None, timed, fps)
        samples = dataset.pick(str(each.id) for each in predictions)
        if len({sample.original_id for sample in samples}) == len(samples) and not timelines:
            predictions = [replace(each, id=own.original_id) for each, own in zip(predictions, samples, strict=True)]
    elif all(Path(str(source)).suffix.lower() in _GLOSS_SUFFIXES for source in sources):
        rows = [row for source in sources for row in read_transcripts(Path(str(source))).samples]
        model = open_model(run)
        if not model.settings.reads_glosses:
            raise InputError(f"{model.run.path} reads signing, and {sources[0]} is a table. `isharah import` it first.")
        predictions = list(model.predict_many((row.id, row.gloss) for row in rows))
    else:
        clips = loose_clips([Path(str(source)) for source in sources], keypoints_too=True)
        timelines = (
            Timelines(out, {name: Place(name, 0, path) for name, path in clips.items()}, force)
            if out and is_timeline
            else None
        )
        _spare([sentences, *clips.values()], out, timelines, force)
        model = open_model(run)
        by_id = {each.id: each for each in _predict_files(model, clips, fps, listed)}
        predictions = [by_id[name] for name in clips]
    if is_timeline and model.settings.reads_glosses:
        raise InputError(f"{model.run.path} reads glosses, which have no times. Write .csv or .json.")
    if timelines and not rank():
        timelines.write(predictions)
    elif out and not rank():
        write_predictions(out, predictions, model.signature(listed), split)
        log.info(f"Wrote {counted(len(predictions), 'prediction')} to {out}.")
    return predictions


def _spare(inputs: Sequence[object], out: Path | None, timelines: Timelines | None, force: bool) -> None:
    for file in timelines.files if timelines else filter(None, [out]):
        refuse_overwrite(file, force, inputs=inputs)


def open_model(run: "StrPath | Model") -> "Model":
    from isharah.inference.model import load_model  # torch takes seconds, so mistakes are caught before it
    from isharah.training.processes import connect

    connect()
    return load_model(run, hub=False)


def predict_samples(
    model: "Model",
    dataset: Dataset,
    samples: Sequence[Sample],
    split: str | None,
    sentences: list[str] | None,
    seen: "Seen | None" = None,
    timed: bool = False,
    fps: float | None = None,
) -> list[Prediction]:
    """Every clip of a split, or none of them. With no split, clips that the model can't read are named and left out."""
    from isharah.training.evaluation import predict_stored
    from isharah.training.seen import seen_by

    store = _store_for(model, dataset, samples)
    if absent := [sample.id for sample in samples if sample.id not in store]:
        if split:
            raise InputError(
                f"{dataset.path} has no {store.holds} for {len(absent):,} of the {len(samples):,} {split} clips "
                f"({some(absent, 20)}), which would count as errors of the model. "
                "Import it again with what they lack, or without them."
            )
        log.warning(f"Left out {counted(len(absent), 'clip')} with no {store.holds}: {some(absent)}.")
    present = [sample for sample in samples if sample.id in store]
    refuse_leaks(model.run, seen or seen_by(model.run, dataset), dataset, present, split)
    by_id = predict_stored(model, store, [sample.id for sample in present], sentences, timed=timed, fps=fps)
    return [by_id[sample.id] for sample in present]


def labelled_clips(
    model: "Model", dataset: Dataset, protocol: str | None, split: str | None
) -> tuple[KeypointStore | FrameCache, list[Sample]]:
    """Those of a split, or of the whole dataset, whose labels a recogniser can be held against."""
    from isharah.training.examples import keep

    if model.settings.reads_glosses or not model.run.info.has_glosses:
        raise InputError(f"{model.run.path} doesn't recognise glosses.")
    samples = dataset.split(split or "test", protocol) if split or protocol else list(dataset.samples.values())
    if not (samples := keep(samples, lambda sample: sample.gloss, "have no glosses", "listed")):
        raise InputError(f"None of these clips of {dataset.path} has glosses.")
    store = _store_for(model, dataset, samples)
    assert not isinstance(store, GlossStore)
    return store, keep(samples, lambda sample: sample.id in store, f"have no {store.holds}", "labelled")


def _store_for(model: "Model", dataset: Dataset, samples: Sequence[Sample]) -> Store:
    store, layout = filled_store(dataset, samples, model.settings), model.run.info.layout
    if not (present := [sample for sample in samples if sample.id in store]):
        raise InputError(f"None of these clips of {dataset.path} has {store.holds}, which {model.run.path} reads.")
    # The tracker's points suit any model that they cover. Another source's may be measured otherwise.
    if layout and store.layout and store.layout.points != layout.points and not all(each.video for each in present):
        raise InputError(f"{model.run.path} reads the layout {layout}, but {dataset.path} has {store.layout}.")
    return store


def _predict_files(
    model: "Model", paths: dict[str, Path], fps: float | None, sentences: list[str] | None
) -> Iterator[Prediction]:
    """Every bad file is reported, once all have been tried."""
    from isharah.inference.stream import predict_recordings

    problems: list[str] = []
    if model.inputs.reads_video:
        for name, path in track(paths.items(), len(paths), "Predicting"):
            try:
                yield replace(model.predict(path, fps=fps, sentences=sentences), id=name)
            except InputError as error:
                problems.append(str(error))
    else:
        yield from predict_recordings(model, _read_poses(model, paths, fps, problems), sentences)
    raise_all("Nothing was predicted", problems)


def _read_poses(
    model: "Model", paths: dict[str, Path], fps: float | None, problems: list[str]
) -> Iterator[tuple[str, Clip]]:
    layout = model.run.info.layout
    assert layout is not None
    to_track = {name: Video(str(path)) for name, path in paths.items() if path.suffix.lower() not in KEYPOINT_SUFFIXES}
    for name in track([name for name in paths if name not in to_track], len(paths), "Predicting"):
        try:
            poses = read_keypoint_file(paths[name])
            with about(paths[name]):
                yield name, Poses(poses.as_layout(layout, model.network.points), layout, poses.fps or fps)
        except InputError as error:
            problems.append(str(error))
    for name, result in track_videos(to_track):
        if isinstance(result, InputError):
            problems.append(str(result))
        else:
            yield name, with_default_fps(result, fps)
