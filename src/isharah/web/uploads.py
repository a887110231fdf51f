"""An upload's life on the server: on disk only while it is read, and read only while its client waits."""

import asyncio
import shutil
import tempfile
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TypeVar

from fastapi import HTTPException, Request
from filelock import FileLock

_PREFIX, _STEM, _LOCK = "isharah-upload-", "upload", "lock"

T = TypeVar("T")


@contextmanager
def private_path(suffix: str) -> Iterator[Path]:
    """Where to save an upload. The lock tells other servers that its folder is in use."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder, FileLock(Path(folder, _LOCK), thread_local=False):
        yield Path(folder, _STEM + suffix)


def save(upload: BinaryIO, path: Path) -> None:
    upload.seek(0)
    with path.open("wb") as file:
        shutil.copyfileobj(upload, file)


def remove_leftovers() -> None:
    """Delete the uploads that a server was reading when it was killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # it is in use, or another user's
            if not folder.is_symlink() and any(folder.glob(f"{_STEM}*")):
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)


async def unless_abandoned(request: Request, work: Awaitable[T]) -> T:
    """Cancel `work` if the client hangs up. The request's body must have been read."""
    task, hung_up = asyncio.ensure_future(work), asyncio.ensure_future(_hang_up(request))
    try:
        await asyncio.wait([task, hung_up], return_when=asyncio.FIRST_COMPLETED)
    finally:
        hung_up.cancel()
        task.cancel()
        await asyncio.wait([task])
    if task.cancelled():
        raise HTTPException(400, "The client hung up.")
    return task.result()


async def _hang_up(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def in_thread(read: Callable[[], T]) -> T:
    """When cancelled, this stops `read` at its next frame of video and waits, so that no work outlives its place."""
    from isharah.media.video import stopped_by

    with stopped_by(stop := threading.Event()):
        task = asyncio.ensure_future(asyncio.to_thread(read))
    try:
        return await asyncio.shield(task)
    finally:
        stop.set()
        await asyncio.gather(task, return_exceptions=True)
