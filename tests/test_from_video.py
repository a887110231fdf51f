"""Importing, extracting and predicting from video."""

import base64
import io
import re
import zipfile

import av
import numpy as np
import pytest
from PIL import Image
from pose_format import Pose

import isharah
from isharah import InputError
from isharah.core.records import Video
from isharah.media.tracker import pool
from isharah.media.video import read_frames


def jpeg(level):
    Image.new("RGB", (32, 24), (level,) * 3).save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


@pytest.fixture
def blank_video(encode):
    """Nobody is in it."""
    return lambda path, level=0, frames=5: encode(
        path, [np.full((48, 64, 3), level + at, np.uint8) for at in range(frames)]
    )


@pytest.fixture(scope="module")
def phoenix(data, tmp_path_factory, write_table):
    """The four shortest real clips, and a model trained on their videos until it knows them."""
    folder = tmp_path_factory.mktemp("phoenix")
    everything = isharah.import_dataset(data / "phoenix-clips/clips.csv", folder / "all")
    samples = sorted(everything.samples.values(), key=lambda sample: sample.video.frames)[:4]
    rows = [{"id": each.id, "gloss": " ".join(each.gloss), "video": each.video.path} for each in samples]
    dataset = isharah.import_dataset(write_table(folder, rows), folder / "dataset")
    return dataset, isharah.train(dataset, folder / "run", epochs=400, settings={"width": 64, "depth": 2})


def test_spans_are_measured_and_known_by_content(tmp_path, blank_video, make_dataset):
    long = blank_video(tmp_path / "long.mp4", frames=50)
    (tmp_path / "copy.mp4").write_bytes(long.read_bytes())
    spans = [("a", "long", 0, 1), ("b", "long", 1, 1.4), ("c", "copy", 1.04, 1.44)]
    dataset = make_dataset(
        [{"id": name, "video": f"../{file}.mp4", "start": start, "end": end} for name, file, start, end in spans]
    )
    assert [(each.video.frames, each.video.fps, each.video.width) for each in dataset.samples.values()] == [
        (25, 25, 64),
        (10, 25, 64),
        (10, 25, 64),
    ]
    assert [finding.items for finding in isharah.audit(dataset).findings] == [["b = c"]]
    assert isharah.stats(dataset, html=tmp_path / "stats.html")["train"].hours == pytest.approx(1.8 / 3600)
    assert "64 × 48" in (tmp_path / "stats.html").read_text(encoding="utf-8")


def test_media_is_found_by_id_in_files_folders_and_zips(tmp_path, blank_video, make_dataset):
    (folder := tmp_path / "media/deep/frames").mkdir(parents=True)
    for at in range(2):
        (folder / f"{at}.jpg").write_bytes(jpeg(at))
    blank_video(tmp_path / "media/file.MP4")
    with zipfile.ZipFile(tmp_path / "media/00.zip", "w") as archive:
        for at in range(3):
            archive.writestr(f"some/prefix/00/00_0001/frame{at:04}.jpg", jpeg(at))
    dataset = make_dataset(
        [{"id": name} for name in ("file", "frames", "00_0001", "absent")], media=tmp_path / "media", fps=10
    )
    assert [dataset.length(each) for each in dataset.samples.values()] == [(5, 25), (2, 10), (3, 10), (None, None)]
    assert make_dataset([{"id": "00_0001", "video": "../media/00.zip"}], "named").samples["00_0001"].video.frames == 3
    with pytest.raises(InputError, match="no video or folder of frames named like an id"):
        make_dataset([{"id": "absent"}], "none", media=tmp_path / "media")


@pytest.mark.parametrize(
    ("labels", "content", "frames"),
    [
        (
            "phoenix-2014-multisigner/annotations/manual/dev.corpus.csv",
            "id|folder|signer|annotation\nx|x/1/*.png|S|A\n",
            "phoenix-2014-multisigner/features/fullFrame-210x260px/dev/x/1",
        ),
        (
            "PHOENIX-2014-T/annotations/manual/PHOENIX-2014-T.dev.corpus.csv",
            "name|video|start|end|speaker|orth|translation\nx|x/1/*.png|-1|-1|S|A|a\n",
            "PHOENIX-2014-T/features/fullFrame-210x260px/dev/x",
        ),
    ],
)
def test_phoenix_frames_are_found_where_the_release_has_them(tmp_path, labels, content, frames):
    for name, written in {labels: content.encode(), f"{frames}/images0001.jpg": jpeg(9)}.items():
        (tmp_path / "release" / name).parent.mkdir(parents=True)
        (tmp_path / "release" / name).write_bytes(written)
    (sample,) = isharah.import_dataset(tmp_path / "release", tmp_path / "out").split("dev")
    assert (sample.gloss, sample.signer, sample.video.frames, sample.video.fps) == (("A",), "S", 1, 25)


