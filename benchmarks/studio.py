"""How fast the studio and the corpus commands are. Name the parts to run; the default is `requests`.

requests  answers with 30,000 clips, while 18 signers upload and 5 reviewers work. Times are taken by the clients,
          which share the server's processor. The target is 100 ms at the 95th percentile
keys      from a reviewer's key until Chromium can draw both videos of the next clip, with 30,000 clips
copies    `corpus release` and `corpus backup` as whole processes, for each number of --clips

The corpus is synthetic, and every clip is a recording of its own, which is the harder case: a drawn signer at
480 by 480 pixels and 15 frames/s. The server is a real `isharah studio` on loopback, with its background work off.
"""

import http.client
import json
import math
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from common import isharah, parser, report, workspace

from isharah.datasets.synthetic import SyntheticSigners
from isharah.studio.corpus import consent, people
from isharah.studio.corpus.cache import KEYPOINTS, MOVEMENT, PREVIEW
from isharah.studio.corpus.sentences import add_sentences
from isharah.studio.corpus.store import Corpus
from isharah.studio.demo.example import FPS, perform
from isharah.studio.demo.figure import Look, film

SENTENCES, CLIPS, SIGNERS, REVIEWERS = 2000, 30_000, 18, 5
CHUNK, TAKE = 2**20, 3 * 2**20  # bytes; six seconds from a browser
CHUNK_EVERY = 2  # seconds: each signer sends 4 Mbit/s, as if recording without a break
DECISION_EVERY = 0.6  # seconds: far faster than anyone can watch a clip, but slower than a double press
IN_PROGRESS = {"cut": 10, "signing": 40, "accepted": 44, "separate": 3, "retake": 3}  # percent of the clips
MOVES = perform(SyntheticSigners("ABC"), ["A B C"], "one")
DURATION = len(MOVES) / FPS  # seconds

ACCEPT_AND_TIME = """async () => {
    const videos = () => [...document.querySelectorAll(".desk > :not([hidden]) video")];
    const [before] = videos(), started = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", { code: "KeyA", bubbles: true }));
    while (performance.now() - started < 60000) {
        await new Promise(requestAnimationFrame);
        const shown = videos();
        if (shown.length && shown[0] !== before && shown.every((each) => each.readyState >= each.HAVE_CURRENT_DATA))
            return performance.now() - started;
    }
    throw new Error("The next clip never showed.");
}"""


def fill(folder: Path, sentences: int, clips: int, stages: dict[str, int]) -> Corpus:
    rng, corpus = random.Random(0), Corpus.create(folder)
    labels = (" ".join(f"GLOSS{rng.randrange(1100)}" for _ in range(5)) for _ in range(sentences))
    rows = "".join(f"{at},Sentence number {at},{label}\n" for at, label in enumerate(labels, 1))
    add_sentences(corpus, f"id,text,gloss\n{rows}".encode(), "sentences.csv")
    with corpus.writing():
        signers = [people.invite(corpus, "signer").id for _ in range(SIGNERS)]
        expert = people.invite(corpus, "expert").id
        consent.give(corpus, corpus.get("people", expert), consent.Consent(1, research=True))
        for signer in signers:
            consent.give(corpus, corpus.get("people", signer), consent.Consent(1, research=True))

        def record(person: int, kind: str, sentence: int, stage: str) -> int:
            facts = {"digest": rng.randbytes(32).hex(), "size": TAKE, "duration": DURATION, "fps": FPS, "cached": True}
            return corpus.insert(
                "recordings", person=person, kind=kind, sentences=f"[{sentence}]", stage=stage, **facts
            )

        for sentence in range(1, sentences + 1):
            corpus.update("sentences", sentence, reference=record(expert, "reference", sentence, "done"))
        for at in range(clips):
            signer, sentence = signers[at % SIGNERS], at // SIGNERS + 1
            stage = rng.choices(list(stages), list(stages.values()))[0]
            recording = record(signer, "take", sentence, "cut" if stage == "cut" else "done")
            place = {
                "recording": recording,
                "signer": signer,
                "sentence": sentence,
                "start": 0.5,
                "end": DURATION - 0.5,
            }
            corpus.insert(
                "clips", stage=stage, doubt=rng.random(), reason="signs" if stage == "retake" else None, **place
            )
    return corpus


