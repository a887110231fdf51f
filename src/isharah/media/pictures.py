"""Single frames: their size limit, and converting a decoded frame to upright SDR RGB."""

from functools import cache
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import ColorTrc, VideoReformatter
from numpy.typing import NDArray

from isharah.core.errors import InputError

Pixels = NDArray[np.uint8]  # [height, width, 3], RGB
Size = tuple[int, int]  # width, height

MAX_SIDE = 8192  # pixels; 8K video fits

_PEAK_NITS, _WHITE_NITS = 1000, 203  # HDR's nominal peak and its reference white (ITU-R BT.2408)
_BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def check_size(source: object, size: Size) -> None:
    if max(size) > MAX_SIDE:
        raise InputError(f"{source} is {size[0]}x{size[1]} pixels; the limit is {MAX_SIDE} a side.")


def fit(size: Size, max_side: int | None) -> Size:
    """`size`, shrunk in proportion until no side is longer than `max_side`."""
    scale = min(1.0, max_side / max(size)) if max_side else 1.0
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


class Orientation(NamedTuple):
    """What a display matrix asks for: swapping the axes, then reversing either."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()  # (x, y) -> (ax + cy, bx + dy)
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, size: Size) -> Size:
        return (size[1], size[0]) if self.transpose else size


def to_pixels(frame: av.VideoFrame, orientation: Orientation, size: Size, scaler: VideoReformatter) -> Pixels:
    """`size` is that of the upright result. Reusing `scaler` saves setting it up for each frame."""
    width, height = orientation.apply(size)
    pixels: cv2.typing.MatLike
    pixels = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1).to_ndarray()
    if frame.color_trc in (ColorTrc.ARIB_STD_B67, ColorTrc.SMPTE2084):
        to_linear, to_signal = _hdr_tables(hlg=frame.color_trc == ColorTrc.ARIB_STD_B67)
        linear = cv2.transform(cv2.LUT(pixels, to_linear), _BT2020_TO_BT709)
        pixels = to_signal.take(np.asarray(linear, np.uint16))
    if orientation.transpose:
        pixels = cv2.transpose(pixels)
    if orientation.flip_x or orientation.flip_y:
        pixels = cv2.flip(pixels, orientation.flip_x - 2 * (orientation.flip_x and orientation.flip_y))
    return np.ascontiguousarray(pixels, np.uint8)


@cache
def _hdr_tables(*, hlg: bool) -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """Lookup tables from an HLG or PQ signal to linear light (ITU-R BT.2100), and tone mapping from that to SDR."""
    signal = np.linspace(0, 1, 256)
    if hlg:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = _PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
    else:
        root = signal ** (1 / 78.84375)
        nits = 10000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578)
    linear = np.linspace(0, _PEAK_NITS / _WHITE_NITS, 65536)
    # Skin and all else below half of white stay as they are; highlights roll off rather than clip.
    toned = np.where(linear < 0.5, linear, 1 - 0.25 / np.maximum(linear, 0.5))
    to_linear = np.round(np.minimum(nits / _PEAK_NITS, 1) * 65535).astype(np.uint16)
    return to_linear, np.round(255 * toned ** (1 / 2.2)).astype(np.uint8)
