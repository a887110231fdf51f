"""Two CPU processes under torchrun and `accelerate launch`."""

import json
import os
import socket
import subprocess
import sys

import isharah


def accelerate_launch(home, *args):
    """As the manual gives it, for a user whose saved configuration was meant for another program."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    saved = {
        "compute_environment": "LOCAL_MACHINE",
        "distributed_type": "MULTI_GPU",  # without which it starts one process; they run on the CPU all the same
        "main_process_port": port,
        "mixed_precision": "bf16",
        "use_cpu": False,
    }
    (folder := home / ".cache/huggingface/accelerate").mkdir(parents=True)
    (folder / "default_config.yaml").write_text(json.dumps(saved))
    environment = {name: value for name, value in os.environ.items() if name not in ("HF_HOME", "XDG_CACHE_HOME")}
    environment |= {"HOME": str(home), "CUDA_VISIBLE_DEVICES": "", "ACCELERATE_GRADIENT_ACCUMULATION_STEPS": "4"}
    environment |= {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}
    launcher = [sys.executable, "-m", "accelerate.commands.accelerate_cli", "launch", "--num_processes", "2"]
    command = [*launcher, "-m", "isharah", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, env=environment, timeout=300)


def test_weights_are_equal_across_processes_launchers_and_a_stop(model, dataset, tmp_path, launch):
    options = ["--epochs", 3, "--init", model.run.path, "--set", "accumulate=2", "--set", "precision=fp32"]
    whole = accelerate_launch(tmp_path / "home", "train", dataset.path, tmp_path / "whole", *options)
    assert (whole.returncode, whole.stdout.count("Kept")) == (0, 1), whole.stderr
    assert "Stopped, and saved" in launch("train", dataset.path, tmp_path / "resumed", *options, stop_at=6).stderr
    assert "Resuming at" in launch("train", dataset.path, tmp_path / "resumed", *options).stderr
    assert (tmp_path / "resumed.0").read_bytes() == (tmp_path / "resumed.1").read_bytes()
    kept = {(tmp_path / run / "model.safetensors").read_bytes() for run in ("whole", "resumed")}
    assert len(kept) == 1
    assert model.run.weights_file.read_bytes() not in kept
    whole_losses, resumed_losses = (losses(tmp_path / run) for run in ("whole", "resumed"))
    assert whole_losses == resumed_losses != []


def losses(run):
    return [row["loss"] for row in map(json.loads, (run / "metrics.jsonl").read_text().splitlines()) if "loss" in row]


def test_every_clip_is_scored_once(model, rows, make_dataset, launch):
    odd = make_dataset([{**row, "gloss": f"{row['gloss']} B"} for row in rows[-7:]], fps=30)
    done = launch("evaluate", model.run.path, odd.path, "--json")
    alone = isharah.evaluate(model, odd)
    assert [json.loads(done.stdout)[key] for key in ("clips", "words", "wer")] == [7, alone.words, alone.wer]
