"""The one trainer."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, nullcontext

import numpy as np
import torch
from accelerate import Accelerator

from isharah.core.errors import InputError
from isharah.core.launch import own_cores, own_share, rank, world_size
from isharah.core.log import log, progress
from isharah.core.records import Sample
from isharah.datasets.dataset import Store
from isharah.inference.hardware import keep_freed_memory, training_dtype
from isharah.inference.model import Model
from isharah.inference.run import write_tensors
from isharah.metrics.wer import count_errors, total
from isharah.models.settings import VideoSettings
from isharah.training.batches import Batch, batches_for
from isharah.training.checkpoint import State, load_checkpoint, save_checkpoint
from isharah.training.evaluation import measure_pace, predict_stored
from isharah.training.metrics_log import MetricsLog
from isharah.training.optimiser import build_optimisers, learning_rate
from isharah.training.processes import gather, wait
from isharah.training.signals import deferred_interrupt

_CHECKPOINT_SECONDS = 60
_DEV_CHECKS = 10  # spread evenly over the schedule
_ALIGN_AT = (0.15, 0.4)  # shares of the schedule after which clips are cut into signs for splicing
_LOG_STEPS = 50
_LOADERS = 8  # at most: threads that decode video ahead of a GPU


class Trainer:
    """Trains a run's network to the end of its schedule, going on from its checkpoint if it has one.

    Several processes keep the same `state`, and so take the same turns. Only the first writes.
    """

    def __init__(self, model: Model, store: Store, train: Sequence[Sample], dev: Sequence[Sample]) -> None:
        self.model, self.store, self.dev = model, store, dev
        self.run, self.settings, self.recipe = model.run, model.settings, model.run.info.recipe
        self.accelerator = Accelerator(cpu=world_size() > 1 and not torch.cuda.is_available())
        self.device = self.accelerator.device
        self.dtype = training_dtype(self.device, self.settings)
        self.network = self.accelerator.prepare_model(model.network)
        self.optimisers = build_optimisers(model.network, self.settings, self.dtype)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.batches = batches_for(store, train, model)
        self.batches.augment.to(self.device)
        self._saved = model.network, self.optimisers, torch.from_numpy(self.batches.splicer.ends)
        checkpoint = self.run.checkpoint_file
        self.state = load_checkpoint(checkpoint, *self._saved) if checkpoint.exists() else State()
        self.batches.splicer.index()
        self._ticked, self._stop = time.monotonic(), threading.Event()
        self._stopping = False  # as all the processes have agreed
        keep_freed_memory()

    def fit(self, spent: float = 0, tensorboard: bool = False) -> None:
        """`spent` is the seconds that setting up took, which count against a budget of minutes."""
        state = self.state
        if state.step:
            log.info(f"Resuming at {state.progress:.0%} of the schedule.")
        self._ticked = time.monotonic() - spent
        self._tick()
        saved = state.seconds
        metrics = MetricsLog(self.run.path, state.log_bytes, state.step, tensorboard)
        with closing(metrics), progress("Training", state.progress) as update, deferred_interrupt() as self._stop:
            for batches in self.steps() if state.progress < 1 else ():
                loss = self.step(batches)
                if not state.batch or state.step % _LOG_STEPS == 0 or state.progress >= 1:
                    self._log(metrics, loss=loss, learning_rate=learning_rate(self.settings, state.progress))
                if self.dev and state.progress * _DEV_CHECKS >= state.checks + 1:
                    self._check_dev(metrics)
                best = "" if state.best_wer is None else f", dev WER {state.best_wer:.1f}"
                update(state.progress, f"epoch {state.epochs_begun}, loss {loss:.2f}{best}")
                if not rank() and (self._stopping or state.seconds - saved > _CHECKPOINT_SECONDS):
                    save_checkpoint(self.run.checkpoint_file, state, *self._saved)
                    saved = state.seconds
                if self._stopping:
                    wait()
                    log.warning("Stopped, and saved. The same command resumes.")
                    raise KeyboardInterrupt
                if state.progress >= 1:
                    break
        if not rank():
            self._finish()
        wait()

    def steps(self) -> Iterator[list[Batch]]:
        """This process's batches for each update from here on. Each must be given to `step` before the next."""
        state, size = self.state, self.settings.accumulate * world_size()
        is_ahead = isinstance(self.settings, VideoSettings) and self.device.type != "cpu"
        ahead = min(own_cores(), _LOADERS) if is_ahead else 0  # a CPU has no cores to spare
        with ThreadPoolExecutor(max(ahead, 1)) as pool:
            while True:
                self._cut_signs_if_due()
                plan = self.batches.plan(self.recipe.seed, state.epoch)
                state.batches = math.ceil(len(plan) / size)
                loading: deque[list[Future[Batch]]] = deque()
                for update in range(state.batch, state.batches):
                    # The last update wraps round, so that every process has its share.
                    own = own_share(range(update * size, (update + 1) * size))
                    jobs = [
                        (plan[at % len(plan)], np.random.default_rng([self.recipe.seed, state.epoch, at + 1]))
                        for at in own
                    ]
                    if not ahead:
                        yield [self.batches.load(*job) for job in jobs]
                        continue
                    loading.append([pool.submit(self.batches.load, *job) for job in jobs])
                    while loading and (len(loading) > ahead or update == state.batches - 1):
                        yield [future.result() for future in loading.popleft()]

    def step(self, batches: Sequence[Batch]) -> float:
        """One update. Its randomness depends on the seed, the step and the process alone."""
        state = self.state
        torch.manual_seed(int(np.random.default_rng([self.recipe.seed, state.step, rank()]).integers(2**63)))
        if not self.model.network.training:
            self.network.train()
        try:
            losses = [self._gradients(batch, len(batches), last=batch is batches[-1]) for batch in batches]
            self._update()
        except torch.OutOfMemoryError:
            raise InputError(
                f"The {self.device.type} device ran out of memory. {self.settings.TO_SAVE_MEMORY}"
            ) from None
        if not math.isfinite(loss := sum(each.item() for each in losses)):
            raise InputError(f"Training diverged at step {state.step + 1}. Try a lower --set learning_rate.")
        state.step += 1
        state.batch = (state.batch + 1) % state.batches
        state.epoch += not state.batch
        took = self._tick()
        if self.recipe.minutes is None:
            state.progress = state.epochs_done / self.settings.epochs
        else:  # what is left of the schedule is spread over what is left of the time
            left = self.recipe.minutes * 60 - state.seconds - state.check_seconds
            state.progress = 1.0 if left <= took else state.progress + (1 - state.progress) * took / (left + took)
        return loss

    def _gradients(self, batch: Batch, count: int, last: bool) -> torch.Tensor:
        with nullcontext() if last else self.accelerator.no_sync(self.network):
            inputs = self.batches.augment(batch.inputs.to(self.device))
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                output = self.network(inputs, batch.lengths)
            loss = self.model.network.loss(output, batch.labels) / count
            self.accelerator.backward(self.scaler.scale(loss))
        return loss.detach()

    def _update(self) -> None:
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip_norm, foreach=True)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(self.settings, self.state.progress)
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()

    def _cut_signs_if_due(self) -> None:
        state, splicer = self.state, self.batches.splicer
        due = sum(state.progress >= share for share in _ALIGN_AT)
        if self.settings.splice and not state.batch and due > state.alignments:
            self.network.eval()
            self.batches.cut_into_signs()
            splicer.ends[:] = gather(splicer.ends)[0]  # GPUs can round differently, and plans must be equal
            state.alignments = due
            splicer.index()
            self._tick()

    def _tick(self) -> float:
        """Add the seconds since the last call to the run's clock, and return them."""
        before, self._ticked = self._ticked, time.monotonic()
        took, stops = zip(*gather((self._ticked - before, self._stop.is_set())), strict=True)
        self._stopping = any(stops)
        self.state.seconds += took[0]
        return float(took[0])

    def _log(self, metrics: MetricsLog, **values: float) -> None:
        state = self.state
        state.log_bytes = metrics.write(state.step, epoch=state.epochs_done, seconds=round(state.seconds, 2), **values)

    def _check_dev(self, metrics: MetricsLog) -> None:
        state = self.state
        state.checks = int(state.progress * _DEV_CHECKS)
        minutes = self.recipe.minutes
        if minutes and state.progress < 1 and state.check_seconds * _DEV_CHECKS > 0.15 * minutes * 60:
            return  # a short budget goes to training
        self.network.eval()
        measure_pace(self.model, self.store, self.batches.ids)
        for statistic in self.model.network.buffers() if world_size() > 1 else ():
            torch.distributed.broadcast(statistic, 0)  # so that all score the very weights that the first saves
        predictions = predict_stored(self.model, self.store, [sample.id for sample in self.dev], quiet=True)
        wer = total(count_errors(sample.gloss, predictions[sample.id].glosses) for sample in self.dev).wer
        if state.best_wer is None or wer <= state.best_wer:
            state.best_wer, state.best_epoch = wer, state.epochs_begun
            if not rank():
                write_tensors(self.run.weights_file, self.model.network.state_dict())
        state.check_seconds = self._tick()
        self._log(metrics, dev_wer=wer)

    def _finish(self) -> None:
        state = self.state
        if self.dev:
            outcome = (
                f"Kept epoch {state.best_epoch} of {state.epochs_begun}, with the lowest dev WER, {state.best_wer:.2f}."
            )
        else:
            self.network.eval()
            measure_pace(self.model, self.store, self.batches.ids)
            write_tensors(self.run.weights_file, self.model.network.state_dict())
            outcome = f"Kept the last weights, of epoch {state.epochs_begun}, as there was no dev split to choose by."
        self.run.finish(outcome, state.seconds)
