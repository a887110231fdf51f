"""Optimisers and learning-rate schedules."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from isharah.models.base import Recogniser
from isharah.models.settings import Settings

_WARM_UP, _COOL_DOWN = 0.05, 0.7  # shares of the whole schedule


class Muon(Optimizer):
    """Momentum whose update to each matrix is made near-orthogonal (Jordan et al., 2024).

    torch's own iterates in bfloat16, one matrix at a time, which costs a CPU more than the rest of
    a step. This one stacks matrices of one shape, in the type that the device is fast at.
    """

    _GAIN = 3.3  # an orthogonal update has smaller entries than Adam's, so that both can take one rate
    _MOMENTUM = 0.9
    _ITERATIONS = 4

    def __init__(self, matrices: Iterable[nn.Parameter], lr: float, weight_decay: float, dtype: torch.dtype) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": lr, "weight_decay": weight_decay})
        self.dtype = torch.bfloat16 if dtype == torch.bfloat16 else torch.float32

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights, rate = group["params"], group["lr"]
            gradients = torch.stack([weight.grad for weight in weights])
            momentum = self.state[weights[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - self._MOMENTUM)
            updates = self._orthogonalised(gradients.lerp_(momentum, self._MOMENTUM))
            rows, columns = weights[0].shape
            torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
            torch._foreach_add_(weights, updates.unbind(), alpha=-rate * self._GAIN * max(1, rows / columns) ** 0.5)

    def _orthogonalised(self, matrices: Tensor) -> Tensor:
        """Newton-Schulz steps that push every singular value of [count, rows, columns] towards 1."""
        tall = matrices.shape[1] > matrices.shape[2]
        x = matrices.mT if tall else matrices
        x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)).to(self.dtype)
        for _ in range(self._ITERATIONS):
            gram = x @ x.mT
            x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
        return (x.mT if tall else x).float()


def build_optimisers(network: Recogniser, settings: Settings, dtype: torch.dtype) -> list[Optimizer]:
    """Together they hold each trained parameter once. A group's "peak" is its rate before the schedule."""
    optimisers = [
        optimiser
        for own, weights in network.trained_by(settings)
        for optimiser in _optimisers(weights, network.hidden_matrices(), own, dtype)
    ]
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        group["peak"] = group["lr"]
    return optimisers


def learning_rate(settings: Settings, progress: float, peak: float | None = None) -> float:
    """The rate when a share `progress` of the stage is done, be that counted in epochs or in minutes."""
    shares = {
        "constant": 1,
        "steps": settings.decay ** ((progress >= settings.first_decay) + (progress >= settings.second_decay)),
        "linear": min(progress / _WARM_UP + 0.01, 1, (1 - progress) / _COOL_DOWN),
        "cosine": (1 + math.cos(math.pi * progress)) / 2,
    }
    return (settings.learning_rate if peak is None else peak) * shares[settings.schedule]


def _optimisers(
    weights: list[nn.Parameter], hidden: list[nn.Parameter], settings: Settings, dtype: torch.dtype
) -> list[Optimizer]:
    rate, decay = settings.learning_rate, settings.weight_decay
    if settings.optimiser == "adam":
        return [torch.optim.Adam(weights, rate, weight_decay=decay, fused=True)]
    if settings.optimiser == "adamw":
        return [torch.optim.AdamW(weights, rate, weight_decay=decay, fused=True)]
    matrices = hidden if settings.optimiser == "muon" else []
    rest = [weight for weight in weights if not any(weight is matrix for matrix in matrices)]
    groups: list[dict[str, Any]] = [
        {"params": [weight for weight in rest if weight.ndim > 1]},
        {"params": [weight for weight in rest if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    if settings.optimiser == "sgd":
        return [torch.optim.SGD(groups, rate, momentum=0.9, nesterov=True, weight_decay=decay, foreach=True)]
    adam = torch.optim.AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True)
    return [adam, Muon(matrices, rate, decay, dtype)] if matrices else [adam]
