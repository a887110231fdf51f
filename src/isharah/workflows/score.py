"""Scoring any system's output. No model is loaded."""

from pathlib import Path

from isharah.core.files import StrPath
from isharah.datasets.dataset import Dataset
from isharah.datasets.references import open_reference
from isharah.reports.worst_clips import check_report_options, write_error_report
from isharah.scoring.recognition import Score, Unit
from isharah.scoring.reference import ScoringOptions
from isharah.scoring.translation import Rouge, TextScore, Tokenize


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
    options = ScoringOptions(text, cleanup, tokenize, rouge, resample)
    truth, dataset = open_reference(reference, protocol, split, options)
    results = truth.score_file(Path(hypothesis))
    summary = truth.summarise(results)
    if html:
        trained = dataset.pick(dataset.protocol(protocol).train) if dataset and dataset.protocols else []
        seen = set(filter(None, (getattr(each, truth.label) for each in trained))) or None
        title = f"{Path(hypothesis).name} against {truth.name}"
        write_error_report(Path(html), title, summary, results, dataset, seen, video, truth.scorer)
    return summary
