"""A dataset that is exported and imported again is the same."""

import csv

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from pose_format import Pose

import isharah
from isharah import InputError
from isharah.core.extents import Extent
from isharah.core.keypoints import Part
from isharah.core.layouts import LAYOUTS, custom_layout
from isharah.core.records import Poses, Sample
from isharah.core.text import clean
from isharah.datasets.dataset import Dataset, Protocol

AWKWARD = [
    *("../up", "/root", "a/b", "a\\b", "CON", "a", "A", "a.", ".a", "=1+1", "'=x", "#N/A", "Total", "2.1E+13"),
    *("Note: x", "a long phrase here", "x" * 300, "أنا", "['A']", "A/B", 'say "x", y', "0001", "train", "label"),
]
TEXT = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), max_size=6).map(clean).filter(bool)
NAMES = st.sampled_from(["Tip", "tip", "يد", "é", "left_a", "right_a", "body", "POSE_LANDMARKS", "face", "a b"])
COLUMNS = st.sampled_from(["label", "si", "split", "Age", "=x", "start", "gloss_times", "عمر", "a;b;c;d"])
SECONDS = st.floats(0, 1e4)


@st.composite
def layouts(draw):
    parts = []
    for name in draw(st.lists(NAMES, min_size=1, max_size=3, unique=True)):
        points = tuple(draw(st.lists(NAMES, min_size=1, max_size=4, unique=True)))
        pairs = (points[:2],) if len(points) > 1 else ()
        parts.append(Part(name, points, pairs, pairs))
    return custom_layout("mine", tuple(parts))


@st.composite
def samples(draw, name):
    gloss = tuple(word for text in draw(st.lists(TEXT, max_size=3)) for word in text.split())
    times = tuple(tuple(sorted(draw(st.tuples(SECONDS, SECONDS)))) for _ in gloss) if draw(st.booleans()) else ()
    text, signer, sentence, source_id = (draw(st.none() | TEXT) for _ in range(4))
    attributes = draw(st.dictionaries(COLUMNS, TEXT, max_size=2))
    return Sample(name, gloss, text, signer, sentence, None, attributes, source_id, times)


def assert_same(first, second):
    assert list(second.samples.values()) == [replace(each, video=None) for each in first.samples.values()]
    assert (second.language, second.protocols) == (first.language, first.protocols)
    for name in first.protocols:
        assert second.protocol(name) == replace(first.protocol(name), imported=True)
    assert second.keypoints.layout == first.keypoints.layout
    assert dict(second.keypoints) == dict(first.keypoints)  # with rates, digests and what they were cut from
    for name in first.keypoints:
        np.testing.assert_array_equal(second.keypoints.read(name).keypoints, first.keypoints.read(name).keypoints)


def round_trip(dataset, folder, **options):
    isharah.export(dataset, folder / "export", **options)
    return isharah.import_dataset(folder / "export", folder / "again")


def points(layout, seed=0):
    """Two frames, which are too few for the body's axes to be judged."""
    rng = np.random.default_rng(seed)
    keypoints = rng.uniform(-5, 900, (2, len(layout), 2)).astype("f4")
    keypoints[1, rng.random(len(layout)) < 0.3] = np.nan
    return keypoints


@settings(max_examples=30)
@given(st.data())
def test_any_dataset_comes_back_the_same(tmp_path_factory, drawn):
    draw, folder = drawn.draw, tmp_path_factory.mktemp("trip")
    ids = draw(st.lists(TEXT, min_size=1, max_size=5, unique=True))
    layout = draw(st.sampled_from(list(LAYOUTS.values())) | layouts())
    dataset = Dataset.create(
        folder / "first", [draw(samples(name)) for name in ids], draw(st.sampled_from([None, "ar"]))
    )
    for name in draw(st.sets(st.sampled_from(["default", "si", "SI", "id", "split"]), max_size=2).map(sorted)):
        splits = [draw(st.lists(st.sampled_from(ids), min_size=least, unique=True)) for least in (1, 0, 0)]
        protocol = Protocol(draw(st.sampled_from(["clips", "signers"])), *splits, imported=True)
        dataset.add_protocols({name: protocol}, force=True)
    rates, cuts = st.sampled_from([None, 25.0, 30000 / 1001]), st.sampled_from([None, Extent("long", 4, 6)])
    dataset.keypoints.add(
        (name, Poses(points(layout, at), layout, draw(rates), draw(cuts)))
        for at, name in enumerate(ids)
        if draw(st.booleans())
    )
    assert_same(dataset, round_trip(dataset, folder))
    assert {each.name for each in folder.iterdir()} == {"first", "export", "again"}


def with_points(folder, layout, ids=("1",)):
    dataset = Dataset.create(folder / "first", [Sample(name, ("A",)) for name in ids], None)
    dataset.keypoints.add((name, Poses(points(layout, at), layout, 25)) for at, name in enumerate(ids))
    return dataset


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_built_in_layout_comes_back(tmp_path, layout):
    dataset = with_points(tmp_path, LAYOUTS[layout])
    assert_same(dataset, round_trip(dataset, tmp_path))


def test_any_id_gets_a_safe_file_of_its_own(tmp_path):
    dataset = with_points(tmp_path, LAYOUTS["hands42"], AWKWARD)
    assert_same(dataset, round_trip(dataset, tmp_path))
    names = {each.name.lower() for each in (tmp_path / "export/poses").iterdir()}
    assert len(names) == len(AWKWARD)
    assert {"a.pose", "0001.pose", "أنا.pose"} <= names
    assert not any(name.startswith((".", "con.")) or "\\" in name or ":" in name for name in names)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("boston104/clips.csv", {"fps": 29.97}),
        ("dgs/clips.csv", {"fps": 50, "language": "de"}),
        ("dgs/eaf", {"tiers": ["Lexem_Gebärde_r_A", "Lexem_Gebärde_l_A"], "text_tier": "Deutsche_Übersetzung_A"}),
        ("isharah-1000", {}),
    ],
)
def test_real_data_comes_back_the_same(data, tmp_path, source, options):
    dataset = isharah.import_dataset(data / source, tmp_path / "first", **options)
    assert_same(dataset, round_trip(dataset, tmp_path))


@pytest.mark.parametrize(
    ("layout", "face"),
    [
        (LAYOUTS["isharah86"], range(42, 72)),
        (LAYOUTS["holistic"], [*range(11), *range(33, 501)]),
        (LAYOUTS["openpose67"], [0, 15, 16, 17, 18]),
        (custom_layout("mine", (Part("all", ("LEye", "RWrist", "أنف", "left_hand", "p7")),)), [0, 2, 4]),
    ],
)
def test_no_face_leaves_just_the_face_out_of_the_files(tmp_path, cli, layout, face):
    expected = with_points(tmp_path, layout).keypoints.read("1").keypoints.copy()
    expected[:, face] = np.nan
    assert cli("export", tmp_path / "first", tmp_path / "export", "--no-face").status == 0
    body = Pose.read((tmp_path / "export/poses/1.pose").read_bytes()).body
    np.testing.assert_array_equal(np.ma.getdata(body.data)[:, 0], np.nan_to_num(expected))
    np.testing.assert_array_equal(body.confidence[:, 0] > 0, ~np.isnan(expected[..., 0]))


def test_videos_are_not_copied_or_named_unless_linked(tmp_path, make_dataset, encode, caplog):
    video = encode(tmp_path / "private.mp4", np.zeros((25, 32, 32, 3), np.uint8))
    dataset = make_dataset([{"id": "1", "gloss": "A", "video": video, "start": 0.2, "end": 0.6}])
    assert_same(dataset, round_trip(dataset, tmp_path))
    assert "only labels were written for 1 clip" in caplog.text
    files = {each.name: each.read_bytes() for each in (tmp_path / "export").iterdir()}
    assert files.keys() == {"clips.csv", "isharah-export.json"}
    assert not any(b"private" in content for content in files.values())
    assert round_trip(dataset, tmp_path / "linked", link_videos=True).samples == dataset.samples


def test_an_edited_table_wins(tmp_path, make_dataset):
    rows = [
        {"id": at, "signer": f"s{at // 2}", "split": "test" if at > 1 else "train", "gloss": "A"} for at in range(3)
    ]
    isharah.export(make_dataset(rows), tmp_path / "export")
    with (table := tmp_path / "export/clips.csv").open(encoding="utf-8-sig") as file:
        edited = list(csv.reader(file))
    assert edited[:2] == [["id", "signer", "gloss", "split"], ["0", "s0", "A", "train"]]
    edited[1][2:] = ["B C", "test"]
    table.write_text("\r\n".join(map(";".join, edited)))
    dataset = isharah.import_dataset(table, tmp_path / "again")
    assert dataset.samples["0"].gloss == ("B", "C")
    assert dataset.protocol() == Protocol("clips", ["1"], [], ["0", "2"], imported=True)


def test_only_an_earlier_export_is_replaced(tmp_path, make_dataset):
    dataset = make_dataset([{"id": "1", "gloss": "A"}])
    for taken in (tmp_path / "dataset-source", dataset.path):
        with pytest.raises(InputError, match="Choose another name"):
            isharah.export(dataset, taken, force=True)
    isharah.export(dataset, tmp_path / "export")
    with pytest.raises(InputError, match="--force"):
        isharah.export(dataset, tmp_path / "export")
    isharah.export(dataset, tmp_path / "export", force=True)
