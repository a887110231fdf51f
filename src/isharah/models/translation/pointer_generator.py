"""A Transformer that writes each piece of a sentence from its vocabulary, or by pointing at a gloss."""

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
from isharah.models.tokenisers.words import END, UNKNOWN, WordTokeniser, join, spell, stems_of
from isharah.models.translation.search import beam_search, minimum_bayes_risk

Width = Annotated[int, msgspec.Meta(ge=32, le=4096, multiple_of=32)]

_TRAITS, _BUCKETS = 8, 2_048  # letter groups that describe a piece, and the rows that they are hashed into
_SMOOTHING = 0.1
_REPEAT = 3  # by how much, at first, a gloss that is already written loses the focus
_FORGOTTEN = 0.1  # the share of the pieces already written that training hides from the decoder


class _Memory(NamedTuple):
    """Encoded sources. A gloss that the vocabulary lacks has the id after it plus the gloss's first position."""

    ids: Tensor  # [sentences, glosses + 1]
    vectors: Tensor  # [sentences, glosses + 1, width]: their embeddings
    keys: Tensor  # likewise, for pointing at
    real: Tensor  # [sentences, glosses + 1 + states]
    layers: list[KeysAndValues]

    def take(self, rows: Tensor) -> "_Memory":
        layers = [layer[:, rows] for layer in self.layers]
        return _Memory(self.ids[rows], self.vectors[rows], self.keys[rows], self.real[rows], layers)


