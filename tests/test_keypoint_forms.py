"""Keypoints as other tools save them, and layouts that differ from a run's."""

import csv
import json
import pickle
import re
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keypoint_forms import (
    FORMS,
    flat_rows,
    kaggle_points,
    long_columns,
    openpose_person,
    placed,
    same_points,
    save_frames,
    save_npy,
    save_npz,
    save_openpose,
    save_parquet,
    wide_columns,
    with_values,
    without,
)
from numpy.testing import assert_array_equal

import isharah
from isharah import InputError
from isharah.core.keypoint_checks import check_keypoints, faults
from isharah.core.keypoints import Layout, Part
from isharah.core.layouts import COCO133, HANDS42, HOLISTIC, HOLISTIC42, HOLISTIC75, ISHARAH86, KAGGLE543, OPENPOSE67
from isharah.core.records import Poses
from isharah.formats.keypoint_file import KeypointFile, is_keypoint_clip, read_keypoint_file
from isharah.formats.npy import to_keypoints, to_poses

SENTENCE = ["هو", "ذهاب", "بيت"]


@pytest.fixture(scope="module")
def clip(signers):
    clip = signers.perform(SENTENCE, "s2", "fresh").astype(np.float32)
    clip[clip == 0] = clip[4:7, 21:42] = np.nan
    return clip


def points_of(path):
    return read_keypoint_file(path).as_layout(ISHARAH86)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_imports_and_predicts_as_its_points_do(form, clip, model, make_dataset, tmp_path):
    layout, write = FORMS[form]
    path, expected = write(tmp_path / "a", clip), same_points(clip, layout)
    stored = make_dataset([{"id": "a", "gloss": "B", "pose": path}]).keypoints.read("a")
    assert stored.layout == (KAGGLE543 if "Kaggle" in form else layout)
    assert_array_equal(stored.keypoints if layout is HANDS42 else stored.as_layout(ISHARAH86), expected)
    (predicted,) = isharah.predict(model, path)
    assert (predicted.id, predicted.glosses) == ("a", model.predict(expected).glosses)
    assert model.predict(path).glosses == predicted.glosses != []


def test_a_model_of_real_signs_reads_each_form_alike(data, make_dataset, tmp_path):
    with (data / "include" / "clips.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    glosses = sorted({row["gloss"] for row in rows})[:4]
    rows = [{**row, "pose": data / "include" / row["pose"]} for row in rows if row["gloss"] in glosses]
    held_out = list({row["gloss"]: row for row in rows}.values())
    dataset = make_dataset([{**row, "split": "test" if row in held_out else "train"} for row in rows], fps=25)
    model = isharah.train(dataset, tmp_path / "run", epochs=40, settings={"width": 64, "depth": 2})
    clips = [dataset.keypoints.read(row["id"]).keypoints for row in held_out]
    assert len({tuple(model.predict(clip).glosses) for clip in clips}) > 2
    for number, (layout, write) in enumerate(FORMS.values()):
        for at, clip in enumerate(clips):
            read = model.predict(write(tmp_path / f"clip{number}-{at}", clip))
            assert read.glosses == model.predict(same_points(clip, layout)).glosses


def test_a_flat_row_is_read_as_the_tutorials_write_it():
    poses = to_poses(np.arange(1, 1663.0)[None])
    firsts = {part.name: poses.keypoints[0, HOLISTIC.indices(part.name)[:2]].tolist() for part in HOLISTIC.parts}
    assert firsts == {
        "body": [[1, 2], [5, 6]],
        "face": [[133, 134], [136, 137]],
        "left_hand": [[1537, 1538], [1540, 1541]],
        "right_hand": [[1600, 1601], [1603, 1604]],
    }


def test_coco_wholebody_has_its_published_order():
    assert [".".join(COCO133.points[at]) for at in (5, 10, 17, 22, 23, 91, 112, 132)] == [
        *("body.left_shoulder", "body.right_wrist", "body.left_big_toe", "body.right_heel", "face.ibug_0"),
        *("left_hand.wrist", "right_hand.wrist", "right_hand.pinky_tip"),
    ]
    face = [at - 23 for at in COCO133.mirror[23:91]]
    assert [at for at in range(68) if face[at] == at] == [8, 27, 28, 29, 30, 33, 51, 57, 62, 66]
    assert [face[at] for at in (0, 17, 36, 39, 41, 48, 55, 60)] == [16, 26, 45, 42, 46, 54, 59, 64]


@pytest.mark.parametrize(
    ("points", "channels", "scored", "missing"),
    [
        (75, 4, 33, 0),
        (42, 4, 0, 0),
        (75, 4, 54, 21),
        (42, 4, 21, 21),
        (133, 3, 112, 21),
        (133, 3, 0, 0),
        (75, 3, 54, 0),
    ],
)
def test_zero_means_missing_only_in_a_confidence(points, channels, scored, missing):
    array = np.random.default_rng(0).uniform(0.1, 1, (3, points, channels))
    array[:, scored:, -1] = 0
    assert np.isnan(to_keypoints(array)[..., 0]).sum(axis=1).tolist() == [missing] * 3


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((5, 225), r"Reshape it to \[frames, 75, 3\]"),
        ((5, 84), r"\[frames, 42, 2\] or \[frames, 28, 3\] or \[frames, 21, 4\]"),
        ((1662,), "one frame"),
        ((4, 30, 1662), "several clips"),
        ((4, 3, 133, 2), "several clips or people"),
    ],
)
def test_an_unclear_shape_names_the_choices(shape, cause):
    with pytest.raises(InputError, match=cause):
        to_poses(np.ones(shape))


