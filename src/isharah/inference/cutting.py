"""Finding a list of sentences in a long recording."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from isharah.core.errors import InputError
from isharah.core.records import Clip, Cuts, Take
from isharah.core.text import Glosses
from isharah.inference.movement import bursts, movement, with_margins

if TYPE_CHECKING:
    from isharah.inference.model import Model

MARGIN = 0.4  # seconds of rest kept on either side of a take

_REST, _SHORTEST = 0.6, 0.6  # seconds, by movement alone: the rest between two sentences, and a sentence


def cut_recording(recording: Clip, sentences: Mapping[str, Glosses], model: "Model | None") -> Cuts:
    """`sentences` are by id, in the order that they were asked for."""
    if not (fps := recording.fps):
        raise InputError("Cutting needs the recording's frame rate. Give it with --fps.")
    curve, ids = movement(recording), list(sentences)
    if model and any(sentences.values()):
        from isharah.inference.matching import match_takes

        takes = match_takes(recording, curve, sentences, model)
    else:
        spans = with_margins(bursts(curve, _REST * fps, _SHORTEST * fps), len(curve), MARGIN * fps)
        flag = "" if len(spans) == len(ids) else f"{len(spans)} takes for {len(ids)} sentences, so the label is a guess"
        takes = [
            Take(first / fps, end / fps, ids[at] if at < len(ids) else None, flag, at < len(ids))
            for at, (first, end) in enumerate(spans)
        ]
    found = {take.sentence for take in takes if take.kept}
    return Cuts(takes, [each for each in ids if each not in found])
