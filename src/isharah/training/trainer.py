"""The one trainer: stages, the schedule, dev checks and checkpoints."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import numpy as np
import torch
from msgspec.structs import replace

from isharah.core.errors import InputError
from isharah.core.launch import own_cores, own_share, rank, world_size
from isharah.core.log import log, progress
from isharah.core.records import Sample
from isharah.datasets.stores import Store
from isharah.inference.distributed import gather, wait
from isharah.inference.hardware import keep_freed_memory
from isharah.inference.model import Model
from isharah.runs.card import model_card
from isharah.runs.tensors import read_tensors, write_tensors
from isharah.training.batches import Batch, StoredBatches, VideoBatches, batches_for
from isharah.training.checkpoint import State, load_checkpoint, load_state, save_checkpoint
from isharah.training.evaluation import check_dev, learn_frame_classifier, measure_pace
from isharah.training.learner import Learner
from isharah.training.metrics_log import MetricsLog
from isharah.training.signals import deferred_interrupt

_CHECKPOINT_SECONDS = 60
_DEV_CHECKS = 10  # at most, spread evenly over the schedule
_TRAINED_A_CHECKED = 5  # clips: a schedule of few epochs gets fewer checks, so that its time goes to training
_ALIGN_AT = (0.15, 0.4)  # shares of the schedule after which clips are cut into signs for splicing
_LOG_STEPS = 50
_LOADERS = 8  # at most: threads that decode video ahead of a GPU


class Trainer:
    """Trains a run's network to the end of its last stage, going on from its checkpoint if it has one.

    Several processes keep the same `state`, and so take the same turns. Only the first writes.
    """

    def __init__(self, model: Model, store: Store | None, train: Sequence[Sample], dev: Sequence[Sample]) -> None:
        self.model, self.store, self.train, self.dev = model, store, train, dev
        self.run, self.recipe = model.run, model.run.info.recipe
        stages = [stage for stage in model.settings.stages() if stage.share]
        self.stages = [stages[-1]._replace(share=1)] if self.recipe.init else stages  # fine-tuning is the last alone
        checkpoint = self.run.checkpoint_file
        self.state = load_state(checkpoint) if checkpoint.exists() else State()
        self._enter(fresh=not checkpoint.exists())
        if checkpoint.exists():
            load_checkpoint(checkpoint, *self._saved)
            if self.state.best_step == self.state.step and not rank():
                write_tensors(self.run.weights_file, model.network.state_dict())
        self._ticked, self._stop = time.monotonic(), threading.Event()
        self._stopping = False  # as all the processes have agreed
        keep_freed_memory()

    def fit(self, spent: float = 0, tensorboard: bool = False) -> None:
        """`spent` is the seconds that setting up took, which count against a budget of minutes."""
        if self.state.step:
            log.info(f"Resuming at {self.state.progress:.0%} of {self.stage.name or 'the schedule'}.")
        self._ticked = time.monotonic() - spent
        self._tick()
        metrics = MetricsLog(self.run.path, self.state.log_bytes, self.state.step, tensorboard)
        with closing(metrics), deferred_interrupt() as self._stop:
            self._fit_stage(metrics)
            while self.state.stage + 1 < len(self.stages):
                self._next_stage()
                self._fit_stage(metrics)
        if not rank():
            self._finish()
        wait()

    def steps(self) -> Iterator[list[Batch]]:
        """This process's batches for each update from here on. Each must be given to `step` before the next."""
        state, size = self.state, self.settings.accumulate * world_size()
        is_ahead = isinstance(self.batches, VideoBatches) and self.learner.device.type != "cpu"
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
        self.model.network.updates = state.step
        if not math.isfinite(loss := self.learner.learn(batches, state.progress)):
            raise InputError(f"Training diverged at step {state.step + 1}. Try a lower --set learning_rate.")
        state.step += 1
        state.batch = (state.batch + 1) % state.batches
        state.epoch += not state.batch
        took = self._tick()
        if self.recipe.minutes is None:
            state.progress = state.epochs_done / self._epochs
        else:  # what is left of the schedule is spread over what is left of the time
            ends_at = self.recipe.minutes * 60 * sum(stage.share for stage in self.stages[: state.stage + 1])
            left = ends_at - state.seconds - state.check_seconds
            state.progress = 1.0 if left <= took else state.progress + (1 - state.progress) * took / (left + took)
        return loss

    def _enter(self, fresh: bool) -> None:
        """Make ready for the stage that `state` is in."""
        network, self.stage = self.model.network, self.stages[self.state.stage]
        torch.manual_seed(self.recipe.seed)
        network.enter(self.stage.name, fresh)
        self.batches = batches_for(self.stage, self.store, self.train, self.model)
        self.settings = self.batches.settings
        self._epochs = max(1, round(self.settings.epochs * self.stage.share))
        affordable = math.ceil(self._epochs * len(self.train) / (_TRAINED_A_CHECKED * len(self.dev) or 1))
        self._checks = _DEV_CHECKS if self.recipe.minutes else min(_DEV_CHECKS, affordable)
        trained = {id(weight) for _, weights in network.trained_by(self.settings) for weight in weights}
        for weight in network.parameters() if len(self.model.settings.stages()) > 1 else ():
            weight.requires_grad_(id(weight) in trained)
        self.learner = Learner(network, self.settings, self.batches.augment)
        self._saved = network, self.learner.optimisers, self.batches.splicer

    def _fit_stage(self, metrics: MetricsLog) -> None:
        state, metric, saved = self.state, self.stage.metric, self.state.seconds
        with progress(f"Training {self.stage.name}".strip(), state.progress) as update:
            for batches in self.steps() if state.progress < 1 else ():
                loss = self.step(batches)
                if not state.batch or state.step % _LOG_STEPS == 0 or state.progress >= 1:
                    self._log(metrics, loss=loss, learning_rate=self.learner.learning_rate)
                if self.dev and metric and state.progress >= min(1, (state.checks + 1) / self._checks):
                    self._check_dev(metrics, metric)
                best = "" if state.best is None else f", dev {metric} {state.best:.1f}"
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

    def _next_stage(self) -> None:
        done = self.state
        wait()
        if done.best is not None:
            self.model.network.load_state_dict(read_tensors(self.run.weights_file))
            log.info(f"Finished {self.stage.name}, with dev {self.stage.metric} {done.best:.2f}.")
        self.state = State(stage=done.stage + 1, step=done.step, seconds=done.seconds, log_bytes=done.log_bytes)
        self._enter(fresh=True)
        if not rank():
            save_checkpoint(self.run.checkpoint_file, self.state, *self._saved)
        self._tick()

    def _cut_signs_if_due(self) -> None:
        state, batches = self.state, self.batches
        due = sum(state.progress >= share for share in _ALIGN_AT)
        if isinstance(batches, StoredBatches) and self.settings.splice and not state.batch and due > state.alignments:
            self.model.network.eval()
            batches.cut_into_signs()
            splicer = batches.splicer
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

    def _check_dev(self, metrics: MetricsLog, metric: str) -> None:
        state = self.state
        state.checks = max(state.checks + 1, int(state.progress * self._checks))
        minutes = self.recipe.minutes
        if (
            minutes
            and state.progress < 1
            and state.check_seconds * _DEV_CHECKS > 0.15 * minutes * 60 * self.stage.share
        ):
            return  # a short budget goes to training
        self.model.network.eval()
        measure_pace(self.model, self.store, self.train)
        for statistic in self.model.network.buffers() if world_size() > 1 else ():
            torch.distributed.broadcast(statistic, 0)  # so that all score the very weights that the first saves
        score, calibration = check_dev(self.model, self.store, self.dev, self.stage)
        state.check_seconds = self._tick()
        self._log(metrics, **{f"dev_{metric.lower().replace('-', '')}": score})
        if state.best is None or (score <= state.best if metric == "WER" else score >= state.best):
            state.best, state.calibration = score, calibration
            state.best_epoch, state.best_step = state.epochs_begun, state.step
            if not rank():  # the checkpoint has both the score and the weights, so a kill in between can't part them
                save_checkpoint(self.run.checkpoint_file, state, *self._saved)
                write_tensors(self.run.weights_file, self.model.network.state_dict())
            state.check_seconds += self._tick()

    def _finish(self) -> None:
        state = self.state
        self.model.network.eval()
        if self.dev:
            self.model.network.load_state_dict(read_tensors(self.run.weights_file))
            best = "lowest dev WER" if self.stage.metric == "WER" else f"highest dev {self.stage.metric}"
            outcome = f"Kept epoch {state.best_epoch} of {state.epochs_begun}, with the {best}, {state.best:.2f}."
        else:
            measure_pace(self.model, self.store, self.train)
            write_tensors(self.run.weights_file, self.model.network.state_dict())
            outcome = f"Kept the last weights, of epoch {state.epochs_begun}, as there was no dev split to choose by."
        info = replace(self.run.info, outcome=outcome, seconds=round(state.seconds, 1), calibration=state.calibration)
        card = model_card(info, self.model.network.parameter_count(), self.train, self.dev)
        self.run.finish(info, learn_frame_classifier(self.model, self.store, self.train), card)
