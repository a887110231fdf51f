import subprocess
import sys

import pytest

import isharah


@pytest.mark.parametrize(
    "command", ["--help", "stats {}", "audit {}", "score {0}/../source/clips.csv {0}/../source/clips.csv"]
)
def test_commands_that_need_no_model_do_not_load_torch(dataset, command):
    args = [part.format(dataset.path) for part in command.split()]
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "isharah", *args], capture_output=True, text=True)
    loaded = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, "typer" in loaded, loaded & {"torch", "av", "openvino"}) == (0, True, set())


@pytest.mark.parametrize(
    "command",
    ["import gone.csv out", "score gone.csv gone.csv", "stats gone", "predict gone .", "extract gone --out x"],
)
def test_a_missing_file_is_one_line_and_status_2(tmp_path, monkeypatch, cli, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.npy").touch()
    done = cli(*command.split())
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert "gone" in done.err


def test_the_front_door():
    assert {"load_dataset", "train", "load_model", "score"} <= set(isharah.__all__)
    assert all(callable(getattr(isharah, name)) for name in isharah.__all__)