def test_only_frames_make_a_folder_one_clip(clip, tmp_path):
    rows = flat_rows(clip, HOLISTIC)
    assert is_keypoint_clip(save_frames(tmp_path / "rows", rows[:3]))
    assert is_keypoint_clip(save_frames(tmp_path / "points", clip[:3]))
    assert not is_keypoint_clip(save_frames(tmp_path / "clips", [clip, clip]))
    assert not is_keypoint_clip(save_frames(tmp_path / "flat", [rows, rows]))
    assert not is_keypoint_clip(tmp_path)
    with pytest.raises(InputError, match=r"0\.npy is a whole clip"):
        read_keypoint_file(tmp_path / "clips")


def test_a_skipped_frame_keeps_its_time_and_a_bad_one_is_named(clip, tmp_path):
    folder, expected = save_frames(tmp_path / "a", clip[:12]), clip[:12].copy()
    (folder / "3.npy").unlink()
    (folder / "._4.npy").write_bytes(b"macOS")
    expected[3] = np.nan
    assert_array_equal(points_of(folder), expected)
    for name, array, cause in (
        ("3.npy", clip[0, :42], r"3\.npy is float32 \[42, 2\]"),
        ("04.npy", clip[0], "both frame 4"),
        ("other_0.npy", clip[0], "several clips"),
        ("1700000000.npy", clip[0], "number them in turn"),
    ):
        np.save(folder / name, array)
        with pytest.raises(InputError, match=cause):
            read_keypoint_file(folder)
        (folder / name).unlink()


def test_predict_tells_apart_the_numbered_takes_of_each_sign(clip, model, tmp_path):
    for name in ("car/0", "car/1", "red/0"):
        save_frames(tmp_path / name, flat_rows(clip[:8], HOLISTIC75))
    assert [each.id for each in isharah.predict(model, tmp_path)] == ["car_0", "car_1", "red_0"]


