"""Subtitles are read as timed spans, and scored by their words however they are cut."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

import isharah
from isharah import InputError
from isharah.core.records import Span
from isharah.core.text import clean
from isharah.formats.subtitles import format_srt, format_vtt, parse_subtitles, read_subtitles
from isharah.scoring.resegmentation import resegment

CUES = [Span(0.5, 2, "RED CAR"), Span(2.5, 4, "BLUE BUS 7")]
SRT = "1\n00:00:00,500 --> 00:00:02,000\n{\\an8}<i>RED</i>\nCAR\n\n2\n00:00:02,500 --> 00:00:04,000\nBLUE BUS\n7\n"
VTT = (
    "WEBVTT - title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\nfirst\n00:00.500 --> 00:02.000 align:start\n"
    "<v Signer>RED <00:01.000>CAR\n\nNOTE not signed\n\nsecond\n00:02.500 --> 00:04.000\nBLUE&nbsp;BUS 7\n"
)
SBV = "0:00:00.500,0:00:02.000\nRED CAR\n\n0:00:02.500,0:00:04.000\nBLUE BUS 7\n"


@pytest.fixture
def saved(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes((content if isinstance(content, str) else format_srt(content)).encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.srt", SRT), ("a.vtt", VTT), ("a.sbv", SBV), ("a.txt", SRT), ("a.srt", VTT)]
)
def test_numbers_times_notes_and_markup_are_not_words(saved, name, text, newline):
    path = saved(name, "\ufeff\n" * (text != VTT) + text.replace("\n", newline))
    assert read_subtitles(path) == CUES
    score = isharah.score(path, saved("lines.txt", "RED CAR\nBLUE BUS 7\n"))
    assert (score.wer, score.words, score.clips) == (0, 5, 2)


@given(st.lists(st.text("ab<>&;{}\\i-1 \nهو.", min_size=1).filter(str.strip), min_size=1, max_size=4))
def test_what_we_write_reads_back(labels):
    spans = [Span(at, at + 1, label) for at, label in enumerate(labels)]
    for written in (format_srt(spans), format_vtt(spans)):
        assert parse_subtitles(written, "a") == [Span(at, at + 1, clean(label)) for at, label in enumerate(labels)]


def test_files_with_no_word_in_common(saved):
    paths = saved("ref.srt", CUES), saved("hyp.srt", [Span(0.5, 2, "OLD DOG"), Span(2.5, 4, "NEW CAT 8")])
    assert (isharah.score(*paths).wer, isharah.score(*paths, text=True).bleu4) == (100, 0)
    assert isharah.compare(paths[0], *paths).difference == 100


@pytest.mark.parametrize(
    ("cues", "errors"),
    [
        ([Span(0, 4, "RED CAR BLUE BUS 7")], (0, 0, 0)),
        ([Span(0.4, 1, "RED"), Span(1, 3, "CAR BLUE"), Span(3, 5, "BUS 8")], (1, 0, 0)),
        ([CUES[1]], (0, 2, 0)),
        ([Span(0, 0.2, "EARLY"), *CUES, Span(9, 10, "LATE")], (0, 0, 2)),
        ([Span(0.5, 2, "RED"), Span(2.5, 4, "CAR BLUE BUS 7")], (0, 1, 1)),  # no cue spans the gap
    ],
)
def test_cues_that_are_cut_differently(saved, cues, errors):
    score = isharah.score(saved("ref.srt", CUES), saved("hyp.srt", cues))
    assert (score.substitutions, score.deletions, score.insertions, score.clips) == (*errors, 2)


@given(st.lists(st.sampled_from("abc"), min_size=2, max_size=12), st.data())
def test_the_same_words_pair_exactly_under_any_two_cuts(words, data):
    def cut():
        edges = [0, *sorted(data.draw(st.sets(st.integers(1, len(words) - 1)))), len(words)]
        return [Span(start, end, " ".join(words[start:end])) for start, end in pairwise(edges)]

    reference = cut()
    assert resegment(reference, cut(), is_text=False) == [cue.label for cue in reference]


def test_unspaced_text_is_cut_between_characters(saved):
    reference = saved("ref.srt", [Span(0, 1, "我想喝茶。"), Span(1, 2, "你想喝水。")])
    assert isharah.score(reference, saved("hyp.srt", [Span(0, 2, "我想喝茶。你想喝水。")]), text=True).chrf == 100


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.srt", SRT.replace("00:00:04,000", "soon"), "line 6"),
        ("a.srt", SRT.replace("04,000", "01,000"), "cue 2 ends before it starts"),
        ("a.srt", SRT.replace("00:00:", "01:00:"), "may need shifting"),
        ("a.srt", "RED CAR\nBLUE BUS\n", "doesn't start as subtitles do"),
        ("a.ass", "[Events]\nDialogue: 0,0:00:00.50,0:00:02.00,Default,,0,0,0,,RED\n", "times or markup"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>\n</ANNOTATION_DOCUMENT>\n", "times or markup"),
        ("a.llc", "{\n  version: 1 }\n", "times or markup"),
        ("a.xml", '<?xml version="1.0"?>\n<tt/>\n', "times or markup"),
        ("a.txt", "[00:00.500 --> 00:02.000] RED CAR\n[00:02.500 --> 00:04.000] BLUE BUS\n", "times or markup"),
        ("a.txt", "0:01\nRED CAR\n0:03\nBLUE BUS\n", "times or markup"),
    ],
)
def test_what_cannot_be_read_is_never_a_score(saved, name, text, cause):
    with pytest.raises(InputError, match=cause):
        isharah.score(saved("ref.srt", CUES), saved(name, text))


def test_sentences_may_start_with_a_time_of_day(saved):
    path = saved("a.txt", "10:30 is too early\n11:00 is fine\nthanks\n")
    assert isharah.score(path, path).words == 8
