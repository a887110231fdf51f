"""How quickly `isharah view` answers at 30,000 clips, over HTTP on loopback.

The labels are Isharah-2000's real ones, repeated under new ids to make up the number. The keypoints are synthetic,
and short so that they fit in 700 MB. The run is trained for seconds, so this shows time and memory only.
"""

import subprocess
import sys
import time
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import psutil
from common import isharah, parser, report, timed, workspace
from msgspec.structs import replace

from isharah import import_dataset
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses
from isharah.datasets.dataset import Dataset, Protocol
from isharah.datasets.synthetic import SyntheticSigners

CLIPS = 30_000
PERFORMED = 200  # clips, which the others repeat
TRAINED = 50
REPEATS = 20  # of each request


def make_dataset(source: Path, work: Path) -> None:
    labelled = [each for each in import_dataset(source, work / "labels", force=True).samples.values() if each.gloss]
    samples = [replace(each, id=f"{each.id}-{at}") for at, each in enumerate(islice(cycle(labelled), CLIPS))]
    signers = SyntheticSigners((gloss for each in samples[:PERFORMED] for gloss in each.gloss), frames_per_sign=6)
    clips = [Poses(signers.perform(each.gloss, "s", each.id)[:32], ISHARAH86, 25) for each in samples[:PERFORMED]]
    dataset, ids = Dataset.create(work / "clips", samples, None), [each.id for each in samples]
    dataset.keypoints.add(zip(ids, cycle(clips)))
    dataset.add_protocols(
        {"few": Protocol("clips", ids[:TRAINED]), "halves": Protocol("clips", ids[::2], test=ids[1::2])}
    )


@contextmanager
def viewing(*args: object):
    command = [sys.executable, "-m", "isharah", "view", *map(str, args), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), timeout=60, trust_env=False) as client:
                yield client, psutil.Process(process.pid)
        finally:
            process.terminate()


def measure(name: str, dataset: Dataset, *options: object) -> None:
    sample = list(dataset.samples.values())[CLIPS // 2]
    requests = {
        "all clips": ("clips", {}),
        "last page": ("clips", {"page": CLIPS}),
        "one letter": ("clips", {"q": "ا"}),
        "many letters": ("clips", {"q": "ا ل م ي و ه ن ر س ب"}),
        "gloss": ("clips", {"q": sample.gloss[0], "field": "gloss"}),
        "sentence": ("clips", {"q": sample.text or " ".join(sample.gloss)}),
        "signer and split": ("clips", {"signer": sample.signer, "protocol": "halves", "split": "test"}),
        "clip": ("clip", {"id": sample.id}),
        "keypoints": ("keypoints", {"id": sample.id}),
    }
    started = time.perf_counter()
    with viewing(dataset.path, *options) as (client, process):

        def ask(route: str, query: dict) -> httpx.Response:
            return client.get(f"api/{route}", params=query).raise_for_status()

        progress = ask("clips", {}).json()["progress"]
        report(f"{name}: start", seconds=time.perf_counter() - started)
        while progress and progress["pending"] == progress["readable"]:
            time.sleep(0.05)
            progress = ask("clips", {}).json()["progress"]
        if progress:
            report(f"{name}: first readings", seconds=time.perf_counter() - started)
        for kind, request in requests.items():
            before = sum(process.cpu_times()[:2])
            times = [1000 * timed(lambda request=request: ask(*request)) for _ in range(REPEATS)]
            cpu_ms = 1000 * (sum(process.cpu_times()[:2]) - before) / REPEATS  # with a run, its reading too
            report(f"{name}: {kind}", median_ms=float(np.median(times)), slowest_ms=max(times), cpu_ms=cpu_ms)
        report(f"{name}: end", gb=process.memory_info().rss / 1e9, progress=ask("clips", {}).json()["progress"])


def main() -> None:
    options = parser(__doc__).parse_args()
    with workspace(options) as work:
        if not (work / "clips").exists():
            make_dataset(options.data / "isharah-2000", work)
        if not (work / "run").exists():
            isharah("train", work / "clips", work / "run", "--protocol", "few", "--epochs", 1)
        measure("alone", dataset := Dataset(work / "clips"))
        measure("while a run reads", dataset, "--run", work / "run")


if __name__ == "__main__":
    main()
