"""Printing results, as JSON or for people."""

import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from isharah.core.text import counted

if TYPE_CHECKING:
    from isharah.scoring.recognition import Interval, Score
    from isharah.scoring.translation import TextScore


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
    from isharah.scoring.translation import TextScore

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
    from isharah.scoring.translation import METRICS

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
