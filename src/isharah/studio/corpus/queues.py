"""What each reviewer and annotator gets next: the most doubtful first, and not what a colleague has open."""

import threading
import time
from collections.abc import Collection
from typing import NamedTuple

from isharah.studio.corpus.people import called
from isharah.studio.corpus.store import Corpus, Row

_HELD_SECONDS = 150  # an open page renews its hold, though in a background tab only once a minute
_LOOK_AHEAD = 200  # rows; more than a team holds at once

# Each has the rows that wait for the person ?, and their order. Nobody approves their own annotation.
_UNAPPROVED = "approver IS NULL AND (gloss = '' OR author IS NOT ?)"
_QUEUES = {
    "cuts": ("recordings WHERE stage = 'cut' AND ?", "doubt DESC, id"),
    "signing": ("counted_clips WHERE stage = 'signing' AND ?", "priority DESC, id"),
    "sentences": (f"sentences WHERE reference IS NOT NULL AND NOT retired AND {_UNAPPROVED}", "id"),
    "clips": (f"counted_clips WHERE stage = 'separate' AND {_UNAPPROVED}", "id"),
}
_SISTERS = {"sentences": "clips", "clips": "sentences"}


class Place(NamedTuple):
    """Where a person is in a queue."""

    page: int  # tells their tabs apart
    open: int | None
    skip: Collection[int]


class Turn(NamedTuple):
    next: list[int]
    waiting: int
    waiting_elsewhere: int  # in the sister queue, which the same page shows
    colleague: str | None  # who else has the item open


class _Hold(NamedTuple):
    queue: str
    open: int | None  # on the screen, so given to nobody else
    loaded: int | None  # behind it, so given to others last
    until: float


class Queues:
    """Holding only spares people double work, so it lives in memory. Versions are what keep edits safe."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._holds: dict[tuple[int, int], _Hold] = {}  # by person and page
        self._lock = threading.Lock()

    def take(self, queue: str, person: Row, place: Place) -> Turn:
        """The next ids for a page. It holds the item that it has open, or else the first of these."""
        source, order = _QUEUES[queue]
        me, now, skip = person["id"], time.monotonic(), {*place.skip, place.open}
        ids = self.corpus.column(f"SELECT id FROM {source} ORDER BY {order} LIMIT ?", me, _LOOK_AHEAD + len(skip))
        with self._lock:
            self._holds = {key: hold for key, hold in self._holds.items() if hold.until > now}
            theirs = [(who, hold) for (who, _), hold in self._holds.items() if hold.queue == queue and who != me]
            holders, loaded = {hold.open: who for who, hold in theirs}, {hold.loaded for _, hold in theirs}
            free = (each for each in ids if each not in skip and each not in holders)
            chosen = sorted(free, key=loaded.__contains__)[: 1 if place.open else 2]
            rest = iter(chosen)
            self._holds[me, place.page] = _Hold(
                queue, place.open or next(rest, None), next(rest, None), now + _HELD_SECONDS
            )
        elsewhere = self._count(_SISTERS[queue], me) if queue in _SISTERS else 0
        colleague = called(self.corpus, holders.get(place.open)) if place.open else None
        return Turn(chosen, self._count(queue, me), elsewhere, colleague)

    def release(self, person: Row, page: int) -> None:
        with self._lock:
            self._holds.pop((person["id"], page), None)

    def _count(self, queue: str, person_id: int) -> int:
        return int(self.corpus.value(f"SELECT count(*) FROM {_QUEUES[queue][0]}", person_id))