def test_a_parquet_file_holds_many_sequences(clip, model, make_dataset, tmp_path):
    clips = {30: clip, 4: clip[:20], 200: clip[9:]}
    path = save_parquet(tmp_path / "many.parquet", wide_columns(clips), row_group_size=100)
    store = make_dataset([{"id": name, "gloss": "B", "pose": path} for name in (200, 30)]).keypoints
    for name in (200, 30):
        assert_array_equal(store.read(str(name)).as_layout(ISHARAH86), clips[name])
    read = {each.id: each.glosses for each in isharah.predict(model, path)}
    assert read == {str(name): model.predict(each).glosses for name, each in clips.items()}
    with pytest.raises(InputError, match="3 clips, and none is '5': 30, 4, 200"):
        make_dataset([{"id": 5, "gloss": "B", "pose": path}], "absent")
    with pytest.raises(InputError, match="3 clips, where one is needed"):
        model.predict(path)


def test_parquet_rows_may_be_shuffled_or_left_out(clip, tmp_path):
    columns = {name: np.array(values) for name, values in long_columns(clip[:8]).items()}
    kept = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(columns["x"])))
    path = save_parquet(tmp_path / "a.parquet", {name: values[kept] for name, values in columns.items()})
    assert_array_equal(points_of(path), clip[:8])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"landmark_index": [0, 0]}, r"frame 0 has left_hand\.wrist more than once"),
        ({"landmark_index": [0, 21]}, "left_hand has no point 21"),
        ({"frame": [0, None]}, "row 2: frame must be a whole number"),
        ({"type": ["left_hand", "tail"]}, "not tail"),
        ({"type": ["left_hand", None]}, "row 2 has no type"),
        ({"x": ["1", "2"]}, "column x can't be of the type string"),
        ({"y": None}, "neither columns"),
        ({"y": None, "x_face_0": [1, 2]}, "lacks the columns y_face_0"),
        ({"y": None, "x_face_0": [1, 2], "y_face_0": [1, 2]}, "frame 0 has several rows"),
    ],
)
def test_bad_parquet(tmp_path, change, cause):
    columns = {"frame": [0, 0], "type": ["left_hand"] * 2, "landmark_index": [0, 1], "x": [1.0, 2], "y": [3.0, 4]}
    path = save_parquet(tmp_path / "a.parquet", {name: each for name, each in (columns | change).items() if each})
    with pytest.raises(InputError, match=f"a.parquet: .*{cause}"):
        read_keypoint_file(path)


def test_small_files_that_unpack_to_much_are_refused(tmp_path):
    frames = np.arange(20_000)
    with zipfile.ZipFile(tmp_path / "frames.npz", "w") as archive:
        for number in (*range(999), 19_000):
            archive.writestr(f"a_{number}_keypoints.json", '{"people": []}')
    for path in (
        tmp_path / "frames.npz",
        save_npz(tmp_path / "a.npz", keypoints=np.zeros(70 << 20, np.uint8)),
        save_parquet(tmp_path / "a.parquet", {"x_face_0": frames * 0.0, "y_face_0": frames * 0.0}),
    ):
        with pytest.raises(InputError, match="more than the limit of 64 MB"):
            read_keypoint_file(path)


@pytest.mark.parametrize("form", ["npz", "long Parquet", "wide Parquet", "OpenPose, two people"])
def test_damage_is_named_and_never_a_crash(form, clip, tmp_path):
    path = FORMS[form][1](tmp_path / "a", clip[:3])
    file, rng = min(path.iterdir()) if path.is_dir() else path, np.random.default_rng(0)
    whole = file.read_bytes()
    for size in (0, 3, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:size])
        with pytest.raises(InputError, match=re.escape(file.name)):
            read_keypoint_file(path)
    for at in rng.integers(0, len(whole), 12):
        file.write_bytes(whole[:at] + rng.bytes(2) + whole[at + 2 :])
        try:
            assert len(read_keypoint_file(path))
        except InputError as error:
            assert path.name in str(error)


