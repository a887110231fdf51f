"""Reading a whole dataset in the background, starting with the clips that someone is looking at."""

import asyncio
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isharah.apps.view.playback import without_folders
from isharah.apps.view.reader import Reader, Reading, Timing
from isharah.apps.view.search import Rows
from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.media.video import stopped_by

_FIRST_BATCH, _LARGEST_BATCH = 4, 512  # clips
_BATCH_SECONDS = 0.7  # what a clip that is opened may have to wait for


class Readings:
    """One thread runs the model, and is the only writer. Requests only look."""

    def __init__(self, reader: Reader) -> None:
        self.reader, self._samples = reader, list(reader.dataset.samples.values())
        self._readings: list[Reading | None] = [None] * len(self._samples)
        self.readable = np.array([reader.can_read(sample) for sample in self._samples], bool)
        self.pending = self.readable.copy()
        self._used = np.zeros_like(self.readable)
        self._wrong, self._words = np.full((2, len(self._samples)), -1)  # -1 until a clip is read and scored
        self._wanted: Rows = np.arange(0)
        self._thread, self._stop = ThreadPoolExecutor(1), threading.Event()

    def __getitem__(self, row: int) -> Reading | None:
        return self._readings[row]

    def start(self) -> None:
        self._thread.submit(self._read_next, _FIRST_BATCH)

    def stop(self) -> None:
        self._stop.set()
        self._thread.shutdown(cancel_futures=True)

    def prefer(self, rows: Rows) -> None:
        self._wanted = rows

    def unused(self, rows: Rows) -> Rows:
        """Those that have been read, and that neither trained the run nor chose its weights."""
        return np.compress(~self._used[rows] & ~self.pending[rows], rows)

    def worst_first(self, rows: Rows) -> Rows:
        """As in the error report: by errors, and then the shortest label. Clips without a score come last."""
        return rows[np.lexsort((self.pending[rows], self._words[rows], -self._wrong[rows]))]

    def totals(self, rows: Rows) -> tuple[int, int, int]:
        """Clips, errors and words, over the scored clips that are new to the run."""
        scored = (unused := self.unused(rows))[self._wrong[unused] >= 0]
        return len(scored), int(self._wrong[scored].sum()), int(self._words[scored].sum())

    async def timed(self, row: int) -> tuple[Reading | None, Timing]:
        """One clip, ahead of the rest."""

        def work() -> tuple[Reading | None, Timing]:
            if self.pending[row]:
                self._read([row])
            if (reading := self[row]) and not reading.fault:
                with suppress(InputError):  # its video has gone since, which the player reports
                    return reading, self.reader.time(self._samples[row])
            return reading, Timing()

        return await asyncio.wrap_future(self._thread.submit(work))

    @cached_property
    def _likely_used(self) -> NDArray[np.bool_]:
        with suppress(InputError, OSError):  # reading the first clip meets the same fault, and reports it
            return np.array([self.reader.uses.exact(sample) is not None for sample in self._samples], bool)
        return np.zeros_like(self.readable)

    def _read_next(self, size: int) -> None:
        wanted = self._wanted
        due = wanted[self.pending[wanted]]
        if not len(due := due if len(due) else np.flatnonzero(self.pending)):
            return
        rows = due[np.argsort(self._likely_used[due], kind="stable")][:size].tolist()  # errors are mostly in new clips
        if any(self.reader.needs_decoding(self._samples[row]) for row in rows):
            rows = rows[:1]
        started = time.perf_counter()
        self._read(rows)
        fitting = int(len(rows) * _BATCH_SECONDS / (time.perf_counter() - started))
        with suppress(RuntimeError):  # the server is stopping
            self._thread.submit(self._read_next, max(1, min(fitting, 4 * size, _LARGEST_BATCH)))

    def _read(self, rows: list[int]) -> None:
        samples = [self._samples[row] for row in rows]
        try:
            with stopped_by(self._stop):
                readings = self.reader.read(samples)
        except CancelledError:
            raise
        except Exception as error:  # one clip's fault, even a lack of memory, mustn't stop the rest
            if len(rows) > 1:
                for row in rows:
                    self._read([row])
                return
            log.warning(f"Clip {samples[0].id} can't be read: {error}")
            paths = self.reader.dataset.path, self.reader.model.run.path
            readings = [Reading(fault=without_folders(error, samples[0], *paths) or type(error).__name__)]
        for row, reading in zip(rows, readings, strict=True):
            self._readings[row], self._used[row] = reading, reading.use is not None
            if reading.errors:
                self._words[row], self._wrong[row] = reading.errors.words, reading.errors.wrong
            self.pending[row] = False
