"""`serve` and `export`. Name the parts to run.

load     16 clients post synthetic keypoints of Isharah's shape to a `pose` model of Isharah-2000's size
camera   Chromium's fake camera plays real videos to the live page, at 30 frames/s
onnx     greedy glosses from an exported run against torch's: --run RUN --dataset DATASET [--protocol P] [--clips N]

The clients and the browser share the machine's cores with the server.
"""

import http.client
import io
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
import psutil
from common import isharah, parser, report, workspace
from from_video import decode

# Counts frames and notes, for each answer, when it came and when the frame that it answers was sent.
WATCH = """
window.answers = [];
const sent = [], send = WebSocket.prototype.send;
WebSocket.prototype.send = function (frame) {
  if (!sent.length && !answers.length) this.addEventListener("message", ({ data }) =>
    answers.push([performance.now(), sent.shift(), JSON.parse(data).sentences.length]));
  sent.push(performance.now());
  send.call(this, frame);
};
"""


def camera_file(videos: list[Path], folder: Path, empty_seconds: float = 2.5) -> Path:
    """Each video, and after each an empty room."""
    with av.open(folder / "camera.y4m", "w") as container:
        stream = container.add_stream("rawvideo", 30)
        stream.codec_context.width, stream.codec_context.height, stream.codec_context.pix_fmt = 640, 480, "yuv420p"
        grey = [av.VideoFrame.from_ndarray(np.full((480, 640, 3), 90, np.uint8), "rgb24")] * round(30 * empty_seconds)
        for number, frame in enumerate(frame for video in videos for frame in decode(video) + grey):
            frame = frame.reformat(640, 480, "yuv420p")
            frame.pts, frame.time_base = number, stream.codec_context.time_base or frame.time_base
            container.mux(stream.encode(frame))
    return folder / "camera.y4m"


@contextmanager
def open_page(address: str, camera: Path, **context):
    from playwright.sync_api import sync_playwright

    fake = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*fake, f"--use-file-for-fake-video-capture={camera}"]
        )
        page, errors = browser.new_page(**context), []
        page.set_default_timeout(90_000)
        page.on("pageerror", errors.append)
        page.add_init_script(WATCH)
        page.goto(address)
        yield page
        assert not errors, errors


