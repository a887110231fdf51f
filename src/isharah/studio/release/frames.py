"""Which frames a clip has, in its video and its keypoints alike."""

import numpy as np

from isharah.media.video_file import open_video_file
from isharah.studio.corpus.cache import PREVIEW
from isharah.studio.corpus.store import Corpus, Row

_NUDGE = 0.001  # seconds, as in the pages' players; LosslessCut rounds to that


def on_frames(corpus: Corpus, clip: Row) -> Row:
    """The clip, with its `start` and `end` moved out to the edges of the frames that its reviewer saw.

    Keypoints are evenly spaced and a phone's frames may not be, so those have a span of their own, `tracked`.
    """
    fps = corpus.get("recordings", clip["recording"])["fps"]
    times = open_video_file(corpus.cache(clip["recording"]) / PREVIEW).times
    edges = np.append(times, times[-1] + 1 / fps)
    first = max(0, int(np.searchsorted(times, clip["start"] + _NUDGE, "right")) - 1)
    stop = max(first + 1, int(np.searchsorted(times, clip["end"] - _NUDGE)))
    start, end = float(edges[first]), float(edges[stop])
    count = round((end - start) * fps)
    if abs(count - (stop - first)) == 1:  # jitter or one dropped frame, which is no reason to differ
        count = stop - first
    origin = round(start * fps)
    return clip | {"start": start, "end": end, "tracked": (origin / fps, (origin + count) / fps)}
