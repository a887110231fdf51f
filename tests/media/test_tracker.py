import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import cv2
import joblib
import numpy as np
import pytest

from isharah.core.layouts import ISHARAH86
from isharah.core.records import Video
from isharah.media.tracker import Tracker, runtime
from isharah.media.tracker import pool as tracking
from isharah.media.tracker.runtime import Network
from isharah.media.tracker.weights import fetch_weights
from isharah.media.tracks import evenly_spaced
from isharah.media.video import read_frames

RIGHT, LEFT, LIPS, NOSE, LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_WRIST, RIGHT_WRIST = (
    0,
    21,
    42,
    61,
    72,
    73,
    76,
    77,
)


@pytest.fixture(scope="module")
def tracker():
    return Tracker()


@pytest.fixture(scope="module", params=["f32", "bf16"])
def each_tracker(request, tracker):
    """In each precision, for the decisions that rounding could tip."""
    if request.param == runtime.PRECISION:
        return tracker
    if request.param == "bf16":
        pytest.skip("needs a processor with bfloat16")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "PRECISION", request.param)
        return Tracker()


def frames_of(path, first=0, stop=None):
    return np.array([frame.pixels for frame in read_frames(Video(str(path)))][first:stop])


@pytest.fixture(scope="module")
def signing(data):
    """Half a second of a man raising his right hand to his temple while the left rests: [16, 480, 400, 3]."""
    return frames_of(data / "msl4emergency/clips/idx20-159.mp4", 14, 30)[:, :, 250:650]


@pytest.fixture(scope="module")
def points(tracker, signing):
    return step_through(tracker, signing)


def step_through(tracker, frames, fps=30):
    tracker.reset()
    return np.array([tracker.step(np.ascontiguousarray(f), n / fps) for n, f in enumerate(frames)])


def found(points, index):
    return ~np.isnan(points[:, index, 0])


def apart(a, b):
    """The median distance in pixels, of points that both have. The man's shoulders are 170 apart."""
    return np.nanmedian(np.linalg.norm(a - b, axis=-1))


def test_right_is_the_signers_right(points):
    last = points[-1]
    assert last[RIGHT_SHOULDER, 0] < last[NOSE, 0] < last[LEFT_SHOULDER, 0]
    assert last[RIGHT, 1] < last[RIGHT_SHOULDER, 1] < 350 < last[LEFT, 1]
    assert apart(points[:, [RIGHT, LEFT]], points[:, [RIGHT_WRIST, LEFT_WRIST]]) < 15
    assert found(points, RIGHT).mean() > 0.7 and found(points, LIPS).all()
    assert apart(points[:, LIPS : LIPS + 19].mean(axis=1), points[:, 70:72].mean(axis=1)) < 10


def test_a_mirror_swaps_the_sides(tracker, signing, points):
    mirrored = step_through(tracker, signing[:, :, ::-1])[:, ISHARAH86.mirror] * (-1, 1) + (400, 0)
    for part in ("right_hand", "left_hand", "body"):
        assert apart(mirrored[:, ISHARAH86.indices(part)], points[:, ISHARAH86.indices(part)]) < 8


def test_track_is_in_full_size_upright_pixels_whatever_came_before(tracker, signing, points, encode, tmp_path):
    stored = [np.rot90(cv2.resize(frame, (1200, 1440)), -1) for frame in signing[:6]]
    path = encode(tmp_path / "a.mp4", stored, fps=30, prepare=lambda _, s: s.set_display_rotation(90))
    track = tracker.track(Video(str(path)))
    assert (track.fps, track.width, track.height) == (30, 1200, 1440)
    assert track.keypoints.shape == (6, 86, 2) and track.keypoints.dtype == np.float32
    assert apart(track.keypoints / 3, points[:6]) < 3
    step_through(tracker, signing[-2:, :, ::-1])
    np.testing.assert_array_equal(tracker.track(Video(str(path))).keypoints, track.keypoints)


def test_60_frames_a_second_give_the_trajectories_of_30(tracker, data, encode, tmp_path):
    frames = frames_of(data / "msl4emergency/clips/idx20-159.mp4", 10, 42)[:, :, 250:650]
    fast = tracker.track(Video(str(encode(tmp_path / "60.mp4", frames, fps=60)))).keypoints[::2]
    slow = tracker.track(Video(str(encode(tmp_path / "30.mp4", frames[::2], fps=30)))).keypoints
    assert (ISHARAH86.hands_found(fast) == ISHARAH86.hands_found(slow)).mean() > 0.85
    assert apart(fast[:, :42], slow[:, :42]) < 3 and apart(fast[:, 42:], slow[:, 42:]) < 3


