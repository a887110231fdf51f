import csv
import json
import logging
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
import pytest
from hypothesis import settings

import isharah
from isharah.cli import main
from isharah.core.log import log
from isharah.datasets.synthetic import SyntheticSigners

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime starts reporting as it is imported
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"  # each core already has a worker

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

GLOSSES = ["انا", "هو", "بيت", "ذهاب", "B", "سوال"]


@pytest.fixture(scope="session")
def data():
    """The folder of real signing, labels and system outputs."""
    if not os.environ.get("ISHARAH_DATA"):
        pytest.skip("needs real data: set ISHARAH_DATA to its folder")
    return Path(os.environ["ISHARAH_DATA"]).resolve()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 1), self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""

    def run(*args):
        capsys.readouterr()
        try:
            with pytest.raises(SystemExit) as stopped:
                main([str(arg) for arg in args])
        finally:
            log.handlers, log.propagate = [], True
            log.setLevel(logging.NOTSET)
        return Outcome(stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def write_table():
    """Writes rows as CSV. An array under 'pose' is saved beside it."""

    def write(folder, rows, name="clips.csv"):
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list({column: None for row in rows for column in row}))
            writer.writeheader()
            for at, row in enumerate(rows):
                if isinstance(row.get("pose"), np.ndarray):
                    np.save(folder / f"{at}.npy", row["pose"])
                    row = {**row, "pose": f"{at}.npy"}
                writer.writerow(row)
        return folder / name

    return write


@pytest.fixture
def make_dataset(tmp_path, write_table):
    def make(rows, name="dataset", **options):
        return isharah.import_dataset(write_table(tmp_path / f"{name}-source", rows), tmp_path / name, **options)

    return make


@pytest.fixture(scope="session")
def signers():
    return SyntheticSigners([*GLOSSES, "جديد"], frames_per_sign=14)


@pytest.fixture(scope="session")
def rows(signers):
    """Synthetic clips of 2 to 4 glosses, some repeated: six signers to train, one for dev and one for test."""
    rng = np.random.default_rng(0)
    made = []
    for signer, split in enumerate(["train"] * 6 + ["dev", "test"]):
        for take in range(24):
            glosses = rng.choice(GLOSSES, rng.integers(2, 5)).tolist()
            pose = signers.perform(glosses, f"s{signer}", take)
            made.append(
                {
                    "id": f"s{signer}_{take}",
                    "signer": f"s{signer}",
                    "split": split,
                    "gloss": " ".join(glosses),
                    "pose": pose,
                }
            )
    return made


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, write_table, rows):
    folder = tmp_path_factory.mktemp("synthetic")
    return isharah.import_dataset(write_table(folder / "source", rows), folder / "dataset", fps=30)


@pytest.fixture(scope="session")
def model(tmp_path_factory, dataset):
    return isharah.train(
        dataset, tmp_path_factory.mktemp("runs") / "run", epochs=25, settings={"width": 64, "depth": 3}
    )


# With its macroblock tree, x264 gives other bytes for the same frames from one run to the next.
SETTINGS = {"libx264": {"preset": "veryfast", "crf": "12", "g": "12", "mbtree": "0"}}
SETTINGS |= {codec: {"qmax": "4"} for codec in ("mpeg4", "mpeg2video", "wmv2")}


@pytest.fixture(scope="session")
def encode():
    """Writes RGB frames with PyAV alone. `prepare` may change the stream or add others."""

    def encode(path, frames, *, fps=25, times=None, codec="libx264", options=None, mux=None, prepare=None):
        with av.open(path, "w", options=mux or {}) as container:
            stream = container.add_stream(codec, fps, SETTINGS.get(codec, {}) | (options or {}))
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
            stream.codec_context.thread_count = 1
            tick = stream.codec_context.time_base = Fraction(1, 1000) if times else 1 / Fraction(fps)
            if prepare:
                prepare(container, stream)
            for number, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base = round(times[number] * 1000) if times else number, tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return encode


# Runs a command, optionally with one process interrupted at a step, and saves each process's last weights.
LAUNCHED = """
import os, signal, sys
from isharah.cli import main
from isharah.runs.folder import write_tensors
from isharah.training.trainer import Trainer

real_step = Trainer.step

def step(self, batches):
    if (os.environ["RANK"], str(self.state.step)) == ("1", os.environ["STOP_AT"]):
        signal.raise_signal(signal.SIGINT)
    loss = real_step(self, batches)
    write_tensors(self.run.path.with_suffix("." + os.environ["RANK"]), self.model.network.state_dict())
    return loss

Trainer.step = step
main()
"""


@pytest.fixture
def launch(tmp_path):
    """Runs a command as two CPU processes."""
    (tmp_path / "script.py").write_text(LAUNCHED)

    def run(*args, stop_at=None):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
        local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        environment = {**os.environ, "STOP_AT": str(stop_at), "CUDA_VISIBLE_DEVICES": ""}
        environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
        command = [*torchrun, *local, tmp_path / "script.py", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)

    return run
