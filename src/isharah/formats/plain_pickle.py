"""Pickles of arrays and plain containers, read without running them and without loading the arrays.

No function that a pickle names is called. NumPy's array builders are swapped for stand-ins that
only note a shape, a type and where the bytes lie, so memory does not grow with the file.
"""

import pickle
import re
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal

import numpy as np

from isharah.core.errors import InputError, about
from isharah.formats.lazy_unpickler import ByteRange, LazyUnpickler

_MOST_VALUES = 100_000_000  # in one clip's lists, counting each repeat
_DAMAGE = (
    pickle.UnpicklingError,
    struct.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    MemoryError,  # a false length
    RecursionError,
)


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code, self.byte_order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]


@dataclass(eq=False)
class _Array:
    data: ByteRange | bytes = b""
    dtype: _Dtype | None = None
    shape: tuple[int, ...] = ()
    order: Literal["C", "F"] = "C"

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.shape, self.dtype, is_fortran, self.data = state[-4:]
        self.order = "F" if is_fortran else "C"

    def load(self, file: BinaryIO) -> np.ndarray:
        if self.dtype is None or not re.fullmatch(r"[fiu]\d", self.dtype.code):
            raise InputError("an array holds something other than numbers")
        data = self.data
        if isinstance(data, ByteRange):
            file.seek(data.offset)
            stored = file.read(data.size)
            data = stored.decode().encode("latin-1") if data.is_text else stored
        dtype = np.dtype(self.dtype.byte_order + self.dtype.code)
        return np.frombuffer(data, dtype).reshape(self.shape, order=self.order)


_STAND_INS: dict[str, Callable[..., Any]] = {
    "numpy.ndarray": lambda: None,
    "numpy.dtype": lambda *args: _Dtype(*args),
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": lambda dtype, data: _Array(data, dtype),
    "numpy.core.numeric._frombuffer": lambda *args: _Array(*args),
    "_codecs.encode": lambda text, _: text if isinstance(text, ByteRange) else text.encode("latin-1"),
    "__builtin__.bytes": lambda: b"",
    "collections.OrderedDict": lambda: {},
    "collections.defaultdict": lambda *_: {},
    "builtins.dict": lambda: {},
}


def load_plain(path: Path) -> Any:
    """A pickle's containers. Its arrays are left as placeholders for `load_arrays`."""
    with about(path), path.open("rb") as file, _reporting("it is empty, truncated or not a pickle"):
        return LazyUnpickler(file, _STAND_INS, (_Array, _Dtype)).load()


def load_arrays(value: Any, path: Path) -> Any:
    """Part of what `load_plain` gave, with its placeholders, alone or in lists, read from the file."""
    if not isinstance(value, list | _Array):
        return value
    with path.open("rb") as file, _reporting("an array is damaged"):
        if isinstance(value, list) and _size(value, {}) > _MOST_VALUES:
            raise InputError(f"its lists repeat or hold one another, and unpack to over {_MOST_VALUES:,} values")
        return _loaded(value, file)


def _loaded(value: Any, file: BinaryIO) -> Any:
    if isinstance(value, list):
        return [_loaded(item, file) for item in value]
    return value.load(file) if isinstance(value, _Array) else value


def _size(value: Any, known: dict[int, int]) -> int:
    if not isinstance(value, list):
        return value.data.size // 4 if isinstance(value, _Array) and isinstance(value.data, ByteRange) else 1
    if id(value) not in known:
        known[id(value)] = _MOST_VALUES  # if it is met again inside itself
        known[id(value)] = 1 + sum(_size(item, known) for item in value)
    return known[id(value)]


@contextmanager
def _reporting(damage: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE:
        raise InputError(damage) from None
