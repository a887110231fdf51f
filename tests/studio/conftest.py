import copy
import itertools
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient
from hosted import hosted

from isharah.datasets.synthetic import SyntheticSigners
from isharah.studio.corpus import consent, people
from isharah.studio.corpus.cache import KEYPOINTS
from isharah.studio.corpus.sentences import add_sentences
from isharah.studio.corpus.store import Corpus
from isharah.studio.corpus.uploads import send_file
from isharah.studio.demo.example import FPS, perform
from isharah.studio.server import create_app

LABELS = ["I GO HOME", "YOU GO SHOP", "I SEE SHOP", "YOU SEE HOME"]
PATIENCE = 60_000  # milliseconds that a browser test waits for anything
_SEEDS = itertools.count()


@pytest.fixture(scope="session")
def language():
    return SyntheticSigners(" ".join(LABELS).split(), frames_per_sign=20)


def filming(folder, encode):
    """Makes a tiny video that differs from every other."""

    def make(frames=8, brightness=200, **options):
        seed = next(_SEEDS)
        noise = np.random.default_rng(seed).integers(0, brightness, (32, 32, 3), np.uint8)
        return encode(folder / f"video-{seed}.mp4", [noise] * frames, fps=FPS, **options)

    return make


@pytest.fixture
def video(tmp_path, encode):
    return filming(tmp_path, encode)


class Team:
    """A corpus of four sentences and its people. Its videos are noise, and their keypoints a synthetic signer's."""

    def __init__(self, folder, language, video):
        self.language, self.people, self.links = language, {}, {}
        self._open(Corpus.create(folder, language="en"), video)
        rows = "".join(f"s{at},Sentence {at}.,{label}\n" for at, label in enumerate(LABELS, 1))
        add_sentences(self.corpus, f"id,text,gloss\n{rows}".encode(), "sentences.csv")
        for role in ("lead", "reviewer", "annotator"):
            self.join(role, role)
        self.join("expert", "expert", research=True)
        self.join("one", "signer", research=True, public=True, keypoints=True)
        self.join("two", "signer", research=True)

    def _open(self, corpus, video):
        self.corpus, self.video, self.app, self._clients = corpus, video, create_app(corpus), {}

    def copied(self, folder, video):
        self.corpus.forget_deleted()  # which leaves the whole database in its one file
        twin = copy.copy(self)
        twin.people, twin.links = dict(self.people), dict(self.links)
        twin._open(Corpus(shutil.copytree(self.corpus.path, folder)), video)
        return twin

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
            playwright.expect.set_options(timeout=PATIENCE)
            yield driver.chromium.launch(executable_path=program, args=[*quiet, *arguments])

    return launch


SLOW_DEVICE = "requestAnimationFrame = (draw) => setTimeout(draw, 250)"  # keys mustn't depend on a frame being drawn
AFTER_FRAMES = """async (video, count) => {
    while (count--) await new Promise((next, fail) => (video.requestVideoFrameCallback(next), setTimeout(fail, 60000)));
}"""
DESKTOP = {"width": 1280, "height": 800}


class Visitor:
    """One person's browser, or a tab `beside` another's. It notes script errors, and requests to other sites.

    Wait for what stays on the page: a busy machine can miss a toast.
    """

    def __init__(self, browser, link, faults, size=DESKTOP, locale="en", beside=None, script="", clock=False):
        context = (
            beside.page.context if beside else browser.new_context(viewport=size, locale=locale, permissions=["camera"])
        )
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE)
        self.page.add_init_script(f"{SLOW_DEVICE}; {script}")
        if clock:
            self.page.clock.install()
        self.home = link.split("/join/")[0]
        self.page.on("pageerror", lambda error: faults.append(error))
        self.page.on("request", lambda asked: self.home in asked.url or faults.append(asked.url))
        self.page.goto(link)
        self.page.wait_for_selector("body[data-page]")

    def go(self, name):
        """Load a page afresh, with the connection mended only once the old page can no longer use it."""
        self.page.goto("about:blank")
        self.page.unroute_all()
        self.page.goto(f"{self.home}/#/{name}")
        self.page.wait_for_selector("body[data-page]")

    def settle(self):
        """Wait until the page would take the last press again."""
        self.page.wait_for_selector("body:not([data-settling])")

    def click(self, name):
        self.settle()
        self.page.locator("a, button").filter(has_text=name, visible=True).last.click()

    def choose(self, name, file):
        with self.page.expect_file_chooser() as chooser:
            self.click(name)
        chooser.value.set_files(file)

    def press(self, *keys):
        for key in keys:
            self.settle()
            self.page.keyboard.press(key)

    def sees(self, text):
        self.page.get_by_text(text).filter(visible=True).first.wait_for()

    def agree(self, *uses):
        for use in uses:
            self.page.get_by_label(use).check()
        self.click("I agree")
        self.page.get_by_role("button", name="I agree").wait_for(state="detached")

    def stop_time(self):
        """The page's timers now fire only when the test runs its clock, which must be installed before it loads."""
        self.page.clock.pause_at(self.page.evaluate("Date.now() / 1000 + 600"))

    def send(self, file):
        self.choose("Send the video", file)
        self.click("Yes, send it")

    def film_offline(self, file):
        self.page.evaluate("location.hash = '#/film'")
        self.page.route("**/api/uploads", lambda route: route.abort())
        self.send(file)
        self.sees("Videos waiting: 1")

    def step(self, name):
        self.page.wait_for_selector(f".stage[data-step={name}]")

    def film_frames(self, count):
        self.page.locator("video.camera").evaluate(AFTER_FRAMES, count)

    def sign(self):
        self.settle()
        self.page.get_by_role("button", name="Record").click()
        self.step("signing")
        self.film_frames(2 * FPS)
        self.press("Space")
        self.step("look")

    @contextmanager
    def delaying(self, pattern):
        """Hold back these requests until the block ends."""
        held, holding = [], True
        self.page.route(re.compile(pattern), lambda route: held.append(route) if holding else route.continue_())
        yield
        holding = False
        for route in held:
            route.continue_()


@pytest.fixture(scope="session")
def visit():
    return Visitor


@pytest.fixture(scope="module")
def shared_browser(chromium):
    with chromium("--use-fake-device-for-media-stream") as browser:
        yield browser


@pytest.fixture(scope="session")
def prepared(tmp_path_factory, language, encode):
    """Recordings 1 to 4 are references. Signer one's batch, recording 5, is cut into clips 1 to 4."""
    folder = tmp_path_factory.mktemp("prepared")
    team = Team(folder / "corpus", language, filming(folder, encode))
    team.add_references()
    team.clips("one")
    return team


@pytest.fixture
def busy(prepared, tmp_path, video):
    return prepared.copied(tmp_path / "corpus", video)


@pytest.fixture
def enter(busy, shared_browser):
    """Serves the `busy` team's corpus, with no background work, and opens a page as one of its people."""
    faults = []
    with hosted(busy.app) as client:

        def open_page(name, page="", **options):
            link = client.base_url.join(f"/join/{busy.links[name].split('/')[-1]}")
            return Visitor(shared_browser, f"{link}#/{page}", faults, **options)

        yield open_page
        for context in shared_browser.contexts:
            context.close()
    assert faults == []
