"""Messages and progress bars. Both go to standard error, which leaves standard output to results."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

log = logging.getLogger("isharah")

_PLAIN_EVERY = 15  # seconds between progress lines where there is no terminal to draw a bar in

T = TypeVar("T")


@contextmanager
def progress(task: str, done: float = 0) -> Iterator[Callable[[float, str], None]]:
    """Yield `update(share done, note)`, which shows the time left. Silent if the log is above INFO."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    console = Console(stderr=True)
    drawn = console.is_terminal and log.isEnabledFor(logging.INFO)
    columns = (
        TextColumn(task, markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.description}"),
    )
    started = logged = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not drawn, refresh_per_second=2) as bar:
        row = bar.add_task("", total=1)

        def update(share: float, note: str) -> None:
            nonlocal logged
            now = time.monotonic()
            left = round((now - started) * max(0, 1 - share) / max(share - done, 1e-6))
            status = f"{left // 3600}:{left // 60 % 60:02}:{left % 60:02} left  {note}".rstrip()
            if drawn:
                bar.update(row, completed=share, description=status)
            elif now - logged > _PLAIN_EVERY:
                logged = now
                log.info(f"{task}: {share:.0%}, {status}")

        yield update


def track(items: Iterable[T], total: int, task: str) -> Iterator[T]:
    with progress(task) as update:
        for count, item in enumerate(items, 1):
            yield item
            update(count / total, "")
