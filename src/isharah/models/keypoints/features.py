"""Normalises raw keypoints into features that don't depend on the camera or on the signer's size."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from isharah.core.keypoints import SHOULDERS, Layout
from isharah.core.layouts import LIPS
from isharah.models.keypoints.hands import (
    EPSILON,
    Hands,
    centre_and_shape,
    repair_hands,
    rms_size,
    shifted,
    weighted_mean,
)

_UPPER_BODY = (
    "nose",
    *(f"{side}_{joint}" for joint in ("eye", "shoulder", "elbow", "wrist") for side in ("left", "right")),
)
_HANDS_PER_SHOULDER_WIDTH = 10  # in the measure of `rms_size`
_FADE_FRAMES = 8  # an interpolated hand's confidence falls to 0 this far from a detection


class Features(NamedTuple):
    """A horizontal flip changes the sign of each vector's x, and leaves scalars alone."""

    vectors: Tensor  # [clips, frames, items, n, 2]
    scalars: Tensor  # [clips, frames, items, m]

    def flat(self) -> Tensor:
        return torch.cat([self.vectors.flatten(-2), self.scalars], -1)

    def mirrored(self, flip_index: Tensor, flip: Tensor) -> "Features":
        """Flips the clips where `flip` is true. `flip_index` [clips, items] is each item's left-right counterpart."""
        own = torch.arange(flip_index.shape[1], device=flip_index.device)
        index = torch.where(flip[:, None], flip_index, own)[:, None, :, None]
        sign = torch.stack([1 - 2 * flip.float(), torch.ones_like(flip).float()], -1)
        vectors = self.vectors.flatten(-2)
        return Features(
            vectors.gather(2, index.expand_as(vectors)).unflatten(-1, (-1, 2)) * sign[:, None, None, None],
            self.scalars.gather(2, index.expand_as(self.scalars)),
        )

    def subsampled(self, step: int) -> "Features":
        return Features(self.vectors[:, ::step], self.scalars[:, ::step])


class FeatureStreams(NamedTuple):
    hands: Features  # an item for each hand, or for each point of a layout that has no hands
    hand_flip_index: Tensor  # [clips, items]
    body: Features | None  # an item for each point of the body and the lips
    body_flip_index: Tensor


