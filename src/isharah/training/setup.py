"""From a request to a run folder and a network that are ready to train, be the run new or resumed."""

import statistics
from collections.abc import Mapping, Sequence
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
from isharah.datasets.dataset import Dataset
from isharah.inference.inputs import choose_frames, frame_stride
from isharah.inference.model import MAX_FRAMES, Model
from isharah.inference.run import MARKER, Recipe, Run, RunInfo, Seen
from isharah.models import find_preset
from isharah.models.recogniser import Recogniser
from isharah.models.settings import DataSize, Settings
from isharah.training.examples import keep


def prepare_run(
    path: Path,
    dataset: Dataset,
    train: Sequence[Sample],
    dev: Sequence[Sample],
    *,
    model: str,
    changes: Mapping[str, Any],
    minutes: float | None,
    seed: int,
    init: Run | None,
    force: bool,
) -> tuple[Model, list[Sample]]:
    """Returns the untrained model, and the samples of `train` that it can learn from."""
    layout, entries = dataset.keypoints.layout, [dataset.keypoints[sample.id] for sample in train]
    assert layout is not None
    if init and model != init.info.recipe.model:
        raise InputError(f"{init.path} is a '{init.info.recipe.model}' model, so it can't start a '{model}'.")
    if init and init.info.layout.points != layout.points:
        raise InputError(f"{init.path} reads the layout {init.info.layout}, but {dataset.path} has {layout}.")

    rates = [entry.fps for entry in entries if entry.fps]
    fps = statistics.median_low(rates) if rates else None
    frames = sum(entry.frames / frame_stride(entry.fps, fps, 1) for entry in entries)
    size = DataSize(len(train), sum(len(sample.gloss) for sample in train), round(frames))
    settings = _settings(find_preset(model).settings(size), changes, init)
    steps = find_preset(model).build(settings, 2, layout).steps

    def length(sample: Sample) -> int:
        entry = dataset.keypoints[sample.id]
        return len(choose_frames(entry.frames, frame_stride(entry.fps, fps, settings.frame_step)))

    train = keep(train, lambda each: steps(length(each)) >= steps_needed(each.gloss), "are too short for their labels")
    train = keep(
        train,
        lambda each: length(each) <= MAX_FRAMES,
        f"are over {MAX_FRAMES * settings.frame_step:,} frames",
    )

    described = [
        [(dataset.keypoints[each.id].digest, dataset.keypoints[each.id].fps, each.gloss) for each in part]
        for part in (train, dev)
    ]
    recipe = Recipe(
        model=model,
        settings=msgspec.json.decode(msgspec.json.encode(settings)),
        minutes=minutes,
        seed=seed,
        data=xxhash.xxh3_128_hexdigest(msgspec.json.encode([layout.points, described])),
        init=None,
    )
    start = init.load_network() if init else None
    if init:
        recipe = msgspec.structs.replace(recipe, init=xxhash.xxh3_128_hexdigest(init.weights_file.read_bytes()))
    vocabulary = sorted({gloss for sample in train for gloss in sample.gloss})
    info = RunInfo(recipe=recipe, vocabulary=vocabulary, layout=layout, fps=fps, version=__version__)

    if (path / MARKER).exists() and not force:
        run = Run(path)
        if differences := _differences(run.info.recipe, recipe):
            raise InputError(
                f"{path} was started with other {some(differences)}, so it can't resume. "
                "Choose another folder, or start again with --force."
            )
    else:
        refuse_overwrite(path, force, marker=MARKER)
        earlier = init.seen() if init else Seen(set(), set())
        digests = {digest for sample in train for digest in dataset.digests(sample)}
        run = Run.create(
            path, info, Seen(earlier.digests | digests, earlier.sentences | {each.gloss for each in train})
        )

    torch.manual_seed(seed)
    network = info.build()
    if init and start:
        _carry_over(start, init.info, network, info)
    return Model(run, network), train


def _settings(sized: Settings, changes: Mapping[str, Any], init: Run | None) -> Settings:
    kept = {key: getattr(init.info.settings, key) for key in sized.ARCHITECTURE} if init else {}
    settings = sized.with_changes({**kept, **changes})
    if changed := [key for key, value in kept.items() if getattr(settings, key) != value]:
        raise InputError(f"--init keeps the shape of the network, so {some(changed)} can't be changed.")
    return settings


def _differences(old: Recipe, new: Recipe) -> list[str]:
    before, now = ({**msgspec.structs.asdict(recipe), **recipe.settings} for recipe in (old, new))
    if old.model != new.model:
        return [f"model ({old.model}, not {new.model})"]
    if opaque := [key for key in ("data", "init") if before[key] != now[key]]:
        return [{"data": "data", "init": "starting weights"}[key] for key in opaque]
    keys = [key for key in now if key != "settings" and before.get(key) != now[key]]
    return [f"{key} ({before.get(key)}, not {now[key]})" for key in keys]


@torch.no_grad()
def _carry_over(start: Recogniser, start_info: RunInfo, network: Recogniser, info: RunInfo) -> None:
    """Copy all the weights, and of the classifier the rows of the glosses that both vocabularies have."""
    known = start_info.classes
    pairs = [(0, 0), *((at, known[gloss]) for gloss, at in info.classes.items() if gloss in known)]
    rows, start_rows = (list(side) for side in zip(*pairs, strict=True))
    weights = start.state_dict()
    for name, fresh in network.classifier.state_dict(prefix="classifier.").items():
        fresh[rows] = weights[name][start_rows]
        weights[name] = fresh
    network.load_state_dict(weights)
    log.info(f"Starting from earlier weights, which know {len(rows) - 1:,} of the {len(info.vocabulary):,} glosses.")