def fill_cache(corpus: Corpus, video: Path) -> None:
    """For the references, and for the heads of the queues, which is as far as the reviewers get."""
    heads = corpus.column("SELECT id FROM recordings WHERE stage = 'cut' ORDER BY id LIMIT 300")
    heads += corpus.column("SELECT recording FROM clips WHERE stage = 'signing' ORDER BY priority DESC LIMIT 1000")
    for recording in heads + corpus.column("SELECT reference FROM sentences"):
        corpus.cache(recording).mkdir(parents=True)
        os.link(video, corpus.cache(recording) / PREVIEW)
        (corpus.cache(recording) / MOVEMENT).write_text(json.dumps([50] * 75))


def padded(video: bytes) -> bytes:
    """As large as a real take, and unlike any other."""
    filler = TAKE - len(video)
    return video + filler.to_bytes(4) + b"free" + os.urandom(16).ljust(filler - 8)


class Client:
    def __init__(self, link: str, times: dict[str, list[float]]) -> None:
        self.connection, self.times = http.client.HTTPConnection(link.split("/")[2], timeout=60), times
        self.connection.request("GET", "/join/" + link.rsplit("/", 1)[1])
        (answer := self.connection.getresponse()).read()
        self.headers = {"cookie": answer.headers["set-cookie"].split(";")[0]}

    def ask(self, kind: str, method: str, path: str, content: object = None):
        body = content if isinstance(content, bytes | None) else json.dumps(content).encode()
        started = time.perf_counter()
        self.connection.request(method, path, body, self.headers)
        answer = self.connection.getresponse()
        received = answer.read()
        self.times[kind].append(1000 * (time.perf_counter() - started))
        assert answer.status == 200, (path, answer.status, received)
        return json.loads(received) if path.startswith("/api/") else received


def sign(client: Client, video: bytes, until: float) -> None:
    time.sleep(random.uniform(0, CHUNK_EVERY))
    while time.monotonic() < until:
        due = [each["id"] for each in client.ask("page: batch", "GET", "/api/batch")["sentences"] if not each["sent"]]
        client.ask("page: receipts", "GET", "/api/receipts")
        content = padded(video)
        offer = {"key": os.urandom(8).hex(), "kind": "take", "size": TAKE, "sentences": due[:1]}
        upload = client.ask("upload", "POST", "/api/uploads", offer)["id"]
        for at in range(0, TAKE, CHUNK):
            client.ask("upload", "PUT", f"/api/uploads/{upload}?offset={at}", content[at : at + CHUNK])
            time.sleep(CHUNK_EVERY)


def review(client: Client, until: float) -> None:
    pages = [
        "progress",
        "sentences?words=number+1",
        "lexicon",
        "annotations/sentences",
        "clips?signer=1&stage=accepted",
    ]
    while time.monotonic() < until:
        time.sleep(random.uniform(0, 2 * DECISION_EVERY))
        if random.random() < 0.25:
            cut = client.ask("page: cuts", "GET", "/api/cuts")["next"][0]
            client.ask("decision", "PUT", f"/api/cuts/{cut['id']}", cut)
        else:
            clip = client.ask("page: signing", "GET", "/api/signing")["next"][0]
            client.ask("video", "GET", f"/media/{clip['recording']}.mp4")
            decision = {"version": clip["version"], "reference": clip["sentence"]["reference"], "verdict": "accepted"}
            client.ask("decision", "PUT", f"/api/signing/{clip['id']}", decision)
        if random.random() < 0.4:
            page = random.choice(pages)
            client.ask(f"page: {page.split('?')[0]}", "GET", f"/api/{page}")


