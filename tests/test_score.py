import random
import re
import shutil
import subprocess
import zipfile
from functools import partial

import numpy as np
import pytest

import isharah
from isharah import InputError
from isharah.core.text import decode
from isharah.scoring.cleanup import phoenix
from isharah.scoring.transcripts import read_transcripts
from isharah.scoring.uncertainty import paired_p_value, ratio_interval
from isharah.scoring.wer import align_words, count_errors


@pytest.fixture
def files(tmp_path):
    def write(**contents):
        paths = [tmp_path / name.replace("_", ".") for name in contents]
        for path, content in zip(paths, contents.values(), strict=True):
            path.write_text(content, encoding="utf-8")
        return paths

    return write


def counts(score):
    return score.substitutions, score.deletions, score.insertions, score.words


@pytest.mark.parametrize(
    ("reference", "hypothesis", "errors"),
    [
        ("a b c d e", "d e x y z", 6),
        ("a a b", "a b", 1),
        ("a b", "a a b", 1),
        ("a b", "A B", 0),
        ("a b", "", 2),
        ("ö", "Ö", 1),
    ],
)
def test_known_alignments(reference, hypothesis, errors):
    assert count_errors(reference.split(), hypothesis.split()).wrong == errors


@pytest.mark.skipif(not shutil.which("sctk"), reason="needs sclite, from the sctk package")
def test_agrees_with_sclite_on_random_sentences(files):
    rng = random.Random(0)
    pairs = [[rng.choices("abcdeA", k=rng.randint(least, 9)) for least in (1, 0)] for _ in range(3000)]
    texts = ["".join(f"{' '.join(pair[side])} (s_{at})\n" for at, pair in enumerate(pairs)) for side in (0, 1)]
    reference, hypothesis = files(ref_trn=texts[0], hyp_trn=texts[1])
    command = ["sctk", "sclite", "-r", reference, "trn", "-h", hypothesis, "trn", "-i", "rm", "-o", "pra", "stdout"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    theirs = re.findall(r"id: \(s_(\d+)\)\nScores: \(#C #S #D #I\) \d+ (\d+) (\d+) (\d+)", printed)
    assert len(theirs) == len(pairs)
    for at, *expected in theirs:
        said, heard = pairs[int(at)]
        assert count_errors(said, heard)[:3] == tuple(map(int, expected))
        assert [edit.hypothesis for edit in align_words(said, heard) if edit.hypothesis] == heard


@pytest.mark.parametrize(
    ("reference", "hypothesis", "expected", "wer"),
    [
        ("isharah-1000/SI/dev.txt", "scores/isharah-1000-si-dev.csv", (114, 148, 71, 4554), 7.3123),
        ("isharah-1000/US/dev.txt", "scores/isharah-1000-us-dev.zip", (489, 873, 68, 2596), 55.0847),
        ("scores/phoenix-2014t-test.stm", "scores/phoenix-2014t-test.ctm", (458, 242, 127, 4264), 19.3949),
    ],
)
def test_published_scores(data, cli, reference, hypothesis, expected, wer):
    score = cli("score", data / reference, data / hypothesis, "--json").json
    assert tuple(score[key] for key in ("substitutions", "deletions", "insertions", "words")) == expected
    assert score["interval"]["low"] < score["wer"] == pytest.approx(wer, abs=1e-4)


def test_lines_keep_their_blanks(files):
    assert counts(isharah.score(*files(ref_txt="A B\r\n\r\nC\r\n", hyp_txt="A X\nY\n\n"))) == (1, 1, 1, 3)


@pytest.mark.parametrize(
    ("contents", "wer"),
    [
        ({"ref_txt": "NAME, WHAT\nB\n\n\n", "hyp_txt": "NAME, WHAT\nB"}, 0),
        ({"ref_txt": "A\nB\n", "hyp_txt": "\n\n"}, 100),
        ({"ref_trn": "A B (x)\nC (y)\n", "hyp_trn": "C (y)\nA B (x)\n"}, 0),
        ({"ref_csv": "id,gloss\nx,A B\n", "hyp_json": '{"predictions": [{"id": "x", "glosses": ["A"]}]}'}, 50),
    ],
)
def test_other_forms(files, contents, wer):
    assert isharah.score(*files(**contents)).wer == wer


def test_a_report_never_replaces_an_input(files):
    reference, hypothesis = files(ref_txt="A\n", hyp_txt="A\n")
    with pytest.raises(InputError, match="would destroy the input"):
        isharah.score(reference, hypothesis, html=reference, force=True)


def test_video_without_a_report_is_not_ignored_in_silence(files, cli):
    done = cli("score", *files(ref_txt="A\n", hyp_txt="A\n"), "--video")
    assert done.status == 0
    assert "does nothing without --html" in done.err


def test_a_row_of_totals_is_not_scored(files):
    paths = files(ref_csv="id,gloss\na,A B\nb,C\nTotal,2\n", hyp_csv="id,gloss\na,A\nb,C\nTotal,2\n")
    assert counts(isharah.score(*paths)) == (0, 1, 0, 3)


def test_ctm_words_go_to_stm_segments_by_time(files):
    stm = ";; note\nf 1 s 0 2 <o> A B\nf 1 s 2 4 IGNORE_TIME_SEGMENT_IN_SCORING\nf 1 s 4 6 C\ng 1 s 0 9 D\n"
    ctm = "f 1 1.0 0.5 B\nf 1 0.1 0.5 A 0.9\nf 1 2.5 0.5 X\nf 1 3.9 0.5 C\ng 1 0 1 [EMPTY]\n"
    assert counts(isharah.score(*files(ref_stm=stm, hyp_ctm=ctm))) == (0, 1, 0, 4)


@pytest.mark.parametrize(
    ("hypothesis", "cause"),
    [
        ({"hyp_csv": "id,gloss\n1,A\n"}, "lacks 1 id of .*: 2"),
        ({"hyp_csv": "id,gloss\n1,A\n2,B\n3,C\n"}, "has 1 id that .* lacks: 3"),
        ({"hyp_csv": "id,gloss\n1,A\n2,B\n2,C\n"}, "row 4: the id '2' is already in row 3"),
        ({"hyp_csv": "id,output\n1,A\n2,B\n"}, "no 'gloss' column"),
        ({"hyp_csv": "1,A\n2,B\n"}, "no header"),
        ({"hyp_txt": "1|A\n2|B\n"}, "looks like a table"),
        ({"hyp_txt": "1,A\n2,B\n"}, "seem to start with ids"),
        ({"hyp_txt": "2 B\n1 A\n"}, "seem to start with ids"),
        ({"hyp_jsonl": '{"id": 1}\n{"id": 2}\n'}, "not JSON from"),
        ({"hyp_txt": "A\n"}, "line by line"),
        ({"hyp_ctm": "1 1 0 1 A\n"}, r"\[EMPTY\]"),
        ({"hyp_zip": "id,gloss\n"}, "not a readable zip"),
    ],
)
def test_a_mismatch_is_never_a_score(files, hypothesis, cause):
    with pytest.raises(InputError, match=cause):
        isharah.score(*files(ref_csv="id,gloss\n1,A\n2,B\n", **hypothesis))


def test_a_zip_made_on_a_mac(files, tmp_path):
    (reference,) = files(ref_csv="id,gloss\n1,A B\n")
    with zipfile.ZipFile(tmp_path / "dev.zip", "w") as archive:
        archive.writestr("out/dev.csv", "id,gloss\n1,A\n")
        archive.writestr("__MACOSX/out/._dev.csv", "\0")
    assert isharah.score(reference, tmp_path / "dev.zip").wer == 50


def test_phoenix_cleanup_is_asked_for_recorded_and_german_only(files):
    assert phoenix(("__ON__", "loc-NORD", "NORDRAUM", "__PU__", "S0NNE-PLUSPLUS", "RAUM")) == (
        "__ON__",
        "NORD",
        "SONNE",
        "RAUM",
    )
    german = files(ref_txt="NORD REGEN\n", hyp_txt="loc-NORD REGEN REGEN\n")
    cleaned = isharah.score(*german, cleanup="phoenix")
    assert (isharah.score(*german).wer, cleaned.wer) == (100, 0)
    assert "cleanup:phoenix" in cleaned.signature
    with pytest.raises(InputError, match="another language"):
        isharah.score(*files(ref_txt="هو هو\n", hyp_txt="هو\n"), cleanup="phoenix")


def test_interval_matches_a_plain_bootstrap():
    rng = np.random.default_rng(1)
    groups = np.stack([rng.poisson(1, 300), rng.integers(3, 8, 300)], 1).astype(float)
    sums = groups[rng.integers(300, size=(20_000, 300))].sum(1)
    assert ratio_interval(groups) == pytest.approx(np.percentile(100 * sums[:, 0] / sums[:, 1], [2.5, 97.5]), abs=0.2)


def test_p_value_matches_exact_enumeration():
    differences = np.array([3, 1, 1, -1, 2, 0, 4, -2, 1, 1.0])
    signs = 1 - 2 * (np.arange(1024)[:, None] >> np.arange(10) & 1)
    assert paired_p_value(differences) == pytest.approx(
        (np.abs(signs @ differences) >= differences.sum()).mean(), abs=0.015
    )


def test_one_bad_signer_widens_the_interval_over_signers(files):
    clips = [(signer, sentence) for signer in range(6) for sentence in range(50)]
    paths = files(
        ref_csv="id,signer,gloss\n" + "".join(f"{a}-{b},{a},G{b}\n" for a, b in clips),
        hyp_csv="id,gloss\n" + "".join(f"{a}-{b},G{b if a else 'x'}\n" for a, b in clips),
    )
    by_sentence, by_signer = isharah.score(*paths).interval, isharah.score(*paths, resample="signer").interval
    assert (by_sentence.groups, by_sentence.low, by_sentence.high) == (
        50,
        pytest.approx(100 / 6),
        pytest.approx(100 / 6),
    )
    assert (by_signer.resampled, by_signer.groups, by_signer.low, by_signer.high) == ("signer", 6, 0, 50)


def test_compare(files, cli):
    def lines(wrong):
        return "".join(f"G{at} {'X' if at < wrong else 'H'}\n" for at in range(40))

    reference, good, near, bad = files(ref_txt=lines(0), good_txt=lines(2), near_txt=lines(3), bad_txt=lines(22))
    clear = cli("compare", reference, good, bad, "--json").json
    assert clear["p_value"] < 0.001 < clear["interval"]["low"] < clear["difference"] == 25
    assert "could be chance" in cli("compare", reference, good, near).out


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_byte_order_mark(files, tmp_path, encoding):
    (reference,) = files(ref_txt="سوال هو\nهو معلم لغه اشاره\n")
    (tmp_path / "hyp.txt").write_bytes(reference.read_text(encoding="utf-8").encode(encoding))
    assert counts(isharah.score(reference, tmp_path / "hyp.txt")) == (0, 0, 0, 6)


def test_other_bytes_are_not_taken_for_utf_16():
    assert decode("B\n…\n".encode(), "a.txt") == "B\n…\n"
    with pytest.raises(InputError, match="not UTF-8"):
        decode("我 茶 喝\r\n".encode("gbk"), "a.txt")


@pytest.mark.parametrize(("word", "clips"), [("G", 200), ("هو", 200), ("هو", 20)])
def test_ids_shaped_like_isharahs_say_nothing_in_other_tables(files, word, clips):
    def score(separator):
        ids = [f"{at // 50:02}{separator}{at % 50:04}" for at in range(clips)]
        tables = (
            "id,gloss\n" + "".join(f"{name},{word}{at // 20 + (at < wrong)}\n" for at, name in enumerate(ids))
            for wrong in (0, 30)
        )
        return isharah.score(*files(**dict(zip(("ref_csv", "hyp_csv"), tables, strict=True))))

    assert score("_") == score("-")


def test_isharahs_label_files_keep_their_signers_and_sentences(data):
    paths = [*data.glob("isharah-*/*/train.*"), *data.glob("isharah-*/*/dev.*")]
    assert len(paths) == 8
    for path in paths:
        assert all(each.id == f"{each.signer}_{each.sentence}" for each in read_transcripts(path).samples)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "options", "hint"),
    [
        ("ΝΕΡΟ ΘΕΛΩ", "νερο θελω", [], "differ only in case or spelling"),
        ("RED CAR.", "red car.", ["--text"], "--cleanup lower"),
        ("RED CAR", "17 4", [], "It has 17, 4, and the reference RED, CAR"),
        ("RED CAR", "", [], "It is blank"),
        ("RED CAR", "red bus", [], None),
    ],
)
def test_an_output_that_shares_nothing_gets_a_hint(files, cli, reference, hypothesis, options, hint):
    paths = files(ref_txt=f"{reference}\n", hyp_txt=f"{hypothesis}\n")
    for done in (cli("score", *paths, *options), cli("compare", paths[0], *paths, *options)):
        assert done.status == 0
        assert hint in done.err if hint else not done.err


def test_a_report_replaces_nothing_but_a_report(make_dataset, files, tmp_path):
    dataset = make_dataset([{"id": "a", "gloss": "A", "split": "train"}, {"id": "b", "gloss": "B", "split": "test"}])
    output, video = files(hyp_txt="B\n", clip_mp4="signing")
    for target in (dataset.path / "samples.jsonl", *dataset.path.glob("protocols/*.json"), video):
        before = target.read_bytes()
        for command in (partial(isharah.stats, dataset), partial(isharah.score, dataset, output)):
            with pytest.raises(InputError, match="Choose another name"):
                command(html=target, force=True)
        assert target.read_bytes() == before
    isharah.stats(dataset, html=tmp_path / "report")
    isharah.score(dataset, output, html=tmp_path / "report", force=True)
    assert "Error report" in (tmp_path / "report").read_text(encoding="utf-8")
