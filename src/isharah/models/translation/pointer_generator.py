"""A pointer-generator Transformer: it generates each token from its vocabulary, or copies a gloss."""

import math
import zlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Annotated, NamedTuple

import msgspec
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from isharah.core.records import Sentence
from isharah.models.base import Source, length_mask
from isharah.models.parts.transformer import DecoderLayer, EncoderLayer, KeysAndValues, dropout, sinusoids
from isharah.models.tokenisers.words import END, UNKNOWN, WordTokeniser, detokenise, stems_of, tokenise
from isharah.models.translation.search import beam_search, minimum_bayes_risk

Width = Annotated[int, msgspec.Meta(ge=32, le=4096, multiple_of=32)]

_NGRAMS, _BUCKETS = 8, 2_048  # character n-grams to a token, and the rows that they are hashed into
_LABEL_SMOOTHING = 0.1
_COVERAGE_PENALTY = 3  # its initial size, on attending to a gloss that is already copied
_TOKEN_DROPOUT = 0.1  # the share of the previous tokens that training replaces by UNKNOWN


class _Memory(NamedTuple):
    """Encoded sources. A gloss that the vocabulary lacks has the id after it plus the gloss's first position."""

    ids: Tensor  # [sentences, glosses + 1]
    embedded: Tensor  # [sentences, glosses + 1, width]
    keys: Tensor  # likewise, for the copy attention
    padding_mask: Tensor  # [sentences, glosses + 1 + states]
    layers: list[KeysAndValues]

    def select(self, rows: Tensor) -> "_Memory":
        layers = [layer[:, rows] for layer in self.layers]
        return _Memory(self.ids[rows], self.embedded[rows], self.keys[rows], self.padding_mask[rows], layers)


