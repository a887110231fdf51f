"""The versioned JSON that stored formats are made of."""

from pathlib import Path
from typing import TypeVar

import msgspec

from isharah.core.errors import InputError
from isharah.core.files import write_file

FORMAT_VERSION = 1


class Stored(msgspec.Struct, kw_only=True, frozen=True):
    """A JSON file of ours. Each one says which version of the format it follows."""

    format: int = FORMAT_VERSION


StoredT = TypeVar("StoredT", bound=Stored)


def read_stored(path: Path, kind: type[StoredT]) -> StoredT:
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=Stored).format
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has format {version}, from a newer isharah. Upgrade to open it.")
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged: {error}.") from None


def write_stored(path: Path, record: Stored, *, indent: int = 1) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(record), indent=indent) + b"\n")
