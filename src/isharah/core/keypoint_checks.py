"""What the values of keypoints show: which points are only placeholders, and whether the axes are the usual ones.

`placeholders` and `faults` use only what NumPy arrays and torch tensors share, so an exported model has them too.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from isharah.core.errors import InputError
from isharah.core.keypoints import SHOULDERS, Keypoints, Layout, as_complex

_LARGEST, _SMALLEST = 1e9, 1e-4  # of a clip's largest coordinate; beyond these, float32 features lose their meaning
_LEAST_FRAMES = 3  # that must show wrong axes, so that a tracker's slip doesn't count
_SAMPLED_FRAMES = 32


def placeholders(keypoints: Any, layout: Layout) -> Iterator[tuple[slice, Any]]:
    """For each part, its place and [frames, points]: true at (-1, -1), and wherever all of its points coincide."""
    for place in layout.slices:
        part = keypoints[:, place]
        marked = (part == -1).all(2)
        yield place, marked | (part == part[:, :1]).all(2).all(1)[:, None] if part.shape[1] > 1 else marked


def without_placeholders(keypoints: Keypoints, layout: Layout) -> Keypoints:
    """A copy with NaN in their place, or the same array if it has none."""
    x = keypoints[..., 0]
    firsts, lasts = layout.part_ends
    if not (x == -1).any() and not (x.take(firsts, 1) == x.take(lasts, 1)).any():  # a quick look settles most
        return keypoints
    missing = np.concatenate([marked for _, marked in placeholders(keypoints, layout)], 1)
    return np.where(missing[..., None], np.float32(np.nan), keypoints) if missing.any() else keypoints


def check_keypoints(keypoints: Keypoints, layout: Layout) -> None:
    """Raise the first of their `faults`. Placeholders must be NaN already."""
    step = len(keypoints) // _SAMPLED_FRAMES + 1
    if _is_plainly_sound(keypoints, layout, step):
        return
    for cause, holds in faults(keypoints, layout, step):
        if holds:
            raise InputError(cause)


def _is_plainly_sound(keypoints: Keypoints, layout: Layout, step: int) -> bool:
    """A quick look that settles most clips: level shoulders under the head rule out both faults of the axes."""
    if not _SMALLEST < np.fmax.reduce(abs(keypoints), None, initial=0) <= _LARGEST:
        return False
    shoulders = layout.indices("body", SHOULDERS)
    if len(shoulders) < 2 or not layout.head:
        return len(shoulders) < 2
    left, right, head = as_complex(keypoints[::step].take([*shoulders, layout.head[0]], 1)).T
    across = left - right
    doubtful = (abs(across.imag) > abs(across.real)) | ~(head.imag <= left.imag)
    return bool(np.count_nonzero(doubtful) < _LEAST_FRAMES)


def faults(keypoints: Any, layout: Layout, step: int = 1) -> Iterator[tuple[str, Any]]:
    """Each way in which a clip can't be read, and whether it holds. The body is judged at every `step`th frame."""
    size = abs(keypoints)
    units = "give pixels or fractions of the picture"
    yield f"its coordinates reach beyond {_LARGEST:,.0f}; {units}", (size > _LARGEST).any()
    yield f"its coordinates all lie within {_SMALLEST} of 0; {units}", (size > 0).any() & ~(size > _SMALLEST).any()

    shoulders = layout.indices("body", SHOULDERS)
    hips = layout.indices("body", ("left_hip", "right_hip"))
    if len(shoulders) < 2 or not (layout.head or hips):
        return
    frames = keypoints[::step]
    pair, ends = frames[:, shoulders], frames[:, layout.head + hips]
    seen = (pair[..., 0] < math.inf).all(1) & (ends[..., 0] < math.inf).any(1)

    def heads_towards(axis: int, sign: int) -> Any:
        """[frames]: whether all of the head is past both shoulders that way, and the hips are short of both."""
        past = (ends[:, :, None, axis] - pair[:, None, :, axis]) * sign
        against = [past[:, : len(layout.head)] <= 0] if layout.head else []
        against += [past[:, len(layout.head) :] >= 0] if hips else []
        return seen & ~(against[0].any(2).any(1) | against[-1].any(2).any(1))

    def mostly(flags: Any) -> Any:
        return (flags.sum() >= _LEAST_FRAMES) & (2 * flags.sum() > seen.sum())

    across = abs(pair[:, 0] - pair[:, 1])
    sideways = (heads_towards(0, 1) | heads_towards(0, -1)) & (across[:, 1] > across[:, 0]) & ~heads_towards(1, -1)
    yield (
        "the body lies on its side, so x and y are swapped or the picture is turned; x must point right and y down",
        mostly(sideways),
    )
    yield (
        "the body is upside down, so y points up or the picture is turned; y must point down, so negate it",
        mostly(heads_towards(1, 1)),
    )
