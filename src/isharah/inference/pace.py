"""How fast a clip is signed, read off a first pass, so that a second can see it at the pace of training.

Frame rates are often unknown, and signers differ twofold in speed. Either shows as an unusual pace.
"""

from collections.abc import Iterable
from statistics import median

from isharah.ctc.labels import LogProbs
from isharah.ctc.search import greedy_search

_TOLERANCE = 1.3  # a clip within this factor of the aim is read only once
_AIM = 0.85  # of the usual pace; slightly faster signing is read best
_LONGEST = 500  # steps; anything longer is no single sentence, and has no one pace


def pace_of(log_probs: LogProbs | None) -> float | None:
    """Steps from one gloss to the next, which rest at either end doesn't affect. None without two glosses."""
    if log_probs is None or len(log_probs) > _LONGEST:
        return None
    _, starts = greedy_search(log_probs)
    return (starts[-1] - starts[0]) / (len(starts) - 1) if len(starts) > 1 else None


def usual_pace(scores: Iterable[LogProbs | None]) -> float:
    """0 if no clip has one."""
    paces = [pace for pace in map(pace_of, scores) if pace]
    return median(paces) if paces else 0.0


def speed_up(log_probs: LogProbs | None, usual: float) -> float | None:
    """How many times faster to read a clip again, or None if it is near enough to the usual pace."""
    pace = pace_of(log_probs) if usual else None
    if pace is None or 1 / _TOLERANCE <= (ratio := pace / (_AIM * usual)) <= _TOLERANCE:
        return None
    return min(max(ratio, 0.5), 3)
