"""From one recording's tiers of labelled spans to its clips."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.records import LABELS, Span
from isharah.core.text import clean, spelling_key
from isharah.formats.elan import Tier
from isharah.formats.timeline import CUT_AS, glossed_sentence

_LONGEST_SENTENCE = 60  # seconds
_SLIVER = 0.2  # seconds; a blank annotation that is shorter is a slip of the mouse
_NEVER = 1e9  # seconds; stands in for an open end, to keep arithmetic finite

Labels = Mapping[str, Mapping[str, str]]  # gloss and text by sentence id


class Roles(NamedTuple):
    """The names of the tiers that give each label."""

    gloss: Sequence[str] = ()
    sentence: str | None = None
    text: str | None = None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.gloss, self.sentence, self.text) if name]


class AnnotatedClip(NamedTuple):
    span: Span  # its tags are a table's cells: gloss, text, sentence, signer and attributes
    annotations: list[str]  # of gloss tiers that have times of their own; if any, they replace the tag 'gloss'
    times: tuple[tuple[float, float], ...]  # of those, in seconds from the clip's start; none if they are estimates


def clips_of(path: Path, tiers: Mapping[str, Tier], roles: Roles, sentences: Labels) -> list[AnnotatedClip]:
    spans = defaultdict(list, {name: [_cleaned(span) for span in tier.spans] for name, tier in tiers.items()})
    glosses = merge_hands(spans[name] for name in roles.gloss)
    if clip_tier := roles.sentence or roles.text:
        clips = [clip for clip in spans[clip_tier] if not _is_sliver(clip)]
        if slivers := [f"{clip.start:g} s" for clip in spans[clip_tier] if _is_sliver(clip)]:
            log.warning(f"{path}: left out as blank and too short to be a clip: the annotation at {some(slivers)}.")
        if clip_tier in tiers and tiers[clip_tier].estimated:
            log.warning(f"{path}: some clips' times are estimates, since the tier '{clip_tier}' doesn't give them.")
    else:
        clips = [Span(glosses[0].start, max(gloss.end for gloss in glosses), "")] if glosses else []
        if clips and clips[0].end - clips[0].start > _LONGEST_SENTENCE:
            log.warning(f"{path} makes one long clip. To divide it, name a --sentence-tier or a --text-tier.")
    if not clips:
        return []
    rows = [dict(clip.tags) for clip in clips]
    if clip_tier and clip_tier not in (*roles.gloss, roles.text):
        known = {**_labels_from_cut(clips, spans["discarded"]), **sentences}
        rows = [_as_sentence(clip, known) for clip in clips]
        bare = [clip.label for clip, row in zip(clips, rows, strict=True) if clip.label and "gloss" not in row]
        if bare and known and not glosses:
            log.warning(f"{path}: no glosses are known for the sentences {some(bare)}. List them in --sentences.")
    annotations: list[list[Span]] = [[] for _ in clips]
    are_timed = path.suffix.lower() == ".eaf" and not {clip_tier, f"{clip_tier}/gloss"} & set(roles.gloss)
    for column, labels in (("gloss", glosses), ("text", spans[roles.text or ""])):
        within, outside = _assign_to_clips([span for span in labels if span.label], clips)
        for row, own in zip(rows, within, strict=True):
            row |= {column: " ".join(span.label for span in own)} if own else {}
        if column == "gloss" and are_timed:
            annotations = within
        if outside:
            log.warning(f"{path}: {column} that lies in no clip was left out: {some(outside)}.")
    signer = _signer(path, tiers, roles.gloss or [clip_tier or ""])
    estimated = {id(span) for name in roles.gloss if name in tiers and tiers[name].estimated for span in spans[name]}
    return [
        AnnotatedClip(
            replace(clip, tags=signer | row),
            [span.label for span in own],
            () if any(id(span) in estimated for span in own) else _times_within(clip, own),
        )
        for clip, row, own in zip(clips, rows, annotations, strict=True)
    ]


def merge_hands(hands: Iterable[Sequence[Span]]) -> list[Span]:
    """The glosses of all tiers in order of time, with a two-handed sign once.

    Glosses pair off one to one, so a sign that one hand repeats while the other holds it stays repeated.
    """
    merged: list[Span] = []
    for hand in hands:
        unpaired = defaultdict(list)
        for span in merged:
            unpaired[span.label].append(span)
        for span in hand:
            other_hand = next(
                (each for each in unpaired[span.label] if each.start < span.end and span.start < each.end), None
            )
            if other_hand:
                unpaired[span.label].remove(other_hand)
            elif span.label:
                merged.append(span)
    return sorted(merged, key=lambda span: span.start)


def _times_within(clip: Span, glosses: Sequence[Span]) -> tuple[tuple[float, float], ...]:
    """A gloss that overhangs its clip is cut to it."""
    return tuple(
        (round(max(gloss.start, clip.start) - clip.start, 6), round(min(gloss.end, clip.end) - clip.start, 6))
        for gloss in glosses
    )


def _is_sliver(span: Span) -> bool:
    return not span.label and not span.tags.keys() & LABELS and span.end - span.start < _SLIVER


def _cleaned(span: Span) -> Span:
    tags = {clean(key).lower(): text for key, value in span.tags.items() if (text := clean(value))}
    return Span(span.start, span.end, clean(span.label), tags)


def _labels_from_cut(kept: Sequence[Span], discarded: Sequence[Span]) -> Labels:
    return {
        glossed_sentence(span): {key: span.tags[key] for key in LABELS if key in span.tags}
        for span in (*discarded, *(span for span in kept if CUT_AS in span.tags))
        if "gloss" in span.tags
    }


def _as_sentence(clip: Span, known: Labels) -> dict[str, str]:
    """A span that was added or given another id gets the gloss and text that go with that id."""
    stale = LABELS if glossed_sentence(clip) != clip.label else ()
    own = {key: value for key, value in clip.tags.items() if key not in (*stale, CUT_AS)}
    return {**known.get(clip.label, {}), "sentence": clip.label, **own} if clip.label else own


def _assign_to_clips(spans: Sequence[Span], clips: Sequence[Span]) -> tuple[list[list[Span]], list[str]]:
    """The spans in each clip, and those in none. A span goes to the clip that holds its middle and fits it best."""
    starts, ends = np.minimum([(clip.start, clip.end) for clip in clips], _NEVER).T
    within: list[list[Span]] = [[] for _ in clips]
    outside = []
    for span in spans:
        end = min(span.end, _NEVER)
        middle, misfit = (span.start + end) / 2, abs(starts - span.start) + abs(ends - end)
        if holders := np.flatnonzero((starts <= middle) & (middle <= ends)).tolist():
            _, _, best = min((misfit[at], len(within[at]), at) for at in holders)
            within[best].append(span)
        else:
            outside.append(f"'{span.label}' at {span.start:g} s")
    return within, outside


def _signer(path: Path, tiers: Mapping[str, Tier], names: Sequence[str]) -> dict[str, str]:
    # Some files repeat the tier's name as its participant.
    people = {clean(tiers[name].participant or "") for name in names if name in tiers} - {"", *tiers}
    if len(set(map(spelling_key, people))) > 1:
        raise InputError(
            f"{path}: the gloss tiers are of several people ({some(sorted(people))}), whose signs would be mixed. "
            "Import each one's tiers alone, or correct the tiers' participants."
        )
    return {"signer": min(people)} if people else {}
