"""Timed glosses and sentences, as one ELAN, LosslessCut or subtitle file for each recording."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Prediction, Sample, Span
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset
from isharah.datasets.loose import player_delay
from isharah.formats.timeline import write_timeline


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


class Timelines:
    """Several recordings go in a folder: `times.eaf` becomes `times/NAME.eaf`. Made before the work, to fail early."""

    def __init__(
        self, out: Path, locations: Mapping[str, ClipLocation], force: bool, inputs: Collection[object]
    ) -> None:
        self.locations = locations
        recordings = defaultdict(list)
        for name, location in locations.items():
            recordings[location.recording].append(name)
        self.destination = out if len(recordings) == 1 else out.with_suffix("")
        self.files = {  # a recording that holds several clips is named after its first
            out if len(recordings) == 1 else self.destination / (quote(names[0], safe=" ") + out.suffix): names
            for names in recordings.values()
        }
        for file in self.files:
            refuse_overwrite(file, force, inputs=inputs)

    def write(self, predictions: Sequence[Prediction]) -> None:
        by_id = {each.id: each for each in predictions}
        if untimed := [each.id for each in predictions if any(sign.start is None for sign in each.signs)]:
            raise InputError(f"The frame rate of {untimed[0]} is unknown, so it has no times. Give it with --fps.")
        for file, names in self.files.items():
            texts, glosses = [], []
            for whole, start in ((by_id[name], self.locations[name].start) for name in names if name in by_id):
                glosses += [
                    Span(start + (each.start or 0), start + (each.end or 0), each.gloss) for each in whole.signs
                ]
                for each in (each for each in whole.sentences or [whole] if each.text and each.end):
                    # A project has room for one tier, so there a sentence carries its glosses.
                    tags = (
                        {"gloss": " ".join(each.glosses), "text": str(each.text)}
                        if file.suffix.lower() == ".llc"
                        else {}
                    )
                    texts.append(Span(start + (each.start or 0), start + (each.end or 0), str(each.text), tags))
            if not glosses and not texts:
                log.warning(f"No signs were recognised, so {file} has none.")
            tiers = {"text": texts, "gloss": glosses} if texts else {"gloss": glosses}
            in_order = {name: sorted(spans, key=lambda span: span.start) for name, spans in tiers.items()}
            write_timeline(file, in_order, self.locations[names[0]].media)
        log.info(f"Wrote the times of {counted(len(self.files), 'recording')} to {self.destination}.")
