"""A dataset's statistics: the paper's Tables 2 and 3, and its Figures 5 and 8."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from isharah.core.records import Sample
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset
from isharah.datasets.statistics import SplitStatistics, text_unit, tokens_of
from isharah.reports.page import MOST_BARS, Bar, Chart, histogram, is_category, number, ranking, write_page

_SPLIT_ROWS = {"clips": "Clips", "signers": "Signers", "frames": "Frames", "hours": "Hours"}
_LABEL_ROWS = {
    "sentences": "distinct sentences",
    "mean_length": "mean length",
    "vocabulary": "vocabulary",
    "singletons": "singletons %",
    "oov": "out of vocabulary %",
}


def statistics_table(described: Mapping[str, SplitStatistics]) -> tuple[list[str], list[list[str]]]:
    """A header and rows of text, with a column for each split. Rows that no split has are left out."""
    splits = described.values()
    rows = {name: [getattr(split, field) for split in splits] for field, name in _SPLIT_ROWS.items()}
    for kind in ("gloss", "text"):
        by_character = kind == "text" and any(split.text_unit == "character" for split in splits)
        for field, name in _LABEL_ROWS.items():
            name += " in characters" * (by_character and field in ("mean_length", "vocabulary"))
            rows[f"{kind.title()}: {name}"] = [getattr(getattr(split, kind), field, None) for split in splits]
    return ["", *described], [[name, *map(_cell, values)] for name, values in rows.items() if set(values) != {None}]


def write_statistics(
    path: Path,
    title: str,
    described: Mapping[str, SplitStatistics],
    splits: Mapping[str, Sequence[Sample]],
    dataset: Dataset,
) -> None:
    samples = [sample for members in splits.values() for sample in members]
    sections = {
        "Clips": [*_frames(splits, dataset), *_resolutions(samples)],
        "Labels": [*_lengths(samples, text_unit(dataset)), *_vocabulary(samples)],
        "Signers and attributes": list(_attributes(samples)),
    }
    header, rows = statistics_table(described)
    write_page(path, "statistics.html", title=title, header=header, rows=rows, sections=sections)


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def _frames(splits: Mapping[str, Sequence[Sample]], dataset: Dataset) -> Iterator[Chart]:
    lengths = {split: [frames for frames, _ in map(dataset.length, own) if frames] for split, own in splits.items()}
    everything = [frames for own in lengths.values() for frames in own]
    for split, own in lengths.items():
        if own:
            yield histogram(
                f"Frames a clip: {split}",
                f"{counted(len(own), 'clip')}, {sum(own) / len(own):,.0f} frames on average.",
                own,
                everything,
            )


def _resolutions(samples: Sequence[Sample]) -> Iterator[Chart]:
    if sizes := [f"{each.video.width} × {each.video.height}" for each in samples if each.video]:
        yield ranking("Resolutions", "Clips, by width and height when upright.", sizes)


def _lengths(samples: Sequence[Sample], unit: str) -> Iterator[Chart]:
    kinds = {
        "glosses": [len(each.gloss) for each in samples],
        f"written {unit}s": [len(tokens_of(each, unit)) for each in samples],
    }
    for kind, counts in kinds.items():
        if lengths := [count for count in counts if count]:
            yield histogram(
                f"Sentence length in {kind}", f"Clips; {sum(lengths) / len(lengths):.1f} on average.", lengths
            )


def _vocabulary(samples: Sequence[Sample]) -> Iterator[Chart]:
    if glosses := [gloss for sample in samples for gloss in sample.gloss]:
        yield ranking("Frequent glosses", "Occurrences.", glosses)
    topics = defaultdict(list)
    for sample in samples:
        if "topic" in sample.attributes:
            topics[sample.attributes["topic"]].append(sample.gloss)
    if topics:
        largest = sorted(topics.items(), key=lambda item: -len(item[1]))[:MOST_BARS]
        bars = [
            Bar(topic, len(own), f"{len(own):,}", counted(len(set().union(*own)), "gloss")) for topic, own in largest
        ]
        cut = f" The {len(largest)} largest of {len(topics):,}." * (len(largest) < len(topics))
        yield Chart("Topics", "Clips, and how many different glosses they use." + cut, bars)


def _attributes(samples: Sequence[Sample]) -> Iterator[Chart]:
    """An attribute that each signer has one value of, such as age or hearing level, is counted by signer."""
    if signers := [sample.signer for sample in samples if sample.signer]:
        yield ranking("Signers", "Clips.", signers)
    for name in dict.fromkeys(name for sample in samples for name in sample.attributes if name != "topic"):
        pairs = [(sample.signer, sample.attributes[name]) for sample in samples if name in sample.attributes]
        of_signers = dict(pairs)
        personal = None not in of_signers and len(set(pairs)) == len(of_signers)
        values, note = (
            (list(of_signers.values()), "Signers.") if personal else ([value for _, value in pairs], "Clips.")
        )
        numbers = [value for value in map(number, values) if value is not None]
        title = name.replace("_", " ").capitalize()
        if len(numbers) == len(values) and (name == "age" or len(set(numbers)) > MOST_BARS):
            yield histogram(title, note, numbers)
        elif is_category(len(set(values)), len(values)):
            yield ranking(title, note, values)
