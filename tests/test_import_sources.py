"""Other people's tables, subtitles, and several sources at once."""

import json
import pickle
import shlex

import numpy as np
import pytest

import isharah
from isharah import InputError


def clip(seed, points=42, frames=6):
    return np.random.default_rng(seed).uniform(0.1, 1, (frames, points, 2)).astype("f4")


@pytest.fixture
def load(tmp_path):
    return lambda source, **options: isharah.import_dataset(source, tmp_path / "out", force=True, **options)


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def film(tmp_path, encode):
    """At 25 frames a second."""

    def film(name, frames):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return encode(tmp_path / name, np.zeros((frames, 32, 32, 3), np.uint8))

    return film


def labels(dataset):
    return {name: " ".join(each.gloss) or each.text for name, each in dataset.samples.items()}


def frames(dataset):
    return {name: each.video and each.video.extent[1:] for name, each in dataset.samples.items()}


@pytest.mark.parametrize("mark", ["|", ",", "\t", ";"])
def test_a_table_without_a_header_keeps_its_first_row(write, load, mark):
    table = write("dev.csv", f"1{mark}RED CAR{mark}x\n2{mark}ID{mark}y\n")
    assert labels(load(table, header="id,gloss,")) == {"1": "RED CAR", "2": "ID"}
    with pytest.raises(InputError, match="--header names 2 columns"):
        load(table, header=["id", "gloss"])
    with pytest.raises(InputError, match="'My clips', which may be a title"):
        load(write("dev.csv", f"My clips{mark}{mark}\n{table.read_text()}"), header="id,gloss,")


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        ("s1/a|RED CAR\ns1/b|BUS\n", "--header", {"s1/a": "RED CAR", "s1/b": "BUS"}),
        ("a.npy,CAR\nb.npy,BUS\n", "--header", {"a.npy": "CAR", "b.npy": "BUS"}),
        ("Clip's $(name);Said `x`\na;A car.\nb;A bus.\n", "--column 'id", {"a": "A car.", "b": "A bus."}),
        ("file,sign\na.npy,CAR\nb.npy,CAR\n", "--column id", {"a.npy": "CAR", "b.npy": "CAR"}),
    ],
)
def test_the_command_that_an_error_prints_works(write, cli, tmp_path, text, option, expected):
    for name in "ab":
        np.save(tmp_path / name, clip(0))
    refused = cli("import", write("my 'table'.csv", text), tmp_path / "out; x", "--fps", 25)
    assert refused.status == 2
    assert f"Its first row has: {text[:4]}" in refused.err
    command = next(line for line in refused.err.splitlines() if line.startswith("  isharah") and option in line)
    assert cli(*shlex.split(command)[1:]).status == 0
    dataset = isharah.load_dataset(tmp_path / "out; x")
    assert labels(dataset) == expected
    assert [each.fps for each in dataset.keypoints.values()] == [25] * text.count(".npy")


def test_a_table_gives_gloss_times(write, load):
    dataset = load(write("a.csv", "id,gloss,gloss_times\n1,A B,0-0.5 0.75 - 1\n2,C,\n"))
    assert [each.times for each in dataset.samples.values()] == [((0, 0.5), (0.75, 1)), ()]
    with pytest.raises(InputError, match=r"(?s)row 2: gloss_times needs one.*row 3: a gloss ends before"):
        load(write("a.csv", "id,gloss,gloss_times\n1,A B,0-1\n2,C,2-1\n"))


def test_how2sign_cuts_whole_recordings_and_not_its_clips(write, load, film, tmp_path):
    table = write(
        "how2sign_realigned_val.csv",
        "VIDEO_ID\tVIDEO_NAME\tSENTENCE_ID\tSENTENCE_NAME\tSTART_REALIGNED\tEND_REALIGNED\tSENTENCE\n"
        '-v\t-v-5\t-v_0\t-v_0-5\t0.4\t1\t"Red," I said.\n-w\t-w-5\t-w_0\t-w_0-5\t30\t31\tBlue, too.\n',
    )
    film("raw/-v-5.mp4", 50), film("raw/-w_0-5.mp4", 25)
    dataset = load(table, media=tmp_path / "raw")
    assert labels(dataset) == {"-v_0-5": '"Red," I said.', "-w_0-5": "Blue, too."}
    assert frames(dataset) == {"-v_0-5": (10, 25), "-w_0-5": (0, 25)}
    assert (dataset.language, dataset.protocol().dev) == ("en", list(dataset.samples))


