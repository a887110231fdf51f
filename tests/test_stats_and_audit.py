import numpy as np
import pytest

import isharah
from isharah.datasets.dataset import Protocol


def clip(value, frames=30):
    return np.random.default_rng(value).random((frames, 42, 2)) + 1


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("isharah")
    return {size: isharah.import_dataset(data / f"isharah-{size}", folder / str(size)) for size in (1000, 2000)}


@pytest.mark.parametrize(
    ("size", "protocol", "split", "kind", "clips", "row"),
    [
        (1000, "si", "train", "gloss", 10_000, (1136, 4.890, 680, 21.765, None)),
        (1000, "si", "train", "text", 10_000, (1038, 4.368, 1488, 47.043, None)),
        (1000, "us", "dev", "gloss", 550, (50, 4.720, 140, None, 7.857)),
        (2000, "us", "dev", "gloss", 550, (50, 4.720, 140, None, 5.714)),
    ],
)
def test_the_papers_table_3(real, cli, size, protocol, split, kind, clips, row):
    described = cli("stats", real[size].path, "--protocol", protocol, "--json").json[split]
    assert described["clips"] == clips
    assert tuple(described[kind].values()) == pytest.approx(row, abs=6e-4)


def test_audit_of_isharah_2000(real, cli):
    done = cli("audit", real[2000].path, "--json")
    found = {(each["check"], each["protocol"], each["split"]): each for each in done.json["findings"]}
    assert done.status == 0
    assert found["crossing", "us", "dev"]["items"] == ["'si' trains on 500"]
    assert found["crossing", "si", "dev"]["items"] == ["'us' trains on 1,900"]
    assert found["wer_floor", "us", "dev"]["value"] == pytest.approx(3.39, abs=0.005)
    assert "اطفال (207) / أطفال (2)" in found["spelling_variants", None, None]["items"]


def test_hours_need_a_frame_rate(make_dataset):
    rows = [{"id": "a", "gloss": "A B A", "pose": clip(1, 60)}, {"id": "b", "gloss": "A B A", "pose": clip(2)}]
    unknown, known = (isharah.stats(make_dataset(rows, str(fps), fps=fps))["train"] for fps in (None, 25))
    assert (unknown.frames, unknown.hours, known.hours) == (90, None, pytest.approx(0.001))
    assert (known.gloss.sentences, known.gloss.mean_length, known.gloss.singletons) == (1, 3, 50)


def test_the_wer_floor_ignores_case_as_wer_does(make_dataset):
    rows = [{"id": "a", "split": "train", "gloss": "A B"}, {"id": "b", "split": "test", "gloss": "a b A C"}]
    floors = [each for each in isharah.audit(make_dataset(rows)).findings if each.check == "wer_floor"]
    assert [(each.items, each.value) for each in floors] == [(["C"], 25)]


def test_audit_finds_faulty_clips(make_dataset):
    lost = clip(4)
    lost[10:] = 0
    dataset = make_dataset(
        [
            {"id": "a", "gloss": "مدرسة", "pose": clip(1)},
            {"id": "copy", "gloss": "مدرسه", "pose": clip(1)},
            {"id": "short", "gloss": "A A B", "pose": clip(2, 12)},
            {"id": "enough", "gloss": "A B A", "pose": clip(3, 12)},
            {"id": "lost", "gloss": "A", "signer": "ali 1", "pose": lost},
            {"id": "bare", "gloss": "A", "signer": "Ali 01"},
        ]
    )
    assert {finding.check: finding.items for finding in isharah.audit(dataset).findings} == {
        "duplicate_media": ["a = copy"],
        "conflicting_labels": ["a = copy"],
        "no_media": ["bare"],
        "signer_variants": ["Ali 01 / ali 1"],
        "too_short": ["short"],
        "lost_hands": ["lost"],
        "spelling_variants": ["مدرسة (1) / مدرسه (1)"],
    }


@pytest.mark.parametrize(
    ("apart", "test", "leak"),
    [
        ("signers", "same-signer", "share 1 signer:"),
        ("sentences", "same-gloss", "share 1 gloss sequence:"),
        ("sentences", "same-sentence", "share 1 sentence id:"),
        ("clips", "same-recording", "share 1 recording:"),
        ("clips", "a", "share 1 clip:"),
        ("signers", "same-gloss", None),
        ("sentences", "same-signer", None),
    ],
)
def test_audit_exits_1_only_when_a_protocol_breaks_its_word(make_dataset, cli, apart, test, leak):
    first = {"id": "a", "signer": "x", "sentence": "1", "gloss": "A", "pose": clip(1)}
    other = {"signer": "y", "sentence": "2", "gloss": "B"}
    fields = {"signer": "signer", "gloss": "gloss", "sentence": "sentence", "recording": "pose"}
    dataset = make_dataset(
        [first, *({**other, "id": f"same-{name}", field: first[field]} for name, field in fields.items())]
    )
    dataset.add_protocols({"p": Protocol(apart, train=["a"], test=[test])})
    done = cli("audit", dataset.path)
    assert done.status == bool(leak)
    assert (leak or "No protocol leaks") in done.out
