"""`cut`, `check` and `align`, on synthetic signers whom the model never saw."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from recordings import FPS, false_start, join, judge, one_camera

import isharah
from isharah.core.layouts import HANDS42, ISHARAH86
from isharah.core.records import Poses
from isharah.ctc.likelihood import LabelScorer
from isharah.formats.losslesscut import read_segments
from isharah.formats.table import read_table
from isharah.media.movement import active_spans, movement
from isharah.segmenting.checking import changes
from isharah.segmenting.lattice import Candidates, best_path
from isharah.workflows import check as checking

GLOSSES = ["انا", "هو", "بيت", "ذهاب", "B", "سوال"]
SENTENCES = {f"{at:03}": label for at, label in enumerate(list(itertools.permutations(GLOSSES, 3))[::11], 1)}


@pytest.fixture
def record(signers, tmp_path, write_table):
    """Writes a recording of the sentence list, and returns its files and the truth."""

    def write(order, change=lambda name, take: take):
        rng = np.random.default_rng(0)
        takes = [
            (name, change(name, one_camera(signers.perform(SENTENCES[name or order[at + 1]], "s7", at))))
            for at, name in enumerate(order)
        ]
        keypoints, truth = join(
            [(name, take if name else false_start(take, rng)) for name, take in takes], rng, (0.7, 2)
        )
        np.save(tmp_path / "recording.npy", keypoints)
        rows = [{"id": name, "gloss": " ".join(label), "text": f"={name}"} for name, label in SENTENCES.items()]
        return (tmp_path / "recording.npy", write_table(tmp_path, rows, "sentences.csv")), truth

    return write


@given(st.integers(0, 999), st.lists(st.lists(st.integers(1, 3), max_size=4), min_size=1, max_size=3))
def test_label_costs_equal_torchs_ctc(seed, labels):
    log_probs = torch.randn(19, 4, generator=torch.Generator().manual_seed(seed)).log_softmax(1)
    costs = LabelScorer(labels).prefix_costs(log_probs.numpy())
    for column, label in enumerate(labels):
        for length in range(len(label) + 1):
            theirs = torch.nn.functional.ctc_loss(
                log_probs, torch.tensor(label[:length], dtype=int), [19], [length], reduction="sum"
            )
            assert costs[length, column] == pytest.approx(theirs.item(), abs=1e-3)


def test_the_lattice_follows_the_list_where_the_model_cannot_tell():
    whole = np.array([[0, 9, 9], [2, 2, 2], [9, 9, 0], [20, 20, 20.0]])
    candidates = Candidates([(at, at + 1) for at in range(4)], whole, whole * 0 + 30, np.full(4, 9.0))
    steps = best_path(candidates, np.ones(4))
    assert [(step.kind, step.sentence) for step in steps[:3]] == [("whole", 0), ("whole", 1), ("whole", 2)]
    assert steps[3].kind == "other"
    assert 0.9 < steps[1].posterior < steps[0].posterior <= 1


def test_movement_ignores_scale_slots_and_a_hand_found_twice(signers):
    clip = signers.perform(["انا", "B"], "s1")[:, :42]
    swapped = np.where(np.random.default_rng(0).random((len(clip), 1, 1)) < 0.5, clip, clip[:, HANDS42.mirror])
    plain = movement(Poses(clip, HANDS42, FPS))
    assert len(active_spans(plain, rest=5)) == 1
    for changed in (clip / 1000, swapped, np.where(np.isnan(swapped), swapped[:, HANDS42.mirror], swapped)):
        np.testing.assert_allclose(movement(Poses(changed, HANDS42, FPS)), plain, atol=0.1)


def test_slips_are_flagged_and_shift_no_label(model, record):
    order = ["001", "002", "002", "004", None, "005", "007", "006", "008", "009", "010", "011"]

    def pause(name, take):  # the hands drop for a second between two signs
        middle = round(len(take) * 0.38)
        return np.concatenate([take[:middle], take[:1].repeat(FPS, 0), take[middle:]]) if name == "009" else take

    files, truth = record(order, pause)
    cuts = isharah.cut(*files, model=model)
    assert judge(cuts.takes, truth)["right"] == 10
    assert cuts.missing == ["003"]
    aside = [(take.sentence, take.flag) for take in cuts.takes if not take.kept]
    assert aside == [("002", "replaced by a later take"), ("005", "false start")]
    assert "out of order" in next(take.flag for take in cuts.takes if take.sentence == "006")
    assert sum(bool(take.flag) for take in cuts.takes if take.kept) <= 3


def test_reaching_for_the_phone_is_no_sentence_and_hands_may_rest_out_of_view(model, record):
    (recording, sentences), truth = record(list(SENTENCES))
    keypoints = np.load(recording)
    for before, after in itertools.pairwise(truth):
        keypoints[before.end : after.first, :42] = np.nan
    reach = keypoints[truth[0].signing[0] + 5][None].repeat(45, 0)
    reach[:, :42] = (
        (reach[:, :42] - reach[:, :1]) * np.linspace(1, 4, 45)[:, None, None]
        + reach[:, :1]
        - np.arange(45)[:, None, None] * 8
    )
    np.save(recording, np.concatenate([keypoints, reach]))
    cuts = isharah.cut(recording, sentences, model=model)
    assert judge(cuts.takes, truth)["right"] == len(SENTENCES)
    assert max(take.end for take in cuts.takes if take.kept) * FPS < len(keypoints)


def test_without_a_model_it_labels_in_order_and_says_that_it_guesses(record, cli):
    files, truth = record(list(SENTENCES))
    counts = judge(isharah.cut(*files, fps=FPS).takes, truth)
    assert counts["right"] == counts["flagged"] == len(SENTENCES)
    assert "--fps" in cli("cut", *files).err
    short = cli("cut", *record(list(SENTENCES)[1:])[0], "--fps", FPS, "--json")
    assert all("10 takes for 11 sentences" in take["flag"] for take in short.json["takes"])
    assert "Missing sentences: 011" in short.err


@pytest.mark.parametrize("out", ["cuts.eaf", "cuts.llc", "clips/clips.csv"])
def test_what_cut_writes_imports_as_the_same_clips(model, record, cli, tmp_path, out):
    files, truth = record(["001", "001", "002"])
    option = ("--clips", tmp_path / "clips") if "/" in out else ("--out", tmp_path / out)
    assert cli("cut", *files, "--model", model.run.path, *option).status == 0
    dataset = isharah.import_dataset(tmp_path / out, tmp_path / "dataset", fps=FPS, layout="isharah86")
    assert [(each.sentence, each.text) for each in dataset.samples.values()] == [("001", "=001"), ("002", "=002")]
    assert isharah.evaluate(model, dataset).wer == 0
    assert cli("align", model.run.path, dataset.path, "--out", tmp_path / "times.llc").status == 0
    if "/" not in out:  # spans of one recording get their times on it
        assert read_segments(tmp_path / "times.llc").spans[3].start * FPS > truth[2].first
    assert "already exists" in cli("cut", *files, "--model", model.run.path, *option).err


@pytest.mark.parametrize("out", ["cuts.csv", "cuts.eaf", "cuts.llc", "clips/clips.csv"])
def test_a_guessed_label_is_still_marked_after_import(record, cli, tmp_path, out):
    (recording, sentences), _ = record(["001", "001", "003"])
    sentences.write_text("id,gloss\n001,A\n002,B\n003,C\n")
    option = ("--clips", tmp_path / "clips") if "/" in out else ("--out", tmp_path / out)
    assert "Flagged: 3." in cli("cut", recording, sentences, "--fps", FPS, *option).err
    more = {"media": recording, "sentences": sentences} if out == "cuts.csv" else {}
    dataset = isharah.import_dataset(tmp_path / out, tmp_path / "dataset", fps=FPS, **more)
    assert ["guess" in each.attributes["flag"] for each in dataset.samples.values()] == [True] * 3


def test_a_label_that_the_model_cannot_check_is_a_guess(model, record):
    (recording, sentences), _ = record(["001", "002", "003", "004"])
    labels = [" ".join(SENTENCES["001"]), "X Y Z", *(f"{SENTENCES['003'][0]} {other} Z" for other in "XY")]
    sentences.write_text("id,gloss\n" + "".join(f"{at},{each}\n" for at, each in enumerate(labels)), encoding="utf-8")
    takes = isharah.cut(recording, sentences, model=model).takes
    assert ["guess" in take.flag for take in takes if take.kept] == [False, True, True, True]


def test_each_batch_adds_to_the_table_of_clips(record, cli, tmp_path):
    def cut(order, listed, *options):
        (recording, sentences), _ = record(order)
        sentences.write_text("id,gloss\n" + "".join(f"{name},G{name}\n" for name in listed))
        done = cli("cut", recording, sentences, "--fps", FPS, "--clips", table.parent, *options)
        return done.err if done.status else {row["id"]: row.get("signer") for row in read_table(table).rows.values()}

    table = tmp_path / "clips/clips.csv"
    cut(["001", "002"], "ab")
    header, *rows = table.read_text().splitlines()
    edited = [f"{header},signer", *(f"{row},s1" for row in rows)]
    table.write_text("\r\n".join(edited).replace(",", ";"), encoding="utf-8-sig")
    assert cut(["003", "004"], "cd") == {"a": "s1", "b": "s1", "c": None, "d": None}
    assert list(cut(["005"], "ea", "--force")) == list("abcde")  # another recording lacks `a`, and leaves it alone
    assert list(cut(["005"], "fe", "--force")) == list("abcdf")  # the same one, cut again
    assert sorted(each.stem for each in table.parent.glob("*.npy")) == list("abcdf")
    assert "Choose another name for --out" in cut(["006"], "g", "--out", table, "--force")
    assert len(isharah.import_dataset(table, tmp_path / "dataset", fps=FPS).keypoints) == 5


def test_cut_never_replaces_someone_elses_table_of_clips(record, cli, tmp_path):
    (tmp_path / "clips.csv").write_text("id,gloss\n1,A\n")
    assert "is not from `isharah cut`" in cli("cut", *record(["001"])[0], "--clips", tmp_path, "--force").err


def test_the_csv_gives_each_sentence_once(model, record, cli, tmp_path):
    cli("cut", *record(["001", "001", "002"])[0], "--model", model.run.path, "--out", tmp_path / "cuts.csv")
    table = read_table(tmp_path / "cuts.csv", ["start"])
    assert table.columns == ["start", "end", "sentence", "flag"]
    assert [row.get("sentence") for row in table.rows.values()] == [None, "001", "002"]
    assert table.rows[2]["flag"] == "sentence 001: replaced by a later take"


def test_changes_name_what_the_signer_did():
    known, label = set("ABCD"), tuple("ABC")
    assert changes(label, tuple("ABDC"), known) == [("added", "", "D")]
    assert changes(label, tuple("AC"), known) == [("dropped", "B", "")]
    assert changes(label, tuple("ADC"), known) == [("changed", "B", "D")]
    assert changes(label, tuple("BCA"), known) == [("moved", "A", "A")]
    assert changes(tuple("AX"), tuple("AB"), known) == []


def test_check_ranks_wrong_labels_first(model, signers, make_dataset, cli, tmp_path):
    labels = dict(SENTENCES) | {
        "002": SENTENCES["002"][:2],
        "005": (*SENTENCES["005"], "B"),
        "008": SENTENCES["008"][::-1],
    }
    rows = [
        {"id": name, "gloss": " ".join(labels[name]), "pose": signers.perform(label, "s7")}
        for name, label in SENTENCES.items()
    ]
    dataset = make_dataset(rows, fps=FPS)
    assert cli("check", model.run.path, dataset.path, "--out", tmp_path / "doubts.csv").status == 0
    ranked = list(read_table(tmp_path / "doubts.csv").rows.values())
    assert {row["id"] for row in ranked[:3]} == {"002", "005", "008"}
    assert {row["id"]: row.get("changes") for row in ranked}["005"] == "B dropped"
    assert float(ranked[2]["doubt"]) > 0.5 > float(ranked[3]["doubt"])


def test_no_clip_is_checked_by_a_model_that_trained_on_it(rows, make_dataset, tmp_path, monkeypatch):
    dataset = make_dataset([*rows[:20], {**rows[0], "id": "copy"}, *rows[-3:]], fps=FPS)
    model, pairs, check_clips = (
        isharah.train(dataset, tmp_path / "run", epochs=1, settings={"width": 16}),
        [],
        checking.check_clips,
    )

    def watched(checker, clips):
        clips, seen = list(clips), checker.run.seen().extents
        pairs.extend(
            (checker is model, bool(seen & set(dataset.extents(dataset.samples[name])))) for name, _, _ in clips
        )
        return check_clips(checker, clips)

    monkeypatch.setattr(checking, "check_clips", watched)
    assert len(isharah.check(model, dataset, folds=2)) == 24
    assert sorted(pairs) == [(False, False)] * 21 + [(True, False)] * 3


def test_align_covers_signs_of_unequal_length_and_predict_agrees(model, signers, make_dataset, cli, tmp_path):
    clip = signers.perform(["انا", "بيت", "B"], "s7")
    third = len(clip) // 2
    slow = np.concatenate([clip[: third - 4], clip[third - 4 : third + 4].repeat(2, 0), clip[third + 4 :]])
    padded = np.concatenate([slow[:1].repeat(FPS, 0), slow, slow[-1:].repeat(FPS, 0)])
    dataset = make_dataset(
        [{"id": "a", "gloss": "انا بيت B", "pose": padded}, {"id": "b", "gloss": "NEW", "pose": clip}], fps=FPS
    )
    (aligned,) = isharah.align(model, dataset)
    first, middle, last = aligned.signs
    assert 1 < first.start < 1.7 and len(padded) / FPS - 1.7 < last.end < len(padded) / FPS - 1
    assert first.end <= middle.start <= 1.001 + third / FPS < 1 + (third + 6) / FPS < middle.end <= last.start
    assert model.predict(padded).signs == aligned.signs
    listed = cli("align", model.run.path, dataset.path, "--gloss", "بيت")
    assert listed.out == f"id,gloss,start,end\na,بيت,{middle.start},{middle.end}\n"
    assert "never learnt (NEW): b" in cli("align", model.run.path, dataset.path).err
    assert cli("predict", model.run.path, dataset.path, "--out", tmp_path / "all.vtt").status == 0
    assert f"00:00:0{first.start:.3f} --> " in (tmp_path / "all/a.vtt").read_text(encoding="utf-8")


def test_times_need_a_frame_rate(model, rows, make_dataset, cli):
    dataset = make_dataset(rows[-2:])
    assert "--fps" in cli("align", model.run.path, dataset.path).err
    assert cli("align", model.run.path, dataset.path, "--fps", 30).status == 0


def test_an_empty_room_has_every_sentence_missing(model, record):
    (recording, sentences), _ = record(["001"])
    np.save(recording, np.full((200, len(ISHARAH86), 2), np.nan))
    for cuts in (isharah.cut(recording, sentences, model=model), isharah.cut(recording, sentences, fps=FPS)):
        assert (cuts.takes, cuts.missing) == ([], list(SENTENCES))
