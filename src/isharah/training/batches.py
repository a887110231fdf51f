"""An epoch's batches: which frames of which clips, with time augmented. All of it follows from the seed."""

from collections.abc import Sequence
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from isharah.core.records import Sample
from isharah.core.text import steps_needed
from isharah.datasets.dataset import Dataset
from isharah.inference.alignment import align
from isharah.inference.inputs import Frames, choose_frames, fill_batches, frame_stride, pad
from isharah.inference.model import Model
from isharah.models.recogniser import Labels

_WARP_PIECES = 6  # stretches of a clip that each get a speed of their own


class Example(NamedTuple):
    clip_id: str
    spans: list[tuple[int, int]]  # the frames to join, each as first and one past the last
    length: int  # frames that the network sees
    label: list[int]


class Batches:
    def __init__(self, dataset: Dataset, samples: Sequence[Sample], model: Model) -> None:
        self.keypoints, self.model, self.settings = dataset.keypoints, model, model.settings
        classes, run_fps = model.run.info.classes, model.run.info.fps
        self.ids = [sample.id for sample in samples]
        self.labels = [[classes[gloss] for gloss in sample.gloss] for sample in samples]
        self.frames = [self.keypoints[each].frames for each in self.ids]
        self.strides = [frame_stride(self.keypoints[each].fps, run_fps, self.settings.frame_step) for each in self.ids]
        # The frames at which one sign gives way to the next, or 0 while unknown: [clips, longest label - 1].
        self.joins = np.zeros((len(samples), max(map(len, self.labels)) - 1), np.int64)
        self._fewest_frames: dict[int, int] = {}

    def plan(self, seed: int, epoch: int) -> list[list[Example]]:
        rng = np.random.default_rng([seed, epoch])
        examples = [self._example(index, rng) for index in range(len(self.ids))]
        lengths = [example.length for example in examples]
        # Like lengths go together to save padding; the noise varies the company that a clip keeps.
        order = np.argsort(lengths * rng.lognormal(0, 0.04, len(lengths))).tolist()
        batches = fill_batches(order, lengths, self.settings.batch_frames)
        return [[examples[index] for index in batches[at]] for at in rng.permutation(len(batches))]

    def load(self, batch: Sequence[Example], rng: np.random.Generator) -> tuple[Tensor, Tensor, Labels]:
        clips = [self.keypoints.read(example.clip_id).keypoints[self._frames(example, rng)] for example in batch]
        classes = torch.tensor([gloss for example in batch for gloss in example.label])
        return *pad(clips), Labels(classes, [len(example.label) for example in batch])

    def find_joins(self) -> None:
        """Cut each clip that the model now reads correctly into its signs, so that they can be reordered."""
        scored = self.model.score_clips((each, self.keypoints.read(each)) for each in self.ids)
        for index, (_, log_probs) in enumerate(scored):
            label = self.labels[index]
            self.joins[index] = 0
            if log_probs is not None and [c for c in log_probs.argmax(1).unique_consecutive().tolist() if c] == label:
                frames_per_step = self.frames[index] / len(log_probs)
                middles = [(end + start) / 2 for (_, end), (start, _) in pairwise(align(log_probs.numpy(), label))]
                self.joins[index, : len(middles)] = np.ceil(np.array(middles) * frames_per_step)

    def _example(self, index: int, rng: np.random.Generator) -> Example:
        label, spans = self.labels[index], [(0, self.frames[index])]
        if self.joins[index].any() and rng.random() < self.settings.reorder:
            signs = list(pairwise([0, *self.joins[index, : len(label) - 1].tolist(), self.frames[index]]))
            drawn = rng.permutation(len(label))[: rng.integers(max(1, len(label) - 2), len(label) + 1)]
            chosen = [at for at in drawn if signs[at][0] < signs[at][1]]
            if chosen:
                label, spans = [label[at] for at in chosen], [signs[at] for at in chosen]
        stride = self.strides[index] * np.exp(self.settings.speed * rng.uniform(-1, 1))
        length = round(sum(end - first for first, end in spans) / stride)
        needed = steps_needed(label)
        if needed not in self._fewest_frames:
            self._fewest_frames[needed] = next(n for n in count(1) if self.model.network.steps(n) >= needed)
        fewest = self._fewest_frames[needed]
        if self.settings.speed:  # a hurried clip keeps some slack, so that its signs needn't be evenly spaced
            fewest = round(fewest * 1.5)
        return Example(self.ids[index], spans, max(length, fewest), label)

    def _frames(self, example: Example, rng: np.random.Generator) -> Frames:
        frames = np.concatenate([np.arange(*span) for span in example.spans])
        if not self.settings.speed:
            return frames[choose_frames(len(frames), len(frames) / example.length)]
        knots = np.concatenate([[0], rng.lognormal(0, 0.3, _WARP_PIECES).cumsum()])
        even = (np.arange(example.length) + rng.random()) / example.length
        warped = np.interp(even * _WARP_PIECES, np.arange(_WARP_PIECES + 1), knots / knots[-1])
        chosen: Frames = frames[(warped * len(frames)).astype(np.intp).clip(max=len(frames) - 1)]
        return chosen