def test_uneven_frames_are_placed_by_time():
    times = np.array([0, 0.1, 0.15, 0.2, 0.4, 0.5, 1.0, 1.1])
    keypoints = np.float32(times)[:, None, None].repeat(2, axis=2)
    keypoints[-1] = np.nan
    expected = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.5, 0.5, 0.5, 0.5, 1.0, np.nan]  # a stall shows its first frame
    np.testing.assert_allclose(evenly_spaced(keypoints, times, 10)[:, 0, 0], expected, atol=1e-6)


def test_nobody_gives_missing_points(tracker, data, signing):
    skyline = tracker.track(Video(str(data / "phone-video/sample_android_slow_motion.mp4")))
    assert skyline.keypoints.shape == (16, 86, 2) and np.isnan(skyline.keypoints).all()
    left = step_through(tracker, [*signing[-3:], *np.zeros_like(signing[:3])])
    assert np.isfinite(left[2]).all() and np.isnan(left[3:]).all()


def test_a_covered_hand_is_recovered(each_tracker, signing):
    tracker, points = each_tracker, step_through(each_tracker, signing)
    frames = signing.copy()
    frames[9:12, :330, :150] = signing[0, 0, 0]
    covered = step_through(tracker, frames)
    assert not found(covered, RIGHT)[9:12].any() and found(covered, RIGHT)[14:].all()  # within 0.1 s
    assert apart(covered[14:, :21], points[14:, :21]) < 4


def test_clasped_hands_are_never_one_hand_twice(tracker, data):
    clasped = step_through(tracker, frames_of(data / "msl4emergency/clips/idx20-159.mp4", 0, 10))
    assert ISHARAH86.hands_found(clasped).any(axis=1).all()
    assert not (np.linalg.norm(clasped[:, :21] - clasped[:, 21:42], axis=-1).mean(axis=1) < 10).any()


def test_no_body_is_drawn_where_the_signer_has_gone(each_tracker, data, signing):
    other = frames_of(sorted((data / "phoenix-clips/clips").iterdir())[0], 10, 11)[0]
    frames = np.concatenate([signing[-8:-5], np.zeros_like(signing[:3])], axis=2)
    frames[:, :, 400:] = cv2.resize(other, (400, 480))
    frames[2, :, :400] = 0
    for seed in range(6):  # a camera's noise tips the body network as rounding does
        noisy = (frames + np.random.default_rng(seed).integers(-2, 3, frames.shape)).clip(0, 255).astype(np.uint8)
        assert found(step_through(each_tracker, noisy, fps=5), NOSE).tolist() == [True, True, False]


def test_a_newcomer_is_not_followed_even_while_the_signer_is_away(each_tracker, data, signing):
    tracker = each_tracker
    other = frames_of(sorted((data / "phoenix-clips/clips").iterdir())[0], 10, 11)[0]
    frames = np.concatenate([signing[-12:], np.zeros_like(signing[-12:])], axis=2)
    frames[2:, :, 400:] = cv2.resize(other, (400, 480))
    frames[7:10, :, :400] = 0
    assert step_through(tracker, frames[8:9])[0, NOSE, 0] > 400  # alone, she is found
    both = step_through(tracker, frames, fps=5)
    assert found(both, NOSE).tolist() == [True] * 7 + [False] * 3 + [True] * 2
    assert np.nanmax(both[..., 0]) < 400


@pytest.fixture
def on_three_cores(monkeypatch):
    monkeypatch.setattr(tracking, "own_cores", lambda: 3)
    monkeypatch.setattr(tracking, "_SHORTEST_SEGMENT", 0.4)
    monkeypatch.setattr(tracking, "_OVERLAP", 0.3)
    return lambda video: dict(tracking.track_videos({"alone": video}))["alone"].keypoints


def test_segments_of_a_lone_video_join_into_its_track(tracker, data, on_three_cores):
    video = Video(str(data / "msl4emergency/clips/idx20-159.mp4"), start=0.21, end=1.7)
    whole, shared = tracker.track(video).keypoints, on_three_cores(video)
    assert shared.shape == whole.shape and not np.array_equal(shared, whole, equal_nan=True)
    assert (np.isnan(shared) == np.isnan(whole)).mean() > 0.95
    hand = np.s_[-16:, RIGHT:LEFT]
    assert apart(shared[hand], whole[hand]) < min(2, apart(shared[hand], np.roll(whole, 1, 0)[hand]))


def test_a_segment_never_takes_over_on_a_newcomer(
    each_tracker, data, signing, encode, on_three_cores, tmp_path, monkeypatch
):
    tracker = each_tracker
    monkeypatch.setattr(tracking, "_borrowed", lambda _: nullcontext(tracker))
    other = frames_of(sorted((data / "phoenix-clips/clips").iterdir())[0], 10, 11)[0]
    frames = np.concatenate([signing[-12:], np.zeros_like(signing[-12:])], axis=2)
    frames[1:, :, 400:] = cv2.resize(other, (400, 480))
    frames[6:10, :, :400] = 0
    video = Video(str(encode(tmp_path / "two.mp4", frames, fps=5)))
    assert tracker.track(Video(video.path, start=1.2)).keypoints[0, NOSE, 0] > 400  # as the last segment starts
    with joblib.parallel_config("sequential"):  # other processes would choose their own precision
        assert np.nanmax(on_three_cores(video)[..., 0]) < 400


