"""BLEU-1 to 4 and chrF as sacrebleu gives them, and ROUGE-L."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

import msgspec
import numpy as np
import regex
from rapidfuzz import process
from rapidfuzz.distance import Indel, LCSseq

from isharah.core.errors import unknown
from isharah.core.records import Sample
from isharah.core.text import UNSPACED, Glosses
from isharah.scoring.cleanup import TEXT_CLEANUPS
from isharah.scoring.recognition import Interval, Result, Unit, groups_of, signature_of
from isharah.scoring.uncertainty import Counts, bootstrap_sums, group_sums, permutation_sums
from isharah.scoring.wer import Errors, count_errors

Tokenize = Literal["13a", "intl", "zh", "char", "none"]
Rouge = Literal["1.2", "mmtlb"]

METRICS = {
    "bleu1": "BLEU-1",
    "bleu2": "BLEU-2",
    "bleu3": "BLEU-3",
    "bleu4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "chrf": "chrF",
}

BY_CHARACTER = ("zh", "char")  # the tokenisers of scripts without spaces


class TextScore(msgspec.Struct, frozen=True, omit_defaults=True):
    """Percentages."""

    bleu1: float
    bleu2: float
    bleu3: float
    bleu4: float
    rouge_l: float
    chrf: float
    clips: int
    intervals: dict[str, Interval]  # by score; empty if there is only one group to resample
    signature: str
    # From `evaluate`:
    copied: float | None = None  # the share of outputs that are a training sentence
    nearest: dict[str, float] | None = None  # the scores of just returning the nearest training sentence
    wer: float | None = None  # this and the rest are for a translator that also recognises glosses
    substitutions: int | None = None
    deletions: int | None = None
    insertions: int | None = None
    words: int | None = None


class TextComparison(msgspec.Struct, frozen=True):
    a: TextScore
    b: TextScore
    difference: float  # b's BLEU-4 minus a's
    interval: Interval | None
    p_value: float
    differences: dict[str, float]  # the same three for every score
    intervals: dict[str, Interval]
    p_values: dict[str, float]
    signature: str


class TextScorer:
    """Unless `tokenize` says otherwise, the references' script picks sacrebleu's tokeniser."""

    def __init__(
        self,
        samples: Sequence[Sample],
        cleanup: str | None = None,
        tokenize: Tokenize | None = None,
        rouge: Rouge = "1.2",
    ) -> None:
        # Importing sacrebleu takes a tenth of a second, which WER doesn't need.
        from isharah.scoring.sacrebleu_counts import SACREBLEU_VERSION, SacreBleu

        for kind, name, names in (
            ("clean-up for text", cleanup, tuple(TEXT_CLEANUPS)),
            ("tokeniser", tokenize, get_args(Tokenize)),
            ("form of ROUGE-L", rouge, get_args(Rouge)),
        ):
            if name is not None and name not in names:
                raise unknown(kind, name, names)
        self.samples, self.rouge = samples, rouge
        self._rewrite = TEXT_CLEANUPS[cleanup] if cleanup else str
        tokenize = tokenize or tokeniser_for(samples)
        self.token_name = "character" if tokenize in BY_CHARACTER else "word"
        self._sacrebleu = SacreBleu(tokenize)
        self._signature = (
            f"bleu|tok:{tokenize}|case:mixed|smooth:exp|chrf:c6-w0-b2|rouge-l:{rouge}|unicode:nfc|"
            f"cleanup:{cleanup or 'none'}|sacrebleu:{SACREBLEU_VERSION}"
        )

    def score_clips(self, hypotheses: Mapping[str, str]) -> list[Result]:
        # Many signers repeat each sentence, so each reference is prepared once, and each pair counted once.
        outputs: dict[str, set[str]] = defaultdict(set)
        for sample in self.samples:
            outputs[sample.text or ""].add(hypotheses[sample.id])
        judged = {(ref, hyp): own for ref, each in outputs.items() for hyp, own in self._sentence_statistics(ref, each)}
        return [Result(sample, *judged[sample.text or "", hypotheses[sample.id]]) for sample in self.samples]

    def scores(self, results: Sequence[Result]) -> dict[str, float]:
        sums = np.sum([each.counts for each in results], 0)
        return dict(zip(METRICS, self._from_sums(sums[None])[0].tolist(), strict=True))

    def summarise(self, results: Sequence[Result], unit: Unit, decoding: str | None = None) -> TextScore:
        counts = _group_sums(groups_of(results, unit, by_text=True), results)
        intervals = _intervals(self._from_sums(bootstrap_sums(counts)), unit, len(counts))
        signature = signature_of(self._signature, decoding, unit)
        figures: dict[str, Any] = self.scores(results)
        return TextScore(**figures, clips=len(results), intervals=intervals, signature=signature)

    def compare_systems(self, a: Sequence[Result], b: Sequence[Result], unit: Unit) -> TextComparison:
        """A paired test of two systems' results on the same clips."""

        def gains(sums: Counts) -> Counts:
            ours, theirs = np.split(sums, 2, axis=1)
            return self._from_sums(theirs) - self._from_sums(ours)

        counts = _group_sums(groups_of(a, unit, by_text=True), a, b)
        gain, by_chance = gains(counts.sum(0)[None])[0], gains(permutation_sums(counts))
        chances = (np.count_nonzero(np.abs(by_chance) >= np.abs(gain) - 1e-9, 0) + 1) / (len(by_chance) + 1)
        differences, p_values = (dict(zip(METRICS, each.tolist(), strict=True)) for each in (gain, chances))
        intervals, first = _intervals(gains(bootstrap_sums(counts)), unit, len(counts)), self.summarise(a, unit)
        main = differences["bleu4"], intervals.get("bleu4"), p_values["bleu4"]
        signature = f"{first.signature}|test:paired-permutation"
        return TextComparison(first, self.summarise(b, unit), *main, differences, intervals, p_values, signature)

    def _sentence_statistics(
        self, text: str, outputs: Iterable[str]
    ) -> Iterator[tuple[str, tuple[Glosses, Glosses, Errors, Any]]]:
        """A clip's counts are sacrebleu's, then its ROUGE-L and a 1."""
        ref = self._rewrite(text)
        tokens, count = self._sacrebleu.tokens(ref), self._sacrebleu.counter(ref)
        for output in outputs:
            pair = tokens, self._sacrebleu.tokens(hyp := self._rewrite(output))
            yield output, (*pair, count_errors(*pair, fold_case=False), (*count(hyp), rouge_l(*pair, self.rouge), 1))

    def _from_sums(self, sums: Counts) -> Counts:
        """From [corpora, counts] to [corpora, METRICS]."""
        rows = []
        for *counts, rouge, clips in sums.tolist():
            bleu, chrf = self._sacrebleu.scores(counts)
            rows.append([*bleu, 100 * rouge / clips, chrf])
        return np.minimum(rows, 100)


