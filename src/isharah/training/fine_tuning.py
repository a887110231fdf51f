"""Starting a network from another run's weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional as F

from isharah.core.errors import InputError, some
from isharah.core.keypoints import Layout
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.ctc.labels import BLANK
from isharah.datasets.dataset import Dataset
from isharah.datasets.stores import Store, read_clips
from isharah.inference.model import Model
from isharah.models.base import Recogniser, Translator
from isharah.models.keypoints.pose import PoseRecogniser
from isharah.runs.folder import Run

_IMPRINTED_TAKES = 10  # of a gloss, at most


def check_layout(init: Run, start: Recogniser, dataset: Dataset, layout: Layout) -> None:
    """Refuse keypoints that the weights of `start`, which is the network of `init`, can't be carried over to."""

    def hands(each: Layout) -> list[list[str]]:
        return [[each.points[at][1] for at in each.indices(hand)] for hand in each.hands]

    if (before := init.info.layout) is None or before.points == layout.points:
        return
    fact = f"{init.path} reads the layout {before}, but {dataset.path} has {layout}"
    if not start.changes_layout:
        raise InputError(f"{fact}. A '{init.info.recipe.model}' model can't change its layout; 'pose' can.")
    if hands(before) != hands(layout) or len(layout.hands) > 2 or len(set(map(len, hands(layout)))) != 1:
        raise InputError(f"{fact}. Weights carry over only between layouts whose hands have the same points.")


def vocabulary_for(samples: Sequence[Sample], init: Run | None, resumed: Run | None) -> list[str]:
    """The samples' glosses or, if the run to resume or to start from knows them all, all that it knows."""
    glosses = {gloss for sample in samples for gloss in sample.gloss}
    earlier = resumed or init
    return (
        earlier.info.vocabulary if earlier and glosses and glosses <= set(earlier.info.vocabulary) else sorted(glosses)
    )


def report_vocabulary(init: Run, glosses: Sequence[str]) -> None:
    known, dropped = init.info.vocabulary, sorted(set(init.info.vocabulary) - set(glosses))
    log.info(
        f"Starting from earlier weights, which know {len(known) - len(dropped):,} of the {len(glosses):,} glosses."
    )
    if dropped and init.info.has_glosses:
        log.warning(
            f"The new run drops {len(dropped):,} of the {len(known):,} glosses of {init.path}, which the training "
            f"clips lack: {some(dropped)}. To keep them, train on their clips too."
        )


@torch.no_grad()
def carry_over_weights(
    start: Recogniser, start_glosses: Sequence[str], network: Recogniser, glosses: Sequence[str]
) -> None:
    """Copy all the weights, and of those with a row for each gloss or token the rows that both networks have."""
    tables = [(network.class_weights(), ["", *start_glosses], ["", *glosses])]
    if isinstance(start, Translator) and isinstance(network, Translator):
        tables.append((network.token_weights(), start.tokeniser.tokens, network.tokeniser.tokens))
    weights, fresh = network.weights_from(start), network.state_dict(keep_vars=True)
    for by_row, before, now in tables:
        known = {name: at for at, name in enumerate(before)}
        rows, start_rows = [at for at, name in enumerate(now) if name in known], [known[n] for n in now if n in known]
        for name in (name for name, weight in fresh.items() if any(weight is each for each in by_row)):
            fresh[name].view(len(now), -1)[rows] = weights[name].view(len(before), -1)[start_rows]
            weights[name] = fresh[name]
    network.load_state_dict(weights)


@torch.no_grad()
def imprint(model: Model, store: Store, samples: Sequence[Sample], known: Sequence[str]) -> None:
    """Start each new gloss that has clips of its own at their mean state, centred: weight imprinting.

    Random class weights would send large, meaningless gradients through what the network has learnt.
    """
    network, new = model.network.eval(), set(model.vocabulary) - set(known)
    takes: dict[str, list[str]] = {}
    for sample in samples:
        if len(sample.gloss) == 1 and sample.gloss[0] in new:
            takes.setdefault(sample.gloss[0], []).append(sample.id)
    if len(takes) < 2 or not isinstance(network, PoseRecogniser):
        return
    chosen = {name: at for at, names in enumerate(takes.values()) for name in names[:_IMPRINTED_TAKES]}
    sums = torch.zeros(len(takes), network.settings.width)
    for at, each in zip(chosen.values(), model.forward.run_once(read_clips(store, chosen)), strict=True):
        if each.log_probs is not None and each.states is not None:
            sums[at] += F.normalize(torch.from_numpy(-np.expm1(each.log_probs[:, BLANK])) @ each.states.cpu(), dim=0)
    means, rows, weight = F.normalize(sums), [model.classes[gloss] for gloss in takes], network.classifier.weight
    weight[rows] = F.normalize(means - means.mean(0)).to(weight) * weight[rows].norm(dim=1, keepdim=True)
