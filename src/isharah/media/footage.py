"""Video as the picture models take it."""

import cv2

from isharah.core.records import Footage, Video
from isharah.media.video import rate_and_size, read_frames

_QUALITY = [cv2.IMWRITE_JPEG_QUALITY, 92]


def read_footage(video: Video, side: int) -> Footage:
    """Every frame, upright and squashed to a square, as the paper's baselines have them."""
    frames = []
    for frame in read_frames(video, max_side=2 * side):
        shrinks = min(frame.pixels.shape[:2]) >= side
        square = cv2.resize(frame.pixels, (side, side), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        frames.append(cv2.imencode(".jpg", cv2.cvtColor(square, cv2.COLOR_RGB2BGR), _QUALITY)[1].tobytes())
    return Footage(frames, rate_and_size(video)[0])
