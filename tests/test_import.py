import pickle
import shutil
import unicodedata

import numpy as np
import pytest

import isharah
from isharah import InputError
from isharah.core.layouts import ISHARAH86


def clip(value, frames=20, points=86):
    return np.full((frames, points, 2), float(value)) + np.arange(points)[:, None]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else pickle.dumps(content))
    return folder


def test_table(make_dataset):
    dataset = make_dataset(
        [
            {"id": "01", "gloss": "A  A", "signer": "x", "split": "Train", "Age": "30", "pose": clip(1)},
            {"id": "1", "gloss": " ", "signer": "y", "split": "val"},
        ]
    )
    assert [(each.id, each.gloss, each.attributes) for each in dataset.samples.values()] == [
        ("01", ("A", "A"), {"age": "30"}),
        ("1", (), {}),
    ]
    assert (dataset.protocol().apart, dataset.protocol().splits) == ("signers", {"train": ["01"], "dev": ["1"]})
    poses = dataset.keypoints.read("01")
    assert (poses.layout, poses.fps, list(dataset.keypoints)) == (ISHARAH86, None, ["01"])
    np.testing.assert_array_equal(poses.keypoints, clip(1))


def test_spans_of_a_keypoint_file_need_its_rate(make_dataset):
    rows = [{"id": "a", "start": "0,5", "end": "1.0", "pose": clip(1) * np.arange(1, 21)[:, None, None]}]
    with pytest.raises(InputError, match="--fps"):
        make_dataset(rows)
    assert make_dataset(rows, fps=10).keypoints.read("a").keypoints[:, 0, 0].tolist() == [6, 7, 8, 9, 10]


def test_paths_as_windows_and_macos_write_them(tmp_path, make_dataset):
    name = unicodedata.normalize("NFD", "أب  ü.npy")
    (tmp_path / "poses").mkdir()
    np.save(tmp_path / "poses" / name, clip(3))
    assert make_dataset([{"id": "a", "pose": f"..\\poses\\{name}"}]).keypoints["a"].frames == 20


def test_all_bad_rows_are_reported_and_nothing_is_left(tmp_path, write_table, cli):
    rows = [
        {"id": "a", "pose": clip(1)},
        {"id": "a"},
        {"id": "", "gloss": "A"},
        {"id": "b", "pose": "gone.npy"},
        {"id": "c", "pose": clip(1, points=42)},
        {"id": "d", "pose": clip(np.inf)},
        {"id": "e", "split": "holdout"},
        {"id": "f", "start": "2", "end": "1"},
    ]
    done = cli("import", write_table(tmp_path / "source", rows), tmp_path / "out")
    assert done.status == 2
    for row, cause in enumerate(
        ["already in row 2", "id is empty", "no such file", "42 points", "infinite", "holdout", "not after"], 3
    ):
        assert any(f"row {row}:" in line and cause in line for line in done.err.splitlines())
    assert [path.name for path in tmp_path.iterdir()] == ["source"]


def test_force_replaces_only_a_dataset_and_only_on_success(tmp_path, make_dataset):
    make_dataset([{"id": "old"}])
    with pytest.raises(InputError, match="--force"):
        make_dataset([{"id": "new"}])
    with pytest.raises(InputError, match="no such file"):
        make_dataset([{"id": "new", "pose": "gone.npy"}], force=True)
    assert list(isharah.load_dataset(tmp_path / "dataset").samples) == ["old"]
    assert list(make_dataset([{"id": "new"}], force=True).samples) == ["new"]
    write(tmp_path, {"dataset/videos/take.mp4": "mine"})
    with pytest.raises(InputError, match="would delete videos"):
        make_dataset([{"id": "new"}], force=True)
    write(tmp_path, {"papers/thesis.txt": "mine"})
    with pytest.raises(InputError, match="holds something else"):
        make_dataset([{"id": "new"}], name="papers", force=True)


@pytest.mark.parametrize(
    ("file", "cause"), [("samples.jsonl", "damaged|of its"), ("keypoints/*/points.f32", "truncated")]
)
def test_a_damaged_dataset_says_so(tmp_path, dataset, file, cause):
    path = next(shutil.copytree(dataset.path, tmp_path / "copy").glob(file))
    path.write_bytes(path.read_bytes()[:4000])
    with pytest.raises(InputError, match=cause):
        len(isharah.load_dataset(tmp_path / "copy").keypoints)


def test_a_newer_format_is_refused(make_dataset):
    path = make_dataset([{"id": "a"}]).path
    (path / "dataset.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer isharah"):
        isharah.load_dataset(path)


CHALLENGE_2025 = {
    "SI/train.txt": "id|gloss|text\n00_0001|سوال هو|من هو\n00_0401|انا|انا\n",
    "SI/dev.txt": "id|gloss\n02_0001|سوال  هو \n",
    "SI/SI_test.txt": "id|gloss\n1| \n2| \n3| \n",
    "US/train.txt": "id|gloss\n00_0001|سوال هو\n",
    "US/dev.txt": "id|gloss\n00_0401|انا\n",
    "US/US_test.txt": "id|gloss\n1| \n2| \n",
}


