"""Timed glosses and sentences, as one ELAN, LosslessCut or subtitle file for each recording."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from isharah.core.errors import InputError
from isharah.core.files import refuse_overwrite
from isharah.core.log import log
from isharah.core.records import Prediction, Sample, Span, Video
from isharah.formats.timeline import write_timeline


class Timelines:
    """Several recordings go in a folder: `times.eaf` becomes `times/NAME.eaf`. Made before the work, to fail early."""

    def __init__(self, out: Path, videos: Mapping[str, Video | None], force: bool) -> None:
        """Each clip's video, by id."""
        self.videos = videos
        self.recordings: dict[object, list[str]] = defaultdict(list)
        for name, video in videos.items():
            self.recordings[(video.path, video.member) if video else name].append(name)
        # A recording that holds several clips is named after its first.
        names = [quote(own[0], safe=" ") + out.suffix for own in self.recordings.values()]
        self.files = [out] if len(names) == 1 else [out.with_suffix("") / name for name in names]
        for file in self.files:
            refuse_overwrite(file, force)

    @classmethod
    def of_samples(cls, out: Path, samples: Sequence[Sample], force: bool) -> "Timelines":
        return cls(out, {sample.id: sample.video for sample in samples}, force)

    def write(self, predictions: Sequence[Prediction]) -> None:
        by_id = {each.id: each for each in predictions}
        if untimed := [each.id for each in predictions if any(sign.start is None for sign in each.signs)]:
            raise InputError(f"The frame rate of {untimed[0]} is unknown, so it has no times. Give it with --fps.")
        for file, names in zip(self.files, self.recordings.values(), strict=True):
            texts, glosses, video = [], [], self.videos[names[0]]
            for name in filter(by_id.__contains__, names):
                offset = ((own := self.videos[name]) and own.start) or 0
                glosses += [
                    Span(offset + (each.start or 0), offset + (each.end or 0), each.gloss) for each in by_id[name].signs
                ]
                texts += [
                    Span(offset + (each.start or 0), offset + each.end, each.text)
                    for each in by_id[name].sentences or [by_id[name]]
                    if each.text and each.end
                ]
            tiers = {"text": texts, "gloss": glosses} if texts else {"gloss": glosses}
            for spans in tiers.values():
                spans.sort(key=lambda span: span.start)
            write_timeline(file, tiers, Path(video.path) if video else None)
        if len(self.files) > 1:
            log.info(f"There are {len(self.files):,} recordings, so each has its file in {self.files[0].parent}.")
