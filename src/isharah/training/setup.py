"""From a request to a run folder and a network that are ready to train, be the run new or resumed."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
import xxhash
from msgspec.structs import replace

from isharah.core.errors import InputError, about, some
from isharah.core.keypoints import Layout
from isharah.core.layouts import custom_layout
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Poses, Sample, Sentence
from isharah.core.version import VERSION
from isharah.datasets.dataset import Dataset
from isharah.datasets.stores import Store, read_clips
from isharah.inference.inputs import inputs_for
from isharah.inference.model import Model
from isharah.media.movement import STILL, movement
from isharah.models.base import Recogniser
from isharah.models.preset import Preset
from isharah.models.registry import ISHARAH_2000, find_preset
from isharah.models.settings import DataSize, Settings
from isharah.models.targets import with_ctc_targets
from isharah.models.tokenisers.base import Tokeniser
from isharah.runs.folder import CONTENTS, MARKER, Run
from isharah.runs.info import Recipe, RunInfo, Seen
from isharah.runs.leaks import data_digest, seen_by, with_clips
from isharah.training.fine_tuning import carry_over_weights
from isharah.training.selection import of_usable_length

_SAMPLED = 24  # clips


@dataclass(frozen=True)
class Request:
    """What a user asks of a training, apart from the data."""

    model: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    minutes: float | None = None
    seed: int = 0
    init: Run | None = None

    @property
    def preset(self) -> Preset:
        return find_preset(self.model)

    def settings(self, size: DataSize = ISHARAH_2000) -> Settings:
        sized, init = self.preset.settings(size), self.init
        if init and self.model != init.info.recipe.model:
            raise InputError(f"{init.path} is a '{init.info.recipe.model}' model, so it can't start a '{self.model}'.")
        kept = {key: getattr(init.info.settings, key) for key in sized.ARCHITECTURE} if init else {}
        settings = sized.with_changes({**kept, **self.changes})
        if changed := [key for key, value in kept.items() if getattr(settings, key) != value]:
            raise InputError(f"--init keeps the shape of the network, so {some(changed)} can't be changed.")
        settings.stages()  # checks their shares
        return settings


def prepare_run(
    path: Path,
    request: Request,
    dataset: Dataset,
    store: Store | None,
    train: Sequence[Sample],
    dev: Sequence[Sample],
    force: bool,
) -> tuple[Model, list[Sample], list[Sample]]:
    """Returns the model as training starts from it, and the samples of `train` and `dev` that it can take."""
    run, init, preset = Run(path) if (path / MARKER).exists() and not force else None, request.init, request.preset
    if run is None:
        refuse_overwrite(path, force, holding=CONTENTS)
    elif run.info.recipe.model != request.model:
        raise _cannot_resume(path, [f"model ({run.info.recipe.model}, not {request.model})"])
    train, has_glosses = with_ctc_targets(train, preset.task)
    fps, size = _measure(store, train)
    settings = request.settings(size)
    recipe = Recipe(
        model=request.model,
        settings=msgspec.to_builtins(settings),
        minutes=request.minutes,
        seed=request.seed,
        data="",  # known once the network has said which clips it can take
        init=xxhash.xxh3_128_hexdigest(init.weights_file.read_bytes()) if init else None,
    )
    layout, start = _layout(dataset, store, init, run), init.load_network() if init else None
    info = RunInfo(recipe=recipe, vocabulary=[], layout=layout, fps=fps, version=VERSION, has_glosses=has_glosses)

    def build(samples: Sequence[Sample]) -> tuple[RunInfo, Tokeniser | None, Recogniser]:
        own = replace(info, vocabulary=sorted({gloss for sample in samples for gloss in sample.gloss}))
        tokeniser = run.tokeniser() if run else None
        if preset.tokeniser and not run:
            sentences = [Sentence(sample.gloss, str(sample.text)) for sample in samples]
            tokeniser = preset.tokeniser.learn(sentences, settings, dataset.language)
        torch.manual_seed(request.seed)
        return own, tokeniser, own.build(tokeniser)

    info, tokeniser, network = build(train)
    if store is not None:
        usable, dev = of_usable_length(network, inputs_for(network, settings, fps, layout), store, train, dev)
        if len(usable) < len(train):  # the others may have brought glosses or words of their own
            info, tokeniser, network = build(train := usable)
    info = replace(info, recipe=replace(recipe, data=data_digest(store, train, dev, preset.task)))
    if run and (differences := _differences(run, info.recipe)):
        raise _cannot_resume(path, differences)

    if run is None or not (run.info.outcome or run.checkpoint_file.exists()):
        carry_over_weights(
            start, init.info.vocabulary, network, info.vocabulary
        ) if init and start else network.load_pretrained()
    if run is None:
        seen = with_clips(
            seen_by(init, dataset) if init else Seen(set(), set(), complete=True), dataset, train, dev, preset.task
        )
        seen.sentences.update(sample.gloss for sample in train)
        seen.translations.update((sample.gloss, str(sample.text)) for sample in train if tokeniser)
        run = Run.create(
            path, replace(info, signs_move=store is not None and _signs_move(store, train)), seen, tokeniser
        )
    return Model(run, network), train, list(dev)


def _measure(store: Store | None, train: Sequence[Sample]) -> tuple[float | None, DataSize]:
    """The clips' usual frame rate, and their size at that rate."""
    entries = [] if store is None else [store[sample.id] for sample in train]
    fps = statistics.median_low(rates) if (rates := [entry.fps for entry in entries if entry.fps]) else None
    frames = sum((entry.frames or 0) * (fps / entry.fps if fps and entry.fps else 1) for entry in entries)
    labels = {(sample.gloss, sample.text) for sample in train}
    return fps, DataSize(len(train), sum(len(each.gloss) for each in train), round(frames), len(labels))


def _layout(dataset: Dataset, store: Store | None, init: Run | None, resumed: Run | None) -> Layout | None:
    """Weights that exist already go on reading the points that they were made for."""
    if store is None or (layout := store.layout) is None:
        return None
    if init and init.info.layout and init.info.layout.points != layout.points:
        raise InputError(f"{init.path} reads the layout {init.info.layout}, but {dataset.path} has {layout}.")
    earlier = next((run.info.layout for run in (resumed, init) if run), None)
    return earlier if earlier and earlier.points == layout.points else custom_layout(layout.name, layout.parts)


def _signs_move(store: Store, train: Sequence[Sample]) -> bool:
    """By an even sample. Held letters, or hands that are centred on the wrist, may not."""
    moving = []
    for name, clip in read_clips(store, (sample.id for sample in train[:: len(train) // _SAMPLED + 1])):
        with about(f"The clip {name} can't be trained on"):
            moving.append(bool(movement(clip.checked() if isinstance(clip, Poses) else clip).max() >= STILL))
    return statistics.mean(moving) > 0.9


def _differences(run: Run, new: Recipe) -> list[str]:
    old = replace(run.info.recipe, settings=msgspec.to_builtins(run.info.settings))
    before, now = ({**msgspec.structs.asdict(recipe), **recipe.settings} for recipe in (old, new))
    keys = [key for key in now if key != "settings" and before.get(key) != now[key]]
    opaque = [name for key, name in (("data", "data"), ("init", "starting weights")) if key in keys]
    return opaque or [f"{key} ({before.get(key)}, not {now[key]})" for key in keys]


def _cannot_resume(path: Path, differences: list[str]) -> InputError:
    return InputError(
        f"{path} was started with other {some(differences)}, so it can't resume. "
        "Choose another folder, or start again with --force."
    )
