"""Times that people read off a player count from the start of the sound, which can be before the picture."""

import av
import numpy as np
import pytest

import isharah
from isharah.core.records import Span, Video
from isharah.formats.timeline import write_timeline
from isharah.media.video import read_frames

FPS, DELAY = 25, 0.6


@pytest.fixture
def late(tmp_path, encode):
    """Each frame's grey level is four times its number."""

    def add_sound(container, _):
        sound = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f4"), "fltp", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux(sound.encode(frame) + sound.encode())

    frames = [np.full((48, 64, 3), 4 * at, np.uint8) for at in range(60)]
    return encode(tmp_path / "late.mp4", frames, times=[DELAY + at / FPS for at in range(60)], prepare=add_sound)


def numbers(video):
    return [round(frame.pixels.mean() / 4) for frame in read_frames(video)]


@pytest.mark.parametrize("name", ["clips.csv", "late.eaf", "late.llc"])
def test_an_imported_span_holds_the_frames_that_a_player_shows(late, tmp_path, name):
    if name == "clips.csv":
        (tmp_path / name).write_text("id,gloss,video,start,end\na,A,late.mp4,0.2,1\nb,B,late.mp4,1.6,2\n")
    else:
        spans = [Span(0.2, 1, "a", {"gloss": "A"}), Span(1.6, 2, "b", {"gloss": "B"})]
        write_timeline(tmp_path / name, {"sentence": spans}, late)
    dataset = isharah.import_dataset(tmp_path / name, tmp_path / "dataset")
    assert [numbers(each.video) for each in dataset.samples.values()] == [list(range(10)), list(range(25, 35))]


def test_a_span_before_the_picture_is_refused(late, tmp_path):
    (tmp_path / "clips.csv").write_text("id,gloss,video,start,end\na,A,late.mp4,0,0.5\n")
    with pytest.raises(isharah.InputError, match=r"ends before the picture .* at 0\.6 s"):
        isharah.import_dataset(tmp_path / "clips.csv", tmp_path / "dataset")


def test_a_stored_pointer_still_counts_from_the_first_frame(late):
    assert numbers(Video(str(late), start=1, end=1.2)) == list(range(25, 30))
