"""Starting a network from another run's weights."""

from collections.abc import Sequence

import torch

from isharah.core.log import log
from isharah.models.base import Recogniser, Translator


@torch.no_grad()
def carry_over_weights(
    start: Recogniser, start_glosses: Sequence[str], network: Recogniser, glosses: Sequence[str]
) -> None:
    """Copy all the weights, and of those with a row for each gloss or token the rows that both networks have."""
    tables = [(network.class_weights(), ["", *start_glosses], ["", *glosses])]
    if isinstance(start, Translator) and isinstance(network, Translator):
        tables.append((network.token_weights(), start.tokeniser.tokens, network.tokeniser.tokens))
    weights, fresh = start.state_dict(), network.state_dict(keep_vars=True)
    for by_row, before, now in tables:
        known = {name: at for at, name in enumerate(before)}
        rows, start_rows = [at for at, name in enumerate(now) if name in known], [known[n] for n in now if n in known]
        for name in (name for name, weight in fresh.items() if any(weight is each for each in by_row)):
            fresh[name].view(len(now), -1)[rows] = weights[name].view(len(before), -1)[start_rows]
            weights[name] = fresh[name]
    network.load_state_dict(weights)
    shared = len(set(start_glosses) & set(glosses))
    log.info(f"Starting from earlier weights, which know {shared:,} of the {len(glosses):,} glosses.")
