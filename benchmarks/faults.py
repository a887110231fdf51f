"""Kills commands at random moments and fills the disk under them, then runs each again.

A trial is corrupt if it leaves a visible output that doesn't open, or a finished one that differs from an
undisturbed command's. It is recovered if the same command then ends with that result.
A full disk is unclear unless it gives exit status 2 and names the cause.
The disk is a small tmpfs where this account may mount one. Elsewhere a limit on the size of files stands in for it.
"""

import csv
import io
import json
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import numpy as np
from common import parser, report, workspace

os.environ |= {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}  # a fork keeps one thread, and workers would import

import isharah
from isharah import cli
from isharah.datasets import extraction
from isharah.datasets.synthetic import SyntheticSigners
from isharah.formats.keypoint_file import read_keypoint_file
from isharah.runs.tensors import read_tensors
from isharah.studio.corpus.store import Corpus
from isharah.studio.demo.example import FPS, perform
from isharah.studio.demo.figure import Look, film
from isharah.training import trainer
from isharah.workflows import extract

STORED = Path(__file__).resolve().parents[1] / "tests/stored"
TINY = "--epochs 4 --set width=8 --set hand_width=4 --set depth=1"
# Each runs in a folder of its own, beside `inputs`. The second of a pair is copied to `out` beforehand.
COMMANDS = {
    "import": ("import ../inputs/clips.csv out --fps 30", None),
    "import --force": ("import ../inputs/clips.csv out --fps 30 --force", "dataset"),
    "extract": ("extract out", "filmed"),
    "extract --out": ("extract ../inputs/videos --out out", None),
    "train": (f"train ../inputs/dataset out {TINY}", None),
    "benchmark": (f"benchmark ../inputs/dataset out --models pose --seeds 2 {TINY}", None),
    "corpus release": ("corpus release corpus out --for research --isharah", None),
}
PAGE = 4096
UNFINISHED = "unfinished"


def make_inputs(folder: Path) -> None:
    shutil.unpack_archive(STORED / "dataset.zip", folder / "dataset")
    (folder / "videos").mkdir()
    signers, clips, videos = SyntheticSigners(["A", "B"], frames_per_sign=14), ["id,gloss,split,pose"], ["id,video"]
    for at in range(40):
        np.save(folder / f"{at}.npy", signers.perform(["A", "B"], "one", at))
        clips.append(f"{at},A B,{'train' if at % 4 else 'test'},{at}.npy")
    for at in range(3):
        moves = perform(signers, ["A B"], str(at))[6:9]
        film(moves, FPS, Look(), folder / f"videos/{at}.mp4")
        videos.append(f"{at},videos/{at}.mp4")
    for name, rows in (("clips", clips), ("videos", videos)):
        (folder / f"{name}.csv").write_text("\n".join(rows) + "\n")
    isharah.import_dataset(folder / "videos.csv", folder / "filmed")


def read_out(folder: Path) -> dict[str, object]:
    """Open all that is visible in `out`, and give what is final of it, without names or times that vary."""
    found: dict[str, object] = {}
    for path in sorted((folder / "out").rglob("*")):
        name = path.relative_to(folder).as_posix()
        if "/." in name or path.is_dir() or "shard-" in name:
            continue
        if path.name == "dataset.json":
            dataset = isharah.load_dataset(path.parent)
            found |= {
                f"keypoints of {each}": dataset.keypoints.read(each).keypoints.tobytes() for each in dataset.keypoints
            }
        elif path.name == "run.json":
            if json.loads(path.read_text())["outcome"]:
                weights = isharah.load_model(path.parent).network.state_dict()
                lines = map(json.loads, path.with_name("metrics.jsonl").read_text().splitlines())
                found[name] = (
                    [each.numpy().tobytes() for each in weights.values()],
                    [{**a, "seconds": 0} for a in lines],
                )
        elif path.suffix == ".safetensors":
            read_tensors(path)
            if path.stem == "checkpoint":
                found[name] = UNFINISHED
        elif path.suffix == ".pose":
            note = extract.source_note(path)
            found[name] = read_keypoint_file(path).keypoints.tobytes(), note.exists() and note.read_text()
        elif path.name == "results.csv":
            for row in csv.DictReader(path.read_text().splitlines()):
                found[f"{row['split']} WER"] = row["wer"] if row["seeds"] == "2" else UNFINISHED
        elif path.name == "seen.json":
            seen = json.loads(path.read_text())
            found[name] = {key: sorted(map(str, each)) for key, each in seen.items() if isinstance(each, list)}
        elif path.suffix == ".zip" or path.stem in ("metrics", "results", "README"):  # these hold times
            found[name] = None
        else:
            found[name] = path.read_bytes()
    return found


