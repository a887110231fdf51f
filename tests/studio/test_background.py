"""Preparing videos, and the checking model."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from isharah.runs.folder import Run
from isharah.studio.background import checker
from isharah.studio.background.checker import check, learn
from isharah.studio.background.worker import prepare_next, working
from isharah.studio.corpus.cache import reconcile_cache
from isharah.studio.corpus.progress import status
from isharah.studio.corpus.uploads import send_file
from isharah.studio.corpus.withdrawal import withdraw
from isharah.studio.demo.example import demo_corpus, fresh_links


@pytest.mark.parametrize(("filming", "warnings"), [({}, ""), ({"brightness": 40}, "dark"), ({"shift": 18}, "hands")])
def test_warnings_reach_the_signer_and_the_reviewer(team, filming, warnings):
    (clip,) = team.clips("one", [1], **filming)
    assert team["one"].get("/api/receipts").json()[0]["warnings"] == warnings
    assert team["reviewer"].get(f"/api/signing/{clip}").json()["warnings"] == warnings


def test_a_damaged_video_fails_alone_and_its_sentence_is_asked_for_again(team, video):
    team.record("expert", "reference", [1])
    damaged, empty = (send_file(team.corpus, team.people[name], video(), "take", [1]) for name in ("one", "two"))
    team.corpus.original(team.corpus.get("recordings", damaged)["digest"]).write_bytes(b"rotten")
    while prepare_next(team.corpus):
        pass
    (failure,) = team["lead"].get("/api/progress").json()["failures"]
    assert (failure["id"], failure["error"].startswith("The video is not"), team.due("one")) == (damaged, True, [1])
    cut = team["reviewer"].get(f"/api/cuts/{empty}").json()
    assert (cut["warnings"], [bool(segment["flag"]) for segment in cut["segments"]]) == ("hands", [True])


def test_a_damaged_original_holds_up_neither_learning_nor_checking(reviewed, monkeypatch):
    team, corpus = reviewed, reviewed.corpus
    team.join("new", "signer", research=True)
    (lost,), (whole,) = team.clips("new", [1]), team.clips("new", [2])
    damaged = [corpus.get("recordings", each) for each in (1, corpus.get("clips", lost)["recording"])]
    saved = {corpus.original(each["digest"]): corpus.original(each["digest"]).read_bytes() for each in damaged}
    for recording, original in zip(damaged, saved, strict=True):
        original.write_bytes(b"rotten")
        shutil.rmtree(corpus.cache(recording["id"]))

    def restart():
        reconcile_cache(corpus)
        while prepare_next(corpus):
            pass
        return {each["id"] for each in status(corpus)["failures"]}

    failures = restart()
    assert learn(corpus, epochs=1)
    assert (check(corpus), check(corpus)) == (True, False)
    assert [corpus.get("clips", clip)["checked_by"] for clip in (lost, whole)] == [None, 1]
    assert (status(corpus)["model"]["size"], failures) == (11, {each["id"] for each in damaged})

    for original, content in saved.items():
        original.write_bytes(content)
    assert (restart(), check(corpus), corpus.get("clips", lost)["checked_by"]) == (set(), True, 1)


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_work_goes_on_after_a_kill_and_workers_leave_with_the_studio(team, video, studio, until, cli):
    recording = send_file(team.corpus, team.people["one"], video(), "take", [1])
    with studio(team.corpus.path) as (process, _):
        assert "Another studio" in cli("studio", team.corpus.path, "--port", 0).err
        until(lambda: team.corpus.get("recordings", recording)["attempts"])
        children = psutil.Process(process.pid).children
        for worker in (killed := children()):
            worker.kill()
        until(lambda: team.corpus.get("recordings", recording)["stage"] == "cut")
        workers = until(lambda: set(children()) - set(killed))  # the video may have been done before the kill
    until(lambda: not any(map(alive, workers)))
    assert team.corpus.value("SELECT count(*) FROM clips") == 1


def test_a_worker_never_waits_on_its_standard_input(team, studio, until, tmp_path, monkeypatch):
    """On Windows such a wait hangs the loading of libraries. Only a pipe or a terminal can make a read wait."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, stat, sys\n"
        "if 'isharah.studio.background.worker' in sys.orig_argv:\n"
        f"    open(os.path.join({str(tmp_path)!r}, f'pipe-{{stat.S_ISFIFO(os.fstat(0).st_mode)}}'), 'w').close()\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with studio(team.corpus.path):
        assert [mark.name for mark in until(lambda: list(tmp_path.glob("pipe-*")))] == ["pipe-False"]


