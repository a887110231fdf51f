"""Releases, withdrawal and backups."""

import shutil
import subprocess
import sys
from unittest.mock import Mock

import av
import numpy as np
import pytest

import isharah
from isharah.core.errors import InputError
from isharah.studio.background.prepare import prepare
from isharah.studio.corpus import consent
from isharah.studio.corpus.backup import backup
from isharah.studio.corpus.cache import KEYPOINTS
from isharah.studio.corpus.store import Corpus
from isharah.studio.corpus.uploads import send_file
from isharah.studio.corpus.withdrawal import withdraw
from isharah.studio.release import build

STALLED_RELEASE = """import sys
from isharah.studio.corpus.store import Corpus
from isharah.studio.release import build

build._write_table = lambda _: (print("copied", flush=True), sys.stdin.read())
build.release(Corpus(sys.argv[1]), sys.argv[2], "research")
"""


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


def test_a_release_holds_only_what_was_allowed_and_approved(tmp_path, reviewed, cli):
    def release(audience, *options):
        done = cli("corpus", "release", reviewed.corpus.path, tmp_path / "out", "--for", audience, "--force", *options)
        return isharah.load_dataset(tmp_path / "out") if done.status == 0 else done.err

    assert cli("corpus", "release", reviewed.corpus.path, tmp_path / "out").status == 2
    reviewed.decide(2, "retake", reason="signs")
    reviewed.annotate("sentences/3", "I SEE SHOP", "=1+1")
    assert list(release("public").samples) == ["01_0001", "01_0004"]

    dataset = release("research", "--unapproved")
    assert (len(dataset), dataset.protocols) == (7, ["si", "us"])
    sample, clip = dataset.samples["02_0003"], reviewed.corpus.get("clips", 7)
    assert (sample.signer, sample.sentence, sample.gloss, sample.text) == ("02", "s3", ("I", "SEE", "SHOP"), "=1+1")
    whole = np.load(reviewed.corpus.cache(clip["recording"]) / KEYPOINTS)
    expected = whole[round(15 * clip["start"]) : round(15 * clip["end"])]
    np.testing.assert_array_equal(dataset.keypoints.read(sample.id).keypoints, expected)
    assert abs(sample.video.frames - len(expected)) <= 1
    assert ",'=1+1," in (dataset.path / "clips.csv").read_text()
    assert "Age: 30 to 39 (2)" in (dataset.path / "DATASHEET.md").read_text()
    assert "out, protocol si" in (dataset.path / "statistics.html").read_text()
    assert not any(secret in everything_in(dataset.path) for secret in (b"Name of", b"originals"))

    dataset = release("keypoints")
    assert (len(dataset.keypoints), list(dataset.path.rglob("*.mp4")), dataset.samples["01_0001"].video) == (
        2,
        [],
        None,
    )
    sheet = (dataset.path / "DATASHEET.md").read_text()
    assert ("2 clips of 2 sentences by 1 signer." in sheet, "30 to 39" in sheet, "Pixel" in sheet) == (
        True,
        False,
        False,
    )
    consent.give(reviewed.corpus, reviewed.people["one"], consent.Consent(1, research=True))
    assert "have not allowed" in release("keypoints")


def test_isharahs_own_layout_can_be_imported(tmp_path, reviewed, cli):
    reviewed.annotate("sentences/1", "I GO HOME", 'a | b "c"'), reviewed.approve("sentences/1")
    assert (
        cli("corpus", "release", reviewed.corpus.path, tmp_path / "out", "--for", "research", "--isharah").status == 0
    )
    ours, folder = isharah.load_dataset(tmp_path / "out"), tmp_path / "out" / "isharah"
    theirs = isharah.import_dataset(folder, tmp_path / "again", poses=folder / "keypoints.pkl", media=folder)
    for own, again in ((ours.protocol(name), theirs.protocol(name)) for name in ("si", "us")):
        assert (again.apart, again.splits) == (own.apart, own.splits)
    for name, sample in ours.samples.items():
        again = theirs.samples[name]
        assert (again.gloss, again.text, again.video.frames) == (sample.gloss, sample.text, sample.video.frames)
        np.testing.assert_array_equal(theirs.keypoints.read(name).keypoints, ours.keypoints.read(name).keypoints)


