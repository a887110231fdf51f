"""Where a model's clips come from."""

from collections.abc import Iterable, Iterator

from isharah.core.records import Clip
from isharah.datasets.frames import FrameCache
from isharah.datasets.keypoints import KeypointStore

Store = KeypointStore | FrameCache


def read_clips(store: Store, ids: Iterable[str]) -> Iterator[tuple[str, Clip]]:
    return ((each, store.read(each)) for each in ids)
