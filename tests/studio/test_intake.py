"""Sentences, consent, uploads and a signer's list."""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import httpx
import pytest

from isharah.studio.background.worker import working
from isharah.studio.corpus import consent, people, uploads
from isharah.studio.corpus.store import Corpus
from isharah.studio.corpus.withdrawal import withdraw

TABLE = "id,Text,topic,gloss,Source text,source_gloss,who\n007,أين البنك؟,bank,بنك اين,Wo ist die Bank?,BANK WO,x\n"


def offer(client, content, key="k", **changes):
    return client.post(
        "/api/uploads", json={"key": key, "kind": "take", "size": len(content), "sentences": [1]} | changes
    )


def put(client, upload, content, start=0, end=None):
    return client.put(f"/api/uploads/{upload}?offset={start}", content=content[start:end])


def test_sentences_are_added_whole_or_not_at_all(tmp_path, cli):
    folder, table = tmp_path / "corpus", tmp_path / "sentences.csv"

    def add(rows, *options):
        table.write_text(TABLE + rows, encoding="utf-8")
        return cli("corpus", "add", folder, table, "--json", *options)

    assert cli("corpus", "init", folder).status == 0
    bad = add("8,,bank,\n007,again\n,no id\n")
    assert (bad.status, [f"row {row}" in bad.err for row in (3, 4, 5)]) == (2, [True] * 3)
    assert cli("corpus", "status", folder, "--json").json["sentences"] == 0

    rows = "8,اين البنك,,\n9,Other words,,بنك أين\n10,New,,\n"
    assert add(rows).json == {
        "added": 4,
        "changed": 0,
        "unchanged": 0,
        "duplicates": {"8": "007", "9": "007"},
        "ignored": ["who"],
    }
    first = Corpus(folder).get("sentences", 1)
    assert [first[name] for name in ("code", "source_text", "source_gloss")] == ["007", "Wo ist die Bank?", "BANK WO"]
    assert add(rows).json["unchanged"] == 4
    assert "--force" in add("8,Mended,,\n").err
    assert add("8,Mended,,\n", "--force").json["changed"] == 1
    assert Corpus(folder).column("SELECT code FROM sentences WHERE duplicate_of IS NOT NULL") == ["9"]
    assert "not empty" in cli("corpus", "init", folder).err


def test_a_spreadsheet_never_replaces_an_annotators_work(tmp_path, team, cli):
    team.annotate("sentences/1", "MY OWN", "Mine")
    (tmp_path / "new.csv").write_text("id,gloss\ns1,LISTED\ns2,LISTED TOO\n")
    assert cli("corpus", "add", team.corpus.path, tmp_path / "new.csv", "--force").status == 0
    rows = team.corpus.rows("SELECT text, gloss FROM sentences LIMIT 2")
    assert rows == [{"text": "Sentence 1.", "gloss": "MY OWN"}, {"text": "Sentence 2.", "gloss": "LISTED TOO"}]


def test_consent_comes_before_recording(team):
    team.join("new", "signer")
    signer = team["new"]
    assert offer(signer, b"x").status_code == 403
    assert signer.post("/api/consent", json={"terms": 1}).json() == {"consented": False}
    assert signer.post("/api/consent", json={"terms": 1, "keypoints": True}).json() == {"consented": True}
    assert offer(signer, b"x").is_success
    assert team["lead"].post("/api/terms", json={"texts": {"en": "New terms"}}).json() == {"version": 2}
    assert offer(signer, b"x").status_code == 403
    assert signer.post("/api/consent", json={"terms": 1, "public": True}).status_code == 409


def test_an_upload_resumes_and_repeats_are_harmless(team, video):
    signer, content = team["one"], video().read_bytes()
    upload = offer(signer, content).json()["id"]
    assert [put(signer, upload, content, *span).json()["received"] for span in ((0, 99), (0, 99), (500, 600))] == [
        99
    ] * 3
    assert put(team["two"], upload, content, 99).status_code == 404
    assert offer(signer, content).json() == {"id": upload, "received": 99, "receipt": None, "repeat": False}
    receipt = put(signer, upload, content, 99).json()["receipt"]
    assert put(signer, upload, content, 99).json()["receipt"] == offer(signer, content).json()["receipt"] == receipt
    again = put(signer, offer(signer, content, "another key").json()["id"], content).json()
    assert (again["receipt"], again["repeat"]) == (receipt, True)
    (original,) = (team.corpus.path / "originals").iterdir()
    assert (original.name, original.read_bytes()) == (hashlib.sha256(content).hexdigest(), content)