class PointerGenerator(nn.Module):
    traits: Tensor  # [pieces, _TRAITS]

    def __init__(
        self, words: WordTokeniser, width: int, depth: int, share: float, state_width: int | None = None
    ) -> None:
        super().__init__()
        self.words, self.width, self.share = words, width, share
        self.pieces = nn.Parameter(torch.randn(len(words.tokens), width) * 0.5 / math.sqrt(width))
        self.pieces_bias = nn.Parameter(torch.zeros(len(words.tokens)))
        self.letters = nn.Parameter(torch.randn(_BUCKETS, width) / math.sqrt(width))
        self.register_buffer("traits", torch.tensor(list(map(_traits, words.tokens))), persistent=False)
        self.states = nn.Linear(state_width, width) if state_width else None
        self.encoder = nn.ModuleList(EncoderLayer(width, share) for _ in range(depth))
        self.decoder = nn.ModuleList(DecoderLayer(width, share) for _ in range(depth))
        self.encoder_norm, self.decoder_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.pointer, self.copying, self.lexicon = (nn.Linear(width, size) for size in (width, 1, width))
        self.repeat = nn.Parameter(torch.ones(()))
        self._spell = cache(lambda glosses, text: spell(text, glosses, words.common))

    def token_weights(self) -> list[Tensor]:
        return [self.pieces, self.pieces_bias]

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for part in (self.encoder, self.decoder) for weight in part.parameters() if weight.ndim == 2]

    def loss(self, sources: Sequence[Source], sentences: Sequence[Sentence], strange: float = 0) -> Tensor:
        """The mean cost of a sentence. A share `strange` of the glosses that it copies are shown as if unknown."""
        spelt = [self._spell(each.glosses, each.text) for each in sentences]
        stems = [stems_of(source.glosses) for source in sources]
        chances = torch.rand(len(stems), max(map(len, stems))).tolist()
        hidden = [
            {each for each, chance in zip(own, row, strict=False) if chance < strange and each in pieces}
            for own, pieces, row in zip(stems, spelt, chances, strict=True)
        ]
        table = self._table()
        memory = self._encode(table, sources, stems, hidden)
        targets = self._padded([[*self._ids(*each), END] for each in zip(spelt, stems, hidden, strict=True)])
        real = length_mask(targets.new_tensor([len(pieces) + 1 for pieces in spelt]), targets.shape[1])
        before = F.pad(
            targets[:, :-1].masked_fill(torch.rand_like(targets[:, 1:].float()) < _FORGOTTEN, UNKNOWN), (1, 0)
        )
        x = self._decode(table, before, memory, 0, [None] * len(self.decoder))[0]

        x, pointed = self._logits(x, memory, (targets[:, None] + 1).expand(-1, x.shape[1], -1).tril(-1) - 1)
        written, pointed = F.linear(x[real], table, self.pieces_bias).float(), pointed[real].float()
        wanted, copies = targets[real][:, None], (memory.ids[:, None] == targets[..., None])[real]
        own = written.gather(1, wanted.clamp_max(len(table) - 1)).masked_fill(wanted >= len(table), -1e4)
        right = torch.cat([own, pointed.masked_fill(~copies, -1e4)], 1).logsumexp(1)
        total = torch.logaddexp(written.logsumexp(1), pointed.logsumexp(1))
        return (total - (1 - _SMOOTHING) * right - _SMOOTHING * written.mean(1)).sum() / len(sources)

    def _table(self) -> Tensor:
        """[pieces, width]. Tokens that are spelt alike share a part of their vectors."""
        return self.pieces + F.embedding_bag(self.traits, self.letters, mode="mean")

    def _ids(self, pieces: Sequence[str], stems: list[str], hidden: set[str]) -> list[int]:
        known = self.words.ids
        return [
            known[each] if each in known and each not in hidden else len(known) + stems.index(each) for each in pieces
        ]

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        longest = max(map(len, rows))
        return torch.tensor([[*row, *[END] * (longest - len(row))] for row in rows], device=self.pieces.device)

    def _encode(
        self, table: Tensor, sources: Sequence[Source], stems: list[list[str]], hidden: list[set[str]]
    ) -> _Memory:
        ids = self._padded([[*self._ids(own, own, unknown), END] for own, unknown in zip(stems, hidden, strict=True)])
        strange = ids >= len(table)
        vectors = F.embedding(ids.masked_fill(strange, UNKNOWN), table)
        if places := strange.nonzero().tolist():
            traits = ids.new_tensor([_traits(stems[row][at]) for row, at in places])
            vectors = vectors.index_put((strange,), F.embedding_bag(traits, self.letters, mode="mean"), accumulate=True)
        x = self._placed(vectors, 0)
        real = length_mask(ids.new_tensor([len(own) + 1 for own in stems]), ids.shape[1])
        for layer in self.encoder:
            x = layer(x, real)
        keys = x = self.encoder_norm(x)
        if self.states and any(source.states is not None for source in sources):
            nothing = x.new_zeros(0, self.states.in_features)
            clips = [nothing if source.states is None else source.states.to(nothing) for source in sources]
            states = self.states(pad_sequence(clips, batch_first=True))
            x = torch.cat([x, self._placed(states / math.sqrt(self.width), 0)], 1)
            real = torch.cat([real, length_mask(ids.new_tensor(list(map(len, clips))), states.shape[1])], 1)
        layers = [layer.get_submodule("source").remember(x) for layer in self.decoder]  # type: ignore[operator]
        return _Memory(ids, vectors, keys, real, layers)

    def _decode(
        self, table: Tensor, ids: Tensor, memory: _Memory, first: int, past: Sequence[KeysAndValues | None]
    ) -> tuple[Tensor, list[KeysAndValues]]:
        places = (ids - len(table)).view(len(memory.ids), -1, 1)
        copied = memory.vectors.take_along_dim(places.clamp_min(0), 1)
        x = torch.where(places >= 0, copied, F.embedding(ids.clamp_max(len(table) - 1), table).view_as(copied))
        x, now = self._placed(x.view(*ids.shape, -1), first), []
        for layer, source, before in zip(self.decoder, memory.layers, past, strict=True):
            x, own = layer(x, source, memory.real, before)
            now.append(own)
        return self.decoder_norm(x), now

    def _placed(self, vectors: Tensor, first: int) -> Tensor:
        positions = torch.arange(first, first + vectors.shape[1], device=vectors.device)
        return dropout(vectors * math.sqrt(self.width) + sinusoids(positions, self.width), self.share * self.training)

    def _logits(self, x: Tensor, memory: _Memory, written: Tensor) -> tuple[Tensor, Tensor]:
        """For `x` [sentences, rows, width], after the pieces `written` [sentences, rows, pieces].

        Returns what the vocabulary is scored with, and the logits of pointing at each gloss. The gloss in
        focus votes for words directly, which lets a few examples teach its translation.
        """
        used = (written[..., None] == memory.ids[:, None, None]).any(2)
        pointing = self.pointer(x) @ memory.keys.mT / math.sqrt(self.width) - used * _REPEAT * self.repeat
        pointing = pointing.masked_fill(~memory.real[:, None, : memory.ids.shape[1]], -1e4)
        focus = pointing.softmax(2) @ memory.vectors * math.sqrt(self.width)
        x = x + self.lexicon(dropout(focus, self.share * self.training))
        return x, (pointing + self.copying(x)).masked_fill(memory.ids[:, None] == END, -1e4)


