"""Video as the video models read it: square JPEG frames."""

import cv2

from isharah.core.records import Footage, Video
from isharah.media.pictures import Pixels
from isharah.media.video import rate_and_size, read_frames

_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 92]


def read_footage(video: Video, side: int) -> Footage:
    """Every frame, upright."""
    return Footage(
        [square_jpeg(frame.pixels, side) for frame in read_frames(video, max_side=2 * side)], rate_and_size(video)[0]
    )


def square_jpeg(pixels: Pixels, side: int) -> bytes:
    """A square JPEG, as the paper's baselines have their frames."""
    shrinks = min(pixels.shape[:2]) >= side
    square = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
    return cv2.imencode(".jpg", cv2.cvtColor(square, cv2.COLOR_RGB2BGR), _QUALITY)[1].tobytes()
