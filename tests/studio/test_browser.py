"""The studio in Chromium, whose fake camera shows a drawn signer. The real tracker and worker run."""

import json
import re

import av
import numpy as np
import pytest

import isharah
from isharah.studio.corpus import consent, people
from isharah.studio.corpus.store import Corpus
from isharah.studio.corpus.withdrawal import withdraw
from isharah.studio.demo.example import FPS, perform
from isharah.studio.demo.figure import SIDE, Look, draw, film

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "<img src=x onerror=alert(1)>"
LOOK = Look()
FULL_STORAGE = """() => {
    const put = IDBObjectStore.prototype.put;
    IDBObjectStore.prototype.put = function (value) {  // as when full: the request succeeds, and its transaction fails
        const request = put.call(this, value);
        request.addEventListener("success", () => this.transaction.abort());
        return request;
    };
}"""
OUTBOXES = """async ([name, video]) => {  // counts every waiting video, after storing this one as older pages did
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    let count = 0;
    for (const each of await indexedDB.databases()) {
        const database = await done(indexedDB.open(each.name));
        const store = database.transaction("videos", "readwrite").objectStore("videos");
        if (each.name === name) store.put({ ...video, blob: new Blob([new Uint8Array(video.blob)]) });
        count += await done(store.count());
        await new Promise((resolve) => (store.transaction.oncomplete = resolve));
        database.close();
    }
    return count;
}"""
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 800}


def fake_camera(path, keypoints):
    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{SIDE} H{SIDE} F{FPS}:1 Ip A1:1 C420jpeg\n".encode())
        for pixels in draw(keypoints, LOOK):
            file.write(b"FRAME\n" + av.VideoFrame.from_ndarray(pixels, "rgb24").to_ndarray(format="yuv420p").tobytes())
    return "--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={path}"


