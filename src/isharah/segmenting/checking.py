"""Whether a clip's signing matches its label."""

from collections.abc import Iterable, Iterator
from itertools import tee
from typing import TYPE_CHECKING

from isharah.core.records import Clip, Doubt
from isharah.core.text import Glosses
from isharah.ctc.likelihood import ANY, LabelScorer
from isharah.scoring.wer import align_words

if TYPE_CHECKING:
    from isharah.inference.model import Model

_HALF_DOUBT = 4.0  # nats
_KINDS = {"insertion": "added", "deletion": "dropped", "substitution": "changed"}


def check_clips(model: "Model", clips: Iterable[tuple[str, Clip, Glosses]]) -> Iterator[Doubt]:
    """Doubt grows with how unlikely the model finds the label. The model must not have trained on these clips."""
    classes, (labelled, named) = model.classes, tee(clips)
    for (name, _, label), emissions in zip(labelled, model.forward.run(each[:2] for each in named), strict=True):
        recognised, doubt = model.glosses(emissions), 1.0
        if emissions.log_probs is not None and emissions.local is not None and len(emissions.log_probs):
            labels = LabelScorer([[classes.get(gloss, ANY) for gloss in each] for each in (label, recognised)])
            own, best = (labels.costs(emissions.log_probs) + labels.costs(emissions.local)) / 2
            # What the best hypothesis costs too is the clip being unclear, and not the label being wrong.
            cost = max(own - 0.8 * min(own, best), 0.0)
            doubt = float(cost / (cost + _HALF_DOUBT))
        yield Doubt(doubt, list(recognised), changes(label, recognised, classes), name)


def changes(label: Glosses, signed: Glosses, known: Iterable[str]) -> list[tuple[str, str, str]]:
    """What the signer seems to have done to the label. Nothing is said of a gloss that the model can't recognise."""
    found = [
        (_KINDS[edit.kind], edit.reference or "", edit.hypothesis or "")
        for edit in align_words(label, signed)
        if edit.kind != "match" and (edit.reference is None or edit.reference in known)
    ]
    for gloss in dict.fromkeys(label):
        if ("dropped", gloss, "") in found and ("added", "", gloss) in found:
            found.remove(("added", "", gloss))
            found[found.index(("dropped", gloss, ""))] = "moved", gloss, gloss
    return found


def describe(change: tuple[str, str, str]) -> str:
    kind, labelled, signed = change
    return f"{labelled} changed to {signed}" if kind == "changed" else f"{labelled or signed} {kind}"
