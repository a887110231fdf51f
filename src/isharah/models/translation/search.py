"""Decoding a sentence: beam search, and then minimum Bayes risk (MBR) selection among its candidates."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from isharah.models.tokenisers.words import END

_LENGTH_PENALTY = 1.0  # candidates compete by log-probability over their length to this power
_NGRAM_ORDERS = (2, 4, 6)  # in characters
_RECALL_WEIGHT = 4  # as in chrF


class StepDecoder(Protocol):
    def step(self, tokens: Tensor) -> Tensor:
        """From the last tokens [sentences, beam] to the probabilities of the next, [sentences, beam, ids]."""

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        """Go on with these sentences, and for each the beam entries `parents` [sentences, beam]."""


def beam_search(decoders: Sequence[StepDecoder], max_lengths: Tensor, beam: int) -> list[list[tuple[list[int], float]]]:
    """Each sentence's candidates, with their log-probabilities. The ensemble's probabilities are averaged."""
    rows = torch.arange(len(max_lengths), device=max_lengths.device)  # the sentences that are still being written
    hypotheses = rows.new_full((len(rows), beam, 1), END)
    only_first = F.pad(torch.zeros(1, device=rows.device), (0, beam - 1), value=-math.inf)
    scores = only_first.expand(len(rows), -1)
    lengths, ended = torch.zeros_like(scores), torch.zeros_like(scores, dtype=torch.bool)
    finished = {}
    while len(rows):
        probabilities = torch.stack([decoder.step(hypotheses[..., -1]) for decoder in decoders]).mean(0)
        top, tokens = F.pad(probabilities, (0, max(0, beam - probabilities.shape[2]))).topk(beam, sorted=False)
        # A hypothesis that has ended has one continuation, which costs nothing.
        totals = scores[..., None] + torch.where(ended[..., None], only_first, top.log())
        lengths = lengths + ~ended
        means, chosen = (totals / lengths[..., None] ** _LENGTH_PENALTY).flatten(1).topk(beam)
        parents, token = chosen // beam, tokens.masked_fill(ended[..., None], END).flatten(1).gather(1, chosen)
        token = token.masked_fill(means == -math.inf, END)
        hypotheses = torch.cat([hypotheses.take_along_dim(parents[..., None], 1), token[..., None]], 2)
        scores, lengths, ended = totals.flatten(1).gather(1, chosen), lengths.gather(1, parents), token == END
        done = ended.all(1) | (hypotheses.shape[2] > max_lengths[rows])
        for row, ids, own in zip(rows[done].tolist(), hypotheses[done].tolist(), scores[done].tolist(), strict=True):
            finished[row] = [each for each in zip(ids, own, strict=True) if each[1] > -math.inf]
        active = (~done).nonzero()[:, 0]
        rows, hypotheses, scores, lengths, ended = (each[active] for each in (rows, hypotheses, scores, lengths, ended))
        for decoder in decoders:
            decoder.reorder(active, parents[active])
    return [finished[row] for row in range(len(max_lengths))]


def minimum_bayes_risk(candidates: Sequence[tuple[str, float]], sharpness: float) -> str:
    """The text whose character n-grams best match those expected, weighting each by exp(sharpness x its score).

    Where a model is unsure, the likeliest sentence is often a short or odd one, and this is not.
    """
    ngrams = [{text[at : at + n] for n in _NGRAM_ORDERS for at in range(len(text) - n + 1)} for text, _ in candidates]
    best = max(score for _, score in candidates)
    weights = [math.exp(sharpness * (score - best)) for _, score in candidates]
    expected: Counter[str] = Counter()
    for own, weight in zip(ngrams, weights, strict=True):
        expected.update(dict.fromkeys(own, weight / sum(weights)))
    size = expected.total()
    gains = [sum(map(expected.__getitem__, own)) / (_RECALL_WEIGHT * size + len(own) + 1e-9) for own in ngrams]
    return candidates[gains.index(max(gains))][0]
