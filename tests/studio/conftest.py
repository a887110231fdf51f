import itertools
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient

from isharah.datasets.synthetic import SyntheticSigners
from isharah.studio.corpus import consent, people
from isharah.studio.corpus.cache import KEYPOINTS
from isharah.studio.corpus.sentences import add_sentences
from isharah.studio.corpus.store import Corpus
from isharah.studio.corpus.uploads import send_file
from isharah.studio.demo.example import FPS, perform
from isharah.studio.server import create_app

LABELS = ["I GO HOME", "YOU GO SHOP", "I SEE SHOP", "YOU SEE HOME"]
_SEEDS = itertools.count()


@pytest.fixture(scope="session")
def language():
    return SyntheticSigners(" ".join(LABELS).split(), frames_per_sign=20)


@pytest.fixture
def video(tmp_path, encode):
    """Makes a tiny video that differs from every other."""

    def make(frames=8, brightness=200, **options):
        seed = next(_SEEDS)
        noise = np.random.default_rng(seed).integers(0, brightness, (32, 32, 3), np.uint8)
        return encode(tmp_path / f"video-{seed}.mp4", [noise] * frames, fps=FPS, **options)

    return make


class Team:
    """A corpus of four sentences and its people. Its videos are noise, and their keypoints a synthetic signer's."""

    def __init__(self, folder, language, video):
        self.corpus, self.language, self.video = Corpus.create(folder, language="en"), language, video
        self.app, self.people, self.links, self._clients = create_app(self.corpus), {}, {}, {}
        rows = "".join(f"s{at},Sentence {at}.,{label}\n" for at, label in enumerate(LABELS, 1))
        add_sentences(self.corpus, f"id,text,gloss\n{rows}".encode(), "sentences.csv")
        for role in ("lead", "reviewer", "annotator"):
            self.join(role, role)
        self.join("expert", "expert", research=True)
        self.join("one", "signer", research=True, public=True, keypoints=True)
        self.join("two", "signer", research=True)

    def join(self, name, role, **choices):
        invitation = people.invite(self.corpus, role, people.Details(f"Name of {name}", 37, "female", "deaf", "Pixel"))
        self.people[name], self.links[name] = self.corpus.get("people", invitation.id), invitation.link
        if choices:
            consent.give(self.corpus, self.people[name], consent.Consent(1, **choices))

    def __getitem__(self, name):
        """A client that has opened this person's link."""
        if name not in self._clients:
            self._clients[name] = TestClient(self.app, "http://127.0.0.1:8000")
            assert self._clients[name].get(self.links[name]).status_code == 200
        return self._clients[name]

    def record(self, name, kind, sentences, signed=None, shift=0, **filming):
        """Send a video and do the background work on it, apart from tracking."""
        from isharah.studio.background.prepare import prepare

        labels = signed or [LABELS[each - 1] for each in sentences]
        keypoints = perform(self.language, labels, name) / 15 + shift  # into 32 pixels
        recording = send_file(self.corpus, self.people[name], self.video(len(keypoints), **filming), kind, sentences)
        self.corpus.cache(recording).mkdir(parents=True)
        np.save(self.corpus.cache(recording) / KEYPOINTS, keypoints)
        prepare(self.corpus, self.corpus.get("recordings", recording))
        return recording

    def add_references(self):
        return [self.record("expert", "reference", [at]) for at in range(1, len(LABELS) + 1)]

    def confirm(self, recording, edit=lambda segments: segments, by="reviewer", cut=None):
        cut = cut or self[by].get(f"/api/cuts/{recording}").json()
        seen = {segment["id"]: segment["version"] for segment in cut["segments"]}
        content = {"version": cut["version"], "segments": edit(cut["segments"]), "seen": seen}
        return self[by].put(f"/api/cuts/{recording}", json=content)

    def clips(self, name, sentences=(1, 2, 3, 4), **options):
        """The ids of a new batch's clips, with their cut confirmed."""
        recording = self.record(name, "batch", list(sentences), **options)
        self.confirm(recording).raise_for_status()
        found = self.corpus.column("SELECT id FROM clips WHERE recording = ? AND stage = 'signing'", recording)
        assert len(found) == len(sentences)
        return found

    def decide(self, clip, verdict="accepted", by="reviewer", seen=None, **more):
        seen = seen or self[by].get(f"/api/signing/{clip}").json()
        content = {"version": seen["version"], "reference": seen["sentence"]["reference"], "verdict": verdict}
        return self[by].put(f"/api/signing/{clip}", json=content | more)

    def annotate(self, path, gloss, translation="", by="annotator"):
        version = self[by].get(f"/api/annotations/{path}").json()["version"]
        content = {"version": version, "gloss": gloss, "translation": translation}
        return self[by].put(f"/api/annotations/{path}", json=content)

    def approve(self, path, by="expert"):
        version = self[by].get(f"/api/annotations/{path}").json()["version"]
        return self[by].post(f"/api/annotations/{path}/approval", json={"version": version})

    def stage(self, clip):
        return self.corpus.get("clips", clip)["stage"]

    def due(self, name):
        return [each["id"] for each in self[name].get("/api/batch").json()["sentences"] if not each["sent"]]


@pytest.fixture
def team(tmp_path, language, video):
    return Team(tmp_path / "corpus", language, video)


@pytest.fixture
def reviewed(team):
    """Signer one allows every use, and signer two research alone."""
    team.add_references()
    for clip in team.clips("one") + team.clips("two"):
        team.decide(clip)
    for sentence in (1, 2, 3, 4):
        team.approve(f"sentences/{sentence}")
    return team


@pytest.fixture(scope="session")
def studio():
    """Runs `isharah studio` in a process of its own. Yields the process and its address."""

    @contextmanager
    def run(folder, *options):
        command = [sys.executable, "-m", "isharah", "studio", folder, "--port", 0, *options]
        with subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as ran:
            try:
                told = ""
                while "The studio is at" not in told:  # its workers write here too
                    line = ran.stderr.readline()
                    assert line, told
                    told += line
                yield ran, Corpus(folder).settings["local_url"]
            finally:
                ran.kill()

    return run


@pytest.fixture(scope="session")
def until():
    def wait(condition, seconds=480):  # the studio's workers give way to everything else on a busy machine
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            time.sleep(0.1)
        return result

    return wait


@pytest.fixture(scope="session")
def chromium():
    """Starts Chromium with further arguments."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")

    @contextmanager
    def launch(*arguments):
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        with playwright.sync_playwright() as driver:
            playwright.expect.set_options(timeout=60_000)
            yield driver.chromium.launch(executable_path=program, args=[*quiet, *arguments])

    return launch
