"""Our own translators: `gloss-to-text` and `pose-to-text`."""

import itertools
import json
import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import isharah
from isharah.core.text import clean
from isharah.formats.table import read_table
from isharah.models.tokenisers.words import END, detokenise, pseudo_glosses, stems_of, tokenise
from isharah.models.translation.search import beam_search, minimum_bayes_risk

NOUNS = ["".join(letters) for letters in itertools.product("bdkmt", "aiu", "lrs", "ao")]
SMALL = {"width": 64, "depth": 1, "members": 1, "dropout": 0.1}


@pytest.fixture(scope="module")
def labels(tmp_path_factory, write_table):
    """A made-up language in which the owner is a suffix and the object takes an article. Test nouns are new."""
    rng, rows = random.Random(0), []
    for at in range(330):
        first, second = rng.sample(NOUNS[:70] if at < 300 else NOUNS[70:], 2)
        verb, word = rng.choice([("SEE", "looks at"), ("WANT", "asks for")])
        gloss, text = f"MY {first.upper()} {second.upper()} {verb}", f"{first}im {word} el{second}."
        rows.append({"id": at, "split": "train" if at < 300 else "test", "gloss": gloss, "text": text})
    folder = tmp_path_factory.mktemp("labels")
    return isharah.import_dataset(write_table(folder / "source", rows), folder / "dataset")


@pytest.fixture(scope="module")
def translator(tmp_path_factory, labels):
    run = tmp_path_factory.mktemp("runs") / "run"
    return isharah.train(labels, run, model="gloss-to-text", epochs=8, settings=SMALL)


@given(
    st.text("abcAB -,.'؟ابيت我们ก1ً", max_size=20).map(clean), st.lists(st.text("abcAB_بيت我们", min_size=1, max_size=4))
)
def test_tokenising_loses_nothing(text, glosses):
    assert detokenise(tokenise(text, tuple(glosses), ())) == text


def test_real_texts_survive_tokenising(data):
    arabic = [(row["gloss"], row["text"]) for row in read_table(data / "isharah-1000/SI/train.txt").rows.values()]
    german = read_table(data / "phoenix-2014t/PHOENIX-2014-T.dev.corpus.csv", ["name"]).rows.values()
    for gloss, text in {*arabic, *((row["orth"], row["translation"]) for row in german)}:
        assert detokenise(tokenise(text, tuple(gloss.split()), ())) == text


def test_a_word_that_holds_a_gloss_is_spelt_with_it():
    assert "مدرسه" in tokenise("ذهبت الى مدرستي", ("انا", "ذهاب", "مدرسه"), ())
    assert "喜欢" in tokenise("我喜欢你", ("喜欢",), ())
    assert stems_of(("NEW-YORK", "B", "O", "B", "GO")) == ["new york", "bob", "go"]
    assert pseudo_glosses([f"The {noun} is here." for noun in NOUNS])[0] == (NOUNS[0],)


def test_a_wide_beam_finds_every_sentence_with_its_probability():
    probabilities = torch.rand(3, 3, generator=torch.Generator().manual_seed(0)).softmax(1)

    class Markov:
        def step(self, tokens):
            return probabilities[tokens]

        def reorder(self, sentences, parents):
            pass

    (found,) = beam_search([Markov()], torch.tensor([3]), 16)
    assert len(found) == 1 + 2 + 4 + 8  # ending at once, after one token, after two, or cut off at three
    for ids, score in found:
        path = ids[: ids.index(END, 1) + 1] if END in ids[1:] else ids
        assert score == pytest.approx(
            sum(probabilities[a, b].log().item() for a, b in itertools.pairwise(path)), abs=1e-5
        )


def test_minimum_bayes_risk_prefers_what_candidates_share():
    candidates = [
        ("yes", -1.0),
        ("rain in the north", -1.1),
        ("rain in the south", -1.1),
        ("rain in the north today", -1.2),
    ]
    assert minimum_bayes_risk(candidates, 1).startswith("rain in the north")
    assert minimum_bayes_risk(candidates, 1000) == "yes"


