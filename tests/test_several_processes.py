"""Two CPU processes under torchrun."""

import json
import os
import subprocess
import sys

import pytest

import isharah

# Runs a command, optionally with one process interrupted at a step, and saves each process's last weights.
SCRIPT = """
import os, signal, sys
from isharah.cli import main
from isharah.inference.run import write_tensors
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
    (tmp_path / "script.py").write_text(SCRIPT)

    def run(*args, stop_at=None):
        torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
        local = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        environment = {**os.environ, "STOP_AT": str(stop_at), "CUDA_VISIBLE_DEVICES": ""}
        environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
        command = [*torchrun, *local, tmp_path / "script.py", *map(str, args)]
        return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)

    return run


def test_weights_stay_equal_and_a_stopped_run_resumes_exactly(model, dataset, tmp_path, launch):
    options = ["--epochs", 3, "--init", model.run.path, "--set", "accumulate=2"]
    whole = launch("train", dataset.path, tmp_path / "whole", *options)
    assert (whole.returncode, whole.stdout.count("Kept")) == (0, 1), whole.stderr
    assert "Stopped, and saved" in launch("train", dataset.path, tmp_path / "resumed", *options, stop_at=6).stderr
    assert "Resuming at" in launch("train", dataset.path, tmp_path / "resumed", *options).stderr
    last = {(tmp_path / f"{run}.{rank}").read_bytes() for run in ("whole", "resumed") for rank in (0, 1)}
    assert len(last) == 1
    assert model.run.weights_file.read_bytes() not in last


def test_every_clip_is_scored_once(model, rows, make_dataset, launch):
    odd = make_dataset([{**row, "gloss": f"{row['gloss']} B"} for row in rows[-7:]], fps=30)
    done = launch("evaluate", model.run.path, odd.path, "--json")
    alone = isharah.evaluate(model, odd)
    assert [json.loads(done.stdout)[key] for key in ("clips", "words", "wer")] == [7, alone.words, alone.wer]
