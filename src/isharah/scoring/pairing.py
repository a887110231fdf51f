"""Which of a reference's clips are scored, and which output goes with each."""

import re
from collections.abc import Sequence

from isharah.core.errors import InputError, about, some
from isharah.core.log import log
from isharah.core.records import LABELS, Sample, Span
from isharah.core.text import counted
from isharah.scoring.resegmentation import resegment
from isharah.scoring.transcripts import Transcripts, numbered


def matched(reference: Transcripts, hypothesis: Transcripts, label: str = "gloss") -> dict[str, Sample]:
    """The hypothesis for each of the reference's ids. Any that is missing or extra is an error."""
    if reference.cues is not None and hypothesis.cues is not None:
        return _by_time(reference.cues, hypothesis.cues, hypothesis.source, label)
    if not (reference.has_ids and hypothesis.has_ids):
        return _by_position(reference, hypothesis)
    given = {sample.id: sample for sample in hypothesis.samples}
    expected = {sample.id if sample.id in given else sample.original_id: sample.id for sample in reference.samples}
    faults = []
    if missing := [each for each in expected if each not in given]:
        is_ctm = hypothesis.source.lower().endswith(".ctm")
        hint = " (in a CTM, give a clip with no output the word [EMPTY])" if is_ctm else ""
        faults.append(f"lacks {counted(len(missing), 'id')} of {reference.source}: {some(missing)}{hint}")
    if extra := [each for each in given if each not in expected]:
        faults.append(f"has {counted(len(extra), 'id')} that {reference.source} lacks: {some(extra)}")
    if {each.lstrip("0") for each in missing} & {each.lstrip("0") for each in extra}:
        faults.append("some differ only in leading zeros, which a spreadsheet drops unless the column is text")
    if faults:
        raise InputError(f"{hypothesis.source} {'; and '.join(faults)}.")
    return {sample_id: given[key] for key, sample_id in expected.items()}


def _by_time(reference: list[Span], hypothesis: list[Span], source: str, label: str) -> dict[str, Sample]:
    if [(cue.start, cue.end) for cue in reference] == [(cue.start, cue.end) for cue in hypothesis]:
        sentences = [cue.label for cue in hypothesis]
    else:
        with about(source):
            sentences = resegment(reference, hypothesis, is_text=label == "text")
        log.info(
            f"{source} is cut at other times than the reference, so its words are dealt into the reference's cues."
        )
    return {sample.id: sample for sample in numbered(sentences, label)}


def _words(sample: Sample) -> Sequence[str]:
    return sample.gloss or (sample.text or "").split()


def _by_position(reference: Transcripts, hypothesis: Transcripts) -> dict[str, Sample]:
    def keys(side: Transcripts) -> set[str]:
        """Its ids, or whatever its lines start with that could be one."""
        if side.has_ids:
            return {sample.original_id for sample in side.samples}
        firsts = (re.split("[,;]", words[0])[0] for words in map(_words, side.samples) if words)
        return {first for first in firsts if reference.has_ids or hypothesis.has_ids or re.search(r"(^|[_-])\d", first)}

    lines = [side for side in (reference, hypothesis) if not side.has_ids]
    if keys(reference) == keys(hypothesis) and len(keys(reference)) == len(reference.samples) > 1:
        raise InputError(f"The lines of {lines[0].source} seem to start with ids. Make it a table of 'id' and 'gloss'.")
    ours, theirs = reference.samples, hypothesis.samples
    count = min(len(ours), len(theirs))
    longer = reference if len(ours) > count else hypothesis
    if len(ours) != len(theirs) and (longer.has_ids or any(map(_words, longer.samples[count:]))):
        raise InputError(
            f"{reference.source} has {counted(len(ours), 'sentence')} but {hypothesis.source} has {len(theirs):,}. "
            "Text without ids is matched line by line, blank lines included, and subtitles cue by cue."
        )
    if len(lines) == 1:
        log.info(f"{lines[0].source} has no ids, so its sentences are matched with the clips in order.")
    return {sample.id: theirs[at] if at < count else Sample(sample.id) for at, sample in enumerate(ours)}


def labelled(reference: Transcripts, label: str = "gloss") -> list[Sample]:
    """The samples that can be scored."""
    blank = [each.id for each in reference.samples if reference.blank_is_unlabelled and not getattr(each, label)]
    if len(blank) == len(reference.samples):
        raise InputError(f"{reference.source} has no {LABELS[label]}, so there is nothing to score against.")
    if blank:
        clips = f"{counted(len(blank), 'clip')} of {reference.source}"
        log.warning(f"Not scoring {clips} with no {LABELS[label]}: {some(blank)}.")
    return [sample for sample in reference.samples if getattr(sample, label) or not blank]
