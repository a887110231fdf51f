"""Live frames, split into sentences where the signer rests."""

import math
from collections import deque
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from isharah.core.errors import InputError, about
from isharah.core.records import USUAL_FPS, Clip, Prediction
from isharah.inference.inputs import Inputs
from isharah.inference.rests import LONG, Predict, predict_spans, sentence_spans, with_still_signs
from isharah.media.movement import movement

# Seconds.
_REMEMBERED = 8  # before the sentence in progress, to tell where the hands rest
_EVERY = 0.1  # between looks for a rest


_MOST_BREAKS = 10


class Stream:
    """What `Model.stream` returns. It holds half a minute of frames at most."""

    def __init__(self, predict: Predict, inputs: Inputs[Any], fps: float | None, rest: float, signs_move: bool) -> None:
        self.fps, self.rest = (inputs.fps or USUAL_FPS) if fps is None else fps, rest
        self._predict, self._inputs, self._signs_move = predict, inputs, signs_move
        if not (0 < self.fps <= 1_000 and 0 < rest < LONG):
            raise InputError(f"A stream needs a frame rate up to 1,000 and a rest under {LONG} s, both above 0.")
        self.latest: Clip | None = None  # the last frame as the model gets it, such as the points found in it
        self._convert = inputs.live()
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
        span = max(0, self._begun - self._offset), len(self._frames)
        return next(iter(predict_spans(self._predict, self._clip(), [span], self._offset)), Prediction([]))

    def close(self) -> list[Prediction]:
        """End the sentence in progress, if there is one."""
        return self._look(ending=True) if self._frames else []

    @property
    def _offset(self) -> int:
        return self._count - len(self._frames)

    def _clip(self) -> Clip:
        return replace(self._inputs.joined(self._frames), fps=self.fps)

    def _look(self, ending: bool = False) -> list[Prediction]:
        self._looked, clip, offset = self._count, self._clip(), self._offset
        activity = movement(clip)
        if not self._signs_move:
            activity = with_still_signs(clip, activity, self.rest, begun=len(clip) == self._frames.maxlen)
        activity[: max(0, self._done - offset)] = 0
        spans, self._begun = sentence_spans(activity, self.fps, self.rest), None
        if spans and not ending and len(activity) - spans[-1][1] < self.rest * self.fps:
            self._begun = offset + spans.pop()[0]
        if not spans:
            return []
        # What lingers of the last sentence's movement must not start another.
        self._done = self._count if self._begun is None else offset + spans[-1][1]
        return predict_spans(self._predict, clip, spans, offset)
