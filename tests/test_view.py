"""The dataset viewer, over real sockets on loopback."""

import io
import json
import re
import shutil
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import contextmanager
from pathlib import Path

import av
import httpx
import numpy as np
import pytest
from hosted import hosted
from msgspec.structs import replace
from PIL import Image

import isharah
from isharah.apps.view import app
from isharah.apps.view.playback import without_folders
from isharah.apps.view.reader import Reader
from isharah.core.layouts import HANDS42
from isharah.core.records import Poses, Sample, Video
from isharah.datasets.dataset import Dataset, Protocol
from isharah.media.video import probe

PAGES = Path(app.__file__).with_name("pages")
MARKUP = "<img/src=x/onerror=alert(1)>"
ODD_ID = "a/../b #1&c=%20؟"
WIDTH, HEIGHT = 96, 160
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


def viewing(dataset, model=None, token=None):
    return hosted(app.create_app(dataset, model, token))


def get(client, route, **query):
    return client.get(f"/api/{route}", params=query).raise_for_status().json()


def found(client, **query):
    return [clip["id"] for clip in get(client, "clips", **query)["clips"]]


def all_read(client, **query):
    while (first := get(client, "clips", **query))["progress"]["pending"]:
        time.sleep(0.05)
    pages = [get(client, "clips", **query, page=page + 1) for page in range(first["pages"])]
    return first["progress"], [clip for page in pages for clip in page["clips"]]


def files_of(dataset):
    return {path.relative_to(dataset.path).as_posix() for path in dataset.path.rglob("*") if path.is_file()}


def spot(frame):
    """Where the white square is in each frame of the test footage."""
    return 30, 10 + 2 * frame


def picture(frame):
    (x, y), pixels = spot(frame), np.zeros((HEIGHT, WIDTH, 3), np.uint8)
    pixels[y - 4 : y + 4, x - 4 : x + 4] = 255
    return pixels


def hand_on(frames):
    """[frames, 42, 2]: one small hand on the square."""
    keypoints = np.full((len(frames), 42, 2), np.nan, np.float32)
    ring = np.linspace(0, 2 * np.pi, 21, endpoint=False)
    keypoints[:, :21] = np.array([spot(each) for each in frames])[:, None] + np.c_[np.cos(ring), np.sin(ring)] * 2
    return keypoints


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, encode):
    """Clips of every kind. Each that has pictures shows frames 25 to 49 of one footage."""
    folder, span = tmp_path_factory.mktemp("mixed"), range(25, 50)
    phone = encode(
        folder / "phone.mov",
        [np.rot90(picture(frame), -1) for frame in range(70)],
        codec="mpeg4",
        prepare=lambda _, stream: stream.set_display_rotation(90),
    )
    (folder / "frames").mkdir()
    with zipfile.ZipFile(folder / "frames.zip", "w") as archive:
        for frame in span:
            Image.fromarray(picture(frame)).save(file := folder / f"frames/{frame}.png")
            archive.write(file, f"one/{frame}.png")
    cut = probe(Video(str(phone), start=1, end=2))
    samples = [
        Sample("phone", ("أَنا", "مدرسة"), "أنا في المدرسة.", "s10", video=cut, times=((0.1, 0.4), (0.6, 0.9))),
        Sample("fractions", ("BEDROOM",), "Where is the Bed?", "s2", video=cut),
        Sample("metres", ("BED", "رقم_٣"), signer="s2", video=cut),
        Sample("folder", ("إلى",), video=probe(Video(str(folder / "frames")))),
        Sample("zip", video=probe(Video(str(folder / "frames.zip"), "one"))),
        Sample("gone", ("مستشفى",), video=replace(cut, path=str(folder / "gone.mov"))),
        Sample("blank"),
        Sample(ODD_ID, (MARKUP,), MARKUP, MARKUP, attributes={MARKUP: MARKUP, "place": "Jeddah"}),
    ]
    dataset, hand = Dataset.create(folder / "dataset", samples, None), hand_on(span)
    keypoints = {"phone": hand, "gone": hand, "fractions": hand / (WIDTH, HEIGHT), "blank": hand * np.nan}
    keypoints["metres"] = (hand - (48, 80)) / 100
    dataset.keypoints.add((name, Poses(points, HANDS42, 25)) for name, points in keypoints.items())
    dataset.add_protocols(
        {"a": Protocol("clips", ["phone"], test=["metres", "zip"]), "b": Protocol("clips", ["zip"], test=["phone"])}
    )
    return dataset


