import av
import numpy as np
import pytest
from PIL import Image

from isharah.core.errors import InputError
from isharah.core.records import Video
from isharah.media.tracks import Track
from isharah.media.video import probe, read_frames
from isharah.media.writer import write_clip, write_preview


def test_clip_has_exactly_the_spans_frames_and_times(tmp_path, encode, numbered, numbers):
    times = [n / 25 + 0.3 * (n >= 20) for n in range(60)]
    source = encode(tmp_path / "a.mp4", numbered, times=times)
    write_clip(Video(str(source), start=times[17], end=times[31]), tmp_path / "clip.mp4")
    frames = list(read_frames(Video(str(tmp_path / "clip.mp4"))))
    assert numbers(frames) == list(range(17, 31))
    assert [frame.time for frame in frames] == pytest.approx(np.subtract(times[17:31], times[17]))
    with av.open(tmp_path / "clip.mp4") as container:
        assert container.duration / 1e6 == pytest.approx(times[31] - times[17])


def test_clip_of_an_iphone_file_is_plain_upright_and_says_nothing_of_the_place(data, tmp_path):
    source, out = data / "phone-video/dolbyVision-hdr.MOV", tmp_path / "clip.mp4"
    write_clip(Video(str(source)), out)
    for telltale in (b"+51.5334", b"iPhone"):
        assert telltale in source.read_bytes() and telltale not in out.read_bytes()
    with av.open(out) as container:
        (stream,) = container.streams
        frame = next(container.decode(stream))
        assert (stream.codec_context.name, frame.format.name) == ("h264", "yuv420p")
    assert (frame.width, frame.height, frame.rotation) == (720, 1280, 0)
    original = next(read_frames(Video(str(source)))).pixels
    assert abs(frame.to_ndarray(format="rgb24") - original.astype(int)).mean() < 4


def test_odd_sizes_and_colours_survive(tmp_path):
    Image.new("RGB", (33, 21), (200, 40, 90)).save(tmp_path / "0.png")
    write_clip(Video(str(tmp_path)), tmp_path / "clip.mp4")
    (frame,) = read_frames(Video(str(tmp_path / "clip.mp4")))
    assert frame.pixels.shape == (22, 34, 3)
    assert frame.pixels.mean(axis=(0, 1)) == pytest.approx((200, 40, 90), abs=4)


def test_a_failed_write_leaves_nothing_and_the_source_is_never_replaced(tmp_path, encode, numbered):
    source = encode(tmp_path / "a.mp4", numbered)
    with pytest.raises(InputError, match="outside"):
        write_clip(Video(str(source), start=50), tmp_path / "clip.mp4")
    with pytest.raises(InputError, match="being read"):
        write_clip(Video(str(source), end=1), source)
    assert list(tmp_path.iterdir()) == [source] and probe(Video(str(source))).frames == 60


def test_preview_draws_each_frames_own_points(tmp_path, encode):
    source = encode(tmp_path / "a.mp4", np.zeros((3, 960, 1600, 3), np.uint8))
    keypoints = np.full((3, 86, 2), np.nan, np.float32)
    keypoints[1, :2] = (100, 500), (900, 500)
    keypoints[2, 21:23] = (100, 500), (900, 500)
    write_preview(Video(str(source)), Track(keypoints, 25, 1600, 960), tmp_path / "preview.mp4")
    nothing, right, left = (frame.pixels for frame in read_frames(Video(str(tmp_path / "preview.mp4"))))
    assert nothing.shape == (768, 1280, 3) and nothing.max() < 10
    assert right[400, 400, 0] > 150 > right[400, 400, 2]
    assert left[400, 400, 2] > 150 > left[400, 400, 0]
