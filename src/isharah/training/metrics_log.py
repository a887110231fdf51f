"""`metrics.jsonl`, and TensorBoard on request."""

import io
import json
from pathlib import Path

from isharah.core.launch import rank


class MetricsLog:
    def __init__(self, run: Path, size: int, step: int, tensorboard: bool) -> None:
        """Lines past `size` bytes came after the checkpoint that training resumes from, and are dropped.

        Of several processes, only the first keeps a log.
        """
        self._file = io.BytesIO() if rank() else (run / "metrics.jsonl").open("ab")
        self._file.truncate(min(size, self._file.tell()))
        self._board = None
        if tensorboard and not rank():
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(run / "tensorboard", purge_step=step + 1)

    def write(self, step: int, **values: float) -> int:
        """Returns the size of the log."""
        self._file.write(json.dumps({"step": step, **values}).encode() + b"\n")
        self._file.flush()
        if self._board:
            for name, value in values.items():
                self._board.add_scalar(name, value, step)
        return self._file.tell()

    def close(self) -> None:
        self._file.close()
        if self._board:
            self._board.close()
