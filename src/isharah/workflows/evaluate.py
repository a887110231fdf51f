"""Predicting a split and scoring it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from isharah.core.files import StrPath
from isharah.core.launch import rank
from isharah.core.records import Sample
from isharah.core.text import Glosses
from isharah.ctc.decoder import Decoder
from isharah.datasets.dataset import Dataset, load_dataset
from isharah.datasets.references import split_reference
from isharah.reports.worst_clips import check_report_options, write_error_report
from isharah.scoring.recognition import Score, Unit
from isharah.scoring.reference import ScoringOptions
from isharah.scoring.transcripts import read_sentences
from isharah.scoring.translation import Rouge, TextScore, TextScorer, Tokenize, nearest
from isharah.scoring.wer import count_errors, total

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
    check_report_options(html, video, force, inputs=[sentences, *dataset.videos])
    dataset.split(split, protocol)  # torch takes seconds, so mistakes are caught before it
    listed = read_sentences(Path(sentences)) if sentences else None
    from isharah.inference.model import open_model  # torch takes seconds, so mistakes are caught before it
    from isharah.inference.splits import predict_samples
    from isharah.runs.leaks import seen_by

    model = open_model(run)

    truth = split_reference(
        dataset, protocol, split, ScoringOptions(model.task.writes_text, cleanup, tokenize, rouge, resample)
    )
    seen, decoder = seen_by(model.run, dataset), Decoder(model.vocabulary, listed)
    predictions = predict_samples(model, dataset, truth.samples, split, seen, decoder)
    outputs = {str(each.id): Sample(str(each.id), tuple(each.glosses), each.text) for each in predictions}
    results = truth.score_clips(outputs)
    summary = truth.summarise(results, model.signature(decoder))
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
    pairs, has_glosses = sorted(translations), model.task.has_glosses
    texts = {text for _, text in pairs}
    found = nearest(
        [each.gloss if has_glosses else (each.text or "").split() for each in outputs.values()],
        [glosses if has_glosses else text.split() for glosses, text in pairs],
    )
    figures = {
        "copied": 100 * sum(each.text in texts for each in outputs.values()) / len(outputs),
        "nearest": scorer.scores(
            scorer.score_clips({name: pairs[at][1] for name, at in zip(outputs, found, strict=True)})
        ),
    }
    errors = total(count_errors(each.gloss, outputs[each.id].gloss) for each in scorer.samples if each.gloss)
    recognises = model.task.writes_glosses and errors.words
    return {**figures, "wer": errors.wer, **errors._asdict()} if recognises else figures