@contextmanager
def served(run: Path):
    with subprocess.Popen(
        [sys.executable, "-m", "isharah", "serve", run, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process.stdout.readline().strip(), psutil.Process(process.pid)
        finally:
            process.terminate()


def load(options, work: Path) -> None:
    from isharah.datasets.synthetic import SyntheticSigners
    from isharah.formats.table import format_csv, read_table
    from isharah.models.registry import ISHARAH_2000, PRESETS

    labels = [row["gloss"].split() for row in read_table(options.data / "isharah-1000/SI/train.txt").rows.values()][
        :1000
    ]
    signers, size = (
        SyntheticSigners(gloss for label in labels for gloss in label),
        PRESETS["pose"].settings(ISHARAH_2000),
    )
    if not (
        run := work / "runs/load"
    ).exists():  # briefly, so that decoding and timing meet a model that writes glosses
        (work / "load").mkdir(exist_ok=True)
        for at, label in enumerate(labels[:200]):
            np.save(work / f"load/{at}.npy", signers.perform(label, "s0"))
        rows = [(at, " ".join(label), f"{at}.npy") for at, label in enumerate(labels)]
        (work / "load/clips.csv").write_text(format_csv([("id", "gloss", "pose"), *rows[:200]]), encoding="utf-8")
        isharah("import", work / "load/clips.csv", work / "load/dataset", "--fps", 30, "--force")
        shape = [
            word for key in (*size.ARCHITECTURE, "frame_step") for word in ("--set", f"{key}={getattr(size, key)}")
        ]
        isharah("train", work / "load/dataset", run, "--epochs", 12, *shape)
    bodies, frames = [], []
    for at, label in enumerate(label for label in labels[:200] if len(label) in (4, 5, 6)):
        np.save(file := io.BytesIO(), clip := signers.perform(label, "s0", at + 1))
        bodies.append(
            b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.npy"\r\n\r\n%b\r\n--b--\r\n'
            % file.getvalue()
        )
        frames.append(len(clip))
    with served(run) as (address, process):

        def client(requests: range) -> list[tuple[int, float, int]]:
            connection, results = http.client.HTTPConnection(address.split("/")[2]), []
            for at in requests:
                started = time.perf_counter()
                connection.request(
                    "POST", "/predict", bodies[at % len(bodies)], {"content-type": "multipart/form-data; boundary=b"}
                )
                response = connection.getresponse()
                results.append((response.status, response.read().count(b'"gloss"'), time.perf_counter() - started))
            return results

        results, memory, started = [], [], time.perf_counter()
        with ThreadPoolExecutor(16) as pool:
            for _ in range(10):
                results += [
                    each
                    for own in pool.map(client, (range(at, options.requests // 10, 16) for at in range(16)))
                    for each in own
                ]
                memory.append(round(process.memory_info().rss / 1e6))
        statuses, glosses, seconds = zip(*results, strict=True)
        report(
            "load",
            a_second=len(results) / (time.perf_counter() - started),
            statuses=Counter(statuses),
            mean_frames=float(np.mean(frames)),
            mean_glosses=float(np.mean(glosses)),
            p95_ms=float(np.quantile(seconds, 0.95) * 1000),
            megabytes=memory,
        )


def camera(options, work: Path) -> None:
    source = options.data / "msl4emergency"
    if not (dataset := work / "msl").exists():
        isharah("import", source / "clips.csv", dataset)
    isharah("train", dataset, work / "runs/msl", "--epochs", 100)
    file = camera_file(sorted((source / "clips").iterdir())[:8], work, empty_seconds=1)
    with served(work / "runs/msl") as (address, _), open_page(address, file) as page:
        page.get_by_role("button", name="Start the camera").click()
        page.wait_for_timeout(45_000)
        came, sent, sentences = np.array(page.evaluate("answers")[30:]).T
    delays = (came - sent)[sentences > 0]
    report(
        "camera",
        frames_a_second=len(came) / float(np.ptp(came)) * 1000,
        sentences=len(delays),
        median_ms=float(np.median(delays)),
        worst_ms=float(delays.max()),
    )


def onnx(options, work: Path) -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import cv2
    import onnxruntime

    from isharah import load_dataset, load_model
    from isharah.ctc.search import greedy_search
    from isharah.inference.stores import filled_store

    exported = isharah("export", options.run, work / "model.onnx", "--force")
    model, session, dataset = (
        load_model(options.run),
        onnxruntime.InferenceSession(work / "model.onnx"),
        load_dataset(options.dataset),
    )
    samples = dataset.split("test", options.protocol)[: options.clips]
    store, same, apart = filled_store(dataset, samples, model.task, model.settings), 0, 0.0
    for reading in model.forward.run_once((each.id, store.read(each.id)) for each in samples):
        clip = reading.clip
        frames = (
            clip.keypoints
            if store.layout
            else np.stack([cv2.imdecode(np.frombuffer(each, "u1"), cv2.IMREAD_COLOR_RGB) for each in clip.frames])
        )
        theirs, ours = session.run(None, {"clip": frames})[0], reading.log_probs
        same += greedy_search(theirs)[0] == greedy_search(ours)[0]
        apart = max(apart, np.abs(theirs - ours).max())
    report(
        "onnx",
        model=model.run.info.recipe.model,
        clips=len(samples),
        same=same,
        apart=f"{apart:.0e}",
        export_seconds=exported.seconds,
    )


def main() -> None:
    parts = {part.__name__: part for part in (load, camera, onnx)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    arguments.add_argument("--requests", type=int, default=20_000)
    arguments.add_argument("--clips", type=int)
    for name in ("--run", "--dataset", "--protocol"):
        arguments.add_argument(name)
    options = arguments.parse_args()
    with workspace(options) as work:
        for name in options.parts:
            parts[name](options, work)


if __name__ == "__main__":
    main()
