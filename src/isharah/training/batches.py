"""An epoch's batches: which frames of which clips, augmented. All of it follows from the seed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from isharah.core.keypoints import Keypoints
from isharah.core.records import Sample, Sentence
from isharah.ctc.labels import steps_needed
from isharah.datasets.frames import FrameCache
from isharah.datasets.keypoints import KeypointStore
from isharah.datasets.stores import Store, read_clips
from isharah.inference.inputs import Crop, Frames, KeypointInputs, VideoInputs, fill_batches, subsample
from isharah.inference.model import Model
from isharah.models.base import Labels, PackedFrames
from isharah.models.settings import Settings, Stage, VideoSettings
from isharah.training.joining import TRANSITION, deal_sentences, in_own_space, sign_span, transition, trimmed
from isharah.training.keypoint_augment import KeypointAugmentation
from isharah.training.splicing import Segment, Splicer, join
from isharah.training.video_augment import augment_frames

_WARP_SEGMENTS = 6  # stretches of a clip that each get a speed of their own


class Example(NamedTuple):
    segments: list[Segment]
    length: int  # frames that the network sees
    label: list[int]
    sentence: Sentence


class Batch(NamedTuple):
    inputs: Tensor | PackedFrames  # empty where the glosses are the input
    lengths: Tensor
    labels: Labels


class Batches(ABC):
    augment: nn.Module = nn.Identity()  # what is left to do on the device
    splicer: Splicer | None = None

    def __init__(self, samples: Sequence[Sample], settings: Settings) -> None:
        self.settings, self.sentences = settings, [Sentence(sample.gloss, sample.text or "") for sample in samples]

    def plan(self, seed: int, epoch: int) -> list[list[Example]]:
        rng = np.random.default_rng([seed, epoch])
        examples = self._examples(rng)
        if size := self.settings.batch_clips:
            order = rng.permutation(len(examples)).tolist()
            batches = [order[first : first + size] for first in range(0, len(order), size)]
        else:  # like lengths go together to save padding; the noise varies the company that a clip keeps
            lengths = [example.length for example in examples]
            order = np.argsort(lengths * rng.lognormal(0, 0.02, len(lengths))).tolist()
            batches = fill_batches(order, lengths, self.settings.batch_frames)
        return [[examples[index] for index in batches[at]] for at in rng.permutation(len(batches))]

    def load(self, examples: Sequence[Example], rng: Generator) -> Batch:
        return Batch(*self._inputs(examples, rng), _labels(examples))

    def _examples(self, rng: Generator) -> list[Example]:
        return [self._example(at, rng) for at in range(len(self.sentences))]

    @abstractmethod
    def _example(self, at: int, rng: Generator) -> Example: ...

    @abstractmethod
    def _inputs(self, examples: Sequence[Example], rng: Generator) -> tuple[Tensor | PackedFrames, Tensor]: ...


class GlossBatches(Batches):
    """Each different pair of glosses and text once an epoch, however many signers repeat it."""

    def __init__(self, samples: Sequence[Sample], settings: Settings) -> None:
        super().__init__(list({(each.gloss, each.text): each for each in samples}.values()), settings)

    def _example(self, at: int, rng: Generator) -> Example:
        sentence = self.sentences[at]
        return Example([], max(len(sentence.text.split()), len(sentence.glosses)) + 1, [], sentence)

    def _inputs(self, examples: Sequence[Example], rng: Generator) -> tuple[Tensor, Tensor]:
        return torch.empty(0), torch.empty(0)


class StoredBatches(Batches):
    """Of the clips in a store."""

    splicer: Splicer

    def __init__(self, store: Store, samples: Sequence[Sample], model: Model, settings: Settings) -> None:
        super().__init__(samples, settings)
        self.store, self.model, self.ids = store, model, [sample.id for sample in samples]
        self.clips = [
            Segment(at, 0, store[sample.id].frames or 0, [model.classes[gloss] for gloss in sample.gloss])
            for at, sample in enumerate(samples)
        ]
        self.strides = [model.inputs.stride(store[each].fps) for each in self.ids]
        self.splicer = Splicer(self.clips, [sample.signer for sample in samples])
        self._fewest_frames = cache(lambda steps: next(n for n in count(1) if model.network.steps(n) >= steps))

    def cut_into_signs(self) -> None:
        self.splicer.cut(each.local for each in self.model.forward.run_once(read_clips(self.store, self.ids)))

    def _example(self, at: int, rng: Generator) -> Example:
        segments = self.splicer.splice(at, rng) if rng.random() < self.settings.splice else [self.clips[at]]
        if self.settings.cut_out:
            segments = _with_a_gap(segments, rng.uniform(0, self.settings.cut_out), rng)
        label = [gloss for segment in segments for gloss in segment.label]
        length = sum((segment.end - segment.first) / self.strides[segment.clip] for segment in segments)
        sentence = self.sentences[at]._replace(is_shown=label == self.clips[at].label)
        return Example(segments, self._length(length, self._fewest_frames(steps_needed(label)), rng), label, sentence)

    def _length(self, natural: float, fewest: int, rng: Generator) -> int:
        """How many frames to show of a clip that has `natural` ones, and whose label needs `fewest`."""
        return round(max(natural, fewest))


class FeatureBatches(StoredBatches):
    """A frozen encoder's output for clips as prediction shows them, made when first needed and kept in memory."""

    store: FrameCache

    @cached_property
    def _features(self) -> dict[int, Tensor]:
        return {}

    def _inputs(self, examples: Sequence[Example], rng: Generator) -> tuple[Tensor, Tensor]:
        network: Any = self.model.network
        clips = [example.segments[0].clip for example in examples]
        for clip in set(clips) - self._features.keys():
            pictures, length = self.model.inputs.collate([self.model.inputs.prepare(self.store.read(self.ids[clip]))])
            with torch.no_grad():
                self._features[clip] = network.eval().features(pictures.to(self.model.device), length).half().cpu()
        features = [self._features[clip] for clip in clips]
        return torch.cat(features).float(), torch.tensor([self._fewest_frames(len(each)) for each in features])


