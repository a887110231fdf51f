"""From log-probabilities to the likeliest label."""

from collections import defaultdict

import numpy as np

from isharah.ctc.labels import BLANK, Classes, LogProbs

BEAM = 10
_UNLIKELY = 1e-3  # a gloss less likely than this starts no prefix, and a prefix this far behind the best is dropped


def greedy_search(log_probs: LogProbs) -> tuple[list[int], list[int]]:
    """Greedy decoding of [steps, classes]: the glosses, and the step at which each starts."""
    best = log_probs.argmax(1)
    starts = np.flatnonzero((best != BLANK) & (best != np.concatenate([[BLANK], best])[:-1]))
    return best[starts].tolist(), starts.tolist()


def beam_search(log_probs: LogProbs, beam: int = BEAM, floor: float = _UNLIKELY) -> Classes:
    """CTC prefix beam search over [steps, classes]. A gloss repeated across a blank stays repeated."""
    # A prefix is known by a number, so that extending one costs the same however long it is.
    numbers: dict[tuple[int, int], int] = {(-1, BLANK): 0}  # by the prefix before it and its last gloss
    # For each prefix in the beam, the probability of its paths that end in a blank, and in its last gloss.
    prefixes: dict[tuple[int, int], list[float]] = {(-1, BLANK): [1.0, 0.0]}
    probs = np.exp(log_probs, dtype=np.float64)
    is_blank = probs[:, BLANK] > 1 - floor  # after one such step, more change nothing
    for step in probs[~(is_blank & np.r_[False, is_blank[:-1]])]:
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
