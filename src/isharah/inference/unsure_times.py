"""Which glosses' times rest on too little to be trusted."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from isharah.core.errors import some
from isharah.core.log import log
from isharah.core.records import Prediction, Sign
from isharah.core.text import Glosses, counted
from isharah.inference.forward import Emissions
from isharah.inference.gloss_times import sign_spans

_ENOUGH_SENTENCES = (
    3  # different ones in training, since a sign is told from its neighbours by meeting it beside others
)
_APART = 0.15  # seconds between two timings of a sign, averaged over its start and end


def disputed(emissions: Emissions, label: Sequence[int], signs: Sequence[Sign]) -> list[bool]:
    """For each sign, whether the gloss scores put it elsewhere than the frame classifier did."""
    if emissions.frame_features is None or not (fps := emissions.clip.fps):
        return [False] * len(signs)
    return [
        abs(first / fps - (sign.start or 0)) + abs(end / fps - (sign.end or 0)) > 2 * _APART + 0.001  # for rounding
        for sign, (first, end) in zip(signs, sign_spans(emissions, label, None), strict=True)
    ]


def unsure_times(
    timed: Sequence[Prediction], trained_on: Collection[Glosses], disputes: Mapping[str, Sequence[bool]] | None = None
) -> dict[str, list[int]]:
    """By clip, the places of the signs that are rare in training or disputed. A warning names them."""
    sentences = Counter(gloss for sentence in trained_on for gloss in set(sentence))
    unsure: dict[str, list[int]] = {}
    rare, doubted = [], []
    for each in timed:
        for at, sign in enumerate(each.signs):
            if sentences[sign.gloss] < _ENOUGH_SENTENCES:
                rare.append(sign.gloss)
            elif disputes and disputes[str(each.id)][at]:
                doubted.append(f"{sign.gloss} in {each.id}")
            else:
                continue
            unsure.setdefault(str(each.id), []).append(at)
    if unsure:
        total = counted(sum(len(each.signs) for each in timed), "gloss")
        message = f"Unsure of the times of {len(rare) + len(doubted):,} of {total}."
        if rare:
            message += f" Learnt from under {_ENOUGH_SENTENCES} different sentences: {some(dict.fromkeys(rare))}."
        if doubted:
            message += f" Put at different times by the model's two methods: {some(doubted, 3)}."
        log.warning(message)
    return unsure
