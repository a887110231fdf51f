"""Safetensors files."""

from collections import Counter
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor

from isharah.core.errors import InputError
from isharah.core.files import write_file


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except SafetensorError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def write_tensors(path: Path, tensors: dict[str, Tensor]) -> None:
    uses = Counter(tensor.data_ptr() for tensor in tensors.values())  # safetensors refuses tied weights
    own = {name: each.detach().to("cpu", copy=uses[each.data_ptr()] > 1).contiguous() for name, each in tensors.items()}
    write_file(path, save(own))