def test_the_demo_has_work_at_every_stage(tmp_path):
    corpus = demo_corpus(tmp_path / "demo")
    assert all(status(corpus)["stages"].values())
    assert corpus.column("SELECT warnings FROM recordings WHERE warnings != ''") == ["dark"]
    assert list(fresh_links(demo_corpus(tmp_path / "demo"))) == ["Lead", "Reviewer", "Annotator", "Signer 1"]


def test_the_cache_is_disposable(team):
    (clip,) = team.clips("one", [1])
    team.decide(clip)
    shutil.rmtree(team.corpus.path / "cache")
    reconcile_cache(team.corpus)
    assert prepare_next(team.corpus)
    assert (team["one"].get("/media/1.mp4").status_code, team.stage(clip)) == (200, "accepted")


def test_the_checking_model_grows_and_never_checks_what_trained_it(team):
    team.add_references()
    assert not learn(team.corpus)
    accepted = [clip for name in ("one", "two") for clip in team.clips(name)]
    for clip in accepted:
        team.decide(clip)
    team.join("new", "signer", research=True)
    right, wrong = team.clips("new", [1, 2], signed=["I GO HOME", "I SEE HOME"])
    assert learn(team.corpus, epochs=60)
    assert (team["lead"].get("/api/progress").json()["model"]["size"], learn(team.corpus)) == (12, False)

    reopened = team.corpus.get("clips", accepted[0])
    team.confirm(
        reopened["recording"], lambda segments: [segments[0] | {"end": segments[0]["end"] - 0.2}, *segments[1:]]
    )
    assert (check(team.corpus), check(team.corpus)) == (True, False)
    doubt = {clip: team.corpus.get("clips", clip)["doubt"] for clip in (right, wrong, reopened["id"])}
    assert doubt[reopened["id"]] is None
    assert doubt[wrong] > doubt[right]
    assert team["reviewer"].get("/api/signing").json()["next"][0]["id"] == wrong

    swapped = team.record("new", "batch", [3, 4], signed=["YOU SEE HOME", "I SEE SHOP"])  # the model labels these
    assert [segment["sentence"] for segment in team["reviewer"].get(f"/api/cuts/{swapped}").json()["segments"]] == [
        4,
        3,
    ]

    team.decide(right)
    team.corpus.run("UPDATE models SET at = '2000-01-01'")
    assert learn(team.corpus, epochs=1) and check(team.corpus)
    assert team.corpus.get("clips", reopened["id"])["doubt"] is not None
    assert [each.name for each in (team.corpus.path / "cache" / "models").iterdir()] == ["2"]

    assert withdraw(team.corpus, team.people["new"]["id"]).models == 1
    assert (list((team.corpus.path / "cache" / "models").iterdir()), check(team.corpus)) == ([], False)


def test_a_model_that_was_training_during_a_withdrawal_is_not_kept(team, monkeypatch):
    def train(_, run, **__):
        withdraw(team.corpus, team.people["one"]["id"])
        run.mkdir(parents=True)

    team.add_references()
    for clip in team.clips("one") + team.clips("two"):
        team.decide(clip)
    monkeypatch.setattr(checker, "train", train)
    learn(team.corpus)
    assert (team.corpus.column("SELECT id FROM models"), team.corpus.model_folder(1).exists()) == ([], False)


def test_a_checking_model_that_starts_from_a_run_is_trained_from_the_first_reference(team, cli, tmp_path):
    for name in ("pose", "gloss-to-text"):
        shutil.unpack_archive(Path(__file__).parents[1] / f"stored/{name}.zip", tmp_path / name)
    refused = cli("studio", team.corpus.path, "--port", 0, "--init", tmp_path / "gloss-to-text")
    assert (refused.status != 0, "reads keypoints" in refused.err) == (True, True)
    team.record("expert", "reference", [1])
    assert not learn(team.corpus)
    with working(team.corpus, 0, tmp_path / "pose"):
        assert learn(team.corpus, epochs=1) and not learn(team.corpus)
    assert team["lead"].get("/api/progress").json()["model"]["error"] is None
    start, tuned = (Run(each).info for each in (tmp_path / "pose", team.corpus.model_folder(1) / "run"))
    assert {"I", "GO", "HOME"} <= set(tuned.vocabulary)
    assert tuned.recipe.init and not start.recipe.init