def test_wlasl_counts_frames_from_one_and_never_cuts_twice(write, load, film, tmp_path):
    def instance(name, first, last, split="train", **more):
        return {"video_id": name, "signer_id": 0, "split": split, "frame_start": first, "frame_end": last, **more}

    instances = [
        instance("01", 1, -1),
        instance("02", 11, 30, "val"),
        instance("03", 11, 30, "test"),
        instance("04", 21, 25, url="https://www.youtube.com/watch?v=abcdefghijk"),
        instance("05", 1, -1),
    ]
    film("v/01.mp4", 8), film("v/02.mp4", 40), film("v/03.mp4", 20), film("v/abcdefghijk.mp4", 40)
    dataset = load(write("w.json", json.dumps([{"gloss": "a lot", "instances": instances}])), media=tmp_path / "v")
    assert frames(dataset) == {"01": (0, 8), "02": (10, 30), "03": (0, 20), "04": (20, 25), "05": None}
    assert {(each.gloss, each.signer) for each in dataset.samples.values()} == {(("a_lot",), "0")}
    assert dataset.protocol().splits == {"train": ["01", "04", "05"], "dev": ["02"], "test": ["03"]}
    with pytest.raises(InputError, match="listed twice"):
        load(write("w.json", json.dumps([{"gloss": "a", "instances": instances[:1] * 2}])))
    with pytest.raises(InputError, match="not WLASL's list"):
        load(write("w.json", '{"a": 1}'))


def test_kaggles_tables_name_their_parquet_files(write, load, tmp_path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    hands = {"7": clip(1, 21, 3), "8": clip(2, 21, 4)}
    joined = np.concatenate(list(hands.values()))
    columns = {f"{axis}_right_hand_{at}": joined[:, at, "xy".index(axis)] for axis in "xy" for at in range(21)}
    columns |= {"sequence_id": [7] * 3 + [8] * 4, "frame": [0, 1, 2, 0, 1, 2, 3]}
    pq.write_table(pa.table(columns), tmp_path / "5.parquet")
    rows = "5.parquet,5,8,20,a b\n5.parquet,5,7,21,+1/2\n"
    dataset = load(write("train.csv", "path,file_id,sequence_id,participant_id,phrase\n" + rows))
    assert [(each.id, each.signer, each.text, each.gloss) for each in dataset.samples.values()] == [
        ("8", "20", "a b", ("a", "<space>", "b")),
        ("7", "21", "+1/2", ("+", "1", "/", "2")),
    ]
    for name, hand in hands.items():
        poses = dataset.keypoints.read(name)
        np.testing.assert_array_equal(poses.keypoints[:, poses.layout.indices("right_hand")], hand)
    signs = load(write("train.csv", "path,participant_id,sequence_id,sign,fold\n5.parquet,20,7,cloud,2\n"))
    assert (labels(signs), signs.keypoints["7"].frames) == ({"7": "cloud"}, 3)
    assert signs.samples["7"].attributes == {"fold": "2"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("talk.srt", "1\n00:00:00,400 --> 00:00:01,000\n<i>RED</i>\nCAR\n\n2\n00:00:01,200 --> 00:00:02,000\nBUS\n"),
        ("talk.en-GB.vtt", "WEBVTT\n\n00:00.400 --> 00:01.000\nRED CAR\n\n00:01.200 --> 00:02.000\nBUS\n"),
    ],
)
def test_each_cue_is_a_clip_of_the_video_beside_it(write, load, film, name, text):
    film("talks/talk.mp4", 50)
    subtitles = write(f"talks/{name}", text)
    for source in (subtitles, subtitles.parent):
        dataset = load(source)
        assert [(each.gloss, each.text) for each in dataset.samples.values()] == [((), "RED CAR"), ((), "BUS")]
        assert list(frames(dataset).values()) == [(10, 25), (30, 50)]
    assert [each.gloss for each in load(subtitles, tiers="name").samples.values()] == [("RED", "CAR"), ("BUS",)]


