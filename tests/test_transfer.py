"""Starting from a trained run: `train --init` and `adapt`."""

import numpy as np
import pytest
import torch

import isharah
from isharah import InputError
from isharah.core.layouts import HANDS42, ISHARAH86, OPENPOSE67
from isharah.inference.inputs import pad
from isharah.models.preset import Dimensions
from isharah.models.registry import PRESETS
from isharah.models.settings import DataSize
from isharah.scoring.wer import count_errors, total

FROZEN = {"epochs": 1, "settings": {"learning_rate": 0}}
LABEL = ["بيت", "B", "سوال"]


def network_for(layout, **changes):
    settings = PRESETS["pose"].settings(DataSize(100, 400, 16_000)).with_changes({"width": 16, **changes})
    return PRESETS["pose"].build(settings, Dimensions("ABC", layout)).eval().requires_grad_(False)


def scores(network, clip):
    return network(*pad([clip])).log_probs[0]


@pytest.fixture
def clips_of(signers, make_dataset):
    def make(labels, change=lambda clip: clip, fps=30, **options):
        rows = [
            {"id": at, "gloss": " ".join(label), "pose": change(signers.perform(label, "new", at))}
            for at, label in enumerate(labels)
        ]
        return make_dataset(rows, fps=fps, **options)

    return make


def test_a_body_that_the_start_lacked_begins_with_no_effect(signers):
    start, network = network_for(HANDS42), network_for(ISHARAH86)
    network.load_state_dict(network.weights_from(start))
    clip = signers.perform(LABEL, "s1")
    clip[:, 72:74] = np.nan  # shoulders change how the hands are measured
    clip[:, :42] = np.nan_to_num(clip[:, :42], nan=1) + np.repeat([[0, 0], [5_000, 0]], 21, 0)  # in their slots' order
    torch.testing.assert_close(scores(network, clip), scores(start, clip[:, :42]), atol=1e-3, rtol=0)


def test_body_points_keep_their_weights_by_name(signers):
    start, network = network_for(OPENPOSE67), network_for(ISHARAH86)
    network.load_state_dict(network.weights_from(start))
    clip = signers.perform(LABEL, "s1")
    torch.testing.assert_close(scores(network, clip), scores(start, OPENPOSE67.take_from(ISHARAH86, clip)))


def test_fewer_frames_to_a_step_read_a_held_pose_alike(signers):
    start, network = network_for(ISHARAH86, merge=3), network_for(ISHARAH86, merge=1)
    network.load_state_dict(network.weights_from(start))
    held = signers.perform(LABEL, "s1")[20:21]
    torch.testing.assert_close(scores(network, held.repeat(4, 0)), scores(start, held.repeat(12, 0)), atol=1e-2, rtol=0)


def test_init_keeps_the_vocabulary_and_the_skill_at_another_layout_and_rate(model, signers, clips_of, tmp_path):
    def change(clip):
        return OPENPOSE67.take_from(ISHARAH86, clip).repeat(2, 0)

    dataset = clips_of([["انا", "هو"], ["هو", "انا", "هو"]], change, fps=60)
    tuned = isharah.train(dataset, tmp_path / "run", epochs=10, init=model.run.path)
    assert (tuned.vocabulary, tuned.run.info.layout.name) == (model.vocabulary, "openpose67")
    assert tuned.settings.learning_rate == pytest.approx(model.settings.learning_rate / 10)
    assert tuned.predict(change(signers.perform(LABEL, "s0"))).glosses == LABEL


def test_init_names_the_glosses_that_it_drops(model, clips_of, tmp_path, caplog):
    tuned = isharah.train(clips_of([["جديد", "هو"]]), tmp_path / "run", init=model.run.path, epochs=1)
    assert tuned.settings.learning_rate > model.settings.learning_rate / 2
    assert "drops 5 of the 6 glosses" in caplog.text and "B, " in caplog.text


