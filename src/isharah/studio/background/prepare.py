"""What happens to a recording once it is in: preview, keypoints, a suggested cut and warnings."""

import json
import shutil
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from isharah.core.files import atomic, write_file
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Cuts, Poses, Take, Video
from isharah.datasets.keypoints import POOR_HANDS
from isharah.media.movement import movement
from isharah.media.tracks import Track
from isharah.media.video import probe, read_frames
from isharah.media.writer import write_preview
from isharah.segmenting.cutting import GUESS, cut_recording
from isharah.studio.background.checker import model_for
from isharah.studio.corpus.cache import KEYPOINTS, MOVEMENT, PREVIEW
from isharah.studio.corpus.preparation import note_cached, pass_on
from isharah.studio.corpus.recordings import asked_for
from isharah.studio.corpus.store import Corpus, Row

_DARK = 60  # of 255: what the brightest tenth of a frame stays under, so that a dark backdrop is no fault
_OUTSIDE = 0.1  # the share of frames that may have a hand beyond the top or a side; resting below is fine
_CURVE_RATE = 15  # points a second
_LIMBS = ISHARAH86.indices("right_hand") + ISHARAH86.indices("left_hand")
_LIMBS += ISHARAH86.indices("body", ("left_wrist", "right_wrist"))


def prepare(corpus: Corpus, recording: Row) -> None:
    """Fill the recording's cache and, the first time, pass it on for review. Safe to stop and to repeat."""
    try:
        _prepare(corpus, recording)
    finally:
        if not corpus.has("recordings", recording["id"]):  # withdrawn meanwhile
            shutil.rmtree(corpus.cache(recording["id"]), ignore_errors=True)


def _prepare(corpus: Corpus, recording: Row) -> None:
    folder, video = corpus.cache(recording["id"]), probe(Video(str(corpus.original(recording["digest"]))))
    assert video.fps and video.width and video.height
    if not (folder / PREVIEW).exists():
        no_skeleton = np.full((1, len(ISHARAH86), 2), np.nan, np.float32)
        write_preview(video, Track(no_skeleton, video.fps, video.width, video.height), folder / PREVIEW)
    if recording["kind"] == "terms":
        return note_cached(corpus, recording["id"], stage="done")
    if not (folder / KEYPOINTS).exists():
        from isharah.media.tracker.pool import track_video

        keypoints = track_video(video).keypoints
        with atomic(folder / KEYPOINTS) as draft:
            np.save(draft, keypoints)
    track = Track(np.load(folder / KEYPOINTS), video.fps, video.width, video.height)
    poses = track.poses
    activity = movement(poses)[:: max(1, round(video.fps / _CURVE_RATE))]
    write_file(folder / MOVEMENT, json.dumps(np.round(100 * activity).astype(int).tolist()))
    if recording["stage"] != "waiting":
        return note_cached(corpus, recording["id"])
    return _suggest_cut(corpus, recording, track, poses)


def warnings_for(track: Track, light: NDArray[np.float64], start: float, end: float) -> list[str]:
    """`light` is each frame's time and brightness."""
    assert track.fps
    first = min(int(start * track.fps), len(track.keypoints) - 1)
    keypoints = track.keypoints[first : int(end * track.fps) + 1]
    x, y = keypoints[:, _LIMBS, 0], keypoints[:, _LIMBS, 1]
    outside = (((x < 0) | (x > track.width) | (y < 0)) & (y < track.height)).any(axis=1)
    faults = {
        "dark": np.median(np.interp(np.linspace(start, end, 9), *light.T)) < _DARK,
        "hands": outside.mean() > _OUTSIDE or ISHARAH86.signing(keypoints).mean() < POOR_HANDS,
    }
    return [name for name, found in faults.items() if found]


def _suggest_cut(corpus: Corpus, recording: Row, track: Track, poses: Poses) -> None:
    assert track.fps
    duration, sentences = len(track.keypoints) / track.fps, asked_for(corpus, recording)
    frames = read_frames(Video(str(corpus.cache(recording["id"]) / PREVIEW)), max_side=48)
    light = np.array([(frame.time, np.percentile(frame.pixels.max(axis=2), 90)) for frame in frames])
    labels = {str(each["id"]): tuple(each["gloss"].split()) for each in sentences}
    model = model_for(corpus, labels.values()) if recording["kind"] == "batch" else None
    cuts = cut_recording(poses, labels, model)
    if recording["kind"] != "batch" and cuts.missing:  # the signer said that it is there, so let a person look
        cuts = Cuts([Take(0, duration, cuts.missing[0], "no signing was found")], [])
    warnings = {take: warnings_for(track, light, take.start, take.end) for take in cuts.takes}
    found = [own for take, own in warnings.items() if take.kept] or [warnings_for(track, light, 0, duration)]
    common = [name for name in ("dark", "hands") if 3 * sum(name in each for each in found) >= len(found)]
    doubt = (len(cuts.missing) + _count_flagged(cuts.takes) + len(common)) / len(labels)
    pass_on(corpus, recording, warnings, duration=duration, fps=track.fps, warnings=" ".join(common), doubt=doubt)


def _count_flagged(takes: Sequence[Take]) -> int:
    """Where every label is a guess from the order, as before there is a model, that singles out no take."""
    all_guessed = all(GUESS in take.flag for take in takes if take.kept)
    return sum(take.flag not in ("", GUESS if all_guessed else "") for take in takes)
