"""What stops when someone takes back every use."""

import pytest

from isharah.studio.background import checker
from isharah.studio.corpus.cache import reconcile_cache


def allow(team, name, **choices):
    team[name].post("/api/consent", json={"terms": 1, **choices}).raise_for_status()


def taught_by(team):
    found = team.corpus.column("SELECT person FROM examples JOIN recordings r ON r.id = recording")
    return {name for name, person in team.people.items() if person["id"] in found}


@pytest.fixture
def taught(reviewed, monkeypatch):
    """A model has learnt from the expert and both signers, with no real training."""
    monkeypatch.setattr(checker, "train", lambda _, run, **__: run.mkdir(parents=True))
    monkeypatch.setattr(checker, "FEWEST_EXAMPLES", 4)
    assert checker.learn(reviewed.corpus)
    return reviewed


@pytest.mark.parametrize("name", ["two", "expert"])
def test_no_model_keeps_or_learns_from_someone_who_allows_no_use(taught, name):
    allow(taught, name, keypoints=True)
    assert taught_by(taught) == {"expert", "one", "two"}
    allow(taught, name)
    assert (taught_by(taught), taught.corpus.model_folder(1).exists()) == (set(), False)
    assert checker.learn(taught.corpus)
    assert taught_by(taught) == {"expert", "one", "two"} - {name}


def test_a_model_that_an_older_version_kept_against_consent_goes_when_the_studio_starts(taught):
    taught.corpus.insert("consents", person=taught.people["two"]["id"], terms=1, research=0, public=0, keypoints=0)
    reconcile_cache(taught.corpus)
    assert (taught_by(taught), taught.corpus.model_folder(1).exists()) == (set(), False)


def test_signers_see_a_reference_only_while_its_expert_allows_some_use(team):
    team.join("other", "expert", research=True)
    theirs, kept = team.record("expert", "reference", [1]), team.record("other", "reference", [2])
    assert team.due("one") == team.due("two") == [1, 2]
    team.record("one", "take", [1])

    allow(team, "expert")
    assert [team["two"].get(f"/media/{each}.mp4").status_code for each in (theirs, kept)] == [404, 200]
    assert team.due("two") == [2]
    assert [each["reference"] for each in team["one"].get("/api/batch").json()["sentences"]] == [None, kept]
    lacking = team["lead"].get("/api/sentences?show=unrecorded").json()["rows"]
    assert [(each["id"], each["reference"]) for each in lacking] == [(1, None), (3, None), (4, None)]
    assert team["lead"].get("/api/progress").json()["references"] == 1

    allow(team, "expert", research=True)
    assert (team["two"].get(f"/media/{theirs}.mp4").status_code, team.due("two")) == (200, [2, 1])
