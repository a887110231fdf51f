"""Predicting a split and scoring it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from isharah.core.files import StrPath
from isharah.core.launch import rank
from isharah.core.records import Sample
from isharah.core.text import Glosses
from isharah.datasets.dataset import Dataset, load_dataset
from isharah.datasets.transcripts import read_sentences
from isharah.metrics.scoring import Score, Unit
from isharah.metrics.translation import Rouge, TextScore, TextScorer, Tokenize, nearest
from isharah.metrics.wer import count_errors, total
from isharah.workflows.predict import open_model, predict_samples
from isharah.workflows.report import check_report_options, write_error_report
from isharah.workflows.score import Reference

if TYPE_CHECKING:
    from isharah.inference.model import Model


def evaluate(
    run: "StrPath | Model",
    dataset: StrPath | Dataset,
    *,
    protocol: str | None = None,
    split: str = "test",
    sentences: StrPath | None = None,
    cleanup: str | None = None,
    tokenize: Tokenize | None = None,
    rouge: Rouge | None = None,
    resample: Unit | None = None,
    html: StrPath | None = None,
    video: bool = False,
    force: bool = False,
) -> Score | TextScore:
    """Predict a split and score its glosses or, for a translator, its text.

    Copies of the clips that trained the run are refused, and so, as test, are those that chose its weights.
    `html` is where to write an error report, which shows signers' video only if `video` is true.
    """
    dataset = load_dataset(dataset)
    check_report_options(html, video, force, inputs=[sentences, *dataset.files])
    dataset.split(split, protocol)  # torch takes seconds, so mistakes are caught before it
    listed = read_sentences(Path(sentences)) if sentences else None
    model = open_model(run)

    from isharah.training.seen import seen_by

    truth = Reference(dataset, protocol, split, cleanup, model.translates, tokenize, rouge)
    seen = seen_by(model.run, dataset)
    predictions = predict_samples(model, dataset, truth.samples, split, listed, seen)
    outputs = {str(each.id): Sample(str(each.id), tuple(each.glosses), each.text) for each in predictions}
    results = truth.judge(outputs)
    summary = truth.summarise(results, resample, model.signature(listed))
    if truth.scorer:
        summary = replace(summary, **_beside_training(truth.scorer, outputs, seen.translations, model))
    if html and not rank():
        title = f"{model.run.path.resolve().name} on {truth.name}"
        known = {text for _, text in seen.translations} if truth.scorer else seen.sentences
        write_error_report(Path(html), title, summary, results, dataset, known, video, truth.scorer)
    return summary


def _beside_training(
    scorer: TextScorer, outputs: Mapping[str, Sample], translations: set[tuple[Glosses, str]], model: "Model"
) -> dict[str, Any]:
    """The nearest training sentence is by the glosses that the model was given or recognised, or else by its text."""
    pairs, has_glosses = sorted(translations), model.run.info.has_glosses
    texts = {text for _, text in pairs}
    found = nearest(
        [each.gloss if has_glosses else (each.text or "").split() for each in outputs.values()],
        [glosses if has_glosses else text.split() for glosses, text in pairs],
    )
    figures = {
        "copied": 100 * sum(each.text in texts for each in outputs.values()) / len(outputs),
        "nearest": scorer.scores(scorer.judge({name: pairs[at][1] for name, at in zip(outputs, found, strict=True)})),
    }
    errors = total(count_errors(each.gloss, outputs[each.id].gloss) for each in scorer.samples if each.gloss)
    recognises = has_glosses and errors.words and not model.settings.reads_glosses
    return {**figures, "wer": errors.wer, **errors._asdict()} if recognises else figures
