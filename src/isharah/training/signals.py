"""Stopping at a moment of our choosing."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred_interrupt() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into an event, so that the step can end and be saved."""
    stop = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    earlier = {kind: signal.getsignal(kind) for kind in (signal.SIGINT, signal.SIGTERM) if in_main}

    def restore() -> None:
        for kind, handler in earlier.items():
            signal.signal(kind, handler)

    def defer(*_: object) -> None:
        stop.set()
        restore()

    for kind in earlier:
        signal.signal(kind, defer)
    try:
        yield stop
    finally:
        restore()
