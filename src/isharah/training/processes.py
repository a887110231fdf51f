"""The processes that `torchrun` or `accelerate launch` started, or just this one."""

import atexit
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TypeVar

import torch

from isharah.core.launch import rank, world_size

_PATIENCE = timedelta(hours=24)  # one process may be extracting long after the others are done

T = TypeVar("T")


@cache
def connect() -> None:
    """Join the other processes, and take this one's GPU. Alone, it does nothing."""
    if world_size() > 1:
        from accelerate import PartialState

        state = PartialState(cpu=not torch.cuda.is_available(), timeout=_PATIENCE)
        atexit.register(state.destroy_process_group)


def gather(value: T) -> list[T]:
    """Every process's value, by rank, once all have got here."""
    if world_size() == 1:
        return [value]
    from accelerate.utils import gather_object

    connect()
    values: list[T] = gather_object([value])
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
