"""Running a model over datasets and files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.core.launch import rank
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Prediction
from isharah.core.text import counted
from isharah.ctc.decoder import Decoder
from isharah.datasets.dataset import Dataset, is_dataset, load_dataset
from isharah.datasets.loose import loose_clips
from isharah.datasets.protocols import checked_protocol
from isharah.formats.predictions import check_destination, write_predictions
from isharah.formats.table import TABLE_SUFFIXES
from isharah.formats.timeline import TIMELINE_SUFFIXES
from isharah.reports.timelines import ClipLocation, locations_of, output_path, timelines_for
from isharah.scoring.transcripts import read_sentences, read_transcripts

if TYPE_CHECKING:
    from isharah.inference.model import Model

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
    elan: StrPath | None = None,
    force: bool = False,
) -> list[Prediction]:
    """Read a dataset, or any number of videos, keypoint files and folders of them.

    A `gloss-to-text` model reads a dataset's glosses, or tables of them such as a recogniser wrote.
    A dataset is read whole, unless a protocol or a split is named or `out` is a submission zip; the
    split is then test by default. `fps` is the frame rate of files that don't state their own.
    `elan` is your own ELAN file, or a folder of them, and `out` is then a copy with the readings added.
    """
    sources = [inputs] if isinstance(inputs, str | os.PathLike | Dataset) else list(inputs)
    if not sources:
        raise InputError("Name a dataset, or at least one file to read.")
    datasets = [each for each in sources if isinstance(each, Dataset) or is_dataset(Path(each))]
    out = output_path(out, elan)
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
    if datasets:
        dataset = load_dataset(datasets[0])
        samples = list(dataset.samples.values())
        if split:
            checked_protocol(dataset, protocol)
            samples = dataset.split(split, protocol)
        spared = [sentences, *dataset.videos]
        timelines = (
            timelines_for(out, locations_of(dataset, samples), elan, force, spared) if out and is_timeline else None
        )
    elif is_glosses := all(Path(str(source)).suffix.lower() in _GLOSS_SUFFIXES for source in sources):
        rows, spared = [row for source in sources for row in read_transcripts(Path(str(source))).samples], []
    else:
        clips = loose_clips([Path(str(source)) for source in sources], keypoints_too=True)
        spared, locations = (
            [sentences, *clips.values()],
            {name: ClipLocation(name, 0, path) for name, path in clips.items()},
        )
        timelines = timelines_for(out, locations, elan, force, spared) if out and is_timeline else None
    if out:
        refuse_overwrite(out, force, inputs=spared)

    from isharah.inference.files import predict_files  # torch takes seconds, so mistakes are caught before it
    from isharah.inference.model import open_model
    from isharah.inference.splits import predict_samples
    from isharah.inference.unsure_times import unsure_times
    from isharah.runs.leaks import seen_by

    model = open_model(run)
    decoder = Decoder(model.vocabulary, listed)
    if is_timeline and model.task.reads == "glosses":
        raise InputError(f"{model.run.path} reads glosses, which have no times. Write .csv or .json.")
    if datasets:
        is_timed, seen = is_timeline or not out or out.suffix.lower() == ".json", seen_by(model.run, dataset)
        predictions = predict_samples(
            model, dataset, samples, split, seen, decoder, "times" if is_timed else "glosses", fps
        )
        predictions = predictions if timelines else _with_original_ids(predictions, dataset)
    elif not is_glosses:
        predictions = predict_files(model, clips, fps, decoder)
    elif model.task.reads == "glosses":
        predictions = list(model.translate_many((row.id, row.gloss) for row in rows))
    else:
        raise InputError(f"{model.run.path} reads signing, and {sources[0]} is a table. `isharah import` it first.")
    if timelines and not rank():
        timelines.write(predictions)
        unsure_times(predictions, model.run.seen().sentences)
    elif out and not rank():
        write_predictions(out, predictions, model.signature(decoder), split)
        log.info(f"Wrote {counted(len(predictions), 'prediction')} to {out}.")
    return predictions


def _with_original_ids(predictions: list[Prediction], dataset: Dataset) -> list[Prediction]:
    """Unless two clips would then share one."""
    ids = [dataset.samples[str(each.id)].original_id for each in predictions]
    if len(set(ids)) < len(ids):
        return predictions
    return [replace(each, id=name) for each, name in zip(predictions, ids, strict=True)]
