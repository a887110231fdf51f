"""Times the import of many small keypoint files against plainly reading and copying them, and measures its peak memory.

python benchmarks/importing.py [--files 100000] [--form npy|flat|frames] [--cold]

The clips are synthetic. `npy` is a file of [60, 86, 2] for each clip, `flat` one of [30, 258], and `frames` a folder of
30 files of 1662 numbers. `--cold` drops the files from the page cache before each pass, which needs Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from keypoint_forms import flat_rows

from isharah.core.layouts import HOLISTIC, HOLISTIC75
from isharah.datasets.synthetic import SyntheticSigners

FORMS = {
    "npy": lambda clip: clip[:60],
    "flat": lambda clip: flat_rows(clip[:30], HOLISTIC75),
    "frames": lambda clip: flat_rows(clip[:30], HOLISTIC),
}


def write_clips(folder: Path, form: str, files: int) -> list[Path]:
    paths, rows = [], ["id,gloss,pose"]
    clip = FORMS[form](SyntheticSigners(list("ABCDEF")).perform(list("ABCDEF"), "signer", 0)).astype(np.float32)
    for at in range(files // len(clip) if form == "frames" else files):
        name = f"sign{at % 250}/{at}"
        values = clip * np.float32(1 + at * 1e-6)
        own = {f"{name}/{n}.npy": row for n, row in enumerate(values)} if form == "frames" else {f"{name}.npy": values}
        (folder / next(iter(own))).parent.mkdir(parents=True, exist_ok=True)
        for file, array in own.items():
            np.save(folder / file, array)
            paths.append(folder / file)
        rows.append(f"c{at},SIGN{at % 250},{name if form == 'frames' else file}")
    (folder / "clips.csv").write_text("\n".join(rows), encoding="utf-8")
    return paths


def evict(paths: list[Path]) -> None:
    os.sync()
    for path in paths:
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def copy(paths: list[Path], to: Path) -> None:
    """The disk's pace for an import, which must write as much as it reads."""
    with to.open("wb") as file:
        for path in paths:
            file.write(path.read_bytes())
        file.flush()
        os.fsync(file.fileno())
    to.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--form", choices=FORMS, default="npy")
    parser.add_argument("--cold", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        paths = write_clips(folder, options.form, options.files)
        command = [sys.executable, "-m", "isharah", "import", folder / "clips.csv", folder / "dataset", "--fps", "30"]
        passes = {
            "read": lambda: sum(len(path.read_bytes()) for path in paths),
            "copy": lambda: copy(paths, folder / "copy"),
            "numpy_load": lambda: sum(np.load(path).size for path in paths),
            "import": lambda: subprocess.run(command, check=True, capture_output=True),
        }
        seconds, cpu_seconds = {}, {}
        for name, run in passes.items():
            if options.cold:
                evict(paths)
            started, used = time.perf_counter(), sum(os.times()[:4])
            run()
            seconds[name] = round(time.perf_counter() - started, 2)
            cpu_seconds[name] = round(sum(os.times()[:4]) - used, 2)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        figures = {
            "files": len(paths),
            "megabytes": round(sum(path.stat().st_size for path in paths) / 1e6),
            "seconds": seconds,
            "cpu_seconds": cpu_seconds,
            "import_to_read": round(seconds["import"] / seconds["read"], 1),
            "import_to_copy": round(seconds["import"] / seconds["copy"], 1),
            "peak_megabytes": round(peak / 1e6),
        }
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
