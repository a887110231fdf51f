"""Reports, opened in a real browser at a phone's width."""

import shutil

import pytest

import isharah
from isharah.reports.page import histogram

MARKUP = "<img/src=x/onerror=alert(1)></script>'\""


@pytest.fixture(scope="module")
def open_report():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
        browser = driver.chromium.launch(executable_path=chromium, args=quiet)

        def open_(path):
            page, events = browser.new_page(viewport={"width": 360, "height": 740}), []
            page.set_default_timeout(180_000)  # only a hang should reach it, however busy the machine
            page.on("request", lambda request: events.append(request.url))
            page.on("pageerror", lambda error: events.append(error))
            page.goto(path.as_uri())
            assert events == [path.as_uri()]
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert page.locator("img").count() == 0
            return page

        yield open_
        browser.close()


@pytest.fixture
def labelled(make_dataset, rows):
    people = [
        {"id": "t", "split": "train", "signer": "x", "gloss": "هو", "hearing": "deaf", "age": "31", "topic": "home"},
        {
            "id": "a",
            "split": "test",
            "signer": "y",
            "gloss": "B انا ذهاب بيت",
            "hearing": "deaf",
            "age": "44",
            "topic": "home",
        },
        {"id": "b", "split": "test", "signer": "y", "gloss": "هو", "hearing": "deaf", "age": "44", "topic": MARKUP},
        {
            "id": MARKUP,
            "split": "test",
            "signer": MARKUP,
            "gloss": MARKUP,
            "hearing": "interpreter",
            "age": "25",
            "topic": "home",
        },
    ]
    return make_dataset([{**person, "pose": row["pose"]} for person, row in zip(people, rows, strict=False)])


def chart(page, title):
    rows = page.locator("figure", has=page.get_by_role("heading", name=title, exact=True)).locator("tr")
    return [row.locator("th, td:not(.track)").all_inner_texts() for row in rows.all()]


def test_error_report(labelled, write_table, tmp_path, open_report):
    output = [{"id": "a", "gloss": "B هو بيت سوال"}, {"id": "b", "gloss": "هو"}, {"id": MARKUP, "gloss": "X"}]
    isharah.score(labelled, write_table(tmp_path, output), html=tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    assert chart(page, "WER by hearing") == [["deaf", "60.0", "2 clips"], ["interpreter", "100.0", "1 clip"]]
    assert chart(page, "WER by sentence") == [["seen in training", "0.0", "1 clip"], ["unseen", "80.0", "2 clips"]]
    assert [MARKUP, "X", "1"] in chart(page, "Most confused pairs")
    worst = page.locator(".clip").first
    assert sorted(worst.locator(".mark").all_inner_texts()) == ["D", "I", "S"]
    first, second = (worst.locator("li").nth(at).bounding_box() for at in (0, 1))
    assert first["x"] > second["x"]  # right to left, though the first gloss is Latin
    canvas = worst.locator("canvas")
    canvas.scroll_into_view_if_needed()
    page.wait_for_function(
        "([canvas, before]) => canvas.toDataURL() !== before",
        arg=[canvas.element_handle(), canvas.evaluate("c => c.toDataURL()")],
    )
    assert page.locator("video").count() == 0


def test_statistics_report(labelled, tmp_path, open_report):
    isharah.stats(labelled, html=tmp_path / "report.html")
    page = open_report(tmp_path / "report.html")
    assert chart(page, "Topics") == [["home", "3", "6 glosses"], [MARKUP, "1", "1 gloss"]]
    assert chart(page, "Hearing") == [["deaf", "2"], ["interpreter", "1"]]  # signers, not clips
    assert chart(page, "Frequent glosses")[0] == ["هو", "2"]
    titles = page.locator("h3").all_inner_texts()
    assert {"Age", "Frames a clip: test", "Sentence length in glosses"} <= set(titles)
    assert "Resolutions" not in titles


@pytest.mark.parametrize(
    ("values", "first", "last", "counts"),
    [
        ([tenths / 10 for tenths in range(5, 20)], "0.5–0.6", "1.9–2.0", [1] * 15),
        ([-0.02, 0.1], "-0.02–-0.01", "0.10–0.11", [1, *[0] * 11, 1]),
        ([3, 4, 4.0], "3", "4", [1, 2]),
        (range(20, 100), "20–24", "95–99", [5] * 16),
        ([2.5], "2–3", "2–3", [1]),
    ],
)
def test_a_histograms_bins_suit_its_values(values, first, last, counts):
    bars = histogram("", "", values).bars
    assert (bars[0].detail, bars[-1].detail, [bar.value for bar in bars]) == (first, last, counts)
