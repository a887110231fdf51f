"""Named rewrites of glosses or text before scoring. None is applied unless it is asked for."""

import re
from collections.abc import Callable
from itertools import groupby

from isharah.core.text import Glosses, spelling_key

_PHOENIX_MARKS = {"__EMOTION__", "__PU__", "__LEFTHAND__", "__EPENTHESIS__"}
_PHOENIX_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"loc-|cl-|qu-|poss-|lh-|-PLUSPLUS", ""),
        (r"(?<=[A-Z]{2})RAUM", ""),
        (r"S0NNE", "SONNE"),
        (r"HABEN2", "HABEN"),
        (r"ZEIGEN$", "ZEIGEN-BILDSCHIRM"),
    )
]


def phoenix(glosses: Glosses) -> Glosses:
    """PHOENIX's customary clean-up: prefixes and marks go, spellings are unified, and repeats are merged."""
    cleaned = []
    for gloss in glosses:
        for pattern, replacement in _PHOENIX_RULES:
            gloss = pattern.sub(replacement, gloss)
        if gloss and gloss not in _PHOENIX_MARKS:
            cleaned.append(gloss)
    return tuple(gloss for gloss, _ in groupby(cleaned))


CLEANUPS: dict[str, Callable[[Glosses], Glosses]] = {"phoenix": phoenix}
TEXT_CLEANUPS: dict[str, Callable[[str], str]] = {"lower": str.lower, "arabic": spelling_key}
