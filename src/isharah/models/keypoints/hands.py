"""Repairs swapped, duplicated and missing hands. No loop runs over time, so this exports for any clip length."""

from typing import NamedTuple

import torch
from torch import Tensor

EPSILON = 1e-6
_DUPLICATE_DISTANCE = 0.1  # two hands whose points are closer than this, in hand sizes, are one hand found twice


class Hands(NamedTuple):
    """Tracks without gaps: [clips, frames, hands, ...]."""

    centre: Tensor  # [..., 2]
    shape: Tensor  # [..., points, 2], about the centre
    found: Tensor  # [..., 1]: 1 where the tracker detected the hand
    gap: Tensor  # [..., 1]: frames to the nearest one that has the hand


def weighted_mean(values: Tensor, weights: Tensor, dims: tuple[int, ...]) -> Tensor:
    return (values * weights).sum(dims, keepdim=True) / weights.sum(dims, keepdim=True).clamp_min(EPSILON)


def centre_and_shape(points: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
    """Split [..., points, 2] into the mean of the found points, and each point about it or 0 if missing."""
    centre = weighted_mean(points, found, (-2,))
    return centre[..., 0, :], (points - centre) * found


def rms_size(shape: Tensor) -> Tensor:
    """[..., 1]: the root mean square of a shape's coordinates."""
    return shape.flatten(-2).square().mean(-1, keepdim=True).sqrt()


def shifted(values: Tensor, frames: int) -> Tensor:
    """[clips, frames, ...] as it is that many frames later, held at either end."""
    count = values.shape[1]
    return values.index_select(1, (torch.arange(count, device=values.device) + frames).clamp(0, count - 1))


def nearest_detections(found: Tensor) -> tuple[Tensor, Tensor]:
    """For [clips, frames, ...] flags, the nearest flagged frame at or before each one, and at or after it.

    Past either end both are the outermost flagged frame. ONNX has no running maximum, so this ranks
    the flagged frames and looks them up by rank.
    """
    flags = found.long()
    frame = torch.ones_like(flags).cumsum(1) - 1
    rank = flags.cumsum(1)
    by_rank = flags.new_zeros(flags.shape[0], flags.shape[1] + 1, *flags.shape[2:]).scatter(
        1, rank * flags, frame * flags
    )
    return by_rank.gather(1, rank.clamp_min(1)), by_rank.gather(
        1, torch.minimum(rank + 1 - flags, flags.sum(1, keepdim=True))
    )


def fill_gaps(values: Tensor, found: Tensor) -> tuple[Tensor, Tensor]:
    """Interpolate [clips, frames, hands, n] where `found` [clips, frames, hands, 1] is false. Also gives `gap`."""
    before, after = nearest_detections(found)
    frame = torch.ones_like(before).cumsum(1) - 1
    weight = ((frame - before) / (after - before).clamp_min(1)).clamp(0, 1)
    first, last = values.gather(1, before.expand_as(values)), values.gather(1, after.expand_as(values))
    gap = torch.minimum((frame - before).abs(), (after - frame).abs()).float()
    return first + (last - first) * weight, torch.where(found.any(1, keepdim=True), gap, 1e4)


def repair_hands(points: Tensor, found: Tensor, ordered: bool) -> Hands:
    """From `points` [clips, frames, hands, points, 2], 0 where `found` [..., 1] is, to continuous tracks.

    A hand found twice is kept once. Unless the slots are `ordered`, the first gets the hand on the
    left of the picture. Gaps are interpolated.
    """
    centre, shape = centre_and_shape(points, found)
    values = torch.cat([centre, shape.flatten(-2)], -1)
    seen = found.amax(-2) > 0  # [clips, frames, hands, 1]
    if points.shape[2] == 2:
        separation = rms_size(points[:, :, :1] - points[:, :, 1:])
        duplicate = seen.all(2, keepdim=True) & (separation <= _DUPLICATE_DISTANCE * rms_size(shape[:, :, :1]))
        seen = torch.cat([seen[:, :, :1], seen[:, :, 1:] & ~duplicate], 2)
        both = seen.all(2, keepdim=True)
        swap = torch.zeros_like(both) if ordered else both & (centre[:, :, :1, :1] > centre[:, :, 1:, :1])
        # A lone hand joins the nearer of the tracks that are known from the frames around it.
        known = seen & ~duplicate if ordered else both.expand_as(seen)
        tracks, gap = fill_gaps(torch.where(swap, centre.flip(2), centre), known)
        lone = (centre * seen).sum(2, keepdim=True)
        distance = torch.where(gap < 1e4, (tracks - lone).square().sum(-1, keepdim=True), torch.inf)
        misplaced = (distance[:, :, 1:] < distance[:, :, :1]) ^ seen[:, :, 1:]
        swap = swap | (misplaced & (duplicate if ordered else ~both))
        values, seen = torch.where(swap, values.flip(2), values), (swap & seen.flip(2)) | (~swap & seen)
    values, gap = fill_gaps(values, seen)
    return Hands(values[..., :2], values[..., 2:].unflatten(-1, (-1, 2)), seen.float(), gap)