def is_sound(folder: Path, whole: list[dict[str, object]], adds: bool) -> bool:
    """Whether the output is part of one of `whole` or, for a command that never `adds` bit by bit, all or nothing."""
    corpus = Corpus(folder / "corpus")
    try:
        found = {name: value for name, value in read_out(folder).items() if value != UNFINISHED}
        agrees = any(found.items() <= each.items() if adds else found in ({}, each) for each in whole)
        return agrees and corpus.value("PRAGMA integrity_check") == "ok"
    except (ValueError, OSError):
        return False
    finally:
        corpus.close()


def run(command: str, folder: Path, kill_after: float | None = None, file_limit: int | None = None) -> tuple[int, str]:
    """The exit status and messages of a command, forked from this process, which has imported everything."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        status = 1
        try:
            os.chdir(folder)
            sys.stdout = sys.stderr = os.fdopen(writer, "w", buffering=1)
            if file_limit is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
            cli.main(command.split())
        except SystemExit as stopped:
            status = stopped.code
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(status)
    os.close(writer)
    if kill_after is not None:
        time.sleep(kill_after)
        os.kill(child, signal.SIGKILL)
    with os.fdopen(reader) as messages:
        said = messages.read()
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), said


@contextmanager
def small_disk(folder: Path) -> Iterator[bool]:
    folder.mkdir(exist_ok=True)
    mounted = not subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder], check=False).returncode
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


def measure(name: str, folder: Path, mounted: bool, trials: dict[str, int], rng: random.Random) -> bool:
    command, start = COMMANDS[name]

    def reset() -> None:
        for each in folder.iterdir():
            shutil.rmtree(each)
        shutil.unpack_archive(STORED / "corpus.zip", folder / "corpus")
        if start:
            shutil.copytree(folder / "../inputs" / start, folder / "out")

    reset()
    with chdir(folder), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), suppress(SystemExit):
        cli.main(command.split())  # once in this process, so that no fork has anything left to import or compile
    reset()
    before, free, started = read_out(folder), shutil.disk_usage(folder).free, time.perf_counter()
    status, said = run(command, folder)
    seconds, expected = time.perf_counter() - started, read_out(folder)
    assert status == 0, said
    largest = max(path.stat().st_size for path in (folder / "out").rglob("*"))
    need = max(free - shutil.disk_usage(folder).free, largest) if mounted else largest
    passed = True
    for fault, count in trials.items():
        counts = Counter(stopped=0, corrupt=0, recovered=0, unclear=0)
        while counts["stopped"] < count:
            reset()
            if fault == "kill":
                status, said = run(command, folder, kill_after=rng.uniform(0, 1.2 * seconds))
            elif mounted:  # drafts and checkpoints need room for a while, too
                room = rng.randrange(0, 4 * need if rng.random() < 0.5 else need, PAGE)
                (folder / "filler").write_bytes(bytes(max(0, shutil.disk_usage(folder).free - room)))
                status, said = run(command, folder)
                (folder / "filler").unlink()
            else:
                status, said = run(command, folder, file_limit=rng.randrange(need))
            if status == 0 and read_out(folder) == expected:  # the fault came too late
                continue
            unclear = fault != "kill" and (status != 2 or not any(a in said for a in ("space", "too large")))
            corrupt = not is_sound(folder, [before, expected], adds=name.startswith(("extract", "train", "bench")))
            status, again = run(command, folder)
            is_done = status == 0 or "already exists. Choose" in again  # a kill can come after the last rename
            recovered = is_done and read_out(folder) == expected
            counts["drafts_left"] += any(folder.rglob(".*.draft-*"))
            if corrupt or unclear or not recovered:
                passed = False
                print(f"{name}: {corrupt=}, {unclear=}, {recovered=}\n{said}{again}", file=sys.stderr)
            counts.update(stopped=1, corrupt=corrupt, recovered=recovered, unclear=unclear)
        report("faults", command=name, fault=fault, seconds=seconds, **counts)
    return passed


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    options.add_argument("--kills", type=int, default=20)
    options.add_argument("--fills", type=int, default=10)
    options.add_argument("--seed", type=int, default=0)
    chosen = options.parse_args()
    trainer._CHECKPOINT_SECONDS = extraction._SAVE_SECONDS = 0  # so that faults meet saves, and work this short resumes
    with workspace(chosen) as work, small_disk(work / "disk") as mounted:
        if not (work / "inputs").exists():
            make_inputs(work / "inputs")
        (work / "disk/inputs").symlink_to(work.resolve() / "inputs")
        trials = {"kill": chosen.kills, "full disk" if mounted else "file-size limit": chosen.fills}
        passed = []
        for name in chosen.commands:
            (folder := work / "disk" / "trial").mkdir()
            passed.append(measure(name, folder, mounted, trials, random.Random(chosen.seed)))
            shutil.rmtree(folder)
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
