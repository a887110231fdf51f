"""Learning from single signs: joining them into sentences, and the classifier that reads them."""

import numpy as np
import pytest
import torch
from recordings import one_camera

import isharah
from isharah.core.layouts import HANDS42, ISHARAH86
from isharah.ctc.decoder import Decoder
from isharah.inference.inputs import pad
from isharah.models.keypoints.sign_classifier import SignClassifier
from isharah.models.preset import Dimensions
from isharah.models.registry import PRESETS
from isharah.models.settings import DataSize, Stage
from isharah.scoring.wer import count_errors, total
from isharah.training.batches import batches_for
from isharah.training.joining import in_own_space, transition

SIGNS = ["انا", "هو", "بيت", "B"]


@pytest.fixture(scope="module")
def dictionary(tmp_path_factory, write_table, signers):
    rows = [
        {"id": f"{at}-{signer}", "signer": signer, "gloss": gloss, "pose": signers.perform([gloss], f"s{signer}")}
        for at, gloss in enumerate(SIGNS)
        for signer in range(6)
    ]
    folder = tmp_path_factory.mktemp("dictionary")
    return isharah.import_dataset(write_table(folder / "source", rows), folder / "dataset", fps=30)


@pytest.fixture(scope="module")
def reader(dictionary):
    return isharah.train(dictionary, dictionary.path.with_name("run"), epochs=70, settings={"width": 48, "depth": 2})


def test_single_signs_teach_sentences(reader, signers):
    rng = np.random.default_rng(0)
    labels = [rng.permutation(SIGNS)[:3].tolist() for _ in range(12)]
    read = [reader.predict(signers.perform(label, "s7", at)).glosses for at, label in enumerate(labels)]
    assert total(map(count_errors, labels, read)).wer < 35  # one gloss a clip would be 67 at best
    assert [reader.predict(signers.perform([gloss], "s7")).glosses for gloss in SIGNS] == [[each] for each in SIGNS]


def test_a_sign_that_goes_on_is_one_gloss(reader, signers):
    clip = signers.perform(["B", "B", "B"], "s1")
    assert reader.predict(clip).glosses == ["B"]


def test_an_epoch_shows_each_sign_once_and_says_where_it_is(reader, dictionary):
    samples = list(dictionary.samples.values())
    batches = batches_for(Stage(), dictionary.keypoints, samples, reader)
    plan = batches.plan(0, 0)
    shown = [[segment.clip for segment in example.segments] for batch in plan for example in batch]
    assert sorted(clip for clips in shown for clip in clips) == list(range(len(samples)))
    assert min(map(len, shown)) == 1 < max(map(len, shown))
    for examples in plan:
        batch = batches.load(examples, np.random.default_rng(0))
        for row, example in enumerate(examples):
            spans = batch.labels.spans[batch.labels.spans[:, 0] == row]
            glosses = [reader.vocabulary[at - 1] for at in spans[:, 1]]
            assert glosses == [samples[segment.clip].gloss[0] for segment in example.segments]
            edges = [0, *spans[:, 2:].flatten().tolist(), int(batch.lengths[row])]
            assert edges == sorted(edges)


@pytest.mark.parametrize("layout", [ISHARAH86, HANDS42], ids=lambda layout: layout.name)
def test_signs_are_joined_alike_from_any_camera(signers, layout):
    clip = signers.perform(["B"], "s1")[:, : len(layout)]
    np.testing.assert_allclose(in_own_space(clip / 500 + 3, layout), in_own_space(clip, layout), atol=1e-3)


def test_unordered_hands_do_not_cross_between_signs(signers):
    clip = np.nan_to_num(one_camera(signers.perform(["B"], "s1"))[5:25, :42], nan=1)
    between = transition(clip[:1], clip[:, HANDS42.mirror], HANDS42, np.random.default_rng(0))
    assert len(between) and (between == clip[0]).all()


@pytest.mark.parametrize(("steps", "read"), [("-aab-", "a"), ("-a-b-", "ab"), ("a-a", "aa"), ("bab", "b"), ("--", "")])
def test_steps_with_no_blank_between_them_are_one_sign(steps, read):
    classifier = SignClassifier(3, 3, scale=16).requires_grad_(False)
    classifier.weight.copy_(torch.tensor([[20.0, -20, -20], [0, 1, 0], [0, 0, 1]]))
    states = torch.eye(3)[["-ab".index(step) for step in steps]][None]
    log_probs = classifier.log_probs(states, torch.ones(1, len(steps), 1))[0]
    torch.testing.assert_close(log_probs.exp().sum(1), torch.ones(len(steps)))
    assert "".join(Decoder("ab")(log_probs.numpy())) == read


def test_a_sign_does_not_pool_the_padding_of_its_batch(signers):
    torch.manual_seed(0)
    settings = PRESETS["pose"].settings(DataSize(clips=100, glosses=100, frames=4_000, lone_signs=100))
    network = PRESETS["pose"].build(settings, Dimensions(SIGNS, ISHARAH86)).eval().requires_grad_(False)
    long = signers.perform(SIGNS, "s1")
    alone = network(*pad([long[:21]])).log_probs[0]
    torch.testing.assert_close(network(*pad([long, long[:21]])).log_probs[1, : len(alone)], alone, atol=2e-4, rtol=0)
