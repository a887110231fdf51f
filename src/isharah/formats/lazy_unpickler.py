"""An unpickler that leaves long byte strings in the file, and calls nothing that a pickle names.

Only pickle's private pure-Python unpickler lets a subclass change what an opcode does. This is the only module
that uses it, with its `dispatch` table and its `stack`.
"""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, ClassVar

from isharah.core.errors import InputError

_SMALL = 1024  # bytes; anything longer is left in the file


@dataclass(frozen=True)
class ByteRange:
    offset: int
    size: int
    is_text: bool  # protocol 2 keeps bytes as the UTF-8 of their Latin-1 reading


class LazyUnpickler(pickle._Unpickler):
    """`stand_ins` replace the globals that a pickle may name. Only instances of `stateful` may be given a state."""

    stack: list[Any]

    def __init__(
        self, file: BinaryIO, stand_ins: Mapping[str, Callable[..., Any]], stateful: tuple[type[Any], ...]
    ) -> None:
        super().__init__(file)
        self.file, self.stand_ins, self.stateful = file, stand_ins, stateful

    def find_class(self, module: str, name: str) -> Any:
        stand_in = self.stand_ins.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if stand_in is None:
            raise InputError(f"it names {module}.{name}; only arrays and plain containers are read from a pickle")
        return stand_in

    def skip_frame(self) -> None:
        self.file.read(8)  # frames only help buffering; without them, positions are the file's own

    def set_state(self) -> None:
        state = self.stack.pop()
        if not isinstance(self.stack[-1], self.stateful):
            raise pickle.UnpicklingError
        self.stack[-1].__setstate__(state)

    def push_data(self, size_bytes: int, is_text: bool) -> None:
        size = int.from_bytes(self.file.read(size_bytes), "little")
        if size > _SMALL:
            self.stack.append(ByteRange(self.file.tell(), size, is_text))
            self.file.seek(size, 1)
        else:
            self.stack.append(self.file.read(size).decode() if is_text else self.file.read(size))

    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        **pickle._Unpickler.dispatch,
        pickle.FRAME[0]: skip_frame,
        pickle.BUILD[0]: set_state,
        pickle.BINBYTES[0]: partial(push_data, size_bytes=4, is_text=False),
        pickle.BINBYTES8[0]: partial(push_data, size_bytes=8, is_text=False),
        pickle.BYTEARRAY8[0]: partial(push_data, size_bytes=8, is_text=False),
        pickle.BINUNICODE[0]: partial(push_data, size_bytes=4, is_text=True),
        pickle.READONLY_BUFFER[0]: lambda _: None,
    }