def test_a_phones_sound_and_location_stay_behind(tmp_path, team, cli, data):
    def tags(path):
        with av.open(path) as container:
            return len(container.streams), any("location" in key for key in container.metadata)

    original = next(path for path in sorted((data / "phone-video").iterdir()) if tags(path)[1])
    assert tags(original)[0] > 1
    recording = send_file(team.corpus, team.people["one"], original, "take", [1])
    prepare(team.corpus, team.corpus.get("recordings", recording))
    team.confirm(recording), team.decide(1), team.approve("sentences/1")
    assert cli("corpus", "release", team.corpus.path, tmp_path / "out", "--for", "public").status == 0
    assert tags(tmp_path / "out/videos/01_0001.mp4") == tags(team.corpus.cache(recording) / "preview.mp4") == (1, False)


def test_withdrawal_leaves_no_trace_and_names_the_releases(tmp_path, reviewed, cli):
    corpus, signer = reviewed.corpus, reviewed["two"]
    for audience in ("research", "public"):
        cli("corpus", "release", corpus.path, tmp_path / audience, "--for", audience)
    cli("corpus", "backup", corpus.path, tmp_path / "backup")
    reviewed.decide(5, "retake", reason="light", note="A private remark")
    upload = signer.post("/api/uploads", json={"key": "k", "kind": "take", "size": 99, "sentences": [1]}).json()["id"]
    signer.put(f"/api/uploads/{upload}?offset=0", content=b"half a video")
    recording = corpus.row("SELECT * FROM recordings WHERE person = ?", reviewed.people["two"]["id"])
    traces = [b"Name of two", b"A private remark", b"half a video", corpus.original(recording["digest"]).read_bytes()]
    traces += [file.read_bytes() for file in corpus.cache(recording["id"]).iterdir()]
    assert all(trace in everything_in(corpus.path) for trace in traces)

    done = cli("corpus", "withdraw", corpus.path, "02", "--json").json
    assert (done["recordings"], done["clips"]) == (1, 4)
    assert [each["path"] for each in done["releases"] + done["backups"]] == [
        str(tmp_path / "research"),
        str(tmp_path / "backup"),
    ]
    assert not any(trace in everything_in(corpus.path) for trace in traces)
    assert signer.get("/").status_code == 401
    status = cli("corpus", "status", corpus.path, "--json").json
    assert [status[name] for name in ("sentences", "signers", "recordings", "clips")] == [4, 1, 1, 4]
    assert cli("corpus", "withdraw", corpus.path, "02", "--json").json["releases"] == done["releases"]
    assert cli("corpus", "backup", corpus.path, tmp_path / "backup", "--force").status == 0
    assert not any(trace in everything_in(tmp_path / "backup") for trace in traces)


def test_a_withdrawal_names_a_backup_until_an_update_of_it_has_finished(tmp_path, team, monkeypatch):
    def back_up_and_be_stopped():
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(shutil, "copyfile", Mock(side_effect=KeyboardInterrupt))
            backup(team.corpus, out, force=True)

    def named():
        return [each["path"] for each in withdraw(team.corpus, team.people["one"]["id"]).backups]

    out = tmp_path / "backup"
    team.record("two", "take", [1])
    back_up_and_be_stopped()
    assert (b"Name of one" in everything_in(out), named()) == (True, [str(out)])
    back_up_and_be_stopped()
    assert named() == [str(out)]
    assert backup(team.corpus, out, force=True) == 1
    assert (b"Name of one" in everything_in(out), named()) == (False, [])


def test_a_backup_never_undoes_a_choice_that_was_made_in_the_restored_copy(tmp_path, team, cli):
    backup(team.corpus, copy := tmp_path / "backup")
    consent.give(Corpus(copy), team.people["one"], consent.Consent(1))
    assert "holds work" in cli("corpus", "backup", team.corpus.path, copy, "--force").err
    assert not consent.latest(Corpus(copy), team.people["one"])["public"]


def test_a_backup_is_a_corpus(tmp_path, reviewed, cli):
    corpus, copy = reviewed.corpus.path, tmp_path / "backup"
    before = cli("corpus", "status", corpus, "--json").json
    assert cli("corpus", "backup", corpus, copy).status == 0
    assert "--force" in cli("corpus", "backup", corpus, copy).err
    assert cli("corpus", "status", copy, "--json").json == before
    assert everything_in(copy / "originals") and len(list((copy / "originals").iterdir())) == 6
    cli("corpus", "invite", copy, "--role", "signer")  # it has been restored, and work goes on in it
    assert "holds work" in cli("corpus", "backup", corpus, copy, "--force").err
    shutil.rmtree(corpus)
    assert cli("corpus", "release", copy, tmp_path / "out", "--for", "public", "--json").json["clips"] == 4
    assert Corpus(copy).value("PRAGMA integrity_check") == "ok"


