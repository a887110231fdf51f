"""The prediction server's pages, in Chromium."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hosted import hosted
from serving import camera_file, open_page

import isharah
from isharah.apps.serve import app
from isharah.web.guard import Limits

PAGES = Path(app.__file__).with_name("pages")
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")


@pytest.fixture
def visit(model, encode, tmp_path):
    """Opens the page of a real server, with a blank camera."""
    camera = camera_file([encode(tmp_path / "blank.mp4", np.zeros((2, 16, 16, 3), np.uint8))], tmp_path, 0.1)

    @contextmanager
    def opened(token=None, **context):
        with hosted(app.create_app(model, Limits(), token)) as client:
            address = f"{client.base_url}/?token={token}"
            with open_page(address, camera, **context) as page:
                yield page

    return opened


class Captioner:
    """Stands in for /live. Its times say how fast frames come, and every twentieth ends a sentence."""

    def __init__(self, page):
        self.sockets = []
        page.route_web_socket(re.compile("/live"), self._greet)
        page.reload()

    def answer_as(self, rate, gloss=None):
        self._rate, self._gloss, self._frames = rate, gloss, count(1)

    def _greet(self, socket):
        times = [0]

        def answer(_):
            if self._rate:  # or else the server is frozen
                times.append(times[-1] + 1 / self._rate)
                ended = [] if next(self._frames) % 20 else [{"start": times[-10], "glosses": [self._gloss]}]
                socket.send(json.dumps({"time": times[-1], "sentences": ended, "hands": 2}))

        self.sockets.append(socket)
        self.answer_as(30, f"LINK{len(self.sockets)}")
        socket.on_message(answer)
        socket.send(json.dumps({"edges": []}))


@needs_chromium
def test_a_slow_or_lost_connection_gives_a_notice_and_no_caption_and_keeps_the_transcript(visit):
    with visit() as page:
        server, rows = Captioner(page), page.locator(".transcript li")
        page.get_by_role("button", name="Start the camera").click()
        rows.filter(has_text="LINK1").first.wait_for()

        server.answer_as(3, "MISREAD")
        rows.filter(has_text="Signing was missed").wait_for()
        assert page.get_by_role("status").inner_text() == "The connection is too slow for captions."
        assert "MISREAD" not in page.content() and not page.locator(".caption").inner_text()

        server.sockets[-1].close(code=1007, reason="The frames keep coming over 0.7 s apart.")
        rows.filter(has_text="LINK2").first.wait_for()
        server.sockets[-1].close(code=1012)  # as on a restart
        rows.filter(has_text="LINK3").first.wait_for()
        page.locator(".stage .notice").wait_for(state="hidden")

        server.answer_as(0)
        page.get_by_text("too slow for captions").wait_for()
        page.get_by_role("button", name="Back").click()
        page.get_by_role("button", name="Start the camera").click()
        assert rows.last.inner_text() == "LINK1"


@needs_chromium
def test_on_a_phone_in_arabic_each_sentence_has_a_row_and_errors_are_arabic(visit, model, signers, tmp_path):
    labels = [["B", "بيت"], ["سوال", "انا"]]
    takes = [signers.perform(label, "s7") for label in labels]
    np.save(two := tmp_path / "two.npy", np.concatenate([takes[0], np.full((90, 86, 2), np.nan), takes[1]]))
    assert [each.glosses for each in model.predict(two).sentences] == labels
    (damaged := tmp_path / "damaged.npy").write_bytes(two.read_bytes()[:-9])

    with visit(locale="ar", viewport={"width": 360, "height": 640}) as page:

        def choose(file):
            page.reload()
            page.locator("input[type=file]").set_input_files(file)

        choose(two)
        (rows := page.locator(".transcript li")).first.wait_for()
        assert [row.locator("button bdi").all_inner_texts() for row in rows.all()] == labels
        first, second = (button.bounding_box()["x"] for button in rows.first.locator("button").all())
        assert first > second and page.evaluate("document.body.scrollWidth") <= 360
        choose(damaged)
        assert page.get_by_role("alert").inner_text() == "لا يستطيع النموذج قراءة هذا."
        page.route("**/predict", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"))
        choose(two)
        assert page.get_by_role("alert").inner_text() == "لم يستجب الخادم. حاول بعد قليل."


@needs_chromium
@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_documented_example_works_as_pasted_with_a_token(visit, signers, tmp_path):
    with (tmp_path / "clip.mp4").open("wb") as file:  # the server goes by content
        np.save(file, signers.perform(["هو", "B"], "s7"))
    with visit("secret") as page:
        page.get_by_role("link", name="API").click()
        page.get_by_text("WS /live").wait_for()
        command = shlex.split(page.locator("pre").inner_text().replace("$ISHARAH_TOKEN", "secret"))
        answer = subprocess.run([*command, "--noproxy", "*"], cwd=tmp_path, capture_output=True, check=True).stdout
    assert [each["gloss"] for each in json.loads(answer)["glosses"]] == ["هو", "B"]


def test_every_text_has_its_arabic():
    used = {
        text
        for file in PAGES.glob("*.js")
        for text in re.findall(r'\bt\(\s*"([^"]+)"', file.read_text(encoding="utf-8"))
    }
    assert used == json.loads((PAGES / "ar.json").read_text(encoding="utf-8")).keys()


@needs_chromium
def test_the_page_captions_a_camera_and_times_a_dropped_file(data, make_dataset, tmp_path):
    video = data / "msl4emergency/clips/idx20-175.mp4"
    dataset = make_dataset([{"id": "a", "gloss": "<b>KNOW</b>", "video": video}])
    model = isharah.train(dataset, tmp_path / "run", epochs=60, settings={"width": 32, "depth": 2})
    with (
        hosted(app.create_app(model, Limits(), None)) as client,
        open_page(str(client.base_url), camera_file([video], tmp_path)) as page,
    ):
        page.get_by_role("button", name="Start the camera").click()
        page.get_by_text("Your hands are out of frame.").wait_for()
        page.locator(".transcript li", has_text="<b>KNOW</b>").first.wait_for()
        page.get_by_role("button", name="Back").click()
        page.get_by_role("combobox").select_option("ar")
        page.get_by_role("button", name="اختر ملفًا").wait_for()
        assert page.evaluate("document.dir") == "rtl"
        page.locator("input[type=file]").set_input_files(video)
        assert "<b>KNOW</b>" in page.locator("button.sign").first.inner_text()
        page.goto(str(client.base_url.join("/docs")))
        page.get_by_text("POST /predict").wait_for()
