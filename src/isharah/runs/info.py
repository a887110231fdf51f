"""What a run records beside its weights."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from isharah.core.extents import Extent
from isharah.core.keypoints import Layout
from isharah.core.stored import Stored
from isharah.core.text import Glosses
from isharah.datasets.sketches import Sketch
from isharah.models.base import Recogniser
from isharah.models.preset import Dimensions, Preset, Task
from isharah.models.registry import ISHARAH_2000, find_preset
from isharah.models.settings import Settings
from isharah.models.tokenisers.base import Tokeniser

Calibration = tuple[float, float]  # the slope and offset of a line from raw log-odds to true ones
UNCALIBRATED = (1.0, 0.0)


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    """Everything that decides a training. A run resumes only under an equal recipe."""

    model: str
    settings: dict[str, Any]
    minutes: float | None  # if given, it replaces the settings' epochs
    seed: int
    data: str  # a digest of the clips and their labels
    init: str | None  # a digest of the weights that it started from


class RunInfo(Stored, frozen=True, kw_only=True):
    recipe: Recipe
    vocabulary: list[str]  # class 0 is the blank, so a gloss's class is its place here plus one
    layout: Layout | None  # None for a model that reads video
    fps: float | None  # of the training data
    version: str  # of isharah
    outcome: str | None = None  # how the weights were chosen; None until training has finished
    seconds: float | None = None  # that it took
    has_glosses: bool = True  # false for a translator that learnt from text alone; its vocabulary is then words
    signs_move: bool = False  # whether its training clips showed movement, so that a still clip holds no signing
    writes_repeats: bool = True  # false if it learnt from single signs alone, and so never met a gloss twice in a row
    calibration: Calibration = UNCALIBRATED  # of confidences, fitted on dev
    card: str | None = None  # a digest of the model card as it was written, to tell whether it has been edited

    @property
    def preset(self) -> Preset:
        return find_preset(self.recipe.model)

    @property
    def task(self) -> Task:
        return self.preset.task if self.has_glosses else self.preset.task._replace(writes_glosses=False)

    @property
    def settings(self) -> Settings:
        return self.preset.settings(ISHARAH_2000).with_changes(self.recipe.settings)

    def build(self, tokeniser: Tokeniser | None) -> Recogniser:
        """The network, with fresh weights."""
        return self.preset.build(self.settings, Dimensions(self.vocabulary, self.layout, tokeniser))


class Seen(Stored, frozen=True):
    """What trained a run, and every run that it started from."""

    extents: set[Extent]
    sentences: set[Glosses]
    translations: set[tuple[Glosses, str]] = set()
    sketches: list[Sketch] = []
    dev_extents: set[Extent] = set()  # of the clips that chose the weights
    dev_sketches: list[Sketch] = []
    complete: bool = False  # false if one of those runs is from before sketches and dev clips were kept


class FrameClassifier(NamedTuple):
    """Linear, from a step's frame features to the states: the hands rising, dropping, and each sign's phases."""

    weights: NDArray[np.float32]  # [features, states]
    bias: NDArray[np.float32]
