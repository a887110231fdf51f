"""A small pre-norm Transformer layer that can decode a step at a time."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_HEAD_WIDTH = 32

KeysAndValues = Tensor  # [2, sentences, heads, positions, head width]


def dropout(x: Tensor, share: float) -> Tensor:
    """By comparing uniform numbers, which a CPU draws faster than it does torch's own mask."""
    return x * ((torch.rand_like(x) >= share) / (1 - share)) if share else x


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """[..., width], with sines and cosines in turn."""
    angles = positions[..., None] * 1e4 ** (-torch.arange(0, width, 2, device=positions.device) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(-2)


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.out = (nn.Linear(width, width, bias=False) for _ in range(4))

    def remember(self, x: Tensor) -> KeysAndValues:
        return torch.stack([_by_head(self.key(x)), _by_head(self.value(x))])

    def forward(self, x: Tensor, memory: KeysAndValues, real: Tensor | None = None, causal: bool = False) -> Tensor:
        """Where `x` has several rows for each of the memory's, as in a beam, they share it."""
        keys, values = memory
        query = _by_head(self.query(x).view(len(keys), -1, x.shape[-1]))
        mask = None if real is None else real[:, None, None]
        attended = F.scaled_dot_product_attention(query, keys, values, mask, is_causal=causal)
        out: Tensor = self.out(attended.transpose(1, 2).reshape(x.shape))
        return out


class Layer(nn.Module):
    def __init__(self, width: int, share: float) -> None:
        super().__init__()
        self.share = share
        self.attention, self.attention_norm = Attention(width), nn.LayerNorm(width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def _add(self, x: Tensor, change: Tensor) -> Tensor:
        return x + dropout(change, self.share * self.training)


class EncoderLayer(Layer):
    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        x = self._add(x, self.attention(normed, self.attention.remember(normed), real))
        return self._add(x, self.feed(x))


class DecoderLayer(Layer):
    def __init__(self, width: int, share: float) -> None:
        super().__init__(width, share)
        self.source, self.source_norm = Attention(width), nn.LayerNorm(width)

    def forward(
        self, x: Tensor, source: KeysAndValues, real: Tensor, past: KeysAndValues | None
    ) -> tuple[Tensor, KeysAndValues]:
        """`x` is a whole sentence, or the one step after `past`."""
        normed = self.attention_norm(x)
        own = self.attention.remember(normed)
        own = own if past is None else torch.cat([past, own], 3)
        x = self._add(x, self.attention(normed, own, causal=past is None))
        x = self._add(x, self.source(self.source_norm(x), source, real))
        return self._add(x, self.feed(x)), own


def _by_head(x: Tensor) -> Tensor:
    return x.view(*x.shape[:2], -1, _HEAD_WIDTH).transpose(1, 2)
