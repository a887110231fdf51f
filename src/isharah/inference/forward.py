"""Passing clips through a network, in batches."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

from isharah.core.errors import InputError, about
from isharah.core.records import Clip, Poses, with_default_fps
from isharah.ctc.labels import LogProbs
from isharah.inference.inputs import Inputs, fill_batches
from isharah.inference.pace import speed_up
from isharah.media.movement import STILL, Activity, movement
from isharah.models.base import Recogniser
from isharah.runs.folder import Run

NamedClip = tuple[str | None, Clip]

T = TypeVar("T")
U = TypeVar("U")


class Emissions(NamedTuple):
    """A network's output for one clip. The arrays are None if the clip shows no hands or no movement."""

    id: str | None
    clip: Clip
    log_probs: LogProbs | None = None
    local: LogProbs | None = None  # from nearby frames alone, which keep closest to each sign's time
    states: Tensor | None = None  # [steps, width], for a translator
    frame_features: Tensor | None = None  # likewise, for timing signs
    activity: Activity | None = None  # from `run`, not `run_once`


class ForwardPass:
    def __init__(self, run: Run, network: Recogniser, inputs: Inputs[Any]) -> None:
        self.network, self.inputs, self._info = network, inputs, run.info

    def run(self, clips: Iterable[NamedClip]) -> Iterator[Emissions]:
        """As `run_once`, but a clip at an unusual pace passes again at the usual one, and a still one gets nothing."""
        return in_groups(self._at_usual_pace, self._conformed(clips), self.inputs.sorted_together)

    def run_once(self, clips: Iterable[NamedClip]) -> Iterator[Emissions]:
        return in_groups(self._once, self._conformed(clips), self.inputs.sorted_together)

    def as_trained(self, clip: Clip, name: object = None) -> Clip:
        """Checked. A clip that doesn't state its layout or rate is taken to have those of the training data."""
        if isinstance(clip, Poses):
            with self._about(name):
                if not (layout := self._info.layout):
                    raise InputError("it is keypoints, and the model reads video")
                clip = clip.checked() if clip.layout else clip.named(layout)
        return with_default_fps(clip, self._info.fps)

    def _conformed(self, clips: Iterable[NamedClip]) -> Iterator[NamedClip]:
        return ((name, self.as_trained(clip, name)) for name, clip in clips)

    def _at_usual_pace(self, clips: list[NamedClip]) -> Iterator[Emissions]:
        emissions, usual = self._once(clips), 0 if self.network.pace is None else float(self.network.pace)
        factors = {at: factor for at, each in enumerate(emissions) if (factor := speed_up(each.log_probs, usual))}
        again = self._once([(clips[at][0], self.inputs.resampled(clips[at][1], factors[at])) for at in factors])
        for at, second in zip(factors, again, strict=True):
            emissions[at] = emissions[at] if second.log_probs is None else second._replace(clip=clips[at][1])
        return map(self._with_activity, emissions)

    def _once(self, clips: list[NamedClip]) -> list[Emissions]:
        emissions, prepared = [Emissions(*each) for each in clips], [self._prepare(*each) for each in clips]
        lengths = [0 if clip is None else len(clip) for clip in prepared]
        order = sorted((at for at, length in enumerate(lengths) if length), key=lengths.__getitem__)
        for batch in fill_batches(order, lengths, self.inputs.batch_frames):
            together, frames = self.inputs.collate([prepared[at] for at in batch])
            with torch.inference_mode():
                output = self.network(together.to(self.network.device), frames)
            log_probs = output.log_probs.cpu().numpy()
            local = log_probs if output.local is None else output.local.cpu().numpy()
            kept = log_probs, local, output.states, output.frame_features
            for row, (at, steps) in enumerate(zip(batch, output.steps.tolist(), strict=True)):
                emissions[at] = Emissions(*clips[at], *(None if each is None else each[row, :steps] for each in kept))
        return emissions

    def _prepare(self, name: str | None, clip: Clip) -> Any:
        with self._about(name):
            return self.inputs.prepare(clip)

    def _about(self, name: object) -> AbstractContextManager[None]:
        return about(f"{name or 'The clip'} doesn't suit the model")

    def _with_activity(self, emissions: Emissions) -> Emissions:
        if emissions.log_probs is None:
            return emissions
        activity = movement(emissions.clip)
        is_signing = activity.max() >= STILL or not self._info.signs_move
        return (emissions if is_signing else Emissions(emissions.id, emissions.clip))._replace(activity=activity)


def in_groups(work: Callable[[list[T]], Iterable[U]], items: Iterable[T], size: int) -> Iterator[U]:
    """Holds `size` items at a time: enough to make batches of like lengths, and never a whole dataset."""
    remaining = iter(items)
    while group := list(islice(remaining, size)):
        yield from work(group)
