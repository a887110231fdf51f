import os
import pickle
import tracemalloc
from collections import OrderedDict

import numpy as np
import pytest
from pose_format import Pose

from isharah import InputError
from isharah.core.layouts import HANDS42, HOLISTIC, ISHARAH86, LAYOUTS, OPENPOSE67
from isharah.core.records import Poses
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.formats.keypoint_pickle import KeypointPickle
from isharah.formats.layout_file import find_layout
from isharah.formats.pose import write_pose

CLIP = np.random.default_rng(0).uniform(1, 900, (40, 86, 2))


def test_isharah86_has_the_released_order():
    assert [len(layout) for layout in LAYOUTS.values()] == [86, 42, 543, 67, 75, 553, 133, 42, 543]
    assert [ISHARAH86.points[at] for at in (0, 21, 42, 60, 61, 72, 73, 77, 85)] == [
        *(("right_hand", "wrist"), ("left_hand", "wrist"), ("face", "0"), ("face", "405"), ("body", "nose")),
        *(("body", "left_shoulder"), ("body", "right_shoulder"), ("body", "right_wrist"), ("body", "right_hip")),
    ]


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_two_mirrors_cancel_and_one_swaps_the_hands(layout):
    mirror = np.array(layout.mirror)
    assert mirror[mirror].tolist() == list(range(len(layout)))
    assert mirror[layout.indices(layout.hands[0])].tolist() == layout.indices(layout.hands[1])


def test_layout_file_errors(tmp_path):
    (file := tmp_path / "own.toml").write_text('[[part]]\nname = "body"\npoints = ["a"]\nedges = [["a", "b"]]\n')
    with pytest.raises(InputError, match="pairs points that it lacks: b"):
        find_layout(str(file))
    with pytest.raises(InputError, match="Did you mean 'isharah86'"):
        find_layout("isharah68")


def test_zeros_become_missing_and_depth_is_dropped(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[[0, 0, 1], [0, 2, 1], [np.nan, 3, 1]]]))
    np.testing.assert_array_equal(
        read_keypoint_file(tmp_path / "a.npy").keypoints, [[[np.nan] * 2, [0, 2], [np.nan] * 2]]
    )


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((5, 172)), r"shape .* not \[5, 172\]"),
        (np.ones((0, 86, 2)), "no frames"),
        (np.array([[[1, 1]], [[np.inf, 1]]]), "frame 1 has infinite"),
        (np.full((1, 1, 2), 1e300), "infinite"),
        (np.array([[["a", "b"]]]), "must be numbers"),
        (np.array([{}], dtype=object), "not a .npy array of numbers"),
    ],
)
def test_bad_arrays(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=f"a.npy: .*{cause}"):
        read_keypoint_file(tmp_path / "a.npy")


@pytest.mark.parametrize("name", ["a.npy", "a.pose", "a.pkl"])
def test_a_file_cut_anywhere_is_refused(tmp_path, name):
    np.save(tmp_path / "a.npy", CLIP)
    write_pose(tmp_path / "a.pose", Poses(CLIP.astype("f4"), ISHARAH86, 30), 900, 900)
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": {"keypoints": CLIP}}))
    whole = (tmp_path / name).read_bytes()
    for size in (0, 3, 20, 100, 1500, len(whole) // 2, len(whole) - 1):
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"empty|truncated"):
            (KeypointPickle if name == "a.pkl" else read_keypoint_file)(tmp_path / name)


@pytest.mark.parametrize("fps", [29.97, None])
def test_pose_files_round_trip_and_open_in_pose_format(tmp_path, fps):
    keypoints = CLIP.astype("f4")
    keypoints[3, :21] = np.nan
    write_pose(tmp_path / "a.pose", Poses(keypoints, ISHARAH86, fps), 640, 480)
    theirs = Pose.read((tmp_path / "a.pose").read_bytes()).get_components(["RIGHT_HAND_LANDMARKS"])
    assert theirs.body.data.mask[3].all()
    np.testing.assert_array_equal(theirs.body.data[4, 0], keypoints[4, :21])
    ours = read_keypoint_file(tmp_path / "a.pose")
    np.testing.assert_array_equal(ours.as_layout(ISHARAH86), keypoints)
    assert ours.fps == pytest.approx(fps)


@pytest.mark.parametrize(
    ("name", "layout", "component", "part"),
    [
        ("v00_openpose", OPENPOSE67, "hand_right_keypoints_2d", "right_hand"),
        ("v01_mediapipe", HANDS42, "RIGHT_HAND_LANDMARKS", "hand_1"),
        ("v02_small", HOLISTIC, "POSE_LANDMARKS", "body"),
    ],
)
def test_real_pose_files(data, name, layout, component, part):
    path = data / "formats" / "pose" / f"{name}.pose"
    expected = Pose.read(path.read_bytes()).get_components([component]).body.data[:, 0, :, :2].filled(np.nan)
    assert np.isfinite(expected).any()
    np.testing.assert_array_equal(read_keypoint_file(path).as_layout(layout)[:, layout.indices(part)], expected)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_pickles_read_as_pickle_reads_them(tmp_path, protocol):
    frozen = CLIP.copy()
    frozen.flags.writeable = False
    clips = {
        "plain": CLIP,
        "again": CLIP,
        "fortran": np.asfortranarray(CLIP),
        "strided": CLIP[::3],
        "big-endian": CLIP.astype(">f4"),
        "frozen": frozen,
        "small": CLIP[:1, :2],
        "frames": list(CLIP),
        "lists": CLIP[:2].tolist(),
        7: CLIP + 7,
        np.int64(8): CLIP + 8,
    }
    content = OrderedDict((key, {"keypoints": value, "label": "ب" * 2000}) for key, value in clips.items())
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"none": {"keypoints": np.zeros(0)}} | content, protocol))
    ours = KeypointPickle(tmp_path / "a.pkl")
    assert ours.read("none") is None
    for key, value in clips.items():
        np.testing.assert_array_equal(ours.read(str(key)).keypoints, np.asarray(value, "f4"))


def test_a_pickle_that_names_a_function_is_refused_unrun(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": {"keypoints": MakesFolder()}}))
    with pytest.raises(InputError, match=r"names \w+\.mkdir"):
        KeypointPickle(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


def test_a_pickle_is_not_held_in_memory(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({at: {"keypoints": CLIP + at} for at in range(300)}))
    tracemalloc.start()
    ours = KeypointPickle(tmp_path / "a.pkl")
    assert all(ours.read(key).keypoints.shape == CLIP.shape for key in ours.ids)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / "a.pkl").stat().st_size / 10
