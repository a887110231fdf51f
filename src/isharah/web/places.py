"""The server's places for requests and cameras, and taking them back from clients that stall."""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from starlette.types import Message, Receive

_PATIENCE = 60.0  # seconds of lag at which a client loses its place
_GRACE = 5.0  # and at which it does so if another client needs one
_SLOWEST = 1_000  # bytes a second; a client that sends fewer falls behind, so a trickle holds no place for good


class Place:
    def __init__(self) -> None:
        self._lag = 0.0
        self._waiting: tuple[float, asyncio.Timeout] | None = None  # since when, and until

    @property
    def lag(self) -> float:
        """Seconds that the client is now keeping the server waiting, beyond what its bytes have made up for."""
        return self._lag + monotonic() - self._waiting[0] if self._waiting else 0.0

    async def receive(self, receive: Receive) -> Message:
        """The client's next message, or TimeoutError once it has lost its place."""
        try:
            async with asyncio.timeout(max(0.0, _PATIENCE - self._lag)) as deadline:
                self._waiting = monotonic(), deadline
                message = await receive()
            content = message.get("body") or message.get("bytes") or message.get("text") or b""
            self._lag = max(0.0, self.lag - len(content) / _SLOWEST)
        finally:
            self._waiting = None
        if self._lag >= _PATIENCE:
            raise TimeoutError
        return message

    def revoke(self) -> None:
        self._lag = math.inf
        if self._waiting and not self._waiting[1].expired():
            self._waiting[1].reschedule(0)


class Places:
    def __init__(self, count: int) -> None:
        self._count, self._taken = count, set[Place]()

    @property
    def are_full(self) -> bool:
        return len(self._taken) >= self._count and all(place.lag <= _GRACE for place in self._taken)

    @contextmanager
    def take(self) -> Iterator[Place]:
        """A free place, or else that of the client furthest behind. Ask `are_full` first."""
        if len(self._taken) >= self._count:
            stalled = max(self._taken, key=lambda place: place.lag)
            stalled.revoke()
            self._taken.remove(stalled)
        self._taken.add(place := Place())
        try:
            yield place
        finally:
            self._taken.discard(place)
