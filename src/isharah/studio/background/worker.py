"""The studio's background processes. What is due follows from the database, so a restart loses no job."""

import logging
import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.studio.background.start import start_from
from isharah.studio.corpus import preparation
from isharah.studio.corpus.cache import reconcile_cache
from isharah.studio.corpus.errors import DiskFullError
from isharah.studio.corpus.partials import discard_abandoned
from isharah.studio.corpus.store import Corpus, Row

_IDLE_SECONDS = {"prepare": 1, "check": 3, "learn": 20}
_AFTER_ERROR_SECONDS = 30
_LIFELINE = "worker-"  # begins the name of the lock that the studio holds for each worker
_LONGEST_PAUSE = 300  # seconds before a worker that keeps dying is started again


@contextmanager
def working(corpus: Corpus, workers: int, init: Path | None = None) -> Iterator[None]:
    """Keep `workers` processes preparing videos, and one more training and checking, while the block runs.

    `init` is a run for the checking models to start from.
    """
    stop = threading.Event()
    lanes = [["prepare"]] * workers + [["check", "learn"]] * bool(workers)
    with corpus.alone("studio") as mine, ThreadPoolExecutor(len(lanes) + 1) as pool:
        if not mine:
            raise InputError(f"Another studio is running on {corpus.path}.")
        start_from(corpus, init)
        reconcile_cache(corpus)
        discard_abandoned(corpus)
        for lifeline in corpus.lock_file("studio").parent.glob(f"{_LIFELINE}*"):
            with suppress(OSError):
                lifeline.unlink()
        # What stopped a worker may have been mended since, or may have been the studio's own end.
        preparation.reset_attempts(corpus)
        pool.submit(_discard_hourly, corpus, stop)
        for lane in lanes:
            pool.submit(_supervise, corpus, lane, stop)
        try:
            yield
        finally:
            stop.set()


def prepare_next(corpus: Corpus) -> bool:
    """Prepare one recording. Returns whether there was one."""
    for recording_id in preparation.due_recordings(corpus, 100):
        with corpus.alone(f"recording-{recording_id % 100}") as mine:
            if mine and preparation.is_due(corpus, recording_id):
                _attempt(corpus, corpus.get("recordings", recording_id))
                return True
    return False


def _attempt(corpus: Corpus, recording: Row) -> None:
    from isharah.media.tracker.weights import fetch_weights
    from isharah.studio.background.prepare import prepare

    fetch_weights()  # if the tracker's weights can't be had, it is no fault of the recording
    preparation.note_attempts(corpus, recording["id"], recording["attempts"] + 1)
    try:
        if recording["attempts"] >= preparation.ATTEMPTS:
            raise InputError(f"Preparing the video stopped the worker {preparation.ATTEMPTS} times.")
        prepare(corpus, recording)
    except (OSError, DiskFullError):  # nor is a full disk
        preparation.note_attempts(corpus, recording["id"], recording["attempts"])
        raise
    except InputError as error:
        cause = str(error).replace(str(corpus.original(recording["digest"])), "The video")
        preparation.note_failure(corpus, recording, cause)


def _discard_hourly(corpus: Corpus, stop: threading.Event) -> None:
    while not stop.wait(3600):
        with suppress(InputError, OSError):  # such as a full disk; there is another hour
            discard_abandoned(corpus)


def _supervise(corpus: Corpus, lane: Sequence[str], stop: threading.Event) -> None:
    pause = 1
    while not stop.is_set():
        started, lifeline = time.monotonic(), f"{_LIFELINE}{uuid.uuid4().hex}"
        command = [sys.executable, "-P", "-m", __name__, str(corpus.path), lifeline, *lane]
        # In a session of its own, since Ctrl-C is for the studio to handle.
        with (
            corpus.alone(lifeline),
            subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, start_new_session=True
            ) as child,
        ):
            while child.poll() is None and not stop.wait(0.5):
                pass
            child.kill()
        pause = 1 if time.monotonic() - started > _LONGEST_PAUSE else min(2 * pause, _LONGEST_PAUSE)
        stop.wait(pause)


def _work(corpus: Corpus, lane: Sequence[str]) -> None:
    from isharah.studio.background.checker import check, learn

    jobs = {"prepare": prepare_next, "check": check, "learn": learn}
    due = dict.fromkeys(lane, 0.0)
    while True:
        name = next((name for name in lane if due[name] <= time.monotonic()), None)
        if name is None:
            time.sleep(0.2)
            continue
        try:
            pause = 0 if jobs[name](corpus) else _IDLE_SECONDS[name]
        except (InputError, OSError) as error:
            log.warning(f"Background work will be tried again: {error}")
            pause = _AFTER_ERROR_SECONDS
        due[name] = time.monotonic() + pause


def _leave_with_the_studio(lifeline: Path) -> None:
    """The studio holds this lock, which the system frees however the studio ends.

    Waiting on a pipe would be simpler, but on Windows a blocked read of standard input hangs the loading of libraries.
    """
    try:
        filelock.FileLock(lifeline).acquire(poll_interval=0.2)
    finally:
        os._exit(0)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    opened = Corpus(sys.argv[1])
    threading.Thread(target=_leave_with_the_studio, args=[opened.lock_file(sys.argv[2])], daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(10)  # pages come first
    _work(opened, sys.argv[3:])
