"""A trained model, ready to read signing."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from isharah.core.errors import InputError, about, some
from isharah.core.files import StrPath
from isharah.core.layouts import ISHARAH86, Keypoints
from isharah.core.log import log
from isharah.core.records import Poses, Prediction, Video
from isharah.core.text import split_glosses
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES, read_keypoint_file
from isharah.formats.npy import to_keypoints
from isharah.inference.decoding import BEAM, SentenceList, beam_search
from isharah.inference.hardware import best_device
from isharah.inference.inputs import choose_frames, fill_batches, frame_stride, pad
from isharah.inference.run import Run
from isharah.models.recogniser import Recogniser

if TYPE_CHECKING:
    from isharah.media.tracker import Tracker

MAX_FRAMES = 6_000  # that the network sees of one clip; attention needs memory by the square of it
_BATCH_FRAMES = 4_000
_SORTED_TOGETHER = 256  # clips held at once, so that batches can be of like lengths


class Model:
    """What `load_model` returns. `run` is its folder."""

    def __init__(self, run: Run, network: Recogniser) -> None:
        self.run, self.network = run, network
        self.vocabulary = run.info.vocabulary
        self.settings = run.info.settings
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
        if isinstance(clip, np.ndarray):
            return next(self.predict_many([(None, Poses(to_keypoints(clip), fps=fps))], sentences))
        path = Path(clip)
        if path.suffix.lower() in KEYPOINT_SUFFIXES:
            poses = read_keypoint_file(path)
        else:
            track = self._tracker.track(Video(str(path)))
            poses = Poses(track.keypoints, ISHARAH86, track.fps)
        return next(self.predict_many([(path.stem, poses.with_default_fps(fps))], sentences))

    def predict_many(
        self,
        clips: Iterable[tuple[str | None, Poses]],
        sentences: Sequence[str] | None = None,
        *,
        quiet: bool = False,
    ) -> Iterator[Prediction]:
        """Read named clips in batches, and yield their predictions in the same order."""
        sentence_list = None if sentences is None else self._sentence_list(tuple(sentences))
        handless = []
        for clip_id, log_probs in self.score_clips(clips):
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
        self, clips: Iterable[tuple[str | None, Poses]], *, local: bool = False
    ) -> Iterator[tuple[str | None, Tensor | None]]:
        """Each clip's log-probabilities [steps, classes], or None if it shows no hands.

        `local` asks for those that keep closest to each sign's time, not for the most accurate.
        """
        device = self.network.classifier.weight.device
        remaining = iter(clips)
        while group := [(name, self._prepare(name, poses)) for name, poses in islice(remaining, _SORTED_TOGETHER)]:
            inputs = {at: clip for at, (_, clip) in enumerate(group) if clip is not None}
            lengths = [0 if clip is None else len(clip) for _, clip in group]
            scores = {}
            for batch in fill_batches(sorted(inputs, key=lengths.__getitem__), lengths, _BATCH_FRAMES):
                with torch.inference_mode():
                    output = self.network(*(tensor.to(device) for tensor in pad([inputs[at] for at in batch])))
                chosen = output.local if local and output.local is not None else output.log_probs
                for at, log_probs, steps in zip(batch, chosen.cpu(), output.steps.tolist(), strict=True):
                    scores[at] = log_probs[:steps]
            yield from ((name, scores.get(at)) for at, (name, _) in enumerate(group))

    def signature(self, sentences: Sequence[str] | None) -> str:
        """How predictions were decoded, for a score's signature."""
        return f"beam:{BEAM}|" + ("vocabulary:open" if sentences is None else f"sentences:{len(set(sentences))}")

    def _prepare(self, name: str | None, poses: Poses) -> Keypoints | None:
        info = self.run.info
        with about(f"{name or 'The clip'} doesn't suit {self.run.path}"):
            keypoints = poses.as_layout(info.layout, self.network.points)
            if poses.fps is not None and not 0 < poses.fps < np.inf:
                raise InputError(f"its frame rate must be above 0, not {poses.fps}")
            stride = frame_stride(poses.fps, info.fps, self.settings.frame_step)
            if len(keypoints) > MAX_FRAMES * stride:
                raise InputError(
                    f"it has {len(keypoints):,} frames, and one clip may have {int(MAX_FRAMES * stride):,}"
                )
        keypoints = keypoints[choose_frames(len(keypoints), stride)]
        return keypoints if info.layout.signing(keypoints).any() else None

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

    @cached_property
    def _tracker(self) -> "Tracker":
        from isharah.media.tracker import Tracker

        return Tracker()


def load_model(run: "StrPath | Model") -> Model:
    """Open a run folder, on the best device there is."""
    if isinstance(run, Model):
        return run
    folder = Run(Path(run))
    network = folder.load_network().to(best_device())
    if folder.info.outcome is None:
        log.warning(f"{folder.path} has not finished training. These are its best weights so far.")
    return Model(folder, network)
