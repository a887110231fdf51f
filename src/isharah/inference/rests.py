"""Splitting a recording into sentences where the signer rests, and predicting each."""

from collections.abc import Callable, Iterable

import numpy as np
from msgspec.structs import replace

from isharah.core.records import USUAL_FPS, Clip, Poses, Prediction
from isharah.media.movement import MARGIN, Activity, active_spans, hands_drop, with_margins

# Seconds.
REST = 0.7  # that end a sentence
LONG = 20  # a longer clip is more than one sentence, and signing that goes on longer is cut where it is slowest
_SHORTEST = 0.4  # of a sentence
_FRAGMENT, _CLEAR_REST = 1.2, 1.5  # so brief a movement, beside so short a rest, is part of a longer sentence
_AWAY = 1.5  # without hands, after which they are taken to have left the picture, wherever they were last seen
_BRIEF = 5  # hands that show for no longer than this make one sentence, for a model whose signs needn't move
_KEPT = 0.8  # of a short clip's glosses; a split that keeps fewer took a still sign for a rest

Predict = Callable[[Iterable[Clip]], Iterable[Prediction]]  # reads each clip whole


def is_long(clip: Clip, default_fps: float | None) -> bool:
    return len(clip) > LONG * (clip.fps or default_fps or USUAL_FPS) > 0


def with_still_signs(clip: Clip, activity: Activity, rest: float = REST, begun: bool = False) -> Activity:
    """Also counts it as signing wherever the hands show briefly, moving or not.

    Hands that stay in view may be at rest, so there movement alone still decides. If the clip is the end of something
    that had `begun` earlier, hands at its start may have been in view for long.
    """
    if not isinstance(clip, Poses) or clip.layout is None:
        return activity
    fps, activity = clip.fps or USUAL_FPS, activity.copy()
    for first, end in active_spans(clip.layout.signing(clip.keypoints).astype(np.float32), rest * fps):
        if end - first <= _BRIEF * fps and not (begun and first < rest * fps):
            activity[first:end] = 1
    return activity


def long_clip_sentences(predict: Predict, clip: Clip, activity: Activity) -> list[Prediction]:
    return predict_spans(predict, clip, sentence_spans(activity, clip.fps or USUAL_FPS, REST))


def short_clip_sentences(predict: Predict, clip: Clip, activity: Activity, whole: Prediction) -> list[Prediction]:
    """None at all if the clip is one sentence, for which `whole` stands."""
    fps = clip.fps or USUAL_FPS
    if len(spans := _between_clear_rests(clip, sentence_spans(activity, fps, REST), fps)) < 2:
        return []
    sentences = predict_spans(predict, clip, spans)
    keeps_the_glosses = sum(len(each.glosses) for each in sentences) >= _KEPT * len(whole.glosses)
    return sentences if len(sentences) > 1 and keeps_the_glosses else []


def predict_spans(predict: Predict, clip: Clip, spans: list[tuple[int, int]], offset: int = 0) -> list[Prediction]:
    """Each span with a margin, unless nothing is read in it. Times count from `offset` frames before the clip."""
    spans = with_margins(spans, len(clip), MARGIN * (clip.fps or USUAL_FPS))
    sentences = list(predict(clip[first:end] for first, end in spans))
    if fps := clip.fps:
        times = ([round((offset + edge) / fps, 3) for edge in span] for span in spans)
        sentences = [
            replace(each.shifted(start), start=start, end=end)
            for each, (start, end) in zip(sentences, times, strict=True)
        ]
    return [each for each in sentences if each.glosses or each.text]


def join_sentences(name: str | None, sentences: list[Prediction], with_text: bool) -> Prediction:
    text = " ".join(each.text for each in sentences if each.text) if with_text else None
    glosses = [gloss for each in sentences for gloss in each.glosses]
    return Prediction(glosses, name, text, [sign for each in sentences for sign in each.signs], sentences)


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


def sentence_spans(activity: Activity, fps: float, rest: float) -> list[tuple[int, int]]:
    spans, half = [], max(1, round(LONG * fps / 2))
    for first, end in active_spans(activity, rest * fps, _SHORTEST * fps):
        while end - first > 2 * half:
            spans.append((first, first := first + half + int(activity[first + half : first + 2 * half].argmin())))
        spans.append((first, end))
    return spans
