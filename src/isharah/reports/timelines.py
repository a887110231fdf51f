"""Timed glosses and sentences, as one ELAN, LosslessCut or subtitle file for each recording."""

import os
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.files import StrPath, file_name, write_file
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Prediction, Sample, Span
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset
from isharah.datasets.loose import player_delay
from isharah.formats.elan_copy import free_name, with_tiers
from isharah.formats.timeline import write_timeline
from isharah.reports.elan_files import Recording, elan_files_in, match_elan_files

_TOUCHING = 0.05  # seconds; neighbouring clips may share a frame


class ClipLocation(NamedTuple):
    """Where a clip lies."""

    recording: object  # equal for clips of one recording
    start: float = 0  # seconds to add to its predictions' times, for those that a player shows
    media: Path | None = None


def locations_of(dataset: Dataset, samples: Sequence[Sample]) -> dict[str, ClipLocation]:
    delay = cache(player_delay)

    def location(sample: Sample) -> ClipLocation:
        if video := sample.video:
            path = Path(video.path)
            return ClipLocation((video.path, video.member), delay(path) + (video.start or 0), path)
        if (entry := dataset.keypoints.get(sample.id)) and entry.cut_from and entry.fps:
            return ClipLocation(entry.cut_from.recording, entry.cut_from.first / entry.fps)
        return ClipLocation(sample.id)

    return {sample.id: location(sample) for sample in samples}


def timelines_for(
    out: Path, locations: Mapping[str, ClipLocation], elan: StrPath | None, force: bool, inputs: Collection[object]
) -> "Timelines":
    """Made before the work, to fail early."""
    return ElanCopies(out, locations, Path(elan), force, inputs) if elan else NewFiles(out, locations, force, inputs)


def output_path(out: StrPath | None, elan: StrPath | None) -> Path | None:
    """`out`, checked against `elan`. The folder for copies of ELAN files may be named without a suffix."""
    if not elan:
        return Path(out) if out else None
    path = Path(out or "")
    if path.name and not path.suffix and Path(elan).is_dir():
        return path.with_name(path.name + ".eaf")
    if path.suffix.lower() != ".eaf":
        raise InputError("--elan adds tiers to a copy, so name that with --out: a file NAME.eaf, or a folder for many.")
    return path


class Timelines(ABC):
    def __init__(self, locations: Mapping[str, ClipLocation]) -> None:
        self.locations = locations
        recordings = defaultdict(list)
        for name, location in locations.items():
            recordings[location.recording].append(name)
        self.recordings: list[list[str]] = list(recordings.values())  # each one's clips

    def write(self, predictions: Sequence[Prediction]) -> None:
        if untimed := [each.id for each in predictions if any(sign.start is None for sign in each.signs)]:
            raise InputError(f"The frame rate of {untimed[0]} is unknown, so it has no times. Give it with --fps.")
        self._write({str(each.id): each.shifted(self.locations[str(each.id)].start) for each in predictions})

    @abstractmethod
    def _write(self, predictions: Mapping[str, Prediction]) -> None:
        """Their times are a player's."""


class NewFiles(Timelines):
    """Several recordings go in a folder: `times.eaf` becomes `times/NAME.eaf`."""

    def __init__(
        self, out: Path, locations: Mapping[str, ClipLocation], force: bool, inputs: Collection[object]
    ) -> None:
        super().__init__(locations)
        is_alone = len(self.recordings) == 1
        self.destination = out if is_alone else out.with_suffix("")
        self.files = {  # a recording that holds several clips is named after its first
            out if is_alone else self.destination / file_name(names[0], out.suffix): names for names in self.recordings
        }
        _refuse_overwrites(self.files, force, inputs)

    def _write(self, predictions: Mapping[str, Prediction]) -> None:
        for file, names in self.files.items():
            tiers = _tiers([predictions[name] for name in names if name in predictions], file)
            write_timeline(file, tiers, self.locations[names[0]].media)
        log.info(f"Wrote the times of {counted(len(self.files), 'recording')} to {self.destination}.")


