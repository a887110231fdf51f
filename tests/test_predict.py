import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest

import isharah
from isharah import InputError
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses
from isharah.ctc.likelihood import LabelScorer
from isharah.formats.pose import write_pose
from isharah.inference.pace import pace_of
from isharah.scoring.wer import align_words

SENTENCE = ["هو", "ذهاب", "ذهاب", "بيت"]


@pytest.fixture(scope="module")
def clip(signers):
    return signers.perform(SENTENCE, "s2", "fresh")


def without(clip, *parts):
    hidden = clip.copy()
    hidden[:, [point for part in parts for point in ISHARAH86.indices(part)]] = 0
    return hidden


def test_a_moved_run_reads_a_clip_with_a_repeated_gloss(model, clip, tmp_path):
    np.save(tmp_path / "take.npy", clip)
    prediction = isharah.load_model(shutil.copytree(model.run.path, tmp_path / "moved")).predict(tmp_path / "take.npy")
    assert (prediction.id, prediction.glosses) == ("take", SENTENCE)


def test_holds_up_without_mouth_or_shoulders_and_at_other_rates(model, rows):
    clips = [(row["gloss"].split(), row["pose"]) for row in rows if row["split"] == "test"]
    changes = {
        "covered mouth": lambda clip: without(clip, "face"),
        "no shoulders": lambda clip: without(clip, "face", "body"),
        "half the rate": lambda clip: clip[::2],
        "twice the rate": lambda clip: clip.repeat(2, 0),
    }
    for name, change in changes.items():
        assert sum(model.predict(change(clip)).glosses == label for label, clip in clips) >= 0.6 * len(clips), name


def test_a_stated_rate_is_brought_to_the_training_rate(model, clip):
    usual, fast = model.forward.run_once([(None, Poses(clip, fps=30)), (None, Poses(clip.repeat(4, 0), fps=120))])
    np.testing.assert_allclose(fast.log_probs, usual.log_probs, atol=1e-4)


def test_a_clip_of_unknown_rate_is_read_again_at_the_usual_pace(model, clip):
    slow = clip.repeat(3, 0)
    first, second = (
        next(read([(None, Poses(slow))])).log_probs for read in (model.forward.run_once, model.forward.run)
    )
    assert pace_of(first) > 2 * model.network.pace > pace_of(second) > model.network.pace / 2
    assert model.predict(slow).glosses == SENTENCE


def test_no_hands_gives_no_glosses_and_a_warning(model, clip, tmp_path, cli):
    np.save(tmp_path / "empty.npy", without(clip, "left_hand", "right_hand"))
    done = cli("predict", model.run.path, tmp_path / "empty.npy")
    assert (done.status, done.out) == (0, "id,gloss\nempty,\n")
    assert "No hands were found in empty" in done.err


def test_a_folder_of_keypoint_files(model, clip, tmp_path, cli):
    (folder := tmp_path / "clips").mkdir()
    np.save(folder / "007.npy", clip)
    (folder := folder / "deeper").mkdir()
    write_pose(folder / "=b.pose", Poses(clip.repeat(3, 0), ISHARAH86, 90), 900, 900)
    (folder / "notes.txt").write_text("mine")
    command = ["predict", model.run.path, folder.parent, "--out", tmp_path / "out.csv"]
    assert cli(*command).status == 0
    assert (tmp_path / "out.csv").read_text(encoding="utf-8") == "id,gloss\n007,{0}\n'=b,{0}\n".format(
        " ".join(SENTENCE)
    )
    assert "--force" in cli(*command).err


def test_evaluate_is_predict_then_score(model, dataset, tmp_path, cli):
    cli("predict", model.run.path, dataset.path, "--split", "dev", "--out", tmp_path / "dev.zip")
    scored = cli("score", dataset.path, tmp_path / "dev.zip", "--split", "dev", "--json").json
    evaluated = cli("evaluate", model.run.path, dataset.path, "--split", "dev", "--json").json
    assert "vocabulary:open" in evaluated.pop("signature") != scored.pop("signature")
    assert evaluated == scored


def test_a_sentence_list_shows_in_the_signature(model, dataset, rows, tmp_path, cli):
    listed = {row["gloss"] for row in rows if row["split"] == "test"} | {"NEVER LEARNT"}
    (tmp_path / "list.txt").write_text("\n".join(listed), encoding="utf-8")
    done = cli("evaluate", model.run.path, dataset.path, "--sentences", tmp_path / "list.txt", "--json")
    assert f"sentences:{len(listed)}" in done.json["signature"]
    assert "never learnt: LEARNT, NEVER" in done.err
    cli("predict", model.run.path, dataset.path, "--sentences", tmp_path / "list.txt", "--out", tmp_path / "all.json")
    assert "sentences:" in json.loads((tmp_path / "all.json").read_text(encoding="utf-8"))["signature"]