@pytest.fixture(scope="module")
def client(mixed):
    with viewing(mixed) as client:
        yield client


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({"q": "انا مدرسه"}, ["phone"]),
        ({"q": "\u200fمســتشفي "}, ["gone"]),
        ({"q": "الي"}, ["folder"]),
        ({"q": "رقم 3"}, ["metres"]),
        ({"q": "bed", "field": "gloss"}, ["metres", "fractions"]),
        ({"q": '"bed"', "field": "gloss"}, ["metres"]),
        ({"q": "«THE BED»", "field": "text"}, ["fractions"]),
        ({"q": '"bed the"'}, []),
        ({"q": "jeddah"}, [ODD_ID]),
        ({"q": "S10"}, ["phone"]),
        ({"q": "b[e]d"}, []),
        ({"signer": "s2"}, ["fractions", "metres"]),
        ({"split": "test"}, ["metres", "zip"]),
        ({"split": "test", "protocol": "b"}, ["phone"]),
        ({"split": "test", "signer": "s2", "q": "bed", "page": 9}, ["metres"]),
        ({"split": "test", "protocol": "c"}, []),
    ],
)
def test_searching(client, query, ids):
    assert found(client, **query) == ids


@pytest.mark.parametrize(("name", "fps"), [("phone", 25), ("folder", 30), ("zip", 30)])
def test_video_is_the_upright_span_alone_and_the_dataset_gains_no_file(client, mixed, name, fps):
    before = files_of(mixed)
    with av.open(io.BytesIO(client.get("/api/video", params={"id": name}).content)) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264"]
        frames = [(frame.time, frame.to_ndarray(format="gray")) for frame in container.decode()]
    assert [moment for moment, _ in frames] == pytest.approx(np.arange(25) / fps, abs=1e-3)
    centres = [np.argwhere(pixels > 128).mean(0)[::-1] + 0.5 for _, pixels in frames]
    np.testing.assert_allclose(centres, [spot(frame) for frame in range(25, 50)], atol=0.6)
    assert get(client, "clip", id=name)["clock"] == {"frames": 25, "fps": fps, "isAssumed": name != "phone"}
    assert files_of(mixed) == before


def test_only_keypoints_that_are_measured_in_the_picture_go_over_it(client):
    framings = {name: get(client, "clip", id=name)["framing"] for name in ("phone", "fractions", "metres", "blank")}
    pictures = {name: framing and (framing["picture"], framing["stretch"]) for name, framing in framings.items()}
    assert pictures == {
        "phone": ([0, 0, WIDTH, HEIGHT], 1),
        "fractions": ([0, 0, 1, 1], WIDTH / HEIGHT),
        "metres": (None, 1),
        "blank": None,
    }


def test_what_is_absent_is_refused_without_naming_a_folder(client, mixed):
    gone = client.get("/api/video", params={"id": "gone"})
    assert (gone.status_code, gone.json()) == (410, {"detail": "gone.mov does not exist."})
    assert str(mixed.path.parent) not in client.get("/api/clip", params={"id": "gone"}).text
    asked = [("video", ODD_ID), ("keypoints", ODD_ID), ("reading", "phone"), ("clip", "../dataset.json")]
    assert {client.get(f"/api/{route}", params={"id": name}).status_code for route, name in asked} == {404}
    assert client.get("/api/clips", params={"q": "a" * 201}).status_code == 422


def test_hiding_folders_leaves_the_rest_of_a_message_alone():
    cause = Exception("/data/set/a.mp4 is damaged.")
    assert without_folders(cause, Sample("a", video=Video("/data/set/a.mp4")), Path()) == "a.mp4 is damaged."


def test_the_guard_covers_every_route_and_two_servers_keep_their_own_cookies(client, mixed):
    assert client.get("/api/dataset", headers={"host": "signs.example"}).status_code == 403
    with viewing(mixed, token="one") as first, viewing(mixed, token="two") as second:
        routes = ["", "api/dataset", "api/clips", "api/clip", "api/keypoints", "api/video", "api/reading"]
        assert {first.get(f"/{route}?id=phone").status_code for route in routes} == {401}
        first.get("/?token=one")
        second.cookies = first.cookies.jar  # as in one browser
        second.get("/?token=two")
        assert [each.get("/api/dataset").status_code for each in (first, second)] == [200, 200]


def test_without_a_run_the_command_loads_no_torch(mixed, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "isharah", "view", mixed.path, "--port", "0"]
    with (tmp_path / "err").open("w") as err, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=err) as process:
        try:
            address = process.stdout.readline().decode().strip()
            assert httpx.get(f"{address}api/clips", timeout=60, trust_env=False).json()["total"] == len(mixed)
        finally:
            process.terminate()
    loaded = {line.split("|")[-1].strip() for line in (tmp_path / "err").read_text().splitlines()}
    assert (address.startswith("http://127.0.0.1:"), "fastapi" in loaded, "torch" in loaded) == (True, True, False)


