"""Where glosses start and end, and how far that can be trusted."""

from itertools import combinations

import numpy as np
import pytest
import torch
from msgspec.structs import replace

import isharah
from isharah.core.layouts import HANDS42
from isharah.core.records import Poses, Prediction, Sign
from isharah.inference import gloss_times
from isharah.inference.forward import Emissions
from isharah.inference.gloss_times import fit_frame_classifier, sign_spans
from isharah.inference.unsure_times import disputed, unsure_times
from isharah.media.movement import movement
from isharah.scoring.boundaries import BoundaryError, BoundaryScore, TimedGloss, even_split, score_boundaries


def emitted(heights, features=None):
    """Hands that circle at these heights, at 30 frames a second, for a network that has learnt nothing."""
    turn = np.arange(len(heights)) * 0.8
    centres = np.stack([0.5 + 0.08 * np.cos(turn), 1 - heights + 0.01 * np.sin(turn)], 1)
    centres[np.isnan(heights)] = np.nan
    shape = np.random.default_rng(0).normal(0, 0.015, (42, 2))
    clip = Poses((centres[:, None] + shape).astype(np.float32), HANDS42, 30)
    flat = np.zeros((len(heights), 5), np.float32)
    return Emissions(None, clip, flat, flat, None, features, movement(clip))


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_best_of_all(seed, monkeypatch):
    monkeypatch.setattr(gloss_times, "_EVEN", 0)
    monkeypatch.setattr(gloss_times, "_TICKS", 4)
    scores = np.random.default_rng(seed).normal(size=(12, 5))
    paths = combinations(range(1, 12), 4)
    best = max(paths, key=lambda starts: scores[range(12), np.searchsorted(starts, range(12), "right")].sum())
    assert gloss_times._align(scores, gloss_times._Signing.of(emitted(np.ones(12)), None)) * 12 == pytest.approx(best)


def test_low_signs_beside_a_high_one_keep_their_time():
    (first, _), (start, end), (_, last) = sign_spans(
        emitted(np.repeat([0, 0.3, 0.7, 0.3, 0], [3, 30, 30, 30, 3])), [1, 2, 3], None
    )
    assert first < 12 and start < 48 < end and last > 80


def test_a_sign_starts_before_hands_come_into_the_picture():
    ((start, end),) = sign_spans(emitted(np.repeat([np.nan, 0.5, np.nan], 40)), [1], None)
    assert 22 <= start <= 25 and 95 <= end <= 98


def test_signs_of_unequal_length_are_found_from_labels_alone():
    rng, clips, joins = np.random.default_rng(0), [], []
    looks, lengths = rng.normal(size=(5, 16)), np.array([0, 12, 16, 24, 36])
    for _ in range(40):
        label = rng.permutation(4)[:3] + 1
        features = looks[label.repeat(lengths[label])] + rng.normal(0, 0.3, (lengths[label].sum(), 16))
        clips.append((emitted(np.full(len(features), 0.5), torch.from_numpy(features)), label.tolist()))
        joins.append(lengths[label].cumsum())
    classifier, joins = fit_frame_classifier(clips, 5), np.array(joins)
    found = np.array([[start for start, _ in sign_spans(*clip, classifier)[1:]] for clip in clips])
    assert abs(found - joins[:, :2]).mean() < abs(joins[:, 2:] * [1 / 3, 2 / 3] - joins[:, :2]).mean() / 3


@pytest.mark.parametrize("frames", [1, 2, 3, 5, 9])
def test_spans_of_a_brief_clip_have_a_length_and_never_overlap(frames):
    edges = np.ravel(sign_spans(emitted(np.full(frames, 0.5), torch.ones(frames, 4)), [1, 2, 3, 4][:frames], None))
    assert (np.diff(edges)[::2] > 0).all() and (np.diff(edges) >= 0).all() and 0 <= edges[0] < edges[-1] <= frames


def test_glosses_of_under_three_different_sentences_are_unsure(caplog):
    timed = [Prediction([], "x", signs=[Sign(gloss, 0, 1, 1) for gloss in "ABCBA"])]
    sentences = {("A", "B", "B"), ("B", "A"), ("A",)}
    assert unsure_times(timed, sentences) == {"x": [1, 2, 3]}
    assert "3 of 5 glosses. Learnt from under 3 different sentences: B, C." in caplog.text
    assert unsure_times(timed, sentences, {"x": [False, True, False, False, True]}) == {"x": [1, 2, 3, 4]}
    assert "two methods: A in x." in caplog.text


def test_a_time_is_disputed_where_the_gloss_scores_put_it_elsewhere():
    emissions = emitted(np.full(90, 0.5), torch.ones(90, 4))
    spans = np.array(sign_spans(emissions, [1, 2, 3], None)) / 30 + [[0, 0], [0.1, 0.1], [0.2, 0.2]]
    assert disputed(emissions, [1, 2, 3], [Sign("A", *span, 1) for span in spans]) == [False, False, True]


def test_boundary_errors_by_hand():
    assert even_split(3, 2) == [(0, 1.5), (1.5, 3)]
    clip = [TimedGloss((0.2, 1), (0.1, 1), (0, 1.5)), TimedGloss((1.1, 3), (1.2, 2.4), (1.5, 3))]
    assert score_boundaries([clip, []]) == BoundaryScore(2, 1, BoundaryError(200, 100), BoundaryError(275, 300))
    assert score_boundaries([clip]).beats_even_split
    assert not BoundaryScore(2, 1, BoundaryError(204, 167), BoundaryError(214, 87)).beats_even_split
    assert score_boundaries([[]]) is None


def test_align_is_scored_by_the_datasets_times_and_never_sees_them(model, signers, make_dataset, cli, caplog):
    clip = signers.perform(["انا", "بيت"], "s7")
    dataset = make_dataset([{"id": name, "gloss": "انا بيت", "pose": clip} for name in "ab"], fps=30)
    printed = cli("align", model.run.path, dataset.path, "--json").json
    assert (printed["boundaries"], printed["unsure"]) == (None, {})
    plain, seconds = isharah.align(model, dataset), len(clip) / 30

    late = tuple((each.start + 0.05, each.end + 0.05) for each in plain[0].signs)
    dataset.samples["a"] = replace(dataset.samples["a"], times=late)
    scored = isharah.align(model, dataset)
    assert scored == plain and "even split is" not in caplog.text
    assert (scored.boundaries.clips, scored.boundaries.error) == (1, BoundaryError(50, 50))
    halves = ((0, seconds / 2), (seconds / 2, seconds))
    assert scored.boundaries.even_split.mean_ms == pytest.approx(1000 * abs(np.subtract(late, halves)).mean(), abs=0.1)
    assert isharah.align(model, dataset, gloss="بيت").boundaries.glosses == 1

    dataset.samples["a"] = replace(dataset.samples["a"], times=halves)
    isharah.align(model, dataset)
    assert "not clearly closer to the dataset's own than an even split" in caplog.text
