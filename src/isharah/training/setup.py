"""From a request to a run folder and a network that are ready to train, be the run new or resumed."""

import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec.structs import replace

from isharah.core.errors import InputError, about, some
from isharah.core.keypoints import Layout
from isharah.core.layouts import custom_layout
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import USUAL_FPS, Poses, Sample, Sentence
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
from isharah.training.fine_tuning import carry_over_weights, check_layout, imprint, report_vocabulary, vocabulary_for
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

    def settings(
        self, size: DataSize = ISHARAH_2000, fps: float | None = None, glosses: Iterable[str] = ()
    ) -> Settings:
        sized, init = self.preset.settings(size), self.init
        if init and self.model != init.info.recipe.model:
            raise InputError(f"{init.path} is a '{init.info.recipe.model}' model, so it can't start a '{self.model}'.")
        if init:
            fps_ratio = (fps or USUAL_FPS) / (init.info.fps or USUAL_FPS)
            adds_glosses = not set(init.info.vocabulary).issuperset(glosses)
            sized = sized.for_fine_tuning(init.info.settings, size, fps_ratio, adds_glosses)
        settings = sized.with_changes(self.changes)
        if init and (changed := [key for key in sized.ARCHITECTURE if getattr(settings, key) != getattr(sized, key)]):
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
    settings = request.settings(size, fps, (gloss for sample in train for gloss in sample.gloss))
    if run and run.info.recipe.settings.keys() < set(settings.__struct_fields__):  # its release had other defaults
        settings = run.info.settings.with_changes(request.changes)
    recipe = Recipe(
        model=request.model,
        settings=msgspec.to_builtins(settings),
        minutes=request.minutes,
        seed=request.seed,
        data="",  # known once the network has said which clips it can take
        init=init.digest() if init else None,
    )
    layout, start = _layout(store, init, run), init.load_network() if init else None
    if init and start and layout:
        check_layout(init, start, dataset, layout)
    info = RunInfo(recipe=recipe, vocabulary=[], layout=layout, fps=fps, version=VERSION, has_glosses=has_glosses)

    def build(samples: Sequence[Sample]) -> tuple[RunInfo, Tokeniser | None, Recogniser]:
        own = replace(info, vocabulary=vocabulary_for(samples, init, run))
        tokeniser = run.tokeniser() if run else None
        if preset.tokeniser and not run:
            sentences = [Sentence(sample.gloss, str(sample.text)) for sample in samples]
            tokeniser = preset.tokeniser.learn(sentences, settings, dataset.language)
        torch.manual_seed(request.seed)
        return own, tokeniser, own.build(tokeniser)

    info, tokeniser, network = build(train)
    if store is not None:
        usable, dev = of_usable_length(network, inputs_for(settings, fps, layout), store, train, dev)
        if len(usable) < len(train):  # the others may have brought glosses or words of their own
            info, tokeniser, network = build(train := usable)
    info = replace(info, recipe=replace(recipe, data=data_digest(store, train, dev, preset.task)))
    if run and (differences := _differences(run, info.recipe)):
        raise _cannot_resume(path, differences)

    is_fresh = run is None or not (run.info.outcome or run.checkpoint_file.exists())
    if is_fresh and init and start:
        carry_over_weights(start, init.info.vocabulary, network, info.vocabulary)
        report_vocabulary(init, info.vocabulary)
    elif is_fresh:
        network.load_pretrained()
    if run is None:
        seen = with_clips(
            seen_by(init, dataset) if init else Seen(set(), set(), complete=True), dataset, train, dev, preset.task
        )
        seen.sentences.update(sample.gloss for sample in train)
        seen.translations.update((sample.gloss, str(sample.text)) for sample in train if tokeniser)
        signs_move = store is not None and _moving_share(store, train) > 0.9
        repeats = any(len(label) > 1 for label in seen.sentences)
        run = Run.create(path, replace(info, signs_move=signs_move, writes_repeats=repeats), seen, tokeniser)
    model = Model(run, network)
    if is_fresh and init and store is not None:
        imprint(model, store, train, init.info.vocabulary)
    return model, train, list(dev)


def _measure(store: Store | None, train: Sequence[Sample]) -> tuple[float | None, DataSize]:
    """The clips' usual frame rate, and their size at that rate."""
    entries = [] if store is None else [store[sample.id] for sample in train]
    fps = statistics.median_low(rates) if (rates := [entry.fps for entry in entries if entry.fps]) else None
    frames = sum((entry.frames or 0) * (fps / entry.fps if fps and entry.fps else 1) for entry in entries)
    labels = {(sample.gloss, sample.text) for sample in train}
    lone = [sample for sample in train if len(sample.gloss) == 1]
    lone_signs = len(lone) if lone and store is not None and _moving_share(store, lone) > 0.5 else 0
    return fps, DataSize(len(train), sum(len(each.gloss) for each in train), round(frames), len(labels), lone_signs)


def _layout(store: Store | None, init: Run | None, resumed: Run | None) -> Layout | None:
    """Weights that exist already go on reading the points that they were made for."""
    if store is None or (layout := store.layout) is None:
        return None
    earlier = next((run.info.layout for run in (resumed, init) if run), None)
    return earlier if earlier and earlier.points == layout.points else custom_layout(layout.name, layout.parts)


def _moving_share(store: Store, train: Sequence[Sample]) -> float:
    """Of the clips, by an even sample. Held letters, or hands that are centred on the wrist, may not move."""
    moving = []
    for name, clip in read_clips(store, (sample.id for sample in train[:: len(train) // _SAMPLED + 1])):
        with about(f"The clip {name} can't be trained on"):
            moving.append(bool(movement(clip.checked() if isinstance(clip, Poses) else clip).max() >= STILL))
    return statistics.fmean(moving)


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
