"""The first level of verification: where each sentence starts and ends in a recording."""

import json
import math
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import msgspec

from isharah.core.errors import InputError
from isharah.core.records import Span
from isharah.core.text import clean
from isharah.formats.losslesscut import format_project, read_segments
from isharah.studio.corpus.cache import MOVEMENT
from isharah.studio.corpus.digits import latin_digits
from isharah.studio.corpus.errors import RefusalError
from isharah.studio.corpus.history import changing, history_of
from isharah.studio.corpus.recordings import asked_for
from isharah.studio.corpus.store import Corpus, Row

SHORTEST = 0.1  # seconds
_ROUNDING = 0.002  # seconds; LosslessCut keeps milliseconds
_UNCHECKED = dict.fromkeys(("doubt", "reading", "checked_by"))
_UNANNOTATED = {"gloss": "", "translation": "", "note": "", "author": None}


class Segment(msgspec.Struct, frozen=True):
    """A stretch of the timeline. With no sentence it is a false start or other movement, and goes unused."""

    start: float
    end: float
    sentence: int | None = None
    id: int | None = None  # the clip that it was


class Cut(msgspec.Struct, frozen=True):
    version: int
    segments: list[Segment]
    seen: dict[int, int] = {}  # the version of each clip, as the person was shown it


def timeline(corpus: Corpus, recording_id: int) -> Row:
    recording = _cuttable(corpus, recording_id)
    curve = corpus.cache(recording_id) / MOVEMENT
    shown = ("id", "start", "end", "sentence", "flag", "stage", "version")
    return {name: recording[name] for name in ("id", "version", "stage", "duration", "fps", "warnings")} | {
        "signer": corpus.get("people", recording["person"])["code"],
        "movement": json.loads(curve.read_bytes()) if curve.exists() else [],
        "history": history_of(corpus, "recordings", recording_id),
        "segments": [{name: clip[name] for name in shown} for clip in _clips(corpus, recording_id)],
        "sentences": [
            {
                "id": each["id"],
                "code": each["code"],
                "text": each["text"] or each["gloss"],
                "reference": each["reference"],
            }
            for each in asked_for(corpus, recording)
        ],
    }


def confirm(corpus: Corpus, person: Row, recording_id: int, cut: Cut) -> int:
    """Pass the clips on to the review of signing. One that moved or was relabelled starts that review afresh."""
    with changing(corpus, person["id"], "cut") as change:
        _cuttable(corpus, recording_id)
        recording = change.as_seen("recordings", recording_id, cut.version)
        _check(corpus, recording, cut.segments)
        clips = {clip["id"]: clip for clip in _clips(corpus, recording_id)}
        for segment in cut.segments:
            clip = clips.pop(segment.id, None) or _new_clip(corpus, recording, segment)
            stage = "signing" if segment.sentence else "unused"
            if not _same(clip, segment):
                change.as_seen("clips", clip["id"], cut.seen.get(clip["id"], 0))
                place: Row = {"start": segment.start, "end": segment.end, "sentence": segment.sentence}
                place |= {} if clip["sentence"] == segment.sentence else _UNANNOTATED
                change.set("clips", clip, **place, **_UNCHECKED, stage=stage, flag="", reason=None, approver=None)
            elif clip["stage"] in ("cut", "removed"):
                change.set("clips", clip, stage=stage)
        for clip in clips.values():
            change.set("clips", change.as_seen("clips", clip["id"], cut.seen.get(clip["id"], 0)), stage="removed")
        change.set("recordings", recording, stage="done", confirmed_in=change.id)
    return change.id


def to_losslesscut(corpus: Corpus, recording_id: int) -> str:
    codes = {each["id"]: each["code"] for each in asked_for(corpus, _cuttable(corpus, recording_id))}
    spans = [Span(clip["start"], clip["end"], codes.get(clip["sentence"], "")) for clip in _clips(corpus, recording_id)]
    return format_project(spans, video_name(recording_id))


