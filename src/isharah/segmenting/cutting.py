"""Finding a list of sentences in a long recording."""

from collections import Counter
from collections.abc import Container, Mapping
from typing import TYPE_CHECKING

from msgspec.structs import replace

from isharah.core.errors import InputError
from isharah.core.records import Clip, Cuts, Take
from isharah.core.text import Glosses
from isharah.media.movement import MARGIN, active_spans, movement, with_margins
from isharah.segmenting.matching import match_takes

if TYPE_CHECKING:
    from isharah.inference.model import Model


_REST, _SHORTEST = 0.6, 0.6  # seconds, by movement alone: the rest between two sentences, and a sentence
GUESS = "the label is a guess from the order alone"


def cut_recording(recording: Clip, sentences: Mapping[str, Glosses], model: "Model | None") -> Cuts:
    """`sentences` are by id, in the order that they were asked for."""
    if not (fps := recording.fps):
        raise InputError("Cutting needs the recording's frame rate. Give it with --fps.")
    activity, ids = movement(recording), list(sentences)
    if model and any(sentences.values()):
        takes = match_takes(recording, activity, sentences, model)
    else:
        spans = with_margins(active_spans(activity, _REST * fps, _SHORTEST * fps), len(activity), MARGIN * fps)
        flag = "" if len(spans) == len(ids) else f"{len(spans)} takes for {len(ids)} sentences, so the label is a guess"
        takes = [
            Take(first / fps, end / fps, ids[at] if at < len(ids) else None, flag, at < len(ids))
            for at, (first, end) in enumerate(spans)
        ]
    unchecked = _unchecked(sentences, model.classes if model else ()) if len(ids) > 1 else set()
    takes = [
        replace(take, flag="; ".join(filter(None, (take.flag, GUESS))))
        if take.kept and take.sentence in unchecked and "guess" not in take.flag
        else take
        for take in takes
    ]
    found = {take.sentence for take in takes if take.kept}
    return Cuts(takes, [each for each in ids if each not in found])


def _unchecked(sentences: Mapping[str, Glosses], known: Container[str]) -> set[str]:
    """The sentences that the known glosses can't tell from any signing at all, or from another sentence."""
    masked = {label: tuple(gloss if gloss in known else None for gloss in label) for label in sentences.values()}
    counts = Counter(masked.values())
    return {name for name, label in sentences.items() if not any(masked[label]) or counts[masked[label]] > 1}
