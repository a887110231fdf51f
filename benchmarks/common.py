"""What the benchmark scripts share."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple


class Measured(NamedTuple):
    out: str
    seconds: float
    peak_gb: float  # resident memory of the largest process
    cpu_seconds: float

    @property
    def json(self) -> Any:
        return json.loads(self.out)


def isharah(*args: object) -> Measured:
    """Run a command as a user would, in a process of its own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        # A child inherits its parent's peak memory, so a small process in between does the measuring.
        measure = (
            "import resource, subprocess, sys, time; t = time.perf_counter(); status = subprocess.call(sys.argv[2:]); "
            "usage = resource.getrusage(resource.RUSAGE_CHILDREN); "
            "figures = time.perf_counter() - t, usage.ru_maxrss, usage.ru_utime + usage.ru_stime; "
            "print(*figures, file=open(sys.argv[1], 'w')); sys.exit(status)"
        )
        command = [sys.executable, "-c", measure, peak.name, sys.executable, "-m", "isharah", *map(str, args)]
        out = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        seconds, resident, cpu_seconds = map(float, peak.read().split())
    return Measured(out, seconds, resident * (1 if sys.platform == "darwin" else 1024) / 1e9, cpu_seconds)


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("--data", type=Path, default=os.environ.get("ISHARAH_DATA"), help="default: $ISHARAH_DATA")
    options.add_argument("--work", type=Path, help="keep datasets and runs here, and reuse what is there")
    return options


@contextmanager
def workspace(options: argparse.Namespace) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
        yield folder


def report(name: str, **figures: object) -> None:
    rounded = {key: round(value, 3) if isinstance(value, float) else value for key, value in figures.items()}
    print(json.dumps({"benchmark": name, **rounded}), flush=True)


def timed(work: Any) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