def from_losslesscut(corpus: Corpus, recording_id: int, content: bytes, name: str) -> list[Segment]:
    """The segments in a project or segment list, for a person to look over. Nothing is saved."""
    recording = _cuttable(corpus, recording_id)
    suffix = next((each for each in (".csv", ".tsv") if name.lower().endswith(each)), ".llc")
    with tempfile.TemporaryDirectory() as scratch:
        (file := Path(scratch, f"segments{suffix}")).write_bytes(content)
        try:
            project = read_segments(file)
        except InputError as error:
            raise InputError(str(error).replace(str(file), name)) from None
    if project.media and project.media != video_name(recording_id):
        raise RefusalError(
            "{name} is for the video {other}, not {video}.",
            name=name,
            other=project.media,
            video=video_name(recording_id),
        )
    ids = {latin_digits(each["code"]): each["id"] for each in asked_for(corpus, recording)}
    if strangers := [span.label for span in project.spans if latin_digits(clean(span.label)) not in ("", *ids)]:
        raise RefusalError(
            "{name} has labels that are no sentence id of this recording: {labels}.",
            name=name,
            labels=", ".join(strangers[:5]),
        )
    clips = {clip["sentence"]: clip["id"] for clip in _clips(corpus, recording_id) if clip["sentence"]}
    segments = []
    for span in sorted(project.spans, key=lambda span: span.start):
        sentence = ids.get(latin_digits(clean(span.label)))
        segments.append(Segment(span.start, min(span.end, recording["duration"]), sentence, clips.get(sentence)))
    _check(corpus, recording, segments)
    return segments


def video_name(recording_id: int) -> str:
    return f"recording-{recording_id}.mp4"


def _cuttable(corpus: Corpus, recording_id: int) -> Row:
    recording = corpus.get("recordings", recording_id)
    if recording["kind"] not in ("take", "batch") or recording["stage"] not in ("cut", "done"):
        raise RefusalError("Recording {number} has no cut to review.", number=recording_id)
    return recording


def _clips(corpus: Corpus, recording_id: int) -> list[Row]:
    return corpus.rows("SELECT * FROM clips WHERE recording = ? AND stage != 'removed' ORDER BY start", recording_id)


def _new_clip(corpus: Corpus, recording: Row, segment: Segment) -> Row:
    """It starts as removed, which is what undoing returns it to."""
    owner = {"recording": recording["id"], "signer": recording["person"], "warnings": recording["warnings"]}
    place = {"start": segment.start, "end": segment.end, "sentence": segment.sentence}
    return corpus.get("clips", corpus.insert("clips", stage="removed", **owner, **place))


def _same(clip: Row, segment: Segment) -> bool:
    moved = max(abs(clip["start"] - segment.start), abs(clip["end"] - segment.end))
    return bool(moved < _ROUNDING and clip["sentence"] == segment.sentence)


def _check(corpus: Corpus, recording: Row, segments: Sequence[Segment]) -> None:
    codes = {each["id"]: each["code"] for each in asked_for(corpus, recording)}
    labels = [segment.sentence for segment in segments]
    for segment in segments:
        start = f"{segment.start:.2f}"
        if not (math.isfinite(segment.end) and segment.start >= 0 and segment.end <= recording["duration"] + _ROUNDING):
            raise RefusalError("The segment at {start} s is outside the recording.", start=start)
        if segment.end - segment.start < (SHORTEST if segment.sentence else 0) - _ROUNDING:
            raise RefusalError("The segment at {start} s is too short.", start=start)
        if segment.sentence is not None and segment.sentence not in codes:
            raise RefusalError(
                "The segment at {start} s has a sentence that this recording was not made for.", start=start
            )
        if segment.sentence is not None and labels.count(segment.sentence) > 1:
            raise RefusalError(
                "Sentence {code} labels two segments. Keep the better one.", code=codes[segment.sentence]
            )
    labelled = sorted((segment for segment in segments if segment.sentence), key=lambda segment: segment.start)
    for first, second in pairwise(labelled):
        if second.start < first.end - _ROUNDING:
            raise RefusalError("Two sentences overlap at {start} s.", start=f"{second.start:.2f}")
