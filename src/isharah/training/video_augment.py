"""Changes to a training clip's pixels. One draw holds for all of its frames."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from isharah.models.settings import VideoSettings

_LUMA = np.array([0.299, 0.587, 0.114])


def augment_frames(pixels: NDArray[np.uint8], settings: VideoSettings, rng: Generator) -> None:
    """`pixels` is [frames, side, side, 3], and is changed in place."""
    import cv2

    if rng.random() < settings.occlusion:  # a grey box hides up to a quarter of the picture, for a while
        whole = np.array(pixels.shape[:3])
        extent = np.ceil(whole * rng.uniform(0.15, 0.5, 3)).astype(int)
        corner = rng.integers(whole - extent + 1)
        pixels[tuple(map(slice, corner, corner + extent))] = 128
    side = pixels.shape[1]
    if settings.tilt and rng.random() < 0.5:
        turn = cv2.getRotationMatrix2D((side / 2, side / 2), settings.tilt * rng.uniform(-1, 1), 1)
        pixels[:] = [cv2.warpAffine(frame, turn, (side, side)) for frame in pixels]
    if rng.random() < settings.colour:
        brightness, contrast, saturation = rng.uniform(0.6, 1.4, 3)
        hue = cv2.Rodrigues(np.full(3, rng.uniform(-0.1, 0.1) * 2 * np.pi / 3**0.5))[0]  # a turn about grey
        mix = brightness * contrast * hue @ (saturation * np.eye(3) + (1 - saturation) * _LUMA)
        offset = np.full((3, 1), brightness * (1 - contrast) * pixels[0].mean())
        pixels[:] = cv2.transform(pixels.reshape(-1, side, 3), np.hstack([mix, offset])).reshape(pixels.shape)
