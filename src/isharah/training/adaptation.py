"""Fitting a trained `pose` network to new signers from a few clips, without the data that trained it."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np
import torch
from msgspec.structs import replace

from isharah.core.errors import InputError
from isharah.core.log import track
from isharah.core.records import Sample
from isharah.ctc.likelihood import LabelScorer
from isharah.datasets.stores import Store, read_clips
from isharah.inference.model import Model
from isharah.models.settings import Stage
from isharah.training.batches import Batch, Batches, batches_for
from isharah.training.learner import Learner

_SETTINGS = {
    "optimiser": "muon",
    "learning_rate": 5e-4,
    "schedule": "linear",
    "weight_decay": 0,
    "batch_clips": 10,
    "accumulate": 1,
    "splice": 0,
}
_UPDATES_A_CLIP, _MOST_UPDATES = 5, 150
_TRUSTED = (0.35, 0.5, 0.7)  # for each round of self-training, the share of unlabelled clips that it learns from
_KEPT = 0.7  # of the change to the weights. Going part of the way keeps most of the gain, and forgets less


def adapt_network(model: Model, store: Store, samples: Sequence[Sample], seed: int) -> None:
    """Fine-tune all but the classifier, so that the glosses which the clips lack keep their weights."""
    network = model.network
    labelled, unlabelled = ([each for each in samples if bool(each.gloss) == side] for side in (True, False))
    before = [weight.detach().clone() for weight in network.parameters()]
    for weight in network.class_weights():
        weight.requires_grad_(False)
    torch.manual_seed(seed)
    for number, share in enumerate(_TRUSTED if unlabelled else [0], 1):
        if not (used := labelled + _pseudo_labelled(model, store, unlabelled, share)):
            raise InputError(
                f"{model.run.path} reads no signs in the clips, so it can't learn from them without labels."
            )
        batches = batches_for(Stage(changes=_SETTINGS), store, used, model)
        learner = Learner(network, batches.settings, batches.augment)
        updates = min(_UPDATES_A_CLIP * len(used), _MOST_UPDATES) // (2 if unlabelled else 1)
        task = f"Adapting, round {number} of {len(_TRUSTED)}" if unlabelled else "Adapting"
        for done, batch in enumerate(track(islice(_endless(batches, seed + number), updates), updates, task)):
            learner.learn([batch], done / updates)
    with torch.no_grad():
        for weight, old in zip(network.parameters(), before, strict=True):
            weight.lerp_(old, 1 - _KEPT)
    network.eval().requires_grad_(True)


def _pseudo_labelled(model: Model, store: Store, samples: Sequence[Sample], share: float) -> list[Sample]:
    """That share of the clips, labelled as the model reads them.

    They are chosen by the likelihood of the whole label. Each gloss's confidence would favour labels that lack a gloss.
    """
    model.network.eval()
    read = []
    for sample, own in zip(samples, model.forward.run(read_clips(store, (each.id for each in samples))), strict=True):
        if (glosses := model.glosses(own)) and own.log_probs is not None:
            cost = LabelScorer([[model.classes[gloss] for gloss in glosses]]).costs(own.log_probs)[0]
            read.append((cost / len(glosses), replace(sample, gloss=glosses, times=())))
    return [sample for _, sample in sorted(read, key=lambda each: each[0])[: math.ceil(share * len(read))]]


def _endless(batches: Batches, seed: int) -> Iterator[Batch]:
    for epoch in count():
        for at, examples in enumerate(batches.plan(seed, epoch)):
            yield batches.load(examples, np.random.default_rng([seed, epoch, at + 1]))
