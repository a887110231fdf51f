"""From a request to a run folder and a network that are ready to train, be the run new or resumed."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch
import xxhash

from isharah import __version__
from isharah.core.errors import InputError, some
from isharah.core.files import refuse_overwrite
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import steps_needed
from isharah.datasets.dataset import Dataset, Store
from isharah.inference.hardware import without_weights
from isharah.inference.inputs import choose_frames, inputs_for
from isharah.inference.model import Model
from isharah.inference.movement import STILL, movement
from isharah.inference.run import CONTENTS, MARKER, Recipe, Run, RunInfo, Seen
from isharah.models import ISHARAH_2000, find_preset
from isharah.models.recogniser import Recogniser, Sentence
from isharah.models.settings import DataSize, Settings
from isharah.models.translator import PIECE_ROWS, Translator
from isharah.training.examples import keep, stored_clips, with_classes
from isharah.training.seen import data_digest, seen_by, with_clips

_SAMPLED = 24  # clips


@dataclass(frozen=True)
class Request:
    """What a user asks of a training, apart from the data."""

    model: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    minutes: float | None = None
    seed: int = 0
    init: Run | None = None

    def settings(self, size: DataSize = ISHARAH_2000) -> Settings:
        sized, init = find_preset(self.model).settings(size), self.init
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
    store: Store,
    train: Sequence[Sample],
    dev: Sequence[Sample],
    force: bool,
) -> tuple[Model, list[Sample], list[Sample]]:
    """Returns the model as training starts from it, and the samples of `train` and `dev` that it can take."""
    layout, init = store.layout, request.init
    if init and init.info.layout and layout and init.info.layout.points != layout.points:
        raise InputError(f"{init.path} reads the layout {init.info.layout}, but {dataset.path} has {layout}.")
    entries = [store[sample.id] for sample in train]
    fps = statistics.median_low(rates) if (rates := [entry.fps for entry in entries if entry.fps]) else None
    frames = sum((entry.frames or 0) * (fps / entry.fps if fps and entry.fps else 1) for entry in entries)
    train, has_glosses = with_classes(train, request.settings())
    labels = {(sample.gloss, sample.text) for sample in train}
    settings = request.settings(
        DataSize(len(train), sum(len(each.gloss) for each in train), round(frames), len(labels))
    )
    preset = find_preset(request.model)
    if not settings.reads_glosses:
        with without_weights(settings):
            outline = preset.network(settings, ["A"], layout)
        train, dev = _of_usable_length(outline, settings, fps, store, train, dev)

    start = init.load_network() if init else None
    recipe = Recipe(
        model=request.model,
        settings=msgspec.to_builtins(settings),
        minutes=request.minutes,
        seed=request.seed,
        data=data_digest(store, train, dev, bool(preset.language)),
        init=xxhash.xxh3_128_hexdigest(init.weights_file.read_bytes()) if init else None,
    )
    run = _resumable(path, recipe) if (path / MARKER).exists() and not force else None
    vocabulary = sorted({gloss for sample in train for gloss in sample.gloss})
    info = RunInfo(
        recipe=recipe,
        vocabulary=vocabulary,
        layout=layout,
        fps=fps,
        version=__version__,
        has_glosses=has_glosses,
        signs_move=run.info.signs_move if run else not settings.reads_glosses and _signs_move(store, train),
    )
    language = run.language() if run else None
    if run is None:
        refuse_overwrite(path, force, holding=CONTENTS)
        if preset.language:
            sentences = [Sentence(sample.gloss, str(sample.text)) for sample in train]
            language = preset.language.learn(sentences, settings, dataset.language)

    torch.manual_seed(request.seed)
    network = info.build(language)
    if run is None or not (run.info.outcome or run.checkpoint_file.exists()):
        _carry_over(start, init.info, network, info) if init and start else network.load_pretrained()
    if run is None:
        earlier = seen_by(init, dataset) if init else Seen(set(), set(), complete=True)
        seen = with_clips(earlier, dataset, train, dev, settings)
        seen.sentences.update(sample.gloss for sample in train)
        seen.translations.update((sample.gloss, str(sample.text)) for sample in train if language)
        run = Run.create(path, info, seen, language)
    return Model(run, network), train, list(dev)


def _of_usable_length(
    network: Recogniser,
    settings: Settings,
    fps: float | None,
    store: Store,
    train: Sequence[Sample],
    dev: Sequence[Sample],
) -> tuple[list[Sample], list[Sample]]:
    inputs = inputs_for(network, settings, fps, store.layout)

    def length(sample: Sample) -> int:
        return len(choose_frames(store[sample.id].frames or 0, inputs.stride(store[sample.id].fps)))

    def fits(sample: Sample) -> bool:
        return length(sample) < inputs.max_frames

    too_long = f"are over {inputs.max_frames * settings.frame_step:,} frames long"
    train = keep(
        train, lambda each: network.steps(length(each)) >= steps_needed(each.gloss), "are too short for their labels"
    )
    return keep(train, fits, too_long), keep(dev, fits, too_long, "dev")


def _signs_move(store: Store, train: Sequence[Sample]) -> bool:
    """By an even sample. Held letters, or hands that are centred on the wrist, may not."""
    clips = stored_clips(store, (sample.id for sample in train[:: len(train) // _SAMPLED + 1]))
    return statistics.mean(bool(movement(clip).max() >= STILL) for _, clip in clips) > 0.9


def _resumable(path: Path, new: Recipe) -> Run:
    run = Run(path)
    old = msgspec.structs.replace(run.info.recipe, settings=msgspec.to_builtins(run.info.settings))
    before, now = ({**msgspec.structs.asdict(recipe), **recipe.settings} for recipe in (old, new))
    keys = [key for key in now if key != "settings" and before.get(key) != now[key]]
    if old.model != new.model:
        differences = [f"model ({old.model}, not {new.model})"]
    elif opaque := [name for key, name in (("data", "data"), ("init", "starting weights")) if key in keys]:
        differences = opaque
    else:
        differences = [f"{key} ({before.get(key)}, not {now[key]})" for key in keys]
    if differences:
        raise InputError(
            f"{path} was started with other {some(differences)}, so it can't resume. "
            "Choose another folder, or start again with --force."
        )
    return run


@torch.no_grad()
def _carry_over(start: Recogniser, start_info: RunInfo, network: Recogniser, info: RunInfo) -> None:
    """Copy all the weights, and of those with a row for each gloss or piece of text the rows that both runs have."""
    tables = {"classifier": (["", *start_info.vocabulary], ["", *info.vocabulary])}
    if isinstance(start, Translator) and isinstance(network, Translator):
        tables[PIECE_ROWS] = start.language.pieces, network.language.pieces
    weights, fresh = start.state_dict(), network.state_dict()
    for pattern, (before, now) in tables.items():
        known = {name: at for at, name in enumerate(before)}
        rows, start_rows = [at for at, name in enumerate(now) if name in known], [known[n] for n in now if n in known]
        for name in filter(re.compile(pattern).search, fresh):
            fresh[name].view(len(now), -1)[rows] = weights[name].view(len(before), -1)[start_rows]
            weights[name] = fresh[name]
    network.load_state_dict(weights)
    shared = len(set(start_info.vocabulary) & set(info.vocabulary))
    log.info(f"Starting from earlier weights, which know {shared:,} of the {len(info.vocabulary):,} glosses.")
