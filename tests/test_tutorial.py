"""The tutorial's commands, taken from its page and run in order."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import webvtt

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.M | re.S)
CLIP = Path(re.search(r"isharah predict \S+ (\S+)", PAGE)[1])


def without_scores(lines):
    """Decimals may differ on another processor."""
    return {re.sub(r"\d+\.\d+", "#", line) for line in lines.splitlines()}


def read_by_the_server(args):
    command = [sys.executable, "-m", "isharah", *args, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().strip(), timeout=120, trust_env=False) as client:
                assert client.get("/").status_code == 200
                answer = client.post("/predict", files={"file": (CLIP.name, CLIP.read_bytes())}).json()
        finally:
            server.kill()
    return [sign["gloss"] for sign in answer["glosses"]]


def test_the_tutorial_goes_from_nothing_to_captions(tmp_path, monkeypatch, cli, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ISHARAH_TOKEN", raising=False)
    (_, install), *steps = BLOCKS
    assert "pip install" in install  # the one step that has happened already
    printed, last = {}, ""
    for language, code in steps:
        if language == "text":
            assert without_scores(code) <= without_scores(last)
        elif language == "python":
            exec(code, {})
            last = printed["python"] = capsys.readouterr().out
        else:
            for program, *args in map(shlex.split, code.splitlines()):
                assert program == "isharah"
                if args[0] == "serve":
                    printed["serve"] = read_by_the_server(args)
                else:
                    done = cli(*args)
                    assert done.status == 0, done.err
                    last = printed[args[0]] = done.out

    with Path("isharah-demo/corpus/clips.csv").open(encoding="utf-8-sig") as table:
        (row,) = (row for row in csv.DictReader(table) if row["id"] == CLIP.stem)
    label = row["gloss"].split()
    assert row["split"] == "test"
    assert all(float(re.match(r"WER (\S+)", printed[command])[1]) < 10 for command in ("demo", "evaluate"))
    assert "synthetic-10" in Path("report.html").read_text(encoding="utf-8")
    assert " ".join(cue.text for cue in webvtt.from_srt("captions.srt")).split() == label
    assert [line.split()[-1] for line in printed["python"].splitlines()] == label
    assert printed["serve"] == label

    # The demo's folder is at hand, so see that the commands which it prints are the ones that it ran.
    assert "synthetic" in printed["demo"]
    train, evaluate = (shlex.split(line)[1:] for line in printed["demo"].splitlines()[-2:])
    assert "already finished" in cli(*train).err
    assert printed["demo"].startswith(cli(*evaluate, "--force").out)
    assert "--force" in cli("demo").err
