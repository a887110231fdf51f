"""What each reviewer and annotator gets next: the most doubtful first, and not what a colleague has open."""

import threading
import time
from collections.abc import Collection

from isharah.studio.corpus.store import Corpus, Row

_GIVEN = 2  # items: one for the screen, and one to load behind it
_HELD_SECONDS = 600
_LOOK_AHEAD = 200  # rows; more than a team holds at once

# Each has the rows that wait for the person ?, and their order. Nobody approves their own annotation.
_UNAPPROVED = "approver IS NULL AND (gloss = '' OR author IS NOT ?)"
_QUEUES = {
    "cuts": ("recordings WHERE stage = 'cut' AND ?", "doubt DESC, id"),
    "signing": ("clips WHERE stage = 'signing' AND ?", "priority DESC, id"),
    "sentences": (f"sentences WHERE reference IS NOT NULL AND NOT retired AND {_UNAPPROVED}", "id"),
    "clips": (f"clips WHERE stage = 'separate' AND {_UNAPPROVED}", "id"),
}


class Queues:
    """Holding only spares people double work, so it lives in memory. Versions are what keep edits safe."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus = corpus
        self._held: dict[tuple[str, int], tuple[int, float]] = {}  # by whom, and until when
        self._lock = threading.Lock()

    def take(self, queue: str, person: Row, skip: Collection[int]) -> tuple[list[int], int]:
        """The next ids for this person, and how many wait in all."""
        source, order = _QUEUES[queue]
        me, now = person["id"], time.monotonic()
        ids = self.corpus.column(f"SELECT id FROM {source} ORDER BY {order} LIMIT ?", me, _LOOK_AHEAD + len(skip))
        with self._lock:
            self._held = {key: hold for key, hold in self._held.items() if hold[1] > now}
            theirs = {row for (name, row), (holder, _) in self._held.items() if name == queue and holder != me}
            chosen = sorted((each for each in ids if each not in skip), key=theirs.__contains__)[:_GIVEN]
            self._held |= {(queue, each): (me, now + _HELD_SECONDS) for each in chosen if each not in theirs}
        return chosen, self.corpus.value(f"SELECT count(*) FROM {source}", me)
