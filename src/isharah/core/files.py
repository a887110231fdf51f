"""Writes that happen whole or not at all."""

import errno
import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import xxhash

from isharah.core.errors import InputError

_DRAFT, _WRITER_DIGITS, _REPLACED = ".draft-", 8, ".replaced"
_LONGEST_NAME = 255 - len(f".{_DRAFT}{_REPLACED}") - _WRITER_DIGITS  # bytes, so that a draft's name fits too

StrPath = str | os.PathLike[str]


def file_name(sample_id: str, suffix: str) -> str:
    """Escapes make an Arabic sentence six times as long, so a name that wouldn't fit ends in a digest."""
    stem, room = quote(sample_id, safe=" "), _LONGEST_NAME - len(suffix)
    if len(stem) > room:
        stem = f"{stem[: room - 17]}-{xxhash.xxh3_64_hexdigest(stem.encode())}"
    return stem + suffix


def write_file(path: Path, content: str | bytes) -> None:
    """Whole or not at all. Text is UTF-8."""
    with atomic(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden sibling to make a file or folder at. It becomes `path` if the block succeeds.

    The sibling keeps the suffix, for writers that choose a format by it. A folder that is replaced hands on
    its hidden entries, such as `.git`. Drafts left by a killed process are removed by the next write to the same path.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    recover(path)
    writer, found = uuid.uuid4().hex[:_WRITER_DIGITS], _folder_identity(path)
    draft, replaced = (path.with_name(_locks(path).name + writer + suffix) for suffix in (path.suffix, _REPLACED))
    try:
        with _writing(path, writer, wait=True):
            yield draft
            for written in draft.rglob("*") if draft.is_dir() else [draft]:
                if written.is_file():
                    with written.open("rb+") as file:
                        os.fsync(file.fileno())
            if draft.is_dir() and path.is_dir():  # a rename can't replace a folder that has content
                if _folder_identity(path) != found:
                    raise InputError(f"Another command made {path} meanwhile, and it was left alone.")
                path.rename(replaced)
            draft.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # which name no file, or the draft
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise


def drafts_of(path: Path) -> list[Path]:
    """The hidden files and folders of unfinished writes to `path`, be their writers alive or not."""
    locks = _locks(path.resolve())
    return sorted(locks.parent.glob(glob.escape(locks.name) + "?*"))


def remove_drafts(path: Path) -> None:
    """Those of killed writers. A live writer's is left alone."""
    path = path.resolve()
    locks = _locks(path)
    if locks.is_file():
        locks.unlink(missing_ok=True)
    drafts = {each: each.name.removeprefix(locks.name)[:_WRITER_DIGITS] for each in drafts_of(path)}
    writers = set(drafts.values())
    with suppress(FileNotFoundError):
        writers.update(lock.name for lock in locks.iterdir())
    for writer in writers:
        with suppress(TimeoutError), _writing(path, writer, wait=False):
            for draft in (each for each, own in drafts.items() if own == writer and each.suffix != _REPLACED):
                _remove(draft)
    with suppress(OSError):
        locks.rmdir()


def _locks(path: Path) -> Path:
    """A folder with a lock for each writer. It is there while any draft may be, which spares a search."""
    return path.with_name(f".{path.name}{_DRAFT}")


def recover(path: Path) -> None:
    """Clear up after any killed writer of this resolved path. It costs nothing if there was none."""
    if path.name and _locks(path).exists():
        remove_drafts(path)


@contextmanager
def _writing(path: Path, writer: str, wait: bool) -> Iterator[None]:
    """Hold a writer's lock, which its death releases, and then clear up after it. TimeoutError if it is held."""
    from filelock import FileLock

    file, stem = _locks(path) / writer, _locks(path).name + writer
    lock = FileLock(file, blocking=wait, thread_local=False)
    while not (lock.is_locked and file.exists()):  # another writer may be clearing the file or its folder away
        lock.release()
        with suppress(FileNotFoundError, FileExistsError):
            lock.acquire()
    try:
        yield
    finally:
        try:
            _retire(path.with_name(stem + _REPLACED), path)
            _remove(path.with_name(stem + path.suffix))
            with suppress(PermissionError):  # Windows removes it on release
                file.unlink(missing_ok=True)
        finally:
            lock.release()
        with suppress(OSError):  # other writers remain
            file.parent.rmdir()


def _retire(replaced: Path, path: Path) -> None:
    """Delete a folder that was moved aside, but for its hidden entries. It goes back if nothing took its place."""
    if not replaced.exists():
        return
    if not path.exists():
        replaced.rename(path)
        return
    for folder, subfolders, files in os.walk(replaced):
        home = path / Path(folder).relative_to(replaced)
        for name in (*subfolders, *files):
            if name.startswith(".") and _DRAFT not in name and not (home / name).exists():
                Path(folder, name).rename(home / name)
        subfolders[:] = [name for name in subfolders if (home / name).is_dir()]
    shutil.rmtree(replaced)


def _folder_identity(path: Path) -> int | None:
    return path.stat().st_ino if path.is_dir() else None


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
