"""S3D up to its last block of 832 channels, as torchvision defines it."""

from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from isharah.core.log import log
from isharah.models.parts.time_conv import Lengths, checkpointed
from isharah.models.settings import VideoSettings
from isharah.models.video.encoders import FrameEncoder, read_checkpoint

KINETICS = "kinetics400"

_BLOCKS = 13
_MOMENTUM = 0.02  # of batch norms. torchvision's 0.001 leaves their statistics stale for thousands of steps


class S3D(FrameEncoder):
    """Gives a step for every four frames. The lengths must be multiples of four."""

    outputs = 832
    weights_hint = "FILE"
    is_temporal = True
    pixel_mean, pixel_std = (110.2, 100.6, 96.0), (58.1, 56.5, 55.3)  # of Kinetics

    def __init__(self, settings: VideoSettings) -> None:
        super().__init__()
        from torchvision.models.video import s3d

        self.checkpointing, self.is_pretrained = settings.checkpointing, settings.pretrained != "none"
        self.features: Any = s3d().features[:_BLOCKS].to(memory_format=torch.channels_last_3d)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm3d):
                module.momentum = _MOMENTUM

    def trained(self) -> list[nn.Parameter]:
        """A pretrained first convolution is frozen."""
        return list(self.features[self.is_pretrained :].parameters())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.features[0].train(mode and not self.is_pretrained)
        return self

    def forward(self, x: Tensor, lengths: Lengths) -> Tensor:
        """In training, clips are padded with their last frames and share batch statistics. Else each runs alone."""
        clips = x.permute(0, 2, 3, 1).split(list(lengths))
        if not self.training:
            return torch.cat([self._convolve(clip[None])[0] for clip in clips])
        frames = pad_sequence([torch.arange(length - 1, -1, -1) for length in lengths], batch_first=True)
        padded = torch.stack([clip[len(clip) - 1 - from_end] for clip, from_end in zip(clips, frames, strict=True)])
        return torch.cat([steps[: length // 4] for steps, length in zip(self._convolve(padded), lengths, strict=True)])

    def load_pretrained(self, source: str) -> None:
        """`source` is torchvision's Kinetics weights, or a file with the same names."""
        from torchvision.models.video import S3D_Weights

        with self.loading(source, "torchvision's S3D"):
            weights = (
                S3D_Weights.KINETICS400_V1.get_state_dict() if source == KINETICS else read_checkpoint(Path(source))
            )
            self.load_state_dict({key: weights[key] for key in self.state_dict()})
        log.info(f"The frame encoder starts from {source}.")

    def _convolve(self, clips: Tensor) -> Tensor:
        """From [clips, frames, height, width, 3] to [clips, steps, outputs]."""
        x = clips.permute(0, 4, 1, 2, 3)
        for block in self.features:
            x = checkpointed(block, self.checkpointing, x)
        return x.mean((3, 4)).mT
