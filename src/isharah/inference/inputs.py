"""From clips to a network's input. Training and prediction both come through here."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import torch
from msgspec.structs import replace
from numpy.typing import NDArray
from torch import Tensor

from isharah.core.errors import InputError
from isharah.core.keypoints import Keypoints, Layout
from isharah.core.layouts import ISHARAH86
from isharah.core.log import log
from isharah.core.records import USUAL_FPS, Clip, Footage, Poses, Video
from isharah.formats.keypoint_file import is_keypoint_clip, read_keypoint_file
from isharah.formats.npy import is_frame, to_poses
from isharah.models.base import PackedFrames
from isharah.models.settings import Settings, VideoSettings

Frames = NDArray[np.intp]  # indices into a clip
Prepared = TypeVar("Prepared", Keypoints, PackedFrames)

_CHECKED_FRAMES = 9  # of a stream; one frame alone can't show that the axes are wrong


class Inputs(ABC, Generic[Prepared]):
    """How one run's network is fed. `fps` is the rate of its training data."""

    max_frames: int  # that the network may see of one clip
    batch_frames: int  # in prediction
    sorted_together: int  # clips held at once in prediction, so that batches can be of like lengths

    def __init__(self, settings: Settings, fps: float | None) -> None:
        self.frame_step, self.fps = settings.frame_step, fps

    def stride(self, fps: float | None) -> float:
        """How many frames of a clip at this rate pass for each that the network sees."""
        return self.frame_step * (fps / (self.fps or USUAL_FPS) if fps else 1)

    def resampled(self, clip: Clip, factor: float) -> Clip:
        """The clip as if filmed at `factor` times its rate, so that fewer of its frames are seen."""
        return replace(clip, fps=factor * (clip.fps or self.fps or USUAL_FPS))

    def frames_seen(self, frames: int, fps: float | None) -> Frames:
        if fps is not None and not 0 < fps < np.inf:
            raise InputError(f"its frame rate must be above 0, not {fps}")
        if frames > (limit := int(self.max_frames * self.stride(fps))):
            raise InputError(f"it has {frames:,} frames, and one clip may have {limit:,}")
        return subsample(frames, self.stride(fps))

    @abstractmethod
    def read(self, path: Path) -> Clip: ...

    @abstractmethod
    def live(self) -> Callable[[NDArray[Any], float], Clip]:
        """What turns each frame of one stream, and its time, into a clip of one frame."""

    @abstractmethod
    def joined(self, clips: Iterable[Any]) -> Clip: ...

    @abstractmethod
    def prepare(self, clip: Clip) -> Prepared | None:
        """None if there is no signing to read."""

    @abstractmethod
    def collate(self, clips: Sequence[Prepared]) -> tuple[Tensor | PackedFrames, Tensor]:
        """A batch, and its clips' lengths."""


class KeypointInputs(Inputs[Keypoints]):
    max_frames = 6_000  # attention needs memory by the square of it
    batch_frames, sorted_together = 4_000, 256

    def __init__(self, settings: Settings, fps: float | None, layout: Layout) -> None:
        super().__init__(settings, fps)
        self.layout = layout
        self._losses: set[str] = set()  # that were warned of

    def in_layout(self, poses: Poses) -> Keypoints:
        """By point name, with one warning for each kind of loss that costs accuracy."""
        named = poses.named(self.layout)
        keypoints = named.as_layout(self.layout)
        assert named.layout is not None
        losses = self.layout.losses_from(named.layout)
        if new := [loss for loss in losses if loss not in self._losses]:
            self._losses.update(new)
            log.warning(f"The keypoints lack {' and '.join(new)}, which the model reads, so expect more errors.")
        if "shoulders" in losses or "arms" in losses:  # training hides whole bodies, so none reads better than half
            keypoints[:, self.layout.indices("body")] = np.nan
        return keypoints

    def read(self, path: Path) -> Poses:
        if is_keypoint_clip(path):
            return read_keypoint_file(path)
        from isharah.media.tracker.pool import track_video

        return track_video(Video(str(path))).poses

    def live(self) -> Callable[[NDArray[Any], float], Poses]:
        recent = deque[Poses](maxlen=_CHECKED_FRAMES)

        @cache
        def tracker() -> Any:
            from isharah.media.tracker import Tracker

            return Tracker()  # of its own, since it remembers the stream's frames so far

        def convert(frame: NDArray[Any], time: float) -> Poses:
            if frame.ndim != 3 or (is_frame(frame.shape) and frame.dtype != np.uint8):
                # They keep their own layout until a sentence is read, since ordering two hands takes a whole clip.
                poses = to_poses(frame[None]).named(recent[-1].layout if recent else self.layout)
                self.in_layout(poses)
                if recent and poses.layout is not recent[-1].layout:
                    raise InputError(f"it has the layout {poses.layout}, and the earlier ones have {recent[-1].layout}")
                recent.append(poses)
                self.joined(recent).checked()
                return recent[-1]
            return Poses(tracker().step(_rgb(frame), time)[None], ISHARAH86)

        return convert

    def joined(self, clips: Iterable[Poses]) -> Poses:
        frames = list(clips)
        if any(each.layout is not frames[-1].layout for each in frames):
            raise InputError("A stream takes either pictures or keypoints, not both.")
        return Poses(np.concatenate([each.keypoints for each in frames]), frames[-1].layout)

    def prepare(self, clip: Clip) -> Keypoints | None:
        assert isinstance(clip, Poses)
        keypoints = self.in_layout(clip)[self.frames_seen(len(clip), clip.fps)]
        return keypoints if self.layout.signing(keypoints).any() else None

    def collate(self, clips: Sequence[Keypoints]) -> tuple[Tensor, Tensor]:
        return pad(clips)


