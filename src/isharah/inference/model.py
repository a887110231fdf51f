"""A trained model, ready to read signing."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.core.records import Clip, Poses, Prediction, Sign, with_default_fps
from isharah.core.text import MOST_GLOSSES, Glosses, counted, split_glosses
from isharah.formats.npy import to_keypoints
from isharah.inference.decoding import BEAM, SentenceList, likeliest, translate_all
from isharah.inference.hardware import best_device
from isharah.inference.inputs import Inputs, inputs_for
from isharah.inference.reader import Reader, Reading
from isharah.inference.run import Run, find_run
from isharah.inference.signs import timed_signs
from isharah.inference.stream import REST, Stream, predict_recordings, stream_if_long
from isharah.inference.timing import sign_spans
from isharah.models.recogniser import Recogniser
from isharah.models.translator import Source, Translator

_GLOSSES_TOGETHER = 4_096  # sentences held at once, so that batches can be of like lengths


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
        self,
        clips: Iterable[tuple[str | None, Clip | Glosses]],
        sentences: Sequence[str] | None = None,
        *,
        quiet: bool = False,
        timed: bool = True,
    ) -> Iterator[Prediction]:
        """Read named clips, or named glosses to translate, and yield predictions in order. `timed` fills in `signs`."""
        if isinstance(sentences, str | os.PathLike):
            raise InputError("`sentences` is a list of gloss strings here. `isharah.predict` takes a file of them.")
        listed = None if sentences is None else self._sentence_list(tuple(sentences))
        remaining: Iterator[Any] = iter(clips)
        signless: list[str] = []
        size = _GLOSSES_TOGETHER if self.settings.reads_glosses else self.inputs.sorted_together
        while group := list(islice(remaining, size)):
            if isinstance(group[0][1], tuple):
                yield from self._from_glosses(group)
                continue
            readings = list(self.reader.read(group))
            for each in (each for each in readings if each.log_probs is None and not quiet):
                signless.append(each.id or "the clip")
                if len(signless) <= 3:
                    fault = "No hands were found" if each.curve is None else "Nothing moves"
                    log.warning(f"{fault} in {signless[-1]}, so it gets no glosses.")
            yield from self._from_readings(readings, listed, timed)
        if len(signless) > 3:
            log.warning(f"There is no signing in {counted(len(signless) - 3, 'more clip')}: {some(signless[3:])}.")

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

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.run, self.network, self.inputs)

    @property
    def device(self) -> torch.device:
        return self.network.device

    def signs(self, reading: Reading, glosses: Glosses) -> list[Sign]:
        """When each of the glosses is signed, in a reading from `Reader.read`."""
        if not glosses or reading.log_probs is None or reading.local is None:
            return []
        label, scores = [self.classes[gloss] for gloss in glosses], (reading.log_probs.numpy(), reading.local.numpy())
        features = reading.early if self._looks and reading.early is not None else reading.local
        spans = sign_spans(reading.evidence(features), label, self._looks)
        return timed_signs(glosses, label, scores, spans, reading.clip.fps, self.run.info.calibration)

    def glosses(self, reading: Reading, listed: SentenceList | None = None) -> Glosses:
        if reading.log_probs is None or not len(reading.log_probs):
            return ()
        classes = likeliest(reading.log_probs)
        classes = listed.choose(reading.log_probs, classes) if listed else classes
        return tuple(self.vocabulary[index - 1] for index in classes)

    def _from_readings(self, readings: list[Reading], listed: SentenceList | None, timed: bool) -> Iterator[Prediction]:
        sources = [Source(self.glosses(each, listed), each.states) for each in readings]
        for each, source, text in zip(readings, sources, self._texts(sources), strict=True):
            glosses = source.glosses if self.run.info.has_glosses else ()
            prediction = Prediction(list(glosses), each.id, text, self.signs(each, glosses) if timed else [])
            if timed and text and each.clip.fps:
                prediction = replace(prediction, start=0.0, end=round(len(each.clip) / each.clip.fps, 3))
            yield prediction

    def _from_glosses(self, labels: list[tuple[str | None, Glosses]]) -> Iterator[Prediction]:
        for name, glosses in labels:
            if len(glosses) > MOST_GLOSSES:
                raise InputError(f"{name or 'It'} has {len(glosses):,} glosses; the limit is {MOST_GLOSSES}.")
        texts = self._texts([Source(glosses, None) for _, glosses in labels])
        return (Prediction(list(glosses), name, text) for (name, glosses), text in zip(labels, texts, strict=True))

    def _texts(self, sources: Sequence[Source]) -> Sequence[str | None]:
        if not (self.translates and isinstance(self.network, Translator)):
            return [None] * len(sources)
        return translate_all(self.network, sources, self.run.info.has_glosses)

    def _sentence_list(self, sentences: tuple[str, ...]) -> SentenceList:
        """The last is kept, since a caller gives the same one with every clip."""
        if self._list is None or self._list[0] != sentences:
            self._list = sentences, SentenceList(sentences, self.classes)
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