def test_from_an_empty_corpus_to_a_trained_model(tmp_path, cli, studio, chromium, visit, until, language):
    folder, faults, labels = tmp_path / "corpus", [], ["I GO HOME", "YOU GO SHOP"]
    (tmp_path / "sentences.csv").write_text(f"id,text,gloss\na,I go home {MARKUP},I GO HOME\nb,You go shopping,\n")
    reference = film(perform(language, labels[1:], "expert"), FPS, LOOK, tmp_path / "reference.mp4")
    batch = film(perform(language, labels, "two"), FPS, LOOK, tmp_path / "batch.mp4")
    with batch.open("ab") as file:  # padded, so that it goes up in several chunks
        file.write((3 * 2**20).to_bytes(4) + b"free" + bytes(3 * 2**20 - 8))
    camera = fake_camera(tmp_path / "camera.y4m", perform(language, labels[:1], "one"))
    assert cli("corpus", "init", folder, "--language", "en").status == 0
    corpus = Corpus(folder)

    def count(rows):
        return corpus.value(f"SELECT count(*) FROM {rows}")

    with studio(folder) as (process, _), chromium(*camera) as browser:
        lead = visit(browser, process.stdout.readline().split()[-1], faults)
        lead.click("Add sentences")
        lead.choose("Add a spreadsheet", tmp_path / "sentences.csv")
        lead.sees(MARKUP)
        lead.go("terms")
        lead.page.get_by_label("English").fill("Our own terms.")
        lead.page.locator("textarea[lang=ar]").fill("شروطنا.")
        lead.choose("The terms in sign language", reference)
        lead.click("Publish")
        lead.sees("Version 2")

        def invite(role, size=DESKTOP):
            lead.go("people")
            lead.click("Invite someone")
            lead.page.get_by_label("Role").select_option(role)
            lead.page.get_by_label("Name").fill(MARKUP)
            lead.click("Make the link")
            expect(lead.page.get_by_alt_text("QR code")).to_be_visible()
            return visit(browser, lead.page.get_by_label("Link").input_value(), faults, size)

        # The expert records one reference and uploads the other.
        expert = invite("expert")
        expert.go("references")
        expert.agree("Research")
        expert.sign()
        expert.click("Keep")
        until(lambda: count("sentences WHERE reference") == 1)
        expert.go("sentences")
        expert.click("No reference")
        expert.choose("Upload", reference)
        until(lambda: count("sentences WHERE reference") == 2)

        # One signer records in the browser: a redo, a take, and then one hands-free.
        one = invite("signer", PHONE)
        one.sees("Our own terms.")
        expect(one.page.locator("video")).to_have_js_property("readyState", 4)
        one.agree("Research", "Public video")
        one.click("I am ready")
        one.click("Record here")
        one.sign()
        one.press("r")
        one.sign()
        one.press("Space")
        one.sees("2 of 2")
        until(lambda: count("recordings WHERE kind = 'take'") == 1)
        one.page.route("**/api/uploads", lambda route: route.abort())
        one.page.get_by_label("Hands-free").check()
        one.sees("Videos waiting: 1")
        one.go("home")
        expect(one.page.locator(".chip", has_text="Received")).to_have_count(2)

        # The other films the batch. The connection drops after one chunk, and the upload resumes after a reload.
        two = invite("signer", PHONE)
        two.agree("Research")
        two.click("I am ready")
        two.click("Film with the camera app")
        two.page.route(re.compile("offset=[1-9]"), lambda route: route.abort())
        two.send(batch)
        two.sees("There is no connection")
        with two.page.expect_request(re.compile("offset=")) as resumed:
            two.go("home")
        assert resumed.value.url.endswith(f"offset={2**20}")
        two.sees("Sentences: 2")
        until(lambda: count("recordings WHERE stage = 'cut'") == 3)

        # The batch's cut: drag, split, merge, relabel and undo, then a round trip through LosslessCut.
        reviewer = invite("reviewer")
        recording = corpus.value("SELECT id FROM recordings WHERE kind = 'batch'")
        suggested = corpus.column("SELECT end FROM clips WHERE recording = ? ORDER BY start", recording)
        reviewer.go(f"cuts?id={recording}")
        segments = reviewer.page.locator(".segment").filter(visible=True)
        expect(segments).to_have_count(2)
        segments.first.click()
        reviewer.press("s")
        expect(segments).to_have_count(3)
        reviewer.press("ArrowUp", "m", "l", "ArrowDown", "Escape")
        expect(segments).to_have_text([re.compile("b"), "×"])
        reviewer.press("z")
        expect(segments).to_have_text([re.compile("a"), re.compile("b")])
        reviewer.click("LosslessCut")
        with reviewer.page.expect_download() as download:
            reviewer.page.get_by_role("link", name="Project").click()
        download.value.save_as(project := tmp_path / download.value.suggested_filename)
        edited = json.loads(project.read_text())
        edited["cutSegments"][1]["end"] = round(suggested[1] - 0.2, 3)
        project.write_text(json.dumps(edited))
        reviewer.choose("Bring the project back", project)
        expect(reviewer.page.get_by_role("dialog")).to_have_count(0)
        segments.first.locator(".grip.end").drag_to(
            segments.first, target_position={"x": segments.first.bounding_box()["width"] - 25, "y": 40}
        )
        reviewer.page.locator("main").focus()
        for left in (2, 1, 0):
            reviewer.press("Enter")
            reviewer.sees(f"Waiting: {left}")
        ends = corpus.column(
            "SELECT end FROM clips WHERE recording = ? AND stage = 'signing' ORDER BY start", recording
        )
        assert np.all(np.subtract(suggested, ends) > 0.05)

        # The signing, by keys. The next clip has loaded before it is asked for.
        reviewer.go("signing")
        expect(reviewer.page.locator(".desk > [hidden] video").first).to_have_js_property("readyState", 4)
        reviewer.press("d")
        expect(reviewer.page.locator(".desk > :not([hidden]) video").last).to_have_js_property("playbackRate", 0.5)
        for key, left in (("1", 3), ("z", 4), ("a", 3), ("a", 2), ("a", 1), ("a", 0)):
            reviewer.press(key)
            reviewer.sees(f"Waiting: {left}")
        retaken, separate = corpus.column(
            "SELECT id FROM clips WHERE recording = ? AND stage = 'accepted' ORDER BY start", recording
        )
        for clip, key in ((retaken, "4"), (separate, "s")):
            reviewer.go(f"signing?id={clip}")
            reviewer.press(key)
            reviewer.sees("Nothing is waiting")
        two.sees("Poor light")

        # Annotation, with completion and a warning, and then a second person's approval.
        annotator = invite("annotator")
        annotator.go("annotate")
        annotator.press("Enter")
        annotator.sees("You go shopping")
        annotator.page.keyboard.type("YOU G")
        expect(annotator.page.get_by_role("option", name="GO")).to_be_visible()
        annotator.press("Tab")
        annotator.page.keyboard.type("HOEM")
        annotator.sees("is spelt almost like")
        annotator.press("Enter")
        annotator.click("Waiting under")
        annotator.page.get_by_label("Glosses").fill("YOU HOEM")
        annotator.press("Enter")
        annotator.sees("Nothing is waiting")
        annotator.go("lexicon")
        annotator.page.get_by_role("row", name="HOEM").get_by_role("button").click()
        annotator.page.get_by_label("New spelling").fill("SHOP")
        annotator.press("Enter")
        annotator.sees("Undo")
        for queue, then in (("annotate", "Waiting under"), ("annotate?of=clips", "Nothing is waiting")):
            expert.go(queue)
            expert.press("Enter")
            expert.sees(then)

        assert cli("corpus", "release", folder, tmp_path / "release", "--for", "research").status == 0
        lead.go("people")
        lead.page.get_by_role("row", name="02").get_by_role("button").click()
        lead.click("Withdraw and delete")
        lead.page.get_by_label("to confirm").fill("02")
        lead.press("Enter")
        lead.sees(str(tmp_path / "release"))
        assert two.page.reload().status == 401
    assert faults == []
    released = {name: " ".join(each.gloss) for name, each in isharah.load_dataset(tmp_path / "release").samples.items()}
    assert released == {"01_0001": "I GO HOME", "01_0002": "YOU GO SHOP", "02_0002": "YOU SHOP"}
    trained = cli("train", tmp_path / "release", tmp_path / "run", "--protocol", "si", "--epochs", 1)
    assert trained.status == 0, trained.err


