"""No output destroys an input, another command's work, or anything that its command didn't make."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import isharah
from isharah.core.files import atomic, drafts_of, write_file
from isharah.core.outputs import refuse_overwrite

STORED = Path(__file__).parent / "stored"


def contents(folder):
    return {each.relative_to(folder).as_posix(): each.read_bytes() for each in folder.rglob("*") if each.is_file()}


def test_two_writers_of_one_file_both_finish(tmp_path):
    with atomic(tmp_path / "a.csv") as draft:
        draft.write_text("slow")
        write_file(tmp_path / "a.csv", "quick")
        assert drafts_of(tmp_path / "a.csv") == [draft]
    assert contents(tmp_path) == {"a.csv": b"slow"}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda at: write_file(tmp_path / "a.csv", str(at % 10) * 999), range(200)))
    assert [each.name for each in tmp_path.iterdir()] == ["a.csv"]
    assert len(set((tmp_path / "a.csv").read_text())) == 1


def test_a_folder_that_another_command_made_meanwhile_is_left_alone(tmp_path):
    with pytest.raises(isharah.InputError, match="Another command made"), atomic(tmp_path / "out") as slow:
        write_file(slow / "a", "slow")
        with atomic(tmp_path / "out") as quick:
            write_file(quick / "a", "quick")
    assert contents(tmp_path) == {"out/a": b"quick"}


@pytest.mark.parametrize("killed_at", ["replace", "rmtree", None])
def test_a_replaced_folder_keeps_its_hidden_entries_through_a_kill(tmp_path, killed_at):
    hidden = {".git/HEAD": b"main", ".gitignore": b"cache", "part/.gitkeep": b""}
    for name, content in {**hidden, "made": b"old", "part/stale": b""}.items():
        write_file(tmp_path / "out" / name, content)
    script = f"""
from isharah.core.files import *
with atomic(Path("out")) as draft:
    (draft / "part").mkdir(parents=True)
    (draft / "made").write_text("new")
    setattr(Path if "{killed_at}" == "replace" else shutil, "{killed_at}", lambda *_: os._exit(0))
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with pytest.raises(isharah.InputError, match="already exists"):
        refuse_overwrite(tmp_path / "out", False, holding=["made", "part"])
    made = {"made": b"old", "part/stale": b""} if killed_at == "replace" else {"made": b"new"}
    assert contents(tmp_path / "out") == hidden | made
    assert [each.name for each in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    "command",
    [
        "stats dataset --html dataset/samples.jsonl",
        "stats dataset --html link/dataset.json",
        "stats dataset --html corpus/corpus.db",
        "evaluate pose dataset --html pose/model.safetensors",
        "evaluate pose dataset --html pose/README.md",
        "evaluate pose dataset --html dataset/protocols/default.json",
        "predict pose dataset --out dataset/protocols/new.json",
        "predict pose dataset --out pose/seen.json",
        "predict gloss-to-text dataset --out gloss-to-text/language/words.json",
        "align pose dataset --out dataset/keypoints/times.csv",
    ],
)
def test_no_output_lands_in_a_dataset_run_or_corpus(tmp_path, monkeypatch, cli, command):
    for name in ("dataset", "pose", "gloss-to-text", "corpus"):
        shutil.unpack_archive(STORED / f"{name}.zip", tmp_path / name)
    (tmp_path / "link").symlink_to("dataset")
    monkeypatch.chdir(tmp_path)
    before = contents(tmp_path)
    refused = cli(*command.split(), "--force")
    assert refused.status == 2 and "would damage" in refused.err
    assert contents(tmp_path) == before


def test_a_report_may_lie_beside_a_runs_own_files(tmp_path, cli):
    for name in ("dataset", "pose"):
        shutil.unpack_archive(STORED / f"{name}.zip", tmp_path / name)
    command = ("evaluate", tmp_path / "pose", tmp_path / "dataset", "--html", tmp_path / "pose/report.html")
    assert [cli(*command).status, cli(*command).status, cli(*command, "--force").status] == [0, 2, 0]
