"""Ranking a dataset's clips by doubt that the label is right."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import xxhash

from isharah.core.errors import InputError
from isharah.core.files import StrPath, write_file
from isharah.core.log import log, track
from isharah.core.outputs import output_format, refuse_overwrite
from isharah.core.records import Doubt, Sample
from isharah.datasets.copies import KnownClips
from isharah.datasets.dataset import Dataset, Protocol, load_dataset
from isharah.formats.table import format_csv
from isharah.segmenting.checking import check_clips, describe
from isharah.workflows.train import train

if TYPE_CHECKING:
    from isharah.inference.model import Model


def check(
    run: "StrPath | Model",
    dataset: StrPath | Dataset,
    *,
    protocol: str | None = None,
    split: str | None = None,
    folds: int = 3,
    out: StrPath | None = None,
    force: bool = False,
) -> list[Doubt]:
    """Rank the labelled clips, or those of one split, by how much their signing differs from their label.

    A model remembers the labels that trained it. So the clips that trained `run` are dealt into `folds`,
    and each fold is checked by a model trained as `run` was, on the dataset's other clips.
    """
    dataset = load_dataset(dataset)
    if out:
        output_format(Path(out), [".csv"])
        refuse_overwrite(Path(out), force, inputs=dataset.videos)
    if folds < 2:
        raise InputError(f"--folds must be 2 or more, not {folds}.")
    from isharah.inference.model import open_model  # torch takes seconds, so mistakes are caught before it
    from isharah.inference.splits import labelled_clips
    from isharah.runs.leaks import seen_by

    model = open_model(run)

    store, samples = labelled_clips(model, dataset, protocol, split)
    known = seen_by(model.run, dataset)
    trained = {sample.id for sample in KnownClips(known.extents, known.sketches).copies_among(dataset, samples)}
    groups: list[list[Sample]] = [[] for _ in range(folds + 1)]
    # Dealing them out in order of label leaves each sentence with takes to learn from.
    for at, sample in enumerate(sorted(samples, key=lambda each: (each.gloss, each.signer or ""))):
        groups[1 + at % folds if sample.id in trained else 0].append(sample)
    if seen := len(samples) - len(groups[0]):
        log.info(
            f"{seen:,} of the clips trained {model.run.path}, so {folds} other models will be trained to check them."
        )
    doubts: list[Doubt] = []
    for at, group in enumerate(groups):
        if group:
            checker = _trained_without(group, model, dataset) if at else model
            clips = ((each.id, store.read(each.id), each.gloss) for each in group)
            doubts += track(check_clips(checker, clips), len(group), "Checking")
    if 2 * sum(not each.recognised for each in doubts) > len(doubts):
        log.warning("The model reads nothing in most of the clips, so these doubts say little. Train it for longer.")
    doubts.sort(key=lambda each: -each.doubt)
    if out:
        write_file(Path(out), doubts_csv(doubts))
    return doubts


def doubts_csv(doubts: Sequence[Doubt]) -> str:
    rows = [
        (each.id, f"{each.doubt:.6f}", " ".join(each.recognised), "; ".join(map(describe, each.changes)))
        for each in doubts
    ]
    return format_csv([("id", "doubt", "recognised", "changes"), *rows])


def _trained_without(held_out: Sequence[Sample], like: "Model", dataset: Dataset) -> "Model":
    """It is kept in the dataset's cache, so that the same command resumes."""
    recipe, ids = like.run.info.recipe, [sample.id for sample in held_out]
    others = sorted({name for name, sample in dataset.samples.items() if sample.gloss} - set(ids))
    folder = (
        dataset.path
        / "cache"
        / f"check-{xxhash.xxh3_64_hexdigest(repr((recipe, ids, others, len(dataset.keypoints))).encode())}"
    )
    settings = msgspec.to_builtins(like.settings)
    if recipe.init:  # a rate for fine-tuning is too low for fresh weights
        del settings["learning_rate"]
    parts = Protocol("clips", train=others, test=ids)
    return train(
        dataset,
        folder,
        model=recipe.model,
        protocol=parts,
        minutes=recipe.minutes,
        seed=recipe.seed,
        settings=settings,
    )
