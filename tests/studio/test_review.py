"""Cuts, signing and annotation."""

import io
import json
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest

from isharah.core.records import Video
from isharah.media.video import first_frame_time, read_frames


@pytest.fixture(autouse=True)
def references(team):
    return team.add_references()


def undo(team, answer, by="reviewer"):
    return team[by].delete(f"/api/changes/{answer.json()['change']}")


def test_nothing_moves_on_until_a_person_confirms_the_cut(team):
    recording = team.record("one", "batch", [1, 2, 3, 4])
    assert (team["reviewer"].get("/api/signing").json()["waiting"], team.due("one")) == (0, [])
    assert team.decide(1, seen={"version": 0, "sentence": {"reference": 1}}).status_code == 400

    def merge_and_relabel(segments):
        first, second, third, _ = segments
        return [first | {"end": second["end"]}, {"start": third["start"], "end": third["end"], "sentence": 4}]

    answer = team.confirm(recording, merge_and_relabel)
    assert (team["reviewer"].get("/api/signing").json()["waiting"], team.due("one")) == (2, [2, 3])
    assert undo(team, answer).is_success
    (cut,) = team["reviewer"].get("/api/cuts").json()["next"]
    assert ([segment["sentence"] for segment in cut["segments"]], team.due("one")) == ([1, 2, 3, 4], [])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"end": 999}, "outside"),
        ({"start": -1}, "outside"),
        ({"end": 0}, "too short"),
        ({"start": 0}, "overlap"),
        ({"sentence": 1}, "two segments"),
        ({"sentence": 4}, "not made for"),
    ],
)
def test_an_impossible_cut_is_refused(team, change, cause):
    recording = team.record("one", "batch", [1, 2])
    assert cause in team.confirm(recording, lambda segments: [segments[0], segments[1] | change]).json()["error"]
    assert team.corpus.get("recordings", recording)["stage"] == "cut"


def test_a_losslesscut_round_trip(team):
    first, second = team.clips("one", [1, 2])
    team.decide(first), team.decide(second)
    recording = team.corpus.get("clips", first)["recording"]
    path = f"/api/cuts/{recording}/losslesscut"
    project = team["reviewer"].get(path).json()
    assert [each["name"] for each in project["cutSegments"]] == ["s1", "s2"]
    for segment in project["cutSegments"]:
        segment.update(start=round(segment["start"], 3), end=round(segment["end"], 3))
    project["cutSegments"][1]["end"] -= 0.3

    def bring(content, name="a.llc"):
        return team["reviewer"].post(path, params={"name": name}, content=content)

    assert team.confirm(recording, lambda _: bring(json.dumps(project)).json()).is_success
    assert [team.stage(first), team.stage(second)] == ["accepted", "signing"]
    assert "other.mp4" in bring(json.dumps(project | {"mediaFileName": "other.mp4"})).text
    assert "s9" in bring("0,1,s9\n", "list.csv").text
    assert bring("nonsense").json()["error"].startswith("a.llc is not")


def test_losslesscut_times_are_those_of_the_given_video_when_the_picture_starts_late(team, encode, tmp_path):
    def add_sound(container, _):
        sound = container.add_stream("aac", 8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), "f4"), "fltp", "mono")
        frame.sample_rate, frame.pts = 8000, 0
        container.mux(sound.encode(frame) + sound.encode())

    def film(count):
        """Each frame's grey level is eight times its number, up to 31."""
        frames = [np.full((32, 32, 3), 8 * min(at, 31), np.uint8) for at in range(count)]
        times = [0.5 + at / 15 for at in range(count)]
        return encode(tmp_path / "late.mp4", frames, fps=15, times=times, prepare=add_sound)

    team.video = film
    recording = team.record("one", "take", [1])
    original = team.corpus.original(team.corpus.get("recordings", recording)["digest"])
    assert first_frame_time(original) == pytest.approx(0.5)
    with av.open(io.BytesIO(team["reviewer"].get(f"/media/{recording}.mp4").content)) as given:
        shown_at = {round(each.to_ndarray(format="rgb24").mean() / 8): each.time for each in given.decode(video=0)}
    times, path = [shown_at[9], shown_at[21]], f"/api/cuts/{recording}/losslesscut"
    read = team["reviewer"].post(path, params={"name": "a.csv"}, content=f"{times[0]},{times[1]},s1\n").json()
    team.confirm(recording, lambda _: read).raise_for_status()

    clip = team.corpus.row("SELECT start, end FROM clips WHERE stage = 'signing'")
    assert [round(each.pixels.mean() / 8) for each in read_frames(Video(str(original), **clip))] == [*range(9, 21)]
    (exported,) = team["reviewer"].get(path).json()["cutSegments"]
    assert [exported["start"], exported["end"]] == pytest.approx(times)


def test_before_there_is_a_model_the_cuts_with_a_fault_come_first(team):
    plain = team.record("one", "batch", [1, 2])
    dark = team.record("one", "take", [3], brightness=40)
    repeated = team.record("two", "batch", [1, 2, 3], signed=["I GO HOME", "I GO HOME", "YOU GO SHOP", "I SEE SHOP"])
    first = [each["id"] for each in team["reviewer"].get("/api/cuts").json()["next"]]
    assert (set(first), team.corpus.get("recordings", plain)["doubt"]) == ({dark, repeated}, 0)


