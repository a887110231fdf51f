"""Long clips, live frames, confidence, export and the model card."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import onnxruntime
import pytest
import torch
from recordings import FPS, join, one_camera

import isharah
from isharah.core.records import Poses
from isharah.inference.confidence import calibrate
from isharah.models.base import PackedFrames
from isharah.runs.folder import Run
from isharah.runs.info import Seen
from isharah.runs.tensors import write_tensors

LABELS = [["انا", "هو"], ["بيت", "B", "سوال"], ["ذهاب", "انا", "بيت", "هو"]] * 4


@pytest.fixture(scope="module")
def recording(signers):
    takes = [(str(at), one_camera(signers.perform(label, "s7", at))) for at, label in enumerate(LABELS)]
    return join(takes, np.random.default_rng(0), (1, 2))


def test_a_long_clip_and_a_stream_give_each_sentence_as_it_is_alone(model, recording):
    keypoints, truth = recording
    alone = [model.predict(keypoints[each.first : each.end]).glosses for each in truth]
    whole, stream, live = model.predict(keypoints), model.stream(), []
    for at, frame in enumerate(keypoints):
        for sentence in stream.push(frame):
            assert at / FPS - sentence.end < 0.7  # it is final once the rest has lasted
            live.append(sentence)
        if at == truth[2].signing[1] - 2:
            assert stream.pending().glosses[:3] == alone[2][:3]
    for sentences in (whole.sentences, live + stream.close()):
        assert [each.glosses for each in sentences] == alone == LABELS
        for sentence, take in zip(sentences, truth, strict=True):
            # Where the hands are outside the picture, a sign is taken to run on for half a second.
            early, late = (np.isnan(keypoints[at, :42]).all() * FPS / 2 for at in (take.first, take.end - 1))
            start, end = sentence.signs[0].start * FPS, sentence.signs[-1].end * FPS
            assert take.first - early <= start < end <= take.end + 3 + late
    assert whole.glosses == [gloss for label in LABELS for gloss in label]
    assert len(stream._frames) < 30 * FPS < len(keypoints)


def test_a_short_clip_is_split_at_rests_but_not_at_a_hold_or_a_lost_hand(model, recording):
    keypoints, truth = recording
    three = model.predict(keypoints[: truth[2].end])
    assert truth[2].end < 20 * FPS and [each.glosses for each in three.sentences] == LABELS[:3]
    take = keypoints[truth[2].first : truth[2].end]
    middle = int(take[15:-15, :21, 1].mean(1).argmin()) + 15
    hold = take[middle : middle + 1].repeat(FPS + 5, 0)
    lost = np.where(np.arange(86)[:, None] < 42, np.nan, hold)
    for pause in (hold[:0], hold, lost):
        assert model.predict(np.concatenate([take[:middle], pause, take[middle:]])).sentences == []


def test_a_stream_takes_uneven_times_and_refuses_other_shapes(model, recording):
    keypoints, stream = recording[0][: recording[1][2].first], model.stream()
    kept = np.flatnonzero(np.random.default_rng(0).random(len(keypoints)) < 0.7)
    read = [each for at in kept for each in stream.push(keypoints[at], 1000 + at / FPS)] + stream.close()
    assert [each.glosses for each in read] == LABELS[:2]
    assert read[0].start > 1000
    with pytest.raises(isharah.InputError, match="5 points a frame"):
        stream.push(np.ones((5, 2)))
    with pytest.raises(isharah.InputError, match="seconds from 10"):
        stream.push(keypoints[0], 3)
    with pytest.raises(isharah.InputError, match="must be in seconds"):
        for at, frame in enumerate(keypoints):
            stream.push(frame, 2000 + at * 33)


@pytest.mark.parametrize("seconds", [3, 40])
def test_a_still_person_and_an_empty_room_give_no_glosses(model, signers, seconds):
    clip = signers.perform(["انا", "B"], "s7")
    for pose in (clip[len(clip) // 3], clip[0], clip[0] * np.nan):  # mid-sign, at rest, and nobody
        still = pose + np.random.default_rng(0).normal(0, 1.5, (seconds * FPS, *pose.shape))
        assert model.predict(still).glosses == []


def test_a_model_that_learnt_held_shapes_reads_them(signers, make_dataset, tmp_path):
    held = {gloss: signers.perform([gloss], "s1")[12:13].repeat(12, 0) for gloss in ("B", "هو")}
    dataset = make_dataset([{"id": gloss, "gloss": gloss, "pose": pose} for gloss, pose in held.items()])
    model = isharah.train(dataset, tmp_path / "run", epochs=60, settings={"width": 16, "depth": 1})
    assert model.predict(held["B"]).glosses == ["B"]
    away, label = np.full((2 * FPS, 86, 2), np.nan, "f4"), ["B", "هو", "هو", "B", "هو", "B", "B", "هو", "B"]
    keypoints, stream = (
        np.concatenate([part for gloss in label for part in (held[gloss].repeat(2, 0), away)]),
        model.stream(),
    )
    live = [gloss for frame in keypoints for sentence in stream.push(frame) for gloss in sentence.glosses]
    assert live == model.predict(keypoints).glosses == label
    assert model.predict(keypoints[: len(keypoints) // 3]).glosses == label[:3]
    resting = [sentence for _ in range(35 * FPS) for sentence in stream.push(held["B"][0])]  # hands that stay in view
    assert resting + stream.close() == []


def test_calibration_recovers_true_chances_and_the_run_has_one(model):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(3, 3, 20_000)
    right = rng.random(len(log_odds)) < 1 / (1 + np.exp(-(0.5 * log_odds - 1)))
    assert calibrate(1 / (1 + np.exp(-log_odds)), right) == pytest.approx((0.5, -1), abs=0.06)
    card = (model.run.path / "README.md").read_text(encoding="utf-8")
    assert "Calibrated on dev" in card and "144 clips by 6 signers" in card


def test_a_name_that_is_no_folder_is_fetched_from_the_hub(model, tmp_path, monkeypatch):
    asked = []

    def download(name, allow_patterns):
        asked.append(name)
        for file in (file for pattern in allow_patterns for file in model.run.path.glob(pattern)):
            shutil.copy(file, tmp_path)
        return tmp_path

    monkeypatch.setattr("huggingface_hub.snapshot_download", download)
    monkeypatch.chdir(tmp_path)
    assert isharah.load_model("team/recogniser").vocabulary == model.vocabulary
    Path("runs").mkdir()
    with pytest.raises(isharah.InputError, match="not a run folder"):
        isharah.load_model("runs/frist")
    with pytest.raises(isharah.InputError, match="not a run folder"):
        isharah.export("elsewhere/first", "model.onnx")
    assert isharah.load_model("hf:runs/second", hub=False).vocabulary == model.vocabulary
    assert asked == ["team/recogniser", "runs/second"]


def test_the_manuals_example_reads_an_exported_model(model, signers, cli, tmp_path):
    assert cli("export", model.run.path, tmp_path / "model.onnx").status == 0
    clip = np.nan_to_num(signers.perform(LABELS[1], "s7"))  # missing points as zeros, as many files have them
    np.save(tmp_path / "clip.npy", clip)
    manual = (Path(__file__).parents[1] / "docs/serving.md").read_text(encoding="utf-8")
    example = next(code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "onnxruntime" in code)
    assert len(example.splitlines()) <= 10
    printed = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", example], cwd=tmp_path, capture_output=True, check=True
    )
    assert printed.stdout.decode().strip() == str(LABELS[1])

    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["layout"])["name"] == "isharah86"
    assert str(Path(isharah.__file__).parent).encode() not in (tmp_path / "model.onnx").read_bytes()
    long = signers.perform(LABELS[2] * 5, "s1")
    for keypoints in (long[20:21], long[20:33], long):
        (reading,) = model.forward.run_once([(None, Poses(keypoints))])
        np.testing.assert_allclose(session.run(None, {"clip": keypoints})[0], reading.log_probs, atol=5e-3)


def test_a_video_model_exports_for_any_length(model, tmp_path):
    recipe = msgspec.structs.replace(model.run.info.recipe, model="vac", settings={"image_size": 32})
    run = Run.create(
        tmp_path / "run", msgspec.structs.replace(model.run.info, recipe=recipe, layout=None), Seen(set(), set()), None
    )
    network = run.info.build(None).eval()
    write_tensors(run.weights_file, network.state_dict())
    isharah.export(run.path, tmp_path / "vac.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "vac.onnx")
    for frames in (1, 22, 75):
        clip = torch.randint(256, (frames, 37, 37, 3), dtype=torch.uint8)
        with torch.no_grad():
            ours = network(PackedFrames(clip[:, 2:34, 2:34], torch.arange(frames)), torch.tensor([frames])).log_probs[0]
        np.testing.assert_allclose(session.run(None, {"clip": clip.numpy()})[0], ours, atol=1e-4)
