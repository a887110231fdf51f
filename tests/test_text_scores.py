"""BLEU, ROUGE-L and chrF, against published vectors and sacrebleu's own interface."""

import random

import pytest
import sacrebleu

import isharah
from isharah.scoring.sacrebleu_counts import SacreBleu

REFERENCES, HYPOTHESES = ["a b c d e f", "g h i j", "k l m n o"], ["a b c d", "g h x j y", "k l m n o"]


@pytest.fixture
def lines(tmp_path):
    def write(*sides):
        for at, side in enumerate(sides):
            (tmp_path / f"{at}.txt").write_text("\n".join(side) + "\n", encoding="utf-8")
        return [tmp_path / f"{at}.txt" for at in range(len(sides))]

    return write


def test_the_releases_own_figures(lines, cli):
    score = cli("score", *lines(REFERENCES, HYPOTHESES), "--text", "--json").json
    figures = [score[key] for key in ("bleu1", "bleu2", "bleu3", "bleu4", "rouge_l")]
    assert figures == pytest.approx([79.805, 73.511, 68.002, 64.740, 81.748], abs=1e-3)
    theirs = isharah.score(*lines(REFERENCES, HYPOTHESES), text=True, rouge="mmtlb")
    assert theirs.rouge_l == pytest.approx(79.788, abs=1e-3)
    assert "rouge-l:mmtlb" in theirs.signature
    short = [isharah.score(*lines(["a b c d"], ["a b"]), text=True, rouge=form).rouge_l for form in ("mmtlb", "1.2")]
    assert short == pytest.approx([55.556, 62.887], abs=1e-3)


def test_a_real_wmt_submission(data):
    score = isharah.score(data / "scores/wmt-slt22-reference.txt", data / "scores/wmt-slt22-system.txt", text=True)
    assert (round(score.bleu4, 2), round(score.chrf, 2)) == (0.57, 17.44)
    assert score.intervals["chrf"].low < score.chrf < score.intervals["chrf"].high


@pytest.mark.parametrize(
    ("words", "joiner", "tokenize"),
    [
        (["der", "Regen", "fällt,", "morgen", "über", "Köln."], " ", "13a"),
        (["هل", "انت", "مدرس؟", "لغه،", "اشاره", "انا"], " ", "intl"),
        (["我", "喜欢", "手语", "。", "今天", "下雨"], "", "zh"),
        (["ฉัน", "ชอบ", "ภาษา", "มือ"], "", "char"),
    ],
)
def test_each_script_gets_its_tokeniser_and_equals_sacrebleu(lines, words, joiner, tokenize):
    rng = random.Random(0)
    said, heard = ([joiner.join(rng.choices(words, k=rng.randint(least, 9))) for _ in range(60)] for least in (1, 0))
    score = isharah.score(*lines(said, heard), text=True)
    assert f"tok:{tokenize}|" in score.signature
    for order in range(1, 5):
        theirs = sacrebleu.BLEU(tokenize=tokenize, max_ngram_order=order).corpus_score(heard, [said])
        assert getattr(score, f"bleu{order}") == pytest.approx(theirs.score)
    assert score.chrf == pytest.approx(sacrebleu.corpus_chrf(heard, [said]).score)
    assert isharah.score(*lines(said, said), text=True).rouge_l == pytest.approx(100)


def test_spelling_counts_unless_a_named_clean_up_says_otherwise(lines):
    files = lines(["أنا أحب المدرسة جدا"], ["انا احب المدرسه جدا"])
    assert isharah.score(*files, text=True).bleu1 == pytest.approx(25)
    cleaned = isharah.score(*files, text=True, cleanup="arabic")
    assert cleaned.bleu4 == pytest.approx(100)
    assert "cleanup:arabic" in cleaned.signature


