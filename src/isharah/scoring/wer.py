"""Word error rate, aligned as NIST's sclite aligns it."""

import string
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

SIGNATURE = "wer|align:sclite-4/3/3|case:ascii-folded"

_SUBSTITUTION, _DELETION, _INSERTION = 4, 3, 3  # costs while aligning; afterwards each error counts 1
_FOLD = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)

Kind = Literal["match", "substitution", "deletion", "insertion"]


class Edit(NamedTuple):
    kind: Kind
    reference: str | None
    hypothesis: str | None


class Errors(NamedTuple):
    substitutions: int
    deletions: int
    insertions: int
    words: int  # in the reference

    @property
    def wrong(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def wer(self) -> float:
        return 100 * self.wrong / self.words


def align_words(reference: Sequence[str], hypothesis: Sequence[str], fold_case: bool = True) -> list[Edit]:
    """WER ignores ASCII case, as sclite does. Text scores don't."""
    ref, hyp = (list(map(folded, side) if fold_case else side) for side in (reference, hypothesis))
    cost = [[column * _INSERTION for column in range(len(hyp) + 1)]]
    for word in ref:
        above, row = cost[-1], [cost[-1][0] + _DELETION]
        for at, other in enumerate(hyp):
            row.append(
                min(
                    above[at] + _SUBSTITUTION * (word != other),
                    above[at + 1] + _DELETION,
                    row[at] + _INSERTION,
                )
            )
        cost.append(row)
    # Ties go to a match or substitution, then an insertion, then a deletion, tracing back from the end.
    edits = []
    i, j = len(ref), len(hyp)
    while i or j:
        if i and j and cost[i][j] == cost[i - 1][j - 1] + _SUBSTITUTION * (ref[i - 1] != hyp[j - 1]):
            i, j = i - 1, j - 1
            edits.append(Edit("match" if ref[i] == hyp[j] else "substitution", reference[i], hypothesis[j]))
        elif j and cost[i][j] == cost[i][j - 1] + _INSERTION:
            j -= 1
            edits.append(Edit("insertion", None, hypothesis[j]))
        else:
            i -= 1
            edits.append(Edit("deletion", reference[i], None))
    return edits[::-1]


def count_errors(reference: Sequence[str], hypothesis: Sequence[str], fold_case: bool = True) -> Errors:
    ref, hyp = _differing(reference, hypothesis)
    if not (ref and hyp):
        return Errors(0, len(ref), len(hyp), len(reference))
    kinds = [edit.kind for edit in align_words(ref, hyp, fold_case)]
    return Errors(kinds.count("substitution"), kinds.count("deletion"), kinds.count("insertion"), len(reference))


def _differing(reference: Sequence[str], hypothesis: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """Both without their common prefix and suffix, which take time to align and change no count."""
    shorter = min(len(reference), len(hypothesis))
    head = tail = 0
    while head < shorter and reference[head] == hypothesis[head]:
        head += 1
    while head + tail < shorter and reference[-1 - tail] == hypothesis[-1 - tail]:
        tail += 1
    return reference[head : len(reference) - tail], hypothesis[head : len(hypothesis) - tail]


def total(errors: Iterable[Errors]) -> Errors:
    return Errors(*map(sum, zip((0, 0, 0, 0), *errors, strict=True)))


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """Equal for words that count as a match."""
    return word.translate(_FOLD)
