"""A dataset's keypoints: shards of packed float32 frames, only ever added."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from isharah.core.errors import InputError
from isharah.core.extents import Extent
from isharah.core.files import atomic
from isharah.core.keypoints import Keypoints, Layout
from isharah.core.records import Poses
from isharah.core.stored import Stored, read_stored, write_stored

POOR_HANDS = 0.5  # a clip is poorly tracked when fewer of its frames than this show a hand

_POINTS, _INDEX = "points.f32", "index.json"


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What is known of a clip's keypoints without reading them."""

    first: int  # frame, within the shard
    frames: int
    fps: float | None
    digest: str  # of the values, so that a clip is known under any id
    hands: tuple[float, ...]  # for each of the layout's hands, the share of frames that have it
    any_hand: float  # the share of frames that have at least one; any point, if the layout has no hands
    cut_from: Extent | None = None


class _Index(Stored, frozen=True):
    layout: Layout
    clips: dict[str, Entry]


def digest_of(keypoints: Keypoints) -> str:
    return xxhash.xxh3_128_hexdigest(keypoints.tobytes())


def describe(
    keypoints: Keypoints, layout: Layout, fps: float | None, first: int = 0, cut_from: Extent | None = None
) -> Entry:
    frames, found = len(keypoints), layout.hands_found(keypoints)
    hands = tuple(int(np.count_nonzero(hand)) / frames for hand in found.T)
    signing = found.any(axis=1) if hands else layout.signing(keypoints)
    return Entry(first, frames, fps, digest_of(keypoints), hands, int(np.count_nonzero(signing)) / frames, cut_from)


class KeypointStore(Mapping[str, Entry]):
    """Maps a sample's id to its entry."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.layout: Layout | None = None
        self._entries: dict[str, Entry] = {}
        self._files: dict[str, Path] = {}
        self._shards: set[Path] = set()
        self.refresh()

    def __getitem__(self, sample_id: str) -> Entry:
        return self._entries[sample_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def refresh(self) -> None:
        """Take in shards that another process has added."""
        for shard in sorted(set(self.folder.glob("shard-*")) - self._shards):
            index = read_stored(shard / _INDEX, _Index)
            frames = sum(entry.frames for entry in index.clips.values())
            if (shard / _POINTS).stat().st_size != frames * len(index.layout) * 8:
                raise InputError(f"{shard / _POINTS} is truncated. Copy or import the dataset again.")
            self.layout = index.layout
            self._entries |= index.clips
            self._files |= dict.fromkeys(index.clips, shard / _POINTS)
            self._shards.add(shard)

    def read(self, sample_id: str, first: int = 0, end: int | None = None) -> Poses:
        """A clip, or its frames from `first` up to `end`."""
        # A plain read, where a mapping would hold a file handle for each of perhaps thousands of shards.
        assert self.layout is not None
        entry, width = self._entries[sample_id], len(self.layout) * 2
        frames = len(range(entry.frames)[first:end])
        values = np.fromfile(self._files[sample_id], "<f4", frames * width, offset=(entry.first + first) * width * 4)
        return Poses(values.reshape(frames, len(self.layout), 2), self.layout, entry.fps)

    def add(self, clips: Iterable[tuple[str, Poses]]) -> None:
        """Write one shard, holding a single clip in memory at a time. The clips share one layout."""
        remaining = iter(clips)
        head = next(remaining, None)
        if head is None:
            return
        layout = head[1].layout
        assert layout is not None
        entries, written = {}, 0
        with atomic(self.folder / f"shard-{uuid.uuid4().hex[:16]}") as draft:
            draft.mkdir()
            with (draft / _POINTS).open("wb", buffering=1 << 20) as file:
                for sample_id, poses in chain([head], remaining):
                    keypoints = np.ascontiguousarray(poses.keypoints, "<f4")
                    entries[sample_id] = describe(keypoints, layout, poses.fps, written, poses.cut_from)
                    written += len(keypoints)
                    file.write(keypoints.data)
            write_stored(draft / _INDEX, _Index(layout, entries), indent=-1)
        self.refresh()