class ElanCopies(Timelines):
    """The copies of a folder's files keep their names: `times.eaf` becomes `times/THEIRS.eaf`."""

    def __init__(
        self, out: Path, locations: Mapping[str, ClipLocation], elan: Path, force: bool, inputs: Collection[object]
    ) -> None:
        super().__init__(locations)
        self.destination = out.with_suffix("") if elan.is_dir() else out
        if elan.is_dir() and self.destination.resolve().is_relative_to(elan.resolve()):
            raise InputError(f"The copies would lie among the originals in {elan}. Choose a folder outside it.")
        self.clips = {self._recording(names): names for names in self.recordings}
        self.files = {
            self.destination / file.path.relative_to(elan): file for file in match_elan_files(elan, self.clips)
        }
        _refuse_overwrites(self.files, force, [*inputs, *elan_files_in(elan)])

    def _recording(self, names: Sequence[str]) -> Recording:
        media = self.locations[names[0]].media
        # `import` numbers the clips of an ELAN file after its name.
        name = re.sub(r"_\d{3,}$", "", names[0]) if len(names) > 1 or self.locations[names[0]].start else names[0]
        return Recording(media.stem if media else name, media, (names[0], name))

    def _write(self, predictions: Mapping[str, Prediction]) -> None:
        # A tier has one name in all the copies, so that one --tier imports them.
        taken, added = {name for file in self.files.values() for name in file.tiers}, set[str]()
        for copy, file in self.files.items():
            tiers: dict[str, list[Span]] = {}
            for recording, origin in file.origins.items():
                own = [predictions[name].shifted(-origin) for name in self.clips[recording] if name in predictions]
                for kind, spans in _tiers(own, copy).items():
                    if early := [span.label for span in spans if span.end <= 0]:
                        log.warning(f"{copy} starts {origin:g} s into {recording.name}, so it lacks {some(early)}.")
                    name = f"isharah-{kind}" + (f" ({recording.name})" if len(file.origins) > 1 else "")
                    name = free_name(name, {*taken, *tiers})
                    added.add(name)
                    tiers[name] = [span for span in spans if span.end > 0]
            write_file(copy, with_tiers(file.path, tiers, copy.resolve().parent))
        copied = counted(len(self.files), "ELAN file")
        log.info(f"Copied {copied} to {self.destination}, adding {some(map(repr, sorted(added)))}.")


def _refuse_overwrites(files: Iterable[Path], force: bool, inputs: Iterable[object]) -> None:
    """Each file is held only against the inputs that it may be, since there can be thousands of both."""
    by_inode = defaultdict(list)
    for path in (Path(each) for each in inputs if isinstance(each, str | os.PathLike)):
        if path.exists():
            by_inode[path.stat().st_ino].append(path)
    for file in files:
        refuse_overwrite(file, force, inputs=by_inode[file.stat().st_ino] if file.exists() else ())


def _tiers(clips: Sequence[Prediction], file: Path) -> dict[str, list[Span]]:
    """One recording's sentences, if there are any, and its glosses."""
    texts: list[list[Span]] = []
    for whole in clips:
        texts.append([])
        for each in (each for each in whole.sentences or [whole] if each.text and each.start is not None):
            # A project has room for one tier, so there a sentence carries its glosses.
            tags = {"gloss": " ".join(each.glosses), "text": str(each.text)} if file.suffix.lower() == ".llc" else {}
            texts[-1].append(Span(each.start or 0, each.end or 0, str(each.text), tags))
    glosses = [[Span(each.start or 0, each.end or 0, each.gloss) for each in whole.signs] for whole in clips]
    if not any(glosses) and not any(texts):
        log.warning(f"No signs were recognised, so {file} has none.")
    tiers = {}
    for kind, spans in ({"text": texts, "gloss": glosses} if any(texts) else {"gloss": glosses}).items():
        lanes = _lanes(spans) if file.suffix.lower() == ".eaf" else [[span for own in spans for span in own]]
        for number, lane in enumerate(lanes, 1):
            tiers[kind if number == 1 else f"{kind} {number}"] = sorted(lane, key=lambda span: span.start)
    return tiers


def _lanes(clips: Sequence[list[Span]]) -> list[list[Span]]:
    """An ELAN tier can't hold two annotations at once, so a clip that overlaps another goes on a further one."""
    lanes: list[list[Span]] = [[]]
    for spans in sorted(filter(None, clips), key=lambda spans: spans[0].start):
        lane = next((each for each in lanes if not each or each[-1].end <= spans[0].start + _TOUCHING), None)
        if lane is None:
            lanes.append(lane := [])
        if lane:
            lane[-1] = replace(lane[-1], end=min(lane[-1].end, spans[0].start))
        lane += spans
    return lanes
