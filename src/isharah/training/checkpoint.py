"""All that a stopped training needs to go on as if it hadn't stopped, in one safetensors file."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from isharah.runs.info import UNCALIBRATED, Calibration
from isharah.runs.tensors import read_tensors, write_tensors
from isharah.training.splicing import Splicer


class State(msgspec.Struct):
    """Where a training stands. All but `step`, `seconds` and `log_bytes` start again with each stage."""

    stage: int = 0
    step: int = 0
    epoch: int = 0
    batch: int = 0  # updates done within the epoch
    batches: int = 1  # that it has in all
    progress: float = 0.0  # the share of the schedule done
    seconds: float = 0.0
    checks: int = 0  # of the dev split that have fallen due
    check_seconds: float = 0.0  # that the last one took
    alignments: int = 0
    best: float | None = None  # score on dev
    best_epoch: int = 0
    best_step: int | None = None
    calibration: Calibration = UNCALIBRATED  # of that epoch
    log_bytes: int = 0  # of the metrics log that this state accounts for

    @property
    def epochs_done(self) -> float:
        return self.epoch + self.batch / self.batches

    @property
    def epochs_begun(self) -> int:
        return self.epoch + bool(self.batch)


def save_checkpoint(
    path: Path, state: State, network: nn.Module, optimisers: Sequence[Optimizer], splicer: Splicer | None
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for at, optimiser in enumerate(optimisers):
        for parameter, entries in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{at}/{parameter}/{name}": tensor for name, tensor in entries.items()}
    encoded = torch.frombuffer(bytearray(msgspec.json.encode(state)), dtype=torch.uint8)
    if splicer:
        tensors["cuts/"] = torch.from_numpy(splicer.ends)
    write_tensors(path, {**tensors, "state/": encoded})


def load_state(path: Path) -> State:
    return msgspec.json.decode(read_tensors(path)["state/"].numpy().tobytes(), type=State)


def load_checkpoint(path: Path, network: nn.Module, optimisers: Sequence[Optimizer], splicer: Splicer | None) -> None:
    """Fills the network, the optimisers and the splicer in place."""
    sections: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, tensor in read_tensors(path).items():
        section, name = key.split("/", 1)
        sections[section][name] = tensor.clone()  # not left mapped to a file that will be replaced
    network.load_state_dict(sections["network"])
    for at, optimiser in enumerate(optimisers):
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, tensor in sections[f"optimiser{at}"].items():
            parameter, name = key.split("/")
            weight = weights[int(parameter)]
            # Fused optimisers walk memory, so a moment must be laid out as its weight is, be that channels-last.
            like = torch.empty_like(weight, device="cpu") if tensor.shape == weight.shape else tensor
            state[int(parameter)][name] = like.copy_(tensor)
        optimiser.load_state_dict({**optimiser.state_dict(), "state": dict(state)})
    if splicer:
        splicer.ends[:] = sections["cuts"][""].numpy()
        splicer.index()
