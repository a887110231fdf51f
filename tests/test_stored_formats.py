"""Folders that earlier code wrote still open, and give what they gave then. Add examples; never remake these.

All are synthetic. The dataset and the `pose` runs date from commit c760ca2. The translator's hashed rows that
its words don't use are zeroed, so that it packs small. `pose-signs` has single signs, a run that 9b4126d
stopped on them, and a finished run that joined them into sentences.
"""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import isharah
from isharah.datasets.keypoints import digest_of
from isharah.studio.corpus.progress import status
from isharah.studio.corpus.store import Corpus
from isharah.studio.release.build import release

RECOGNISED = ["انا بيت", "بيت GO", "GO انا", "انا بيت", "بيت"]
SETTINGS = {"width": 8, "hand_width": 4, "depth": 1, "attention": 0, "learning_rate": 0.03}


@pytest.fixture
def stored(tmp_path):
    def unpack(name):
        shutil.unpack_archive(Path(__file__).parent / f"stored/{name}.zip", tmp_path / name)
        return tmp_path / name

    return unpack


def recognised(model, dataset):
    return [" ".join(each.glosses) for each in isharah.predict(model, dataset)]


def losses(run):
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [line["loss"] for line in lines if "loss" in line]


def test_a_dataset(stored):
    dataset = isharah.load_dataset(stored("dataset"))
    first = dataset.samples["001"]
    assert (first.gloss, first.text, first.signer) == (("انا", "بيت"), "أنا في البيت", "s1")
    assert (first.attributes, dataset.language, dataset.keypoints.layout.name) == ({"topic": "home"}, "ar", "hands42")
    assert dataset.protocol().splits == {"train": ["001", "002", "003"], "dev": ["004"], "test": ["005"]}
    assert [dataset.length(each) for each in dataset.samples.values()] == [(n, 10) for n in (12, 10, 11, 15, 10)]
    assert all(
        digest_of(dataset.keypoints.read(key).keypoints) == each.digest for key, each in dataset.keypoints.items()
    )


def test_a_finished_run_predicts_and_knows_what_trained_it(stored, caplog):
    assert recognised(stored("pose"), stored("dataset")) == RECOGNISED
    assert "3 of the 5 listed clips trained" in caplog.text


def test_a_stopped_run_resumes_as_the_finished_one_went_on(stored):
    run, dataset = stored("pose-stopped"), stored("dataset")
    before = (run / "metrics.jsonl").read_bytes()
    model = isharah.train(dataset, run, epochs=40, settings=SETTINGS)
    assert (run / "metrics.jsonl").read_bytes().startswith(before)
    assert losses(run) == pytest.approx(losses(stored("pose")), rel=1e-3)
    assert recognised(model, dataset) == RECOGNISED


def test_runs_of_single_signs_keep_the_recipe_that_they_began_with(stored):
    folder, signs = stored("pose-signs"), ["انا", "بيت", "GO"] * 2
    resumed = isharah.train(folder / "dataset", folder / "stopped", epochs=40, settings=SETTINGS)
    assert losses(folder / "stopped")[-1] == pytest.approx(0.338, rel=0.02)
    assert recognised(resumed, folder / "dataset") == recognised(folder / "joined", folder / "dataset") == signs
    confidences = [each.signs[0].confidence for each in isharah.predict(folder / "joined", folder / "dataset")]
    assert confidences == pytest.approx([0.9225, 0.6474, 0.7872, 0.9234, 0.9256, 0.6902], abs=2e-3)


def test_a_translator(stored):
    model = isharah.load_model(stored("gloss-to-text"))
    assert [model.translate(each) for each in ("انا بيت", "بيت GO")] == ["أنا في البيت", "اذهب إلى البيت"]


def test_a_corpus_is_released_by_its_consents(stored, tmp_path):
    with closing(Corpus(stored("corpus"))) as corpus:
        counts = status(corpus)
        assert [counts[key] for key in ("sentences", "references", "approved", "signers", "clips")] == [2, 1, 1, 2, 2]
        assert release(corpus, tmp_path / "research", "research").clips == 2
        release(corpus, tmp_path / "public", "public")
    dataset = isharah.load_dataset(tmp_path / "public")
    [sample] = dataset.samples.values()
    assert (sample.id, sample.gloss, sample.text) == ("01_0001", ("انا", "بيت"), "أنا في البيت")
    assert sample.video.frames == dataset.keypoints[sample.id].frames == 8
