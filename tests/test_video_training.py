"""Training and predicting with a model that reads pictures."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

import isharah
from isharah import InputError
from isharah.models.settings import Stage
from isharah.training.batches import batches_for
from isharah.training.learner import Learner

SMALL = {"image_size": 32, "pretrained": "none", "least_frames": 8, "distillation": 0}
COLOURS = {"RED": (220, 30, 30), "BLUE": (30, 30, 220)}
LABELS = ["RED", "BLUE", "RED BLUE", "BLUE RED"]


def frames_of(label, shape=(48, 64)):
    return [np.full((*shape, 3), COLOURS[gloss], np.uint8) for gloss in label.split() for _ in range(8)]


@pytest.fixture(scope="module")
def colours(tmp_path_factory, encode, write_table):
    folder = tmp_path_factory.mktemp("colours")
    rows = [
        {"id": at, "gloss": label, "video": encode(folder / f"{at}.mp4", frames_of(label))}
        for at, label in enumerate(LABELS)
    ]
    return isharah.import_dataset(write_table(folder, rows), folder / "dataset")


@pytest.fixture(scope="module")
def vac(colours, tmp_path_factory):
    return isharah.train(colours, tmp_path_factory.mktemp("vac") / "run", model="vac", epochs=10, settings=SMALL)


def test_the_loss_falls(vac):
    losses = [json.loads(line)["loss"] for line in (vac.run.path / "metrics.jsonl").read_text().splitlines()]
    assert min(losses[-3:]) < losses[0] / 2


def test_portrait_and_faster_video_reach_the_network_as_the_original_does(vac, colours, tmp_path, encode):
    portrait = encode(tmp_path / "portrait.mp4", frames_of("RED BLUE", (96, 54)))
    fast = encode(tmp_path / "fast.mp4", np.repeat(frames_of("RED BLUE"), 2, 0), fps=50)
    original = vac.inputs.prepare(colours.frames(37).read("2")).pixels
    for path in (portrait, fast):
        torch.testing.assert_close(vac.inputs.prepare(vac.inputs.read(path)).pixels, original, atol=6, rtol=0)
    assert [each.id for each in isharah.predict(vac, tmp_path)] == ["fast", "portrait"]


def test_a_loose_video_is_prepared_as_the_cached_one_and_no_frame_is_repeated(vac, colours, tmp_path, encode):
    loose = vac.inputs.prepare(vac.inputs.read(colours.path.parent / "2.mp4"))
    assert torch.equal(loose.pixels, vac.inputs.prepare(colours.frames(37).read("2")).pixels)
    assert loose.pixels[0, 16, 16].tolist() == pytest.approx(COLOURS["RED"], abs=6)
    assert len(vac.inputs.prepare(vac.inputs.read(encode(tmp_path / "slow.mp4", frames_of("RED"), fps=5)))) == 8


def test_keypoints_are_refused_by_name(vac, dataset):
    with pytest.raises(InputError, match="the model reads video"):
        vac.predict(np.ones((9, 86, 2)))
    with pytest.raises(InputError, match="has video, which"):
        isharah.evaluate(vac, dataset)
    with pytest.raises(InputError, match="only clips with no video"):
        isharah.train(dataset, dataset.path.parent / "run", model="vac")


def test_augmentation(vac, colours):
    def load(**changes):
        batches = batches_for(Stage(changes=changes), colours.frames(37), list(colours.samples.values()), vac)
        return [
            batches.load(batch, np.random.default_rng(epoch)) for epoch in range(20) for batch in batches.plan(0, epoch)
        ]

    plain = load()
    assert {length for batch in plain for length in batch.lengths.tolist()} == {8, 12, 16, 20}
    for loaded, hidden in ((plain, False), (load(occlusion=1, zoom=0.4), True)):
        assert all((batch.inputs.pixels == 128).all(-1).any() == hidden for batch in loaded)
        assert {batch.inputs.pixels.shape[1:] for batch in loaded} == {(32, 32, 3)}
    assert not any((batch.inputs.pixels == 0).all(-1).any() for batch in plain)
    assert any((batch.inputs.pixels == 0).all(-1).any() for batch in load(tilt=30))  # corners turned out of the picture
    shades = [
        len({tuple(each.inputs.pixels[0, 9, 9].tolist()) for each in loaded}) for loaded in (plain, load(colour=1))
    ]
    assert shades[0] <= 4 < 30 < shades[1]


def test_a_long_video_is_read_a_sentence_at_a_time(vac, tmp_path, encode, monkeypatch):
    sentence, rest = frames_of("RED BLUE RED BLUE"), frames_of("BLUE") * 30
    lengths, prepare = [], vac.inputs.prepare
    monkeypatch.setattr(vac.inputs, "prepare", lambda clip: (lengths.append(len(clip)), prepare(clip))[1])
    vac.predict(encode(tmp_path / "long.mp4", (rest + sentence) * 3))
    assert len(lengths) == 3
    assert all(len(sentence) - 8 <= length < 2 * len(sentence) for length in lengths)


def test_cached_frames_need_neither_the_videos_nor_a_video_library(vac, colours, tmp_path):
    call = f"isharah.train(*sys.argv[1:], model='vac', epochs=1, settings={SMALL})"
    script = f"import isharah, sys; {call}; print(*sys.modules)"
    copy = shutil.copytree(colours.path, tmp_path / "copy")
    (copy / "samples.jsonl").write_text((copy / "samples.jsonl").read_text().replace(".mp4", ".gone"))
    done = subprocess.run([sys.executable, "-c", script, copy, tmp_path / "run"], capture_output=True, text=True)
    assert set(done.stdout.split()) & {"av", "openvino", "torch"} == {"torch"}, done.stderr


def test_running_out_of_memory_says_what_to_change(colours, tmp_path, monkeypatch):
    def exhausted(*_, **__):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(Learner, "_gradients", exhausted)
    with pytest.raises(InputError, match="--set checkpointing=true"):
        isharah.train(colours, tmp_path / "run", model="vac", settings=SMALL)
