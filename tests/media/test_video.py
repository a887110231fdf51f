import shutil
import zipfile
from fractions import Fraction
from functools import partial

import av
import numpy as np
import pytest
from PIL import Image

from isharah.core.errors import InputError
from isharah.core.records import Video
from isharah.media import pictures, stills, video_file
from isharah.media.stills import is_frame_folder, zip_clips
from isharah.media.video import first_frame_time, probe, read_frames

FORMATS = [
    ("mp4", "libx264", {}),
    ("mp4", "libx264", {"movflags": "+faststart"}),
    ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
    ("mkv", "libx264", {}),
    ("webm", "libvpx", {"live": "1"}),  # as from a browser: no duration, no index
    ("ts", "libx264", {}),
    ("flv", "libx264", {}),
    ("avi", "libx264", {}),
    ("avi", "mpeg4", {}),
]


def at(path, **fields):
    return Video(str(path), **fields)


def add_sound(container, _stream=None, start=0):
    sound = container.add_stream("aac", 8000, layout="mono")
    frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
    frame.sample_rate, frame.pts = 8000, round(8000 * start)
    container.mux(sound.encode(frame) + sound.encode())


@pytest.mark.parametrize(("suffix", "codec", "mux"), [*FORMATS, ("mpg", "mpeg2video", {}), ("wmv", "wmv2", {})])
def test_spans_are_exact(tmp_path, encode, numbered, numbers, suffix, codec, mux):
    path = encode(tmp_path / f"a.{suffix}", numbered, codec=codec, mux=mux)
    assert first_frame_time(path) == (0.08 if "empty_moov" in str(mux) else 0)  # no edit list hides its B-frames' delay
    whole = probe(at(path))
    assert (whole.fps, whole.frames, whole.width, whole.height) == (25, 60, 96, 64)
    for first, stop in [(0, 60), (11, 13), (12, 24), (23, 25), (24, 25), (37, 60), (59, 60)]:
        span = at(path, start=first / 25, end=stop / 25)
        frames = list(read_frames(span))
        assert numbers(frames) == list(range(first, stop))
        assert [frame.time for frame in frames] == pytest.approx(np.arange(stop - first) / 25, abs=1e-6)
        assert probe(span).frames == stop - first