def test_a_withdrawal_names_a_running_releases_draft_and_deletes_a_killed_ones(tmp_path, reviewed, cli):
    corpus, shelf = reviewed.corpus, tmp_path / "shelf"
    command = [sys.executable, "-c", STALLED_RELEASE, corpus.path, shelf / "out"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as running:
        try:
            assert running.stdout.readline() == "copied\n"
            (draft,) = {shelf / video.relative_to(shelf).parts[0] for video in shelf.rglob("02_*.mp4")}
            assert f"{draft} is in use" in cli("corpus", "withdraw", corpus.path, "02").out
        finally:
            running.kill()
    assert str(draft) in cli("corpus", "status", corpus.path).err
    assert f"Deleted the unfinished release {draft}" in cli("corpus", "withdraw", corpus.path, "02").out
    status = cli("corpus", "status", corpus.path, "--json").json
    assert (list(shelf.iterdir()), status["releases"], status["outdated"]) == ([], [], [])


def test_narrower_consent_names_each_copy_until_it_is_made_again(tmp_path, reviewed, cli):
    def outdated():
        return [(each["path"], each["codes"]) for each in reviewed["lead"].get("/api/progress").json()["outdated"]]

    corpus, (research, public, copy) = (
        reviewed.corpus,
        (str(tmp_path / name) for name in ("research", "public", "copy")),
    )
    reviewed["two"].post("/api/consent", json={"terms": 1, "research": True, "public": True})
    build.release(corpus, research, "research"), build.release(corpus, public, "public")
    cli("corpus", "backup", corpus.path, copy)
    reviewed["two"].post("/api/consent", json={"terms": 1, "research": True, "public": True, "keypoints": True})
    assert outdated() == []
    reviewed["one"].post("/api/consent", json={"terms": 1, "research": True})
    assert outdated() == [(public, ["01"]), (copy, ["01"])]
    assert f"{public} holds 01, whose consent no longer allows 'public'" in cli("corpus", "status", corpus.path).err
    assert copy in cli("corpus", "release", corpus.path, public, "--for", "public", "--force").err
    assert cli("corpus", "backup", corpus.path, copy, "--force").status == 0
    assert outdated() == []
    named = [each["path"] for each in withdraw(corpus, reviewed.people["one"]["id"]).releases]
    assert (named, outdated()) == ([research, public], [(research, ["01"]), (copy, ["01"])])


def test_a_sentence_that_was_set_aside_is_not_released(tmp_path, reviewed, monkeypatch):
    reviewed["lead"].put("/api/sentences/2/retired", json=True)
    done = build.release(reviewed.corpus, tmp_path / "out", "keypoints")
    assert list(isharah.load_dataset(tmp_path / "out").samples) == ["01_0001", "01_0003", "01_0004"]
    assert done.left_out["their sentence was set aside"] == 1
    monkeypatch.setattr(build, "_write_table", lambda _: reviewed["lead"].put("/api/sentences/3/retired", json=True))
    with pytest.raises(InputError, match="set aside while"):
        build.release(reviewed.corpus, tmp_path / "late", "keypoints")
    assert list(tmp_path.glob("*late*")) == []


def test_force_replaces_only_what_a_release_wrote(tmp_path, reviewed, cli, monkeypatch):
    def again(folder):
        return cli("corpus", "release", reviewed.corpus.path, folder, "--for", "keypoints", "--force")

    def write(file):
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")

    out, moved = tmp_path / "out", tmp_path / "moved"
    assert again(out).status == 0
    for at, name in enumerate(("DATASHEET.md", "clips.csv", "protocols/us.json", "protocols/own.json", "videos/x.mp4")):
        write(shutil.copytree(out, edited := tmp_path / f"edited-{at}") / name)
        before = everything_in(edited)
        assert (name in again(edited).err, everything_in(edited)) == (True, before)
    write(out / ".git/HEAD"), write(out / "cache/frames")
    assert again(out.rename(moved)).status == 0
    assert (moved / ".git/HEAD").read_text() == "mine"
    with monkeypatch.context() as patch:
        patch.setattr(build, "_write_table", lambda _: write(moved / "protocols/meanwhile.json"))
        assert "meanwhile.json" in again(moved).err
    inside = Corpus(shutil.copytree(reviewed.corpus.path, moved / "cache/corpus"))
    with pytest.raises(InputError, match="destroy the input"):
        build.release(inside, moved, "keypoints", force=True)


def test_updating_a_backup_spares_other_files_and_its_own_input(tmp_path, team, cli):
    def update(folder, source=team.corpus.path):
        return cli("corpus", "backup", source, folder, "--force")

    team.record("one", "take", [1])
    out = tmp_path / "backup"
    assert update(out).status == 0
    site, names = tmp_path / "site", ("corpus.db-old", "originals/notes.txt", "originals/more/x", "cache/x", ".next/x")
    own = [*(out / name for name in names), site / ".next/page.js"]
    for file in own:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("mine")
    assert (update(out).status, "holds something else" in update(site).err) == (0, True)
    assert [file.read_text() for file in own] == ["mine"] * 6
    with Corpus(out).alone("studio"):
        assert "studio is running" in update(out).err
    inside = shutil.copytree(team.corpus.path, out / "cache/recordings/corpus")
    assert (update(out, inside).status, (inside / "corpus.db").exists()) == (2, True)


@pytest.mark.parametrize("work", ["withdrawal", "consent"])
def test_a_backup_that_was_worked_in_is_kept_however_far_the_corpus_has_gone_on(tmp_path, team, work):
    backup(team.corpus, out := tmp_path / "backup")
    if work == "withdrawal":
        assert withdraw(Corpus(out), team.people["one"]["id"]).backups == []
    else:
        consent.give(Corpus(out), team.people["one"], consent.Consent(1))
    for _ in range(2):
        consent.give(team.corpus, team.people["two"], consent.Consent(1, public=True))
    with pytest.raises(InputError, match="holds work"):
        backup(team.corpus, out, force=True)


def test_a_release_made_from_a_backup_is_remembered_when_that_is_updated(tmp_path, reviewed):
    backup(reviewed.corpus, out := tmp_path / "backup")
    build.release(copy := Corpus(out), tmp_path / "release", "keypoints")
    copy.close()
    for _ in range(2):
        backup(reviewed.corpus, out, force=True)
    named = withdraw(reviewed.corpus, reviewed.people["one"]["id"]).releases
    assert [each["path"] for each in named] == [str(tmp_path / "release")]


def test_a_remade_release_is_listed_once(reviewed, cli, tmp_path):
    for _ in range(2):
        assert not cli(
            "corpus", "release", reviewed.corpus.path, tmp_path / "out", "--for", "keypoints", "--force"
        ).status
    assert len(reviewed["lead"].get("/api/progress").json()["releases"]) == 1


def test_a_clip_of_unevenly_timed_frames_has_those_that_were_shown_and_as_many_keypoints(team, cli, encode, tmp_path):
    times = (np.arange(200) / 15 + np.random.default_rng(0).uniform(0, 0.03, 200) * (np.arange(200) > 0)).round(3)
    greys = [np.full((32, 32, 3), 8 * (at % 32), np.uint8) for at in range(200)]
    team.video = lambda count: encode(tmp_path / "uneven.mp4", greys[:count], fps=15, times=list(times[:count]))
    recording = team.record("one", "batch", [1, 2, 3, 4])
    shown = {1: (3, 12), 2: (20, 31), 3: (40, 47), 4: (55, 70)}  # the first and last frame, by sentence
    cut = [{"start": times[a] + 0.03, "end": times[b] + 0.005, "sentence": at} for at, (a, b) in shown.items()]
    team.confirm(recording, lambda _: cut).raise_for_status()
    for clip in team.corpus.column("SELECT id FROM clips WHERE stage = 'signing'"):
        team.decide(clip)
    assert not cli("corpus", "release", team.corpus.path, tmp_path / "out", "--for", "research", "--unapproved").status
    dataset = isharah.load_dataset(tmp_path / "out")
    for sentence, (first, last) in shown.items():
        with av.open(tmp_path / f"out/videos/01_{sentence:04}.mp4") as clip:
            found = [round(each.to_ndarray(format="rgb24").mean() / 8) for each in clip.decode(video=0)]
        assert found == [at % 32 for at in range(first, last + 1)]
        assert dataset.keypoints[f"01_{sentence:04}"].frames == len(found)