@contextmanager
def full_studio(work: Path, video: Path) -> Iterator[Corpus]:
    corpus = fill(work / "corpus", SENTENCES, CLIPS, IN_PROGRESS)
    fill_cache(corpus, video)
    command = ["-m", "isharah", "studio", corpus.path, "--port", 0, "--workers", 0]
    with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as server:
        try:
            server.stdout.readline()
            yield corpus
        finally:
            server.terminate()


def report_times(kind: str, times: list[float]) -> None:
    median, slow = np.percentile(times, [50, 95]).round(1).tolist()
    report("studio", request=kind, count=len(times), median_ms=median, p95_ms=slow, load=os.getloadavg()[0])


def requests(options, work: Path, video: Path) -> None:
    times = defaultdict(list)
    with full_studio(work, video) as corpus, ThreadPoolExecutor(SIGNERS + REVIEWERS) as pool:
        signers = [Client(people.renew_link(corpus, at + 1).link, times) for at in range(SIGNERS)]
        reviewers = [Client(people.invite(corpus, "expert").link, times) for _ in range(REVIEWERS)]
        until = time.monotonic() + options.seconds
        jobs = [pool.submit(sign, each, video.read_bytes(), until) for each in signers]
        for job in jobs + [pool.submit(review, each, until) for each in reviewers]:
            job.result()
    times["all pages"] = [each for kind, own in times.items() if kind.startswith("page") for each in own]
    for kind, own in sorted(times.items()):
        report_times(kind, own)


def keys(options, work: Path, video: Path) -> None:
    from playwright.sync_api import sync_playwright

    with full_studio(work, video) as corpus, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(people.invite(corpus, "reviewer").link + "#/signing")
        page.wait_for_selector("body[data-page=signing]")
        times, until = [], time.monotonic() + options.seconds
        while time.monotonic() < until:
            page.wait_for_timeout(1000 * DECISION_EVERY)
            times.append(page.evaluate(ACCEPT_AND_TIME))
    report_times("key to next clip", times)


def copies(options, work: Path, video: Path) -> None:
    np.save(work / KEYPOINTS, MOVES)
    for clips in options.clips:
        corpus = fill(work / f"corpus-{clips}", math.ceil(clips / SIGNERS), clips, {"accepted": 1})
        (corpus.path / "originals").mkdir()
        for recording in corpus.rows("SELECT id, digest FROM recordings"):
            corpus.original(recording["digest"]).write_bytes(padded(video.read_bytes()))
            corpus.cache(recording["id"]).mkdir(parents=True)
            os.link(work / KEYPOINTS, corpus.cache(recording["id"]) / KEYPOINTS)
            os.link(video, corpus.cache(recording["id"]) / PREVIEW)
        release = ("release", corpus.path, work / f"release-{clips}", "--for", "research", "--unapproved")
        backup = ("backup", corpus.path, work / f"backup-{clips}")
        for name, command in (("release", release), ("backup", backup), ("backup --force", (*backup, "--force"))):
            whole = isharah("corpus", *command)
            report(f"corpus {name}", size=clips, seconds=whole.seconds, peak_gb=whole.peak_gb)


def main() -> None:
    parts = {part.__name__: part for part in (requests, keys, copies)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", metavar="PART", default=["requests"])
    arguments.add_argument("--seconds", type=float, default=35, help="of requests, and of keys")
    arguments.add_argument("--clips", type=int, nargs="+", default=[36, 360])
    options = arguments.parse_args()
    if not set(options.parts) <= parts.keys():
        arguments.error(f"the parts are {', '.join(parts)}")
    with workspace(options) as work:
        video = film(MOVES, FPS, Look(), work / "take.mp4")
        for name in options.parts:
            with tempfile.TemporaryDirectory(dir=work) as scratch:
                parts[name](options, Path(scratch), video)


if __name__ == "__main__":
    main()
