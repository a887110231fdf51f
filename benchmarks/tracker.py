"""The tracker against MediaPipe Holistic 0.10.21: speed, and how well their hands agree.

    python3.11 -m venv PEER && PEER/bin/pip install mediapipe==0.10.21
    python benchmarks/tracker.py CLIPS --peer PEER/bin/python [--every 5] [--height 1080] [--save FOLDER]

The two take turns, clip by clip, each in its own process. Times are CPU seconds of all threads, with
decoding and without loading the networks. `--save` keeps Holistic's keypoints as isharah86 files ID.npy
(pixels, zeros where missing). `--saved` compares with such files in place of running the peer.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

LIPS = [0, 17, 37, 39, 40, 61, 84, 91, 146, 181, 185, 267, 269, 270, 291, 314, 321, 375, 405]
SHOULDERS = 72, 73


def serve_holistic() -> None:
    """Runs in the peer's environment: takes a [video, out] a line, answers with the CPU seconds."""
    from mediapipe.python.solutions.holistic import Holistic

    cv2.setNumThreads(1)
    for line in sys.stdin:
        video, out = json.loads(line)
        with Holistic(model_complexity=1) as holistic:
            holistic.process(np.zeros((64, 64, 3), np.uint8))  # waits for the networks to load
            started, frames = time.process_time(), []
            capture = cv2.VideoCapture(video, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
            while (pixels := capture.read()[1]) is not None:
                found = holistic.process(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))
                parts = [
                    (found.right_hand_landmarks, range(21)),
                    (found.left_hand_landmarks, range(21)),
                    (found.face_landmarks, LIPS),
                    (found.pose_landmarks, range(25)),
                ]
                points = [
                    (part.landmark[at].x, part.landmark[at].y) if part else (0, 0)
                    for part, indices in parts
                    for at in indices
                ]
                frames.append(np.array(points) * pixels.shape[1::-1])
            seconds = time.process_time() - started
        np.save(out, np.array(frames, np.float32))
        print(seconds, flush=True)


def enlarge(clip: Path, height: int, out: Path) -> Path:
    """The clip as H.264 of this height, at a phone's bit rate (16 Mbit/s for 1080p)."""
    import av

    with av.open(clip) as source, av.open(out, "w") as target:
        original = source.streams.video[0]
        track = target.add_stream("libx264", original.average_rate, {"preset": "superfast", "bf": "0"})
        track.codec_context.width, track.codec_context.height = (
            round(original.codec_context.width * height / original.codec_context.height / 2) * 2,
            height,
        )
        track.codec_context.bit_rate, track.codec_context.thread_count = round(16e6 * (height / 1080) ** 1.6), 1
        for frame in source.decode(original):
            target.mux(track.encode(frame.reformat(track.codec_context.width, height, interpolation="BICUBIC")))
        target.mux(track.encode())
    return out


def agreement(ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    """Both are [frames, 86, 2] with NaN. Distances are percentages of Holistic's shoulder width."""
    shoulders = np.linalg.norm(theirs[:, SHOULDERS[0]] - theirs[:, SHOULDERS[1]], axis=-1)
    distance = 100 * np.linalg.norm(ours - theirs, axis=-1) / shoulders[:, None]
    our_hands, their_hands = (~np.isnan(points[:, [0, 21], 0]) for points in (ours, theirs))
    return {
        "holistic_hands": int(their_hands.sum()),
        "missed_percent": float(100 * (their_hands & ~our_hands).sum() / their_hands.sum()),
        "extra_percent": float(100 * (our_hands & ~their_hands).sum() / their_hands.sum()),
        "hand_median": float(np.nanmedian(distance[:, :42])),
        "hand_95th_percentile": float(np.nanpercentile(distance[:, :42], 95)),
        "lips_median": float(np.nanmedian(distance[:, 42:61])),
        "body_median": float(np.nanmedian(distance[:, 61:])),
    }


def compare(options: argparse.Namespace, scratch: Path) -> dict[str, float]:
    from isharah.core.records import Video
    from isharah.media.tracker import Tracker
    from isharah.media.video import VIDEO_SUFFIXES

    clips = sorted(path for path in options.clips.rglob("*") if path.suffix.lower() in VIDEO_SUFFIXES)
    clips = clips[:: options.every]
    folder = options.saved or options.save or scratch
    folder.mkdir(parents=True, exist_ok=True)
    peer = options.peer and subprocess.Popen(
        [options.peer, __file__, "--serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    tracker = Tracker()
    ours, theirs, our_seconds, their_seconds = [], [], 0.0, 0.0
    for clip in clips:
        video = enlarge(clip, options.height, scratch / f"{clip.stem}.mp4") if options.height else clip
        saved = folder / f"{clip.stem}.npy"
        if peer:
            print(json.dumps([str(video), str(saved)]), file=peer.stdin, flush=True)
            their_seconds += float(peer.stdout.readline())
        started = time.process_time()
        ours.append(tracker.track(Video(str(video))).keypoints)
        our_seconds += time.process_time() - started
        points = np.load(saved)
        theirs.append(np.where(points.any(axis=-1, keepdims=True), points, np.nan))

    frames = sum(map(len, ours))
    result = {"clips": len(clips), "frames": frames, "frames_per_cpu_second": frames / our_seconds}
    if peer:
        peer.communicate()
        result["holistic_frames_per_cpu_second"] = frames / their_seconds
        result["speedup"] = their_seconds / our_seconds
    return result | agreement(np.concatenate(ours), np.concatenate(theirs))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path, help="a folder of videos at a constant frame rate")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--peer", help="the Python that has mediapipe")
    source.add_argument("--saved", type=Path, help="a folder written by --save")
    parser.add_argument("--save", type=Path, help="where to keep Holistic's keypoints")
    parser.add_argument("--every", type=int, default=1, help="use every Nth clip")
    parser.add_argument("--height", type=int, help="enlarge the clips to this height first")
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(compare(parser.parse_args(), Path(scratch)), indent=1))


if __name__ == "__main__":
    serve_holistic() if sys.argv[1:] == ["--serve"] else main()
