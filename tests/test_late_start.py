"""Times that people read off a player count from the start of the sound, which can be before the picture."""

import av
import numpy as np
import pytest

import isharah
from isharah.core.records import Span, Video
from isharah.formats.losslesscut import read_segments
from isharah.formats.timeline import write_timeline
from isharah.media.tracker import Tracker
from isharah.media.tracks import Track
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


def test_predictions_and_cuts_have_the_times_that_a_player_shows(late, model, signers, tmp_path, monkeypatch):
    clip = signers.perform(["انا", "B"], "s7")
    track = Track(np.concatenate([clip[:1].repeat(30, 0), clip]), 30, 64, 48)
    monkeypatch.setattr(Tracker, "track", lambda *_: track)
    starts = [sign.start + DELAY for sign in model.predict(track.keypoints).signs]
    assert len(starts) == 2
    for prediction in (model.predict(late), *isharah.predict(model, late, out=tmp_path / "late.llc")):
        assert [sign.start for sign in prediction.signs] == pytest.approx(starts)
    assert [span.start for span in read_segments(tmp_path / "late.llc").spans] == pytest.approx(starts)

    (tmp_path / "list.csv").write_text("id,gloss\n1,A\n")
    np.save(tmp_path / "same.npy", track.keypoints)
    filmed, bare = (isharah.cut(each, tmp_path / "list.csv", fps=30).takes[0] for each in (late, tmp_path / "same.npy"))
    assert filmed.start == pytest.approx(bare.start + DELAY)
