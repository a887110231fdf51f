"""Choosing a sentence: beam search, and then the candidate that agrees most with the others."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from isharah.models.tokenisers.words import END

_LENGTH_POWER = 1.0  # candidates compete by log-probability over their length to this power
_GRAMS = (2, 4, 6)  # letters
_RECALL_WEIGHT = 4  # as in chrF


class StepDecoder(Protocol):
    def step(self, pieces: Tensor) -> Tensor:
        """From the last pieces [sentences, beam] to the chances of the next, [sentences, beam, ids]."""

    def keep(self, sentences: Tensor, parents: Tensor) -> None:
        """Go on with these sentences, and for each the beam entries `parents` [sentences, beam]."""


def beam_search(decoders: Sequence[StepDecoder], limits: Tensor, beam: int) -> list[list[tuple[list[int], float]]]:
    """Each sentence's candidates, with their log-probabilities. The decoders' chances are averaged."""
    rows = torch.arange(len(limits), device=limits.device)  # the sentences that are still being written
    written = rows.new_full((len(rows), beam, 1), END)
    only_first = F.pad(torch.zeros(1, device=rows.device), (0, beam - 1), value=-math.inf)
    scores = only_first.expand(len(rows), -1)
    lengths, ended = torch.zeros_like(scores), torch.zeros_like(scores, dtype=torch.bool)
    found = {}
    while len(rows):
        chances = torch.stack([decoder.step(written[..., -1]) for decoder in decoders]).mean(0)
        likeliest, pieces = F.pad(chances, (0, max(0, beam - chances.shape[2]))).topk(beam, sorted=False)
        totals = scores[..., None] + torch.where(ended[..., None], only_first, likeliest.log())  # one free way on
        lengths = lengths + ~ended
        means, chosen = (totals / lengths[..., None] ** _LENGTH_POWER).flatten(1).topk(beam)
        parents, piece = chosen // beam, pieces.masked_fill(ended[..., None], END).flatten(1).gather(1, chosen)
        piece = piece.masked_fill(means == -math.inf, END)
        written = torch.cat([written.take_along_dim(parents[..., None], 1), piece[..., None]], 2)
        scores, lengths, ended = totals.flatten(1).gather(1, chosen), lengths.gather(1, parents), piece == END
        done = ended.all(1) | (written.shape[2] > limits[rows])
        for row, ids, own in zip(rows[done].tolist(), written[done].tolist(), scores[done].tolist(), strict=True):
            found[row] = [each for each in zip(ids, own, strict=True) if each[1] > -math.inf]
        going = (~done).nonzero()[:, 0]
        rows, written, scores, lengths, ended = (each[going] for each in (rows, written, scores, lengths, ended))
        for decoder in decoders:
            decoder.keep(going, parents[going])
    return [found[row] for row in range(len(limits))]


def minimum_bayes_risk(candidates: Sequence[tuple[str, float]], sharpness: float) -> str:
    """The text whose runs of letters best match those expected, if each is right by exp(sharpness x its score).

    Where a model is unsure, the likeliest sentence is often a short or odd one, and this is not.
    """
    grams = [{text[at : at + n] for n in _GRAMS for at in range(len(text) - n + 1)} for text, _ in candidates]
    best = max(score for _, score in candidates)
    weights = [math.exp(sharpness * (score - best)) for _, score in candidates]
    expected: Counter[str] = Counter()
    for own, weight in zip(grams, weights, strict=True):
        expected.update(dict.fromkeys(own, weight / sum(weights)))
    size = expected.total()
    gains = [sum(map(expected.__getitem__, own)) / (_RECALL_WEIGHT * size + len(own) + 1e-9) for own in grams]
    return candidates[gains.index(max(gains))][0]