def test_a_sentence_list_changes_doubtful_answers_at_every_door(model, signers, make_dataset, tmp_path):
    clip = signers.perform(["انا", "B"], "s7", "listed")
    (emissions,) = model.forward.run([(None, Poses(clip))])
    others = [["انا", "B", gloss] for gloss in model.vocabulary] + [
        ["انا", gloss] for gloss in model.vocabulary if gloss != "B"
    ]
    costs = LabelScorer([[model.classes[gloss] for gloss in each] for each in others]).costs(emissions.log_probs)
    nearest, furthest = (" ".join(others[at]) for at in (costs.argmin(), costs.argmax()))
    (listed := tmp_path / "list.txt").write_text(f"{furthest}\n{nearest}\n", encoding="utf-8")
    dataset = make_dataset([{"id": "a", "gloss": nearest, "pose": clip}], fps=30)
    assert model.predict(clip).glosses == ["انا", "B"]
    assert model.predict(clip, sentences=[furthest, nearest]).glosses == nearest.split()
    assert isharah.predict(model, tmp_path / "dataset-source/0.npy", sentences=listed)[0].glosses == nearest.split()
    assert isharah.evaluate(model, dataset, sentences=listed).wer == 0 < isharah.evaluate(model, dataset).wer


def test_confidence_separates_right_glosses_from_wrong(model, signers):
    rng, by_truth = np.random.default_rng(0), {True: [], False: []}
    for take in range(60):
        label = rng.choice(model.vocabulary, 3).tolist()
        clip = signers.perform(label, f"new{take % 6}", take)
        prediction = model.predict(clip + rng.normal(0, 0.2 * np.nanstd(clip[:, 72:74, 0]) * (take % 5), clip.shape))
        edits = [edit for edit in align_words(label, prediction.glosses) if edit.hypothesis]
        for edit, sign in zip(edits, prediction.signs, strict=True):
            by_truth[edit.kind == "match"].append(sign.confidence)
    assert min(map(len, by_truth.values())) >= 10
    assert np.greater.outer(by_truth[True], by_truth[False]).mean() > 0.75  # the area under the ROC curve


def test_a_submission_has_every_original_id(model, clip, tmp_path, cli):
    (tmp_path / "SI").mkdir()
    (tmp_path / "SI/SI_test.txt").write_text("id|gloss\n1| \n2| \n")
    clips = {2: {"keypoints": np.nan_to_num(clip)}, 1: {"keypoints": np.nan_to_num(without(clip, *ISHARAH86.hands))}}
    for count, status in ((1, 2), (2, 0)):
        (tmp_path / "test.pkl").write_bytes(pickle.dumps(dict(list(clips.items())[:count])))
        cli("import", tmp_path, tmp_path / f"dataset{count}", "--poses", tmp_path / "test.pkl")
        done = cli("predict", model.run.path, tmp_path / f"dataset{count}", "--out", tmp_path / "test.zip")
        assert (done.status, "no keypoints for 1 of the 2 test clips" in done.err) == (status, bool(status))
    with zipfile.ZipFile(tmp_path / "test.zip") as archive:
        assert archive.namelist() == ["test.csv"]
        assert archive.read("test.csv").decode() == f"id,gloss\n1,\n2,{' '.join(SENTENCE)}\n"


def test_trained_clips_are_known_by_content_not_by_id(model, rows, clip, make_dataset, tmp_path):
    renamed = make_dataset(
        [{**rows[0], "id": "new", "split": "test"}, {**rows[-1], "split": "train"}], "renamed", fps=30
    )
    tuned = isharah.train(renamed, tmp_path / "tuned", epochs=1, init=model.run.path)
    for run in (model, tuned):
        with pytest.raises(InputError, match="1 of the 1 test clips trained"):
            isharah.evaluate(run, renamed)
    with pytest.raises(InputError, match="trained"):
        isharah.predict(model, renamed, out=tmp_path / "test.zip")
    assert not (tmp_path / "test.zip").exists()
    recut = make_dataset([{**rows[0], "start": 0.1, "split": "test"}], "recut", fps=30)
    with pytest.raises(InputError, match="trained"):
        isharah.evaluate(model, recut)
    same_id = make_dataset([{"id": rows[0]["id"], "gloss": " ".join(SENTENCE), "pose": clip}], "same-id")
    assert isharah.evaluate(model, same_id).wer == 0


def test_the_wrong_layout_is_named(model, clip, make_dataset, tmp_path, cli):
    (tmp_path / "own.toml").write_text('[[part]]\nname = "arm"\npoints = ["elbow", "wrist"]')
    row = {"id": "a", "gloss": "B", "split": "test", "pose": clip[:, :2]}
    dataset = make_dataset([row], layout=tmp_path / "own.toml")
    assert "(2 points) lacks points that layout 'isharah86'" in cli("evaluate", model.run.path, dataset.path).err
    assert "0.npy: it has 2 points a frame" in cli("predict", model.run.path, tmp_path / "dataset-source/0.npy").err


def test_an_overlong_clip_is_refused(model, clip):
    with pytest.raises(InputError, match="one clip may have"):
        next(model.predict_many([(None, Poses(np.tile(clip, (200, 1, 1))))]))


def test_damaged_weights_are_named(model, tmp_path):
    run = shutil.copytree(model.run.path, tmp_path / "run")
    (run / "model.safetensors").write_bytes(model.run.weights_file.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"model\.safetensors is damaged"):
        isharah.load_model(run)


def test_no_inputs_is_a_mistake(model):
    with pytest.raises(InputError, match="at least one file"):
        isharah.predict(model, [])