def test_sources_with_the_same_ids_keep_all_their_clips(write_table, cli, tmp_path):
    tables = [
        write_table(tmp_path / name, [{"id": "1", "gloss": name, "split": split, "pose": clip(at)}])
        for at, (name, split) in enumerate([("a", "train"), ("b", "test")])
    ]
    assert cli("import", *tables, tmp_path / "out").status == 0
    dataset = isharah.load_dataset(tmp_path / "out")
    assert labels(dataset) == {"a/1": "a", "b/1": "b"}
    assert dataset.protocol().splits == {"train": ["a/1"], "test": ["b/1"]}
    np.testing.assert_array_equal(dataset.keypoints.read("b/1").keypoints, clip(1))


def test_joined_protocols_claim_only_what_still_holds(write, load, caplog):
    first = write("a.csv", "id,signer,split,gloss\n1,s1,train,A\n2,s2,test,A\n")
    second = write("b.csv", "id,signer,split,gloss\n3,s2,train,A\n4,s3,test,A\n")
    assert (load(first).protocol().apart, load([first, second]).protocol().apart) == ("signers", "clips")
    assert load([first, write("c.csv", "id,gloss\n5,A\n")]).protocol().splits == {"train": ["1"], "test": ["2"]}
    assert "c.csv, whose clips have no split" in caplog.text


def test_files_named_by_split_take_their_own_pickles(write, load, tmp_path):
    for at, name in enumerate(("train", "val")):
        write(f"{name}.csv", f"id,gloss\n{name}1,A\n")
        (tmp_path / f"{name}.pkl").write_bytes(pickle.dumps({f"{name}1": {"keypoints": clip(at)}}))
    tables, pickles = sorted(tmp_path.glob("*.csv")), sorted(tmp_path.glob("*.pkl"))
    dataset = load(tables, poses=pickles)
    assert dataset.protocol().splits == {"train": ["train1"], "dev": ["val1"]}
    assert list(dataset.keypoints) == ["train1", "val1"]
    with pytest.raises(InputError, match="can't be found by id"):
        load([*tables, write("more.csv", "id,gloss\nval1,B\n")], poses=pickles)


def test_datasets_join_with_their_own_rates_in_one_layout(make_dataset, load, signers):
    body = signers.perform(["B"], "s1")
    first = make_dataset([{"id": "1", "gloss": "A", "pose": clip(0)}], "first", fps=25, language="ar")
    second = make_dataset([{"id": "2", "gloss": "B", "pose": body}], "second", fps=50, language="de")
    both = [first.path, second.path]
    with pytest.raises(InputError, match=r"differ in language: ar .* de .*--language"):
        load(both)
    with pytest.raises(InputError, match=r"'hands42'.*'isharah86'.*--layout"):
        load(both, language="ar")
    dataset = load(both, language="ar", layout="hands42")
    assert [each.fps for each in dataset.keypoints.values()] == [25, 50]
    np.testing.assert_array_equal(dataset.keypoints.read("2").keypoints, second.keypoints.read("2").keypoints[:, :42])


def test_the_problems_of_all_sources_are_named(write, load, tmp_path):
    tables = [write(name, f"id,gloss,pose\n{name},A,lost.npy\n") for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match=r"(?s)a\.csv: row 2.*b\.csv: row 2"):
        load(tables)
    with pytest.raises(InputError, match="only once"):
        load(tables[:1] * 2)
    assert not (tmp_path / "out").exists()
