"""Commands that score any system's output."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import isharah
from isharah.cli.common import (
    Cleanup,
    Force,
    Html,
    Json,
    Protocol,
    Resample,
    WithVideo,
    print_json,
    print_score,
)

Reference = Annotated[Path, Argument(help="A table, a zip of one, STM, text with a sentence a line, or a dataset.")]
Output = Annotated[Path, Argument(help="A table, a zip of one, CTM, or text with a sentence a line.")]
Split = Annotated[str | None, Option(metavar="S", help="Which split, if the reference is a dataset; test by default.")]


def score(
    reference: Reference,
    hypothesis: Output,
    protocol: Protocol = None,
    split: Split = None,
    cleanup: Cleanup = None,
    resample: Resample = None,
    html: Html = None,
    video: WithVideo = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Score a system's glosses by WER, as sclite does."""
    result = isharah.score(
        reference,
        hypothesis,
        protocol=protocol,
        split=split,
        cleanup=cleanup,
        resample=resample,
        html=html,
        video=video,
        force=force,
    )
    print_score(result, json)


def compare(
    reference: Reference,
    a: Output,
    b: Output,
    protocol: Protocol = None,
    split: Split = None,
    cleanup: Cleanup = None,
    resample: Resample = None,
    json: Json = False,
) -> None:
    """Test whether two systems differ by more than chance."""
    result = isharah.compare(reference, a, b, protocol=protocol, split=split, cleanup=cleanup, resample=resample)
    if json:
        print_json(result)
        return
    print(f"A: WER {result.a.wer:.2f}  {a}\nB: WER {result.b.wer:.2f}  {b}")
    print(f"B - A: {result.difference:+.2f}" + (f" ({result.interval})" if result.interval else ""))
    better = "B" if result.difference < 0 else "A"
    verdict = f"{better} is better" if result.p_value < 0.05 else "the difference could be chance"
    print(f"p = {result.p_value:.4f} by a paired permutation test: {verdict}.\n{result.signature}")