def test_every_page_fits_a_phone_in_arabic_and_keeps_text_as_text(team, studio, chromium, visit):
    team.add_references()
    first, second, *_ = team.clips("one")
    team.record("two", "batch", [1, 2])
    team.decide(first, "separate", note=MARKUP), team.decide(second, "retake", reason="signs", note=MARKUP)
    team.corpus.configure(name=MARKUP)
    team.corpus.run("UPDATE sentences SET text = ?, gloss = ?, topic = ?, code = ? || id", *[MARKUP] * 4)
    team.corpus.run("UPDATE people SET name = ?, phone = ?", MARKUP, "W" * 200)
    staff = (
        "progress sentences cuts signing annotate annotate?of=clips lexicon people terms clips?signer=5&stage=signing"
    )
    faults = []
    with studio(team.corpus.path, "--workers", 0), chromium("--use-fake-device-for-media-stream") as browser:
        for name, pages in (("one", "home film record guide consent"), ("lead", staff)):
            link = people.renew_link(team.corpus, team.people[name]["id"]).link
            visitor = visit(browser, link, faults, PHONE, "ar")
            for page in pages.split():
                visitor.go(page)
                state = "[document.dir, document.documentElement.scrollWidth, document.images.length]"
                assert visitor.page.evaluate(state) == ["rtl", 360, 0], page
                assert visitor.page.locator("main > .notice").count() == 0, page
    assert faults == []


