"""The lead's pages in Chromium, and what the whole team sees."""

import re

import pytest

from isharah.studio.background.prepare import prepare
from isharah.studio.corpus.preparation import note_failure
from isharah.studio.corpus.uploads import send_file

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"width": 360, "height": 700}


def test_progress_counts_only_what_is_done(busy, enter, video):
    for sentence in (1, 2, 3, 4):
        busy.approve(f"sentences/{sentence}")
    busy.decide(1, "separate"), busy.decide(2, "retake", reason="light"), busy.decide(3, "retake", reason="signs")
    busy.clips("one", [2])
    damaged = send_file(busy.corpus, busy.people["expert"], video(), "reference", [4])
    note_failure(busy.corpus, busy.corpus.get("recordings", damaged), "The video is damaged.")

    annotator = enter("annotator", "progress")
    expect(annotator.page.locator(".figure", has_text="Annotations")).to_contain_text("4 of 5")
    expect(annotator.page.locator(".count.retake")).to_have_text("1")
    annotator.page.locator(".count.retake").click()
    annotator.click("Watch")
    expect(annotator.page.locator("dialog video").first).to_have_js_property("videoWidth", 32)
    annotator.press("Escape")
    annotator.click("Annotate")
    annotator.sees("Waiting: 1")
    annotator.click("Sentences")
    expect(annotator.page.get_by_role("row", name="s4")).to_contain_text("damaged")


def test_arabic_pages_say_everything_in_arabic(busy, enter, tmp_path):
    def is_arabic(selector):
        expect(lead.page.locator(selector).first).to_contain_text(re.compile("[ء-ي]"))
        assert not re.search("[a-z]", lead.page.locator(selector).first.inner_text())

    busy.corpus.configure(language="ar")
    busy.corpus.run("UPDATE people SET name = ''")
    busy.annotate("sentences/1", "COVID مرض"), busy.decide(1, "retake", reason="light")
    lead = enter("lead", "signing?id=1", size=PHONE, locale="ar")
    first, second = (each.bounding_box()["x"] for each in lead.page.locator(".gloss:visible").all())
    assert first > second
    lead.page.locator("summary:visible").click()
    is_arabic("details[open] li")
    expect(lead.page.locator("details[open]")).to_contain_text("إضاءة ضعيفة")
    assert all(0 <= each.bounding_box()["x"] <= 300 for each in lead.page.locator("nav a").all())

    lead.click("الجمل")
    (tmp_path / "a.csv").write_text("الرقم,النص\n1,أ\n1,ب\n", "utf-8")
    lead.choose("إضافة جدول", tmp_path / "a.csv")
    is_arabic("#toast")

    lead.page.context.set_offline(True)
    lead.click("الأشخاص")
    is_arabic("main > .notice")
    lead.page.context.set_offline(False)
    lead.click("دعوة شخص")
    lead.page.get_by_label("العمر").fill("٣٤")
    lead.press("Enter")
    lead.page.locator(".qr").wait_for()
    assert busy.corpus.value("SELECT age FROM people ORDER BY id DESC") == 34
    lead.page.goto(f"{lead.home}/join/dead")
    is_arabic("body")


def test_terms_go_live_only_in_every_language_and_with_a_video_that_plays(busy, enter, video):
    def version():
        return busy.corpus.value("SELECT max(id) FROM terms")

    lead = enter("lead", "terms")
    lead.page.locator("textarea[lang=en]").fill("New terms.")
    lead.click("Publish")
    lead.sees("is still the old one")
    lead.page.locator("textarea[lang=ar]").fill("شروط جديدة.")
    lead.choose("The terms in sign language", video())
    lead.click("Publish")
    lead.sees("The video is being prepared")
    early = busy["lead"].post("/api/terms", json={"texts": {"en": "Early."}, "video": 6})
    assert (early.status_code, version()) == (400, 1)
    prepare(busy.corpus, busy.corpus.get("recordings", 6))
    lead.sees("Version 2")
    assert busy["one"].get("/media/6.mp4").is_success
