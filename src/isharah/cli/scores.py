"""Commands that score any system's output."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import isharah
from isharah.cli.options import Cleanup, Force, Html, Json, Protocol, Resample, Rouge, Tokenize, WithVideo
from isharah.cli.printing import bounds, print_json, print_score, print_table

Reference = Annotated[Path, Argument(help="A table, a zip of one, STM, subtitles, a sentence a line, or a dataset.")]
Output = Annotated[Path, Argument(help="A table, a zip of one, CTM, subtitles, or a sentence a line.")]
Split = Annotated[str | None, Option(metavar="S", help="Which split, if the reference is a dataset; test by default.")]
Text = Annotated[bool, Option("--text", help="Score the written text, by BLEU, ROUGE-L and chrF.")]


def score(
    reference: Reference,
    hypothesis: Output,
    protocol: Protocol = None,
    split: Split = None,
    text: Text = False,
    cleanup: Cleanup = None,
    tokenize: Tokenize = None,
    rouge: Rouge = None,
    resample: Resample = None,
    html: Html = None,
    video: WithVideo = False,
    force: Force = False,
    json: Json = False,
) -> None:
    """Score a system's glosses by WER, as sclite does, or its text."""
    result = isharah.score(
        reference,
        hypothesis,
        protocol=protocol,
        split=split,
        text=text,
        cleanup=cleanup,
        tokenize=tokenize,
        rouge=rouge,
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
    text: Text = False,
    cleanup: Cleanup = None,
    tokenize: Tokenize = None,
    rouge: Rouge = None,
    resample: Resample = None,
    json: Json = False,
) -> None:
    """Test whether two systems differ by more than chance."""
    from isharah.scoring.translation import METRICS, TextComparison

    result = isharah.compare(
        reference,
        a,
        b,
        protocol=protocol,
        split=split,
        text=text,
        cleanup=cleanup,
        tokenize=tokenize,
        rouge=rouge,
        resample=resample,
    )
    if json:
        print_json(result)
        return
    if isinstance(result, TextComparison):
        rows = [
            (
                name,
                f"{getattr(result.a, key):.2f}",
                f"{getattr(result.b, key):.2f}",
                f"{result.differences[key]:+.2f}",
                bounds(result.intervals.get(key)),
                f"{result.p_values[key]:.4f}",
            )
            for key, name in METRICS.items()
        ]
        print_table(("", "A", "B", "B - A", "95% interval", "p"), rows)
        print(f"A is {a} and B is {b}. p is by a paired permutation test.\n{result.signature}")
        return
    print(f"A: WER {result.a.wer:.2f}  {a}\nB: WER {result.b.wer:.2f}  {b}")
    print(f"B - A: {result.difference:+.2f}" + (f" ({result.interval})" if result.interval else ""))
    better = "B" if result.difference < 0 else "A"
    verdict = f"{better} is better" if result.p_value < 0.05 else "the difference could be chance"
    print(f"p = {result.p_value:.4f} by a paired permutation test: {verdict}.\n{result.signature}")