def test_a_clash_shows_both_versions_and_relabelling_by_keys_spares_other_segments(team, studio, chromium, visit):
    team.add_references()
    clip = team.clips("one")[0]
    with studio(team.corpus.path, "--workers", 0), chromium() as browser:
        lead = visit(browser, people.renew_link(team.corpus, team.people["lead"]["id"]).link, faults := [])
        lead.go("annotate")
        lead.page.get_by_role("combobox", name="Glosses").fill("MY VERSION")
        team.annotate("sentences/1", "THEIR VERSION")
        lead.press("Enter")
        lead.sees(re.compile("Name of annotator. has changed this"))
        lead.sees("MY VERSION")
        expect(lead.page.get_by_role("combobox", name="Glosses")).to_have_value("THEIR VERSION")

        lead.go(f"signing?id={clip}")
        lead.press("c")
        lead.sees("Confirm the cut")
        lead.press("l", "ArrowDown", "ArrowDown", "Escape", "Enter")
        lead.sees("Review the signing")
    assert (team.corpus.column("SELECT sentence FROM clips ORDER BY start"), faults) == ([3, 2, None, 4], [])


def test_next_flagged_passes_over_guesses_when_every_label_is_one(team, studio, chromium, visit):
    recording = team.record("one", "batch", [1, 2, 3, 4])
    team.corpus.run("UPDATE clips SET flag = 'no signing was found; ' || flag WHERE sentence = 3")
    with studio(team.corpus.path, "--workers", 0), chromium() as browser:
        lead = visit(browser, people.renew_link(team.corpus, team.people["lead"]["id"]).link, faults := [])
        lead.go(f"cuts?id={recording}")
        lead.sees("No model has checked these labels")
        expect(lead.page.locator(".segment.warn")).to_have_text(["s3"])
        lead.press("f")
        expect(lead.page.locator(".segment.selected")).to_have_text("s3")
    assert faults == []


def test_slow_answers_double_nothing_and_a_video_that_was_not_stored_is_guarded(team, video, studio, chromium, visit):
    team.add_references()
    with studio(team.corpus.path, "--workers", 0), chromium() as browser:
        lead = visit(browser, people.renew_link(team.corpus, team.people["lead"]["id"]).link, faults := [])
        lead.go("people")
        lead.click("Invite someone")
        with lead.delaying(r"/api/people\?role"):
            lead.press("Tab", "Enter", "Enter")
        expect(lead.page.get_by_alt_text("QR code")).to_be_visible()

        lead.page.clock.install()
        lead.go("signing")
        with lead.delaying(r"/api/signing\?"):
            lead.page.clock.run_for(10_000)  # the empty desk asks for work every few seconds
            clips = team.clips("one", [1, 2])
        for left in (2, 1):
            lead.sees(f"Waiting: {left}")
            lead.press("a")
        lead.sees("Waiting: 0")
        assert list(map(team.stage, clips)) == ["accepted", "accepted"]
        assert team.corpus.column("SELECT code FROM people WHERE role = 'signer' ORDER BY id") == ["01", "02", "03"]

        signer = visit(browser, people.renew_link(team.corpus, team.people["two"]["id"]).link, faults)
        signer.go("film")
        signer.page.evaluate(FULL_STORAGE)
        signer.page.route("**/api/uploads", lambda route: route.abort())
        signer.send(video())
        signer.sees("Videos waiting: 1")
        assert not signer.page.evaluate("dispatchEvent(new Event('beforeunload', { cancelable: true }))")
    assert faults == []


