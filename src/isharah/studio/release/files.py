"""Telling the files that a release wrote from those that someone has added or edited since."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from isharah.core.errors import InputError, some
from isharah.studio.corpus.copies import older_release_time, released_files
from isharah.studio.corpus.store import Corpus

_DISPOSABLE = "cache/"
_OLDER_NAMES = re.compile(
    r"dataset\.json|samples\.jsonl|clips\.csv|statistics\.html|DATASHEET\.md|protocols/(si|us)\.json"
    r"|keypoints/shard-[^/]+/(index\.json|points\.f32)|videos/\d+_\d+\.mp4"
    r"|isharah/(keypoints\.pkl|\d+\.zip|(SI|US)/(train|dev|test)\.txt)"
)


def digests_of(folder: Path) -> dict[str, str]:
    return {name: _digest(file) for name, file in _files(folder)}


def refuse_losing_work(corpus: Corpus, out: Path) -> None:
    """Stop if `out` holds a file that no release of this corpus wrote, wherever that release was first put."""
    written, older = released_files(corpus), older_release_time(corpus, out)
    ended = older.timestamp() + 1 if older else float("-inf")

    def is_ours(name: str, file: Path) -> bool:
        if file.is_symlink():
            return False
        return bool(_OLDER_NAMES.fullmatch(name) and file.stat().st_mtime < ended) or (name, _digest(file)) in written

    if others := [name for name, file in _files(out) if not is_ours(name, file)]:
        raise InputError(
            f"Replacing {out} would lose {some(others)}, which no release of {corpus.path} wrote as it is now. "
            "Move that out, or choose another name."
        )


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    """By their path within the folder. Hidden entries outlive a replacement, so they don't count."""
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        if (file.is_symlink() or file.is_file()) and "/." not in f"/{name}" and not name.startswith(_DISPOSABLE):
            yield name, file


def _digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:16]
