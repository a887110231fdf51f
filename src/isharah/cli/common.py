"""Options that several commands share, and printing."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

if TYPE_CHECKING:
    from isharah.metrics.scoring import Score

DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A dataset folder.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Protocol = Annotated[str | None, Option(metavar="P", help="Which protocol, if the dataset has several.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a report, as one HTML file.")]
WithVideo = Annotated[bool, Option("--video", help="Put the signers' video of the worst clips in the report.")]
Cleanup = Annotated[str | None, Option(metavar="NAME", help="Rewrite glosses before scoring: phoenix.")]
Resample = Annotated[Literal["sentence", "signer"] | None, Option(help="What the 95% interval resamples.")]


def listed(names: str) -> list[str]:
    """From an option's A,B."""
    from isharah.core.text import clean

    return [name for name in map(clean, names.split(",")) if name]


def print_json(result: object) -> None:
    import msgspec

    print(json.dumps(msgspec.to_builtins(result), ensure_ascii=False, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are names, and the others numbers."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (
            cell.ljust(width) if at < left else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        print("  ".join(cells).rstrip())


def print_score(score: "Score", as_json: bool = False) -> None:
    if as_json:
        print_json(score)
        return
    print(f"WER {score.wer:.2f}" + (f" ({score.interval})" if score.interval else ""))
    print(
        f"{score.substitutions:,} substitutions, {score.deletions:,} deletions and {score.insertions:,} insertions "
        f"in {score.words:,} glosses of {score.clips:,} clips"
    )
    print(score.signature)
