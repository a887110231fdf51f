"""Adapting a run to new signers."""

import dataclasses
import time
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from isharah.core.errors import InputError, about, some
from isharah.core.files import StrPath
from isharah.core.launch import world_size
from isharah.core.outputs import refuse_overwrite
from isharah.core.text import counted
from isharah.core.version import VERSION
from isharah.datasets.dataset import Dataset, Protocol, load_dataset
from isharah.datasets.protocols import checked_protocol
from isharah.workflows.train import check_seed

if TYPE_CHECKING:
    from isharah.inference.model import Model


def adapt(
    run: "StrPath | Model",
    dataset: StrPath | Dataset,
    out: StrPath,
    *,
    protocol: str | Protocol | None = None,
    seed: int = 0,
    force: bool = False,
) -> "Model":
    """Make the run `out`, which has every gloss of the `pose` run `run`, and is fitted to the dataset's signers.

    It learns from the train split, which is every clip if the dataset has no protocol. Clips may be unlabelled.
    The data that trained `run` isn't needed.
    """
    path, dataset = Path(out), load_dataset(dataset)
    check_seed(seed)
    if world_size() > 1:
        raise InputError("`adapt` runs as one process. Start it without a launcher.")
    parts = protocol if isinstance(protocol, Protocol) else checked_protocol(dataset, protocol)
    if not (samples := dataset.pick(parts.train)):
        raise InputError(f"{dataset.path} has no train split.")

    from isharah.inference.hardware import best_device
    from isharah.inference.model import Model
    from isharah.inference.stores import filled_store
    from isharah.runs.card import model_card
    from isharah.runs.folder import CONTENTS, Run, restoring
    from isharah.runs.hub import find_run
    from isharah.runs.leaks import data_digest, seen_by, with_clips
    from isharah.runs.tensors import write_tensors
    from isharah.training.adaptation import adapt_network
    from isharah.training.selection import of_usable_length, trainable

    start = run.run if isinstance(run, Model) else find_run(run, hub=False)
    if (name := start.info.recipe.model) != "pose":
        raise InputError(f"{start.path} is a '{name}' model, and only 'pose' adapts. `train --init` fine-tunes any.")
    if new := sorted({gloss for sample in samples for gloss in sample.gloss} - set(start.info.vocabulary)):
        raise InputError(
            f"{dataset.path} has {counted(len(new), 'gloss')} that {start.path} never learnt: {some(new)}. "
            "`adapt` adds signers, not glosses. To add glosses, `train --init` on clips of the old and the new ones."
        )
    refuse_overwrite(path, force, holding=CONTENTS, inputs=(start.path, dataset.path, *dataset.videos))
    model = Model(start, start.load_network().to(best_device()))
    store = filled_store(dataset, samples, model.task, model.settings)
    assert store is not None
    needing_no_labels = dataclasses.replace(start.info.preset, needs=())
    samples = trainable(dataset, store, samples, dataset.pick(parts.dev + parts.test), needing_no_labels)
    samples, _ = of_usable_length(model.network, model.inputs, store, samples, [])
    with about(f"{dataset.path} doesn't suit {start.path}"):
        model.inputs.prepare(store.read(samples[0].id))

    started = time.monotonic()
    adapt_network(model, store, samples, seed)
    seen = with_clips(seen_by(start, dataset), dataset, samples, [], model.task)
    seen.sentences.update(labels := [sample.gloss for sample in samples if sample.gloss])
    data = data_digest(store, samples, [], model.task)
    recipe = replace(start.info.recipe, seed=seed, data=data, init=start.digest())
    repeats = start.info.writes_repeats or any(len(label) > 1 for label in labels)
    info = replace(start.info, recipe=recipe, writes_repeats=repeats, version=VERSION, outcome=None)
    with restoring(path):
        saved = Run.create(path, info, seen, None)
        write_tensors(saved.weights_file, model.network.state_dict())
        outcome = f"Adapted to {counted(len(samples), 'clip')}, {len(labels):,} with labels."
        info = replace(info, outcome=outcome, seconds=round(time.monotonic() - started, 1))
        saved.finish(info, start.frame_classifier(), model_card(info, model.network.parameter_count(), samples, []))
    return Model(saved, model.network)
