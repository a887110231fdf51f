"""Telling whether a file has changed. It loads no decoder."""

import hashlib
from pathlib import Path

import xxhash


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_version(path: Path) -> tuple[int, int, int]:
    """A cache key that changes when the file does, without reading it."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns
