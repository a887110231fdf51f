"""Placeholders, wrong axes, wild values and damaged files, by every way that keypoints come in."""

import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st

import isharah
from isharah import InputError
from isharah.apps.serve.app import create_app
from isharah.core.keypoints import Part
from isharah.core.layouts import HANDS42, ISHARAH86, OPENPOSE67, custom_layout
from isharah.core.records import Poses
from isharah.datasets.keypoints import digest_of
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.formats.layout_file import find_layout
from isharah.formats.npy import to_keypoints
from isharah.formats.pose import write_pose
from isharah.models.preset import Dimensions
from isharah.models.registry import ISHARAH_2000, PRESETS
from isharah.web.guard import Limits

LEFT = ISHARAH86.indices("left_hand")
FAULTS = {
    "y points up": lambda clip: clip * np.float32([1, -1]) + 2000,
    "x and y are swapped": lambda clip: clip[..., ::-1].copy(),
    "reach beyond": lambda clip: clip * np.float32(1e20),
    "lie within": lambda clip: clip * np.float32(1e-20),
}


@pytest.fixture(scope="module")
def clip(signers):
    return signers.perform(["انا", "بيت", "هو"], "s7").astype("f4")


def marked(clip, value):
    clip = clip.copy()
    clip[::2, LEFT] = value
    return clip


def stored_as_is(make_dataset, clip, values):
    """A dataset that holds `values`, as one imported without these checks would."""
    path = make_dataset([{"id": "a", "gloss": "B", "pose": clip}], "old", fps=30).path
    next(path.glob("keypoints/*/points.f32")).write_bytes(values.astype("<f4").tobytes())
    return isharah.load_dataset(path)


@pytest.mark.parametrize("value", [-1, 0.5, (-640, -480), 1e30])
def test_a_hand_at_one_spot_is_missing(model, clip, value, tmp_path, make_dataset):
    given, meant = marked(clip, value), marked(clip, np.nan)
    dataset = make_dataset([{"id": "a", "pose": given}])
    np.testing.assert_array_equal(dataset.keypoints.read("a").keypoints, meant)
    assert dataset.keypoints["a"].hands[1] <= 0.5
    assert digest_of(given) in [extent.recording for extent in dataset.extents(dataset.samples["a"])]
    np.testing.assert_array_equal(stored_as_is(make_dataset, clip, given).keypoints.read("a").keypoints, meant)
    np.save(tmp_path / "a.npy", given)
    for source in (given, tmp_path / "a.npy"):
        assert model.predict(source).signs == model.predict(meant).signs
    stream = model.stream()
    stream.push(given[0])
    np.testing.assert_array_equal(stream.latest.keypoints[0], meant[0])


@given(st.lists(st.lists(st.sampled_from([-1.0, 2.0]), min_size=8, max_size=8), min_size=1, max_size=4))
def test_only_placeholders_become_missing(values):
    layout = custom_layout("own", (Part("right_hand", ("a", "b", "c")), Part("body", ("nose",))))
    keypoints = np.float32(values).reshape(-1, 4, 2)
    expected = [
        [point == [-1, -1] or (at < 3 and frame[0] == frame[1] == frame[2]) for at, point in enumerate(frame)]
        for frame in keypoints.tolist()
    ]
    assert np.isnan(Poses(keypoints, layout).keypoints[..., 0]).tolist() == expected
    assert not np.isnan(keypoints).any()


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_stops_every_way_in(model, clip, cause, tmp_path, make_dataset):
    wrong, stream = FAULTS[cause](clip), model.stream()
    np.save(tmp_path / "a.npy", wrong)
    write_pose(tmp_path / "b.pose", Poses(wrong, ISHARAH86, 30), 640, 480)
    (tmp_path / "c.pkl").write_bytes(pickle.dumps({"a": wrong}))
    (tmp_path / "s.csv").write_text("id,gloss\n1,B\n")
    for way in (
        lambda: make_dataset([{"id": "a", "pose": wrong}]),
        lambda: make_dataset([{"id": "a"}], poses=tmp_path / "c.pkl"),
        lambda: model.predict(wrong),
        lambda: model.predict(np.tile(wrong, (15, 1, 1))),
        lambda: list(isharah.predict(model, tmp_path / "a.npy")),
        lambda: list(isharah.predict(model, tmp_path / "b.pose")),
        lambda: list(isharah.predict(model, stored_as_is(make_dataset, clip, wrong))),
        lambda: isharah.cut(tmp_path / "a.npy", tmp_path / "s.csv", fps=30),
        lambda: [stream.push(frame) for frame in wrong],
    ):
        with pytest.raises(InputError, match=cause):
            way()


def test_the_server_has_the_same_checks(model, clip, tmp_path):
    def post(keypoints):
        np.save(tmp_path / "a.npy", keypoints)
        return client.post("/predict", files={"file": ("a.npy", (tmp_path / "a.npy").read_bytes())})

    with TestClient(create_app(model, Limits(), None), "http://127.0.0.1") as client:
        given, meant = post(marked(clip, -1)), post(marked(clip, np.nan))
        assert given.is_success, given.text
        assert given.json() == meant.json()
        for cause, change in FAULTS.items():
            answer = post(change(clip))
            assert answer.is_client_error and cause in answer.text


def test_a_tilt_a_mirror_and_a_trackers_slip_are_no_faults(model, clip):
    slipped, turn = clip.copy(), np.radians(35)
    slipped[10:16] = FAULTS["y points up"](clip)[10:16]
    tilted = clip @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    assert all(model.predict(each).glosses for each in (slipped, tilted, clip * [-1, 1], clip * [0.001, 0.004]))


@pytest.mark.parametrize(("name", "layout"), [("include", ISHARAH86), ("dgs", OPENPOSE67)])
def test_real_bodies_show_their_axes(data, name, layout):
    paths = sorted((data / name / "poses").glob("*.npy"))
    assert paths
    for path in paths:
        keypoints = read_keypoint_file(path).keypoints
        assert Poses(keypoints).as_layout(layout) is keypoints
        for cause in ("y points up", "x and y are swapped"):
            with pytest.raises(InputError, match=cause):
                Poses(FAULTS[cause](keypoints)).as_layout(layout)


def test_an_exported_model_has_the_same_checks(model, clip, tmp_path):
    isharah.export(model, tmp_path / "a.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    meant, *others = (session.run(None, {"clip": marked(clip, value)})[0] for value in (np.nan, -1, 7, 1e30))
    np.testing.assert_array_equal(others, [meant] * 3)
    for cause, change in FAULTS.items():
        with pytest.raises(Exception, match=cause):
            session.run(None, {"clip": change(clip)})


def test_arrays_of_other_kinds(clip):
    hidden = np.ma.masked_array(marked(clip, 5), np.isnan(marked(clip, np.nan)))
    np.testing.assert_array_equal(to_keypoints(hidden), marked(clip, np.nan))
    for kind in (">f8", np.longdouble):
        np.testing.assert_array_equal(to_keypoints(clip.astype(kind)), clip)
    shape = (4, 86, 2)
    odd = [np.ones(shape, kind) for kind in (bool, complex, "M8[s]", "m8[s]", "f4,f4", object)]
    for values in (*odd, torch.ones(shape, requires_grad=True), np.ones((4, 0, 2)), None):
        with pytest.raises(InputError):
            to_keypoints(values)


@pytest.mark.parametrize(
    ("old", "new"), [(b"{'desc", b"{{{((("), (b"<f4", b"<f,"), (b"(40,", b"(-4,"), (b"(40,", b"(20,"), (b"{'d", b"{[]")]
)
def test_a_damaged_npy_header(tmp_path, old, new):
    np.save(path := tmp_path / "a.npy", np.ones((40, 42, 2), "f4"))
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match=r"a\.npy: "):
        read_keypoint_file(path)


@pytest.mark.parametrize("version", [0.0, 0.1, 0.2])
def test_a_pose_file_of_any_version_cut_at_any_frame_is_refused(tmp_path, version):
    keypoints, path = np.random.default_rng(0).uniform(1, 9, (9, 42, 2)).astype("<f4"), tmp_path / "a.pose"
    write_pose(path, Poses(keypoints, HANDS42, 25), 10, 10)
    frame, content = 42 * 3 * 4, path.read_bytes()
    header, values = struct.pack("<f", version) + content[4 : -9 * frame - 10], content[-9 * frame :]
    rows = [struct.pack("<Hh", 1, 0) + np.c_[each, np.ones(42)].astype("<f4").tobytes() for each in keypoints]
    whole = {
        0.0: header + struct.pack("<2H", 25, 9) + b"".join(rows),
        0.1: header + struct.pack("<3H", 25, 9, 1) + values,
        0.2: content,
    }[version]
    path.write_bytes(whole)
    np.testing.assert_array_equal(read_keypoint_file(path).keypoints, keypoints)
    for lost in (1, len(whole) * 2 // 3, *(at * size for at in range(1, 10) for size in (frame, frame + 4))):
        path.write_bytes(whole[:-lost])
        with pytest.raises(InputError, match="truncated"):
            read_keypoint_file(path)


OWN_LAYOUT = """
part = [
    {name = "right_hand", points = ["wrist", "tip"]},
    {name = "body", points = ["left_shoulder", "right_shoulder", "chest"]},
    {name = "face", points = ["0", "17", "brow", "chin"]},
    {name = "tongue", points = ["root", "tip"]},
]
"""


@pytest.mark.parametrize("preset", ["pose", "cosign", "pose-transformer"])
def test_models_read_a_layouts_own_points(tmp_path, preset):
    (tmp_path / "own.toml").write_text(OWN_LAYOUT)
    layout = find_layout(str(tmp_path / "own.toml"))
    torch.manual_seed(0)
    network = PRESETS[preset].build(PRESETS[preset].settings(ISHARAH_2000), Dimensions(["A"], layout)).eval()
    assert network.points == list(range(11))
    clips = torch.rand(24, 11, 2).repeat(2, 1, 1, 1)
    clips[1, :, 7] = clips[0, :, 7].flip(0)  # the brow moves backwards, which leaves the clip's spread alone
    with torch.no_grad():
        scores = network(clips, torch.full((2,), 24)).log_probs
    assert (scores[0] - scores[1]).abs().max() > 1e-5


def test_a_run_stored_without_its_layouts_own_points_reads_as_it_did(tmp_path):
    """Trained at commit 9b4126d on random points in OWN_LAYOUT. The archive holds a clip and the scores it got."""
    shutil.unpack_archive(Path(__file__).parent / "stored/pose-own-face.zip", tmp_path)
    (reading,) = isharah.load_model(tmp_path / "run").forward.run_once([(None, Poses(np.load(tmp_path / "clip.npy")))])
    np.testing.assert_allclose(reading.log_probs, np.load(tmp_path / "scores.npy"), atol=1e-4)
