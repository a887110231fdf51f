"""A trained model, ready to read signing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from isharah.core.errors import InputError, about, some
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.core.records import Clip, Poses, Prediction, with_default_fps
from isharah.core.text import split_glosses
from isharah.formats.npy import to_keypoints
from isharah.inference.decoding import BEAM, SentenceList, beam_search
from isharah.inference.hardware import best_device
from isharah.inference.inputs import fill_batches, inputs_for
from isharah.inference.pace import hurry
from isharah.inference.run import Run
from isharah.models.recogniser import Recogniser


class Model:
    """What `load_model` returns. `run` is its folder."""

    def __init__(self, run: Run, network: Recogniser) -> None:
        self.run, self.network = run, network
        self.vocabulary = run.info.vocabulary
        self.settings = run.info.settings
        self.inputs = inputs_for(network, self.settings, run.info.fps, run.info.layout)
        self._list: tuple[tuple[str, ...], SentenceList] | None = None

    def __repr__(self) -> str:
        return f"Model({str(self.run.path)!r})"

    def predict(
        self, clip: StrPath | np.ndarray, *, fps: float | None = None, sentences: Sequence[str] | None = None
    ) -> Prediction:
        """Read one clip: a video, a folder of frames, a keypoint file, or an array [frames, points, 2 or 3].

        A bare array or .npy is taken to have the training data's layout and, unless `fps` is given,
        its frame rate. `sentences` is a fixed list of gloss strings to prefer.
        """
        path = Path(clip) if isinstance(clip, str | os.PathLike) else None
        read = self.inputs.read(path) if path else Poses(to_keypoints(clip))
        return next(self.predict_many([(path.stem if path else None, with_default_fps(read, fps))], sentences))

    def predict_many(
        self,
        clips: Iterable[tuple[str | None, Clip]],
        sentences: Sequence[str] | None = None,
        *,
        quiet: bool = False,
    ) -> Iterator[Prediction]:
        """Read named clips in batches, and yield their predictions in the same order."""
        if isinstance(sentences, str | os.PathLike):
            raise InputError("`sentences` is a list of gloss strings here. `isharah.predict` takes a file of them.")
        sentence_list = None if sentences is None else self._sentence_list(tuple(sentences))
        handless = []
        for clip_id, log_probs in self._at_usual_pace(clips):
            classes: tuple[int, ...] = ()
            if log_probs is None:
                handless.append(clip_id or "the clip")
                if len(handless) <= 3 and not quiet:
                    log.warning(f"No hands were found in {handless[-1]}, so it gets no glosses.")
            elif len(log_probs):
                classes = beam_search(log_probs.numpy())
                classes = sentence_list.choose(log_probs, classes) if sentence_list else classes
            yield Prediction([self.vocabulary[index - 1] for index in classes], clip_id)
        if len(handless) > 3 and not quiet:
            log.warning(f"No hands were found in {len(handless) - 3:,} more clips: {some(handless[3:])}.")

    def score_clips(
        self, clips: Iterable[tuple[str | None, Clip]], *, local: bool = False
    ) -> Iterator[tuple[str | None, Tensor | None]]:
        """Each clip's log-probabilities [steps, classes], or None if it shows no hands.

        `local` asks for those that keep closest to each sign's time, not for the most accurate.
        """
        device = next(self.network.parameters()).device
        remaining = iter(clips)
        while group := [
            (name, self._prepare(name, clip)) for name, clip in islice(remaining, self.inputs.sorted_together)
        ]:
            inputs = {at: clip for at, (_, clip) in enumerate(group) if clip is not None}
            lengths = [0 if clip is None else len(clip) for _, clip in group]
            scores = {}
            for batch in fill_batches(sorted(inputs, key=lengths.__getitem__), lengths, self.inputs.batch_frames):
                clips_of_batch, frames = self.inputs.collate([inputs[at] for at in batch])
                with torch.inference_mode():
                    output = self.network(clips_of_batch.to(device), frames)
                chosen = output.local if local and output.local is not None else output.log_probs
                for at, log_probs, steps in zip(batch, chosen.cpu(), output.steps.tolist(), strict=True):
                    scores[at] = log_probs[:steps]
            yield from ((name, scores.get(at)) for at, (name, _) in enumerate(group))

    def signature(self, sentences: Sequence[str] | None) -> str:
        """How predictions were decoded, for a score's signature."""
        return f"beam:{BEAM}|" + ("vocabulary:open" if sentences is None else f"sentences:{len(set(sentences))}")

    def _at_usual_pace(self, clips: Iterable[tuple[str | None, Clip]]) -> Iterator[tuple[str | None, Tensor | None]]:
        usual, remaining = float(getattr(self.network, "pace", 0)), iter(clips)
        while group := list(islice(remaining, self.inputs.sorted_together)):
            scored = list(self.score_clips(group))
            factors = {at: factor for at, (_, scores) in enumerate(scored) if (factor := hurry(scores, usual))}
            again = self.score_clips((group[at][0], self.inputs.hurried(group[at][1], factors[at])) for at in factors)
            for at, result in zip(factors, again, strict=True):
                scored[at] = scored[at] if result[1] is None else result
            yield from scored

    def _prepare(self, name: str | None, clip: Clip) -> Any:
        with about(f"{name or 'The clip'} doesn't suit {self.run.path}"):
            return self.inputs.prepare(clip)

    def _sentence_list(self, sentences: tuple[str, ...]) -> SentenceList:
        if self._list is None or self._list[0] != sentences:
            classes = self.run.info.classes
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


def load_model(run: "StrPath | Model") -> Model:
    """Open a run folder, on the best device there is."""
    if isinstance(run, Model):
        return run
    folder = Run(Path(run))
    network = folder.load_network().to(best_device())
    if folder.info.outcome is None:
        log.warning(f"{folder.path} has not finished training. These are its best weights so far.")
    return Model(folder, network)