class PointerGenerator(nn.Module):
    ngrams: Tensor  # [tokens, _NGRAMS]

    def __init__(
        self, tokeniser: WordTokeniser, width: int, depth: int, dropout_rate: float, state_width: int | None = None
    ) -> None:
        super().__init__()
        self.tokeniser, self.width, self.dropout_rate = tokeniser, width, dropout_rate
        # Saved weights fix these names: `pieces` embeds tokens, `letters` embeds hashed character n-grams,
        # `copying` is the copy gate, `lexicon` is the lexical model, and `repeat` scales the coverage penalty.
        self.pieces = nn.Parameter(torch.randn(len(tokeniser.tokens), width) * 0.5 / math.sqrt(width))
        self.pieces_bias = nn.Parameter(torch.zeros(len(tokeniser.tokens)))
        self.letters = nn.Parameter(torch.randn(_BUCKETS, width) / math.sqrt(width))
        self.register_buffer("ngrams", torch.tensor(list(map(_hashed_ngrams, tokeniser.tokens))), persistent=False)
        self.states = nn.Linear(state_width, width) if state_width else None
        self.encoder = nn.ModuleList(EncoderLayer(width, dropout_rate) for _ in range(depth))
        self.decoder = nn.ModuleList(DecoderLayer(width, dropout_rate) for _ in range(depth))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.pointer, self.copying, self.lexicon = (nn.Linear(width, size) for size in (width, 1, width))
        self.repeat = nn.Parameter(torch.ones(()))
        self._tokenise = cache(lambda glosses, text: tokenise(text, glosses, tokeniser.common))

    def token_weights(self) -> list[Tensor]:
        return [self.pieces, self.pieces_bias]

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for part in (self.encoder, self.decoder) for weight in part.parameters() if weight.ndim == 2]

    def loss(self, sources: Sequence[Source], sentences: Sequence[Sentence], unknown_rate: float = 0) -> Tensor:
        """The mean loss of a sentence. Each copied gloss is shown as unknown with probability `unknown_rate`."""
        tokenised = [self._tokenise(each.glosses, each.text) for each in sentences]
        stems = [stems_of(source.glosses) for source in sources]
        draws = torch.rand(len(stems), max(map(len, stems))).tolist()
        as_unknown = [
            {each for each, draw in zip(own, row, strict=False) if draw < unknown_rate and each in tokens}
            for own, tokens, row in zip(stems, tokenised, draws, strict=True)
        ]
        embedding = self._embedding()
        memory = self._encode(embedding, sources, stems, as_unknown)
        targets = self._padded([[*self._ids(*each), END] for each in zip(tokenised, stems, as_unknown, strict=True)])
        padding_mask = length_mask(targets.new_tensor([len(tokens) + 1 for tokens in tokenised]), targets.shape[1])
        previous = F.pad(
            targets[:, :-1].masked_fill(torch.rand_like(targets[:, 1:].float()) < _TOKEN_DROPOUT, UNKNOWN), (1, 0)
        )
        x = self._decode(embedding, previous, memory, 0, [None] * len(self.decoder))[0]

        x, copy_logits = self._logits(x, memory, (targets[:, None] + 1).expand(-1, x.shape[1], -1).tril(-1) - 1)
        logits = F.linear(x[padding_mask], embedding, self.pieces_bias).float()
        copy_logits = copy_logits[padding_mask].float()
        target_ids, copies = targets[padding_mask][:, None], (memory.ids[:, None] == targets[..., None])[padding_mask]
        size = len(embedding)
        generated = logits.gather(1, target_ids.clamp_max(size - 1)).masked_fill(target_ids >= size, -1e4)
        target_logits = torch.cat([generated, copy_logits.masked_fill(~copies, -1e4)], 1).logsumexp(1)
        log_normaliser = torch.logaddexp(logits.logsumexp(1), copy_logits.logsumexp(1))
        losses = log_normaliser - (1 - _LABEL_SMOOTHING) * target_logits - _LABEL_SMOOTHING * logits.mean(1)
        return losses.sum() / len(sources)

    def _embedding(self) -> Tensor:
        """[tokens, width]. Each token's embedding plus those of its character n-grams, as in fastText."""
        return self.pieces + F.embedding_bag(self.ngrams, self.letters, mode="mean")

    def _ids(self, tokens: Sequence[str], stems: list[str], as_unknown: set[str]) -> list[int]:
        known = self.tokeniser.ids
        return [
            known[each] if each in known and each not in as_unknown else len(known) + stems.index(each)
            for each in tokens
        ]

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        longest = max(map(len, rows))
        return torch.tensor([[*row, *[END] * (longest - len(row))] for row in rows], device=self.pieces.device)

    def _encode(
        self, embedding: Tensor, sources: Sequence[Source], stems: list[list[str]], as_unknown: list[set[str]]
    ) -> _Memory:
        ids = self._padded(
            [[*self._ids(own, own, unknown), END] for own, unknown in zip(stems, as_unknown, strict=True)]
        )
        is_unknown = ids >= len(embedding)
        embedded = F.embedding(ids.masked_fill(is_unknown, UNKNOWN), embedding)
        if positions := is_unknown.nonzero().tolist():
            ngrams = ids.new_tensor([_hashed_ngrams(stems[row][at]) for row, at in positions])
            embedded = embedded.index_put(
                (is_unknown,), F.embedding_bag(ngrams, self.letters, mode="mean"), accumulate=True
            )
        x = self._with_positions(embedded, 0)
        padding_mask = length_mask(ids.new_tensor([len(own) + 1 for own in stems]), ids.shape[1])
        for layer in self.encoder:
            x = layer(x, padding_mask)
        keys = x = self.encoder_norm(x)
        if self.states and any(source.states is not None for source in sources):
            empty = x.new_zeros(0, self.states.in_features)
            clips = [empty if source.states is None else source.states.to(empty) for source in sources]
            states = self.states(pad_sequence(clips, batch_first=True))
            x = torch.cat([x, self._with_positions(states / math.sqrt(self.width), 0)], 1)
            padding_mask = torch.cat(
                [padding_mask, length_mask(ids.new_tensor(list(map(len, clips))), states.shape[1])], 1
            )
        layers = [layer.get_submodule("source").keys_and_values(x) for layer in self.decoder]  # type: ignore[operator]
        return _Memory(ids, embedded, keys, padding_mask, layers)

    def _decode(
        self, embedding: Tensor, ids: Tensor, memory: _Memory, first: int, past: Sequence[KeysAndValues | None]
    ) -> tuple[Tensor, list[KeysAndValues]]:
        positions = (ids - len(embedding)).view(len(memory.ids), -1, 1)
        copied = memory.embedded.take_along_dim(positions.clamp_min(0), 1)
        x = torch.where(
            positions >= 0, copied, F.embedding(ids.clamp_max(len(embedding) - 1), embedding).view_as(copied)
        )
        x, caches = self._with_positions(x.view(*ids.shape, -1), first), []
        for layer, source, previous in zip(self.decoder, memory.layers, past, strict=True):
            x, layer_cache = layer(x, source, memory.padding_mask, previous)
            caches.append(layer_cache)
        return self.decoder_norm(x), caches

    def _with_positions(self, embedded: Tensor, first: int) -> Tensor:
        positions = torch.arange(first, first + embedded.shape[1], device=embedded.device)
        return dropout(
            embedded * math.sqrt(self.width) + sinusoids(positions, self.width), self.dropout_rate * self.training
        )

    def _logits(self, x: Tensor, memory: _Memory, history: Tensor) -> tuple[Tensor, Tensor]:
        """For `x` [sentences, rows, width], after the tokens `history` [sentences, rows, tokens].

        Returns what the vocabulary is scored with, and the logits of copying each gloss. The attended
        gloss biases the vocabulary directly, as a lexical model, which lets a few examples teach its translation.
        """
        covered = (history[..., None] == memory.ids[:, None, None]).any(2)
        copy_logits = (
            self.pointer(x) @ memory.keys.mT / math.sqrt(self.width) - covered * _COVERAGE_PENALTY * self.repeat
        )
        copy_logits = copy_logits.masked_fill(~memory.padding_mask[:, None, : memory.ids.shape[1]], -1e4)
        attended = copy_logits.softmax(2) @ memory.embedded * math.sqrt(self.width)
        x = x + self.lexicon(dropout(attended, self.dropout_rate * self.training))
        return x, (copy_logits + self.copying(x)).masked_fill(memory.ids[:, None] == END, -1e4)


