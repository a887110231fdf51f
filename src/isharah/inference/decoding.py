"""From a network's scores to a sequence of classes, and from those to text."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.text import counted, split_glosses
from isharah.models.recogniser import BLANK, Labels, ctc
from isharah.models.translator import Source, Translator

Classes = tuple[int, ...]

BEAM = 10
_UNLIKELY = 1e-3  # a gloss less likely than this starts no prefix, and a prefix this far behind the best is dropped
_LIST_MARGIN = 10.0  # nats by which the open answer must beat every listed sentence to be preferred
_TRANSLATED_AT_ONCE = 128  # sentences


def best_path(log_probs: NDArray[np.float32]) -> tuple[list[int], list[int]]:
    """Greedy decoding of [steps, classes]: the glosses, and the step at which each starts."""
    best = log_probs.argmax(1)
    starts = np.flatnonzero((best != BLANK) & (best != np.concatenate([[BLANK], best])[:-1]))
    return best[starts].tolist(), starts.tolist()


def likeliest(log_probs: Tensor) -> Classes:
    """The beam search's answer. It needn't run when the greedy one is likelier than all others together."""
    greedy = tuple(best_path(log_probs.numpy())[0])
    is_certain = _costs(log_probs, _as_labels([greedy])).item() < math.log(2)
    return greedy if is_certain else beam_search(log_probs.numpy())


def beam_search(log_probs: NDArray[np.float32], beam: int = BEAM, floor: float = _UNLIKELY) -> Classes:
    """CTC prefix beam search over [steps, classes]. A gloss repeated across a blank stays repeated."""
    # A prefix is known by a number, so that extending one costs the same however long it is.
    numbers: dict[tuple[int, int], int] = {(-1, BLANK): 0}  # by the prefix before it and its last gloss
    # For each prefix in the beam, the probability of its paths that end in a blank, and in its last gloss.
    prefixes: dict[tuple[int, int], list[float]] = {(-1, BLANK): [1.0, 0.0]}
    chances = np.exp(log_probs, dtype=np.float64)
    is_blank = chances[:, BLANK] > 1 - floor  # after one such step, more change nothing
    for step in chances[~(is_blank & np.r_[False, is_blank[:-1]])]:
        likely = np.flatnonzero(step >= min(floor, step.max()))
        if len(likely) > beam:
            likely = likely[np.argpartition(step[likely], -beam)[-beam:]]
        glosses = [(gloss, step.item(gloss)) for gloss in likely.tolist() if gloss != BLANK]
        grown: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0, 0.0])
        for prefix, (in_blank, in_gloss) in prefixes.items():
            number, last, same = numbers.setdefault(prefix, len(numbers)), prefix[1], grown[prefix]
            same[0] += (in_blank + in_gloss) * step.item(BLANK)
            same[1] += in_gloss * step.item(last)
            for gloss, probability in glosses:
                grown[number, gloss][1] += (in_blank if gloss == last else in_blank + in_gloss) * probability
        best = sorted(grown.items(), key=lambda item: -item[1][0] - item[1][1])[:beam]
        scale = sum(best[0][1])  # keeps long clips from underflowing
        alive = (entry for entry in best if sum(entry[1]) >= floor * scale)
        prefixes = {prefix: [in_blank / scale, in_gloss / scale] for prefix, (in_blank, in_gloss) in alive}
    by_number, (number, gloss), classes = list(numbers), next(iter(prefixes)), []
    while gloss != BLANK:
        classes.append(gloss)
        number, gloss = by_number[number]
    return tuple(classes[::-1])


class SentenceList:
    """Moves an open answer to the likeliest of a fixed list of sentences, unless none of them fits."""

    def __init__(self, sentences: Sequence[str], classes: Mapping[str, int]) -> None:
        listed = dict.fromkeys(filter(None, map(split_glosses, sentences)))
        self.sentences = [tuple(classes[gloss] for gloss in each) for each in listed if classes.keys() >= set(each)]
        strangers = some(sorted({gloss for each in listed for gloss in each} - classes.keys()))
        if not self.sentences:
            raise InputError(f"The model can recognise none of the listed sentences. It never learnt: {strangers}.")
        if strangers:
            left_out = counted(len(listed) - len(self.sentences), "sentence")
            log.warning(f"Left out {left_out} with glosses that the model never learnt: {strangers}.")
        self._labels = _as_labels(self.sentences)

    def choose(self, log_probs: Tensor, open_answer: Classes) -> Classes:
        costs = _costs(log_probs, self._labels)
        best = int(costs.argmin())
        fits = costs[best] <= _costs(log_probs, _as_labels([open_answer]))[0] + _LIST_MARGIN
        return self.sentences[best] if fits else open_answer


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


def _as_labels(sentences: Sequence[Classes]) -> Labels:
    classes = torch.tensor([gloss for sentence in sentences for gloss in sentence], dtype=torch.long)
    return Labels(classes, [len(sentence) for sentence in sentences])


def _costs(log_probs: Tensor, labels: Labels) -> Tensor:
    count = len(labels.lengths)
    return ctc(log_probs.expand(count, -1, -1), torch.full((count,), len(log_probs)), labels)
