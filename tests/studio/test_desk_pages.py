"""Reviewers and annotators in Chromium: their slips, their colleagues and their edits."""

import re

import numpy as np
import pytest

import isharah
from isharah.core.records import Video
from isharah.media.video import read_frames
from isharah.studio.release.build import release

expect = pytest.importorskip("playwright.sync_api").expect

SEEK = """(video, time) => new Promise((resolve) => {
    video.pause();
    video.addEventListener("seeked", resolve, { once: true });
    video.currentTime = time;
}).then(() => video.currentTime)"""


def shown(visitor, selector):
    return visitor.page.locator(f".desk > :not([hidden]) {selector}")


def seek(visitor, time):
    expect(player := shown(visitor, "video").first).to_have_js_property("readyState", 4)
    player.evaluate(SEEK, time)


def pick(visitor, number):
    shown(visitor, ".segment").nth(number).click()


def spans(team, recording=5):
    return team.corpus.rows("SELECT * FROM clips WHERE recording = ? AND stage != 'removed' ORDER BY start", recording)


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_a_double_press_acts_once(busy, enter):
    lead = enter("lead", "signing", clock=True)
    lead.stop_time()  # so that the second press is always a quick one
    lead.page.mouse.click(*(place := middle(shown(lead, "[data-key=KeyA]"))))
    lead.sees("Waiting: 3")
    lead.page.mouse.click(*place)
    lead.page.keyboard.press("Numpad1")
    lead.sees("Waiting: 2")
    lead.page.keyboard.press("Numpad1")
    lead.page.keyboard.press("s")
    lead.sees(re.compile("Last decision: .Annotated separately.*s3"))
    assert list(map(busy.stage, (1, 2, 3, 4))) == ["accepted", "retake", "separate", "signing"]

    lead.page.clock.resume()
    lead.click("People")
    lead.page.get_by_role("row", name="Name of two").get_by_role("button").click()
    lead.settle()
    with lead.delaying("/link"), lead.page.expect_request(re.compile("/link")):
        lead.page.get_by_role("button", name="New link").dblclick()
    assert busy["one"].get(lead.page.get_by_label("Link").input_value()).status_code == 200
    expect(lead.page.locator("dialog")).to_have_count(1)


def test_drafts_and_undo_outlive_the_page(busy, enter):
    lead = enter("lead", "annotate")
    lead.page.get_by_role("combobox", name="Glosses").fill("MY DRAFT")
    lead.click("Skip")
    lead.sees("Sentence 2.")
    lead.page.reload()
    expect(lead.page.get_by_role("combobox", name="Glosses")).to_have_value("MY DRAFT")

    lead.page.evaluate("location.hash = '#/cuts?id=5'")
    pick(lead, 3)
    lead.press("Delete")
    lead.click("Lexicon")
    lead.page.get_by_role("row", name="SHOP").get_by_role("button").click()
    lead.page.get_by_label("New spelling").fill("HOME")
    lead.press("Enter")
    lead.sees("Last decision")
    lead.page.reload()
    lead.click("Undo")
    expect(lead.page.get_by_role("row", name="SHOP")).to_be_visible()
    lead.page.evaluate("location.hash = '#/cuts?id=5'")
    expect(shown(lead, ".segment")).to_have_count(3)


def test_a_clash_keeps_the_edits_that_fit_and_a_second_enter_decides_nothing(busy, enter):
    before, lead = spans(busy), enter("lead", "cuts?id=5")
    for number in (0, 1):
        pick(lead, number)
        seek(lead, before[number]["start"] + 0.5)
        lead.press("i")
    busy.decide(1)
    busy.confirm(5, lambda cut: [cut[0], cut[1] | {"start": cut[1]["start"] + 0.2}, cut[2]]).raise_for_status()
    lead.press("Enter")
    lead.sees("Some of your edits collide")
    lead.press("v", "Enter")
    lead.sees("Last decision")
    moved = [new["start"] - old["start"] for new, old in zip(spans(busy), before, strict=False)]
    assert moved == pytest.approx([0.5, 0.2, 0], abs=0.01)

    lead.page.evaluate("location.hash = '#/signing?id=3'")
    lead.sees("Write a note")
    lead.press("n")
    lead.page.keyboard.type("Slower")
    busy.decide(3)
    lead.press("Escape", "2")
    lead.click("I have looked")
    lead.press("2")
    lead.sees(re.compile("Last decision: .Retake"))
    assert busy.corpus.get("clips", 3)["note"] == "Slower"

    lead.page.evaluate("location.hash = '#/annotate'")
    lead.sees("Edit the glosses")
    busy.annotate("sentences/1", "THEIR VERSION")
    lead.press("Enter")
    lead.sees("has changed this")
    lead.press("Enter", "x")
    lead.sees("Sentence 2.")
    assert busy.corpus.get("sentences", 1)["approver"] is None


