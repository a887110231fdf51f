"""Knowing a clip by its content, whatever it is called and however its cut is nudged."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

_BLOCK = 1024  # frames


class Extent(NamedTuple):
    """Frames of a recording, be that video or keypoints."""

    recording: str  # a digest of its content
    first: int
    end: int

    def repeats(self, other: "Extent") -> bool:
        """Whether most of the shorter one is in the other. Neighbouring clips may share a margin."""
        shared = min(self.end, other.end) - max(self.first, other.first)
        return self.recording == other.recording and 2 * shared > min(self.end - self.first, other.end - other.first)


class Extents:
    """Finds those that an extent repeats, looking only at its own stretch of its own recording."""

    def __init__(self, extents: Iterable[Extent]) -> None:
        self._by_block = defaultdict(list)
        for extent in extents:
            for block in _blocks(extent):
                self._by_block[block].append(extent)

    def repeated_by(self, extents: Iterable[Extent]) -> set[Extent]:
        near = ((extent, own) for extent in extents for at in _blocks(extent) for own in self._by_block.get(at, ()))
        return {own for extent, own in near if extent.repeats(own)}


def _blocks(extent: Extent) -> list[tuple[str, int]]:
    return [(extent.recording, at) for at in range(extent.first // _BLOCK, extent.end // _BLOCK + 1)]
