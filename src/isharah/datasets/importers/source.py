"""What every importer returns."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from isharah.core.keypoints import Layout
from isharah.core.records import Poses, Sample
from isharah.core.text import clean
from isharah.datasets.dataset import Protocol

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class Media(NamedTuple):
    """The files that a source names for a sample, not yet checked."""

    where: str  # the row, for messages
    video: str | None = None
    pose: str | None = None
    start: float | None = None  # seconds
    end: float | None = None


@dataclass
class Source:
    """Labels as read from a table or a corpus's folder."""

    folder: Path  # what relative paths start from
    samples: dict[str, Sample] = field(default_factory=dict)
    protocols: dict[str, Protocol] = field(default_factory=dict)
    media: dict[str, Media] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    language: str | None = None
    layout: Layout | None = None
    fps: float | None = None
    media_root: Path | None = None  # where the corpus keeps clips named by id, if it has them
    label_hint: str | None = None  # where the labels may be, should none be found
    # In place of `read_poses`, for a source that knows more of its keypoints than their files say.
    read_keypoints: "Callable[[Source, Sequence[Path]], Iterator[tuple[str, Poses]]] | None" = None


def split_named(path: Path) -> str | None:
    """The one split that a name such as labels_val.csv holds."""
    splits = {SPLIT_NAMES[word] for word in re.findall("[a-z]+", path.name.lower()) if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def locate(cell: str, folder: Path) -> Path:
    """The file that a cell names. The cell's text was cleaned, and the name on disk may not be."""
    path = folder / cell.replace("\\", "/")
    if path.exists():
        return path
    found = Path(path.anchor)
    for name in path.parts[bool(path.anchor) :]:
        alike = [] if (found / name).exists() else [each for each in found.glob("*") if clean(each.name) == name]
        found = alike[0] if len(alike) == 1 else found / name
    return found
