from fractions import Fraction

import av
import numpy as np
import pytest

SETTINGS = {"libx264": {"preset": "veryfast", "crf": "12", "g": "12"}}
SETTINGS |= {codec: {"qmax": "4"} for codec in ("mpeg4", "mpeg2video", "wmv2")}


@pytest.fixture(scope="session")
def encode():
    """Writes RGB frames with PyAV alone. `prepare` may change the stream or add others."""

    def encode(path, frames, *, fps=25, times=None, codec="libx264", options=None, mux=None, prepare=None):
        with av.open(path, "w", options=mux or {}) as container:
            stream = container.add_stream(codec, fps, SETTINGS.get(codec, {}) | (options or {}))
            stream.height, stream.width = frames[0].shape[:2]
            stream.thread_count = 1
            tick = stream.codec_context.time_base = Fraction(1, 1000) if times else 1 / Fraction(fps)
            if prepare:
                prepare(container, stream)
            for number, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
                frame.pts, frame.time_base = round(times[number] * 1000) if times else number, tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return path

    return encode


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
