"""Signing that goes on: long clips and live frames, split into sentences where the signer rests."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from isharah.core.errors import InputError, about
from isharah.core.records import USUAL_FPS, Clip, Poses, Prediction, Video
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES
from isharah.inference.cutting import MARGIN
from isharah.inference.movement import Curve, bursts, hands_drop, movement, with_margins

if TYPE_CHECKING:
    from isharah.inference.model import Model

# Seconds.
REST = 0.7  # that end a sentence
LONG = 20  # a longer clip is more than one sentence, and signing that goes on longer is cut where it is slowest
_SHORTEST = 0.4  # of a sentence
_FRAGMENT, _CLEAR_REST = 1.2, 1.5  # so brief a movement, beside so short a rest, is part of a longer sentence
_AWAY = 1.5  # without hands, after which they are taken to have left the picture, wherever they were last seen
_REMEMBERED = 8  # before the sentence in progress, to tell where the hands rest
_EVERY = 0.1  # between looks for a rest

_MOST_BREAKS = 10
_KEPT = 0.8  # of a short clip's glosses; a split that keeps fewer took a still sign for a rest


class Stream:
    """What `Model.stream` returns. It holds half a minute of frames at most."""

    def __init__(self, model: "Model", fps: float | None, rest: float, sentences: Sequence[str] | None = None) -> None:
        self.sentences = sentences
        self.model, self.fps, self.rest = model, (model.run.info.fps or USUAL_FPS) if fps is None else fps, rest
        if not (0 < self.fps <= 1_000 and 0 < rest < LONG):
            raise InputError(f"A stream needs a frame rate up to 1,000 and a rest under {LONG} s, both above 0.")
        self.latest: Clip | None = None  # the last frame as the model gets it, such as the points found in it
        self._convert = model.inputs.live()
        self._frames: deque[Clip] = deque(maxlen=round((LONG + _REMEMBERED + rest + 1) * self.fps))
        self._count = self._done = self._looked = 0  # frames: pushed, in finished sentences, and at the last look
        self._time, self._breaks = 0.0, 0  # of the last frame; and breaks in a row
        self._begun: int | None = None  # the first frame of the sentence in progress

    def push(self, frame: NDArray[Any], time: float | None = None) -> list[Prediction]:
        """Take uint8 RGB [height, width, 3] or keypoints [points, 2 or 3], and return the sentences that end here.

        `time` is seconds since the start, for a source that drops frames or doesn't keep to the rate.
        """
        time = max(self._time, self._count / self.fps) if time is None else time
        if not self._time <= time < math.inf:
            raise InputError(f"A frame's time must be seconds from {self._time:g} up, not {time}.")
        self._time, self._breaks = time, (self._breaks + 1) * (time - self._time > self.rest)
        if self._breaks > _MOST_BREAKS:
            raise InputError(f"The frames keep coming over {self.rest:g} s apart. Their times must be in seconds.")
        with about("The frame doesn't suit the model"):
            self.latest = self._convert(np.asarray(frame), time)
        due = round(time * self.fps) + 1 - self._count
        ended = []
        if due > self.rest * self.fps:  # a break in the frames ends a sentence too
            ended = self.close()
            self._frames.clear()
            self._done = self._count = self._count + due - 1
            due = 1
        self._frames.extend([self.latest] * due)
        self._count += max(due, 0)
        return ended + (self._look() if self._count - self._looked >= _EVERY * self.fps else [])

    def pending(self) -> Prediction | None:
        """The sentence in progress, as read so far."""
        if self._begun is None:
            return None
        first = max(0, self._begun - self._offset - round(MARGIN * self.fps))
        return _read_spans(self.model, self._clip(), [(first, len(self._frames))], self._offset)[0]

    def close(self) -> list[Prediction]:
        """End the sentence in progress, if there is one."""
        return self._look(ending=True) if self._frames else []

    @property
    def _offset(self) -> int:
        return self._count - len(self._frames)

    def _clip(self) -> Clip:
        return replace(self.model.inputs.joined(self._frames), fps=self.fps)

    def _look(self, ending: bool = False) -> list[Prediction]:
        self._looked, clip, offset = self._count, self._clip(), self._offset
        curve = movement(clip)
        curve[: max(0, self._done - offset)] = 0
        spans, self._begun = _sentences(curve, self.fps, self.rest), None
        if spans and not ending and len(curve) - spans[-1][1] < self.rest * self.fps:
            self._begun = offset + spans.pop()[0]
        if not spans:
            return []
        # What lingers of the last sentence's movement must not start another.
        self._done = self._count if self._begun is None else offset + spans[-1][1]
        read = _read_spans(self.model, clip, with_margins(spans, len(curve), MARGIN * self.fps), offset, self.sentences)
        return [each for each in read if each.glosses or each.text]


def predict_recordings(
    model: "Model",
    clips: Iterable[tuple[str | None, Clip]],
    sentences: Sequence[str] | None = None,
    quiet: bool = False,
) -> Iterator[Prediction]:
    """As `Model.predict_many`, except that a clip of several sentences is split into them."""
    remaining = iter(clips)
    while group := list(islice(remaining, model.inputs.sorted_together)):
        split = [_read_sentences(model, name, clip, sentences) for name, clip in group]
        single = (each for each, own in zip(group, split, strict=True) if own is None)
        whole = iter(list(model.predict_many(single, sentences, quiet=quiet)))
        yield from (own or next(whole) for own in split)


def stream_if_long(model: "Model", path: Path, fps: float | None, sentences: Sequence[str] | None) -> Prediction | None:
    """For a model that reads pictures, which are too large to hold for the whole of a long video."""
    from isharah.media.video import probe, read_frames

    video = None if path.suffix.lower() in KEYPOINT_SUFFIXES else probe(Video(str(path), fps=fps))
    if not (video and video.fps and (video.frames or 0) > LONG * video.fps):
        return None
    stream, frames = Stream(model, video.fps, REST, sentences), read_frames(video, max_side=512)
    read = [sentence for time, pixels in frames for sentence in stream.push(pixels, time)]
    return _together(model, path.stem, read + stream.close())


def _read_sentences(model: "Model", name: str | None, clip: Clip, sentences: Sequence[str] | None) -> Prediction | None:
    """None if the clip is one sentence."""
    clip = model.reader.as_trained(clip, name)
    fps = clip.fps or USUAL_FPS
    if not 0 < fps < math.inf or len(clip) < (REST + 2 * _SHORTEST) * fps:
        return None
    spans, is_long = _sentences(movement(clip), fps, REST), len(clip) > LONG * fps
    if not is_long and len(spans := _between_clear_rests(clip, spans, fps)) < 2:
        return None
    read = _read_spans(model, clip, with_margins(spans, len(clip), MARGIN * fps), 0, sentences)
    read = [each for each in read if each.glosses or each.text]
    together = _together(model, name, read)
    if is_long:
        return together
    whole = next(model.without_text().predict_many([(name, clip)], quiet=True, timed=False))
    return together if len(read) > 1 and len(together.glosses) >= _KEPT * len(whole.glosses) else None


def _between_clear_rests(clip: Clip, spans: list[tuple[int, int]], fps: float) -> list[tuple[int, int]]:
    """Joins spans across holds, lost hands and short hesitations, since a short clip is most often one sentence."""
    joined = spans[:1]
    for first, end in spans[1:]:
        begun, ended = joined[-1]
        shorter, longer = sorted((ended - begun, end - first))
        is_fragment = shorter < min(_FRAGMENT * fps, longer / 2) and first - ended < _CLEAR_REST * fps
        is_away = first - ended >= _AWAY * fps and isinstance(clip, Poses) and not _shows_hands(clip[ended:first])
        if is_away or (not is_fragment and hands_drop(clip, joined[-1], (first, end))):
            joined.append((first, end))
        else:
            joined[-1] = begun, end
    return joined


def _shows_hands(poses: Poses) -> bool:
    assert poses.layout is not None
    return bool(poses.layout.signing(poses.keypoints).mean() > 0.5)


def _together(model: "Model", name: str | None, read: list[Prediction]) -> Prediction:
    text = " ".join(each.text for each in read if each.text) if model.translates else None
    glosses, signs = [gloss for each in read for gloss in each.glosses], [sign for each in read for sign in each.signs]
    return Prediction(glosses, name, text, signs, read)


def _sentences(curve: Curve, fps: float, rest: float) -> list[tuple[int, int]]:
    spans, half = [], max(1, round(LONG * fps / 2))
    for first, end in bursts(curve, rest * fps, _SHORTEST * fps):
        while end - first > 2 * half:
            spans.append((first, first := first + half + int(curve[first + half : first + 2 * half].argmin())))
        spans.append((first, end))
    return spans


def _read_spans(
    model: "Model", clip: Clip, spans: list[tuple[int, int]], offset: int, sentences: Sequence[str] | None = None
) -> list[Prediction]:
    """Times count from `offset` frames before the clip."""
    read = list(model.predict_many(((None, clip[first:end]) for first, end in spans), sentences, quiet=True))
    for at, (first, end) in enumerate(spans if clip.fps else ()):
        start, stop = (round((offset + edge) / (clip.fps or 1), 3) for edge in (first, end))
        signs = [
            replace(sign, start=round(start + (sign.start or 0), 3), end=round(start + (sign.end or 0), 3))
            for sign in read[at].signs
        ]
        read[at] = replace(read[at], signs=signs, start=start, end=stop)
    return read
