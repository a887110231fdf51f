"""A small pre-norm Transformer layer that can decode a step at a time.

A padding mask is true where a position is not padding, as `length_mask` makes it.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_HEAD_WIDTH = 32

KeysAndValues = Tensor  # [2, sentences, heads, positions, head width]


def dropout(x: Tensor, rate: float) -> Tensor:
    """By comparing uniform numbers, which a CPU draws faster than it does torch's own mask."""
    return x * ((torch.rand_like(x) >= rate) / (1 - rate)) if rate else x


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """Positional encodings [..., width], with sines and cosines interleaved."""
    angles = positions[..., None] * 1e4 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))

    def keys_and_values(self, x: Tensor) -> KeysAndValues:
        return torch.stack([_split_heads(self.key(x)), _split_heads(self.value(x))])

    def forward(
        self, x: Tensor, memory: KeysAndValues, padding_mask: Tensor | None = None, causal: bool = False
    ) -> Tensor:
        """Where `x` has several rows for each of the memory's, as in a beam, they share it."""
        keys, values = memory
        query = _split_heads(self.query(x).view(len(keys), -1, x.shape[-1]))
        mask = None if padding_mask is None else padding_mask[:, None, None]
        attended = F.scaled_dot_product_attention(query, keys, values, mask, is_causal=causal)
        out: Tensor = self.out(attended.transpose(1, 2).reshape(x.shape))
        return out


class Layer(nn.Module):
    def __init__(self, width: int, dropout_rate: float) -> None:
        super().__init__()
        self.dropout_rate = dropout_rate
        self.attention, self.attention_norm = Attention(width), nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def _residual(self, x: Tensor, update: Tensor) -> Tensor:
        return x + dropout(update, self.dropout_rate * self.training)


class EncoderLayer(Layer):
    def forward(self, x: Tensor, padding_mask: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        x = self._residual(x, self.attention(normed, self.attention.keys_and_values(normed), padding_mask))
        return self._residual(x, self.feed(x))


class DecoderLayer(Layer):
    def __init__(self, width: int, dropout_rate: float) -> None:
        super().__init__(width, dropout_rate)
        # Cross-attention, under the name that saved weights have.
        self.source, self.source_norm = Attention(width), nn.LayerNorm(width)

    def forward(
        self, x: Tensor, source: KeysAndValues, padding_mask: Tensor, past: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues]:
        """`x` is a whole sentence, or the one step after the key-value cache `past`."""
        normed = self.attention_norm(x)
        cache = self.attention.keys_and_values(normed)
        cache = cache if past is None else torch.cat([past, cache], 3)
        x = self._residual(x, self.attention(normed, cache, causal=past is None))
        x = self._residual(x, self.source(self.source_norm(x), source, padding_mask))
        return self._residual(x, self.feed(x)), cache


def _split_heads(x: Tensor) -> Tensor:
    return x.view(*x.shape[:2], -1, _HEAD_WIDTH).transpose(1, 2)