def test_colleagues_get_different_items_for_as_long_as_their_pages_are_open(busy, enter):
    first, second = busy.record("two", "batch", [1, 2]), busy.record("two", "batch", [3, 4])
    reviewer, lead = enter("reviewer", "cuts", clock=True), enter("lead", "cuts")
    reviewer.sees(f"Recording {first}"), lead.sees(f"Recording {second}")
    assert busy["expert"].get("/api/cuts").json()["next"] == []
    with reviewer.page.expect_request(re.compile(f"/api/cuts.*open={first}")):
        reviewer.page.clock.fast_forward(60_000)
    with lead.page.expect_response(re.compile("/api/holds")):
        lead.click("Progress")
    assert [each["id"] for each in busy["expert"].get("/api/cuts").json()["next"]] == [second]


def test_an_edit_of_a_cut_does_what_was_meant_to_the_frame(busy, enter, encode, tmp_path):
    def numbered(count):
        """Each frame's grey level is eight times its number, modulo 32."""
        return encode(
            tmp_path / "n.mp4", [np.full((32, 32, 3), 8 * (at % 32), np.uint8) for at in range(count)], fps=15
        )

    busy.video = numbered
    recording = busy.record("two", "batch", [1, 2, 3, 4])
    before = spans(busy, recording)
    busy.corpus.update("clips", before[2]["id"], sentence=None)
    busy.corpus.update("clips", before[3]["id"], sentence=3)
    lead = enter("lead", f"cuts?id={recording}")
    first, last = int(15 * before[1]["start"]) - 3, int(15 * before[1]["end"]) + 2  # both in rests
    for frame, key, selected in ((first + 0.4, "i", 0), (last + 0.2, "o", 2)):
        pick(lead, selected)
        seek(lead, frame / 15)
        lead.press(key)
    pick(lead, 0)
    shown(lead, "select").select_option("2")
    lead.press("r")
    expect(shown(lead, ".segment")).to_have_text(["s2", "s3", "×", "s4"])
    lead.press("Enter")
    lead.sees("Last decision")
    after = spans(busy, recording)
    assert [(each["start"], each["end"]) for each in after[::2]] == [
        (each["start"], each["end"]) for each in before[::2]
    ]

    busy.decide(after[1]["id"])
    release(busy.corpus, tmp_path / "out", "research", unapproved=True)
    dataset = isharah.load_dataset(tmp_path / "out")
    greys = [round(each.pixels.mean() / 8) for each in read_frames(Video(str(tmp_path / "out/videos/02_0003.mp4")))]
    assert greys == [at % 32 for at in range(first, last + 1)]
    assert dataset.keypoints["02_0003"].frames == len(greys)


def test_tab_keeps_a_complete_gloss_and_a_relabelled_take_loses_its_old_ones(busy, enter):
    busy.annotate("sentences/2", "امس امس ام")
    busy.decide(1, "separate"), busy.annotate("clips/1", "OLD GLOSSES")
    busy.confirm(5, lambda cut: [cut[0] | {"sentence": 4}]), busy.decide(1, "separate")
    expert = enter("expert", "annotate?of=clips")
    expect(field := expert.page.get_by_role("combobox", name="Glosses")).to_have_value("YOU SEE HOME")
    field.fill("ام")
    expect(expert.page.get_by_role("option", name="امس")).to_be_visible()
    expert.press("Tab")
    expect(field).to_have_value("ام ")


def test_guidelines_stand_beside_the_annotation_and_practice_is_scored_for_the_lead(busy, enter):
    busy.decide(1, "retake", by="expert", reason="light", note="Too dim")
    busy.decide(2, by="reviewer"), busy.decide(3, by="expert"), busy.decide(3, "separate", by="reviewer")
    lead = enter("lead", "annotate")
    lead.page.get_by_text("Glossing guidelines").click()
    lead.click("Edit the guidelines")
    lead.page.get_by_label("One rule a line").fill("One gloss a sign.")
    lead.click("Save")
    expect(lead.page.locator("details .guidelines")).to_have_text("One gloss a sign.")
    assert busy["annotator"].get("/api/guidelines").json() == {"text": "One gloss a sign."}
    assert busy["expert"].put("/api/guidelines", json={"text": "Mine", "seen": ""}).status_code == 409

    assert not re.search("retake|light|dim", busy["reviewer"].get("/api/practice").text)
    reviewer = enter("reviewer", "practice")
    reviewer.press("a")
    reviewer.sees("decided otherwise"), reviewer.sees("Too dim")
    reviewer.press("Enter")
    reviewer.sees("nothing to practise on")
    assert busy["reviewer"].put("/api/practice/1", json={"verdict": "retake"}).json()["verdict"] == "accepted"
    lead.click("People")
    expect(lead.page.get_by_role("row", name="reviewer-1")).to_contain_text("on 0 of 1")
    assert busy.stage(1) == "retake"


def test_labelling_onwards_mends_a_sentence_that_was_signed_twice(busy, enter):
    recording = busy.record("two", "batch", [1, 2, 3], signed=["I GO HOME", "I GO HOME", "YOU GO SHOP", "I SEE SHOP"])
    for clip, sentence in zip(spans(busy, recording), (1, 2, 3, None), strict=True):
        busy.corpus.update(
            "clips", clip["id"], sentence=sentence, flag="4 takes for 3 sentences, so the label is a guess"
        )
    lead = enter("lead", f"cuts?id={recording}")
    pick(lead, 1)
    shown(lead, "select").select_option("1")
    lead.press("r")
    expect(shown(lead, ".segment")).to_have_text(["×", "s1", "s2", "s3"])
