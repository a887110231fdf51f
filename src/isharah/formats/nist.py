"""STM references, CTM hypotheses and TRN transcripts, as NIST's sclite reads them."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from isharah.core.errors import InputError, some
from isharah.core.records import Sample
from isharah.core.text import clean

_IGNORED = ("IGNORE_TIME_SEGMENT_IN_SCORING",)
_NO_WORDS = "[EMPTY]"  # CTM has no line for an empty output, so sign language systems write this


class Segment(NamedTuple):
    recording: tuple[str, str]  # file, channel
    end: float  # seconds
    sample: Sample


def parse_stm(text: str, source: str) -> list[Segment]:
    """A segment's id is its file name, with its channel and start added where a file has several."""
    lines = list(_lines(text, source, "file channel speaker begin end words", times=slice(3, 5)))
    per_file = Counter(fields[0] for _, fields, _ in lines)
    segments = []
    for number, (file, channel, speaker, begin, _, *words), (_, end) in lines:
        if words and re.fullmatch("<.*>", words[0]):
            del words[0]
        if "{" in words:
            raise InputError(f"{source}: line {number}: alternatives in braces are not supported.")
        clip_id = file if per_file[file] == 1 else f"{file}-{channel}-{begin}"
        segments.append(Segment((file, channel), end, Sample(clip_id, tuple(words), signer=speaker)))
    return segments


def scored(segments: list[Segment]) -> list[Sample]:
    return [segment.sample for segment in segments if segment.sample.gloss != _IGNORED]


def parse_ctm(text: str, source: str, segments: list[Segment] | None = None) -> list[Sample]:
    """One sample a file or, given a reference's segments, a segment: words go by their midpoint."""
    timed = defaultdict(list)
    for _, fields, (begin, duration) in _lines(text, source, "file channel begin duration word", slice(2, 4)):
        timed[fields[0], fields[1]].append((begin, begin + duration / 2, fields[4]))
    spans = defaultdict(list)
    for segment in sorted(segments or [], key=lambda segment: segment.end):
        spans[segment.recording].append(segment)
    if segments and (extra := timed.keys() - spans.keys()):
        raise InputError(
            f"{source} has files or channels that the reference lacks: {some(map(' '.join, sorted(extra)))}."
        )
    samples = []
    for recording, words in timed.items():
        own = spans.get(recording) or [Segment(recording, 0, Sample(recording[0]))]
        ends = [segment.end for segment in own[:-1]]
        assigned: list[list[str]] = [[] for _ in own]
        for _, middle, word in sorted(words, key=lambda entry: entry[0]):
            if word != _NO_WORDS:
                assigned[bisect_left(ends, middle)].append(word)
        samples += [
            Sample(segment.sample.id, tuple(glosses))
            for segment, glosses in zip(own, assigned, strict=True)
            if segment.sample.gloss != _IGNORED
        ]
    return samples


def parse_trn(text: str, source: str) -> list[Sample]:
    samples = []
    for number, line in enumerate(map(clean, text.splitlines()), 1):
        if match := re.fullmatch(r"(.*)\((\S+)\)", line):
            samples.append(Sample(match[2], tuple(match[1].split())))
        elif line and not line.startswith(";;"):
            raise InputError(f"{source}: line {number}: expected 'words (id)'.")
    return samples


def _lines(text: str, source: str, form: str, times: slice) -> Iterator[tuple[int, list[str], list[float]]]:
    for number, line in enumerate(text.splitlines(), 1):
        fields = clean(line).split()
        if not fields or fields[0].startswith(";;"):
            continue
        try:
            if len(fields) < 5:
                raise ValueError
            seconds = [float(field) for field in fields[times]]
        except ValueError:
            raise InputError(f"{source}: line {number}: expected '{form}'.") from None
        yield number, fields, seconds
