"""Knowing a clip by its content, whatever it is called and however its cut is nudged."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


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
    def __init__(self, extents: Iterable[Extent]) -> None:
        self._by_recording = defaultdict(list)
        for extent in extents:
            self._by_recording[extent.recording].append(extent)

    def repeat_any(self, extents: Iterable[Extent]) -> bool:
        return any(extent.repeats(own) for extent in extents for own in self._by_recording.get(extent.recording, ()))
