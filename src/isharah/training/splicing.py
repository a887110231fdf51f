"""New sentences, joined from the signs of training clips, so that a model learns signs and not sentences."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from isharah.core.keypoints import SHOULDERS, Keypoints, Layout
from isharah.ctc.alignment import align
from isharah.ctc.labels import LogProbs
from isharah.ctc.search import greedy_search

_REPLACED = 0.4  # the share of a spliced clip's signs that come from other clips


class Segment(NamedTuple):
    clip: int
    first: int  # frame
    end: int
    label: list[int]


class Splicer:
    def __init__(self, clips: Sequence[Segment], signers: Sequence[str | None]) -> None:
        self.clips, self.signers = clips, signers
        # The frames at which each clip's signs end, or 0 while unknown: [clips, longest label].
        self.ends = np.zeros((len(clips), max(1, *(len(clip.label) for clip in clips))), np.int64)
        self._signs: dict[int, list[Segment]] = {}
        self._donors: dict[tuple[str | None, bool, bool], list[Segment]] = {}

    def cut(self, scores: Iterable[LogProbs | None]) -> None:
        """Find the signs of each clip that the model, whose log-probabilities these are, reads correctly."""
        self.ends[:] = 0
        for clip, log_probs in zip(self.clips, scores, strict=True):
            if log_probs is not None and clip.label and greedy_search(log_probs)[0] == clip.label:
                joins = [(end + start) / 2 for (_, end), (start, _) in pairwise(align(log_probs, clip.label))]
                ends = [*(round(join / len(log_probs) * clip.end) for join in joins), clip.end]
                if all(a < b for a, b in pairwise([0, *ends])):
                    self.ends[clip.clip, : len(ends)] = ends

    def index(self) -> None:
        """Index the signs that `ends` marks. First and last signs are kept apart, since they include the rest."""
        self._signs, self._donors = {}, defaultdict(list)
        for clip in np.flatnonzero(self.ends[:, 0]).tolist():
            spans = pairwise([0, *self.ends[clip].tolist()])
            signs = [Segment(clip, *span, [gloss]) for gloss, span in zip(self.clips[clip].label, spans, strict=False)]
            self._signs[clip] = signs
            for at, sign in enumerate(signs):
                self._donors[self.signers[clip], at == 0, at == len(signs) - 1].append(sign)

    def splice(self, clip: int, rng: np.random.Generator) -> list[Segment]:
        """The clip with some signs swapped for others by the same signer, and perhaps one more or fewer."""
        if clip not in self._signs:
            return [self.clips[clip]]

        def donor(first: bool, last: bool) -> list[Segment]:
            pool = self._donors.get((self.signers[clip], first, last))
            return [pool[rng.integers(len(pool))]] if pool else []

        signs, segments = self._signs[clip], []
        for at, sign in enumerate(signs):
            last = at == len(signs) - 1
            segments += donor(at == 0, last) if rng.random() < _REPLACED else [sign]
        change = rng.random()
        if change < 0.2 and len(segments) > 2:
            del segments[rng.integers(1, len(segments) - 1)]
        elif change > 0.8 and len(segments) > 1:
            at = int(rng.integers(1, len(segments)))
            segments[at:at] = donor(False, False)
        return segments


def join(segments: Sequence[Keypoints], layout: Layout) -> Keypoints:
    """End to end. They may come from other cameras, so they are laid shoulder on shoulder where those show."""
    shoulders = layout.indices("body", SHOULDERS)
    if len(segments) > 1 and len(shoulders) == 2:
        pairs = [pair[~np.isnan(pair).any((1, 2))] for pair in (segment[:, shoulders] for segment in segments)]
        if all(len(pair) for pair in pairs):
            lines = [pair.mean(0) for pair in pairs]  # [left and right, x and y]
            widths = [max(float(np.hypot(*(left - right))), 1e-6) for left, right in lines]
            # As complex numbers, which lets one operation move x and y.
            middles = [line.mean(0).view(np.complex64) for line in lines]
            segments = [
                ((segment.view(np.complex64) - middle) * (widths[0] / width) + middles[0]).view(np.float32)
                for segment, middle, width in zip(segments, middles, widths, strict=True)
            ]
    return np.concatenate(segments)