def test_one_bad_file_does_not_stop_the_rest_and_a_second_run_resumes(tmp_path, blank_video, cli):
    (clips := tmp_path / "clips").mkdir()
    blank_video(clips / "good.mp4")
    (clips / "bad.mp4").write_text("not a video")
    done = cli("extract", clips, "--out", tmp_path / "out", "--preview")
    assert (done.status, "bad.mp4" in done.err, "good (0%)" in done.out) == (2, True, True)
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == ["good.pose", "good.preview.mp4"]
    pose = Pose.read((tmp_path / "out/good.pose").read_bytes())
    assert (pose.body.data.shape, pose.body.fps, pose.header.dimensions.width) == ((5, 1, 86, 2), 25, 64)
    blank_video(clips / "bad.mp4")
    again = cli("extract", clips, "--out", tmp_path / "out", "--json").json
    assert (again["clips"], again["kept"], again["failed"]) == (2, 1, {})
    blank_video(clips / "good.mp4", level=90)
    assert "came from another video" in cli("extract", clips, "--out", tmp_path / "out").err


def test_a_video_replaced_after_import_is_not_tracked_under_the_old_label(tmp_path, blank_video, make_dataset):
    dataset = make_dataset([{"id": "a", "video": blank_video(tmp_path / "a.mp4")}])
    blank_video(tmp_path / "a.mp4", frames=9)
    assert "has changed since it was imported" in isharah.extract(dataset).failed["a"]


def test_ranks_share_a_dataset_and_an_interrupted_one_keeps_its_work(tmp_path, blank_video, make_dataset, monkeypatch):
    dataset = make_dataset([{"id": at, "video": blank_video(tmp_path / f"{at}.mp4", at)} for at in range(5)])
    for name, value in {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "1000", "RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    isharah.extract(dataset.path)
    assert sorted(isharah.load_dataset(dataset.path).keypoints) == ["1", "3"]

    monkeypatch.setenv("RANK", "0")
    real = pool.track_videos

    def interrupted(*args, **options):
        yield next(real(*args, **options))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pool, "track_videos", interrupted)
        isharah.extract(dataset.path)
    resumed = isharah.extract(dataset.path)
    assert (resumed.clips, resumed.kept, len(isharah.load_dataset(dataset.path).keypoints)) == (3, 1, 5)


def test_a_video_of_nobody_gives_no_glosses(tmp_path, blank_video, model, cli):
    done = cli("predict", model.run.path, blank_video(tmp_path / "room.mp4"))
    assert (done.out, "No hands" in done.err) == ("id,gloss\nroom,\n", True)


def test_training_extracts_by_itself_and_60_frames_a_second_read_as_30(phoenix, tmp_path, encode):
    dataset, model = phoenix
    assert len(isharah.load_dataset(dataset.path).keypoints) == 4
    sample = max(dataset.samples.values(), key=lambda each: len(each.gloss))
    frames = [frame.pixels for frame in read_frames(Video(sample.video.path))]
    for fps in (30, 60):
        encode(tmp_path / f"{fps}.mp4", np.repeat(frames, fps // 30, 0), fps=fps)
    assert [each.glosses for each in isharah.predict(model, tmp_path)] == [list(sample.gloss)] * 2
    assert model.predict(sample.video.path).glosses == list(sample.gloss)


def test_a_report_holds_video_only_when_asked(tmp_path, blank_video, make_dataset, write_table):
    dataset = make_dataset([{"id": "a", "gloss": "A", "split": "test", "video": blank_video(tmp_path / "a.mp4")}])
    output = write_table(tmp_path, [{"id": "a", "gloss": "B"}])
    embedded = []
    for video in (False, True):
        isharah.score(dataset, output, html=tmp_path / "report.html", video=video, force=True)
        embedded.append(re.findall(r'base64,([^"]+)', (tmp_path / "report.html").read_text(encoding="utf-8")))
    assert embedded[0] == []
    with av.open(io.BytesIO(base64.b64decode(embedded[1][0]))) as container:
        assert len(list(container.decode(video=0))) == 5
