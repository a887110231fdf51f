"""A signer in Chromium: changing their mind, and recovering from what phones do."""

import re

import pytest

from isharah.studio.corpus.preparation import note_failure

expect = pytest.importorskip("playwright.sync_api").expect

PHONE = {"width": 360, "height": 700}
OLD_BROWSER = """delete AbortSignal.timeout; delete Array.prototype.toSorted;
for (const name of ["localStorage", "sessionStorage", "indexedDB"])
    Object.defineProperty(window, name, { get() { throw new Error("refused"); } });"""
HELD_CLOCK = "Object.defineProperty(Animation.prototype, 'onfinish', { set: (end) => (window.timeUp = end) })"
END_CAMERA = """(video) => video.srcObject.getTracks().forEach((track) => {
    track.stop();
    track.dispatchEvent(new Event("ended"));
})"""


def batches(team):
    return team.corpus.column("SELECT sentences FROM recordings WHERE person = ?", team.people["two"]["id"])


def test_a_filmed_batch_can_be_previewed_cancelled_and_taken_back_and_keeps_its_list(busy, enter, video):
    busy["lead"].put("/api/sentences/1/retired", json=True)
    two = enter("two", "film", size=PHONE)
    busy["lead"].put("/api/sentences/1/retired", json=False)  # while the camera app is open
    two.page.reload()
    two.sees("Your list has changed")
    two.choose("Send the video", video())
    expect(two.page.locator("dialog video")).to_have_js_property("videoWidth", 32)
    two.click("Cancel")

    two.page.route(re.compile("offset="), lambda route: route.abort())
    two.send(video())
    two.sees("Videos waiting: 1")
    two.click("Cancel sending"), two.click("Cancel sending")
    two.sees("Left in this batch: 4")
    assert not busy.corpus.value("SELECT count(*) FROM uploads WHERE recording IS NULL")

    two.page.unroute_all()
    two.click("Film with the camera app")
    two.send(video())
    two.sees("Being checked")
    assert batches(busy) == ["[2, 3, 4]"]
    two.click("Take back"), two.click("Take back")
    two.sees("Left in this batch: 4")
    assert (batches(busy), len(list((busy.corpus.path / "originals").iterdir()))) == ([], 5)
    assert [busy[name].delete("/api/receipts/5").status_code for name in ("one", "two")] == [409, 404]


def test_a_signer_finds_whom_to_ask_and_asks_to_withdraw(busy, enter):
    busy["lead"].put("/api/contact", json="Room 12")
    one = enter("one", "consent", size=PHONE)
    one.sees("Name of lead"), one.sees("Room 12")
    one.click("Ask to withdraw"), one.click("Ask to withdraw")
    one.sees("You have asked to withdraw")
    lead = enter("lead", "progress")
    lead.sees(re.compile("01. has asked to withdraw"))
    assert busy["lead"].get("/api/progress").json()["by_signer"][0]["allows"] == []
    lead.click("People")
    lead.page.get_by_role("row", name="expert-1").get_by_role("button").click()
    lead.click("Withdraw and delete")
    lead.sees("s1, s2, s3, s4")


def test_nothing_is_done_until_it_has_arrived_even_in_a_browser_without_storage(busy, enter, video):
    two = enter("two", size=PHONE, script=OLD_BROWSER)
    two.film_offline(video())
    two.sees("not sent yet"), two.sees("can't store them")
    two.page.unroute_all()
    two.sees("have arrived, and are being checked")
    note_failure(busy.corpus, busy.corpus.get("recordings", 6), "The video is damaged.")
    two.sees("Left in this batch: 4")


def test_the_recorder_goes_on_after_a_lost_reference_and_a_camera_that_ends(busy, enter, until):
    two = enter("two", size=PHONE, script=HELD_CLOCK, clock=True)
    two.page.route("**/media/*", lambda route: route.abort())
    two.click("Record here")
    two.sees("has not loaded")
    two.page.get_by_label("Hands-free").check()
    two.page.evaluate("timeUp()")  # the recorder's clock ends only when the test says so
    expect(two.page.locator(".stage")).to_have_attribute("data-step", "watch")
    two.page.unroute_all()
    expect(two.page.locator(".player")).to_have_js_property("videoWidth", 32)

    def count_down():
        two.click("Record")
        for left in "321":
            expect(two.page.locator(".sign")).to_have_text(left)
            if left != "1":
                two.page.evaluate("timeUp()")

    count_down()
    two.page.locator(".camera").evaluate(END_CAMERA)
    two.sees("The camera stopped")
    two.step("watch")
    count_down()
    two.page.evaluate("timeUp()")
    two.step("signing")
    two.film_frames(5)
    two.settle()
    two.stop_time()
    stop = two.page.get_by_role("button", name="Stop").bounding_box()
    for _ in range(2):  # the second tap lands where Redo now is
        two.page.mouse.click(stop["x"] + 20, stop["y"] + 20)
        two.page.get_by_role("button", name="Keep").wait_for()
    two.page.clock.resume()
    two.click("Keep")
    two.sees("2 of 4")
    until(lambda: batches(busy) == ["[1]"], 60)
