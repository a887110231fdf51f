"""From a clip's log-probabilities to its glosses."""

import math
from collections.abc import Mapping, Sequence

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.text import Glosses, counted, split_glosses
from isharah.ctc.labels import Classes, LogProbs, classes_of
from isharah.ctc.likelihood import LabelScorer
from isharah.ctc.search import BEAM, beam_search, greedy_search

_LIST_MARGIN = 10.0  # nats by which the open answer must beat every listed sentence to be preferred


class Decoder:
    """Prefix beam search. Given `sentences`, its answer moves to the likeliest of those, unless none of them fits."""

    def __init__(self, vocabulary: Sequence[str], sentences: Sequence[str] | None = None, beam: int = BEAM) -> None:
        self.vocabulary, self.sentences, self.beam = vocabulary, sentences, beam
        self._listed = [] if sentences is None else _known_labels(sentences, classes_of(vocabulary))
        self._scorer = LabelScorer(self._listed) if self._listed else None

    def __call__(self, log_probs: LogProbs | None) -> Glosses:
        """None stands for a clip with no signing."""
        if log_probs is None or not len(log_probs):
            return ()
        label = self._search(log_probs)
        if self._scorer:
            costs = self._scorer.costs(log_probs)
            if costs.min() <= LabelScorer([label]).costs(log_probs)[0] + _LIST_MARGIN:
                label = self._listed[costs.argmin()]
        return tuple(self.vocabulary[at - 1] for at in label)

    @property
    def signature(self) -> str:
        return "vocabulary:open" if self.sentences is None else f"sentences:{len(set(self.sentences))}"

    def _search(self, log_probs: LogProbs) -> Classes:
        """The beam search needn't run when the greedy label is likelier than all others together."""
        greedy, half = tuple(greedy_search(log_probs)[0]), math.log(2)
        is_certain = -log_probs.max(1).sum() < half or LabelScorer([greedy]).costs(log_probs)[0] < half
        return greedy if is_certain else beam_search(log_probs, self.beam)


def _known_labels(sentences: Sequence[str], classes: Mapping[str, int]) -> list[Classes]:
    listed = dict.fromkeys(filter(None, map(split_glosses, sentences)))
    labels = [tuple(classes[gloss] for gloss in each) for each in listed if classes.keys() >= set(each)]
    unknown_glosses = some(sorted({gloss for each in listed for gloss in each} - classes.keys()))
    if not labels:
        raise InputError(f"The model can recognise none of the listed sentences. It never learnt: {unknown_glosses}.")
    if unknown_glosses:
        left_out = counted(len(listed) - len(labels), "sentence")
        log.warning(f"Left out {left_out} with glosses that the model never learnt: {unknown_glosses}.")
    return labels
