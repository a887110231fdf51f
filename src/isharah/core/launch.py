"""This process's place among those that `torchrun` or `accelerate launch` started."""

import os
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if world_size() > 1 else 0


def local_rank() -> int:
    """Among the processes on this machine."""
    return int(os.environ.get("LOCAL_RANK", 0))


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def own_share(items: Sequence[T]) -> Sequence[T]:
    return items[rank() :: world_size()]


def own_cores() -> int:
    from joblib import cpu_count  # which knows of containers' and schedulers' limits

    return max(1, int(cpu_count()) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
