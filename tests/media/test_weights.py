import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

import isharah
from isharah.core.errors import InputError
from isharah.media.tracker import weights
from isharah.media.tracker.weights import fetch_weights

CONTENT = b"a network"
HASHES = {"net.tflite": hashlib.sha256(CONTENT).hexdigest()}


def publish(index, content):
    with zipfile.ZipFile(index / "mediapipe-0.10.21-cp311-cp311-manylinux_2_28_x86_64.whl", "w") as wheel:
        wheel.writestr("mediapipe/modules/hand/net.tflite", content)
        info = "mediapipe-0.10.21.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
        wheel.writestr(f"{info}/RECORD", "")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """An empty folder that is the only place where pip and uv look, and an empty cache."""
    index = tmp_path / "index"
    index.mkdir()
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV", weights.VARIABLE))]:
        monkeypatch.delenv(name)
    settings = {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": index}
    settings |= {"UV_NO_CONFIG": 1, "UV_OFFLINE": 1, "UV_FIND_LINKS": index}
    for name, value in (settings | {"XDG_CACHE_HOME": tmp_path / "cache"}).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(weights, "SHA256", HASHES)
    return index


def fetch_in(python, **environment):
    script = f"""
import logging
from isharah.media.tracker import weights
logging.basicConfig(level="INFO")
weights.SHA256 = {HASHES}
print((weights.fetch_weights() / "net.tflite").read_text())
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([python, "-c", script], env=os.environ | environment, text=True, **pipes)


def test_processes_that_start_together_fetch_once(index):
    publish(index, CONTENT)
    outputs = [process.communicate() for process in [fetch_in(sys.executable) for _ in range(3)]]
    assert [out for out, _ in outputs] == ["a network\n"] * 3
    assert sum("Fetching" in log for _, log in outputs) == 1
    shutil.rmtree(index)
    assert (fetch_weights() / "net.tflite").read_bytes() == CONTENT


def test_uv_serves_an_environment_without_pip(index, tmp_path):
    uv = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    if not uv:
        pytest.skip("needs uv")
    publish(index, CONTENT)
    venv.create(tmp_path / "bare", symlinks=True)
    (packages,) = (tmp_path / "bare").glob("lib/*/site-packages")
    installed = {path.name: path for path in Path(sysconfig.get_path("platlib")).iterdir()}
    for name, path in (installed | {"isharah": Path(isharah.__file__).parent}).items():
        if name != "pip":
            (packages / name).symlink_to(path)
    python = tmp_path / "bare/bin/python"
    assert "no pip or uv" in fetch_in(python, PATH=str(index)).communicate()[1]
    assert fetch_in(python, PATH=str(index), UV=uv).communicate()[0] == "a network\n"


def test_wrong_content_is_refused_and_a_damaged_cache_mended(index):
    with pytest.raises(InputError, match=f"Can't fetch.*{weights.VARIABLE}"):
        fetch_weights()
    publish(index, b"something else")
    with pytest.raises(InputError, match="wrong hash"):
        fetch_weights()
    publish(index, CONTENT)
    (fetch_weights() / "net.tflite").write_bytes(b"a net")
    assert (fetch_weights() / "net.tflite").read_bytes() == CONTENT


def test_a_named_folder_is_checked_and_used(index, tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"net\.tflite is missing"):
        fetch_weights(tmp_path)
    monkeypatch.setenv(weights.VARIABLE, str(tmp_path))
    (tmp_path / "net.tflite").write_bytes(b"something else")
    with pytest.raises(InputError, match="wrong hash"):
        fetch_weights()
    (tmp_path / "net.tflite").write_bytes(CONTENT)
    assert fetch_weights() == tmp_path
