"""Writes that happen whole or not at all, and the versioned JSON that stored formats are made of."""

import errno
import glob
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from isharah.core.errors import InputError, some, unknown

FORMAT_VERSION = 1
_MARKERS = ("dataset.json", "run.json", "seen.json")  # no output replaces a part of a dataset or a run

StrPath = str | os.PathLike[str]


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


def refuse_overwrite(path: Path, force: bool, *, holding: Sequence[str] = (), inputs: Iterable[object] = ()) -> None:
    """Stop unless `path` is free, or `force` allows replacing it.

    A folder is only ever replaced when it has the first entry of `holding`, which shows that we made
    it, and nothing but those entries. Nor is anything replaced that is or holds a path among `inputs`.
    """
    if not path.exists() or (holding and path.is_dir() and not any(path.iterdir())):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and Path(source).resolve().is_relative_to(path.resolve()):
            raise InputError(f"Writing {path} would destroy the input {source}. Choose another name.")
    if not ((path / holding[0]).exists() if holding else path.is_file() and path.name not in _MARKERS):
        raise InputError(f"{path} already exists and holds something else. Choose another name.")
    if not force:
        raise InputError(f"{path} already exists. Choose another name, or replace it with --force.")
    if holding and (others := [each.name for each in path.glob("[!.]*") if each.name not in holding]):
        raise InputError(
            f"Replacing {path} would delete {some(sorted(others))}. Move that out, or choose another name."
        )


def output_format(path: Path, suffixes: Sequence[str]) -> str:
    """The suffix, which must be one of these."""
    if path.suffix.lower() not in suffixes:
        raise unknown("output format", path.suffix, suffixes)
    return path.suffix.lower()


def write_file(path: Path, content: str | bytes) -> None:
    """Whole or not at all. Text is UTF-8."""
    with atomic(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling to make a file or folder at. It becomes `path` if the block succeeds.

    The sibling keeps the suffix, for writers that choose a format by it. Drafts left by a killed
    process are removed by the next write to the same path.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    marker = path.with_name(f".{path.name}.draft-")  # is there while any draft may be, which spares a search
    if marker.exists():
        remove_drafts(path)
    draft, replaced = (path.with_name(f"{marker.name}{uuid.uuid4().hex[:8]}{path.suffix}") for _ in range(2))
    try:
        marker.touch()
        yield draft
        for written in draft.rglob("*") if draft.is_dir() else [draft]:
            if written.is_file():
                with written.open("rb+") as file:
                    os.fsync(file.fileno())
        if draft.is_dir() and path.is_dir():  # a rename can't replace a folder that has content
            path.rename(replaced)
        draft.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # which name no file, or the draft
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        for leftover in (draft, replaced, marker):
            _remove(leftover)


def remove_drafts(path: Path) -> None:
    for stale in sorted(path.parent.glob(glob.escape(f".{path.name}.draft-") + "*"), reverse=True):  # the marker last
        _remove(stale)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
