"""A benchmark's table, laid out like the Isharah paper's Table 4, as Markdown, LaTeX, CSV and HTML."""

import re
from pathlib import Path

import msgspec

from isharah.core.files import atomic
from isharah.formats.table import format_csv
from isharah.metrics.scoring import Interval
from isharah.reports.page import write_page


class Cell(msgspec.Struct, frozen=True):
    model: str
    protocol: str
    split: str
    wer: float  # the mean over seeds
    published: bool = False  # by the paper's authors, and not measured here
    by_seed: list[float] = []
    interval: Interval | None = None
    parameters: int | None = None
    minutes: float | None = None  # of training, for one run
    signature: str | None = None


class Results(msgspec.Struct, frozen=True):
    cells: list[Cell]
    failed: dict[str, str]  # the cause, by model/protocol/seed


def write_results(folder: Path, results: Results) -> None:
    header, *rows = _table(results)
    texts = {"md": markdown(results), "tex": _latex(results), "csv": _csv(results)}
    for suffix, text in texts.items():
        with atomic(folder / f"results.{suffix}") as draft:
            draft.write_text(text, encoding="utf-8")
    write_page(
        folder / "results.html",
        "results.html",
        title=folder.resolve().name,
        header=header,
        rows=rows,
        notes=_notes(results),
    )


def markdown(results: Results) -> str:
    header, *rows = _table(results)
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows)]
    return "\n".join(lines) + "\n\n" + "\n\n".join(_notes(results)) + "\n"


def _table(results: Results) -> list[list[str]]:
    columns = list(dict.fromkeys((cell.protocol, cell.split) for cell in results.cells))
    table = [["Model", *(" ".join(column) for column in columns), "Parameters", "Minutes a run"]]
    for model, published in dict.fromkeys((cell.model, cell.published) for cell in results.cells):
        own = {
            (cell.protocol, cell.split): cell
            for cell in results.cells
            if (cell.model, cell.published) == (model, published)
        }
        sizes = _span([cell.parameters / 1e6 for cell in own.values() if cell.parameters], "M")
        times = _span([cell.minutes for cell in own.values() if cell.minutes is not None])
        table.append(
            [model + " (published)" * published, *(_shown(own.get(column)) for column in columns), sizes, times]
        )
    return table


def _shown(cell: Cell | None) -> str:
    if cell is None:
        return "-"
    return f"{cell.wer:.1f}" + (f" ({cell.interval.low:.1f}-{cell.interval.high:.1f})" if cell.interval else "")


def _span(values: list[float], unit: str = "") -> str:
    return "-".join(dict.fromkeys(f"{edge(values):.1f}" for edge in (min, max))) + unit if values else "-"


def _notes(results: Results) -> list[str]:
    seeds = " or ".join(sorted({str(len(cell.by_seed)) for cell in results.cells if cell.by_seed}))
    units = " or ".join(sorted({f"{cell.interval.resampled}s" for cell in results.cells if cell.interval}))
    notes = [f"WER in percent, the mean over {seeds} seed(s). Dev chose the weights."] if seeds else []
    notes += (
        [f"In brackets is the 95% interval from resampling {units}; it leaves out the spread between seeds."]
        if units
        else []
    )
    if any(cell.published for cell in results.cells):
        notes.append(
            "Published rows are from Table 4 of Alyami et al. (arXiv 2506.03615) and were not measured here. "
            "They are for the official splits; the challenges' are a little smaller."
        )
    return notes + [f"Failed: {run}: {cause}" for run, cause in results.failed.items()]


def _latex(results: Results) -> str:
    header, *rows = (" & ".join(re.sub("_", r"\\_", cell) for cell in row) + r" \\" for row in _table(results))
    notes = [f"% {line}" for note in _notes(results) for line in note.splitlines()]
    begin = r"\begin{tabular}{l" + "r" * header.count(" & ") + "}"
    return "\n".join([*notes, begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""])


def _csv(results: Results) -> str:
    header = (
        "model",
        "protocol",
        "split",
        "source",
        "wer",
        "low",
        "high",
        "seeds",
        "parameters",
        "minutes",
        "signature",
    )
    rows = [
        (
            *(cell.model, cell.protocol, cell.split, "published" if cell.published else "measured", cell.wer),
            *((cell.interval.low, cell.interval.high) if cell.interval else (None, None)),
            *(len(cell.by_seed) or None, cell.parameters, cell.minutes, cell.signature),
        )
        for cell in results.cells
    ]
    return format_csv([header, *rows])
