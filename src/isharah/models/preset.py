"""A named kind of model: what it reads and writes, its settings, and how to build it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from isharah.core.keypoints import Layout
from isharah.core.records import Sample
from isharah.models.base import Recogniser
from isharah.models.settings import DataSize, Settings
from isharah.models.tokenisers.base import Tokeniser


class Task(NamedTuple):
    """What a model reads and writes."""

    reads: Literal["keypoints", "video", "glosses"]
    writes_glosses: bool = True
    writes_text: bool = False

    @property
    def has_glosses(self) -> bool:
        """On either side. A translator without them learns from text alone."""
        return self.writes_glosses or self.reads == "glosses"


class Dimensions(NamedTuple):
    """What the training data decides of a network."""

    glosses: Sequence[str]
    layout: Layout | None = None  # if it reads keypoints
    tokeniser: Any = None  # of its preset's kind, if it writes text

    @property
    def classes(self) -> int:
        return len(self.glosses) + 1

    @property
    def keypoints(self) -> Layout:
        """The layout, for a network that must have one."""
        assert self.layout is not None
        return self.layout


@dataclass(frozen=True)
class Preset:
    summary: str
    task: Task
    settings: Callable[[DataSize], Settings]
    build: Callable[[Any, Dimensions], Recogniser]  # from those settings, with fresh weights
    tokeniser: type[Tokeniser] | None = None
    needs: tuple[Literal["gloss", "text"], ...] = ("gloss",)  # the labels that a training clip must have

    def can_learn_from(self, sample: Sample) -> bool:
        return all(getattr(sample, label) for label in self.needs)
