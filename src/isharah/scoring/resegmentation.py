"""Pairing two subtitle files that may be cut into cues differently.

Cues that overlap in time form a group. Within a group, the hypothesis's words are dealt among the reference's
cues by the alignment with the fewest edits, as mwerSegmenter does for speech translation.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

import regex
from rapidfuzz.distance import Levenshtein

from isharah.core.errors import InputError
from isharah.core.records import Span
from isharah.core.text import UNSPACED

_GLOSS = regex.compile(r"\S+")
_WORD = regex.compile(rf"(?V1){UNSPACED}\p{{M}}*|[\S--{UNSPACED}]+")  # a character, in a script without spaces
_MOST_WORDS = 100_000  # in a group; aligning takes time by the square


def resegment(reference: Sequence[Span], hypothesis: Sequence[Span], is_text: bool) -> list[str]:
    """The hypothesis's words for each of the reference's cues. Both are in order of their starts."""
    return [
        words
        for said, heard in _groups(reference, hypothesis)
        for words in _deal(said, heard, _WORD if is_text else _GLOSS)
    ]


def _groups(reference: Sequence[Span], hypothesis: Sequence[Span]) -> list[tuple[list[str], list[str]]]:
    """The labels of both sides, group by group. A cue that overlaps none of the reference's joins the nearest."""
    starts, ends = [cue.start for cue in reference], list(accumulate((cue.end for cue in reference), max))
    heard: list[list[str]] = [[] for _ in reference]  # by the first of the reference's cues that each overlaps
    reach = list(range(len(reference)))  # and the last cue that any of those overlaps
    overlaps = False
    for cue in hypothesis:
        first, last = bisect_right(ends, cue.start), bisect_left(starts, cue.end) - 1
        if first <= last:
            overlaps = True
        else:
            beside = [at for at in (last, first) if 0 <= at < len(reference)]
            first = last = min(beside, key=lambda at: max(starts[at] - cue.end, cue.start - ends[at]))
        heard[first].append(cue.label)
        reach[first] = max(reach[first], last)
    if hypothesis and not overlaps:
        raise InputError(
            f"none of its cues overlaps one of the reference's in time. They start at {hypothesis[0].start:g} s "
            f"and the reference's at {starts[0]:g} s, so one file may need shifting."
        )
    edges = [0, *(at + 1 for at, last in enumerate(accumulate(reach, max)) if last == at)]
    return [
        ([cue.label for cue in reference[start:end]], [label for own in heard[start:end] for label in own])
        for start, end in pairwise(edges)
    ]


def _deal(said: list[str], heard: list[str], word: "regex.Pattern[str]") -> list[str]:
    text = " ".join(heard)
    if len(said) == 1:
        return [text]
    ours, theirs = [word.findall(label) for label in said], list(word.finditer(text))
    if max(sum(map(len, ours)), len(theirs)) > _MOST_WORDS:
        raise InputError(f"over {_MOST_WORDS:,} words go by with no break that the reference shares. Split both files.")
    # For each place between the reference's words, the places between the hypothesis's that it aligns with.
    places: list[list[int]] = [[0]]
    for step in Levenshtein.opcodes(
        [each.casefold() for own in ours for each in own], [each[0].casefold() for each in theirs]
    ):
        passed = range(step.dest_start + 1, step.dest_end + 1)
        if step.tag == "insert":
            places[-1].extend(passed)
        elif step.tag == "delete":
            places.extend([step.dest_start] for _ in range(step.src_start, step.src_end))
        else:
            places.extend([place] for place in passed)
    own_cuts = set(accumulate(len(word.findall(label)) for label in heard))  # these settle where extra words go
    cuts = [max(places[end], key=own_cuts.__contains__) for end in accumulate(map(len, ours[:-1]))]
    offsets = [*(each.start() for each in theirs), len(text)]
    return [text[offsets[start] : offsets[end]].strip() for start, end in pairwise([0, *cuts, len(theirs)])]