@pytest.mark.parametrize(("suffix", "codec", "mux"), FORMATS)
def test_truncated_file_is_refused(tmp_path, encode, numbered, suffix, codec, mux):
    path = encode(tmp_path / f"a.{suffix}", numbered, codec=codec, mux=mux)
    probe(at(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(InputError, match=rf"a\.{suffix} is truncated"):
        probe(at(path))
    with pytest.raises(InputError, match="is truncated"):
        next(read_frames(at(path)))


# The MP4 and Matroska answers are what Chromium's requestVideoFrameCallback gives as the first frame's mediaTime.
@pytest.mark.parametrize(
    ("suffix", "picture", "sound", "shown"),
    [
        ("mp4", 0, None, 0),
        ("mp4", 0, 0.6, 0),
        ("mp4", 0.6, 0, 0.6),  # an empty edit
        ("mp4", -0.4, 0, 0),  # an edit that hides the first ten frames
        ("mp4", 2.6, 2, 2.6),
        ("mkv", 0, None, 0),
        ("mkv", 1.6, 1, 1.6),
        ("ts", 0, None, 0),
        ("ts", 1.4, None, 0),  # a broadcast clock starts anywhere
        ("ts", 2.6, 2, 0.6 + 1024 / 8000),  # the sound begins with one frame of priming
        ("flv", 0, None, 0),
        ("avi", 0, None, 0),
    ],
)
def test_first_frame_time_is_what_a_player_shows(tmp_path, encode, numbered, numbers, suffix, picture, sound, shown):
    path = encode(
        tmp_path / f"a.{suffix}",
        numbered,
        times=[picture + n / 25 for n in range(60)],
        prepare=None if sound is None else partial(add_sound, start=sound),
    )
    assert first_frame_time(path) == pytest.approx(shown, abs=0.001 if shown else 0)
    assert numbers(read_frames(at(path, start=0, end=0.08))) == ([10, 11] if picture < 0 else [0, 1])


def test_first_frame_time_of_a_lossless_cut(data):
    path = data.parent / "cases/late-video-start/late.mp4"
    if not path.exists():
        pytest.skip(f"{path} is not there")
    assert first_frame_time(path) == 0.5


def test_first_frame_time_of_frames_and_bad_files(tmp_path, folder):
    assert first_frame_time(folder) == first_frame_time(pack(folder, ["x"])) == 0
    (tmp_path / "notes.mp4").write_text("id,gloss\n" * 500)
    for name, cause in [("missing.mp4", "does not exist"), ("notes.mp4", "is not a video")]:
        with pytest.raises(InputError, match=f"{name} {cause}"):
            first_frame_time(tmp_path / name)


def test_variable_rate_goes_by_timestamp(tmp_path, encode, numbered, numbers):
    times = [n / 25 for n in range(20)] + [1.5 + n / 25 for n in range(20)]
    path = encode(tmp_path / "a.mp4", numbered[:40], times=times)
    assert probe(at(path)).fps == 25
    frames = list(read_frames(at(path, start=0.7, end=1.56)))
    assert numbers(frames) == [18, 19, 20, 21]
    assert [frame.time for frame in frames] == pytest.approx([0.02, 0.06, 0.8, 0.84])


def test_rate_survives_millisecond_timestamps(tmp_path, encode, numbered):
    path = encode(tmp_path / "a.mkv", numbered, fps=Fraction(30000, 1001))
    assert probe(at(path)).fps == pytest.approx(29.97, abs=0.001)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_and_mirroring(tmp_path, encode, turns, mirrored):
    stored = np.zeros((32, 64, 3), np.uint8)
    stored[:16, :16] = 255
    path = encode(tmp_path / "a.mp4", [stored], prepare=lambda _, s: s.set_display_rotation(90 * turns, hflip=mirrored))
    upright = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    assert (probe(at(path)).height, probe(at(path)).width) == upright.shape[:2]
    assert np.array_equal(next(read_frames(at(path))).pixels > 128, upright > 128)


def test_non_square_pixels_and_shrinking(tmp_path, encode, numbered):
    def anamorphic_portrait(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90)

    video = probe(at(encode(tmp_path / "a.mp4", numbered[:2], prepare=anamorphic_portrait)))
    assert (video.width, video.height) == (64, 128)
    shapes = [next(read_frames(video, max_side=side)).pixels.shape for side in (None, 32, 500)]
    assert shapes == [(128, 64, 3), (32, 16, 3), (128, 64, 3)]


# Signals of black, 18% grey and reference white, from ITU-R BT.2408.
@pytest.mark.parametrize(("transfer", "signals"), [(18, (0, 0.38, 0.75)), (16, (0, 0.38, 0.58))])
def test_hdr_levels(tmp_path, encode, transfer, signals):
    def hdr(_, stream):
        stream.codec_context.pix_fmt = "yuv420p10le"
        stream.codec_context.color_trc, stream.codec_context.color_primaries = transfer, 9

    frames = [np.full((64, 64, 3), round(255 * signal), np.uint8) for signal in signals]
    options = {"x265-params": "log-level=none"}
    path = encode(tmp_path / "a.mp4", frames, codec="libx265", options=options, prepare=hdr)
    black, grey, white = (frame.pixels.mean() for frame in read_frames(at(path)))
    assert black < 3 and 90 < grey < 120 and 215 < white < 245


@pytest.mark.parametrize(
    ("name", "size", "fps", "frames"),
    [
        ("dolbyVision-hdr.MOV", (720, 1280), 30, 4),
        ("pixel7_videoOnly_cleaned.mp4", (1920, 1080), 29.87, 36),
        ("portrait_4k60.mp4", (2160, 3840), 60, 18),
        ("sample_android_slow_motion.mp4", (1280, 720), 30, 7),
    ],
)
def test_phone_files(data, name, size, fps, frames):
    video = probe(at(data / "phone-video" / name))
    assert ((video.width, video.height), round(video.fps, 2), video.frames) == (size, fps, frames)
    assert len(list(read_frames(video, max_side=64))) == frames


def test_sky_is_up_in_the_iphone_file(data):
    pixels = next(read_frames(at(data / "phone-video/dolbyVision-hdr.MOV"))).pixels
    assert pixels[:600].mean() > pixels[-300:].mean() + 30


def test_main_track_is_chosen_over_a_larger_cover_and_a_thumbnail(tmp_path, numbered, numbers):
    with av.open(tmp_path / "a.mp4", "w") as container:
        cover, small, main = (container.add_stream(codec, 25) for codec in ("mjpeg", "libx264", "libx264"))
        cover.codec_context.pix_fmt, cover.disposition = "yuvj420p", av.stream.Disposition.attached_pic
        for stream, size in [(cover, (320, 320)), (small, (32, 32)), (main, (96, 64))]:
            stream.codec_context.width, stream.codec_context.height = size
            stream.disposition |= av.stream.Disposition.default
        for stream, frames in [(cover, numbered[50:51]), (small, numbered[30:35]), (main, numbered[:5])]:
            for pixels in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
            container.mux(stream.encode())
    assert numbers(read_frames(at(tmp_path / "a.mp4"))) == [0, 1, 2, 3, 4]


def test_digest_follows_content_and_span_and_one_scan_serves_all(tmp_path, encode, numbered, monkeypatch):
    path = encode(tmp_path / "a.mp4", numbered)
    other = encode(tmp_path / "b.mp4", numbered[::-1])
    assert probe(at(path)).digest == probe(at(shutil.copy(path, tmp_path / "c.mov"))).digest
    assert probe(at(path)).digest != probe(at(other)).digest
    monkeypatch.delattr(video_file, "open_video")
    monkeypatch.delattr(video_file, "file_digest")
    assert len({probe(at(path, start=n / 25, end=2)).digest for n in range(20)}) == 20


def test_bad_files_name_their_cause(tmp_path, encode, numbered):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("id,gloss\n" * 500)
    (tmp_path / "folder").mkdir()
    with av.open(tmp_path / "sound.mp4", "w") as container:
        add_sound(container)
    encode(tmp_path / "a.mp4", numbered)
    encode(tmp_path / "wide.mp4", [np.zeros((16, pictures.MAX_SIDE + 16, 3), np.uint8)])
    for name, span, cause in [
        ("missing.mp4", {}, "does not exist"),
        ("empty.mp4", {}, "is empty"),
        ("notes.mp4", {}, "is not a video"),
        ("sound.mp4", {}, "only audio"),
        ("folder", {}, "no frames"),
        ("wide.mp4", {}, "limit is 8192"),
        ("a.mp4", {"start": 2.4}, "outside the recording"),
        ("a.mp4", {"start": -1}, "outside the recording"),
        ("a.mp4", {"end": 9}, "outside the recording"),
        ("a.mp4", {"start": 1.01, "end": 1.02}, "holds no frame"),
    ]:
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            probe(at(tmp_path / name, **span))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile real.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_playlists_are_not_followed(tmp_path, encode, numbered, name, text):
    encode(tmp_path / "real.ts", numbered)
    (tmp_path / name).write_text(text)
    with av.open(tmp_path / name) as unguarded:
        assert next(unguarded.decode(video=0)).width == 96
    with pytest.raises(InputError, match="is not a video"):
        probe(at(tmp_path / name))


@pytest.fixture
def folder(tmp_path, numbered):
    folder = tmp_path / "00_0001"
    folder.mkdir()
    for number in range(12):
        Image.fromarray(numbered[number]).save(folder / f"frame{number}.jpg")
    (folder / "._frame0.jpg").write_bytes(b"resource fork")
    (folder / "Thumbs.db").write_bytes(b"cache")
    return folder


def pack(folder, prefixes, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(folder.with_name("00.zip"), "w", compression) as archive:
        for prefix in prefixes:
            for file in sorted(folder.iterdir()):
                archive.write(file, f"{prefix}/{file.name}")
    return folder.with_name("00.zip")


def test_frame_folder(folder, numbers):
    assert is_frame_folder(folder) and not is_frame_folder(folder.parent)
    video = probe(at(folder))
    assert (video.fps, video.frames, video.width, video.height) == (None, 12, 96, 64)
    assert numbers(read_frames(video)) == list(range(12))
    assert next(read_frames(video)).time is None
    assert numbers(read_frames(at(folder, fps=10, start=0.3, end=0.6))) == [3, 4, 5]
    with pytest.raises(InputError, match="--fps"):
        probe(at(folder, start=0.3))


def test_photos_are_turned_by_their_exif_tag(tmp_path, numbered):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(numbered[0]).save(tmp_path / "0.jpg", exif=exif)
    pixels = next(read_frames(at(tmp_path))).pixels
    assert pixels.shape == (96, 64, 3) and pixels[:, :16].mean() > 100 > pixels[:, 16:].mean()


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_zip_reads_as_its_unpacked_folders(folder, numbers, compression):
    prefixes = ["Volumes/disk/00/00_0002", "Volumes/disk/00/00_0001", "__MACOSX/Volumes/disk/00/00_0003"]
    clips = zip_clips(pack(folder, prefixes, compression))
    assert list(clips) == ["00_0001", "00_0002"]
    assert numbers(read_frames(clips["00_0002"])) == list(range(12))
    assert probe(clips["00_0001"]).digest == probe(at(folder)).digest


def test_bad_zips_and_frames(folder, monkeypatch):
    with pytest.raises(InputError, match="two clips named 'x'"):
        zip_clips(pack(folder, ["a/x", "b/x"]))
    path = pack(folder, ["x"], zipfile.ZIP_STORED)
    clip, content = zip_clips(path)["x"], path.read_bytes()
    path.write_bytes(content.replace(b"JFIF", b"JFIG"))
    with pytest.raises(InputError, match="checksum"):
        probe(clip)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="limit for a frame"):
        patch.setattr(stills, "MAX_FRAME_BYTES", 100)
        probe(clip)
    path.write_bytes(content[:-500])
    with pytest.raises(InputError, match="truncated"):
        zip_clips(path)
    (folder / "frame5.jpg").write_bytes((folder / "frame5.jpg").read_bytes()[:-300])
    with pytest.raises(InputError, match=r"frame5\.jpg is damaged"):
        list(read_frames(at(folder)))
