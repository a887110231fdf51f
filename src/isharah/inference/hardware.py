"""Choosing a device, and a precision that it is fast at."""

import ctypes
import platform
from contextlib import AbstractContextManager, nullcontext

import torch

from isharah.models.preset import Task
from isharah.models.settings import Settings


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def training_dtype(device: torch.device, settings: Settings) -> torch.dtype:
    """A 16-bit type where the hardware computes in it natively; emulation is slower than float32."""
    if settings.precision == "fp32":
        return torch.float32
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16")
    return torch.bfloat16 if native else torch.float32


def is_out_of_memory(error: RuntimeError) -> bool:
    """MPS raises a plain RuntimeError."""
    return isinstance(error, torch.OutOfMemoryError) or "MPS backend out of memory" in str(error)


def without_weights(task: Task) -> AbstractContextManager[object]:
    """For building a network that is only asked about its sizes. The large ones then take no time or memory."""
    return torch.device("meta") if task.reads == "video" else nullcontext()


def keep_freed_memory() -> None:
    """glibc returns large blocks to the system at once, so that every training step would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(-3, 32 << 20)  # M_MMAP_THRESHOLD, at its maximum
        libc.mallopt(-1, 256 << 20)  # M_TRIM_THRESHOLD
