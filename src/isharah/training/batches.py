"""An epoch's batches: which frames of which clips, with time augmented. All of it follows from the seed."""

from collections.abc import Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from isharah.core.layouts import Keypoints
from isharah.core.records import Sample
from isharah.core.text import steps_needed
from isharah.datasets.dataset import Dataset
from isharah.inference.inputs import Frames, choose_frames, fill_batches, frame_stride, pad
from isharah.inference.model import Model
from isharah.models.recogniser import Labels
from isharah.training.splicing import Piece, Splicer, join

_WARP_PIECES = 6  # stretches of a clip that each get a speed of their own


class Example(NamedTuple):
    pieces: list[Piece]
    length: int  # frames that the network sees
    label: list[int]


class Batches:
    def __init__(self, dataset: Dataset, samples: Sequence[Sample], model: Model) -> None:
        self.keypoints, self.model, self.settings = dataset.keypoints, model, model.settings
        classes, run_fps = model.run.info.classes, model.run.info.fps
        self.ids = [sample.id for sample in samples]
        self.clips = [
            Piece(at, 0, self.keypoints[sample.id].frames, [classes[gloss] for gloss in sample.gloss])
            for at, sample in enumerate(samples)
        ]
        self.strides = [frame_stride(self.keypoints[each].fps, run_fps, self.settings.frame_step) for each in self.ids]
        self.splicer = Splicer(self.clips, [sample.signer for sample in samples])
        self._fewest_frames = cache(lambda steps: next(n for n in count(1) if model.network.steps(n) >= steps))

    def plan(self, seed: int, epoch: int) -> list[list[Example]]:
        rng = np.random.default_rng([seed, epoch])
        examples = [self._example(clip, rng) for clip in self.clips]
        lengths = [example.length for example in examples]
        # Like lengths go together to save padding; the noise varies the company that a clip keeps.
        order = np.argsort(lengths * rng.lognormal(0, 0.02, len(lengths))).tolist()
        batches = fill_batches(order, lengths, self.settings.batch_frames)
        return [[examples[index] for index in batches[at]] for at in rng.permutation(len(batches))]

    def load(self, batch: Sequence[Example], rng: np.random.Generator) -> tuple[Tensor, Tensor, Labels]:
        classes = torch.tensor([gloss for example in batch for gloss in example.label])
        clips = [self._keypoints(example, rng) for example in batch]
        return *pad(clips), Labels(classes, [len(example.label) for example in batch])

    def cut_into_signs(self) -> None:
        scored = self.model.score_clips(((each, self.keypoints.read(each)) for each in self.ids), local=True)
        self.splicer.cut(log_probs for _, log_probs in scored)

    def _example(self, clip: Piece, rng: np.random.Generator) -> Example:
        pieces = self.splicer.splice(clip.clip, rng) if rng.random() < self.settings.splice else [clip]
        label = [gloss for piece in pieces for gloss in piece.label]
        length = sum((piece.end - piece.first) / self.strides[piece.clip] for piece in pieces)
        fewest = self._fewest_frames(steps_needed(label))
        if self.settings.speed:  # a hurried clip keeps some slack, so that its signs needn't be evenly spaced
            length, fewest = length * np.exp(self.settings.speed * rng.uniform(-1, 1)), fewest * 1.5
        return Example(pieces, round(max(length, fewest)), label)

    def _keypoints(self, example: Example, rng: np.random.Generator) -> Keypoints:
        pieces = [
            self.keypoints.read(self.ids[piece.clip], piece.first, piece.end).keypoints for piece in example.pieces
        ]
        keypoints = join(pieces, self.model.run.info.layout)
        return keypoints[self._frames(len(keypoints), example.length, rng)]

    def _frames(self, frames: int, length: int, rng: np.random.Generator) -> Frames:
        if not self.settings.speed:
            return choose_frames(frames, frames / length)
        knots = np.concatenate([[0], rng.lognormal(0, 0.3, _WARP_PIECES).cumsum()])
        even = (np.arange(length) + rng.random()) / length
        warped = np.interp(even * _WARP_PIECES, np.arange(_WARP_PIECES + 1), knots / knots[-1])
        chosen: Frames = (warped * frames).astype(np.intp).clip(max=frames - 1)
        return chosen
