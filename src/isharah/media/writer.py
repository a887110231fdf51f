"""Clips and previews as H.264 that browsers play. They are made from pixels alone: no sound, no tags."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from numpy.typing import NDArray

from isharah.core.errors import InputError
from isharah.core.files import atomic
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Video
from isharah.media.pictures import Pixels
from isharah.media.tracks import ASSUMED_FPS, Track, grid_origin
from isharah.media.video import Frame, rate_and_size, read_frames

_TIME_BASE = Fraction(1, 90000)  # seconds
_PREVIEW_SIDE = 1280
_COLOURS = {  # told apart with any kind of colour vision
    "right_hand": (255, 140, 0),
    "left_hand": (60, 190, 255),
    "face": (255, 240, 70),
    "body": (235, 235, 235),
}
_POINT_COLOURS = [_COLOURS[part] for part, _ in ISHARAH86.points]
_EDGES = ISHARAH86.edges[::-1]  # hands last, so on top


def write_clip(video: Video, out: Path) -> None:
    """Exactly the frames of the span, upright and with their own timing."""
    _encode(read_frames(video), video, out, {"crf": "18", "preset": "fast"})


def write_preview(video: Video, track: Track, out: Path) -> None:
    """The span with its skeleton drawn on: the signer's right hand orange, the left blue."""
    _encode(_drawn(video, track), video, out, {"crf": "23", "preset": "veryfast", "g": "15"})


def draw_skeleton(pixels: Pixels, points: NDArray[np.float32]) -> None:
    """Draw isharah86 points [86, 2] onto a frame, in place."""
    thickness = max(1, round(max(pixels.shape) / 500))
    found = np.isfinite(points[:, 0])
    sixteenths = np.round(16 * np.nan_to_num(points).clip(-30000, 30000)).astype(int).tolist()
    for a, b in _EDGES:
        if found[a] and found[b]:
            cv2.line(pixels, sixteenths[a], sixteenths[b], _POINT_COLOURS[a], thickness, cv2.LINE_AA, shift=4)


def _drawn(video: Video, track: Track) -> Iterator[Frame]:
    origin = None
    for number, frame in enumerate(read_frames(video, max_side=_PREVIEW_SIDE)):
        if frame.time is not None and track.fps:
            origin = grid_origin(frame.time, track.fps) if origin is None else origin
            number = round((frame.time - origin) * track.fps)
        scale = np.divide(frame.pixels.shape[1::-1], (track.width, track.height), dtype=np.float32)
        draw_skeleton(frame.pixels, track.keypoints[min(number, len(track.keypoints) - 1)] * scale)
        yield frame


def _encode(frames: Iterable[Frame], source: Video, out: Path, options: dict[str, str]) -> None:
    if out.exists() and out.samefile(source.path):
        raise InputError(f"{out} is the video being read. Choose another name.")
    fps = rate_and_size(source)[0] or ASSUMED_FPS
    scaler, first = VideoReformatter(), None
    with atomic(out) as draft, av.open(f"file:{draft}", "w", "mp4", {"movflags": "+faststart"}) as container:
        # Without B-frames the file's duration is right at any spacing of frames.
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), options | {"bf": "0"})
        codec = stream.codec_context
        codec.time_base, codec.thread_count = _TIME_BASE, 1
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for number, (time, pixels) in enumerate(frames):
            time = number / fps if time is None else time
            # H.264 for browsers needs even sides, so an odd one repeats its last line.
            pixels = np.pad(pixels, [(0, len(pixels) % 2), (0, pixels.shape[1] % 2), (0, 0)], "edge")
            if first is None:
                first, (codec.height, codec.width) = time, pixels.shape[:2]
            frame = scaler.reformat(
                av.VideoFrame.from_ndarray(pixels, "rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            frame.pts, frame.time_base = round((time - first) / _TIME_BASE), _TIME_BASE
            frame.duration = round(1 / fps / _TIME_BASE)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
