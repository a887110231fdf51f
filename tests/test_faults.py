"""The moments at which a kill or a full disk once did harm. benchmarks/faults.py looks for others."""

import errno
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import isharah
from isharah.core.files import write_file
from isharah.studio.corpus.store import Corpus

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def disk_fills(monkeypatch):
    """Fails the next write of a file with this name."""

    def arm(name):
        def replace(draft, path, real=Path.replace):
            if path.name != name:
                return real(draft, path)
            monkeypatch.setattr(Path, "replace", real)
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(Path, "replace", replace)

    return arm


def test_a_release_appears_only_with_its_last_file(tmp_path, cli, disk_fills):
    shutil.unpack_archive(STORED / "corpus.zip", tmp_path / "corpus")
    command = ("corpus", "release", tmp_path / "corpus", tmp_path / "out", "--for", "keypoints")
    disk_fills("statistics.html")
    assert f"{tmp_path / 'out'}: No space left" in cli(*command).err
    assert cli(*command).status == 0
    page = (tmp_path / "out/statistics.html").read_text()
    assert ("<title>out</title>" in page, "draft" in page) == (True, False)


def test_a_corpus_that_has_no_room_to_open_says_so(tmp_path, monkeypatch):
    def connect(*_, **__):
        error = sqlite3.OperationalError("disk I/O error")
        error.sqlite_errorcode = sqlite3.SQLITE_IOERR_SHMSIZE
        raise error

    Corpus.create(tmp_path).close()
    monkeypatch.setattr(sqlite3, "connect", connect)
    with pytest.raises(isharah.InputError, match="disk is full"):
        Corpus(tmp_path)


def test_a_stopped_extraction_still_tells_two_videos_of_one_name_apart(tmp_path, encode, cli, disk_fills):
    def extract(level):
        video = encode(tmp_path / "a.mp4", [np.full((48, 64, 3), level, np.uint8)] * 2)
        return cli("extract", video, "--out", tmp_path / "out")

    disk_fills(".a.source")
    assert [extract(0).status, extract(0).status] == [2, 0]
    assert "came from another video" in extract(90).err


def test_training_again_clears_the_checkpoints_that_a_kill_left(tmp_path):
    for name in ("dataset", "pose"):
        shutil.unpack_archive(STORED / f"{name}.zip", tmp_path / name)
    for name in ("checkpoint.safetensors", ".checkpoint.safetensors.draft-0123abcd.safetensors"):
        (tmp_path / "pose" / name).touch()
    settings = isharah.load_model(tmp_path / "pose").run.info.recipe.settings
    isharah.train(tmp_path / "dataset", tmp_path / "pose", settings=settings)
    assert not list((tmp_path / "pose").glob("*checkpoint*"))


def test_a_killed_writes_draft_is_removed_and_other_writes_search_no_folder(tmp_path, monkeypatch):
    script = "from isharah.core.files import *\nwith atomic(Path('a.csv')) as draft: draft.touch(); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert any(tmp_path.glob(".a.csv.*.csv"))
    write_file(tmp_path / "a.csv", "id")
    monkeypatch.setattr(Path, "glob", None)  # a cache of 30,000 clips is one folder
    write_file(tmp_path / "b.csv", "id")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.csv", "b.csv"]
