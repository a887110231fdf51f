import numpy as np
import pytest


@pytest.fixture(scope="session")
def numbered():
    """60 frames. Frame n has the grey level 4n, over a band of noise that gives each one some bytes."""
    frames = np.repeat(4 * np.arange(60, dtype=np.uint8), 64 * 96 * 3).reshape(60, 64, 96, 3)
    frames[:, 48:] = np.random.default_rng(0).integers(0, 256, (60, 16, 96, 1))
    return frames


@pytest.fixture(scope="session")
def numbers():
    """Which of `numbered` some decoded frames are."""
    return lambda frames: [round(frame.pixels[:24].mean() / 4 + 0.2) for frame in frames]
