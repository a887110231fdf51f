"""Recognition from video, through the tracker. Name the parts to run.

isl       import, train and evaluate on isl-emergency's sentences, which are isolated signs joined by hard cuts
holistic  a run that knows Holistic's keypoints of phoenix-clips reads the same videos through our tracker;
          --holistic is the folder that `tracker.py --save` wrote
rates     that run reads a quarter of those videos, re-encoded at 30 and at 60 frames/s
long      peak memory while extracting a 30-minute 1080p recording
cores     extracting one recording of a minute on one core and on all, and how far the two results are apart
"""

import os
from fractions import Fraction
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import av
import numpy as np
from common import isharah, parser, report, workspace

from isharah.core.launch import own_cores
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.formats.table import format_csv, read_table


def decode(path: Path) -> list[av.VideoFrame]:
    with av.open(path) as container:
        return list(container.decode(video=0))


def encode(path: Path, frames: list[av.VideoFrame], fps: int, size: tuple[int, int] | None = None) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, {"crf": "16", "preset": "superfast", "bf": "0"})
        stream.codec_context.width, stream.codec_context.height = size or (frames[0].width, frames[0].height)
        for number, frame in enumerate(frames):
            frame.pts, frame.time_base, frame.pict_type = number, Fraction(1, fps), 0
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def isl_dataset(data: Path, work: Path) -> Path:
    source, folder, dataset = data / "isl-emergency", work / "isl-sentences", work / "isl"
    if not dataset.exists():
        folder.mkdir(exist_ok=True)
        rows = [("id", "signer", "split", "gloss", "video")]
        for row in read_table(source / "sentences.csv").rows.values():
            encode(
                folder / f"{row['id']}.mp4",
                [frame for part in row["parts"].split() for frame in decode(source / part)],
                5,
            )
            rows.append((row["id"], row["signer"], row["split"], row["gloss"], f"{row['id']}.mp4"))
        (folder / "clips.csv").write_text(format_csv(rows), encoding="utf-8")
        isharah("import", folder / "clips.csv", dataset)
    return dataset


def isl(options, work: Path) -> None:
    dataset = isl_dataset(options.data, work)
    extracted = isharah("extract", dataset, "--json")
    report(
        "isl extract", seconds=extracted.seconds, **{key: extracted.json[key] for key in ("frames", "kept", "hands")}
    )
    trained = isharah("train", dataset, work / "isl-run", "--json")
    score = isharah("evaluate", work / "isl-run", dataset, "--json").json
    report(
        "isl", seconds=trained.seconds, outcome=trained.json["outcome"], wer=score["wer"], interval=score["interval"]
    )


def holistic(options, work: Path) -> None:
    source, dataset, run = options.data / "phoenix-clips", work / "holistic", work / "holistic-run"
    labels = read_table(source / "clips.csv").rows.values()
    rows = [(row["id"], row["gloss"], options.holistic.resolve() / f"{row['id']}.npy") for row in labels]
    (work / "holistic.csv").write_text(format_csv([("id", "gloss", "pose"), *rows]), encoding="utf-8")
    isharah("import", work / "holistic.csv", dataset, "--layout", "isharah86", "--fps", 25, "--force")
    isharah("train", dataset, run)
    isharah("extract", source / "clips", "--out", work / "ours")
    for name, clips in (("theirs", dataset), ("ours", work / "ours")):
        isharah("predict", run, clips, "--out", work / f"{name}.csv", "--force")
    pairs = {"holistic_wer": ("holistic", "theirs"), "tracker_wer": ("holistic", "ours"), "between": ("theirs", "ours")}
    report(
        "holistic",
        **{
            key: isharah("score", work / f"{a}.csv", work / f"{b}.csv", "--json").json["wer"]
            for key, (a, b) in pairs.items()
        },
    )


def rates(options, work: Path) -> None:
    """Needs the run that `holistic` leaves."""
    for fps in (30, 60):
        (work / f"at{fps}").mkdir(exist_ok=True)
        for clip in sorted((options.data / "phoenix-clips/clips").iterdir())[::4]:
            frames = decode(clip)
            encode(
                work / f"at{fps}" / clip.name, [frames[at * 25 // fps] for at in range(len(frames) * fps // 25)], fps
            )
        isharah("predict", work / "holistic-run", work / f"at{fps}", "--out", work / f"at{fps}.csv", "--force")
    score = isharah("score", work / "at30.csv", work / "at60.csv", "--json").json
    report("rates", **{key: score[key] for key in ("clips", "words", "wer")})


def long(options, work: Path) -> None:
    """One real take, enlarged, with a four-second pause after it, over and over."""
    frames = decode(sorted((options.data / "msl4emergency/clips").iterdir())[0])
    encode(work / "take.mp4", frames + frames[-1:] * 120, 30, (1920, 1080))
    with av.open(work / "take.mp4") as take, av.open(work / "long.mp4", "w") as recording:
        stream = recording.add_stream_from_template(take.streams.video[0])
        packets = [(bytes(packet), packet.is_keyframe) for packet in take.demux() if packet.size]
        for number in range(30 * 60 * 30):
            content, is_keyframe = packets[number % len(packets)]
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, 30), is_keyframe
            packet.pts, packet.dts, packet.duration = number, number, 1
            recording.mux(packet)
    extracted = isharah("extract", work / "long.mp4", "--out", work / "long", "--json", "--force")
    report(
        "long",
        seconds=extracted.seconds,
        peak_gb=extracted.peak_gb,
        **{key: extracted.json[key] for key in ("frames", "hands")},
    )


def cores(options, work: Path) -> None:
    takes = (frame for clip in sorted((options.data / "msl4emergency/clips").iterdir()) for frame in decode(clip))
    encode(work / "minute.mp4", list(islice(takes, 60 * 30)), 30)
    seconds, points = {}, {}
    for name, count in (("one", 1), ("all", own_cores())):
        with patch.dict(os.environ, LOKY_MAX_CPU_COUNT=str(count)):
            seconds[name] = isharah("extract", work / "minute.mp4", "--out", work / name, "--force").seconds
        points[name] = read_keypoint_file(work / name / "minute.pose").keypoints
    report(
        "cores",
        **seconds,
        ratio=seconds["one"] / seconds["all"],
        found_by_one_only=float(np.mean(np.isnan(points["one"]) != np.isnan(points["all"]))),
        mean_pixels_apart=float(np.nanmean(np.linalg.norm(points["one"] - points["all"], axis=2))),
    )


def main() -> None:
    parts = {part.__name__: part for part in (isl, holistic, rates, long, cores)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    arguments.add_argument("--holistic", type=Path)
    options = arguments.parse_args()
    with workspace(options) as work:
        for name in options.parts:
            parts[name](options, work)


if __name__ == "__main__":
    main()
