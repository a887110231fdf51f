"""Passing clips through a network, in batches. What its scores say is for `Model` to decode."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import Tensor

from isharah.core.errors import InputError, about
from isharah.core.records import Clip, Poses, with_default_fps
from isharah.inference.inputs import Inputs, fill_batches
from isharah.inference.movement import STILL, Curve, movement, raised_span
from isharah.inference.pace import hurry
from isharah.inference.run import Run
from isharah.inference.timing import Evidence
from isharah.models.recogniser import Recogniser

NamedClip = tuple[str | None, Clip]


class Reading(NamedTuple):
    """What the network made of one clip. The tensors are None if it shows no hands or no movement."""

    id: str | None
    clip: Clip
    log_probs: Tensor | None = None  # [steps, classes]
    local: Tensor | None = None  # those that keep closest to each sign's time
    states: Tensor | None = None  # [steps, width], for a translator
    early: Tensor | None = None  # likewise, for timing signs
    curve: Curve | None = None  # movement, from `read`

    def evidence(self, features: Tensor) -> Evidence:
        assert self.curve is not None
        return Evidence(features.float().cpu().numpy(), self.curve, raised_span(self.clip, self.curve))


class Reader:
    def __init__(self, run: Run, network: Recogniser, inputs: Inputs[Any]) -> None:
        self.run, self.network, self.inputs = run, network, inputs

    def read(self, clips: Iterable[NamedClip]) -> Iterator[Reading]:
        """As `read_once`, but a clip at an unusual pace is read again at the usual one, and a still one not at all."""
        usual = float(getattr(self.network, "pace", 0))
        for group in self._groups(clips):
            readings = list(self.read_once(group))
            factors = {at: factor for at, each in enumerate(readings) if (factor := hurry(each.log_probs, usual))}
            again = self.read_once((group[at][0], self.inputs.hurried(group[at][1], factors[at])) for at in factors)
            for at, reading in zip(factors, again, strict=True):
                readings[at] = readings[at] if reading.log_probs is None else reading._replace(clip=group[at][1])
            yield from map(self._with_movement, readings)

    def read_once(self, clips: Iterable[NamedClip]) -> Iterator[Reading]:
        for group in self._groups(clips):
            readings, prepared = [Reading(*each) for each in group], [self._prepare(*each) for each in group]
            lengths = [0 if clip is None else len(clip) for clip in prepared]
            order = sorted((at for at, length in enumerate(lengths) if length), key=lengths.__getitem__)
            for batch in fill_batches(order, lengths, self.inputs.batch_frames):
                together, frames = self.inputs.collate([prepared[at] for at in batch])
                with torch.inference_mode():
                    output = self.network(together.to(self.network.device), frames)
                scores = output.log_probs.cpu()
                kept = scores, scores if output.local is None else output.local.cpu(), output.states, output.early
                for row, (at, steps) in enumerate(zip(batch, output.steps.tolist(), strict=True)):
                    readings[at] = Reading(*group[at], *(None if each is None else each[row, :steps] for each in kept))
            yield from readings

    def as_trained(self, clip: Clip, name: object = None) -> Clip:
        """A clip that doesn't state its layout or rate is taken to have those of the training data."""
        layout = self.run.info.layout
        if isinstance(clip, Poses):
            with about(self._misfit(name)):
                if not layout:
                    raise InputError("it is keypoints, and the model reads video")
                clip = clip.checked() if clip.layout else Poses(clip.as_layout(layout), layout, clip.fps)
        return with_default_fps(clip, self.run.info.fps)

    def _groups(self, clips: Iterable[NamedClip]) -> Iterator[list[NamedClip]]:
        remaining = iter(clips)
        while group := list(islice(remaining, self.inputs.sorted_together)):
            yield group

    def _prepare(self, name: str | None, clip: Clip) -> Any:
        with about(self._misfit(name)):
            return self.inputs.prepare(clip)

    def _misfit(self, name: object) -> str:
        return f"{name or 'The clip'} doesn't suit {self.run.path}"

    def _with_movement(self, reading: Reading) -> Reading:
        if reading.log_probs is None:
            return reading
        clip = self.as_trained(reading.clip)
        curve = movement(clip)
        is_signing = curve.max() >= STILL or not self.run.info.signs_move
        return reading._replace(clip=clip, curve=curve) if is_signing else Reading(reading.id, clip, curve=curve)
