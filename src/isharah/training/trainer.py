"""The one trainer."""

import ctypes
import math
import platform
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import numpy as np
import torch
from accelerate import Accelerator

from isharah.core.errors import InputError
from isharah.core.log import log, progress
from isharah.core.records import Sample
from isharah.datasets.dataset import Dataset
from isharah.inference.hardware import training_dtype
from isharah.inference.model import Model
from isharah.inference.run import write_tensors
from isharah.metrics.wer import count_errors, total
from isharah.training.augment import KeypointAugmentation
from isharah.training.batches import Batches, Example
from isharah.training.checkpoint import State, load_checkpoint, save_checkpoint
from isharah.training.metrics_log import MetricsLog
from isharah.training.optimiser import build_optimisers, learning_rate

_CHECKPOINT_SECONDS = 60
_DEV_CHECKS = 10  # spread evenly over the schedule
_ALIGN_AT = (0.15, 0.4)  # shares of the schedule after which clips are cut into signs for splicing
_LOG_STEPS = 50


class Trainer:
    """Trains a run's network to the end of its schedule, going on from its checkpoint if it has one."""

    def __init__(self, model: Model, dataset: Dataset, train: Sequence[Sample], dev: Sequence[Sample]) -> None:
        self.model, self.dataset, self.dev = model, dataset, dev
        self.run, self.settings, self.recipe = model.run, model.settings, model.run.info.recipe
        self.accelerator = Accelerator()
        self.device = self.accelerator.device
        self.dtype = training_dtype(self.device, self.settings)
        self.network = self.accelerator.prepare_model(model.network)
        self.optimisers = build_optimisers(model.network, self.settings, self.dtype)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.augment = KeypointAugmentation(self.run.info.layout, self.settings).to(self.device)
        self.batches = Batches(dataset, train, model)
        self._checkpoint = self.run.path / "checkpoint.safetensors"
        self._saved = model.network, self.optimisers, torch.from_numpy(self.batches.splicer.ends)
        self.state = load_checkpoint(self._checkpoint, *self._saved) if self._checkpoint.exists() else State()
        self.batches.splicer.gather()
        _keep_freed_memory()

    def fit(self, spent: float = 0, tensorboard: bool = False) -> None:
        """`spent` is the seconds that setting up took, which count against a budget of minutes."""
        state = self.state
        if state.step:
            log.info(f"Resuming at {state.progress:.0%} of the schedule.")
        state.seconds += spent
        self._ticked = saved = time.monotonic()
        metrics = MetricsLog(self.run.path, state.log_bytes, state.step, tensorboard)
        plan: list[list[Example]] = []
        with closing(metrics), progress("Training", state.progress) as update, _deferred_interrupt() as stop:
            while state.progress < 1:
                if not plan or not state.batch:
                    plan = self._plan()
                loss = self.step(plan[state.batch])
                self._advance(len(plan))
                if not state.batch or state.step % _LOG_STEPS == 0 or state.progress >= 1:
                    self._log(metrics, loss=loss, learning_rate=learning_rate(self.settings, state.progress))
                if self.dev and state.progress * _DEV_CHECKS >= state.checks + 1:
                    self._check_dev(metrics)
                best = "" if state.best_wer is None else f", dev WER {state.best_wer:.1f}"
                update(state.progress, f"epoch {state.epoch + bool(state.batch)}, loss {loss:.2f}{best}")
                if stop.is_set() or time.monotonic() - saved > _CHECKPOINT_SECONDS:
                    save_checkpoint(self._checkpoint, state, *self._saved)
                    saved = time.monotonic()
                if stop.is_set():
                    log.warning("Stopped, and saved. The same command resumes.")
                    raise KeyboardInterrupt
        self._finish()

    def step(self, batch: Sequence[Example]) -> float:
        """Load, augment and learn from one batch. Its randomness depends on the seed and the step alone."""
        rng = np.random.default_rng([self.recipe.seed, self.state.epoch, self.state.step + 1])
        torch.manual_seed(int(rng.integers(2**63)))
        keypoints, lengths, labels = self.batches.load(batch, rng)
        keypoints = self.augment(keypoints.to(self.device))
        self.network.train()
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.network(keypoints, lengths.to(self.device))
        loss = self.model.network.loss(output, labels)
        self.network.zero_grad()
        self.accelerator.backward(self.scaler.scale(loss))
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip_norm, foreach=True)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(self.settings, self.state.progress)
            self.scaler.step(optimiser)
        self.scaler.update()
        self.state.step += 1
        self.state.clips += len(batch)
        if not math.isfinite(value := loss.item()):
            raise InputError(f"Training diverged at step {self.state.step}. Try a lower --set learning_rate.")
        return value

    def _plan(self) -> list[list[Example]]:
        state = self.state
        due = sum(state.progress >= share for share in _ALIGN_AT)
        if self.settings.splice and not state.batch and due > state.alignments:
            self.network.eval()
            self.batches.cut_into_signs()
            state.alignments = due
            self._tick()
        return self.batches.plan(self.recipe.seed, state.epoch)

    def _tick(self) -> float:
        """Add the seconds since the last call to the run's clock, and return them."""
        before, self._ticked = self._ticked, time.monotonic()
        self.state.seconds += self._ticked - before
        return self._ticked - before

    def _advance(self, batches: int) -> None:
        state = self.state
        state.batch = (state.batch + 1) % batches
        state.epoch += not state.batch
        took = self._tick()
        if self.recipe.minutes is None:
            state.progress = (state.epoch + state.batch / batches) / self.settings.epochs
        else:  # what is left of the schedule is spread over what is left of the time
            left = self.recipe.minutes * 60 - state.seconds - state.check_seconds
            state.progress = 1.0 if left <= took else state.progress + (1 - state.progress) * took / (left + took)

    def _log(self, metrics: MetricsLog, **values: float) -> None:
        state = self.state
        epochs = state.clips / len(self.batches.ids)
        state.log_bytes = metrics.write(state.step, epoch=epochs, seconds=round(state.seconds, 2), **values)

    def _check_dev(self, metrics: MetricsLog) -> None:
        state = self.state
        state.checks = int(state.progress * _DEV_CHECKS)
        minutes = self.recipe.minutes
        if minutes and state.progress < 1 and state.check_seconds * _DEV_CHECKS > 0.15 * minutes * 60:
            return  # a short budget goes to training
        self.network.eval()
        clips = ((sample.id, self.dataset.keypoints.read(sample.id)) for sample in self.dev)
        predictions = zip(self.dev, self.model.predict_many(clips, quiet=True), strict=True)
        wer = total(count_errors(sample.gloss, prediction.glosses) for sample, prediction in predictions).wer
        if state.best_wer is None or wer <= state.best_wer:
            state.best_wer, state.best_epoch = wer, state.epoch + bool(state.batch)
            write_tensors(self.run.weights_file, self.model.network.state_dict())
        state.check_seconds = self._tick()
        self._log(metrics, dev_wer=wer)

    def _finish(self) -> None:
        state = self.state
        epochs = state.epoch + bool(state.batch)
        if self.dev:
            outcome = f"Kept epoch {state.best_epoch} of {epochs}, which had the lowest dev WER, {state.best_wer:.2f}."
        else:
            write_tensors(self.run.weights_file, self.model.network.state_dict())
            outcome = f"Kept the last weights, of epoch {epochs}, as there was no dev split to choose by."
        self.run.finish(outcome)
        self._checkpoint.unlink(missing_ok=True)


@contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into an event, so that the step can end and be saved."""
    stop = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {kind: signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM) if in_main}

    def restore() -> None:
        for kind, handler in earlier.items():
            signal.signal(kind, handler)

    def defer(*_: object) -> None:
        stop.set()
        restore()

    for kind in earlier:
        signal.signal(kind, defer)
    try:
        yield stop
    finally:
        restore()


def _keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, so that every step would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD, at its maximum
        libc.mallopt(-1, 512 << 20)  # M_TRIM_THRESHOLD
