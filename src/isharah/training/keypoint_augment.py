"""Other signers and cameras, made from the keypoints at hand. Works on whole batches, on their device."""

import math

import torch
from torch import Tensor, nn

from isharah.core.keypoints import Layout
from isharah.models.settings import Settings

# For each of a hand's 21 points, the next one towards the wrist.
_PARENTS = [0 if joint % 4 == 1 else max(joint - 1, 0) for joint in range(21)]
_LOST_FOR = 3  # frames


class KeypointAugmentation(nn.Module):
    hands: Tensor  # [hands, points]
    face: Tensor
    body: Tensor
    finger_chains: Tensor  # [21, 21]: 1 where the second joint's bone lies between the wrist and the first

    def __init__(self, layout: Layout, settings: Settings) -> None:
        super().__init__()
        self.distortion, self.occlusion = settings.distortion, settings.occlusion
        hands = [layout.indices(hand) for hand in layout.hands]
        hands = hands if len({len(hand) for hand in hands}) == 1 else []
        chains = torch.eye(21)
        for joint, parent in enumerate(_PARENTS[1:], 1):
            chains[joint] += chains[parent]
        self.register_buffer("finger_chains", chains)
        for name, points in {
            "hands": hands,
            "face": layout.indices("face"),
            "body": layout.indices("body"),
        }.items():
            self.register_buffer(name, torch.tensor(points, dtype=torch.long))

    def forward(self, keypoints: Tensor) -> Tensor:
        """`keypoints` is [clips, frames, points, 2], NaN where missing."""
        if self.distortion:
            keypoints = _transform(keypoints, self._matrices(keypoints, degrees=12, stretch=0.2, shear=0.15))
        if not len(self.hands) or not (self.distortion or self.occlusion):
            return keypoints
        hands = keypoints.index_select(2, self.hands.flatten()).unflatten(2, self.hands.shape)
        if self.distortion:
            hands = self._reshape(hands)
        if self.occlusion:
            hands = hands + _blank(self._lost(hands))[..., None, None]
            chance = torch.rand(len(keypoints), 1, 1, 1, device=keypoints.device) / self.occlusion
            hidden = torch.zeros_like(keypoints[:, :1, :, :1])
            hidden[:, :, self.face] = _blank(chance < 0.6)  # a mask or a niqab
            hidden[:, :, self.body] = _blank(chance < 0.3)  # a close selfie
            keypoints = keypoints + hidden
        return keypoints.index_copy(2, self.hands.flatten(), hands.flatten(2, 3))

    def _matrices(self, like: Tensor, degrees: float, stretch: float, shear: float) -> Tensor:
        """[clips, 2, 2]: a random turn, change of aspect and slant."""
        turn, aspect, slant = (torch.rand(3, len(like), device=like.device) * 2 - 1) * self.distortion
        angle, ratio = turn * math.radians(degrees), (aspect * stretch).exp()
        rows = [angle.cos() * ratio, slant * shear - angle.sin(), angle.sin(), angle.cos() / ratio]
        return torch.stack(rows, -1).view(-1, 2, 2)

    def _reshape(self, hands: Tensor) -> Tensor:
        """Other finger lengths, hand sizes and wrist angles, and a signing space placed otherwise on the body."""

        def noise(*shape: int) -> Tensor:
            return torch.randn(len(hands), *shape, device=hands.device) * self.distortion

        centre = hands.nanmean(3, keepdim=True)
        shape = hands - centre
        size = shape.square().nanmean((1, 2, 3, 4), keepdim=True).sqrt()
        if hands.shape[3] == 21:
            bones = (hands - hands[:, :, :, _PARENTS]).nan_to_num().transpose(3, 4)  # [..., 2, 21]
            growth = self.finger_chains * noise(1, 21) * 0.1
            shape = shape + (bones.flatten(1, 3) @ growth.mT).view_as(bones).transpose(3, 4)
        matrices = self._matrices(hands, degrees=10, stretch=0.05, shear=0.05) * (noise(1, 1) * 0.1).exp()
        return centre + noise(1, 1, 1, 2) * size * 0.4 + _transform(shape, matrices)

    def _lost(self, hands: Tensor) -> Tensor:
        """[clips, frames, hands]: lost for a moment, or below the bottom of the picture."""
        clips, frames, count = hands.shape[:3]
        often, crops, depth = torch.rand(3, clips, 1, 1, device=hands.device)
        moments = torch.rand(clips, frames // _LOST_FOR + 1, count, device=hands.device)
        briefly = moments.repeat_interleave(_LOST_FOR, 1)[:, :frames] < often * self.occlusion * 0.6
        height = hands[..., 1].nanmean(3)
        low = height.nan_to_num(-math.inf).amax((1, 2), keepdim=True)
        high = height.nan_to_num(math.inf).amin((1, 2), keepdim=True)
        lost: Tensor = briefly | ((height > low - (low - high) * depth / 4) & (crops < self.occlusion * 0.4))
        return lost


def _transform(points: Tensor, matrices: Tensor) -> Tensor:
    """Apply each clip's matrix. By hand, since a matrix product this thin is slower."""
    x, y = points.unbind(-1)
    a, b, c, d = matrices.reshape(len(points), 4, *[1] * (x.ndim - 1)).unbind(1)
    return torch.stack([x * a + y * c, x * b + y * d], -1)


def _blank(where: Tensor) -> Tensor:
    """NaN or 0, to add to points."""
    return torch.where(where, math.nan, 0.0)
