"""How fast the studio answers with 30,000 clips, while 18 signers upload and 5 reviewers work.

The corpus is synthetic: 2,000 sentences, and every clip a recording of its own, which is the harder case.
The server is a real `isharah studio` on loopback, with its background work off.
Times are taken by the clients, which share its processor. The target is 100 ms at the 95th percentile.
"""

import http.client
import json
import os
import random
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from common import parser, report, workspace

from isharah.corpus import consent, people
from isharah.corpus.recordings import MOVEMENT, PREVIEW
from isharah.corpus.sentences import add_sentences
from isharah.corpus.store import Corpus
from isharah.datasets.synthetic import SyntheticSigners
from isharah.workflows.studio_demo import FPS, perform
from isharah.workflows.studio_figure import Look, film

SENTENCES, CLIPS, SIGNERS, REVIEWERS = 2000, 30_000, 18, 5
PIECE, TAKE = 2**20, 3 * 2**20  # bytes; six seconds from a browser
PIECE_EVERY = 2  # seconds: each signer sends 4 Mbit/s, as if recording without a break
DECISION_EVERY = 0.5  # seconds, far faster than anyone can watch a clip


def fill(folder: Path) -> Corpus:
    rng, corpus = random.Random(0), Corpus.create(folder)
    labels = (" ".join(f"GLOSS{rng.randrange(1100)}" for _ in range(5)) for _ in range(SENTENCES))
    rows = "".join(f"{at},Sentence number {at},{label}\n" for at, label in enumerate(labels, 1))
    add_sentences(corpus, f"id,text,gloss\n{rows}".encode(), "sentences.csv")
    with corpus.writing():
        signers = [people.invite(corpus, "signer").id for _ in range(SIGNERS)]
        expert = people.invite(corpus, "expert").id
        for signer in signers:
            consent.give(corpus, corpus.get("people", signer), consent.Consent(1, research=True))

        def record(person: int, kind: str, sentence: int, stage: str) -> int:
            facts = {"digest": rng.randbytes(32).hex(), "size": TAKE, "duration": 5, "fps": 30, "cached": True}
            return corpus.insert(
                "recordings", person=person, kind=kind, sentences=f"[{sentence}]", stage=stage, **facts
            )

        for sentence in range(1, SENTENCES + 1):
            corpus.update("sentences", sentence, reference=record(expert, "reference", sentence, "done"))
        for at in range(CLIPS):
            signer, sentence = signers[at % SIGNERS], at // SIGNERS + 1
            stage = rng.choices(("cut", "signing", "accepted", "separate", "retake"), (10, 40, 44, 3, 3))[0]
            recording = record(signer, "take", sentence, "cut" if stage == "cut" else "done")
            place = {"recording": recording, "signer": signer, "sentence": sentence, "start": 0.5, "end": 4.5}
            corpus.insert(
                "clips", stage=stage, doubt=rng.random(), reason="signs" if stage == "retake" else None, **place
            )
    return corpus


def fill_cache(corpus: Corpus, video: Path) -> None:
    """For the heads of the queues alone, which is as far as the reviewers get."""
    heads = corpus.column("SELECT id FROM recordings WHERE stage = 'cut' ORDER BY id LIMIT 300")
    heads += corpus.column("SELECT recording FROM clips WHERE stage = 'signing' ORDER BY priority DESC LIMIT 1000")
    for recording in heads:
        corpus.cache(recording).mkdir(parents=True)
        os.link(video, corpus.cache(recording) / PREVIEW)
        (corpus.cache(recording) / MOVEMENT).write_text(json.dumps([50] * 75))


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
    time.sleep(random.uniform(0, PIECE_EVERY))
    while time.monotonic() < until:
        due = [each["id"] for each in client.ask("page: batch", "GET", "/api/batch")["sentences"] if not each["sent"]]
        client.ask("page: receipts", "GET", "/api/receipts")
        filler = TAKE - len(video)
        content = video + filler.to_bytes(4) + b"free" + os.urandom(16).ljust(filler - 8)
        offer = {"key": os.urandom(8).hex(), "kind": "take", "size": TAKE, "sentences": due[:1]}
        upload = client.ask("upload", "POST", "/api/uploads", offer)["id"]
        for at in range(0, TAKE, PIECE):
            client.ask("upload", "PUT", f"/api/uploads/{upload}?offset={at}", content[at : at + PIECE])
            time.sleep(PIECE_EVERY)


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


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=35)
    options = arguments.parse_args()
    with workspace(options) as work:
        keypoints = perform(SyntheticSigners("ABC"), ["A B C"], "one")
        video = film(keypoints, FPS, Look((214, 226, 232), (32, 78, 112), (226, 178, 144)), work / "take.mp4")
        corpus, times = fill(work / f"corpus-{os.getpid()}"), defaultdict(list)
        fill_cache(corpus, video)
        command = ["-m", "isharah", "studio", corpus.path, "--port", 0, "--workers", 0]
        with subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE) as server:
            try:
                server.stdout.readline()
                signers = [Client(people.renew_link(corpus, at + 1).link, times) for at in range(SIGNERS)]
                reviewers = [Client(people.invite(corpus, "expert").link, times) for _ in range(REVIEWERS)]
                until = time.monotonic() + options.seconds
                with ThreadPoolExecutor(SIGNERS + REVIEWERS) as pool:
                    jobs = [pool.submit(sign, each, video.read_bytes(), until) for each in signers]
                    for job in jobs + [pool.submit(review, each, until) for each in reviewers]:
                        job.result()
            finally:
                server.terminate()
    times["all pages"] = [each for kind, own in times.items() if kind.startswith("page") for each in own]
    for kind, own in sorted(times.items()):
        median, slow = np.percentile(own, [50, 95]).round(1).tolist()
        report("studio", request=kind, count=len(own), median_ms=median, p95_ms=slow, load=os.getloadavg()[0])


if __name__ == "__main__":
    main()
