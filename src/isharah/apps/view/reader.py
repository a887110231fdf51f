"""A run reading one dataset's clips, and how far each reading is from its label. No clip is stored."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from isharah.apps.view.playback import clock_of
from isharah.apps.view.uses import Use, Uses
from isharah.core.errors import InputError, about
from isharah.core.records import USUAL_FPS, Clip, Prediction, Sample, Sign, with_default_fps
from isharah.ctc.labels import steps_needed
from isharah.datasets.dataset import Dataset
from isharah.datasets.frames import FrameCache
from isharah.datasets.keypoints import KeypointStore
from isharah.runs.stores import store_for
from isharah.scoring.translation import TextScorer, tokeniser_for
from isharah.scoring.wer import Errors, count_errors

if TYPE_CHECKING:
    from isharah.inference.model import Model


class Reading(msgspec.Struct, frozen=True, gc=False):
    glosses: list[str] = []
    text: str | None = None
    errors: Errors | None = None  # in a translator's text, or else in the glosses. None if there is no such label
    use: Use | None = None
    fault: str | None = None  # why the clip couldn't be read


class Timing(msgspec.Struct, frozen=True):
    """In seconds on the page's clock."""

    signs: list[Sign] = []  # as read
    aligned: list[Sign] = []  # the label's, if the run can align it
    unlearnt: list[str] = []  # the label's glosses that keep it from that


class Reader:
    def __init__(self, model: "Model", dataset: Dataset) -> None:
        self.model, self.dataset = model, dataset
        self._store = store_for(dataset, model.task, model.settings)
        self.uses = Uses(model.run, dataset)
        self._clip = lru_cache(4)(self._load)  # a clip that is opened is read and then timed
        samples = list(dataset.samples.values())
        self._tokenize = tokeniser_for(samples) if model.task.writes_text else None
        if not any(map(self.can_read, samples)):
            raise InputError(f"No clip of {dataset.path} has {model.task.reads}, which {model.run.path} reads.")
        if isinstance(self._store, KeypointStore) and self._store:
            with about(f"{dataset.path} doesn't suit {model.run.path}"):
                model.inputs.prepare(self._store.read(next(iter(self._store)), 0, 1))

    def can_read(self, sample: Sample) -> bool:
        return bool(sample.gloss) if self._store is None else sample.id in self._store or sample.video is not None

    def needs_decoding(self, sample: Sample) -> bool:
        return self._store is not None and sample.id not in self._store

    def read(self, samples: Sequence[Sample]) -> list[Reading]:
        if self._store is None:
            predictions = self.model.translate_many((sample.id, sample.gloss) for sample in samples)
        else:
            clips = ((sample.id, self._clip(sample.id)) for sample in samples)
            predictions = self.model.predict_many(clips, detail="glosses", quiet=True)
        by_id = {str(each.id): each for each in predictions}
        errors, uses = self._errors(samples, by_id), self.uses.of(samples)
        return [Reading(each.glosses, each.text, errors.get(name), uses.get(name)) for name, each in by_id.items()]

    def time(self, sample: Sample) -> Timing:
        model, clock = self.model, clock_of(self.dataset, sample)
        if self._store is None or clock is None or not model.task.writes_glosses:
            return Timing()
        own = self._clip(sample.id)
        clip = with_default_fps(own, model.run.info.fps or USUAL_FPS)  # as the run takes it
        scale = 1 if own.fps else (clip.fps or 1) / clock.fps
        emissions = next(model.forward.run([(sample.id, clip)]))
        unlearnt = sorted(set(sample.gloss) - model.classes.keys())
        if emissions.log_probs is None:
            return Timing(unlearnt=unlearnt)
        can_align = not unlearnt and len(emissions.log_probs) >= steps_needed(sample.gloss)
        signs, aligned = (
            [
                Sign(sign.gloss, scale * (sign.start or 0), scale * (sign.end or 0), sign.confidence)
                for sign in model.signs(emissions, glosses)
            ]
            for glosses in (model.glosses(emissions), sample.gloss if can_align else ())
        )
        return Timing(signs, aligned, unlearnt)

    def _load(self, name: str) -> Clip:
        """Unlike `filled_store`, this leaves no frames or keypoints in the dataset."""
        store, video = self._store, self.dataset.samples[name].video
        if store is not None and name in store:
            return store.read(name)
        assert video is not None
        if isinstance(store, FrameCache):
            from isharah.media.footage import read_footage

            return read_footage(video, store.side)
        from isharah.media.tracker.pool import track_video

        return track_video(video).poses

    def _errors(self, samples: Sequence[Sample], read: dict[str, Prediction]) -> dict[str, Errors]:
        if not self.model.task.writes_text:
            return {each.id: count_errors(each.gloss, read[each.id].glosses) for each in samples if each.gloss}
        scorer = TextScorer([each for each in samples if each.text], tokenize=self._tokenize)
        results = scorer.score_clips({name: each.text or "" for name, each in read.items()})
        return {each.sample.id: each.errors for each in results}