def test_compare_tells_a_real_gain_from_chance(lines, cli):
    rng = random.Random(1)
    said = [" ".join(rng.choices("abcdefghij", k=8)) for _ in range(80)]

    def noisy(share):
        return [" ".join("x" if rng.random() < share else word for word in text.split()) for text in said]

    reference, poor, as_poor, good = lines(said, noisy(0.3), noisy(0.3), noisy(0.1))
    gain = cli("compare", reference, poor, good, "--text", "--json").json
    assert gain["difference"] == pytest.approx(gain["b"]["bleu4"] - gain["a"]["bleu4"])
    assert gain["interval"]["low"] > 0
    assert max(gain["p_values"].values()) < 0.01
    assert isharah.compare(reference, poor, as_poor, text=True).p_value > 0.05
    assert isharah.compare(reference, poor, poor, text=True).p_value == 1
    assert "chrF" in cli("compare", reference, poor, good, "--text").out


def test_a_recognisers_json_is_not_scored_as_empty_text(tmp_path, write_table):
    (output := tmp_path / "output.json").write_text('{"predictions": [{"id": "1", "glosses": ["A"]}]}')
    with pytest.raises(isharah.InputError, match="holds no text"):
        isharah.score(write_table(tmp_path, [{"id": "1", "text": "a"}]), output, text=True)


def test_tables_are_matched_by_id_and_the_report_keeps_text_as_text(tmp_path, write_table, cli):
    rows = [{"id": "1", "text": "<b>one</b> two"}, {"id": "2", "text": "three four"}]
    reference = write_table(tmp_path, rows, "reference.csv")
    output = write_table(tmp_path, [rows[1], {"id": "1", "text": "<script> two"}], "output.csv")
    assert cli("score", reference, output, "--text", "--tokenize", "none", "--json").json["bleu1"] == pytest.approx(75)
    assert cli("score", reference, output, "--text", "--tokenize", "none", "--html", tmp_path / "r.html").status == 0
    assert "&lt;script&gt;" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "no 'gloss' column" in cli("score", reference, output).err
    assert "no 'text' column" in cli("score", reference, write_table(tmp_path, [{"id": 1, "gloss": "A"}]), "--text").err


@pytest.mark.parametrize("tokenize", ["13a", "intl", "zh", "char", "none"])
def test_summed_counts_give_sacrebleus_public_scores(tokenize):
    rng, words = random.Random(0), ["a", "A", "bus,", "هو؟", "茶。", "1.5"]
    said, heard = ([" ".join(rng.choices(words, k=rng.randint(least, 9))) for _ in range(40)] for least in (1, 0))
    ours = SacreBleu(tokenize)
    counts = [ours.counter(reference)(output) for reference, output in zip(said, heard, strict=True)]
    bleu, chrf = ours.scores([sum(column) for column in zip(*counts, strict=True)])
    public = [sacrebleu.BLEU(tokenize=tokenize, max_ngram_order=n).corpus_score(heard, [said]) for n in range(1, 5)]
    assert bleu == pytest.approx([each.score for each in public])
    assert chrf == pytest.approx(sacrebleu.corpus_chrf(heard, [said]).score)


def test_the_report_counts_what_the_scores_count(lines, tmp_path):
    def report(said, heard, **options):
        isharah.score(*lines([said], [heard]), text=True, html=tmp_path / "report.html", force=True, **options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    cased = report("The bus is late", "the bus is late")
    assert "Errors are in 1 of 1 clip" in cased and 'title="substitution"' in cased
    assert "Glosses" not in cased and "It is 0 because" not in cased
    assert "Errors are in 0 of" in report("The bus is late", "the bus is late", cleanup="lower")
    assert "It is 0 because no output has 4 words" in report("it is late", "it is late")
    assert "Errors: 1 in 4 characters" in report("我想喝茶", "我想喝水")


@pytest.mark.parametrize(
    ("text", "length", "unit"), [("我想喝茶。", 5, "character"), ("ไปมา", 4, "character"), ("I want tea", 3, "word")]
)
def test_statistics_count_text_as_it_is_scored(make_dataset, cli, text, length, unit):
    dataset = make_dataset([{"id": "a", "gloss": "A", "text": text}])
    assert isharah.stats(dataset)["train"].text.mean_length == length
    assert ("Text: mean length in characters" in cli("stats", dataset.path).out) == (unit == "character")
