"""Commands that train models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import isharah
from isharah.cli.corpus import Port, demo_studio
from isharah.cli.options import (
    DatasetPath,
    Force,
    Json,
    Protocol,
    RunPath,
    listed,
)
from isharah.cli.printing import print_json, print_score, print_table
from isharah.core.errors import InputError

Changes = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting. Can be repeated.")]


def demo(
    out: Annotated[Path | None, Argument(help="The folder to make: isharah-demo, or isharah-studio-demo.")] = None,
    studio: Annotated[bool, Option("--studio", help="Open the studio on a filled example instead.")] = False,
    port: Port = 8000,
    force: Force = False,
    json: Json = False,
) -> None:
    """Import, train and evaluate on a small synthetic corpus."""
    if studio:
        demo_studio(out or Path("isharah-studio-demo"), port, force)
        return
    from isharah.workflows import demo as workflow

    done = workflow.demo(out or "isharah-demo", force=force)
    if json:
        import msgspec

        print_json({**msgspec.to_builtins(done.score), "commands": done.commands, "notice": done.notice})
        return
    print_score(done.score)
    print(f"\n{done.notice}\n\nThe demo stood for these commands:")
    print("\n".join(f"  {command}" for command in done.commands))


def models(
    classes: Annotated[int, Option(metavar="N", help="Glosses plus the blank, for counting parameters.")] = 1133,
    json: Json = False,
) -> None:
    """List the presets. --json adds their settings."""
    from isharah.workflows.models import describe_presets

    presets = describe_presets(classes)
    if json:
        print_json(presets)
    else:
        rows = [(name, preset["summary"], f"{preset['parameters']:,}") for name, preset in presets.items()]
        print_table(("Model", "", "Parameters"), rows, left=2)


def train(
    dataset: DatasetPath,
    run: Annotated[Path, Argument(help="The run folder to make or resume.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="A preset from `isharah models`; pose by default.")
    ] = None,
    protocol: Protocol = None,
    minutes: Annotated[float | None, Option(metavar="N", help="Fit the whole schedule into this time.")] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Or into this many epochs, which repeats exactly on a CPU.")
    ] = None,
    seed: Annotated[int, Option(metavar="N")] = 0,
    init: Annotated[Path | None, Option(metavar="RUN", help="Fine-tune this run's weights.")] = None,
    changes: Changes = None,
    with_dev: Annotated[bool, Option("--with-dev", help="Train on the dev split too, for a final run.")] = False,
    tensorboard: Annotated[bool, Option("--tensorboard", help="Also log to RUN/tensorboard.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train a model. Run it again to resume."""
    trained = isharah.train(
        dataset,
        run,
        model=model,
        protocol=protocol,
        minutes=minutes,
        epochs=epochs,
        seed=seed,
        init=init,
        settings=_settings(changes),
        with_dev=with_dev,
        tensorboard=tensorboard,
        force=force,
    )
    _print_outcome(run, trained, json)


def adapt(
    run: RunPath,
    dataset: DatasetPath,
    out: Annotated[Path, Argument(help="The run folder to make.")],
    protocol: Protocol = None,
    seed: Annotated[int, Option(metavar="N")] = 0,
    force: Force = False,
    json: Json = False,
) -> None:
    """Fit a run to new signers, from a few clips with or without labels."""
    _print_outcome(out, isharah.adapt(run, dataset, out, protocol=protocol, seed=seed, force=force), json)


def benchmark(
    dataset: DatasetPath,
    out: Annotated[Path, Argument(help="The folder for the runs and the tables.")],
    models: Annotated[str, Option(metavar="A,B", help="Presets from `isharah models`.")],
    protocols: Annotated[str, Option(metavar="P,Q", help="All of the dataset's by default.")] = "",
    seeds: Annotated[int, Option(metavar="N", help="Runs for each model and protocol.")] = 1,
    minutes: Annotated[float | None, Option(metavar="N", help="For each run.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="For each run.")] = None,
    changes: Changes = None,
    published: Annotated[bool, Option("--published", help="Add the Isharah paper's scores, marked as such.")] = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Train and score models by protocols by seeds. Run it again to resume."""
    from isharah.reports.results import markdown

    results = isharah.benchmark(
        dataset,
        out,
        models=listed(models),
        protocols=listed(protocols),
        seeds=seeds,
        minutes=minutes,
        epochs=epochs,
        settings=_settings(changes),
        published=published,
        force=force,
    )
    if json:
        print_json(results)
    else:
        print(markdown(results), end="")
    if results.failed:
        raise Exit(2)


def _print_outcome(run: Path, model: "isharah.Model", json: bool) -> None:
    info = model.run.info
    if json:
        print_json(
            {"run": str(run), "model": info.recipe.model, "glosses": len(info.vocabulary), "outcome": info.outcome}
        )
    else:
        print(f"{run}: {info.outcome}")


def _settings(changes: list[str] | None) -> dict[str, str]:
    settings = {}
    for change in changes or ():
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not '{change}'.")
        settings[key.strip()] = value.strip()
    return settings