def test_npz_takes_rates_scores_and_parts_and_runs_no_pickle(clip, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    path, trap = tmp_path / "a.npz", np.array([Trap()])
    scores = ~np.isnan(clip[..., 0]) * 0.7
    poses = read_keypoint_file(save_npz(path, keypoints=np.nan_to_num(clip, nan=9), scores=scores, fps=25, note=trap))
    assert poses.fps == 25
    assert_array_equal(poses.keypoints, clip)
    body = placed(clip, HOLISTIC75)[:, :33]
    save_npz(path, right_hand=clip[:, :21], pose=body, left_hand=clip[:, 21:42])
    assert_array_equal(points_of(path), same_points(clip, HOLISTIC75))
    with pytest.raises(InputError, match="2 clips, where one is needed: raw, smooth"):
        read_keypoint_file(save_npz(path, raw=clip, smooth=clip[:5]))
    assert len(KeypointFile(path).read("smooth")) == 5
    with pytest.raises(InputError, match=r"no array of numbers .* keypoints\.npy"):
        read_keypoint_file(save_npz(path, keypoints=trap))
    assert not (tmp_path / "ran").exists()


def test_a_zip_of_frames_reads_as_its_folder(clip, tmp_path):
    folder = save_openpose(tmp_path / "take" / "a", placed(clip, OPENPOSE67))
    zipped = shutil.move(shutil.make_archive(tmp_path / "a", "zip", folder.parent), tmp_path / "a.npz")
    with zipfile.ZipFile(zipped, "a") as archive:
        archive.writestr("__MACOSX/a/._clip_000000000000_keypoints.json", "x")
    assert_array_equal(points_of(zipped), same_points(clip, OPENPOSE67))


def test_openpose_follows_the_signer_and_never_an_onlooker(clip, tmp_path):
    signer = placed(clip, OPENPOSE67)
    aside = [3 * np.nanmax(clip), 0]
    listener = np.broadcast_to(signer[0] + aside, signer.shape)
    signer[10:13] = np.nan
    assert_array_equal(read_keypoint_file(save_openpose(tmp_path / "a", listener, signer)).keypoints, signer)
    with pytest.raises(InputError, match="either of two people may be the signer"):
        read_keypoint_file(save_openpose(tmp_path / "b", signer, signer + aside))


def test_openpose_zero_confidence_and_its_older_body(clip, tmp_path):
    points = placed(clip, OPENPOSE67)[0]
    person = openpose_person(points)
    person["pose_keypoints_2d"] = np.delete(with_values(points[:19], 0.5), 8, axis=0).ravel().tolist()
    person["hand_right_keypoints_2d"][2] = 0
    (tmp_path / "a_0_keypoints.json").write_text(json.dumps({"people": [person]}))
    points[46] = np.nan
    assert_array_equal(read_keypoint_file(tmp_path).keypoints[0], points)


def test_a_pickle_may_hold_flat_rows(clip, make_dataset, tmp_path):
    (tmp_path / "p.pkl").write_bytes(pickle.dumps({"a": {"keypoints": flat_rows(clip, HOLISTIC42)}}))
    store = make_dataset([{"id": "a", "gloss": "B"}], poses=tmp_path / "p.pkl").keypoints
    assert_array_equal(store.read("a").as_layout(ISHARAH86), same_points(clip, HOLISTIC42))


def test_an_array_with_the_expected_number_of_points_has_that_layout(clip):
    own = Layout("own", (Part("right_hand", tuple(map(str, range(543)))),))
    points = kaggle_points(clip)[1].astype(np.float32)
    assert [Poses(points).named(each).layout for each in (own, HOLISTIC, ISHARAH86)] == [own, HOLISTIC, KAGGLE543]


@pytest.mark.parametrize("name", ["v01_mediapipe", "v02_small"])
def test_real_faces_tell_kaggles_order_from_mediapipes(data, name):
    poses = read_keypoint_file(data / "formats" / "pose" / f"{name}.pose")
    for layout in (HOLISTIC, KAGGLE543):
        assert Poses(poses.as_layout(layout)).named().layout is layout


def test_hands_in_no_order_get_their_sides():
    hands = np.random.default_rng(0).uniform(0, 20, (9, 2, 21, 2)).astype(np.float32)
    hands[:, 1, :, 0] += 100  # the signer's left, on the picture's right
    hands[2, 0] = hands[6, 1] = hands[7] = np.nan
    shuffled = hands.copy()
    shuffled[::2] = hands[::2, ::-1]
    assert_array_equal(ISHARAH86.take_from(HANDS42, shuffled.reshape(9, 42, 2))[:, :42], hands.reshape(9, 42, 2))
    assert_array_equal(ISHARAH86.take_from(HANDS42, shuffled[6:7].reshape(1, 42, 2))[0, :21], hands[6, 0])


def test_import_converts_only_to_a_layout_that_was_chosen(clip, make_dataset, caplog):
    rows = [{"id": "a", "gloss": "B", "pose": placed(clip, HOLISTIC)}, {"id": "b", "gloss": "B", "pose": clip[:, :42]}]
    with pytest.raises(InputError, match=r"row 3: .*42 points a frame.*--layout"):
        make_dataset(rows)
    assert_array_equal(make_dataset(rows, layout="isharah86").keypoints.read("a").keypoints, clip)
    assert "1.npy lacks shoulders and arms" in caplog.text


def test_a_dataset_of_another_layout_is_scored_and_its_leaks_are_found(clip, rows, model, make_dataset):
    def dataset(name, points):
        row = {"id": "a", "gloss": " ".join(SENTENCE), "split": "test", "pose": flat_rows(points, HOLISTIC)}
        return make_dataset([row], name, fps=30)

    assert isharah.evaluate(model, dataset("fresh", clip)).wer == 0
    with pytest.raises(InputError, match="trained"):
        isharah.evaluate(model, dataset("copied", rows[0]["pose"]))


def test_only_a_loss_that_matters_gets_a_warning_and_only_one(clip, model, caplog):
    fresh = isharah.load_model(model.run.path)

    def read(poses):
        return next(fresh.predict_recordings([(None, poses)]))

    assert read(without(clip, "nose", "eye", "face", "hip")).glosses == SENTENCE
    assert not caplog.text
    assert read(without(clip, "shoulder", "face")) == read(without(clip, "body", "face"))
    assert read(without(clip, "elbow", "face")) == read(without(clip, "body", "face"))
    assert re.findall("lack (.*?),", caplog.text) == ["shoulders", "arms"]
    with pytest.raises(InputError, match=r"lacks points .* right_hand\.wrist"):
        read(without(clip, "hand"))


@pytest.mark.parametrize(
    "frames", [lambda clip: flat_rows(clip, HOLISTIC), lambda clip: clip[:, :42].reshape(-1, 2, 21, 2)]
)
def test_a_stream_and_an_array_take_other_forms(frames, clip, model, tmp_path):
    stream, expected = model.stream(30), model.predict(save_npy(tmp_path / "a.npy", frames(clip))).glosses
    sentences = [sentence for frame in frames(clip) for sentence in stream.push(frame)] + stream.close()
    assert [gloss for each in sentences for gloss in each.glosses] == model.predict(frames(clip)).glosses == expected
    with pytest.raises(InputError, match="earlier ones"):
        stream.push(clip[0])


@given(st.floats(0, 6.3), st.floats(0, 0.9), st.integers(0, 99))
def test_the_quick_check_passes_no_fault(clip, angle, dropped, seed):
    turned = (clip[:12] @ [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]).astype(np.float32)
    turned[np.random.default_rng(seed).random(turned.shape[:2]) < dropped] = np.nan
    if causes := [cause for cause, holds in faults(turned, ISHARAH86) if holds]:
        with pytest.raises(InputError, match=causes[0]):
            check_keypoints(turned, ISHARAH86)
    else:
        check_keypoints(turned, ISHARAH86)
