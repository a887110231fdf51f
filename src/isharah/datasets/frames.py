"""A dataset's cache of resized frames: one file a clip, which can be deleted at any time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from isharah.core.errors import InputError
from isharah.core.files import write_file
from isharah.core.launch import own_cores
from isharah.core.log import track
from isharah.core.records import Footage, Video


class FrameCache(Mapping[str, Video]):
    """Maps the id of each sample that is cached to its video."""

    layout = None

    def __init__(self, folder: Path, side: int, videos: dict[str, Video]) -> None:
        self.folder, self.side, self.videos = folder, side, videos
        self.refresh()

    def __getitem__(self, sample_id: str) -> Video:
        return self._cached[sample_id]

    def __iter__(self) -> Iterator[str]:
        return iter(self._cached)

    def __len__(self) -> int:
        return len(self._cached)

    def refresh(self) -> None:
        """Take in what has been written, by any process."""
        present = set(self.folder.glob("*/*.frames"))
        self._cached = {name: video for name, video in self.videos.items() if self.file(name) in present}

    def file(self, sample_id: str) -> Path:
        digest = str(self.videos[sample_id].digest)
        return self.folder / digest[:2] / f"{digest}.frames"

    def fill(self, ids: Sequence[str]) -> list[str]:
        """Cache these samples' frames on every core, and return why any failed."""
        from joblib import Parallel, delayed

        jobs = (delayed(_cache_one)(self.videos[each], self.side, self.file(each)) for each in ids)
        pool = Parallel(max(1, min(own_cores(), len(ids))), return_as="generator_unordered")
        return [failure for failure in track(pool(jobs), len(ids), "Caching frames") if failure]

    def read(self, sample_id: str) -> Footage:
        try:
            frames = msgspec.msgpack.decode(self.file(sample_id).read_bytes(), type=list[bytes])
        except msgspec.DecodeError:
            raise InputError(f"{self.file(sample_id)} is damaged. Delete it, and it will be made again.") from None
        return Footage(frames, self.videos[sample_id].fps)


def write_frames(path: Path, footage: Footage) -> None:
    write_file(path, msgspec.msgpack.encode(footage.frames))


def _cache_one(video: Video, side: int, file: Path) -> str | None:
    from isharah.media.footage import read_footage

    try:
        write_frames(file, read_footage(video, side))
    except InputError as error:
        return str(error)
    return None
