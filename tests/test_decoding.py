from collections import Counter
from itertools import groupby, product

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from isharah.ctc.alignment import align
from isharah.ctc.decoder import Decoder
from isharah.ctc.search import beam_search, greedy_search


def random_scores(seed, steps, classes=3):
    return torch.tensor(np.random.default_rng(seed).normal(0, 1.5, (steps, classes))).log_softmax(1).float().numpy()


def paths(log_probs):
    """Every path, with its label and probability."""
    for path in product(range(log_probs.shape[1]), repeat=len(log_probs)):
        yield path, tuple(c for c, _ in groupby(path) if c), np.exp(log_probs[range(len(path)), path].sum())


def spiked(*classes, certainty=12.0):
    return (torch.nn.functional.one_hot(torch.tensor(classes), 4) * certainty).log_softmax(1)


@given(st.integers(0, 10_000), st.integers(1, 6))
def test_a_wide_beam_finds_the_likeliest_label(seed, steps):
    log_probs, totals = random_scores(seed, steps), Counter()
    for _, label, probability in paths(log_probs):
        totals[label] += probability
    assert beam_search(log_probs, beam=200, floor=0) == totals.most_common(1)[0][0]


@given(st.integers(0, 10_000), st.sampled_from([(1,), (1, 2), (2, 2), (1, 2, 1)]))
def test_alignment_is_the_likeliest_path_of_its_label(seed, label):
    log_probs = random_scores(seed, 5)
    best = max((each for each in paths(log_probs) if each[1] == label), key=lambda each: each[2])[0]
    ours = [0] * 5
    for gloss, (first, end) in zip(label, align(log_probs, label), strict=True):
        ours[first:end] = [gloss] * (end - first)
    assert tuple(ours) == best


def test_the_greedy_answer_stands_in_only_where_the_beam_agrees():
    clips = [torch.tensor(random_scores(seed, 6) * (1 + seed % 4)).log_softmax(1) for seed in range(200)]
    beams = [beam_search(each.numpy()) for each in clips]
    decoder = Decoder(range(1, clips[0].shape[1]))
    assert (
        [decoder(each.numpy()) for each in clips] == beams != [tuple(greedy_search(each.numpy())[0]) for each in clips]
    )


def test_repeats_survive_and_long_clips_do_not_underflow():
    assert beam_search(spiked(1, 1, 0, 1, 2).numpy()) == (1, 1, 2)
    assert beam_search(spiked(*[1, 0, 2] * 3000, certainty=2.0).numpy())[-4:] == (1, 2, 1, 2)


def test_a_list_mends_a_doubtful_answer_and_leaves_a_sure_new_one():
    listed = Decoder("ABC", ["A B", "B A A A A A"])
    assert listed(spiked(1, 0, 3, certainty=2.0).numpy()) == ("A", "B")
    assert listed(spiked(3, 0, 3).numpy()) == ("C", "C")