def test_new_glosses_start_at_their_own_clips(model, signers, make_dataset, tmp_path):
    names = {"x": "انا", "y": "بيت", "z": "B"}
    rows = [{"id": name, "gloss": name, "pose": signers.perform([gloss], "s0")} for name, gloss in names.items()]
    tuned = isharah.train(make_dataset(rows, fps=30), tmp_path / "run", init=model.run.path, **FROZEN)
    old = model.network.classifier.weight[[model.classes[gloss] for gloss in names.values()]]
    assert (tuned.network.classifier.weight[1:] @ old.T).argmax(1).tolist() == [0, 1, 2]


def test_init_and_adapt_refuse_keypoints_without_the_runs_hands(model, clips_of, tmp_path):
    (tmp_path / "layout.toml").write_text('[[part]]\nname = "markers"\npoints = ["a", "b", "c"]\n')
    dataset = clips_of([LABEL], lambda clip: clip[:, [0, 21, 61]], layout=tmp_path / "layout.toml")
    with pytest.raises(InputError, match="hands have the same points"):
        isharah.train(dataset, tmp_path / "run", init=model.run.path)
    with pytest.raises(InputError, match="lacks points"):
        isharah.adapt(model, dataset, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_adapt_learns_a_signer_and_keeps_the_rest(model, dataset, signers, clips_of, tmp_path, cli):
    def turned(clip):
        """A signer who holds the hands at another angle."""
        hands = clip[:, :42].reshape(-1, 2, 21, 2)
        turn = np.array([[np.cos(1.2), np.sin(1.2)], [-np.sin(1.2), np.cos(1.2)]], "f4")
        return np.concatenate(
            [(hands[:, :, :1] + (hands - hands[:, :, :1]) @ turn).reshape(-1, 42, 2), clip[:, 42:]], 1
        )

    def wer(reader):
        read = [reader.predict(turned(signers.perform(each, "new", 99))).glosses for each in labels[12:]]
        return total(map(count_errors, labels[12:], read)).wer

    rng, before = np.random.default_rng(0), model.run.weights_file.read_bytes()
    labels = [rng.permutation(model.vocabulary[1:])[:3].tolist() for _ in range(30)]
    own = clips_of(labels[:12], turned)
    assert cli("adapt", model.run.path, own.path, tmp_path / "run", "--json").json["glosses"] == 6
    adapted = isharah.load_model(tmp_path / "run")
    assert wer(adapted) < wer(model) / 2
    assert isharah.evaluate(adapted, dataset).wer <= isharah.evaluate(model, dataset).wer + 3
    assert model.run.weights_file.read_bytes() == before
    assert model.run.seen().extents < adapted.run.seen().extents
    assert adapted.network.pace == model.network.pace
    assert "already exists" in cli("adapt", model.run.path, own.path, tmp_path / "run").err


def test_adapt_learns_from_unlabelled_hands_alone_and_leaves_its_start_as_it_was(model, rows, make_dataset, tmp_path):
    dataset = make_dataset([{"id": row["id"], "pose": row["pose"][:, :42]} for row in rows[-3:]], fps=30)
    before = model.network.merge.weight.clone()
    adapted = isharah.adapt(model, dataset, tmp_path / "run")
    assert adapted.run.info.outcome == "Adapted to 3 clips, 0 with labels."
    assert torch.equal(model.network.merge.weight, before) and not torch.equal(adapted.network.merge.weight, before)
    assert adapted.predict(rows[0]["pose"]).glosses == rows[0]["gloss"].split()


def test_adapt_refuses_new_glosses_and_its_own_start(model, clips_of, dataset, tmp_path):
    with pytest.raises(InputError, match="never learnt: جديد"):
        isharah.adapt(model, clips_of([["جديد", "هو"]]), tmp_path / "run")
    with pytest.raises(InputError, match="would destroy the input"):
        isharah.adapt(model, dataset, model.run.path, force=True)
    assert not (tmp_path / "run").exists()
