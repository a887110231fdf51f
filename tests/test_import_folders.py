"""Folders that are named by their clips' labels."""

import shlex
import unicodedata

import numpy as np
import pytest
from PIL import Image

import isharah
from isharah import InputError
from isharah.core.files import write_file
from isharah.datasets.extraction import extract_samples


def save(root, *names):
    """A different clip under each name, returned by name."""
    clips = {}
    for at, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        clips[name] = np.random.default_rng(at).uniform(0.1, 1, (5 + at, 42, 2)).astype("f4")
        np.save(root / name, clips[name])
    return clips


@pytest.fixture
def root(tmp_path):
    return tmp_path / "my signs"


@pytest.fixture
def load(root, tmp_path):
    return lambda **options: isharah.import_dataset(root, tmp_path / "out", force=True, **options)


def glosses(dataset):
    return {name: " ".join(sample.gloss) for name, sample in dataset.samples.items()}


def test_equal_file_names_stay_apart_under_their_splits(root, load):
    clips = save(root, "Train/car/0", "Train/car/1", "Train/train/0", "val/car/0", "test/train/0", "test/7")
    dataset = load(fps=25)
    assert glosses(dataset) == {name: "" if name == "test/7" else name.split("/")[1] for name in clips}
    assert dataset.protocol().splits == {
        "train": ["Train/car/0", "Train/car/1", "Train/train/0"],
        "dev": ["val/car/0"],
        "test": ["test/7", "test/train/0"],
    }
    for name, clip in clips.items():
        np.testing.assert_array_equal(dataset.keypoints.read(name).keypoints, clip)


def test_train_and_test_are_signs_among_other_signs(root, load):
    save(root, "train/0", "test/0", "bus/0")
    dataset = load()
    assert (glosses(dataset), dataset.protocols) == ({"bus/0": "bus", "test/0": "test", "train/0": "train"}, [])


def test_splits_may_lie_within_labels(root, load):
    save(root, "car/train/0", "car/test/0")
    assert load().protocol().splits == {"train": ["car/train/0"], "test": ["car/test/0"]}


def test_a_name_is_a_sentence_unless_told_otherwise(root, load):
    save(root, "THANK YOU/0", unicodedata.normalize("NFD", "أنا/0"))
    assert [each.gloss for each in load().samples.values()] == [("THANK", "YOU"), ("أنا",)]
    assert load(gloss_separator="/").samples["THANK YOU/0"].gloss == ("THANK_YOU",)
    assert load(folders="text").samples["THANK YOU/0"].text == "THANK YOU"


def test_videos_frames_and_keypoints_are_all_clips(root, load, encode):
    save(root, "a/both")
    for name in ("both.mp4", "film.MP4"):
        encode(root / "a" / name, np.zeros((4, 32, 32, 3), np.uint8))
    (root / "a/stills").mkdir()
    for name in ("stills/1.png", "stills/2.png", "thumbnail.png"):
        Image.new("RGB", (32, 32)).save(root / "a" / name)
    dataset = load()
    assert {name: each.video.frames for name, each in dataset.samples.items()} == {
        "a/both": 4,
        "a/film": 4,
        "a/stills": 2,
    }
    assert list(dataset.keypoints) == ["a/both"]


def test_a_long_sentence_still_gets_its_previews(root, load, encode, monkeypatch):
    (folder := root / " ".join(["مستشفى"] * 9)).mkdir(parents=True)
    for name in ("0.mp4", "1.mp4"):
        encode(folder / name, np.zeros((4, 32, 32, 3), np.uint8))
    tracked = {}
    monkeypatch.setattr("isharah.media.tracker.pool.track_videos", lambda _, __, files: tracked.update(files) or ())
    dataset = load()
    extract_samples(dataset, list(dataset.samples.values()), root.parent)
    for path in tracked.values():
        write_file(path, b"")
    assert len(list(root.parent.glob("*.preview.mp4"))) == 2


def test_a_folder_of_one_file_a_frame_is_one_clip(root, load):
    for take in ("hello/0", "hello/1"):
        (root / take).mkdir(parents=True)
        for frame in range(3):
            np.save(root / take / str(frame), np.random.default_rng(frame).uniform(0.1, 1, 126))
    assert {name: entry.frames for name, entry in load().keypoints.items()} == {"hello/0": 3, "hello/1": 3}


def test_litter_loops_and_an_earlier_import_are_passed_over(root):
    save(root, "car/0", "bus/0", "__MACOSX/car/0", ".cache/0")
    (root / "car/._0.npy").write_bytes(b"litter")
    (root / "car/Thumbs.db").write_bytes(b"litter")
    (root / "car/up").symlink_to(root)
    isharah.import_dataset(root, root / "out")
    save(root, "out/cache/0")
    assert list(isharah.import_dataset(root, root / "out", force=True).samples) == ["bus/0", "car/0"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["train/0", "test/0"], "can't tell which folder"),
        (["videos/0", "videos/1"], "can't tell which folder"),
        (["videos/car/0", "poses/car/0"], "can't tell which folder"),
        (["car/0", "bus/s1/0"], "different depths"),
        (["train/0", "train/car/0"], "train: it holds clips, which should be in folders of split/gloss"),
        (["a b/0", "a  b/0"], "another clip has its name"),
        (["0", "1"], "import a table"),
    ],
)
def test_what_could_be_misread_is_refused(root, load, names, cause):
    save(root, *names)
    with pytest.raises(InputError, match=cause):
        load()


def test_deeper_folders_are_named_by_the_user(root, load, cli, tmp_path):
    save(root, "s1/car/0", "s2/bus/0")
    refused = cli("import", root, tmp_path / "out")
    assert refused.status == 2
    assert cli(*shlex.split(refused.err.splitlines()[-1])[1:]).status == 0
    assert glosses(isharah.load_dataset(tmp_path / "out")) == {"s1/car/0": "car", "s2/bus/0": "bus"}
    assert [each.signer for each in load(folders="signer/gloss").samples.values()] == ["s1", "s2"]


@pytest.mark.parametrize("name", ["labels.csv", "day1/0.srt", "demo.srt"])
def test_folders_beside_other_labels_are_not_taken_for_labels(root, load, name):
    save(root, "day1/0", "day2/0")
    (root / name).write_text("id,gloss\n0,CAR\n")
    with pytest.raises(InputError, match=f"(?s){name}.*--folders gloss"):
        load()
    assert len(load(folders="gloss")) == 2


def test_real_signs_import_as_their_table_does(data, root, load, tmp_path):
    listed = isharah.import_dataset(data / "include/clips.csv", tmp_path / "listed")
    expected = {}
    for sample in list(listed.samples.values())[::10]:
        folder = root / " ".join(sample.gloss)
        folder.mkdir(parents=True, exist_ok=True)
        name = len(list(folder.iterdir()))
        (folder / f"{name}.npy").symlink_to(data / f"include/poses/{sample.id}.npy")
        expected[listed.keypoints[sample.id].digest] = sample.gloss
    dataset = load()
    assert {entry.digest: dataset.samples[name].gloss for name, entry in dataset.keypoints.items()} == expected
