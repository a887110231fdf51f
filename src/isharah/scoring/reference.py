"""What outputs are scored against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import spelling_key
from isharah.scoring.pairing import labelled, matched
from isharah.scoring.recognition import Comparison, Result, Score, Unit, compare_systems, score_clips, summarise
from isharah.scoring.transcripts import Transcripts, read_transcripts
from isharah.scoring.translation import Rouge, TextComparison, TextScore, TextScorer, Tokenize
from isharah.scoring.wer import folded

_ENOUGH_SIGNERS = 5  # with fewer, a bootstrap over signers gives far too narrow an interval


@dataclass(frozen=True)
class ScoringOptions:
    text: bool = False  # whether to score text, not glosses
    cleanup: str | None = None
    tokenize: Tokenize | None = None
    rouge: Rouge | None = None
    resample: Unit | None = None  # by default signers where the clips are of enough new ones, and else sentences

    def __post_init__(self) -> None:
        if not self.text and (self.tokenize or self.rouge):
            raise InputError("--tokenize and --rouge are for text, and glosses are being scored.")

    @property
    def label(self) -> str:
        return "text" if self.text else "gloss"


class Reference:
    """Labelled clips, and how to score outputs for them."""

    def __init__(
        self,
        name: str,
        transcripts: Transcripts,
        options: ScoringOptions,
        *,
        language: str | None = None,
        has_new_signers: bool = False,
    ) -> None:
        self.name, self.transcripts, self.label, self.cleanup = name, transcripts, options.label, options.cleanup
        self.samples = labelled(transcripts, self.label)
        signers = {sample.signer for sample in self.samples}
        by_signer = has_new_signers and None not in signers and len(signers) >= _ENOUGH_SIGNERS
        self.unit: Unit = options.resample or ("signer" if by_signer else "sentence")
        self.scorer = (
            TextScorer(self.samples, self.cleanup, options.tokenize, options.rouge or "1.2") if options.text else None
        )
        _check_cleanup(self.cleanup, language, self.samples)

    def read(self, hypothesis: Path) -> dict[str, Sample]:
        return matched(self.transcripts, read_transcripts(hypothesis, self.transcripts, self.label), self.label)

    def score_file(self, hypothesis: Path) -> list[Result]:
        results = self.score_clips(self.read(hypothesis))
        _warn_if_nothing_is_shared(hypothesis, results, self.scorer)
        return results

    def score_clips(self, outputs: Mapping[str, Sample]) -> list[Result]:
        if self.scorer:
            return self.scorer.score_clips({name: output.text or "" for name, output in outputs.items()})
        return score_clips(self.samples, {name: output.gloss for name, output in outputs.items()}, self.cleanup)

    def summarise(self, results: Sequence[Result], decoding: str | None = None) -> Score | TextScore:
        if self.scorer:
            return self.scorer.summarise(results, self.unit, decoding)
        return summarise(results, self.unit, self.cleanup, decoding)

    def compare_systems(self, a: Sequence[Result], b: Sequence[Result]) -> Comparison | TextComparison:
        return (
            self.scorer.compare_systems(a, b, self.unit)
            if self.scorer
            else compare_systems(a, b, self.unit, self.cleanup)
        )


def _check_cleanup(cleanup: str | None, language: str | None, samples: Sequence[Sample]) -> None:
    if cleanup != "phoenix":
        return
    german = (language or "de").lower().startswith(("de", "gsg"))
    beyond_latin = any(letter > "\u024f" for sample in samples for gloss in sample.gloss for letter in gloss)
    if not german or beyond_latin:
        raise InputError("The 'phoenix' clean-up is for PHOENIX's German glosses, and these are in another language.")


def _warn_if_nothing_is_shared(hypothesis: Path, results: Sequence[Result], scorer: TextScorer | None) -> None:
    """The worst possible score more often comes of a wrong file or another spelling than of a system."""
    ref, hyp = (
        [word for word in dict.fromkeys(chain.from_iterable(side)) if any(map(str.isalnum, word))]
        for side in zip(*((each.reference, each.hypothesis) for each in results), strict=True)
    )
    key, unit = (str, scorer.token_name) if scorer else (folded, "gloss")
    if not ref or set(map(key, ref)) & set(map(key, hyp)):
        return
    if not hyp:
        hint = "It is blank."
    elif set(map(spelling_key, ref)) & set(map(spelling_key, hyp)):
        remedy = "--cleanup lower or arabic ignores that." if scorer else "Write both files alike."
        hint = f"Some differ only in case or spelling. {remedy}"
    else:
        hint = f"It has {some(hyp, 3)}, and the reference {some(ref, 3)}. Are these the right files and columns?"
    log.warning(f"No {unit} of {hypothesis} occurs in the reference. {hint}")
