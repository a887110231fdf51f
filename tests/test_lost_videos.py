"""A dataset whose videos have been renamed or replaced since it was imported."""

import shutil

import numpy as np
import pytest
from PIL import Image

import isharah
from isharah import InputError
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses
from isharah.datasets import originals
from isharah.inference.stores import filled_store
from isharah.models.preset import Task


def grey(level):
    return [np.full((48, 64, 3), level + at, np.uint8) for at in range(5)]


@pytest.fixture
def filmed(tmp_path, encode, make_dataset):
    videos = {name: encode(tmp_path / f"{name}.mp4", grey(30 * at)) for at, name in enumerate("ab")}
    return make_dataset([{"id": name, "gloss": "B", "video": file} for name, file in videos.items()])


@pytest.fixture
def tracked(filmed, signers):
    filmed.keypoints.add((name, Poses(signers.perform(["B"], name), ISHARAH86, 30)) for name in filmed.samples)
    return filmed


def errors(dataset):
    return [(each.check, each.items) for each in isharah.audit(dataset).findings if each.level == "error"]


@pytest.mark.parametrize(
    ("fault", "cause", "check"),
    [("renamed", "does not exist", "missing_video"), ("replaced", "has changed", "changed_video")],
)
def test_every_command_refuses_and_names_the_clip(model, filmed, tmp_path, encode, fault, cause, check):
    assert errors(filmed) == []
    (tmp_path / "b.mp4").rename(tmp_path / "moved.mp4")
    if fault == "replaced":
        encode(tmp_path / "b.mp4", grey(99))
    for command in (isharah.evaluate, isharah.predict, isharah.align, isharah.check):
        with pytest.raises(InputError, match=rf"clip b: .*b\.mp4 {cause}"):
            command(model, filmed)
    with pytest.raises(InputError, match=f"clip b: .* {cause}"):
        isharah.train(filmed, tmp_path / "run", epochs=1)
    assert errors(filmed) == [(check, ["b"])]
    (tmp_path / "moved.mp4").replace(tmp_path / "b.mp4")
    assert errors(filmed) == []


def test_stored_keypoints_serve_without_their_video_but_not_for_another(model, tracked, tmp_path, encode):
    score = isharah.evaluate(model, tracked)
    (tmp_path / "b.mp4").unlink()
    assert (isharah.evaluate(model, tracked), errors(tracked)) == (score, [])
    assert "does not exist" in isharah.extract(tracked).failed["b"]
    encode(tmp_path / "b.mp4", grey(99))
    with pytest.raises(InputError, match=r"clip b: .* has changed"):
        isharah.evaluate(model, tracked)
    done = isharah.extract(tracked)
    assert (done.kept, list(done.failed)) == (1, ["b"])


def test_cached_frames_do_not_stand_for_a_replaced_video(filmed, tmp_path):
    from isharah.training.setup import Request

    samples, settings = list(filmed.samples.values()), Request("vac", {"image_size": 32}).settings()
    assert len(filled_store(filmed, samples, Task("video"), settings)) == 2
    shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4")
    with pytest.raises(InputError, match=r"clip b: .* has changed"):
        filled_store(filmed, samples, Task("video"), settings)


def test_a_changed_frame_is_noticed_in_a_folder_and_in_a_zip(tmp_path, make_dataset):
    def save(level):
        Image.fromarray(grey(level)[0]).save(tmp_path / "frames/zipped/1.png")
        shutil.make_archive(tmp_path / "all", "zip", tmp_path / "frames")

    (tmp_path / "frames/zipped").mkdir(parents=True)
    save(0)
    videos = {"loose": tmp_path / "frames/zipped", "zipped": tmp_path / "all.zip"}
    dataset = make_dataset([{"id": name, "video": path} for name, path in videos.items()])
    assert errors(dataset) == []
    save(90)
    assert errors(dataset) == [("changed_video", ["loose", "zipped"])]


def test_an_unchanged_video_is_read_once(filmed, monkeypatch):
    assert errors(filmed) == []
    monkeypatch.setattr(originals, "_digest", lambda video: "another")
    assert errors(filmed) == []


def test_a_clip_with_no_media_is_not_scored_as_deletions(model, rows, make_dataset):
    dataset = make_dataset([rows[-1], {"id": "bare", "gloss": "B", "split": "test"}])
    with pytest.raises(InputError, match=r"no keypoints for 1 of the 2 test clips \(bare\)"):
        isharah.evaluate(model, dataset)
    assert [each.id for each in isharah.predict(model, dataset)] == [rows[-1]["id"]]


def test_no_output_replaces_a_video_or_a_protocol(model, rows, make_dataset, tmp_path):
    (tmp_path / "frames/a").mkdir(parents=True)
    Image.fromarray(grey(0)[0]).save(tmp_path / "frames/a/1.png")
    archive = shutil.make_archive(tmp_path / "test", "zip", tmp_path / "frames")
    dataset = make_dataset([{"id": "a", "gloss": "B", "split": "test", "video": archive}, rows[0]])
    (protocol,) = (dataset.path / "protocols").glob("*.json")
    for target in (tmp_path / "test.zip", protocol):
        before = target.read_bytes()
        for command, option in ((isharah.predict, "out"), (isharah.evaluate, "html")):
            with pytest.raises(InputError, match=r"would (destroy|damage)"):
                command(model, dataset, force=True, **{option: target})
        assert target.read_bytes() == before
