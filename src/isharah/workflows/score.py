"""Scoring and comparing any system's output. No model is loaded."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from isharah.core.errors import InputError, some
from isharah.core.files import StrPath
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import spelling_key
from isharah.datasets.dataset import Dataset, Protocol, is_dataset, load_dataset
from isharah.datasets.pairing import labelled, matched
from isharah.datasets.transcripts import Transcripts, read_transcripts
from isharah.metrics.scoring import Comparison, Result, Score, Unit, contrast, judge, summarise
from isharah.metrics.translation import Rouge, TextComparison, TextScore, TextScorer, Tokenize
from isharah.metrics.wer import folded
from isharah.workflows.report import check_report_options, write_error_report

_ENOUGH_SIGNERS = 5  # with fewer, a bootstrap over signers gives far too narrow an interval


def score(
    reference: StrPath | Dataset,
    hypothesis: StrPath,
    *,
    protocol: str | None = None,
    split: str | None = None,
    text: bool = False,
    cleanup: str | None = None,
    tokenize: Tokenize | None = None,
    rouge: Rouge | None = None,
    resample: Unit | None = None,
    html: StrPath | None = None,
    video: bool = False,
    force: bool = False,
) -> Score | TextScore:
    """The WER of `hypothesis`, a file, against `reference`: a file, or a split of a dataset (by default test).

    With `text`, the BLEU, ROUGE-L and chrF of its text. `html` is where to write an error report,
    which shows signers' video only if `video` is true.
    """
    check_report_options(html, video, force, inputs=(reference, hypothesis))
    truth = Reference(reference, protocol, split, cleanup, text, tokenize, rouge)
    results = truth.judge_file(Path(hypothesis))
    summary = truth.summarise(results, resample)
    if html:
        dataset, seen = truth.dataset, None
        if dataset and truth.protocol and dataset.protocols:
            seen = (
                set(filter(None, (getattr(each, truth.label) for each in dataset.pick(truth.protocol.train)))) or None
            )
        title = f"{Path(hypothesis).name} against {truth.name}"
        write_error_report(Path(html), title, summary, results, dataset, seen, video, truth.scorer)
    return summary


def compare(
    reference: StrPath | Dataset,
    a: StrPath,
    b: StrPath,
    *,
    protocol: str | None = None,
    split: str | None = None,
    text: bool = False,
    cleanup: str | None = None,
    tokenize: Tokenize | None = None,
    rouge: Rouge | None = None,
    resample: Unit | None = None,
) -> Comparison | TextComparison:
    """Test whether two systems' scores on the same clips differ by more than chance."""
    truth = Reference(reference, protocol, split, cleanup, text, tokenize, rouge)
    first, second = (truth.judge_file(Path(output)) for output in (a, b))
    unit = resample or truth.unit
    return truth.scorer.contrast(first, second, unit) if truth.scorer else contrast(first, second, unit, cleanup)


def _natural_unit(protocol: Protocol | None, samples: Sequence[Sample]) -> Unit:
    """Signers where the protocol is about new signers and has enough of them, and otherwise sentences."""
    signers = {sample.signer for sample in samples}
    by_signer = protocol and protocol.apart == "signers" and None not in signers and len(signers) >= _ENOUGH_SIGNERS
    return "signer" if by_signer else "sentence"


def _check_cleanup(cleanup: str | None, language: str | None, samples: Sequence[Sample]) -> None:
    if cleanup != "phoenix":
        return
    german = (language or "de").lower().startswith(("de", "gsg"))
    beyond_latin = any(letter > "\u024f" for sample in samples for gloss in sample.gloss for letter in gloss)
    if not german or beyond_latin:
        raise InputError("The 'phoenix' clean-up is for PHOENIX's German glosses, and these are in another language.")


def _warn_if_nothing_is_shared(hypothesis: Path, results: Sequence[Result], scorer: TextScorer | None) -> None:
    """The worst possible score more often comes of a wrong file or another spelling than of a system."""
    said, heard = (
        [word for word in dict.fromkeys(chain.from_iterable(side)) if any(map(str.isalnum, word))]
        for side in zip(*((each.reference, each.hypothesis) for each in results), strict=True)
    )
    key, unit = (str, scorer.token_name) if scorer else (folded, "gloss")
    if not said or set(map(key, said)) & set(map(key, heard)):
        return
    if not heard:
        hint = "It is blank."
    elif set(map(spelling_key, said)) & set(map(spelling_key, heard)):
        remedy = "--cleanup lower or arabic ignores that." if scorer else "Write both files alike."
        hint = f"Some differ only in case or spelling. {remedy}"
    else:
        hint = f"It has {some(heard, 3)}, and the reference {some(said, 3)}. Are these the right files and columns?"
    log.warning(f"No {unit} of {hypothesis} occurs in the reference. {hint}")


class Reference:
    """What outputs are held against."""

    def __init__(
        self,
        source: StrPath | Dataset,
        protocol: str | None,
        split: str | None,
        cleanup: str | None = None,
        text: bool = False,
        tokenize: Tokenize | None = None,
        rouge: Rouge | None = None,
    ) -> None:
        if not text and (tokenize or rouge):
            raise InputError("--tokenize and --rouge are for text, and glosses are being scored.")
        self.label = "text" if text else "gloss"
        self.dataset, self.protocol, self.cleanup = None, None, cleanup
        if isinstance(source, Dataset) or is_dataset(Path(source)):
            self.dataset = load_dataset(source)
            self.protocol = self.dataset.protocol(protocol)
            split = "test" if split is None else split
            part = f"the {split} split" if self.dataset.protocols else "all"
            self.name = f"{part} of {self.dataset.path.resolve().name}"
            self.transcripts = Transcripts(self.name, self.dataset.split(split, protocol), blank_is_unlabelled=True)
        elif protocol or split:
            raise InputError(f"--protocol and --split choose from a dataset, and {source} is not one.")
        else:
            self.name, self.transcripts = Path(source).name, read_transcripts(Path(source), label=self.label)
        self.samples = labelled(self.transcripts, self.label)
        self.unit = _natural_unit(self.protocol, self.samples)
        self.scorer = TextScorer(self.samples, cleanup, tokenize, rouge or "1.2") if text else None
        _check_cleanup(cleanup, self.dataset.language if self.dataset else None, self.samples)

    def read(self, hypothesis: Path) -> dict[str, Sample]:
        return matched(self.transcripts, read_transcripts(hypothesis, self.transcripts, self.label), self.label)

    def judge_file(self, hypothesis: Path) -> list[Result]:
        results = self.judge(self.read(hypothesis))
        _warn_if_nothing_is_shared(hypothesis, results, self.scorer)
        return results

    def judge(self, outputs: Mapping[str, Sample]) -> list[Result]:
        if self.scorer:
            return self.scorer.judge({name: output.text or "" for name, output in outputs.items()})
        return judge(self.samples, {name: output.gloss for name, output in outputs.items()}, self.cleanup)

    def summarise(
        self, results: Sequence[Result], unit: Unit | None = None, decoding: str | None = None
    ) -> Score | TextScore:
        if self.scorer:
            return self.scorer.summarise(results, unit or self.unit, decoding)
        return summarise(results, unit or self.unit, self.cleanup, decoding)
