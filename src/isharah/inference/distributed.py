"""The processes that `torchrun` or `accelerate launch` started, or just this one.

Only their number and ranks are taken from the launcher. `accelerate`'s own classes would also obey the user's saved
configuration, with its precision, gradient accumulation, compiler and sharding.
"""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from isharah.core.launch import local_rank, rank, world_size
from isharah.inference.hardware import best_device

_PATIENCE = timedelta(hours=24)  # one process may be extracting long after the others are done

T = TypeVar("T")


@cache
def connect() -> None:
    """Join the other processes, and take this one's GPU. Alone, it does nothing."""
    if world_size() == 1:
        return
    if has_gpu := torch.cuda.is_available():
        torch.cuda.set_device(local_rank() % torch.cuda.device_count())
    if not distributed.is_initialized():  # as the user's own program may have done
        distributed.init_process_group("nccl" if has_gpu else "gloo", timeout=_PATIENCE)
        atexit.register(_disconnect)


def _disconnect() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


def training_device() -> torch.device:
    connect()
    device = best_device()
    return torch.device("cpu") if device.type == "mps" and world_size() > 1 else device  # MPS can't share gradients


def data_parallel(module: nn.Module, find_unused_parameters: bool) -> nn.Module:
    """`module`, with its gradients averaged over the processes. Its arguments stay on the devices they are on."""
    if world_size() == 1:
        return module
    return DistributedDataParallel(module, find_unused_parameters=find_unused_parameters)


def gather(value: T) -> list[T]:
    """Every process's value, by rank, once all have got here."""
    if world_size() == 1:
        return [value]
    connect()
    values: list[Any] = [None] * world_size()
    distributed.all_gather_object(values, value)
    return values


def wait() -> None:
    gather(None)


@contextmanager
def first_goes_first() -> Iterator[None]:
    """The first process runs the block, and then the others do."""
    if rank():
        wait()
    try:
        yield
    finally:  # also after an error, which the others will then meet for themselves
        if not rank():
            wait()