class PoseFeatures(nn.Module):
    """Reads the hands, the upper body, the lips and a layout's extra points; or all points, if it lacks shoulders."""

    hand_points: Tensor  # [hands, points]
    body_points: Tensor
    lip_points: Tensor
    shoulders: Tensor
    hand_flip_index: Tensor
    body_flip_index: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        mirror = layout.mirror
        hands = [layout.indices(hand) for hand in layout.hands]
        if len(hands) not in (1, 2) or len({len(hand) for hand in hands}) > 1:
            hands = [[point] for point in range(len(layout))]
        self.paired = len(hands) == 2 == len(layout.hands)
        self.ordered = "hand_1" not in layout.hands
        in_hands = [point for hand in hands for point in hand]
        shoulders = layout.indices("body", SHOULDERS)
        lips = [point for point in layout.indices("face", LIPS) if point not in in_hands]
        body = layout.indices("body", _UPPER_BODY) if len(shoulders) == 2 else range(len(layout))
        body = [point for point in body if point not in in_hands + lips]
        lips = [point for point in lips if mirror[point] != point or layout.points[point][1] in ("0", "17")]
        extra = [point for point in layout.extra if point not in in_hands]
        body += [point for point in extra if point not in body]
        lips = [point for point in extra if layout.points[point][0] == "face"] or lips  # for their shape as well
        self.points = sorted({*in_hands, *body, *lips})
        named = (("place", body), ("shape", lips))
        self.body_items = [(kind, *layout.points[point]) for kind, points in named for point in points]
        firsts = [hand[0] for hand in hands]
        buffers = {
            "hand_points": hands,
            "body_points": body,
            "lip_points": lips,
            "shoulders": shoulders if len(shoulders) == 2 else [],
            "hand_flip_index": [1, 0] if self.paired else _flip_index(firsts, mirror),
            "body_flip_index": _flip_index(body, mirror) + [len(body) + at for at in _flip_index(lips, mirror)],
        }
        for name, indices in buffers.items():
            self.register_buffer(name, torch.tensor(indices, dtype=torch.long), persistent=False)

    def forward(self, keypoints: Tensor) -> FeatureStreams:
        """`keypoints` is [clips, frames, points, 2], NaN where a point is missing or the clip has ended."""
        origin, width, across = self._shoulder_line(keypoints)

        def aligned(indices: Tensor) -> tuple[Tensor, Tensor]:
            points = keypoints.index_select(2, indices.flatten()) - origin
            found = ~points[..., :1].isnan()
            x, y = torch.where(found, points, 0).unbind(-1)
            cos, sin = across[..., 0], across[..., 1]
            # Shoulders that point left are a picture flipped after tracking; this flips it back.
            rotated = torch.stack([x * cos + y * sin, (y * cos - x * sin) * torch.where(cos < 0, -1, 1)], -1)
            return rotated.unflatten(2, indices.shape), found.float().unflatten(2, indices.shape)

        hands = repair_hands(*aligned(self.hand_points), ordered=self.ordered)
        hand_size, middle, spread = self._signing_space(hands)
        # Without shoulders, the hands themselves say where the body is and how large.
        has_body = width > 0
        anchor = torch.where(has_body, 0, middle)
        width = torch.where(has_body, width, hand_size * _HANDS_PER_SHOULDER_WIDTH)

        size = rms_size(hands.shape)
        shape = hands.shape / torch.maximum(size, hand_size / 5)[..., None]
        centre = hands.centre
        confidence = (1 - (hands.gap - 1) / _FADE_FRAMES).clamp(0, 1)
        other_confidence = confidence.flip(2)
        to_other = (centre - centre.flip(2)) / hand_size * other_confidence
        top = torch.where(hands.found > 0, centre[..., 1:], torch.inf).amin((1, 2), keepdim=True)
        vectors = [
            (centre - middle) / spread,
            (centre - anchor) / width * 2.5,
            ((centre - shifted(centre, -1)) / hand_size * 2).tanh(),
            ((shifted(centre, 1) - centre) / hand_size * 2).tanh(),
            (to_other / 4).tanh(),
        ]
        scalars = [
            hands.found,
            (-to_other.abs().sum(-1, keepdim=True) / 3).exp() * other_confidence,
            (size / hand_size).clamp(0.2, 5.0).log() * 2,
            ((centre[..., 1:] - top) / hand_size / 8).clamp(0, 8),
            has_body.float().expand_as(size),
        ]
        hand_features = Features(
            torch.cat([shape, torch.stack(vectors, -2).clamp(-8, 8)], -2) * confidence[..., None],
            torch.cat(scalars, -1) * confidence,
        )

        hand_flip_index = self.hand_flip_index.expand(keypoints.shape[0], -1)
        if not self.ordered:  # a hand that is always alone takes the first slot, on whichever side it is
            ever_both = (hands.found.amax(1) > 0).all(1)
            hand_flip_index = torch.where(ever_both, hand_flip_index, hand_flip_index.flip(1))
        body_flip_index = self.body_flip_index.expand(keypoints.shape[0], -1)
        if not len(self.body_flip_index):
            return FeatureStreams(hand_features, hand_flip_index, None, body_flip_index)
        body, body_found = aligned(self.body_points)
        lips, lips_found = aligned(self.lip_points)
        lips = centre_and_shape(lips, lips_found)[1]
        lips = (
            lips / weighted_mean(rms_size(lips)[..., None], lips_found[:, :, :1], (1,)).clamp_min(EPSILON)
            if len(self.lip_points)
            else lips
        )
        points = torch.cat([(body - anchor) / width * 2.5 * body_found, lips / 2], 2).clamp(-8, 8)
        body_features = Features(points[..., None, :], torch.cat([body_found, lips_found], 2))
        return FeatureStreams(hand_features, hand_flip_index, body_features, body_flip_index)

    def _shoulder_line(self, keypoints: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Over a clip: the shoulders' midpoint, their width or 0 if unseen, and the direction to the left one."""
        zeros = keypoints.new_zeros(keypoints.shape[0], 1, 1, 2)
        horizontal = zeros + torch.tensor([1.0, 0.0], device=keypoints.device)
        if not len(self.shoulders):
            return zeros, zeros[..., :1], horizontal
        pair = keypoints.index_select(2, self.shoulders)
        found = ~pair.isnan().flatten(2).any(-1)[..., None, None]
        left, right = weighted_mean(torch.where(found, pair, 0), found.float(), (1,)).chunk(2, 2)
        width = (left - right).square().sum(-1, keepdim=True).sqrt()
        return (
            (left + right) / 2,
            width,
            torch.where(width > 0, (left - right) / width.clamp_min(EPSILON), horizontal),
        )

    def _signing_space(self, hands: Hands) -> tuple[Tensor, Tensor, Tensor]:
        """Over a clip: a hand's size, and the mean and spread of where the hands move.

        Weighting by movement keeps a resting hand, which may or may not be in view, from shifting them.
        """
        centre, clip = hands.centre, (1, 2)
        if self.hand_points.shape[1] > 1:
            hand_size = weighted_mean(rms_size(hands.shape), hands.found, clip)
        else:  # a point has no size, so its range stands in
            scatter = (centre - weighted_mean(centre, hands.found, clip)).square().mean(-1, keepdim=True)
            hand_size = weighted_mean(scatter, hands.found, clip).sqrt() / 4
        hand_size = hand_size.clamp_min(EPSILON)
        step = (centre - shifted(centre, -1)).abs().sum(-1, keepdim=True) / hand_size
        weight = hands.found * (step.clamp_max(0.3) + 0.005)
        middle = weighted_mean(centre, weight, clip)
        return hand_size, middle, weighted_mean((centre - middle).square(), weight, clip).sqrt() + 0.3 * hand_size


def _flip_index(points: list[int], mirror: list[int]) -> list[int]:
    """For each of `points`, the position among them of its mirror image, or its own."""
    return [points.index(mirror[point]) if mirror[point] in points else at for at, point in enumerate(points)]
