"""Where a command may write, which is checked before it starts its work."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from isharah.core.errors import InputError, some, unknown
from isharah.core.files import recover

# The file that marks a dataset, a run and a corpus, and the other parts of each that no output may replace.
_PARTS = {
    "dataset.json": ("samples.jsonl", "keypoints", "protocols", "videos"),
    "run.json": ("seen.json", "*.safetensors", "language", "metrics.jsonl", "readme.md"),
    "corpus.db": ("corpus.db-*", "originals", "uploads"),
}


def refuse_overwrite(path: Path, force: bool, *, holding: Sequence[str] = (), inputs: Iterable[object] = ()) -> None:
    """Stop unless `path` is free, or `force` allows replacing it.

    A folder is only ever replaced when it has the first entry of `holding`, which shows that we made
    it, and nothing but those entries. Nor is anything replaced that is or holds a path among `inputs`,
    or that is a part of a dataset, a run or a corpus.
    """
    resolved = path.resolve()
    recover(resolved)
    if owner := _owner(resolved):
        raise InputError(f"Writing {path} would damage {owner}, which keeps its own data there. Choose another name.")
    if not path.exists() or (holding and path.is_dir() and not any(path.iterdir())):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and _lies_within(Path(source), resolved):
            raise InputError(f"Writing {path} would destroy the input {source}. Choose another name.")
    if not ((path / holding[0]).exists() if holding else path.is_file()):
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


def _owner(path: Path) -> Path | None:
    """The dataset, run or corpus that `path` is a part of."""
    for entry in (path, *path.parents):
        for marker, parts in _PARTS.items():
            if any(fnmatchcase(entry.name.lower(), part) for part in (marker, *parts)) and (
                entry.with_name(marker).is_file()
            ):
                return entry.parent
    return None


def _lies_within(path: Path, other: Path) -> bool:
    """By identity, since names may differ in case on macOS and Windows."""
    path = path.resolve()
    return any(each.exists() and each.samefile(other) for each in (path, *path.parents))
