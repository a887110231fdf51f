"""Timing the glosses of a dataset's labels."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from isharah.core.errors import InputError, some, unknown
from isharah.core.files import StrPath, write_file
from isharah.core.log import log, track
from isharah.core.outputs import output_format, refuse_overwrite
from isharah.core.records import Prediction, with_default_fps
from isharah.core.text import clean, counted
from isharah.ctc.labels import steps_needed
from isharah.datasets.dataset import Dataset, load_dataset
from isharah.datasets.selection import select
from isharah.formats.table import format_csv
from isharah.formats.timeline import TIMELINE_SUFFIXES
from isharah.reports.timelines import locations_of, output_path, timelines_for
from isharah.scoring.boundaries import BoundaryScore, TimedGloss, even_split, score_boundaries

if TYPE_CHECKING:
    from isharah.inference.model import Model


class Alignment(list[Prediction]):
    """The timed clips, in a list that also says how far to trust them."""

    boundaries: BoundaryScore | None  # against the dataset's own gloss times, if it has any
    unsure: dict[str, list[int]]  # by clip, the places in `signs` of the times that rest on too little


def align(
    run: "StrPath | Model",
    dataset: StrPath | Dataset,
    *,
    protocol: str | None = None,
    split: str | None = None,
    gloss: str | None = None,
    fps: float | None = None,
    out: StrPath | None = None,
    elan: StrPath | None = None,
    force: bool = False,
) -> Alignment:
    """Find when each gloss of each labelled clip is signed or, given `gloss`, only where that one is.

    A clip with a gloss that the model doesn't know is named and left out. `fps` is for clips of unknown rate.
    `elan` is your own ELAN file, or a folder of them, and `out` is then a copy with the times added.
    """
    out = output_path(out, elan)
    if out:
        output_format(out, (".csv", *TIMELINE_SUFFIXES))
    from isharah.inference.model import open_model  # torch takes seconds, so mistakes are caught before it
    from isharah.inference.splits import labelled_clips
    from isharah.inference.unsure_times import disputed, unsure_times

    dataset, model, gloss = load_dataset(dataset), open_model(run), gloss and clean(gloss)
    store, samples = labelled_clips(model, dataset, protocol, split)
    if gloss is not None:
        if gloss not in (present := sorted({own for sample in samples for own in sample.gloss})):
            raise unknown("gloss", gloss, present)
        samples = [sample for sample in samples if gloss in sample.gloss]
    unlearnt = sorted({own for sample in samples for own in sample.gloss} - model.classes.keys())
    fault = f"with glosses that the model never learnt ({some(unlearnt)})"
    samples = select(samples, lambda sample: model.classes.keys() >= set(sample.gloss), fault, "labelled")
    if not samples:
        raise InputError(f"There is nothing to align: there are only clips {fault}.")
    if not fps and any(store[sample.id].fps is None for sample in samples):
        raise InputError(
            f"{dataset.path} doesn't know its frame rate, so it has no times in seconds. Give it with --fps."
        )
    timelines = (
        timelines_for(out, locations_of(dataset, samples), elan, force, dataset.videos)
        if out and out.suffix.lower() != ".csv"
        else None
    )
    if out and not timelines:
        refuse_overwrite(out, force, inputs=dataset.videos)

    aligned, disputes, annotated, failed = Alignment(), {}, [], []
    outputs = model.forward.run((sample.id, with_default_fps(store.read(sample.id), fps)) for sample in samples)
    for sample, emissions in track(zip(samples, outputs, strict=True), len(samples), "Aligning"):
        if emissions.log_probs is None or len(emissions.log_probs) < steps_needed(sample.gloss):
            failed.append(sample.id)
            continue
        signs = model.signs(emissions, sample.gloss)
        wanted = [at for at, sign in enumerate(signs) if gloss in (None, sign.gloss)]
        aligned.append(Prediction([signs[at].gloss for at in wanted], sample.id, signs=[signs[at] for at in wanted]))
        is_disputed = disputed(emissions, [model.classes[each] for each in sample.gloss], signs)
        disputes[sample.id] = [is_disputed[at] for at in wanted]
        if sample.times and emissions.clip.fps:
            found = [(sign.start or 0, sign.end or 0) for sign in signs]
            even = even_split(len(emissions.clip) / emissions.clip.fps, len(signs))
            annotated.append([TimedGloss(sample.times[at], found[at], even[at]) for at in wanted])
    if failed:
        log.warning(f"Left out {counted(len(failed), 'clip')} with too little signing for the label: {some(failed)}.")
    aligned.unsure = unsure_times(aligned, model.run.seen().sentences, disputes)
    aligned.boundaries = score = score_boundaries(annotated)
    if score:
        log.info(str(score))
        if not score.beats_even_split:
            log.warning("These times are not clearly closer to the dataset's own than an even split is, so check them.")
    if timelines:
        timelines.write(aligned)
    elif out:
        write_file(out, times_csv(aligned))
    return aligned


def times_csv(aligned: Sequence[Prediction]) -> str:
    rows = [(each.id, sign.gloss, sign.start, sign.end) for each in aligned for sign in each.signs]
    return format_csv([("id", "gloss", "start", "end"), *rows])
