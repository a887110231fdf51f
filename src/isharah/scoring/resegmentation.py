"""Pairing two subtitle files that may be cut into cues differently.

Cues that overlap in time form a group. Within a group, the hypothesis is resegmented into the reference's
cues by minimum edit distance, as mwerSegmenter does for speech translation.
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
_MOST_WORDS = 100_000  # in a group; aligning takes quadratic time


def resegment(reference: Sequence[Span], hypothesis: Sequence[Span], is_text: bool) -> list[str]:
    """The hypothesis's words for each of the reference's cues. Both are in order of their starts."""
    return [
        words
        for ref, hyp in _groups(reference, hypothesis)
        for words in _resegment_group(ref, hyp, _WORD if is_text else _GLOSS)
    ]


def _groups(reference: Sequence[Span], hypothesis: Sequence[Span]) -> list[tuple[list[str], list[str]]]:
    """The labels of both sides, group by group. A cue that overlaps none of the reference's joins the nearest."""
    starts, ends = [cue.start for cue in reference], list(accumulate((cue.end for cue in reference), max))
    hyp: list[list[str]] = [[] for _ in reference]  # by the first of the reference's cues that each overlaps
    reach = list(range(len(reference)))  # and the last cue that any of those overlaps
    overlaps = False
    for cue in hypothesis:
        first, last = bisect_right(ends, cue.start), bisect_left(starts, cue.end) - 1
        if first <= last:
            overlaps = True
        else:
            beside = [at for at in (last, first) if 0 <= at < len(reference)]
            first = last = min(beside, key=lambda at: max(starts[at] - cue.end, cue.start - ends[at]))
        hyp[first].append(cue.label)
        reach[first] = max(reach[first], last)
    if hypothesis and not overlaps:
        raise InputError(
            f"none of its cues overlaps one of the reference's in time. They start at {hypothesis[0].start:g} s "
            f"and the reference's at {starts[0]:g} s, so one file may need shifting."
        )
    edges = [0, *(at + 1 for at, last in enumerate(accumulate(reach, max)) if last == at)]
    return [
        ([cue.label for cue in reference[start:end]], [label for own in hyp[start:end] for label in own])
        for start, end in pairwise(edges)
    ]


def _resegment_group(ref: list[str], hyp: list[str], word: "regex.Pattern[str]") -> list[str]:
    text = " ".join(hyp)
    if len(ref) == 1:
        return [text]
    ref_words, hyp_words = [word.findall(label) for label in ref], list(word.finditer(text))
    if max(sum(map(len, ref_words)), len(hyp_words)) > _MOST_WORDS:
        raise InputError(f"over {_MOST_WORDS:,} words go by with no break that the reference shares. Split both files.")
    # For each place between the reference's words, the places between the hypothesis's that it aligns with.
    places: list[list[int]] = [[0]]
    for step in Levenshtein.opcodes(
        [each.casefold() for own in ref_words for each in own], [each[0].casefold() for each in hyp_words]
    ):
        passed = range(step.dest_start + 1, step.dest_end + 1)
        if step.tag == "insert":
            places[-1].extend(passed)
        elif step.tag == "delete":
            places.extend([step.dest_start] for _ in range(step.src_start, step.src_end))
        else:
            places.extend([place] for place in passed)
    own_cuts = set(accumulate(len(word.findall(label)) for label in hyp))  # these settle where extra words go
    cuts = [max(places[end], key=own_cuts.__contains__) for end in accumulate(map(len, ref_words[:-1]))]
    offsets = [*(each.start() for each in hyp_words), len(text)]
    return [text[offsets[start] : offsets[end]].strip() for start, end in pairwise([0, *cuts, len(hyp_words)])]
