"""Where one gloss of a label ends and the next begins."""

import re
from collections.abc import Collection, Sequence

from isharah.core.errors import some
from isharah.core.log import log
from isharah.core.text import Glosses

_MARKS = "/|;,／、，；،؛"
_QUOTED = r"""'([^']*)'|"([^"]*)\""""
_LIST = re.compile(rf"\[ ?(?:(?:{_QUOTED}),? ?)+\]")  # as pandas writes a list of strings


def one_gloss(words: str) -> str:
    """Spaces separate glosses in every file that we write, so a gloss of several words joins them with '_'."""
    return "_".join(words.split())


def split_label(label: str, separator: str) -> Glosses:
    glosses = ["".join(each) for each in re.findall(_QUOTED, label)] if _LIST.fullmatch(label) else None
    return tuple(filter(None, map(one_gloss, glosses or label.split(separator))))


def find_separator(labels: Collection[str], source: object) -> str:
    """A space, unless most of the different labels hold one mark and few have a space anywhere but beside it."""
    distinct = [label for label in dict.fromkeys(labels) if label and not _LIST.fullmatch(label)]
    counts = {mark: sum(mark in label.strip(mark) for label in distinct) for mark in _MARKS}
    mark = max(counts, key=counts.__getitem__)
    if 2 * counts[mark] < len(distinct) or not counts[mark]:
        return " "
    example = next(label for label in distinct if mark in label)
    spaced = sum(any(" " in gloss.strip() for gloss in label.split(mark)) for label in distinct)
    if counts[mark] > 1 and 2 * spaced < counts[mark]:
        log.warning(
            f"{source}: taking '{mark}' to separate glosses, as in '{example}'. "
            'If it is part of a gloss, add --gloss-separator " ".'
        )
        return mark
    log.warning(
        f"{source}: labels such as '{example}' hold '{mark}', which is kept as part of a gloss. "
        f'If it separates glosses, add --gloss-separator "{mark}".'
    )
    return " "


def hold_sentences(annotations: Collection[Sequence[str]], source: object) -> bool:
    """Whether timed annotations, given clip by clip, are whole sentences: mostly alone in a clip, and with spaces."""
    every = [each for clip in annotations for each in clip]
    spaced = [each for each in every if " " in each]
    if 2 * sum(len(clip) == 1 for clip in annotations) > len(every) and 2 * len(spaced) >= len(every):
        log.info(f"{source}: taking annotations such as '{spaced[0]}' for sentences, whose spaces separate glosses.")
        return True
    if spaced:
        log.warning(
            f"{source}: each annotation is one gloss, so {some(dict.fromkeys(map(one_gloss, spaced)), 3)} "
            'got "_" for a space. If spaces separate glosses, add --gloss-separator " ".'
        )
    return False
