"""A benchmark's tables, laid out like the Isharah paper's Tables 4 and 5, as Markdown, LaTeX, CSV and HTML."""

import re
from collections import defaultdict
from pathlib import Path

import msgspec

from isharah.core.errors import InputError
from isharah.core.files import write_file
from isharah.formats.table import format_csv, read_table
from isharah.reports.page import write_page
from isharah.scoring.recognition import Interval
from isharah.scoring.translation import METRICS

FILES = ("results.csv", "results.md", "results.tex", "results.html")
SeedCounts = dict[tuple[str, str, str], int]  # by model, protocol and split

_CSV_COLUMNS = (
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


class Cell(msgspec.Struct, frozen=True):
    model: str
    protocol: str
    split: str
    wer: float | None = None  # the mean over seeds
    published: bool = False  # by the paper's authors, and not measured here
    by_seed: list[float] = []
    interval: Interval | None = None
    parameters: int | None = None
    minutes: float | None = None  # of training, for one run
    signature: str | None = None
    text: dict[str, float] = {}  # a translator's scores in place of WER; `by_seed` and `interval` are then of BLEU-4
    chosen_on_dev: bool | None = None  # whether a dev score chose the weights; None for a published score


class Results(msgspec.Struct, frozen=True):
    cells: list[Cell]
    failed: dict[str, str]  # the cause, by model/protocol/seed


_Rows = dict[str, dict[str, tuple[str, Cell]]]  # by row and column: what is shown, and where it comes from


def write_results(folder: Path, results: Results) -> None:
    *files, page = FILES  # the CSV comes first, since it is what shows that the others are ours
    for name, text in zip(files, (_csv(results), markdown(results), _latex(results)), strict=True):
        write_file(folder / name, text)
    write_page(
        folder / page,
        "results.html",
        title=folder.resolve().name,
        tables=_tables(results),
        notes=_notes(results),
    )


def tabled_seeds(folder: Path) -> SeedCounts | None:
    """The seeds behind each measured row of the folder's table. None unless `write_results` wrote one there."""
    try:
        table = read_table(folder / FILES[0], ("model",))
        rows = [row for row in table.rows.values() if row["source"] == "measured"]
        seeds = {(row["model"], row["protocol"], row["split"]): int(row["seeds"]) for row in rows}
    except (InputError, OSError, KeyError, ValueError):
        return None
    return seeds if table.columns in ([*_CSV_COLUMNS], [*_CSV_COLUMNS, *METRICS]) else None


def markdown(results: Results) -> str:
    tables = [
        "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows))
        for header, *rows in _tables(results)
    ]
    return "\n\n".join(tables + _notes(results)) + "\n"


def _tables(results: Results) -> list[list[list[str]]]:
    """Recognisers have a row each, and translators one for each protocol."""
    recognition: _Rows = defaultdict(dict)
    translation: _Rows = defaultdict(dict)
    for cell in results.cells:
        model = cell.model + " (published)" * cell.published
        if cell.text:
            for key, figure in cell.text.items():
                shown = _shown(figure, cell.interval if key == "bleu4" else None)
                translation[f"{model}, {cell.protocol}"][f"{cell.split} {METRICS[key]}"] = shown, cell
        elif cell.wer is not None:
            recognition[model][f"{cell.protocol} {cell.split}"] = _shown(cell.wer, cell.interval), cell
    return [_table(rows) for rows in (recognition, translation) if rows]


def _table(rows: _Rows) -> list[list[str]]:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    table = [["Model", *columns, "Parameters", "Minutes a run"]]
    for name, row in rows.items():
        sizes = _span([cell.parameters / 1e6 for _, cell in row.values() if cell.parameters], "M")
        times = _span([cell.minutes for _, cell in row.values() if cell.minutes is not None])
        table.append([name, *(row[column][0] if column in row else "-" for column in columns), sizes, times])
    return table


def _shown(figure: float, interval: Interval | None) -> str:
    return f"{figure:.1f}" + (f" ({interval.low:.1f}-{interval.high:.1f})" if interval else "")


def _span(values: list[float], unit: str = "") -> str:
    return "-".join(dict.fromkeys(f"{edge(values):.1f}" for edge in (min, max))) + unit if values else "-"


def _notes(results: Results) -> list[str]:
    seeds = " or ".join(sorted({str(len(cell.by_seed)) for cell in results.cells if cell.by_seed}))
    units = " or ".join(sorted({f"{cell.interval.resampled}s" for cell in results.cells if cell.interval}))
    measures = " and ".join(dict.fromkeys("Text scores" if cell.text else "WER" for cell in results.cells))
    notes = [f"{measures} in percent, the mean over {seeds} seed(s). {_choice_of_weights(results)}"] if seeds else []
    if units:
        notes.append(
            f"In brackets is the 95% interval from resampling {units}; it leaves out the spread between seeds."
        )
    if any(cell.published for cell in results.cells):
        notes.append(
            "Published rows are from Tables 4 and 5 of Alyami et al. (arXiv 2506.03615) and were not measured here. "
            "They are for the official splits; the challenges' are a little smaller."
        )
    return notes + [f"Failed: {run}." for run in results.failed]  # a cause may name paths and clips, and tables travel


def _choice_of_weights(results: Results) -> str:
    without_dev = dict.fromkeys(
        f"{cell.model} on {cell.protocol}" for cell in results.cells if cell.chosen_on_dev is False
    )
    if not without_dev:
        return "Dev chose the weights."
    if not any(cell.chosen_on_dev for cell in results.cells):
        return "There was no dev split to choose by, so the last weights were kept."
    runs = ", ".join(without_dev)
    return f"With no dev split to choose by, the last weights were kept for {runs}. Dev chose the others."


def _latex(results: Results) -> str:
    lines = [f"% {line}" for note in _notes(results) for line in note.splitlines()]
    for table in _tables(results):
        header, *rows = (" & ".join(re.sub("_", r"\\_", cell) for cell in row) + r" \\" for row in table)
        begin = r"\begin{tabular}{l" + "r" * header.count(" & ") + "}"
        lines += [begin, r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}", ""]
    return "\n".join(lines)


def _csv(results: Results) -> str:
    text_scores = list(METRICS) if any(cell.text for cell in results.cells) else []
    header = [*_CSV_COLUMNS, *text_scores]
    rows = [
        (
            *(cell.model, cell.protocol, cell.split, "published" if cell.published else "measured", cell.wer),
            *((cell.interval.low, cell.interval.high) if cell.interval else (None, None)),
            *(len(cell.by_seed) or None, cell.parameters, cell.minutes, cell.signature),
            *map(cell.text.get, text_scores),
        )
        for cell in results.cells
    ]
    return format_csv([header, *rows])
