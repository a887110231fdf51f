"""A trained model, ready to read signing."""

import copy
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.core.records import Clip, Prediction, Sign, Video, with_default_fps
from isharah.core.text import MOST_GLOSSES, Glosses, counted, split_glosses
from isharah.ctc.decoder import Decoder
from isharah.ctc.labels import classes_of
from isharah.datasets.loose import player_delay
from isharah.formats.keypoint_file import is_keypoint_clip
from isharah.formats.npy import to_poses
from isharah.inference.confidence import confidences
from isharah.inference.distributed import connect
from isharah.inference.forward import Emissions, ForwardPass, NamedClip, in_groups
from isharah.inference.gloss_times import sign_spans
from isharah.inference.hardware import best_device
from isharah.inference.inputs import Inputs, inputs_for
from isharah.inference.rests import (
    LONG,
    REST,
    is_long,
    join_sentences,
    long_clip_sentences,
    short_clip_sentences,
    with_still_signs,
)
from isharah.inference.stream import Stream
from isharah.inference.translation import translate_all
from isharah.media.movement import Activity, movement
from isharah.models.base import Recogniser, Source, Translator
from isharah.runs.folder import Run
from isharah.runs.hub import find_run

Detail = Literal["glosses", "confidences", "times"]  # how much of `Prediction.signs` to fill in; each costs time

_GLOSSES_TOGETHER = 4_096  # sentences held at once, so that batches can be of like lengths
_NAMED = 3  # clips without signing that get a warning each