def test_people_who_share_a_browser_stay_themselves(team, video, studio, chromium, visit, until):
    def link(name):
        return people.renew_link(corpus, team.people[name]["id"]).link

    def senders():
        return corpus.column("SELECT code FROM recordings JOIN people p ON p.id = person WHERE kind = 'batch'")

    def waiting(visitor):
        return visitor.page.evaluate(OUTBOXES, [None, None])

    corpus, faults = team.corpus, []
    team.add_references()
    with studio(corpus.path, "--workers", 0), chromium() as browser:
        lead = visit(browser, link("lead"), faults, PHONE)
        two = visit(browser, link("two"), faults, beside=lead)
        two.film_offline(video())
        one = visit(browser, link("one"), faults, beside=lead)
        one.sees(re.compile("This page belongs to .Name of one"))
        two.page.unroute_all()
        assert until(senders) == ["02"]

        two.click("Consent")
        two.page.get_by_label("Keypoints").check()
        two.agree()
        allowed = corpus.rows("SELECT public, keypoints FROM latest_consents WHERE person > 4 ORDER BY person")
        assert allowed == [{"public": 1, "keypoints": 1}, {"public": 0, "keypoints": 1}]
        lead.go("people")
        lead.sees("Invite someone")
        (nobody := lead.page.context.new_page()).goto(lead.home)
        expect(nobody.get_by_text("Open your own personal link")).to_be_visible()

        # A video outlives a replaced link, but not a withdrawal, which the dead link's own page acts on.
        one.film_offline(video())
        new_link = link("one")
        assert (one.page.reload().status, waiting(one)) == (401, 1)
        one.page.goto(new_link)
        one.sees("Videos waiting: 1")
        one.page.goto("about:blank")
        withdraw(corpus, team.people["one"]["id"])
        assert one.page.goto(new_link).status == 401
        until(lambda: not waiting(one), 60)

        # So does a page that is still open.
        corpus.run("UPDATE recordings SET stage = 'failed' WHERE kind = 'batch'")
        two.go("home")
        two.film_offline(video())
        withdraw(corpus, team.people["two"]["id"])
        two.page.unroute_all()
        until(lambda: not waiting(two), 60)
        assert senders() == []
    assert faults == []


def test_a_video_with_no_owner_is_sent_unasked_only_where_nobody_else_has_been(
    team, video, studio, chromium, visit, until
):
    def leave_video(key):
        older = {"key": key, "kind": "take", "sentences": [1], "blob": list(video().read_bytes())}
        two.page.evaluate(OUTBOXES, [f"outbox-{corpus.settings['key']}-{team.people['two']['id']}", older])

    def senders():
        return corpus.column("SELECT code FROM recordings JOIN people p ON p.id = person")

    corpus, faults = team.corpus, []
    with studio(corpus.path, "--workers", 0), chromium() as browser:
        two = visit(browser, people.renew_link(corpus, team.people["two"]["id"]).link, faults)
        leave_video("alone")
        two.go("home")
        until(lambda: senders() and not two.page.evaluate(OUTBOXES, [None, None]))

        leave_video("first"), leave_video("second")
        one = visit(browser, people.renew_link(corpus, team.people["one"]["id"]).link, faults, beside=two)
        expect(one.page.get_by_text("Unsent videos")).to_have_count(0)
        two.go("home")
        for left, answer in ((2, "No, delete it"), (1, "Yes, send it")):
            two.sees(f"may be someone else's: {left}")
            assert senders() == ["02"]
            two.click("Watch")
            expect(two.page.locator("dialog video")).to_have_js_property("videoWidth", 32)
            two.click(answer)
        until(lambda: not two.page.evaluate(OUTBOXES, [None, None]))
        assert senders() == ["02", "02"]

        # With no use allowed, a video waits until its owner deletes it.
        consent.give(corpus, team.people["two"], consent.Consent(1))
        leave_video("refused")
        two.go("home")
        two.click("Watch")
        two.click("Yes, send it")
        two.page.on("dialog", lambda question: question.accept())
        two.click("Delete the waiting videos")
        until(lambda: not two.page.evaluate(OUTBOXES, [None, None]))
        assert senders() == ["02", "02"]

        two.click("Sign out")
        with two.page.expect_response(lambda answer: answer.status == 401):
            two.click("Sign out")
        one.go("home")
        expect(one.page.get_by_text("Several people")).to_have_count(0)
    assert faults == []