class Crop(NamedTuple):
    """A square of the stored frames."""

    top: int
    left: int
    side: int
    mirrored: bool = False


class VideoInputs(Inputs[PackedFrames]):
    max_frames, batch_frames, sorted_together = 1_500, 512, 8

    def __init__(self, settings: VideoSettings, fps: float | None) -> None:
        super().__init__(settings, fps)
        self.size, self.stored_size = settings.image_size, settings.stored_size

    def stride(self, fps: float | None) -> float:
        return max(1, super().stride(fps))  # repeating frames would cost time and show nothing new

    def read(self, path: Path) -> Clip:
        if is_keypoint_clip(path):
            return read_keypoint_file(path)  # for the forward pass to refuse
        from isharah.media.footage import read_footage

        return read_footage(Video(str(path)), self.stored_size)

    def live(self) -> Callable[[NDArray[Any], float], Footage]:
        from isharah.media.footage import square_jpeg

        return lambda frame, _: Footage([square_jpeg(_rgb(frame), self.stored_size)])

    def joined(self, clips: Iterable[Footage]) -> Footage:
        return Footage([frame for each in clips for frame in each.frames])

    def prepare(self, clip: Clip) -> PackedFrames:
        assert isinstance(clip, Footage)
        margin = (self.stored_size - self.size) // 2
        return self.pictures(clip, self.frames_seen(len(clip.frames), clip.fps), Crop(margin, margin, self.size))

    def pictures(self, footage: Footage, frames: Frames, view: Crop) -> PackedFrames:
        """Only the chosen frames are decoded, each once."""
        import cv2

        distinct, order = np.unique(frames, return_inverse=True)
        pixels = np.empty((len(distinct), self.size, self.size, 3), np.uint8)
        for at, frame in enumerate(distinct):
            whole: Any = cv2.imdecode(np.frombuffer(footage.frames[frame], np.uint8), cv2.IMREAD_COLOR_RGB)
            square = whole[view.top : view.top + view.side, view.left : view.left + view.side]
            square = cv2.resize(square, (self.size, self.size)) if view.side != self.size else square
            pixels[at] = cv2.flip(square, 1) if view.mirrored else square
        return PackedFrames(torch.from_numpy(pixels), torch.from_numpy(order))

    def collate(self, clips: Sequence[PackedFrames]) -> tuple[PackedFrames, Tensor]:
        starts = list(accumulate((len(clip.pixels) for clip in clips), initial=0))
        pixels = torch.empty(
            (starts[-1], self.size, self.size, 3), dtype=torch.uint8, pin_memory=torch.cuda.is_initialized()
        )
        np.concatenate([clip.pixels.numpy() for clip in clips], out=pixels.numpy())
        order = torch.cat([clip.order + start for clip, start in zip(clips, starts, strict=False)])
        return PackedFrames(pixels, order), torch.tensor([len(clip) for clip in clips])


def inputs_for(settings: Settings, fps: float | None, layout: Layout | None) -> Inputs[Any]:
    if isinstance(settings, VideoSettings):
        return VideoInputs(settings, fps)
    assert layout is not None
    return KeypointInputs(settings, fps, layout)


def _rgb(frame: NDArray[Any]) -> NDArray[np.uint8]:
    if frame.ndim != 3 or frame.shape[2] != 3 or frame.dtype != np.uint8 or not frame.size:
        raise InputError(
            f"a picture must be a uint8 RGB array [height, width, 3], not {frame.dtype} {list(frame.shape)}"
        )
    return np.ascontiguousarray(frame)


def subsample(frames: int, stride: float) -> Frames:
    return (np.arange(max(1, int(frames / stride + 0.5))) * stride + 1e-6).astype(np.intp).clip(max=frames - 1)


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
