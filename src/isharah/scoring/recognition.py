"""Scoring recognition: hypotheses against references, corpus WER, and paired comparisons."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import msgspec

from isharah.core.errors import InputError, some, unknown
from isharah.core.records import Sample
from isharah.core.text import Glosses
from isharah.core.version import VERSION
from isharah.scoring import wer
from isharah.scoring.cleanup import CLEANUPS
from isharah.scoring.uncertainty import group_sums, paired_p_value, ratio_interval

Unit = Literal["sentence", "signer"]


class Interval(msgspec.Struct, frozen=True):
    """95%, from a bootstrap over whole sentences or signers."""

    low: float
    high: float
    resampled: Unit
    groups: int

    def __str__(self) -> str:
        return f"95% interval {self.low:.2f} to {self.high:.2f}, resampling {self.groups:,} {self.resampled}s"


class Score(msgspec.Struct, frozen=True):
    wer: float  # percent
    substitutions: int
    deletions: int
    insertions: int
    words: int
    clips: int
    interval: Interval | None  # None if there is only one group to resample
    signature: str


class Comparison(msgspec.Struct, frozen=True):
    a: Score
    b: Score
    difference: float  # b's WER minus a's
    interval: Interval | None  # of the difference
    p_value: float
    signature: str


@dataclass(frozen=True, slots=True)
class Result:
    """One clip. The glosses, or a text's tokens, are as scored, after any clean-up."""

    sample: Sample
    reference: Glosses
    hypothesis: Glosses
    errors: wer.Errors
    counts: tuple[float, ...] = ()  # sufficient statistics of the text scores


def score_clips(references: Sequence[Sample], hypotheses: Mapping[str, Glosses], cleanup: str | None) -> list[Result]:
    if cleanup is not None and cleanup not in CLEANUPS:
        raise unknown("clean-up", cleanup, CLEANUPS)
    rewrite = CLEANUPS[cleanup] if cleanup else tuple
    pairs = ((sample, rewrite(sample.gloss), rewrite(hypotheses[sample.id])) for sample in references)
    results = [Result(sample, ref, hyp, wer.count_errors(ref, hyp)) for sample, ref, hyp in pairs]
    if not any(result.reference for result in results):
        raise InputError("The reference has no glosses, so there is nothing to score against.")
    return results


def summarise(results: Sequence[Result], unit: Unit, cleanup: str | None, decoding: str | None = None) -> Score:
    errors = wer.total(result.errors for result in results)
    interval = _interval(results, [result.errors.wrong for result in results], unit)
    signature = signature_of(f"{wer.SIGNATURE}|cleanup:{cleanup or 'none'}", decoding, unit)
    return Score(errors.wer, *errors, len(results), interval, signature)


def signature_of(metric: str, decoding: str | None, unit: Unit) -> str:
    """All that a score depends on, to be quoted with it."""
    return "|".join(filter(None, (metric, decoding, f"resample:{unit}", f"version:{VERSION}")))


def compare_systems(a: Sequence[Result], b: Sequence[Result], unit: Unit, cleanup: str | None) -> Comparison:
    """A paired test of two systems' results on the same clips."""
    first, second = summarise(a, unit, cleanup), summarise(b, unit, cleanup)
    extra = [theirs.errors.wrong - ours.errors.wrong for ours, theirs in zip(a, b, strict=True)]
    p_value = paired_p_value(group_sums(groups_of(a, unit), extra)[:, 0])
    signature = f"{first.signature}|test:paired-permutation"
    return Comparison(first, second, second.wer - first.wer, _interval(a, extra, unit), p_value, signature)


def _interval(results: Sequence[Result], wrong: list[int], unit: Unit) -> Interval | None:
    counts = group_sums(groups_of(results, unit), wrong, [result.errors.words for result in results])
    return Interval(*ratio_interval(counts), unit, len(counts)) if len(counts) > 1 else None


def groups_of(results: Sequence[Result], unit: Unit, by_text: bool = False) -> list[Hashable]:
    if unit == "sentence":
        return [each.sample.sentence or (each.sample.text if by_text else each.sample.gloss) for each in results]
    if unit != "signer":
        raise unknown("unit to resample", unit, ("sentence", "signer"))
    if nameless := [result.sample.id for result in results if not result.sample.signer]:
        raise InputError(f"Resampling signers needs a signer for every clip. These have none: {some(nameless)}.")
    return [result.sample.signer for result in results]
