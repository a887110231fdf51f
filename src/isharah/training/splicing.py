"""New sentences, joined from the signs of training clips, so that a model learns signs and not sentences."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from torch import Tensor

from isharah.core.layouts import SHOULDERS, Keypoints, Layout
from isharah.inference.alignment import align
from isharah.inference.decoding import best_path

_REPLACED = 0.4  # the share of a spliced clip's signs that come from other clips


class Piece(NamedTuple):
    clip: int
    first: int  # frame
    end: int
    label: list[int]


class Splicer:
    def __init__(self, clips: Sequence[Piece], signers: Sequence[str | None]) -> None:
        self.clips, self.signers = clips, signers
        # The frames at which each clip's signs end, or 0 while unknown: [clips, longest label].
        self.ends = np.zeros((len(clips), max(1, *(len(clip.label) for clip in clips))), np.int64)
        self._signs: dict[int, list[Piece]] = {}
        self._donors: dict[tuple[str | None, bool, bool], list[Piece]] = {}

    def cut(self, scores: Iterable[Tensor | None]) -> None:
        """Find the signs of each clip that the model, whose log-probabilities these are, reads correctly."""
        self.ends[:] = 0
        for clip, log_probs in zip(self.clips, scores, strict=True):
            if log_probs is not None and clip.label and best_path(log_probs.numpy())[0] == clip.label:
                joins = [(end + start) / 2 for (_, end), (start, _) in pairwise(align(log_probs.numpy(), clip.label))]
                ends = [*(round(join / len(log_probs) * clip.end) for join in joins), clip.end]
                if all(a < b for a, b in pairwise([0, *ends])):
                    self.ends[clip.clip, : len(ends)] = ends

    def index(self) -> None:
        """Index the signs that `ends` marks. First and last signs are kept apart, since they include the rest."""
        self._signs, self._donors = {}, defaultdict(list)
        for clip in np.flatnonzero(self.ends[:, 0]).tolist():
            spans = pairwise([0, *self.ends[clip].tolist()])
            signs = [Piece(clip, *span, [gloss]) for gloss, span in zip(self.clips[clip].label, spans, strict=False)]
            self._signs[clip] = signs
            for at, sign in enumerate(signs):
                self._donors[self.signers[clip], at == 0, at == len(signs) - 1].append(sign)

    def splice(self, clip: int, rng: np.random.Generator) -> list[Piece]:
        """The clip with some signs swapped for others by the same signer, and perhaps one more or fewer."""
        if clip not in self._signs:
            return [self.clips[clip]]

        def donor(first: bool, last: bool) -> list[Piece]:
            pool = self._donors.get((self.signers[clip], first, last))
            return [pool[rng.integers(len(pool))]] if pool else []

        signs, pieces = self._signs[clip], []
        for at, sign in enumerate(signs):
            last = at == len(signs) - 1
            pieces += donor(at == 0, last) if rng.random() < _REPLACED else [sign]
        change = rng.random()
        if change < 0.2 and len(pieces) > 2:
            del pieces[rng.integers(1, len(pieces) - 1)]
        elif change > 0.8 and len(pieces) > 1:
            at = int(rng.integers(1, len(pieces)))
            pieces[at:at] = donor(False, False)
        return pieces


def join(pieces: Sequence[Keypoints], layout: Layout) -> Keypoints:
    """End to end. Pieces may come from other cameras, so they are laid shoulder on shoulder where those show."""
    shoulders = layout.indices("body", SHOULDERS)
    if len(pieces) > 1 and len(shoulders) == 2:
        pairs = [pair[~np.isnan(pair).any((1, 2))] for pair in (piece[:, shoulders] for piece in pieces)]
        if all(len(pair) for pair in pairs):
            lines = [pair.mean(0) for pair in pairs]  # [left and right, x and y]
            widths = [max(float(np.hypot(*(left - right))), 1e-6) for left, right in lines]
            # As complex numbers, which lets one operation move x and y.
            middles = [line.mean(0).view(np.complex64) for line in lines]
            pieces = [
                ((piece.view(np.complex64) - middle) * (widths[0] / width) + middles[0]).view(np.float32)
                for piece, middle, width in zip(pieces, middles, widths, strict=True)
            ]
    return np.concatenate(pieces)
