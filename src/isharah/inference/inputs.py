"""From clips to a network's input. Training and prediction both come through here."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from isharah.core.layouts import Keypoints

Frames = NDArray[np.intp]  # indices into a clip

_USUAL_FPS = 30  # what a clip of known rate is brought to when the training data's rate is unknown


def frame_stride(clip_fps: float | None, run_fps: float | None, frame_step: int) -> float:
    """How many of a clip's frames pass for each that the network sees."""
    return frame_step * (clip_fps / (run_fps or _USUAL_FPS) if clip_fps else 1)


def choose_frames(frames: int, stride: float) -> Frames:
    return (np.arange(max(1, round(frames / stride))) * stride + 1e-6).astype(np.intp).clip(max=frames - 1)


def pad(clips: Sequence[Keypoints]) -> tuple[Tensor, Tensor]:
    """[clips, frames, points, 2], NaN after each clip's end, and the lengths."""
    lengths = [len(clip) for clip in clips]
    batch = np.full((len(clips), max(lengths), *clips[0].shape[1:]), np.nan, np.float32)
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip)] = clip
    return torch.from_numpy(batch), torch.tensor(lengths)


def fill_batches(order: Sequence[int], lengths: Sequence[int], batch_frames: int) -> list[list[int]]:
    """Cut `order` into runs whose padded size fits `batch_frames`, each with at least one clip."""
    batches: list[list[int]] = []
    longest = 0
    for index in order:
        longest = max(longest, lengths[index])
        if not batches or longest * (len(batches[-1]) + 1) > batch_frames:
            batches.append([])
            longest = lengths[index]
        batches[-1].append(index)
    return batches
