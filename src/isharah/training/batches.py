"""An epoch's batches: which frames of which clips, augmented. All of it follows from the seed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from isharah.core.layouts import Keypoints
from isharah.core.records import Sample
from isharah.core.text import steps_needed
from isharah.datasets.dataset import Store
from isharah.datasets.frames import FrameCache
from isharah.datasets.keypoints import KeypointStore
from isharah.inference.inputs import Frames, KeypointInputs, VideoInputs, View, choose_frames, fill_batches
from isharah.inference.model import Model
from isharah.models.recogniser import Labels, Pictures
from isharah.models.settings import VideoSettings
from isharah.training.augment import KeypointAugmentation
from isharah.training.splicing import Piece, Splicer, join

_WARP_PIECES = 6  # stretches of a clip that each get a speed of their own


class Example(NamedTuple):
    pieces: list[Piece]
    length: int  # frames that the network sees
    label: list[int]


class Batch(NamedTuple):
    inputs: Tensor | Pictures
    lengths: Tensor
    labels: Labels


class Batches(ABC):
    augment: nn.Module = nn.Identity()  # what is left to do on the device

    def __init__(self, store: Store, samples: Sequence[Sample], model: Model) -> None:
        self.store, self.model, self.settings = store, model, model.settings
        classes = model.run.info.classes
        self.ids = [sample.id for sample in samples]
        self.clips = [
            Piece(at, 0, store[sample.id].frames or 0, [classes[gloss] for gloss in sample.gloss])
            for at, sample in enumerate(samples)
        ]
        self.strides = [model.inputs.stride(store[each].fps) for each in self.ids]
        self.splicer = Splicer(self.clips, [sample.signer for sample in samples])
        self._fewest_frames = cache(lambda steps: next(n for n in count(1) if model.network.steps(n) >= steps))

    def plan(self, seed: int, epoch: int) -> list[list[Example]]:
        rng = np.random.default_rng([seed, epoch])
        examples = [self._example(clip, rng) for clip in self.clips]
        if size := self.settings.batch_clips:
            order = rng.permutation(len(examples)).tolist()
            batches = [order[first : first + size] for first in range(0, len(order), size)]
        else:  # like lengths go together to save padding; the noise varies the company that a clip keeps
            lengths = [example.length for example in examples]
            order = np.argsort(lengths * rng.lognormal(0, 0.02, len(lengths))).tolist()
            batches = fill_batches(order, lengths, self.settings.batch_frames)
        return [[examples[index] for index in batches[at]] for at in rng.permutation(len(batches))]

    def load(self, examples: Sequence[Example], rng: Generator) -> Batch:
        classes = torch.tensor([gloss for example in examples for gloss in example.label])
        inputs, lengths = self.model.inputs.collate([self._clip(example, rng) for example in examples])
        return Batch(inputs, lengths, Labels(classes, [len(example.label) for example in examples]))

    def cut_into_signs(self) -> None:
        scored = self.model.score_clips(((each, self.store.read(each)) for each in self.ids), local=True)
        self.splicer.cut(log_probs for _, log_probs in scored)

    def _example(self, clip: Piece, rng: Generator) -> Example:
        pieces = self.splicer.splice(clip.clip, rng) if rng.random() < self.settings.splice else [clip]
        if self.settings.cut_out:
            pieces = _with_a_gap(pieces, rng.uniform(0, self.settings.cut_out), rng)
        label = [gloss for piece in pieces for gloss in piece.label]
        length = sum((piece.end - piece.first) / self.strides[piece.clip] for piece in pieces)
        return Example(pieces, self._length(length, self._fewest_frames(steps_needed(label)), rng), label)

    @abstractmethod
    def _length(self, natural: float, fewest: int, rng: Generator) -> int:
        """How many frames to show of a clip that has `natural` ones, and whose label needs `fewest`."""

    @abstractmethod
    def _clip(self, example: Example, rng: Generator) -> Any: ...


class KeypointBatches(Batches):
    store: KeypointStore

    def __init__(self, store: KeypointStore, samples: Sequence[Sample], model: Model) -> None:
        super().__init__(store, samples, model)
        assert isinstance(model.inputs, KeypointInputs)
        self.layout = model.inputs.layout
        self.augment = KeypointAugmentation(self.layout, self.settings)

    def _length(self, natural: float, fewest: int, rng: Generator) -> int:
        if not self.settings.speed:
            return round(max(natural, fewest))
        # A hurried clip keeps some slack, so that its signs needn't be evenly spaced.
        return round(max(natural * float(np.exp(self.settings.speed * rng.uniform(-1, 1))), fewest * 1.5))

    def _clip(self, example: Example, rng: Generator) -> Keypoints:
        pieces = [self.store.read(self.ids[piece.clip], piece.first, piece.end).keypoints for piece in example.pieces]
        keypoints = join(pieces, self.layout)
        return keypoints[self._frames(len(keypoints), example.length, rng)]

    def _frames(self, frames: int, length: int, rng: Generator) -> Frames:
        positions = (np.arange(length) + rng.random()) / length
        if self.settings.speed:
            knots = np.concatenate([[0], rng.lognormal(0, 0.3, _WARP_PIECES).cumsum()])
            positions = np.interp(positions * _WARP_PIECES, np.arange(_WARP_PIECES + 1), knots / knots[-1])
        chosen: Frames = (positions * frames).astype(np.intp).clip(max=frames - 1)
        return chosen


class VideoBatches(Batches):
    """The baselines' augmentation: one random crop a clip, mirroring, and frames dropped or repeated at random."""

    store: FrameCache
    settings: VideoSettings

    def _length(self, natural: float, fewest: int, rng: Generator) -> int:
        settings = self.settings
        rescaled = int(natural * (1 + settings.rescale_time * rng.uniform(-1, 1)))
        return (max(min(max(rescaled, settings.least_frames), settings.most_frames), fewest) + 3) // 4 * 4

    def _clip(self, example: Example, rng: Generator) -> Pictures:
        assert isinstance(self.model.inputs, VideoInputs)
        clip, size, stored = example.pieces[0].clip, self.settings.image_size, self.settings.stored_size
        footage = self.store.read(self.ids[clip])
        natural = choose_frames(len(footage.frames), self.strides[clip])
        frames = np.sort(rng.choice(natural, example.length, replace=example.length > len(natural)))
        side = min(round(size * (1 + self.settings.zoom * rng.uniform(-1, 1))), stored)
        top, left = rng.integers(stored - side + 1, size=2).tolist()
        pictures = self.model.inputs.pictures(footage, frames, View(top, left, side, rng.random() < 0.5))
        if rng.random() < self.settings.occlusion:  # a grey box hides up to a quarter of the picture, for a while
            whole = np.array(pictures.pixels.shape[:3])
            extent = np.ceil(whole * rng.uniform(0.15, 0.5, 3)).astype(int)
            corner = rng.integers(whole - extent + 1)
            pictures.pixels.numpy()[tuple(map(slice, corner, corner + extent))] = 128
        return pictures


def batches_for(store: Store, samples: Sequence[Sample], model: Model) -> Batches:
    return (
        KeypointBatches(store, samples, model)
        if isinstance(store, KeypointStore)
        else VideoBatches(store, samples, model)
    )


def _with_a_gap(pieces: list[Piece], share: float, rng: Generator) -> list[Piece]:
    """One of the pieces loses a span of that share of its frames. The label stays."""
    at = int(rng.integers(len(pieces)))
    piece = pieces[at]
    gap = int((piece.end - piece.first) * share)
    first = int(rng.integers(piece.first, piece.end - gap + 1))
    return [*pieces[:at], piece._replace(end=first), piece._replace(first=first + gap, label=[]), *pieces[at + 1 :]]
