"""Turning batches into updates of a network's weights, on whatever device and processes there are."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from isharah.core.errors import InputError
from isharah.inference.distributed import data_parallel, training_device
from isharah.inference.hardware import is_out_of_memory, training_dtype
from isharah.models.base import Recogniser, Translator
from isharah.models.settings import Settings
from isharah.training.batches import Batch
from isharah.training.optimiser import build_optimisers, learning_rate


class _Objective(nn.Module):
    """Puts all of a loss inside `forward`, which is where several processes see what needs its gradient shared."""

    def __init__(self, network: Recogniser) -> None:
        super().__init__()
        self.network = network

    def forward(self, *batch: Any) -> Tensor:
        return self.network.training_loss(*batch)


class Learner:
    """For one stage. `augment` is what is left to do to a batch on the device."""

    def __init__(self, network: Recogniser, settings: Settings, augment: nn.Module) -> None:
        self.network, self.settings = network, settings
        self.device = training_device()
        self.dtype = training_dtype(self.device, settings)
        self._objective = data_parallel(_Objective(network).to(self.device).train(), isinstance(network, Translator))
        self._augment = augment.to(self.device)
        self._scaler = torch.amp.GradScaler(self.device.type, enabled=self.dtype == torch.float16)
        self.optimisers = build_optimisers(network, settings, self.dtype)

    @property
    def learning_rate(self) -> float:
        """Of the last update."""
        return float(self.optimisers[0].param_groups[0]["lr"])

    def learn(self, batches: Sequence[Batch], progress: float) -> float:
        """One update, when a share `progress` of the stage is done. Returns the mean loss."""
        if not self.network.training:  # after a check
            self.network.train()
        try:
            losses = [self._gradients(batch, len(batches), last=batch is batches[-1]) for batch in batches]
            self._update(progress)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise InputError(
                f"The {self.device.type} device ran out of memory. {self.settings.TO_SAVE_MEMORY}"
            ) from None
        return sum(each.item() for each in losses)

    def _gradients(self, batch: Batch, count: int, last: bool) -> Tensor:
        with nullcontext() if last else getattr(self._objective, "no_sync", nullcontext)():
            inputs = self._augment(batch.inputs.to(self.device))
            with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
                loss: Tensor = self._objective(inputs, batch.lengths, batch.labels) / count
            self._scaler.scale(loss).backward()
        return loss.detach()

    def _update(self, progress: float) -> None:
        due = [
            optimiser
            for optimiser in self.optimisers
            if any(weight.grad is not None for group in optimiser.param_groups for weight in group["params"])
        ]
        for optimiser in due:
            self._scaler.unscale_(optimiser)
        if self.settings.clip_norm:
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip_norm)
        for optimiser in due:
            for group in optimiser.param_groups:
                group["lr"] = learning_rate(self.settings, progress, group["peak"])
            self._scaler.step(optimiser)
            optimiser.zero_grad()
        self._scaler.update()