class Model:
    """A trained recogniser or translator, as `load_model` and `train` return it.

    `vocabulary` lists the glosses that it knows, `task` says what it reads and writes, and `run` is its folder.
    """

    def __init__(self, run: Run, network: Recogniser) -> None:
        self.run, self.network = run, network
        self.task, self.settings = run.info.task, run.info.settings
        self.vocabulary, self.classes = run.info.vocabulary, classes_of(run.info.vocabulary)
        self.decoder = Decoder(self.vocabulary)  # what is used where no other is passed in
        self._frame_classifier = run.frame_classifier()
        self._listed_decoder = lru_cache(1)(partial(Decoder, self.vocabulary))  # callers give one list with every clip

    def __repr__(self) -> str:
        return f"Model({str(self.run.path)!r})"

    def predict(
        self, clip: StrPath | np.ndarray, *, fps: float | None = None, sentences: Sequence[str] | None = None
    ) -> Prediction:
        """Read one clip: a video, a folder of frames, a keypoint file, or an array [frames, points, 2 or 3].

        A bare array or .npy is taken to have the training data's layout and, unless `fps` is given, its frame rate.
        `sentences` is a fixed list of gloss strings to prefer. A clip of several sentences is split at its rests.
        """
        if isinstance(sentences, str | os.PathLike):
            raise InputError("`sentences` is a list of gloss strings here. `isharah.predict` takes a file of them.")
        decoder = self.decoder if sentences is None else self._listed_decoder(tuple(sentences))
        if isinstance(clip, str | os.PathLike):
            return self.predict_file(Path(clip), fps, decoder)
        return next(self.predict_recordings([(None, to_poses(clip, fps))], decoder))

    def stream(self, fps: float | None = None, *, rest: float = REST, decoder: Decoder | None = None) -> Stream:
        """For live signing, pushed a frame at a time. A sentence ends when the signer has rested for `rest` seconds."""
        return Stream(partial(self._predict_parts, decoder), self.inputs, fps, rest, self.run.info.signs_move)

    def translate(self, glosses: str | Sequence[str]) -> str:
        """Write one sentence of glosses as text. Only a `gloss-to-text` model can."""
        if self.task.reads != "glosses":
            raise InputError("This model reads signing. Only a 'gloss-to-text' model takes glosses.")
        if not isinstance(glosses, str) and any(len(gloss.split()) > 1 for gloss in glosses):
            raise InputError("`translate` takes one sentence: a string, or a list of its glosses.")
        label = split_glosses(glosses if isinstance(glosses, str) else " ".join(glosses))
        return next(self.translate_many([(None, label)])).text or ""

    def predict_file(self, path: Path, fps: float | None = None, decoder: Decoder | None = None) -> Prediction:
        """Its times are those that a player shows."""
        if self.task.reads == "video" and (sentences := self._stream_if_long(path, fps, decoder)) is not None:
            prediction = join_sentences(path.stem, sentences, self.task.writes_text)
        else:
            clip = with_default_fps(self.inputs.read(path), fps)
            prediction = next(self.predict_recordings([(path.stem, clip)], decoder))
        return prediction.shifted(player_delay(path))

    def predict_many(
        self,
        clips: Iterable[NamedClip],
        decoder: Decoder | None = None,
        *,
        detail: Detail = "times",
        quiet: bool = False,
    ) -> Iterator[Prediction]:
        """Read each clip whole, and yield predictions in order. Unless `quiet`, clips without signing are named."""
        decode = partial(self._decode, decoder=decoder, detail=detail)
        return in_groups(decode, self._emissions(clips, quiet), self.inputs.sorted_together)

    def predict_recordings(
        self, clips: Iterable[NamedClip], decoder: Decoder | None = None, *, quiet: bool = False
    ) -> Iterator[Prediction]:
        """As `predict_many`, except that a clip of several sentences is split into them."""
        return in_groups(partial(self._split, decoder=decoder, quiet=quiet), clips, self.inputs.sorted_together)

    def translate_many(self, labels: Iterable[tuple[str | None, Glosses]]) -> Iterator[Prediction]:
        return in_groups(self._translate, labels, _GLOSSES_TOGETHER)

    def glosses(self, emissions: Emissions, decoder: Decoder | None = None) -> Glosses:
        """To a model that never met a gloss twice in a row, that is one sign which is held or repeated."""
        decoder = decoder or self.decoder
        glosses = decoder(emissions.log_probs)
        if self.run.info.writes_repeats or decoder.sentences:
            return glosses
        return tuple(gloss for gloss, _ in groupby(glosses))

    def signs(self, emissions: Emissions, glosses: Glosses, timed: bool = True) -> list[Sign]:
        """Each of the glosses with its confidence and time, by emissions from `forward.run`."""
        if not glosses or emissions.log_probs is None:
            return []
        label, fps = [self.classes[gloss] for gloss in glosses], emissions.clip.fps
        times: list[list[Any]] = [[None, None]] * len(label)
        if timed and fps:
            spans = sign_spans(emissions, label, self._frame_classifier)
            times = [[round(edge / fps, 3) for edge in span] for span in spans]
        sure = confidences(emissions, label, self.run.info.calibration)
        return [Sign(gloss, start, end, own) for gloss, (start, end), own in zip(glosses, times, sure, strict=True)]

    def without_text(self) -> "Model":
        """The same model, saving the time that translating takes."""
        recogniser = copy.copy(self)
        recogniser.task = self.task._replace(writes_text=False)
        return recogniser

    def signature(self, decoder: Decoder | None = None) -> str:
        """How predictions were decoded, for a score's signature."""
        decoder = decoder or self.decoder
        return f"beam:{self.network.beam if isinstance(self.network, Translator) else decoder.beam}|{decoder.signature}"

    @cached_property
    def inputs(self) -> Inputs[Any]:
        if self.task.reads == "glosses":
            raise InputError("This model reads glosses. Give it a table of them, or use `Model.translate`.")
        return inputs_for(self.settings, self.run.info.fps, self.run.info.layout)

    @cached_property
    def forward(self) -> ForwardPass:
        return ForwardPass(self.run, self.network, self.inputs)

    @property
    def device(self) -> torch.device:
        return self.network.device

    def _emissions(self, clips: Iterable[NamedClip], quiet: bool) -> Iterator[Emissions]:
        signless = []
        for each in self.forward.run(clips):
            if each.log_probs is None and not quiet:
                signless.append(each.id or "the clip")
                if len(signless) <= _NAMED:
                    fault = "No hands were found" if each.activity is None else "Nothing moves"
                    log.warning(f"{fault} in {signless[-1]}, so it gets no glosses.")
            yield each
        if others := signless[_NAMED:]:
            log.warning(f"There is no signing in {counted(len(others), 'more clip')}: {some(others)}.")

    def _decode(self, emissions: list[Emissions], decoder: Decoder | None, detail: Detail) -> Iterator[Prediction]:
        sources = [Source(self.glosses(each, decoder), each.states) for each in emissions]
        for each, source, text in zip(emissions, sources, self._texts(sources), strict=True):
            glosses = source.glosses if self.task.writes_glosses else ()
            signs = [] if detail == "glosses" else self.signs(each, glosses, timed=detail == "times")
            prediction = Prediction(list(glosses), each.id, text, signs)
            if detail == "times" and text and each.clip.fps:
                prediction = replace(prediction, start=0.0, end=round(len(each.clip) / each.clip.fps, 3))
            yield prediction

    def _split(self, clips: list[NamedClip], decoder: Decoder | None, quiet: bool) -> Iterator[Prediction]:
        predict, fps = partial(self._predict_parts, decoder), self.run.info.fps
        short = list(self._emissions((each for each in clips if not is_long(each[1], fps)), quiet))
        wholes = zip(short, self._decode(short, decoder, "times"), strict=True)
        for name, clip in clips:
            if is_long(clip, fps):
                long = self.forward.as_trained(clip, name)
                sentences = long_clip_sentences(predict, long, self._signing(long, movement(long)))
                yield join_sentences(name, sentences, self.task.writes_text)
                continue
            own, whole = next(wholes)
            activity = None if own.activity is None else self._signing(own.clip, own.activity)
            sentences = [] if activity is None else short_clip_sentences(predict, own.clip, activity, whole)
            yield join_sentences(name, sentences, self.task.writes_text) if sentences else whole

    def _signing(self, clip: Clip, activity: Activity) -> Activity:
        return activity if self.run.info.signs_move else with_still_signs(clip, activity)

    def _predict_parts(self, decoder: Decoder | None, clips: Iterable[Clip]) -> Iterator[Prediction]:
        return self.predict_many(((None, clip) for clip in clips), decoder, quiet=True)

    def _stream_if_long(self, path: Path, fps: float | None, decoder: Decoder | None) -> list[Prediction] | None:
        """The frames of a long video are too large to hold all at once."""
        from isharah.media.video import probe, read_frames

        video = None if is_keypoint_clip(path) else probe(Video(str(path), fps=fps))
        if not (video and video.fps and (video.frames or 0) > LONG * video.fps):
            return None
        stream, frames = self.stream(video.fps, decoder=decoder), read_frames(video, max_side=512)
        return [sentence for time, pixels in frames for sentence in stream.push(pixels, time)] + stream.close()

    def _translate(self, labels: list[tuple[str | None, Glosses]]) -> Iterator[Prediction]:
        for name, glosses in labels:
            if len(glosses) > MOST_GLOSSES:
                raise InputError(f"{name or 'It'} has {len(glosses):,} glosses; the limit is {MOST_GLOSSES}.")
        texts = self._texts([Source(glosses, None) for _, glosses in labels])
        return (Prediction(list(glosses), name, text) for (name, glosses), text in zip(labels, texts, strict=True))

    def _texts(self, sources: Sequence[Source]) -> Sequence[str | None]:
        if not (self.task.writes_text and isinstance(self.network, Translator)):
            return [None] * len(sources)
        return translate_all(self.network, sources, self.task.has_glosses)


def load_model(run: "StrPath | Model", *, hub: bool = True) -> Model:
    """Open a run folder or, unless `hub` is false, `owner/model` on the Hugging Face hub. It takes the best device."""
    if isinstance(run, Model):
        return run
    folder = find_run(run, hub)
    network = folder.load_network().to(best_device())
    if folder.info.outcome is None:
        log.warning(f"{folder.path} has not finished training. These are its best weights so far.")
    return Model(folder, network)


def open_model(run: "StrPath | Model") -> Model:
    """For a command: on this process's own device under a launcher, and from the hub only by the prefix `hf:`."""
    connect()
    return load_model(run, hub=False)
