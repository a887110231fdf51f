"""Models by protocols by seeds, trained, scored and tabled."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from operator import attrgetter
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.files import StrPath
from isharah.core.launch import rank
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset, load_dataset
from isharah.datasets.references import split_reference
from isharah.reports.published import published_cells
from isharah.reports.results import FILES, Cell, Results, SeedCounts, tabled_seeds, write_results
from isharah.scoring.recognition import Result, Score
from isharah.scoring.reference import Reference, ScoringOptions
from isharah.scoring.wer import total
from isharah.workflows.predict import predict
from isharah.workflows.train import train


class _Trial(NamedTuple):
    """One seed's outcome on one split."""

    results: list[Result]
    parameters: int
    seconds: float
    decoding: str
    chosen_on_dev: bool


def benchmark(
    dataset: StrPath | Dataset,
    out: StrPath,
    *,
    models: Sequence[str],
    protocols: Sequence[str] = (),
    seeds: int = 1,
    minutes: float | None = None,
    epochs: int | None = None,
    settings: Mapping[str, Any] | None = None,
    published: bool = False,
    force: bool = False,
) -> Results:
    """Train and score every model on every protocol with every seed.

    Runs go into `out/runs`, and `out/results` is written as .md, .tex, .csv and .html after each.
    The same call resumes, and scores finished runs afresh. A run that fails is noted while the rest go on.
    A table never loses a finished row without `force`. Each of `settings` applies to the models that have it.
    """
    dataset, out = load_dataset(dataset), Path(out)
    tabled = _finished_rows(out, force)
    if not models or seeds < 1:
        raise InputError("A benchmark needs at least one model and one seed.")
    if not (names := [str(dataset.protocol_name(name)) for name in protocols or dataset.protocols]):
        raise InputError(f"{dataset.path} has no protocol. Add one with `isharah split`.")
    others = [cell for name in names if published for cell in published_cells(dataset, name)]
    changes = _for_each(models, settings or {})

    from isharah.inference.distributed import wait
    from isharah.models.registry import PRESETS

    writes = {model: PRESETS[model].task.writes_text for model in changes}
    by_kind = {(text, name): _references(dataset, name, text) for text in set(writes.values()) for name in names}
    references = {(model, name): by_kind[writes[model], name] for model in changes for name in names}
    others = [cell for cell in others if bool(cell.text) in writes.values()]
    planned = {(*key, split): seeds for key, own in references.items() for split in own}
    if not force and (lost := _lacking(planned, tabled)):
        raise InputError(
            f"The table in {out} has scores that this command would drop: {some(lost)}. Ask for those models, "
            "protocols and seeds too, which trains none of them again. Or choose another folder, or use --force."
        )
    trials: dict[tuple[str, str, str], list[_Trial]] = defaultdict(list)
    failed: dict[str, str] = {}
    for model, protocol, seed in product(changes, names, range(seeds)):
        name = f"{model}/{protocol}/seed-{seed}"
        log.info(f"Benchmarking {name}.")
        run = out / "runs" / name
        try:
            trained = train(
                dataset,
                run,
                model=model,
                protocol=protocol,
                minutes=minutes,
                epochs=epochs,
                seed=seed,
                settings=changes[model],
                force=force,
            )
            parameters = trained.network.parameter_count()
            chosen_on_dev = "no dev split" not in str(trained.run.info.outcome)
            for split, reference in references[model, protocol].items():
                # Test clips are no part of a run's recipe, so earlier predictions may be of other clips.
                predict(trained, dataset, protocol=protocol, split=split, out=run / f"{split}.csv", force=True)
                wait()
                trial = _Trial(
                    reference.score_clips(reference.read(run / f"{split}.csv")),
                    parameters,
                    trained.run.info.seconds or 0,
                    trained.signature(),
                    chosen_on_dev,
                )
                trials[model, protocol, split].append(trial)
        except Exception as error:  # days of other runs shouldn't wait on this one, whatever went wrong
            failed[name] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            log.warning(f"{name} failed: {failed[name]}")
        results = Results(
            [*(_cell(*key, own, references[key[:2]][key[2]]) for key, own in trials.items()), *others], failed
        )
        scored = {key: len(own) for key, own in trials.items()}
        keeps_old_table = _lacking(scored, tabled) and not (force and scored)
        if not (rank() or keeps_old_table):
            (out / "runs").mkdir(parents=True, exist_ok=True)
            write_results(out, results)
    if keeps_old_table:
        log.warning(f"The tables in {out} are left as an earlier command wrote them, since some of their runs failed.")
    return results


def _finished_rows(out: Path, force: bool) -> SeedCounts:
    """Those of an earlier benchmark's table in `out`. Files that no benchmark wrote there need `force`."""
    if not (out / "runs").is_dir():
        refuse_overwrite(out, force, holding=["runs"])
    tabled = tabled_seeds(out)
    if tabled is None or (tabled and not any((out / "runs" / model).is_dir() for model, _, _ in tabled)):
        for name in FILES:
            refuse_overwrite(out / name, force)
    return tabled or {}


def _lacking(rows: SeedCounts, wanted: SeedCounts) -> list[str]:
    short = {key[:2]: seeds for key, seeds in wanted.items() if rows.get(key, 0) < seeds}
    return [f"{model} on {protocol} with {counted(seeds, 'seed')}" for (model, protocol), seeds in short.items()]


def _references(dataset: Dataset, protocol: str, text: bool) -> dict[str, Reference]:
    splits, label = dataset.protocol(protocol).splits, attrgetter("text" if text else "gloss")
    labelled = [split for split in ("dev", "test") if any(map(label, dataset.pick(splits.get(split, ()))))]
    if not labelled:
        raise InputError(f"The protocol '{protocol}' has no labelled dev or test clips to score.")
    return {split: split_reference(dataset, protocol, split, ScoringOptions(text)) for split in labelled}


def _for_each(models: Sequence[str], settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each model's share of the settings, checked."""
    from isharah.training.setup import Request

    defaults = {model: Request(model).settings() for model in models}
    known = {model: set(own.__struct_fields__) - set(own.UNUSED) for model, own in defaults.items()}
    anyones = set().union(*known.values())
    changes = {
        model: {key: value for key, value in settings.items() if key in known[model] or key not in anyones}
        for model in defaults
    }
    for model, own in changes.items():
        Request(model, own).settings()
    return changes


def _cell(model: str, protocol: str, split: str, trials: list[_Trial], reference: Reference) -> Cell:
    score = reference.summarise([result for trial in trials for result in trial.results], trials[0].decoding)
    minutes = mean(trial.seconds for trial in trials) / 60
    cell = Cell(model, protocol, split, parameters=trials[0].parameters, minutes=minutes, signature=score.signature)
    cell = replace(cell, chosen_on_dev=trials[0].chosen_on_dev)
    if isinstance(score, Score):
        by_seed = [total(result.errors for result in trial.results).wer for trial in trials]
        return replace(cell, wer=score.wer, by_seed=by_seed, interval=score.interval)
    assert reference.scorer is not None
    seeds = [reference.scorer.scores(trial.results) for trial in trials]
    text = {key: mean(scores[key] for scores in seeds) for key in seeds[0]}
    return replace(cell, text=text, by_seed=[each["bleu4"] for each in seeds], interval=score.intervals.get("bleu4"))
