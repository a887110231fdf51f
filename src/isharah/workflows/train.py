"""Training, from a dataset folder to a run folder."""

import math
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock
import xxhash

from isharah.core.errors import InputError
from isharah.core.files import StrPath, remove_drafts
from isharah.core.launch import rank
from isharah.core.log import log
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset, Protocol, load_dataset
from isharah.datasets.protocols import checked_protocol

if TYPE_CHECKING:
    from isharah.inference.model import Model


def train(
    dataset: StrPath | Dataset,
    run: StrPath,
    *,
    model: str | None = None,
    protocol: str | Protocol | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 0,
    init: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    with_dev: bool = False,
    tensorboard: bool = False,
    force: bool = False,
) -> "Model":
    """Train a model into the folder `run`, or resume it if the data and settings are the same.

    `model` is a preset's name: by default `pose`, or that of the run `init` to fine-tune. The
    schedule is fitted to `minutes` or to `epochs`, or else sized by the data. `settings` changes
    the preset's. `with_dev` trains on the dev split too.
    """
    started = time.monotonic()
    path, dataset = Path(run), load_dataset(dataset)
    if minutes is not None and epochs is not None:
        raise InputError("Give --minutes or --epochs, not both.")
    if minutes is not None and not 0 < minutes < math.inf:
        raise InputError(f"--minutes must be above 0, not {minutes}.")
    check_seed(seed)
    if any(Path(source).resolve().is_relative_to(path.resolve()) for source in (dataset.path, init or dataset.path)):
        raise InputError(f"{path} holds the dataset or the run to start from. Train into another folder.")
    parts = protocol if isinstance(protocol, Protocol) else checked_protocol(dataset, protocol)
    train_ids, dev_ids = (parts.train + parts.dev, []) if with_dev else (parts.train, parts.dev)
    if not train_ids:
        raise InputError(f"{dataset.path} has no train split.")
    changes = {**(settings or {}), **({} if epochs is None else {"epochs": epochs})}

    from isharah.inference.distributed import connect, first_goes_first
    from isharah.inference.hardware import best_device
    from isharah.inference.model import Model
    from isharah.inference.stores import filled_store
    from isharah.runs.folder import Run, restoring
    from isharah.runs.hub import find_run
    from isharah.training.selection import labelled_and_stored, trainable, without_copies
    from isharah.training.setup import Request, prepare_run
    from isharah.training.trainer import Trainer

    start = find_run(init, hub=False) if init else None
    request = Request(model or (start.info.recipe.model if start else "pose"), changes, minutes, seed, start)
    preset, unsized = request.preset, request.settings()  # a typo shouldn't wait for the tracker
    connect()
    with nullcontext() if rank() else _only_trainer(path), nullcontext() if rank() else restoring(path):
        paused = time.monotonic()
        labelled = [each for each in dataset.pick(train_ids + dev_ids) if preset.can_learn_from(each)]
        store = filled_store(dataset, labelled, preset.task, unsized)
        samples = trainable(dataset, store, dataset.pick(train_ids), dataset.pick(dev_ids + parts.test), preset)
        dev = labelled_and_stored(store, dataset.pick(dev_ids), preset, "dev")
        dev = without_copies(dataset, dev, dataset.pick(parts.test), preset, "dev")
        started += time.monotonic() - paused  # extraction and fingerprinting are no part of the budget
        with first_goes_first():
            untrained, samples, dev = prepare_run(path, request, dataset, store, samples, dev, force and not rank())
        if untrained.run.info.outcome:
            log.info(f"{path} has already finished.")
        else:
            weights = untrained.network.parameter_count()
            trainer = Trainer(untrained, store, samples, dev)
            budget = f"{minutes:g} minutes" if minutes else counted(untrained.settings.epochs, "epoch")
            glosses = f" and {counted(len(untrained.vocabulary), 'gloss')}" if untrained.task.has_glosses else ""
            log.info(
                f"Training '{request.model}' ({weights:,} parameters) on {counted(len(samples), 'clip')}{glosses} "
                f"for {budget}, on {trainer.learner.device}."
            )
            trainer.fit(time.monotonic() - started, tensorboard)
        if not rank():  # a kill can leave these, and each is several times the model's size
            untrained.run.checkpoint_file.unlink(missing_ok=True)
            remove_drafts(untrained.run.checkpoint_file)
    finished = Run(path)
    return Model(finished, finished.load_network(untrained.network).to(best_device()))


def check_seed(seed: int) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be a whole number from 0 up, not {seed}.")


@contextmanager
def _only_trainer(run: Path) -> Iterator[None]:
    name = xxhash.xxh3_64_hexdigest(bytes(run.resolve()))
    lock = filelock.FileLock(Path(tempfile.gettempdir(), f"isharah-{name}.lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another process is training {run}.") from None
    try:
        yield
    finally:
        lock.release()
