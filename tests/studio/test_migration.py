"""Corpora that earlier code wrote. `corpus` has format 1, and each later one is that migrated and worked in."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from isharah.core.errors import InputError
from isharah.studio.corpus import consent, people, practice
from isharah.studio.corpus.copies import outdated
from isharah.studio.corpus.progress import status
from isharah.studio.corpus.store import Corpus
from isharah.studio.corpus.withdrawal import withdraw
from isharah.studio.release.build import release

MADE = "2099-01-01 00:00:00"


def unpack(name, folder):
    shutil.unpack_archive(Path(__file__).parents[1] / f"stored/{name}.zip", folder)
    return folder


def note_copies(folder, *copies):
    """As format 1 did, of the signer 01, who is person 4."""
    with closing(sqlite3.connect(folder / "corpus.db")) as db, db:
        row = "INSERT INTO copies (path, purpose, people, at) VALUES (?, ?, '[4]', ?)"
        db.executemany(row, [(str(path), purpose, MADE) for path, purpose in copies])


@pytest.mark.parametrize("name", ["corpus", "corpus-2"])
def test_an_older_format_keeps_every_value_though_several_open_it_at_once(tmp_path, name):
    folder = unpack(name, tmp_path)
    with closing(sqlite3.connect(folder / "corpus.db")) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.row_factory = sqlite3.Row
        tables = [row["name"] for row in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        before = {table: list(map(dict, db.execute(f"SELECT * FROM {table}"))) for table in tables}
    with ThreadPoolExecutor(4) as pool:
        corpus, *_ = pool.map(Corpus, [folder] * 4)
    for table, rows in before.items():
        after = corpus.rows(f"SELECT * FROM {table}")
        assert all(old.items() <= new.items() for old, new in zip(rows, after, strict=True)), table
    assert (corpus.settings["guidelines"], status(corpus)["asked_to_withdraw"]) == ("", [])
    people.invite(corpus, "signer")
    assert corpus.value("SELECT count(DISTINCT handle) FROM people") == len(before["people"]) + 1


def test_the_copies_of_format_1_are_named_when_consent_narrows(tmp_path):
    folder, (out, backup) = unpack("corpus", tmp_path / "corpus"), (str(tmp_path / name) for name in ("out", "backup"))
    note_copies(folder, (out, "keypoints"), (out, "public"), (backup, "backup"))
    (draft := tmp_path / ".out.draft-0123abcd").mkdir()
    corpus = Corpus(folder)
    assert outdated(corpus) == []
    consent.give(corpus, signer := people.find(corpus, "01"), consent.Consent(1, research=True))
    assert [(each["path"], each["purpose"]) for each in outdated(corpus)] == [(out, "public"), (backup, "backup")]
    assert withdraw(corpus, signer["id"]).drafts == [{"path": str(draft), "deleted": True}]


def test_a_release_of_format_1_is_replaced_unless_it_was_edited(tmp_path):
    release(Corpus(unpack("corpus", tmp_path / "other")), out := tmp_path / "out", "public", isharah=True)
    note_copies(folder := unpack("corpus", tmp_path / "corpus"), (out, "public"))
    made = datetime.fromisoformat(MADE).replace(tzinfo=UTC).timestamp()
    os.utime(out / "DATASHEET.md", (made + 2, made + 2))
    (out / "protocols").mkdir()
    (out / "protocols/own.json").write_text("{}")
    with pytest.raises(InputError, match=r"lose DATASHEET\.md, protocols/own\.json, which"):
        release(Corpus(folder), out, "research", force=True)
    os.utime(out / "DATASHEET.md", (made, made))
    (out / "protocols/own.json").unlink()
    assert release(Corpus(folder), out, "research", force=True).clips == 2


def test_format_2(tmp_path):
    corpus = Corpus(unpack("corpus-2", tmp_path / "corpus"))
    named = [(each["path"], each["codes"]) for each in outdated(corpus)]
    assert named == [("/releases/public", ["01"]), ("/backups/corpus", ["01"])]
    assert people.find(corpus, "01")["handle"] == "8d5243dc00b4e813"
    assert release(corpus, tmp_path / "out", "research").clips == 2


def test_format_3(tmp_path):
    corpus = Corpus(unpack("corpus-3", tmp_path / "corpus"))
    assert (corpus.settings["guidelines"], corpus.settings["contact"]) == ("One gloss a sign.", "Room 12")
    assert list(practice.agreements(corpus).values()) == [{"tried": 1, "agreed": 0}]
    assert status(corpus)["asked_to_withdraw"] == ["03"]
    assert release(corpus, tmp_path / "out", "research").clips == 2