class ClipBatches(StoredBatches):
    """Of clips that are prepared one by one."""

    def _inputs(self, examples: Sequence[Example], rng: Generator) -> tuple[Tensor | PackedFrames, Tensor]:
        return self.model.inputs.collate([self._clip(example, rng) for example in examples])

    @abstractmethod
    def _clip(self, example: Example, rng: Generator) -> Keypoints | PackedFrames: ...


class KeypointBatches(ClipBatches):
    store: KeypointStore

    def __init__(self, store: Store, samples: Sequence[Sample], model: Model, settings: Settings) -> None:
        super().__init__(store, samples, model, settings)
        assert isinstance(model.inputs, KeypointInputs)
        self.layout = model.inputs.layout
        self.augment = KeypointAugmentation(self.layout, self.settings)

    def _length(self, natural: float, fewest: int, rng: Generator) -> int:
        if not self.settings.speed:
            return super()._length(natural, fewest, rng)
        # A sped-up clip keeps some slack, so that its signs needn't be evenly spaced.
        return round(max(natural * float(np.exp(self.settings.speed * rng.uniform(-1, 1))), fewest * 1.5))

    def _clip(self, example: Example, rng: Generator) -> Keypoints:
        segments = [
            self.store.read(self.ids[segment.clip], segment.first, segment.end).as_layout(self.layout)
            for segment in example.segments
        ]
        keypoints = join(segments, self.layout)
        return keypoints[self._frames(len(keypoints), example.length, rng)]

    def _frames(self, frames: int, length: int, rng: Generator) -> Frames:
        positions = (np.arange(length) + rng.random()) / length
        if self.settings.speed:
            knots = np.concatenate([[0], rng.lognormal(0, 0.3, _WARP_SEGMENTS).cumsum()])
            positions = np.interp(positions * _WARP_SEGMENTS, np.arange(_WARP_SEGMENTS + 1), knots / knots[-1])
        chosen: Frames = (positions * frames).astype(np.intp).clip(max=frames - 1)
        return chosen