def rouge_l(reference: Sequence[str], hypothesis: Sequence[str], form: Rouge) -> float:
    """From 0 to 1. MMTLB's release takes precision over recall for beta, where others take 1.2."""
    if not (common := LCSseq.similarity(reference, hypothesis)):
        return 0.0
    precision, recall = common / len(hypothesis), common / len(reference)
    beta = precision / recall if form == "mmtlb" else 1.2
    return float((1 + beta**2) * precision * recall / (recall + beta**2 * precision))


def nearest(queries: Sequence[Sequence[str]], keys: Sequence[Sequence[str]]) -> list[int]:
    """For each query, the index of the key with the longest common subsequence, normalised by their lengths."""
    numbers: dict[str, int] = {}
    asked, known = (
        ["".join(chr(numbers.setdefault(word, len(numbers))) for word in each) for each in side]
        for side in (queries, keys)
    )
    best = {each: process.extractOne(each, known, scorer=Indel.normalized_similarity) for each in set(asked)}
    found = {each: match[2] for each, match in best.items() if match}  # there always is one, with no cut-off
    return [found[each] for each in asked]


def tokeniser_for(samples: Sequence[Sample]) -> Tokenize:
    """13a, the usual one, leaves punctuation outside ASCII on its word, and doesn't split unspaced scripts."""
    texts = [sample.text for sample in samples if sample.text]
    text = " ".join(texts[:: len(texts) // 500 + 1])
    letters = len(regex.findall(r"\p{L}", text))
    shares: dict[Tokenize, int] = {
        "zh": len(regex.findall(r"\p{Han}", text)) * (not regex.search(r"\p{Hiragana}", text)),
        "char": len(regex.findall(UNSPACED, text)),
        "intl": len(regex.findall(r"(?V1)[\p{L}--\p{Latin}]", text)),
    }
    return next((name for name, count in shares.items() if 2 * count > letters), "13a")


def _group_sums(groups: Sequence[Hashable], *systems: Sequence[Result]) -> Counts:
    return group_sums(groups, *np.concatenate([[each.counts for each in results] for results in systems], 1).T)


def _intervals(scores: Counts, unit: Unit, groups: int) -> dict[str, Interval]:
    bounds = np.percentile(scores, [2.5, 97.5], axis=0).T.tolist()
    return {
        name: Interval(low, high, unit, groups) for name, (low, high) in zip(METRICS, bounds, strict=True) if groups > 1
    }
