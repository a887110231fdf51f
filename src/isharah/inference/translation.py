"""Writing text for many sentences at once."""

from collections.abc import Sequence

import torch

from isharah.models.base import Source, Translator

_TRANSLATED_AT_ONCE = 128  # sentences


def translate_all(network: Translator, sources: Sequence[Source], has_glosses: bool) -> list[str]:
    """A model that knows glosses and found none writes nothing. Glosses that come again are translated once."""
    keys = [each.glosses if each.states is None else at for at, each in enumerate(sources)]
    distinct = {
        key: each
        for key, each in zip(keys, sources, strict=True)
        if each.glosses or (each.states is not None and not has_glosses)
    }
    order = sorted(distinct, key=lambda key: len(distinct[key].glosses))
    texts: dict[object, str] = {}
    for first in range(0, len(order), _TRANSLATED_AT_ONCE):
        batch = order[first : first + _TRANSLATED_AT_ONCE]
        with torch.inference_mode():
            texts |= dict(zip(batch, network.translate([distinct[key] for key in batch]), strict=True))
    return [texts.get(key, "") for key in keys]