@pytest.fixture(scope="module")
def relabelled(tmp_path_factory, dataset):
    """Clips that the run has met, a rescaled copy of one, new ones, and new ones under wrong labels."""
    clips = {name: (dataset.samples[name], dataset.keypoints.read(name)) for name in list(dataset.samples)[140:]}
    (trained, poses), (new, new_poses) = clips["s5_23"], clips["s7_0"]
    clips["copy"] = trained, replace(poses, keypoints=poses.keypoints * 1.5 + 7)
    clips["wrong"] = replace(new, gloss=(*new.gloss, *["غريب"] * 5)), new_poses
    clips["rateless"] = new, replace(new_poses, fps=None)
    clips["unlabelled"] = replace(new, gloss=()), new_poses
    clips["too long"] = new, replace(new_poses, fps=0.001)
    samples = [replace(sample, id=name) for name, (sample, _) in clips.items()] + [Sample("labels", ("B",))]
    made = Dataset.create(tmp_path_factory.mktemp("relabelled") / "dataset", samples, None)
    made.keypoints.add((name, poses) for name, (_, poses) in clips.items())
    return made


def test_readings_are_the_runs_own_with_the_worst_first_and_met_clips_marked(relabelled, dataset, model):
    before = files_of(relabelled)
    with viewing(relabelled, model) as client:
        _, clips = all_read(client)
        progress, new = all_read(client, q="s7_", unused=True)
        assert found(client, unused=True, signer="s5") == []
        timings = {name: get(client, "reading", id=name) for name in ("s7_0", "wrong", "rateless", "labels")}
    readings = {clip["id"]: clip["reading"] for clip in clips}
    assert (len(readings), readings.pop("labels")) == (len(relabelled), None)
    errors = [-1 if each["errors"] is None else each["errors"] for each in readings.values()]
    assert (clips[0]["id"], errors) == ("wrong", sorted(errors, reverse=True))
    assert readings["wrong"]["missed"][-4:] == [True] * 4
    assert [readings[name]["use"] for name in ("s5_23", "copy", "s6_0", "s7_0")] == ["train", "train", "dev", None]
    assert [name for name, each in readings.items() if each["fault"]] == ["too long"]
    assert (readings["unlabelled"]["glosses"], readings["unlabelled"]["errors"]) == (readings["s7_0"]["glosses"], None)
    assert 100 * progress["wrong"] / progress["words"] == pytest.approx(isharah.evaluate(model, dataset).wer)
    assert len(new) == progress["scored"] == 24

    aligned = next(each for each in isharah.align(model, dataset, split="test") if each.id == "s7_0")
    for name in ("s7_0", "rateless"):
        times = [(sign["start"], sign["end"]) for sign in timings[name]["aligned"]]
        np.testing.assert_allclose(times, [(sign.start, sign.end) for sign in aligned.signs], atol=0.04)
    assert [timings["wrong"][key] for key in ("aligned", "unlearnt")] == [[], ["غريب"]]
    assert timings["labels"]["signs"] == []
    assert files_of(relabelled) == before


def test_clips_are_listed_before_the_run_has_read_any(relabelled, model, monkeypatch):
    released, read = threading.Event(), Reader.read
    monkeypatch.setattr(Reader, "read", lambda *args: released.wait() and read(*args))
    with viewing(relabelled, model) as client:
        try:
            listed = get(client, "clips")
        finally:
            released.set()
        assert [clip["isPending"] for clip in listed["clips"]] == [False] + [True] * (app.PAGE_SIZE - 1)
        assert get(client, "reading", id="s7_23")["reading"]["glosses"]


def test_a_video_model_leaves_no_frames_in_the_dataset(mixed, tmp_path):
    own = Dataset.create(tmp_path / "own", [mixed.samples["phone"]], None)
    small = {"image_size": 32, "pretrained": "none", "least_frames": 8, "distillation": 0}
    model = isharah.train(own, tmp_path / "run", model="vac", epochs=1, settings=small)
    with viewing(mixed, model) as client:
        readings = {clip["id"]: clip["reading"] for clip in all_read(client)[1]}
    assert (readings["phone"]["use"], readings["zip"]["fault"]) == ("train", None)
    assert readings["gone"]["fault"] == "gone.mov does not exist."
    assert not [name for name in files_of(mixed) if name.startswith("cache/") and not name.endswith(".f32")]


def test_a_translator_is_held_against_the_text(mixed, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("stored") / "gloss-to-text.zip", tmp_path / "run")
    model = isharah.load_model(next(tmp_path.rglob("run.json")).parent)
    samples = [Sample("right", ("انا", "بيت"), "أنا في البيت"), Sample("wrong", ("بيت", "GO"), "اذهب إلى السوق")]
    with viewing(Dataset.create(tmp_path / "texts", samples, None), model) as client:
        read = [(clip["id"], clip["reading"]["text"], clip["reading"]["errors"]) for clip in all_read(client)[1]]
    assert read == [("wrong", "اذهب إلى البيت", 1), ("right", "أنا في البيت", 0)]