def videos_kept(corpus):
    return [*corpus.path.glob("uploads/*.part"), *corpus.path.glob("originals/*")]


def test_removing_all_consent_stops_an_upload_and_new_terms_do_not(team, video):
    signer, content = team["one"], video().read_bytes()
    upload = offer(signer, content).json()["id"]
    put(signer, upload, content, 0, 99)
    signer.post("/api/consent", json={"terms": 1})
    assert [put(signer, upload, content, start).status_code for start in (99, 0)] == [403, 403]
    assert (videos_kept(team.corpus), signer.get("/api/receipts").json()) == ([], [])
    signer.post("/api/consent", json={"terms": 1, "research": True})
    assert offer(signer, content).json()["received"] == 0
    team["lead"].post("/api/terms", json={"texts": {"en": "New terms"}})
    assert put(signer, upload, content).json()["receipt"]


@pytest.mark.parametrize("step", ["_require_room", "_require_video"])
@pytest.mark.parametrize("act", ["withdraw", "refuse"])
def test_a_chunk_that_arrives_as_its_signer_says_no_leaves_nothing(team, video, monkeypatch, step, act):
    def say_no():
        if act == "withdraw":
            return withdraw(team.corpus, person["id"])
        return consent.give(team.corpus, person, consent.Consent(1))

    def meanwhile(*arguments):
        original(*arguments)
        jobs.append(pool.submit(say_no))
        while act == "refuse" and consent.may_record(team.corpus, person):
            time.sleep(0.01)
        wait(jobs, 0.3)  # it should be held back until the chunk is written

    person, content, jobs = team.people["one"], video().read_bytes(), []
    original = getattr(uploads, step)
    upload = offer(team["one"], content).json()["id"]
    monkeypatch.setattr(uploads, step, meanwhile)
    with ThreadPoolExecutor(1) as pool:
        put(team["one"], upload, content, 0, 99 if step == "_require_room" else None)
        jobs[0].result()
    assert (videos_kept(team.corpus), team.corpus.column("SELECT id FROM recordings")) == ([], [])


def test_abandoned_uploads_are_removed_and_can_start_again(team, video):
    signer, content = team["one"], video().read_bytes()
    old, recent = (offer(signer, content, key).json()["id"] for key in ("old", "recent"))
    for upload, days in ((old, 8), (recent, 6)):
        put(signer, upload, content, 0, 99)
        os.utime(team.corpus.partial(upload), (time.time() - days * 86400,) * 2)
    team.corpus.partial(99).write_bytes(b"of nobody")
    with working(team.corpus, 0):
        assert videos_kept(team.corpus) == [team.corpus.partial(recent)]
    assert put(signer, old, content, 99).json()["received"] == 0
    assert put(signer, old, content).json()["receipt"]


def test_bad_uploads_are_refused_with_their_cause(team, video):
    signer, content = team["one"], video().read_bytes()
    team.corpus.configure(upload_limit=1)
    assert "limit of 1 MB" in offer(signer, content, size=10**6 + 1).json()["error"]
    assert put(signer, offer(signer, content[:9]).json()["id"], content).status_code == 413
    assert offer(signer, content, "r", kind="reference").status_code == 403
    assert offer(signer, content, "s", sentences=[99]).status_code == 404
    for broken, cause in ((b"plain text", "not a video"), (content[:-200], "truncated")):
        answer = put(signer, offer(signer, broken, cause).json()["id"], broken)
        assert (answer.status_code, cause in answer.text, str(team.corpus.path) in answer.text) == (415, True, False)
    assert signer.get("/api/receipts").json() == []


