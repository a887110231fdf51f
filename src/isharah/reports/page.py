"""What all reports share: charts as plain records, and rendering to one file that loads nothing."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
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


class Bins:
    """About `count` bins of a round width that cover the values. They are decimals, so that 0.3 is in the bin 0.3."""

    def __init__(self, values: Sequence[float], count: int) -> None:
        self._are_whole, spread = all(value == int(value) for value in values), max(values) - min(values)
        least = max((spread + 1) / count, 1) if self._are_whole else spread / count or 1
        power = Decimal(10) ** math.floor(math.log10(least))
        self._width = next((step * power for step in (1, 2, 5) if float(step * power) >= least), power.scaleb(1))
        self.indices = range(self.index(min(values)), self.index(max(values)) + 1)

    def index(self, value: float) -> int:
        return math.floor(Decimal(str(value)) / self._width)

    def start(self, index: int) -> str:
        return f"{index * self._width:f}"

    def label(self, index: int) -> str:
        first, last = self.start(index), f"{(index + 1) * self._width - self._are_whole:f}"
        return first if first == last else f"{first}–{last}"


def histogram(title: str, note: str, values: Sequence[float], among: Sequence[float] = ()) -> Chart:
    """Charts that are given the same `among` share their bins."""
    bins = Bins(among or values, 16)
    counts = Counter(map(bins.index, values))
    bars = [Bar(bins.start(at), counts[at], f"{counts[at]:,}", bins.label(at)) for at in bins.indices]
    return Chart(title, note, bars, True)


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