def clips(values):
    return {key: {"keypoints": clip(value)} for key, value in values.items()}


@pytest.mark.parametrize("names", [("a.pkl", "b.pkl"), ("pose_SI_test.pkl", "pose_US_test.pkl")])
def test_2025_test_ids_and_pickles_are_kept_apart(tmp_path, names):
    pickles = {
        "all.pkl": clips({"00_0001": 1}),
        names[0]: clips({1: 11, 2: 12, 3: 13}),
        names[1]: clips({1: 21, 2: 22}),
    }
    write(tmp_path, CHALLENGE_2025 | pickles)
    dataset = isharah.import_dataset(tmp_path, tmp_path / "out", poses=[tmp_path / name for name in pickles])
    for task, expected in {"si": {"1": 11, "2": 12, "3": 13}, "us": {"1": 21, "2": 22}}.items():
        assert {
            each.original_id: dataset.keypoints.read(each.id).keypoints[0, 0, 0] for each in dataset.split("test", task)
        } == expected
    sample = dataset.samples["00_0001"]
    assert (sample.signer, sample.sentence, sample.text, dataset.language) == ("00", "0001", "من هو", "ar")


@pytest.mark.parametrize(
    ("pickles", "cause"),
    [
        ({"a.pkl": clips({1: 1})}, "Put SI or US in its name"),
        ({"us.pkl": clips({1: 1, 2: 2, 3: 3})}, "named for the US task"),
        ({"a.pkl": clips({"99_9999": 1})}, "none of the labels' ids"),
        ({"a.pkl": clips({"00_0001": 1}), "b.pkl": clips({"00_0001": 2})}, "different keypoints"),
    ],
)
def test_doubtful_pickles_are_refused(tmp_path, pickles, cause):
    source = write(tmp_path / "source", CHALLENGE_2025 | pickles)
    with pytest.raises(InputError, match=cause):
        isharah.import_dataset(source, tmp_path / "out", poses=[source / name for name in pickles])


def test_official_isharah_layout(tmp_path):
    write(
        tmp_path,
        {
            f"Annotations/SI/{split}.txt": f"id|gloss|text\n0{at}_0001|هو|هو\n"
            for at, split in enumerate(["train", "dev", "test"])
        },
    )
    assert isharah.import_dataset(tmp_path, tmp_path / "out").protocol("si").test == ["02_0001"]


@pytest.mark.parametrize(
    "labels",
    [
        {
            "sentence_label/video_map.txt": "index|name|length|gloss|char|word|postag\n"
            "0|S000020_P0008_T00|52|你们 好|你 们 好 ！|你们 好 ！|r a w\n"
        },
        {
            "sentence_label/csl2020ct_v2.pkl": {
                "info": [{"name": "S000020_P0008_T00", "label_gloss": ["你们", "好"], "label_char": list("你们好！")}]
            }
        },
    ],
)
def test_csl_daily(tmp_path, labels):
    write(tmp_path, {"sentence_label/split_1.txt": "name|split\nS000020_P0008_T00|train\n", **labels})
    dataset = isharah.import_dataset(tmp_path, tmp_path / "out")
    (sample,) = dataset.split("train")
    assert (sample.gloss, sample.text, sample.signer, sample.sentence) == (
        ("你们", "好"),
        "你们好！",
        "P0008",
        "S000020",
    )
    assert isharah.stats(dataset)["train"].text.mean_length == 4


@pytest.mark.parametrize(
    ("source", "protocol", "sizes"),
    [
        ("isharah-1000", "si", [10_000, 949, 3_800]),
        ("isharah-2000", "us", [20_899, 550, 550]),
        ("phoenix-2014", None, [5_672, 540, 629]),
        ("phoenix-2014t", None, [7_096, 519, 642]),
    ],
)
def test_real_label_folders(data, tmp_path, source, protocol, sizes):
    dataset = isharah.import_dataset(data / source, tmp_path / "out")
    assert [len(ids) for ids in dataset.protocol(protocol).splits.values()] == sizes
    assert all(sample.gloss and sample.signer for sample in dataset.split("dev", protocol))


@pytest.mark.parametrize(
    ("source", "clips", "points"), [("copycat", 1_705, 42), ("dgs", 120, 67), ("boston104", 201, 3)]
)
def test_real_tables(data, tmp_path, source, clips, points):
    dataset = isharah.import_dataset(data / source / "clips.csv", tmp_path / "out")
    assert (len(dataset.keypoints), len(dataset.keypoints.layout)) == (clips, points)
    last = list(dataset.samples)[-1]
    stored = np.nan_to_num(dataset.keypoints.read(last).keypoints)
    np.testing.assert_array_equal(stored, np.load(data / source / "poses" / f"{last}.npy"))
