"""A trained model, ready to read signing."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from isharah.core.errors import InputError, about, some
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.core.records import Clip, Poses, Prediction, Sign, with_default_fps
from isharah.core.text import MOST_GLOSSES, Glosses, split_glosses
from isharah.formats.npy import to_keypoints
from isharah.inference.decoding import BEAM, SentenceList, beam_search
from isharah.inference.hardware import best_device
from isharah.inference.inputs import Inputs, fill_batches, inputs_for
from isharah.inference.movement import STILL, Curve, movement, raised_span
from isharah.inference.pace import hurry
from isharah.inference.run import Run, find_run
from isharah.inference.signs import timed_signs
from isharah.inference.stream import REST, Stream, predict_recordings, stream_if_long
from isharah.inference.timing import Evidence, sign_spans
from isharah.models.recogniser import Recogniser
from isharah.models.translator import Source, Translator

_TRANSLATED_AT_ONCE = 128  # sentences


class Reading(NamedTuple):
    """What the network made of one clip. The tensors are None if it shows no hands or no movement, or is glosses."""

    id: str | None
    clip: Clip | Glosses
    log_probs: Tensor | None = None  # [steps, classes]
    local: Tensor | None = None  # those that keep closest to each sign's time
    states: Tensor | None = None  # [steps, width], for a translator
    early: Tensor | None = None  # likewise, for timing signs
    curve: Curve | None = None  # movement, from `read`

    def evidence(self, features: Tensor) -> Evidence:
        assert self.curve is not None and not isinstance(self.clip, tuple)
        return Evidence(features.float().cpu().numpy(), self.curve, raised_span(self.clip, self.curve))


Named = tuple[str | None, Clip | Glosses]


class Model:
    """What `load_model` returns. `run` is its folder."""

    def __init__(self, run: Run, network: Recogniser) -> None:
        self.run, self.network = run, network
        self.vocabulary, self.classes = run.info.vocabulary, run.info.classes
        self.settings = run.info.settings
        self.translates = isinstance(network, Translator)
        self._looks = run.looks()
        self._list: tuple[tuple[str, ...], SentenceList] | None = None

    def __repr__(self) -> str:
        return f"Model({str(self.run.path)!r})"

    def predict(
        self, clip: StrPath | np.ndarray, *, fps: float | None = None, sentences: Sequence[str] | None = None
    ) -> Prediction:
        """Read one clip: a video, a folder of frames, a keypoint file, or an array [frames, points, 2 or 3].

        A bare array or .npy is taken to have the training data's layout and, unless `fps` is given,
        its frame rate. `sentences` is a fixed list of gloss strings to prefer. A long clip is split at rests.
        """
        path = Path(clip) if isinstance(clip, str | os.PathLike) else None
        if path and self.inputs.reads_video and (streamed := stream_if_long(self, path, fps, sentences)):
            return streamed
        read = self.inputs.read(path) if path else Poses(to_keypoints(clip))
        return next(predict_recordings(self, [(path.stem if path else None, with_default_fps(read, fps))], sentences))

    def stream(self, fps: float | None = None, *, rest: float = REST) -> Stream:
        """For live signing, pushed a frame at a time. A sentence ends when the signer has rested for `rest` seconds."""
        return Stream(self, fps, rest)

    def translate(self, glosses: str | Sequence[str]) -> str:
        """One sentence, from a model that reads glosses."""
        if not self.settings.reads_glosses:
            raise InputError(f"{self.run.path} reads signing. Only a 'gloss-to-text' model takes glosses.")
        if not isinstance(glosses, str) and any(len(gloss.split()) > 1 for gloss in glosses):
            raise InputError("`translate` takes one sentence: a string, or a list of its glosses.")
        label = split_glosses(glosses if isinstance(glosses, str) else " ".join(glosses))
        return next(self.predict_many([(None, label)])).text or ""

    def predict_many(
        self, clips: Iterable[Named], sentences: Sequence[str] | None = None, *, quiet: bool = False, timed: bool = True
    ) -> Iterator[Prediction]:
        """Read named clips in batches, and yield their predictions in the same order. `timed` fills in `signs`."""
        if isinstance(sentences, str | os.PathLike):
            raise InputError("`sentences` is a list of gloss strings here. `isharah.predict` takes a file of them.")
        sentence_list = None if sentences is None else self._sentence_list(tuple(sentences))
        handless: list[str] = []
        for readings in self._groups(clips):
            for each in readings:
                if not isinstance(each.clip, tuple) and each.log_probs is None and not quiet:
                    handless.append(each.id or "the clip")
                    if len(handless) <= 3:
                        fault = "No hands were found" if each.curve is None else "Nothing moves"
                        log.warning(f"{fault} in {handless[-1]}, so it gets no glosses.")
            sources = [Source(self.glosses(each, sentence_list), each.states) for each in readings]
            for each, source, text in zip(readings, sources, self._texts(sources), strict=True):
                glosses = source.glosses if self.run.info.has_glosses else ()
                prediction = Prediction(list(glosses), each.id, text, self.signs(each, glosses) if timed else [])
                if timed and text and not isinstance(each.clip, tuple) and each.clip.fps:
                    prediction = replace(prediction, start=0.0, end=round(len(each.clip) / each.clip.fps, 3))
                yield prediction
        if len(handless) > 3:
            log.warning(f"There is no signing in {len(handless) - 3:,} more clips: {some(handless[3:])}.")

    def read(self, clips: Iterable[Named]) -> Iterator[Reading]:
        """As `read_once`, but a clip at an unusual pace is read again at the usual one, and a still one not at all."""
        return (reading for readings in self._groups(clips) for reading in readings)

    def read_once(self, clips: Iterable[Named]) -> Iterator[Reading]:
        remaining = iter(clips)
        while group := [Reading(*each) for each in islice(remaining, self.inputs.sorted_together)]:
            prepared = [self._prepare(each.id, each.clip) for each in group]
            lengths = [0 if clip is None else len(clip) for clip in prepared]
            order = sorted((at for at, length in enumerate(lengths) if length), key=lengths.__getitem__)
            for batch in fill_batches(order, lengths, self.inputs.batch_frames):
                together, frames = self.inputs.collate([prepared[at] for at in batch])
                with torch.inference_mode():
                    output = self.network(together.to(self.device), frames)
                scores = output.log_probs.cpu()
                kept = scores, scores if output.local is None else output.local.cpu(), output.states, output.early
                for row, (at, steps) in enumerate(zip(batch, output.steps.tolist(), strict=True)):
                    group[at] = Reading(*group[at][:2], *(None if each is None else each[row, :steps] for each in kept))
            yield from group

    def without_text(self) -> "Model":
        """The same model, saving the time that translating takes."""
        recogniser = copy.copy(self)
        recogniser.translates = False
        return recogniser

    def signature(self, sentences: Sequence[str] | None) -> str:
        """How predictions were decoded, for a score's signature."""
        beam = self.network.beam if isinstance(self.network, Translator) else BEAM
        return f"beam:{beam}|" + ("vocabulary:open" if sentences is None else f"sentences:{len(set(sentences))}")

    @cached_property
    def inputs(self) -> Inputs[Any]:
        if self.settings.reads_glosses:
            raise InputError(f"{self.run.path} reads glosses. Give it a table of them, or use `Model.translate`.")
        return inputs_for(self.network, self.settings, self.run.info.fps, self.run.info.layout)

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _groups(self, clips: Iterable[Named]) -> Iterator[list[Reading]]:
        usual, remaining = float(getattr(self.network, "pace", 0)), iter(clips)
        while group := list(islice(remaining, 4_096 if self.settings.reads_glosses else self.inputs.sorted_together)):
            if isinstance(group[0][1], tuple):
                yield [Reading(*each) for each in group]
                continue
            readings = list(self.read_once(group))
            factors = {at: factor for at, each in enumerate(readings) if (factor := hurry(each.log_probs, usual))}
            slow: dict[int, Any] = {at: group[at][1] for at in factors}
            again = self.read_once((group[at][0], self.inputs.hurried(slow[at], factors[at])) for at in factors)
            for at, reading in zip(factors, again, strict=True):
                readings[at] = readings[at] if reading.log_probs is None else reading._replace(clip=group[at][1])
            yield [self._with_movement(each) for each in readings]

    def _with_movement(self, reading: Reading) -> Reading:
        if reading.log_probs is None or isinstance(reading.clip, tuple):
            return reading
        clip = self.as_trained(reading.clip)
        curve = movement(clip)
        return (
            reading._replace(clip=clip, curve=curve)
            if curve.max() >= STILL or not self.run.info.signs_move
            else Reading(reading.id, clip, curve=curve)
        )

    def as_trained(self, clip: Clip, name: object = None) -> Clip:
        """A clip that doesn't state its layout or rate is taken to have those of the training data."""
        layout = self.run.info.layout
        if isinstance(clip, Poses) and not clip.layout:
            with about(f"{name or 'The clip'} doesn't suit {self.run.path}"):
                if not layout:
                    raise InputError("it is keypoints, and the model reads video")
                clip = Poses(clip.as_layout(layout), layout, clip.fps)
        return with_default_fps(clip, self.run.info.fps)

    def signs(self, reading: Reading, glosses: Glosses) -> list[Sign]:
        """When each of the glosses is signed, in a reading from `read`."""
        if not glosses or reading.log_probs is None or reading.local is None or isinstance(reading.clip, tuple):
            return []
        label, scores = [self.classes[gloss] for gloss in glosses], (reading.log_probs.numpy(), reading.local.numpy())
        features = reading.early if self._looks and reading.early is not None else reading.local
        spans = sign_spans(reading.evidence(features), label, self._looks)
        return timed_signs(glosses, label, scores, spans, reading.clip.fps, self.run.info.calibration)

    def glosses(self, reading: Reading, sentence_list: SentenceList | None = None) -> Glosses:
        if isinstance(reading.clip, tuple):
            if len(reading.clip) > MOST_GLOSSES:
                raise InputError(
                    f"{reading.id or 'It'} has {len(reading.clip):,} glosses; the limit is {MOST_GLOSSES}."
                )
            return reading.clip
        if reading.log_probs is None or not len(reading.log_probs):
            return ()
        classes = beam_search(reading.log_probs.numpy())
        classes = sentence_list.choose(reading.log_probs, classes) if sentence_list else classes
        return tuple(self.vocabulary[index - 1] for index in classes)

    def _texts(self, sources: Sequence[Source]) -> Sequence[str | None]:
        """A model that knows glosses and found none writes nothing. Glosses that come again are translated once."""
        if not (self.translates and isinstance(self.network, Translator)):
            return [None] * len(sources)
        keys = [each.glosses if each.states is None else at for at, each in enumerate(sources)]
        distinct = {
            key: each
            for key, each in zip(keys, sources, strict=True)
            if each.glosses or (each.states is not None and not self.run.info.has_glosses)
        }
        order = sorted(distinct, key=lambda key: len(distinct[key].glosses))
        texts: dict[object, str] = {}
        for first in range(0, len(order), _TRANSLATED_AT_ONCE):
            batch = order[first : first + _TRANSLATED_AT_ONCE]
            with torch.inference_mode():
                texts |= dict(zip(batch, self.network.translate([distinct[key] for key in batch]), strict=True))
        return [texts.get(key, "") for key in keys]

    def _prepare(self, name: str | None, clip: Any) -> Any:
        with about(f"{name or 'The clip'} doesn't suit {self.run.path}"):
            return self.inputs.prepare(clip)

    def _sentence_list(self, sentences: tuple[str, ...]) -> SentenceList:
        if self._list is None or self._list[0] != sentences:
            classes = self.classes
            listed = dict.fromkeys(filter(None, map(split_glosses, sentences)))
            known = [tuple(classes[gloss] for gloss in each) for each in listed if classes.keys() >= set(each)]
            strangers = some(sorted({gloss for each in listed for gloss in each} - classes.keys()))
            if not known:
                raise InputError(f"The model can recognise none of the listed sentences. It never learnt: {strangers}.")
            if strangers:
                log.warning(
                    f"{len(listed) - len(known):,} sentences have glosses that the model never learnt: {strangers}."
                )
            self._list = sentences, SentenceList(known)
        return self._list[1]


def load_model(run: "StrPath | Model", *, hub: bool = True) -> Model:
    """Open a run folder or, unless `hub` is false, `owner/model` on the Hugging Face hub. It takes the best device."""
    if isinstance(run, Model):
        return run
    folder = find_run(run, hub)
    network = folder.load_network().to(best_device())
    if folder.info.outcome is None:
        log.warning(f"{folder.path} has not finished training. These are its best weights so far.")
    return Model(folder, network)