class _Decoder:
    """One composer's place in a beam search."""

    def __init__(self, composer: PointerGenerator, sources: Sequence[Source], stems: list[list[str]]) -> None:
        self.composer, self.table = composer, composer._table()
        self.memory = composer._encode(self.table, sources, stems, [set() for _ in stems])
        self.past: Sequence[KeysAndValues | None] = [None] * len(composer.decoder)
        self.written: Tensor | None = None

    def step(self, pieces: Tensor) -> Tensor:
        composer, table, memory = self.composer, self.table, self.memory
        self.written = pieces[..., None] if self.written is None else torch.cat([self.written, pieces[..., None]], 2)
        x, self.past = composer._decode(table, pieces.reshape(-1, 1), memory, self.written.shape[2] - 1, self.past)
        x, pointing = composer._logits(x.view(*pieces.shape, -1), memory, self.written[..., 1:])
        chances = torch.cat([F.linear(x, table, composer.pieces_bias), pointing], 2).softmax(2)
        pointed = chances[..., len(table) :].clone()
        chances[..., len(table) :] = chances[..., UNKNOWN] = 0
        return chances.scatter_add_(2, memory.ids[:, None].expand_as(pointed), pointed)

    def keep(self, sentences: Tensor, parents: Tensor) -> None:
        assert self.written is not None
        rows = (sentences[:, None] * parents.shape[1] + parents).flatten()
        self.past = [layer if layer is None else layer.index_select(1, rows) for layer in self.past]
        self.written = self.written[sentences[:, None], parents]
        self.memory = self.memory.take(sentences) if len(sentences) < len(self.memory.ids) else self.memory


def translate(
    composers: Sequence[PointerGenerator], sources: Sequence[Source], beam: int, sharpness: float
) -> list[str]:
    stems, known = [stems_of(source.glosses) for source in sources], composers[0].words.tokens
    limits = torch.tensor([30 + 4 * len(own) for own in stems], device=composers[0].pieces.device)
    found = beam_search([_Decoder(each, sources, stems) for each in composers], limits, beam)
    texts = []
    for candidates, own in zip(found, stems, strict=True):
        pieces = [*known, *own]
        texts.append(
            minimum_bayes_risk(
                [(join(pieces[at] for at in ids if at > UNKNOWN), score) for ids, score in candidates], sharpness
            )
        )
    return texts


@lru_cache(maxsize=1 << 16)
def _traits(piece: str) -> list[int]:
    """Its first and last letters, and evenly spaced runs of three."""
    count = _TRAITS - 4
    runs = [piece[(at := max(len(piece) - 3, 0) * run // (count - 1)) : at + 3] for run in range(count)]
    groups = [f"<{piece[:1]}", f"<{piece[:2]}", f"{piece[-1:]}>", f"{piece[-2:]}>", *runs]
    return [zlib.crc32(group.encode()) % _BUCKETS for group in groups]
