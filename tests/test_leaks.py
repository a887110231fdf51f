"""Copies of the clips that a run learnt from are refused, and second takes are not. Synthetic unless `data` is used."""

import json
import shutil

import cv2
import numpy as np
import pytest

import isharah
from isharah import InputError
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Video
from isharah.datasets import sketches
from isharah.datasets.copies import copies_within, groups_of
from isharah.datasets.dataset import Protocol
from isharah.media.video import read_frames

TINY = {"epochs": 1, "settings": {"width": 16, "depth": 1}}
VIDEO_MODEL = {"model": "vac", "epochs": 1, "settings": {"image_size": 32, "pretrained": "none", "least_frames": 8}}


def interpolated(clip, ratio):
    times = np.arange(0, len(clip) - 1, 1 / ratio)
    before, share = times.astype(int), (times % 1)[:, None, None]
    return clip[before] * (1 - share) + clip[before + 1] * share


CHANGES = {
    "lost frame": lambda clip: np.delete(clip, len(clip) // 2, 0),
    "trimmed": lambda clip: clip[9:-7],
    "rescaled": lambda clip: clip * (1 / 1280, 1 / 720),
    "shifted": lambda clip: clip + np.array([80, 31]),
    "rounded": lambda clip: clip.round(),
    "mirrored": lambda clip: clip[:, ISHARAH86.mirror] * (-1, 1) + (2000, 0),
    "half the rate": lambda clip: clip[::2],
    "twice the rate": lambda clip: interpolated(clip, 2),
    "noisy": lambda clip: clip + np.random.default_rng(0).normal(0, 0.5, clip.shape),
    "several": lambda clip: (clip[3:] * (1.5, 1.1)).round(),
}


def as_older(run, folder):
    """A copy of a run, without what runs didn't keep at first."""
    shutil.copytree(run, folder)
    for name, added in {
        "seen.json": ("sketches", "dev_extents", "dev_sketches", "complete"),
        "run.json": ("card",),
    }.items():
        stored = json.loads((folder / name).read_bytes())
        (folder / name).write_text(json.dumps({key: value for key, value in stored.items() if key not in added}))
    return folder


@pytest.mark.parametrize("change", CHANGES)
def test_a_near_copy_of_a_training_clip_is_refused(model, rows, make_dataset, change):
    copies = [
        {**row, "id": f"c{at}", "split": "test", "pose": CHANGES[change](row["pose"])}
        for at, row in enumerate(rows[:3])
    ]
    with pytest.raises(InputError, match=r"3 of the 4 test clips trained .*\(c0, c1, c2\)"):
        isharah.evaluate(model, make_dataset([*copies, rows[-1]], fps=30))


def test_second_takes_are_scored(model, rows, signers, make_dataset):
    again = [
        {**row, "split": "test", "pose": signers.perform(row["gloss"].split(), row["signer"], "again")}
        for row in rows[:100]
    ]
    assert isharah.evaluate(model, make_dataset(again, fps=30)).clips == 100


def test_takes_that_share_only_a_smooth_path_are_not_copies(make_dataset):
    rng = np.random.default_rng(0)
    path = rng.normal(0.5, 0.02, (42, 2)) + np.sin(np.arange(40) / 3)[:, None, None] * (0, 0.12)
    takes = [path + rng.normal(0, 0.001, path.shape) for _ in range(6)]
    dataset = make_dataset([{"id": at, "pose": pose} for at, pose in enumerate([*takes, takes[0][1:]])])
    assert copies_within(dataset) == {"0": {"6"}, "6": {"0"}}


def test_neighbouring_clips_may_share_a_margin(signers, make_dataset):
    long = signers.perform(["انا", "هو", "بيت", "ذهاب", "B", "سوال"] * 2, "s0")[:170]
    parts = {"first": long[:100], "second": long[65:], "within": long[5:60]}
    dataset = make_dataset([{"id": name, "pose": pose} for name, pose in parts.items()])
    assert groups_of(copies_within(dataset), parts) == [["first", "within"]]


def test_real_repeated_takes_are_not_copies(data, make_dataset):
    files = sorted((data / "copycat/poses").glob("*.npy"))[:120]
    assert copies_within(make_dataset([{"id": file.stem, "pose": file} for file in files])) == {}


def test_training_leaves_out_what_audit_finds_so_that_every_test_clip_is_scored(rows, make_dataset, tmp_path, caplog):
    twins = [{**rows[0], "id": f"twin{at}", "pose": rows[0]["pose"] + at} for at in range(1, 13)]
    held = {**rows[0], "id": "held", "split": "test", "pose": rows[0]["pose"][2:] * 2}
    dataset = make_dataset([*rows[:6], *twins, held, rows[-1]], fps=30)
    assert [each.check for each in isharah.audit(dataset).findings if each.level == "error"] == ["leak"]
    trained = isharah.train(dataset, tmp_path / "run", **TINY)
    assert "Left out 13 training clips found again among the dev or test clips" in caplog.text
    assert isharah.evaluate(trained, dataset).clips == 2


def test_a_dev_clip_that_is_a_copy_of_a_test_clip_chooses_no_weights(rows, make_dataset, tmp_path):
    copy = {**rows[-1], "id": "copy", "split": "dev", "pose": rows[-1]["pose"][1:]}
    dataset = make_dataset([*rows[:6], rows[150], copy, rows[-1]], fps=30)
    trained = isharah.train(dataset, tmp_path / "run", **TINY)
    assert [isharah.evaluate(trained, dataset, split=split).clips for split in ("dev", "test")] == [2, 1]


def test_dev_clips_that_chose_the_weights_are_refused_as_test(model, rows, make_dataset, tmp_path):
    dev = [row for row in rows if row["split"] == "dev"]
    held = [{**dev[0], "split": "test"}, {**dev[1], "split": "test", "pose": dev[1]["pose"][1:]}, dev[2]]
    dataset = make_dataset([*rows[:3], *held], fps=30)
    tuned = isharah.train(dataset, tmp_path / "tuned", epochs=1, init=model.run.path)
    for run in (model, tuned):
        with pytest.raises(InputError, match="2 of the 2 test clips chose the weights"):
            isharah.evaluate(run, dataset)
        with pytest.raises(InputError, match="chose the weights"):
            isharah.predict(run, dataset, out=tmp_path / "test.zip")
        assert isharah.evaluate(run, dataset, split="dev").clips == 1


def test_an_older_run_is_guarded_by_the_clips_that_the_dataset_holds(model, rows, make_dataset, tmp_path):
    older = as_older(model.run.path, tmp_path / "older")
    dataset = make_dataset([*rows, {**rows[0], "id": "cut", "split": "test", "pose": rows[0]["pose"][1:]}], fps=30)
    with pytest.raises(InputError, match=r"1 of the 25 test clips trained .*\(cut\)"):
        isharah.evaluate(older, dataset)
    dataset.add_protocols({"turned": Protocol("clips", test=dataset.protocol().dev)})
    with pytest.raises(InputError, match="24 of the 24 test clips chose the weights"):
        isharah.evaluate(older, dataset, protocol="turned")


def test_check_gives_a_near_copy_to_a_model_that_has_not_seen_it(rows, make_dataset, tmp_path, caplog):
    trained = isharah.train(make_dataset(rows[:2], "first", fps=30), tmp_path / "run", **TINY)
    with caplog.at_level("INFO", "isharah"):
        isharah.check(trained, make_dataset([{**rows[0], "pose": rows[0]["pose"][1:]}, *rows[2:5]], fps=30))
    assert "1 of the clips trained" in caplog.text


def test_a_clip_is_compared_with_a_bounded_number_of_others(dataset, monkeypatch):
    compared = []
    monkeypatch.setattr(sketches, "is_copy", lambda *pair: compared.append(pair))
    copies_within(dataset)
    assert len(dataset) <= len(compared) <= 4 * len(dataset)


def test_a_run_keeps_under_two_kilobytes_for_each_train_and_dev_clip(model):
    assert (model.run.path / "seen.json").stat().st_size < 2000 * 168


def test_a_re_encoded_real_video_is_a_copy_and_its_second_take_is_not(data, encode, make_dataset, tmp_path):
    first, second = (data / f"isl-emergency/clips/accident_001_0{take}.mp4" for take in (1, 2))
    frames = [cv2.resize(frame.pixels, (320, 240))[:, ::-1] for frame in read_frames(Video(str(first)))]
    videos = {"first": first, "second": second, "copy": encode(tmp_path / "copy.mp4", frames[1:], fps=5)}
    findings = isharah.audit(make_dataset([{"id": name, "video": path} for name, path in videos.items()])).findings
    assert [each.items for each in findings] == [["copy = first"]]


def test_a_re_encoded_video_is_refused_for_a_video_model(encode, make_dataset, tmp_path):
    def wandering(seed):
        places = np.random.default_rng(seed).integers(8, 56, (24, 2)).tolist()
        return [cv2.circle(np.full((64, 64, 3), 40, np.uint8), place, 12, (250, 200, 90), -1) for place in places]

    def of(videos, name):
        files = {key: encode(tmp_path / f"{key}.mp4", frames) for key, frames in videos.items()}
        return make_dataset([{"id": key, "gloss": "A", "video": file} for key, file in files.items()], name)

    trained = isharah.train(of({"a": wandering(0)}, "first"), tmp_path / "run", **VIDEO_MODEL)
    later = of({"copy": [cv2.resize(each, (96, 80)) for each in wandering(0)[2:]], "other": wandering(1)}, "later")
    with pytest.raises(InputError, match=r"1 of the 2 test clips trained .*\(copy\)"):
        isharah.evaluate(trained, later)


def test_a_copy_is_known_in_a_layout_with_or_without_the_body(model, rows, make_dataset, tmp_path):
    def split(name, points, part="test"):
        return make_dataset([{**row, "split": part, "pose": row["pose"][:, :points]} for row in rows[:6]], name, fps=30)

    with pytest.raises(InputError, match="6 of the 6 test clips trained"):
        isharah.evaluate(model, split("hands", 42))
    of_hands = isharah.train(split("training", 42, "train"), tmp_path / "run", epochs=1, settings={"width": 8})
    with pytest.raises(InputError, match="6 of the 6 test clips trained"):
        isharah.evaluate(of_hands, split("whole", 86))
