"""Where a recogniser or a translator goes wrong: the paper's Figures 9 and 10, with breakdowns."""

import base64
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isharah.core.records import USUAL_FPS, Poses
from isharah.core.text import Glosses, counted
from isharah.reports.page import (
    MOST_BARS,
    Bar,
    Bins,
    Chart,
    direction,
    is_category,
    number,
    ranking,
    write_page,
)
from isharah.scoring.recognition import Result, Score
from isharah.scoring.translation import METRICS, TextScore, TextScorer
from isharah.scoring.wer import Edit, align_words, total

_LISTED = 200  # clips
_COMMONEST = 12  # confusions, deletions and insertions
_SKELETON_FRAMES = 150  # at most, for each clip
_SKELETON_SIZE = 480  # of the canvas, in pixels


class _Clip(NamedTuple):
    result: Result
    edits: list[Edit]
    direction: str
    skeleton: dict[str, object] | None
    video: str | None  # base64 of an MP4


def worst_first(results: Sequence[Result]) -> list[Result]:
    """The clips that have errors."""
    return sorted(
        (each for each in results if each.errors.wrong),
        key=lambda each: (-each.errors.wrong, each.errors.words),
    )


def write_errors(
    path: Path,
    title: str,
    score: Score | TextScore,
    results: Sequence[Result],
    seen: Set[Glosses | str] | None,
    poses: Mapping[str, Poses],
    videos: Mapping[str, bytes],
    scorer: TextScorer | None,
) -> None:
    """`seen` is the training glosses or texts, where they are known. `scorer` is given for text."""
    wrong = worst_first(results)
    alignments = [align_words(result.reference, result.hypothesis, fold_case=not scorer) for result in wrong]
    clips = [
        _Clip(
            result,
            edits,
            direction(result.reference + result.hypothesis),
            _skeleton(poses[result.sample.id]) if result.sample.id in poses else None,
            base64.b64encode(videos[result.sample.id]).decode() if result.sample.id in videos else None,
        )
        for result, edits in zip(wrong[:_LISTED], alignments, strict=False)
    ]
    edits = [edit for alignment in alignments for edit in alignment]
    kinds = {kind: sum(edit.kind == kind for edit in edits) for kind in ("substitution", "deletion", "insertion")}
    confused = Counter((each.reference, each.hypothesis) for each in edits if each.kind == "substitution")
    lost_and_added = {
        "Most often deleted": [each.reference for each in edits if each.reference and not each.hypothesis],
        "Most often inserted": [each.hypothesis for each in edits if each.hypothesis and not each.reference],
    }
    write_page(
        path,
        "translations.html" if scorer else "errors.html",
        unit=scorer.token_name if scorer else "gloss",
        longest=max(len(result.hypothesis) for result in results),
        metrics=METRICS,
        title=title,
        score=score,
        kinds=kinds,
        wrong=len(wrong),
        clips=clips,
        breakdowns=list(_breakdowns(results, seen, scorer)),
        confusions=confused.most_common(_COMMONEST),
        glosses=[ranking(name, "Occurrences.", words, _COMMONEST) for name, words in lost_and_added.items() if words],
    )


def _breakdowns(
    results: Sequence[Result], seen: Set[Glosses | str] | None, scorer: TextScorer | None
) -> Iterator[Chart]:
    def bar(label: str, group: list[Result]) -> Bar:
        figure = scorer.scores(group)["chrf"] if scorer else total(each.errors for each in group).wer
        return Bar(label, figure, f"{figure:.1f}", counted(len(group), "clip"))

    samples, units = [result.sample for result in results], f"{scorer.token_name}s" if scorer else "glosses"
    groupings: dict[str, Sequence[str | None]] = {
        "signer": [sample.signer for sample in samples],
        f"length in {units}": _binned([str(len(result.reference)) for result in results]),
    }
    if seen is not None:
        labels = [sample.text if scorer else sample.gloss for sample in samples]
        groupings["sentence"] = ["seen in training" if label in seen else "unseen" for label in labels]
    for name in dict.fromkeys(name for sample in samples for name in sample.attributes):
        groupings[name.replace("_", " ")] = _binned([sample.attributes.get(name) for sample in samples])
    for name, values in groupings.items():
        groups: dict[str, list[Result]] = defaultdict(list)
        for value, result in zip(values, results, strict=True):
            if value is not None:
                groups[value].append(result)
        groups = {value: group for value, group in groups.items() if any(each.reference for each in group)}
        if groups and is_category(len(groups), len(results)):
            largest = sorted(groups, key=lambda value: -len(groups[value]))[: 2 * MOST_BARS]
            bars = [bar(value, groups[value]) for value in sorted(largest, key=_in_order)]
            note = f"The {len(largest)} largest of {len(groups):,}." if len(largest) < len(groups) else ""
            yield Chart(f"{'chrF' if scorer else 'WER'} by {name}", note, bars)


def _binned(values: Sequence[str | None]) -> Sequence[str | None]:
    """Many different numbers, such as ages, become ranges."""
    numbers = {value: number(value) for value in set(values) if value is not None}
    known = {value: amount for value, amount in numbers.items() if amount is not None}
    if len(known) < len(numbers) or len(known) <= 12:
        return values
    bins = Bins(list(known.values()), 12)
    return [value and bins.label(bins.index(known[value])) for value in values]


def _in_order(label: str) -> tuple[float, str]:
    return number(label.split("–")[0]) or 0, label


def _skeleton(poses: Poses) -> dict[str, object] | None:
    """Whole-pixel points that fit the canvas, -1 where missing, and the lines between them."""
    assert poses.layout is not None
    step = -(-len(poses.keypoints) // _SKELETON_FRAMES)
    hand_of = {point: at for at, hand in enumerate(poses.layout.hands, 1) for point in poses.layout.indices(hand)}
    joined = {poses.layout.points[point][0] for edge in poses.layout.edges for point in edge}
    dots = [(at, at) for at, (part, _) in enumerate(poses.layout.points) if part not in joined]
    lines = poses.layout.edges + dots
    drawn = sorted({point for line in lines for point in line})
    points = poses.keypoints[::step, drawn]
    if np.isnan(points).all():
        return None
    low, high = np.nanmin(points, (0, 1)), np.nanmax(points, (0, 1))
    placed = ((points - (low + high) / 2) / max((high - low).max(), 1e-6) * 0.9 + 0.5) * _SKELETON_SIZE
    return {
        "size": _SKELETON_SIZE,
        "fps": (poses.fps or USUAL_FPS) / step,
        "lines": [(drawn.index(a), drawn.index(b), hand_of.get(a, 0)) for a, b in lines],
        "frames": np.nan_to_num(placed, nan=-1).astype(int).reshape(len(points), -1).tolist(),
    }
