"""Which points to leave out, so that keypoints show no face."""

import re

from isharah.core.errors import some
from isharah.core.keypoints import Layout
from isharah.core.log import log

_FACE = re.compile(
    r"(face|facial|(fore)?head|nose|nostril|eye|(eye)?(brow|lid)|iris|pupil|ear|mouth|lip|cheek|chin|jaw)s?"
)
_ELSEWHERE = re.compile(
    r"[lr]?(hand|palm|wrist|finger|thumb|index|pinky|arm|elbow|shoulder|neck|chest|spine|torso|pelvis|hip|leg|knee"
    r"|ankle|heel|foot|toe)s?"
)


def face_points(layout: Layout) -> list[int]:
    """All but those whose names place them elsewhere on the body, since an unknown name may be the face's."""
    hidden, unknown = [], []
    for at, (part, point) in enumerate(layout.points):
        words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", f"{part} {point}")]
        if any(map(_FACE.fullmatch, words)):
            hidden.append(at)
        elif not any(map(_ELSEWHERE.fullmatch, words)):
            hidden.append(at)
            unknown.append(f"{part}.{point}")
    if unknown:
        log.warning(f"Also left out, since their names don't show that they are off the face: {some(unknown)}.")
    return hidden