class _Decoder:
    """One ensemble member's state in a beam search."""

    def __init__(self, network: PointerGenerator, sources: Sequence[Source], stems: list[list[str]]) -> None:
        self.network, self.embedding = network, network._embedding()
        self.memory = network._encode(self.embedding, sources, stems, [set() for _ in stems])
        self.past: Sequence[KeysAndValues | None] = [None] * len(network.decoder)
        self.history: Tensor | None = None

    def step(self, tokens: Tensor) -> Tensor:
        network, embedding, memory = self.network, self.embedding, self.memory
        self.history = tokens[..., None] if self.history is None else torch.cat([self.history, tokens[..., None]], 2)
        x, self.past = network._decode(embedding, tokens.reshape(-1, 1), memory, self.history.shape[2] - 1, self.past)
        x, copy_logits = network._logits(x.view(*tokens.shape, -1), memory, self.history[..., 1:])
        probabilities = torch.cat([F.linear(x, embedding, network.pieces_bias), copy_logits], 2).softmax(2)
        copied = probabilities[..., len(embedding) :].clone()
        probabilities[..., len(embedding) :] = probabilities[..., UNKNOWN] = 0
        return probabilities.scatter_add_(2, memory.ids[:, None].expand_as(copied), copied)

    def reorder(self, sentences: Tensor, parents: Tensor) -> None:
        assert self.history is not None
        rows = (sentences[:, None] * parents.shape[1] + parents).flatten()
        self.past = [layer if layer is None else layer.index_select(1, rows) for layer in self.past]
        self.history = self.history[sentences[:, None], parents]
        self.memory = self.memory.select(sentences) if len(sentences) < len(self.memory.ids) else self.memory


def translate(
    ensemble: Sequence[PointerGenerator], sources: Sequence[Source], beam: int, sharpness: float
) -> list[str]:
    stems, known = [stems_of(source.glosses) for source in sources], ensemble[0].tokeniser.tokens
    max_lengths = torch.tensor([30 + 4 * len(own) for own in stems], device=ensemble[0].pieces.device)
    hypotheses = beam_search([_Decoder(each, sources, stems) for each in ensemble], max_lengths, beam)
    texts = []
    for candidates, own in zip(hypotheses, stems, strict=True):
        tokens = [*known, *own]
        texts.append(
            minimum_bayes_risk(
                [(detokenise(tokens[at] for at in ids if at > UNKNOWN), score) for ids, score in candidates], sharpness
            )
        )
    return texts


@lru_cache(maxsize=1 << 16)
def _hashed_ngrams(token: str) -> list[int]:
    """The hash buckets of its character n-grams: prefixes, suffixes and evenly spaced trigrams."""
    count = _NGRAMS - 4
    trigrams = [token[(at := max(len(token) - 3, 0) * run // (count - 1)) : at + 3] for run in range(count)]
    ngrams = [f"<{token[:1]}", f"<{token[:2]}", f"{token[-1:]}>", f"{token[-2:]}>", *trigrams]
    return [zlib.crc32(ngram.encode()) % _BUCKETS for ngram in ngrams]
