"""What all reports share: charts as plain records, and rendering to one file that loads nothing."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from isharah.core.files import write_file
from isharah.core.text import counted
from isharah.core.version import VERSION

MOST_BARS = 24


class Bar(NamedTuple):
    label: str
    value: float
    text: str  # the value as shown
    detail: str = ""


class Chart(NamedTuple):
    title: str
    note: str
    bars: list[Bar]
    upright: bool = False  # a histogram's columns, where otherwise bars are named rows


def number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def bin_width(values: Sequence[float], bins: int) -> int:
    """A round width that covers the values in about that many bins."""
    least = max((max(values) - min(values) + 1) / bins, 1)
    power = 10 ** int(math.log10(least))
    return int(next(step * power for step in (1, 2, 5, 10) if step * power >= least))


def bin_label(value: float, width: int) -> str:
    first = int(value // width * width)
    return str(first) if width == 1 else f"{first}–{first + width - 1}"


def histogram(title: str, note: str, values: Sequence[float], among: Sequence[float] = ()) -> Chart:
    """Charts that are given the same `among` share their bins."""
    span = among or values
    width = bin_width(span, 16)
    counts = Counter(int(value // width) for value in values)
    bins = range(int(min(span) // width), int(max(span) // width) + 1)
    return Chart(
        title,
        note,
        [Bar(str(at * width), counts[at], f"{counts[at]:,}", bin_label(at * width, width)) for at in bins],
        True,
    )


def ranking(title: str, note: str, values: Iterable[str], most: int = MOST_BARS) -> Chart:
    counts = Counter(values)
    cut = f" The {most} commonest of {len(counts):,}." if len(counts) > most else ""
    return Chart(title, note + cut, [Bar(label, count, f"{count:,}") for label, count in counts.most_common(most)])


def is_category(distinct: int, total: int) -> bool:
    """Whether an attribute's values recur enough for a chart, unlike a comment or a second id."""
    return distinct <= max(MOST_BARS, total // 2)


def direction(words: Iterable[str]) -> str:
    """Right to left if any word is, so that a fingerspelled Latin letter in front doesn't turn a sentence round."""
    return (
        "rtl" if any(unicodedata.bidirectional(letter) in ("R", "AL") for word in words for letter in word) else "ltr"
    )


def write_page(path: Path, template: str, **context: object) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    pages = Environment(
        loader=PackageLoader("isharah.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["counted"] = counted
    write_file(path, pages.get_template(template).render(version=VERSION, **context))