def test_an_upload_that_stopped_between_its_last_steps_finishes(team, video, monkeypatch):
    def move_and_die(*paths, move=uploads._move):
        move(*paths)
        raise KeyboardInterrupt

    content, signer = video().read_bytes(), team.people["one"]
    upload = offer(team["one"], content).json()["id"]
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(uploads, "_move", move_and_die)
        uploads.receive(team.corpus, signer, upload, 0, content)
    assert offer(team["one"], content).json()["receipt"] == 1


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_gives_a_clear_error_and_loses_nothing(team, video, monkeypatch):
    signer, content = team["one"], video().read_bytes()
    upload = offer(signer, content).json()["id"]
    part = team.corpus.partial(upload)
    part.symlink_to("/dev/full")
    answer = put(signer, upload, content, 0, 99)
    assert (answer.status_code, "disk is full" in answer.text) == (507, True)
    part.unlink()
    put(signer, upload, content, 0, 99)
    with monkeypatch.context() as patch:
        patch.setattr(uploads, "RESERVE", shutil.disk_usage(part).total)
        assert put(signer, upload, content, 99).status_code == offer(signer, content, "new").status_code == 507
        assert team.annotate("sentences/1", "STILL SAVED").is_success
    assert put(signer, upload, content, 99).json()["receipt"]

    team.corpus.value("PRAGMA max_page_count = 1")  # SQLite's own way to fill the disk
    with pytest.raises(uploads.DiskFullError), team.corpus.writing():
        team.corpus.update("sentences", 1, gloss="LOST")
        team.corpus.update("sentences", 2, text="x" * 10**5)
    assert team.corpus.get("sentences", 1)["gloss"] == "STILL SAVED"


def test_what_was_acknowledged_survives_kill_9(team, video, studio):
    team.add_references()
    (clip,), content = team.clips("one", [1]), video().read_bytes()

    def client(name):
        opened = httpx.Client(base_url=address, trust_env=False, timeout=60)
        opened.get("/join/" + team.links[name].rsplit("/", 1)[1])
        return opened

    with studio(team.corpus.path, "--workers", 0) as (_, address):  # each block ends with SIGKILL
        put(signer := client("two"), offer(signer, content).json()["id"], content, 0, 99)
        team._clients["reviewer"] = client("reviewer")
        assert team.decide(clip).is_success
    with studio(team.corpus.path, "--workers", 0) as (_, address):
        progress = offer(signer := client("two"), content).json()
        assert progress["received"] == 99
        receipt = put(signer, progress["id"], content, 99).json()["receipt"]
    assert team.stage(clip) == "accepted"
    assert team.corpus.original(team.corpus.get("recordings", receipt)["digest"]).read_bytes() == content


def test_a_batch_keeps_its_order_and_takes_retakes_back(team):
    team.corpus.configure(batch_size=2)
    assert team.due("one") == []
    for sentence in (3, 4):
        team.record("expert", "reference", [sentence])
    assert team.due("one") == [3, 4]
    for sentence in (1, 2):
        team.record("expert", "reference", [sentence])
    assert team.due("one") == [3, 4]
    third, _ = team.clips("one", [3, 4])
    assert team.due("one") == [1, 2]
    assert team.decide(third, "retake").status_code == 400
    team.decide(third, "retake", reason="light", note="Open the curtain")
    last = team["one"].get("/api/batch").json()["sentences"][-1]
    assert (team.due("one"), last["retake"]["reason"], last["retake"]["note"]) == (
        [1, 2, 3],
        "light",
        "Open the curtain",
    )
    team["lead"].put("/api/sentences/2/retired", json=True)
    assert team.due("one") == [1, 3]


def test_invite_prints_a_link_and_saves_its_qr_code(tmp_path, team, cli):
    import cv2

    options = "--role", "signer", "--age", 30, "--hearing", "deaf", "--qr", tmp_path / "qr.png"
    link = cli("corpus", "invite", team.corpus.path, *options, "--url", "https://signs.example.org/").out.strip()
    assert link.startswith("https://signs.example.org/join/")
    assert cv2.QRCodeDetectorAruco().detectAndDecode(cv2.imread(tmp_path / "qr.png"))[0] == link
    person = people.holder(team.corpus, link.rsplit("/", 1)[1])
    assert (person["code"], person["age"], person["hearing"]) == ("03", 30, "deaf")
    assert "Did you mean 'signer'" in cli("corpus", "invite", team.corpus.path, "--role", "singer").err


def test_a_newer_schema_is_refused(team, cli):
    sqlite3.connect(team.corpus.path / "corpus.db").execute("PRAGMA user_version = 99")
    assert "newer isharah" in cli("corpus", "status", team.corpus.path).err


def test_the_studio_and_the_corpus_commands_start_without_torch():
    code = (
        "import sys, isharah.cli, isharah.studio.server, isharah.studio.release.build; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