def test_glosses_that_were_never_seen_are_copied_and_inflected(translator, labels, tmp_path):
    assert translator.translate("MY ZEBU GNOX WANT") == "zebuim asks for elgnox."
    score = isharah.evaluate(translator, labels, html=tmp_path / "report.html")
    assert score.chrf > 95 > 70 > score.nearest["chrf"]
    assert (score.copied, score.wer) == (0, None)
    assert isharah.evaluate(translator, labels, split="train").copied > 90
    assert "Copied from training" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_sentence_does_not_depend_on_its_batch(translator):
    rng = random.Random(0)
    sentences = [tuple(rng.choices(["MY", "SEE", "BALA", "QUX", "WANT"], k=rng.randint(0, 7))) for _ in range(12)]
    together = [each.text for each in translator.translate_many((None, glosses) for glosses in sentences)]
    assert together == [translator.translate(glosses) for glosses in sentences]


def test_predict_takes_a_table_of_glosses(translator, model, cli, tmp_path, write_table, rows):
    table = write_table(tmp_path, [{"id": "007", "gloss": "MY BALA DIRO SEE"}, {"id": "b", "gloss": ""}])
    expected = "id,gloss,text\n007,MY BALA DIRO SEE,balaim looks at eldiro.\nb,,\n"
    assert cli("predict", translator.run.path, table).out == expected
    assert "`isharah import` it first" in cli("predict", model.run.path, table).err
    write_table(tmp_path, rows[:1], "other.csv")
    assert "reads glosses" in cli("predict", translator.run.path, tmp_path / "0.npy").err
    with pytest.raises(isharah.InputError, match="limit is 200"):
        translator.translate(["MY"] * 201)


def test_labels_that_trained_it_are_not_scored_as_test(translator, labels):
    isharah.split(labels, "again", by="sentence")
    try:
        with pytest.raises(isharah.InputError, match="would mislead"):
            isharah.evaluate(translator, labels, protocol="again")
    finally:
        (labels.path / "protocols/again.json").unlink()


def test_fine_tuning_keeps_what_it_knew_beside_new_words(translator, make_dataset, tmp_path):
    known = [
        {"id": "a", "gloss": "MY BALA DIRO SEE", "text": "balaim looks at eldiro."},
        {"id": "b", "gloss": "AAH", "text": "oh"},
    ]
    tuned = isharah.train(
        make_dataset(known), tmp_path / "run", init=translator.run.path, epochs=1, settings={"learning_rate": 0}
    )
    assert tuned.translate("MY BALA DIRO SEE") == "balaim looks at eldiro."


def test_training_without_text_says_so(dataset, tmp_path):
    with pytest.raises(isharah.InputError, match="only clips with no text"):
        isharah.train(dataset, tmp_path / "run", model="gloss-to-text")


@pytest.mark.parametrize("with_glosses", [True, False])
def test_pose_to_text_reads_a_new_signer(rows, make_dataset, tmp_path, cli, with_glosses):
    words = dict(zip(sorted({gloss for row in rows for gloss in row["gloss"].split()}), NOUNS[::7], strict=False))
    table = [
        {**row, "gloss": row["gloss"] * with_glosses, "text": "so " + " ".join(map(words.get, row["gloss"].split()))}
        for row in rows
    ]
    dataset, run = make_dataset(table, fps=30), tmp_path / "bench/runs/pose-to-text/default/seed-0"
    settings = {"width": 64, "depth": 3, "text_depth": 1}
    results = isharah.benchmark(dataset, tmp_path / "bench", models=["pose-to-text"], epochs=22, settings=settings)
    score = isharah.evaluate(run, dataset)
    assert score.bleu4 > 50
    assert (score.wer is not None) == with_glosses
    assert results.cells[-1].text["bleu4"] == pytest.approx(score.bleu4)
    assert "test ROUGE-L" in (tmp_path / "bench/results.md").read_text()
    (prediction,) = json.loads(cli("predict", run, tmp_path / "dataset-source/0.npy", "--json").out)["predictions"]
    assert prediction["text"] == table[0]["text"]
    assert prediction["glosses"] == table[0]["gloss"].split()
    isharah.predict(run, tmp_path / "dataset-source/0.npy", out=tmp_path / "dataset-source/0.llc")
    (again,) = isharah.import_dataset(tmp_path / "dataset-source/0.llc", tmp_path / "again", fps=30).samples.values()
    assert (" ".join(again.gloss), again.text) == (table[0]["gloss"], table[0]["text"])
