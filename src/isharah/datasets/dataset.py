"""The dataset folder: samples that never change, their keypoints, and protocols."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec
import xxhash
from msgspec.structs import replace

from isharah.core.errors import InputError, some, unknown
from isharah.core.extents import Extent
from isharah.core.files import StrPath
from isharah.core.records import SPLITS, Sample
from isharah.core.stored import Stored, read_stored, write_stored
from isharah.core.text import counted
from isharah.datasets.frames import FrameCache
from isharah.datasets.keypoints import KeypointStore

MARKER = "dataset.json"
VIDEOS = "videos/"
_SAMPLES = "samples.jsonl"
CONTENTS = (MARKER, _SAMPLES, "keypoints", "protocols", "cache", "previews")

Apart = Literal["signers", "sentences", "clips"]


class _Header(Stored, frozen=True):
    samples: int
    language: str | None


class Protocol(Stored, frozen=True):
    """Sample ids by split, and what no two splits share."""

    apart: Apart
    train: list[str] = []
    dev: list[str] = []
    test: list[str] = []
    imported: bool | None = None  # whether `import` made it, not `split`; None in older datasets

    @property
    def splits(self) -> dict[str, list[str]]:
        """The splits that hold anything."""
        return {split: ids for split in SPLITS if (ids := getattr(self, split))}


class Dataset:
    """A dataset folder, opened. `samples` and `keypoints` are both keyed by id."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if not is_dataset(self.path):
            raise InputError(f"{self.path} is not a dataset folder. Make one with `isharah import`.")
        header = read_stored(self.path / MARKER, _Header)
        try:
            samples = msgspec.json.Decoder(Sample).decode_lines((self.path / _SAMPLES).read_bytes())
        except msgspec.DecodeError as error:
            raise InputError(f"{self.path / _SAMPLES} is damaged: {error}.") from None
        if len(samples) != header.samples:
            raise InputError(f"{self.path / _SAMPLES} has {len(samples):,} of its {counted(header.samples, 'sample')}.")
        self.language = header.language
        self.samples = {sample.id: sample for sample in samples}
        for sample in samples:  # a dataset that holds its own videos points at them from its folder
            if sample.video and sample.video.path.startswith(VIDEOS):
                video = replace(sample.video, path=str(self.path.resolve() / sample.video.path))
                self.samples[sample.id] = replace(sample, video=video)

    @classmethod
    def create(cls, path: Path, samples: list[Sample], language: str | None) -> "Dataset":
        path.mkdir()
        (path / _SAMPLES).write_bytes(msgspec.json.Encoder().encode_lines(samples))
        write_stored(path / MARKER, _Header(len(samples), language))
        return cls(path)

    def __len__(self) -> int:
        return len(self.samples)

    def __repr__(self) -> str:
        return f"Dataset({str(self.path)!r})"

    @cached_property
    def keypoints(self) -> KeypointStore:
        return KeypointStore(self.path / "keypoints")

    def frames(self, side: int) -> FrameCache:
        videos = {sample.id: sample.video for sample in self.samples.values() if sample.video}
        return FrameCache(self.path / "cache" / f"frames-{side}", side, videos)

    def frame_caches(self) -> list[FrameCache]:
        """Those that have been made, the smallest frames first."""
        sides = (folder.name.removeprefix("frames-") for folder in (self.path / "cache").glob("frames-*"))
        return [self.frames(side) for side in sorted(map(int, filter(str.isdecimal, sides)))]

    @property
    def videos(self) -> set[Path]:
        """The files and folders that it points at, which no output may replace."""
        return {Path(sample.video.path) for sample in self.samples.values() if sample.video}

    @property
    def protocols(self) -> list[str]:
        return sorted(path.stem for path in (self.path / "protocols").glob("[!.]*.json"))

    def protocol_name(self, name: str | None) -> str | None:
        """Check a name, or fill in the only one there is. None when the dataset has no protocol."""
        names = self.protocols
        if name is not None and name not in names:
            raise unknown("protocol", name, names)
        if name is None and len(names) > 1:
            raise InputError(f"{self.path} has several protocols ({some(names, 12)}). Choose one with --protocol.")
        return name or next(iter(names), None)

    def protocol(self, name: str | None = None) -> Protocol:
        """A dataset with no protocol is all training data."""
        name = self.protocol_name(name)
        if name is None:
            return Protocol("clips", train=list(self.samples))
        protocol = read_stored(self._protocol_file(name), Protocol)
        if unknown_ids := [each for ids in protocol.splits.values() for each in ids if each not in self.samples]:
            raise InputError(
                f"{self._protocol_file(name)} lists clips that the dataset lacks: {some(unknown_ids)}. "
                "Make it again with `isharah split --force`."
            )
        return protocol

    def split(self, split: str, protocol: str | None = None) -> list[Sample]:
        """With no protocol, the whole dataset serves as whichever split is asked for."""
        if split not in SPLITS:
            raise unknown("split", split, SPLITS)
        if self.protocol_name(protocol) is None:
            return list(self.samples.values())
        splits = self.protocol(protocol).splits
        if split not in splits:
            raise InputError(
                f"{self.path} has no {split} split here, only {some(splits)}. "
                "Choose another with --split, or make one with `isharah split`."
            )
        return self.pick(splits[split])

    def pick(self, ids: Iterable[str]) -> list[Sample]:
        return [self.samples[sample_id] for sample_id in ids]

    def add_protocols(self, protocols: dict[str, Protocol], *, force: bool = False) -> None:
        for name in protocols:
            if not re.fullmatch(r"\w[\w.+-]*", name):
                raise InputError(f"'{name}' can't name a protocol. Use letters, digits, '-', '_' and '.'.")
            if self._protocol_file(name).exists() and not force:
                raise InputError(
                    f"The protocol '{name}' already exists. Choose another name, or replace it with --force."
                )
        for name, protocol in protocols.items():
            write_stored(self._protocol_file(name), protocol, indent=-1)

    def extents(self, sample: Sample) -> list[Extent]:
        """What identifies a clip by content: its video, and its keypoints unless they are blank."""
        entry = self.keypoints.get(sample.id)
        found = [Extent(entry.digest, 0, entry.frames), entry.cut_from] if entry and entry.any_hand else []
        return [extent for extent in (*found, sample.video and sample.video.extent) if extent]

    def identity(self, sample: Sample) -> list[Extent]:
        """Its extents or, for a clip that is only labels, its id and labels together."""
        labels = (sample.id, sample.gloss, sample.text)
        return self.extents(sample) or [Extent(xxhash.xxh3_64_hexdigest(msgspec.json.encode(labels)), 0, 1)]

    def length(self, sample: Sample) -> tuple[int | None, float | None]:
        """A clip's frames and frame rate, each None if unknown."""
        media = self.keypoints.get(sample.id) or sample.video
        return (media.frames, media.fps) if media else (None, None)

    def _protocol_file(self, name: str) -> Path:
        return self.path / "protocols" / f"{name}.json"


def is_dataset(path: Path) -> bool:
    return (path / MARKER).is_file()


def load_dataset(dataset: "StrPath | Dataset") -> Dataset:
    """Open a dataset folder."""
    return dataset if isinstance(dataset, Dataset) else Dataset(dataset)