def test_the_most_doubtful_come_first_and_colleagues_get_others(team):
    clips = team.clips("one")
    for clip, doubt in zip(clips, (0.1, 0.9, None, 0.7), strict=True):
        team.corpus.update("clips", clip, doubt=doubt)
    mine, theirs = ([each["id"] for each in team[by].get("/api/signing").json()["next"]] for by in ("reviewer", "lead"))
    assert mine + theirs == [clips[at] for at in (1, 3, 2, 0)]


def test_of_two_decisions_on_one_clip_only_one_stands(team):
    (clip,) = team.clips("one", [1])
    seen, names = team["reviewer"].get(f"/api/signing/{clip}").json(), ("reviewer", "expert", "lead")
    with ThreadPoolExecutor(3) as pool:
        answers = dict(zip(names, pool.map(lambda by: team.decide(clip, by=by, seen=seen), names), strict=True))
    (winner,) = (name for name in names if answers[name].is_success)
    assert all(f"Name of {winner}" in answers[name].text for name in names if name != winner)


def test_a_cut_does_not_reopen_a_decision_that_its_editor_has_not_seen(team):
    first, _ = team.clips("one", [1, 2])
    recording = team.corpus.get("clips", first)["recording"]
    cut = team["lead"].get(f"/api/cuts/{recording}").json()
    team.decide(first)
    assert team.confirm(recording, lambda segments: segments[1:], by="lead", cut=cut).status_code == 409
    assert team.confirm(recording, by="lead", cut=cut).is_success
    assert team.confirm(recording, cut=cut).status_code == 409
    assert team.stage(first) == "accepted"


def test_undo_goes_back_step_by_step_and_never_through_another_persons_work(team):
    (clip,) = team.clips("one", [1])
    accepted, retaken = team.decide(clip), team.decide(clip, "retake", reason="signs")
    assert undo(team, retaken, by="lead").status_code == 403
    assert (undo(team, retaken).is_success, team.stage(clip)) == (True, "accepted")
    assert (undo(team, accepted).is_success, team.stage(clip)) == (True, "signing")
    separate = team.decide(clip, "separate")
    team.annotate(f"clips/{clip}", "I GO")
    assert (undo(team, separate).status_code, team.stage(clip)) == (409, "separate")


def test_a_new_reference_reopens_what_rested_on_the_old_one(team):
    (accepted, elsewhere), (retaken,) = team.clips("one", [1, 2]), team.clips("two", [1])
    team.decide(accepted), team.decide(elsewhere), team.decide(retaken, "retake", reason="signs")
    (waiting,) = team.clips("two", [1], signed=["I GO"])
    seen = team["reviewer"].get(f"/api/signing/{waiting}").json()
    team.approve("sentences/1")
    team.record("expert", "reference", [1])
    assert list(map(team.stage, (accepted, elsewhere, retaken))) == ["signing", "accepted", "retake"]
    assert team.corpus.get("sentences", 1)["approver"] is None
    assert team.decide(waiting, seen=seen).status_code == 409


def test_takes_inherit_an_annotation_unless_they_have_their_own(team):
    (inheriting,), (separate,) = team.clips("one", [1]), team.clips("two", [1])
    team.decide(inheriting), team.decide(separate, "separate")
    assert team["annotator"].get("/api/annotations/clips").json()["next"][0]["gloss"] == "I GO HOME"
    team.annotate(f"clips/{separate}", "I HOME", "I am home")
    team.annotate("sentences/1", " I  GO\u200f HOUSE ", "I go home")
    assert team.corpus.column("SELECT gloss FROM labelled_clips ORDER BY id") == ["I GO HOUSE", "I HOME"]


def test_approval_takes_a_second_person_and_lapses_with_a_change(team):
    def waiting(name):
        return [each["id"] for each in team[name].get("/api/annotations/sentences?skip=3&skip=4").json()["next"]]

    team.annotate("sentences/1", "I WALK HOME")
    assert (waiting("annotator"), 1 in waiting("expert")) == ([2], True)
    assert team.approve("sentences/1", by="annotator").status_code == 403
    assert team.approve("sentences/1").is_success
    team.annotate("sentences/1", "I RUN HOME", by="lead")
    sheet = team["annotator"].get("/api/annotations/sentences/1").json()
    assert sheet["approver"] is None
    assert [each["action"] for each in sheet["history"]] == ["annotate", "approve", "annotate", "reference"]
    assert (sheet["history"][0]["person"], sheet["history"][0]["old"]["gloss"]) == ("Name of lead", "I WALK HOME")


def test_near_spellings_and_renaming(team):
    (clip,) = team.clips("one", [1])
    team.decide(clip, "separate")
    team.annotate(f"clips/{clip}", "GO GOOD مدرسه")
    near = team["annotator"].get("/api/lexicon/near", params={"label": "مدرسة HOEM shop SO GO NEW"}).json()
    assert near == {"مدرسة": ["مدرسه"], "HOEM": ["HOME"], "shop": ["SHOP"]}
    renamed = team["annotator"].post("/api/lexicon/renamings", json={"old": "GO", "new": "SEE"})
    counts = {each["gloss"]: each["count"] for each in team["annotator"].get("/api/lexicon").json()}
    assert (counts["SEE"], "GO" in counts, team.corpus.get("clips", clip)["gloss"]) == (5, False, "SEE GOOD مدرسه")
    assert undo(team, renamed, by="annotator").is_success
    assert team.corpus.column("SELECT gloss FROM sentences LIMIT 3") == ["I GO HOME", "YOU GO SHOP", "I SEE SHOP"]
