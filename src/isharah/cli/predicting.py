"""Commands that run a model over clips."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import isharah
from isharah.cli.options import (
    Cleanup,
    DatasetPath,
    Elan,
    Force,
    Fps,
    Html,
    Json,
    Protocol,
    Resample,
    Rouge,
    RunPath,
    Tokenize,
    WithVideo,
)
from isharah.cli.printing import print_json, print_score

Sentences = Annotated[Path | None, Option(metavar="FILE", help="A fixed list of gloss sentences to prefer.")]


def evaluate(
    run: RunPath,
    dataset: DatasetPath,
    protocol: Protocol = None,
    split: Annotated[str, Option(metavar="S", help="train, dev or test.")] = "test",
    sentences: Sentences = None,
    cleanup: Cleanup = None,
    tokenize: Tokenize = None,
    rouge: Rouge = None,
    resample: Resample = None,
    html: Html = None,
    video: WithVideo = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Predict a split and score it."""
    score = isharah.evaluate(
        run,
        dataset,
        protocol=protocol,
        split=split,
        sentences=sentences,
        cleanup=cleanup,
        tokenize=tokenize,
        rouge=rouge,
        resample=resample,
        html=html,
        video=video,
        force=force,
    )
    print_score(score, json)


def predict(
    run: RunPath,
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...", help="A dataset, or videos, keypoint files and folders of them; or tables of glosses."
        ),
    ],
    protocol: Protocol = None,
    split: Annotated[str | None, Option(metavar="S", help="train, dev or test; test if a protocol is named.")] = None,
    sentences: Sentences = None,
    fps: Fps = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write .csv, .json, .eaf, .llc, .srt, .vtt, or .zip for a challenge.")
    ] = None,
    elan: Elan = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Read the glosses or text in clips. Prints CSV unless --out is given."""
    from isharah.formats.predictions import predictions_csv

    predictions = isharah.predict(
        run, inputs, protocol=protocol, split=split, sentences=sentences, fps=fps, out=out, elan=elan, force=force
    )
    if json:
        print_json({"predictions": predictions})
    elif not out:
        print(predictions_csv(predictions), end="")