def test_a_run_that_can_read_no_clip_is_refused(cli, model, tmp_path):
    Dataset.create(tmp_path / "labels", [Sample("a", ("B",))], None)
    done = cli("view", tmp_path / "labels", "--run", model.run.path, "--port", 0)
    assert (done.status, done.out, "has keypoints, which" in done.err) == (2, "", True)


def test_every_text_has_its_arabic():
    scripts = "".join(file.read_text(encoding="utf-8") for file in PAGES.glob("*.js"))
    arabic = json.loads((PAGES / "ar.json").read_text(encoding="utf-8"))
    assert set(re.findall(r'\bt\(\s*"([^"]+)"', scripts)) == arabic.keys()
    for text, translated in arabic.items():
        assert set(re.findall(r"\{\w+\}", text)) == set(re.findall(r"\{\w+\}", translated)), text


@contextmanager
def browsing(address, **context):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = browser.new_page(**context), []
        page.set_default_timeout(60_000)
        page.on("pageerror", errors.append)
        page.goto(str(address))
        yield page
        assert not errors, errors


# Whether the middle of what is bright, in the video and in the skeleton, is at this place in the footage.
BOTH_ARE_AT = """([x, y, width, height]) => ["video", "canvas"].every((tag) => {
    const [source, context] = [document.querySelector(tag), new OffscreenCanvas(width, height).getContext("2d")];
    if (!(source?.videoWidth || source?.width)) return false;
    context.drawImage(source, 0, 0, width, height);
    const { data } = context.getImageData(0, 0, width, height);
    const lit = [...Array(width * height).keys()].filter((at) => data[4 * at] > 128 && data[4 * at + 3] > 64);
    const middle = (values) => (Math.min(...values) + Math.max(...values) + 1) / 2;
    return Math.hypot(middle(lit.map((at) => at % width)) - x, middle(lit.map((at) => (at / width) | 0)) - y) < 1;
})"""


@needs_chromium
def test_by_keyboard_the_skeleton_stays_on_the_video_and_a_link_returns_to_the_frame(mixed):
    with viewing(mixed, token="secret") as client, browsing(client.base_url.join("/?token=secret#q=مدرسه")) as page:
        page.get_by_role("button", name="Pause").press("Enter")
        page.get_by_role("button", name=re.compile("مدرسة.*0.60.*0.90")).press("Enter")
        page.keyboard.press("ArrowRight")
        page.wait_for_function(BOTH_ARE_AT, arg=[*spot(25 + 16), WIDTH, HEIGHT])
        page.wait_for_url(re.compile("at=0.64"))
        page.reload()
        page.wait_for_function(BOTH_ARE_AT, arg=[*spot(25 + 16), WIDTH, HEIGHT])
        assert page.locator(".labels .now").inner_text() == "مدرسة"

        page.keyboard.press("/")
        page.keyboard.type("bed")
        page.keyboard.press("Enter")
        page.locator(".rows a:focus", has_text="BEDROOM").wait_for()
        page.get_by_text("The label is untimed").wait_for()
        for key in ("End", "Home"):  # a key that leaves the slider where it is doesn't pause the clip
            page.get_by_role("slider").press(key)
        page.wait_for_function(BOTH_ARE_AT, arg=[*spot(25), WIDTH, HEIGHT])
        page.keyboard.press("j")
        page.get_by_text("so they are drawn beside it").wait_for()


@needs_chromium
def test_on_a_phone_in_arabic_text_stays_text_and_a_lost_connection_comes_back(client):
    with browsing(client.base_url, locale="ar", viewport={"width": 360, "height": 640}) as page:
        page.locator(".rows a", has_text=MARKUP).click()
        page.get_by_text("ليس لهذا المقطع فيديو").wait_for()
        page.reload()
        assert MARKUP in page.locator("dl").inner_text()
        assert page.get_by_role("heading", level=2).inner_text() == ODD_ID
        assert page.evaluate("[document.dir, document.images.length, document.body.scrollWidth]") == ["rtl", 0, 360]
        page.get_by_role("button", name="العودة إلى القائمة").click()
        page.context.set_offline(True)
        page.locator(".rows a", has_text="مستشفى").click()
        page.get_by_text("انقطع الاتصال").wait_for()
        page.context.set_offline(False)
        page.get_by_text("الفيديو مفقود").wait_for()
        assert page.get_by_role("img", name="الهيكل").is_visible()
        assert page.get_by_text("انقطع الاتصال").is_hidden()