def test_threads_do_not_share_a_tracker(tracker, data):
    videos = [Video(str(data / f"msl4emergency/clips/idx20-{number}.mp4"), end=0.4) for number in (159, 175)]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda video: dict(tracking.track_videos({"alone": video}))["alone"], videos))
    for video, poses in zip(videos, together, strict=True):
        np.testing.assert_array_equal(poses.keypoints, tracker.track(video).keypoints)


def test_a_veiled_signer_has_a_body_and_hands(tracker, signing, points):
    frames = signing[-3:].copy()
    x, y = points[-1, [63, 66]].mean(axis=0).astype(int).tolist()
    for frame in frames:
        eyes = frame[y - 8 : y + 8, x - 28 : x + 28].copy()
        cv2.ellipse(frame, (x, y + 14), (46, 80), 0, 0, 360, (15, 15, 15), -1)
        frame[y - 8 : y + 8, x - 28 : x + 28] = eyes
    veiled = step_through(tracker, frames)
    assert not found(veiled, LIPS).any() and found(veiled, NOSE).all() and found(veiled, LEFT).all()


def test_hands_without_a_body_across_a_hard_cut(tracker, data):
    two, one = (frames_of(data / f"isl-emergency/clips/{sign}_001_01.mp4", 0, 5) for sign in ("accident", "pain"))
    alone = step_through(tracker, one, fps=5)
    joined = step_through(tracker, [*two, *one], fps=5)
    assert np.isnan(joined[:, LIPS:]).all()
    assert ISHARAH86.hands_found(joined).sum(axis=1).tolist() == [2] * 5 + [1] * 5
    assert (joined[:5, RIGHT, 0] < joined[:5, LEFT, 0]).all()
    assert apart(joined[6:], alone[1:]) < 5


def test_pruning_leaves_the_hand_networks_answer_alone():
    picture = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    path = fetch_weights() / "hand_landmark_full.tflite"
    whole, pruned = (Network(path, "Identity", prune=prune)(picture)[0].copy() for prune in (False, True))
    np.testing.assert_allclose(pruned, whole, atol=2)  # pixels of 224: one step of bfloat16 is 1


def test_nothing_is_reported_or_written(tmp_path, encode, numbered):
    script = """
import os, sys

def stop_at_once(event, arguments):
    reaches_out = event.startswith(("socket.", "urllib.", "subprocess.", "os.fork", "os.posix_spawn"))
    if reaches_out or (event == "import" and "telemetry" in arguments[0]):
        print(event, arguments[0], flush=True)
        os._exit(1)

sys.addaudithook(stop_at_once)
from isharah.core.records import Video
from isharah.media.tracker import Tracker
print(len(Tracker().track(Video(sys.argv[1])).keypoints), "torch" in sys.modules)
"""
    home = tmp_path / "home"
    home.mkdir()
    # OpenVINO's telemetry keeps quiet by itself where CI is set, so the environment is built from nothing.
    environment = {"HOME": str(home), "TMPDIR": str(home), "ISHARAH_TRACKER_WEIGHTS": str(fetch_weights())}
    environment |= {name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ}
    command = [sys.executable, "-c", script, encode(tmp_path / "a.mp4", numbered[:3])]
    done = subprocess.run(command, env=environment, cwd=home, capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("3 False\n", 0), done.stderr
    assert not list(home.iterdir())


def test_ctrl_c_still_works_after_trackers_are_gone():
    script = (
        "import gc, signal; from isharah.media.tracker import Tracker\n"
        "first, second = Tracker(), Tracker(); del first; gc.collect(); del second; gc.collect()\n"
        "import ctypes; stack = (ctypes.c_void_p * 3)(); ctypes.CDLL(None).sigaltstack(None, stack)\n"
        "if stack[0]: ctypes.string_at(stack[0], stack[2])  # the stack that handlers run on must still be there\n"
        "signal.signal(signal.SIGINT, lambda *_: print('handled')); signal.raise_signal(signal.SIGINT)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "handled\n"


def test_the_tracker_is_defined_where_it_is_imported_from_and_loads_no_pool():
    script = "import sys; from isharah.media.tracker import Tracker; print(Tracker.__module__, *sys.modules)"
    home, *loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert home == "isharah.media.tracker"
    assert not {"isharah.media.tracker.pool", "joblib", "torch"} & set(loaded)