class JoinedBatches(KeypointBatches):
    """Clips of one sign are shown alone or joined into sentences, and their labels say where each sign is."""

    def __init__(self, store: Store, samples: Sequence[Sample], model: Model, settings: Settings) -> None:
        super().__init__(store, samples, model, settings)
        lone = (clip.clip for clip in self.clips if len(clip.label) == 1)
        self._signs = {at: sign_span(self.store.read(self.ids[at])) for at in lone}

    def load(self, examples: Sequence[Example], rng: Generator) -> Batch:
        clips, spans = zip(*(self._with_spans(example, rng) for example in examples), strict=True)
        rows = torch.tensor([(at, *span) for at, own in enumerate(spans) for span in own], dtype=torch.long)
        return Batch(*self.model.inputs.collate(clips), _labels(examples)._replace(spans=rows.view(-1, 4)))

    def _examples(self, rng: Generator) -> list[Example]:
        lone = np.array(list(self._signs), np.intp)
        is_joined = rng.random(len(lone)) < self.settings.join
        groups = deal_sentences([self.clips[at] for at in lone[is_joined]], self.splicer.signers, rng)
        groups += lone[~is_joined, None].tolist()
        sentences = [self._example(at, rng) for at in range(len(self.clips)) if at not in self._signs]
        return sentences + [self._joined(group, rng) for group in groups]

    def _joined(self, group: list[int], rng: Generator) -> Example:
        segments = [trimmed(self.clips[at], self._signs[at], at == group[0], at == group[-1], rng) for at in group]
        lengths = [(each.end - each.first) / self.strides[each.clip] for each in segments]
        fewest = self._fewest_frames(2 * len(group) - 1)  # with a blank between each two signs
        length = self._length(sum(lengths) + TRANSITION * sum(lengths[1:]), fewest, rng)
        sentence = self.sentences[group[0]]._replace(is_shown=len(group) == 1)
        return Example(segments, length, [each.label[0] for each in segments], sentence)

    def _with_spans(self, example: Example, rng: Generator) -> tuple[Keypoints, list[tuple[int, ...]]]:
        """The clip, and each lone sign's class, first frame and end in it."""
        if example.segments[0].clip not in self._signs:
            return self._clip(example, rng), []
        parts: list[Keypoints] = []
        spans = []
        for segment in example.segments:
            whole = self.store.read(self.ids[segment.clip]).as_layout(self.layout)
            part = (in_own_space(whole, self.layout) if example.segments[1:] else whole)[segment.first : segment.end]
            parts += [transition(parts[-1], part, self.layout, rng)] if parts else []
            spans.append(
                sum(map(len, parts)) + np.subtract(self._signs[segment.clip], segment.first).clip(0, len(part))
            )
            parts.append(part)
        keypoints = np.concatenate(parts)
        frames = self._frames(len(keypoints), example.length, rng)
        shown = zip(example.label, frames.searchsorted(spans).tolist(), strict=True)
        return keypoints[frames], [(gloss, first, end) for gloss, (first, end) in shown if first < end]


class VideoBatches(ClipBatches):
    """The baselines' augmentation: one random crop a clip, mirroring, and frames dropped or repeated at random."""

    store: FrameCache
    settings: VideoSettings

    def _length(self, natural: float, fewest: int, rng: Generator) -> int:
        settings = self.settings
        rescaled = int(natural * (1 + settings.rescale_time * rng.uniform(-1, 1)))
        return (max(min(max(rescaled, settings.least_frames), settings.most_frames), fewest) + 3) // 4 * 4

    def _clip(self, example: Example, rng: Generator) -> PackedFrames:
        assert isinstance(self.model.inputs, VideoInputs)
        clip, size, stored = example.segments[0].clip, self.settings.image_size, self.settings.stored_size
        footage = self.store.read(self.ids[clip])
        natural = subsample(len(footage.frames), self.strides[clip])
        frames = np.sort(rng.choice(natural, example.length, replace=example.length > len(natural)))
        side = min(round(size * (1 + self.settings.zoom * rng.uniform(-1, 1))), stored)
        top, left = rng.integers(stored - side + 1, size=2).tolist()
        pictures = self.model.inputs.pictures(
            footage, frames, Crop(top, left, side, rng.random() < self.settings.mirror)
        )
        augment_frames(pictures.pixels.numpy(), self.settings, rng)
        return pictures


def batches_for(stage: Stage, store: Store | None, samples: Sequence[Sample], model: Model) -> Batches:
    settings = model.settings.with_changes(stage.changes)
    if store is None or stage.reads == "glosses":
        return GlossBatches(samples, settings)
    of_keypoints = JoinedBatches if settings.join else KeypointBatches
    of_clips = of_keypoints if isinstance(store, KeypointStore) else VideoBatches
    return (FeatureBatches if stage.reads == "features" else of_clips)(store, samples, model, settings)


def _labels(examples: Sequence[Example]) -> Labels:
    classes = torch.tensor([gloss for example in examples for gloss in example.label], dtype=torch.long)
    return Labels(classes, [len(each.label) for each in examples], [each.sentence for each in examples])


def _with_a_gap(segments: list[Segment], share: float, rng: Generator) -> list[Segment]:
    """One of the segments loses a span of that share of its frames. The label stays."""
    at = int(rng.integers(len(segments)))
    segment = segments[at]
    gap = int((segment.end - segment.first) * share)
    first = int(rng.integers(segment.first, segment.end - gap + 1))
    return [
        *segments[:at],
        segment._replace(end=first),
        segment._replace(first=first + gap, label=[]),
        *segments[at + 1 :],
    ]
