"""Options that several commands share, and printing."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from isharah.core.text import clean, counted

if TYPE_CHECKING:
    from isharah.metrics.scoring import Interval, Score
    from isharah.metrics.translation import TextScore

DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A dataset folder.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Protocol = Annotated[str | None, Option(metavar="P", help="Which protocol, if the dataset has several.")]
Fps = Annotated[float | None, Option(metavar="N", help="The frame rate of whatever doesn't state its own.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a report, as one HTML file.")]
WithVideo = Annotated[bool, Option("--video", help="Put the signers' video of the worst clips in the report.")]
Cleanup = Annotated[
    str | None, Option(metavar="NAME", help="Rewrite before scoring: phoenix for glosses; lower or arabic for text.")
]
Tokenize = Annotated[
    Literal["13a", "intl", "zh", "char", "none"] | None,
    Option(help="How text is split into words; by default by its script."),
]
Rouge = Annotated[Literal["1.2", "mmtlb"] | None, Option(help="ROUGE-L's beta: 1.2 by default, or MMTLB's form.")]
Resample = Annotated[Literal["sentence", "signer"] | None, Option(help="What the 95% interval resamples.")]


def listed(names: str) -> list[str]:
    """From an option's A,B."""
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


def bounds(interval: "Interval | None") -> str:
    return f"{interval.low:.2f} to {interval.high:.2f}" if interval else "-"


def print_score(score: "Score | TextScore", as_json: bool = False) -> None:
    from isharah.metrics.translation import TextScore

    if as_json:
        print_json(score)
    elif isinstance(score, TextScore):
        _print_text_score(score)
    else:
        _print_wer(score)


def _print_wer(score: "Score") -> None:
    print(f"WER {score.wer:.2f}" + (f" ({score.interval})" if score.interval else ""))
    print(
        f"{counted(score.substitutions, 'substitution')}, {counted(score.deletions, 'deletion')} "
        f"and {counted(score.insertions, 'insertion')} "
        f"in {counted(score.words, 'gloss')} of {counted(score.clips, 'clip')}"
    )
    print(score.signature)


def _print_text_score(score: "TextScore") -> None:
    from isharah.metrics.translation import METRICS

    columns = {
        "": list(METRICS.values()),
        "Score": [f"{getattr(score, key):.2f}" for key in METRICS],
        "95% interval": [bounds(score.intervals.get(key)) for key in METRICS],
    }
    if score.nearest:
        columns["Nearest training sentence"] = [f"{score.nearest[key]:.2f}" for key in METRICS]
    print_table(list(columns), zip(*columns.values(), strict=True))
    copied = "" if score.copied is None else f" {score.copied:.1f}% of the outputs copy a training sentence."
    glosses = "" if score.wer is None else f" The glosses have WER {score.wer:.2f}."
    print(f"{counted(score.clips, 'clip')}.{copied}{glosses}\n{score.signature}")
