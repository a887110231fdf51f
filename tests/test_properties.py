"""Seeded random inputs, for what no one file's tests hold."""

import csv
import io
import unicodedata
from functools import cache

import numpy as np
import openpyxl
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import isharah
from isharah.core.records import Prediction
from isharah.formats.predictions import write_predictions
from isharah.formats.table import parse_table
from isharah.scoring.transcripts import read_transcripts
from isharah.scoring.wer import align_words, count_errors

words = st.lists(st.text("aBÖأب我07=-'\",", min_size=1, max_size=3), max_size=3)
labels = st.dictionaries(st.text("01aأé_", min_size=1, max_size=3), st.tuples(words, words), min_size=1, max_size=4)


@given(
    labels.map(lambda rows: [[key, *(" ".join(["x", *each]) for each in row)] for key, row in rows.items()]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "xlsx"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["NFC", "NFD"]),
    st.sampled_from([" ", "\xa0", " \u200f"]),
    st.sampled_from([[], [["My clips", "", ""], ["", "", ""]]]),
    st.sampled_from([str.lower, str.title, str.upper]),
)
def test_the_ways_of_saving_a_table_combine(rows, encoding, delimiter, ending, form, space, title, case):
    header = ["id", "gloss", "text"]
    typed = [[unicodedata.normalize(form, cell).replace(" ", space) for cell in row] for row in rows]
    lines = [*title, list(map(case, header)), typed[0], ["", "", ""], *typed[1:]]
    if encoding == "xlsx":
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(content := io.BytesIO())
        table = parse_table(content.getvalue(), "table.xlsx")
    else:
        csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator=ending).writerows(lines)
        table = parse_table(text.getvalue().encode(encoding), "table.csv")
    assert list(table.rows.values()) == [dict(zip(header, row, strict=True)) for row in rows]


@given(st.text("ABC", max_size=6), st.text("ABC", max_size=6))
def test_errors_are_those_of_a_cheapest_alignment(reference, hypothesis):
    @cache
    def every(said, heard):
        """The substitutions, deletions and insertions of all alignments."""
        if not (said and heard):
            return {(0, len(said), len(heard))}
        return (
            {(s + (said[0] != heard[0]), d, i) for s, d, i in every(said[1:], heard[1:])}
            | {(s, d + 1, i) for s, d, i in every(said[1:], heard)}
            | {(s, d, i + 1) for s, d, i in every(said, heard[1:])}
        )

    costs = {counts: np.dot(counts, (4, 3, 3)) for counts in every(reference, hypothesis)}
    assert costs[count_errors(reference, hypothesis)[:3]] == min(costs.values())
    kinds = [edit.kind for edit in align_words(reference, hypothesis)]
    assert count_errors(reference, hypothesis)[:3] == tuple(map(kinds.count, ("substitution", "deletion", "insertion")))


@given(labels, st.sampled_from(["test.csv", "test.json", "test.zip"]))
def test_predictions_read_back_as_written(tmp_path_factory, rows, name):
    if name == "test.zip":  # a submission is verbatim, so an apostrophe before a formula would be read past
        rows = {key: (["x", *gloss], ["x", *text]) for key, (gloss, text) in rows.items()}
    path = tmp_path_factory.getbasetemp() / name
    write_predictions(path, [Prediction(gloss, key, " ".join(text)) for key, (gloss, text) in rows.items()], "", None)
    read = {each.id: (list(each.gloss), (each.text or "").split()) for each in read_transcripts(path).samples}
    assert read == rows


@settings(max_examples=20)
@given(
    st.lists(
        arrays("f4", st.tuples(st.integers(1, 4), st.just(42), st.just(2)), elements=st.integers(0, 2)),
        min_size=1,
        max_size=3,
    )
)
def test_keypoints_come_out_of_a_dataset_as_they_went_in(tmp_path_factory, write_table, clips):
    folder = tmp_path_factory.mktemp("clips")
    table = write_table(folder, [{"id": f"0{at}", "pose": clip} for at, clip in enumerate(clips)])
    store = isharah.import_dataset(table, folder / "dataset").keypoints
    for at, clip in enumerate(clips):
        expected = np.where(clip.any(axis=2, keepdims=True), clip, np.nan)
        for hand in expected.reshape(-1, 21, 2):
            if len(set(map(tuple, hand.tolist()))) == 1:
                hand[:] = np.nan
        np.testing.assert_array_equal(store.read(f"0{at}").keypoints, expected)
