import math
from xml.etree import ElementTree

import av
import pympi
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from isharah import InputError
from isharah.core.records import Prediction, Sign, Span
from isharah.core.text import clean
from isharah.formats.elan import read_elan
from isharah.formats.losslesscut import format_project, read_segments
from isharah.formats.timeline import write_timeline
from isharah.reports.timelines import ClipLocation, NewFiles

TEXT = st.text(st.sampled_from("aB1 \n\t<>&\"'\\{}-:/,اهب؟é😀"), max_size=12)
SPANS = st.lists(
    st.builds(
        lambda start, length, label, tags: Span(start / 1000, (start + length) / 1000, label, tags),
        st.integers(0, 10**7),
        st.integers(1, 10**5),
        TEXT,
        st.dictionaries(st.sampled_from(["gloss", "text", "علم", "a/b"]), TEXT),
    ),
    max_size=6,
).map(lambda spans: sorted(spans, key=lambda span: (span.start, span.end)))
TIERS = {
    "text": [Span(0.5, 2.0004, "أين <البيت> & B؟", {"flag": "short\x01"}), Span(3661.25, 3661.25, "two")],
    "gloss": [Span(0.5, 1, "بيت", {"flag": "a"}), Span(1, 2, "اين")],
    "empty": [],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("timelines")


def saved(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def timed(spans):
    return [(span.start, span.end, span.label) for span in spans]


PROJECT = """{
  version: %d,
  mediaFileName: 'day 1.mov',
  cutSegments: [
    {start: 9, name: 'last'},
    {start: 4.5, end: 6, name: 'it\\'s', tags: {take: 2,}, selected: false,},
    {%s end: 2, name: '',},
  ],
}"""


def test_a_missing_end_is_open_in_version_1_and_a_marker_in_version_2(tmp_path, caplog):
    closed = [Span(0, 2, ""), Span(4.5, 6, "it's", {"take": "2"})]
    old, new = saved(tmp_path / "1.llc", PROJECT % (1, "")), saved(tmp_path / "2.llc", PROJECT % (2, "start: 0,"))
    assert read_segments(old) == ("day 1.mov", [*closed, Span(9, math.inf, "last")])
    assert read_segments(new) == ("day 1.mov", closed)
    assert "markers, which have no end: segment 1." in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        '61.5,70,"a, b"\n,2,End\n',
        "\r\n61,5;70;a, b\r\n;;\r\n0;2;End",
        "00:01:01.500\t00:01:10.000\ta, b\n00:00:00.000\t00:00:02.000\tEnd\n",
        'Start,End,Name\n0,2,End\n3,undefined,marker\n4,,marker\n61.5,70,"a, b"\n',
        'start,end,sentence,flag\n0,2,End,\n61.5,70,"a, b",\n',
    ],
)
def test_segment_lists(tmp_path, text, encoding):
    assert read_segments(saved(tmp_path / "a.csv", text, encoding)).spans == [Span(0, 2, "End"), Span(61.5, 70, "a, b")]


def test_tags_open_ends_and_frames_in_lists(tmp_path):
    assert read_segments(saved(tmp_path / "a.csv", "25,,a,,x\n"), 50).spans == [Span(0.5, math.inf, "a", {"tag2": "x"})]
    assert read_segments(saved(tmp_path / "a.csv", "Start,End,Name,gloss\n1,2,a,X")).spans[0].tags == {"gloss": "X"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,2,a\n\n5,4,b\nx,7,c\n", r"row 3: the end \(4 s\).*\n.*row 4: 'x' is not a time"),
        ("a.csv", '1,2,a\n3,4,"b\n5,6,c\n', "row 2: a quote"),
        ("a.csv", "gloss,text\nA,b\n", "not a segment list"),
        ("a.llc", "{version: 3, cutSegments: []}", "version 1 or 2"),
        ("a.llc", "{version: 2,\ncutSegments: [", "line 2"),
        ("a.llc", "{version: 2, cutSegments: [{start: NaN, end: 1, name: ''}]}", "segment 1"),
        ("a.llc", "[" * 5000, "not a LosslessCut project"),
    ],
    ids=range(7),
)
def test_bad_segments(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"(?s){name}.*{message}"):
        read_segments(saved(tmp_path / name, text))


@given(SPANS, st.booleans())
def test_projects_round_trip(folder, spans, open_end):
    spans = spans + [Span(10**5, math.inf, "rest")] * open_end
    assert read_segments(saved(folder / "a.llc", format_project(spans, "يوم.mov"))) == ("يوم.mov", spans)


@given(SPANS, SPANS)
def test_elan_round_trips(folder, first, second):
    write_timeline(folder / "a.eaf", {"جملة": first, "gloss": second}, None)
    tiers = read_elan(folder / "a.eaf").tiers
    assert (tiers["جملة"].spans, tiers["gloss"].spans) == (first, second)


@pytest.mark.parametrize("tiers", [TIERS, {"gloss": []}])
@pytest.mark.parametrize("media", [None, "يوم 1 #[2] 5%.mp4"])
def test_our_elan_files_pass_the_schema(data, tmp_path, tiers, media):
    write_timeline(tmp_path / "a.eaf", tiers, media and tmp_path / media)
    etree.XMLSchema(file=str(data / "formats/elan/EAFv3.0.xsd")).assertValid(etree.parse(tmp_path / "a.eaf"))


def test_pympi_reads_our_elan_files(tmp_path):
    write_timeline(tmp_path / "out" / "a.eaf", TIERS, tmp_path / "day 1.mp4")
    eaf = pympi.Eaf(str(tmp_path / "out" / "a.eaf"))
    assert list(eaf.get_tier_names()) == ["text", "text/flag", "gloss", "gloss/flag", "empty"]
    assert eaf.get_annotation_data_for_tier("text") == [(500, 2000, "أين <البيت> & B؟"), (3661250, 3661251, "two")]
    assert eaf.get_annotation_data_for_tier("gloss/flag") == [(500, 1000, "a", "بيت")]
    assert ("lastUsedAnnotationId", str(max(int(key[1:]) for key in eaf.annotations))) in eaf.properties
    assert [(each["RELATIVE_MEDIA_URL"], each["MIME_TYPE"]) for each in eaf.media_descriptors] == [
        ("./../day 1.mp4", "video/mp4")
    ]


def test_real_elan_files_read_as_in_pympi(data):
    paths = [*data.glob("dgs/eaf/*.eaf"), *data.glob("msl4emergency/eaf/*.eaf"), *data.glob("formats/elan/*.eaf")]
    assert len(paths) == 35
    for path in paths:
        eaf = pympi.Eaf(str(path), suppress_version_warning=True)
        for name, tier in read_elan(path).tiers.items():
            assert len(tier.spans) == sum(map(len, eaf.tiers[name][:2]))
            if not tier.estimated:
                expected = [(a / 1000, b / 1000, text) for a, b, text, *_ in eaf.get_annotation_data_for_tier(name)]
                assert sorted(timed(tier.spans)) == sorted(expected)


def eaf(slots, *tiers, header=""):
    """Slots as 'id=time' or 'id'. An annotation is (id, slot, slot), or (id, '^parent', previous)."""
    root = ElementTree.fromstring(f"<ANNOTATION_DOCUMENT>{header}<TIME_ORDER/></ANNOTATION_DOCUMENT>")
    for slot, _, value in (each.partition("=") for each in slots.split()):
        ElementTree.SubElement(root[-1], "TIME_SLOT", {"TIME_VALUE": value} if value else {}, TIME_SLOT_ID=slot)
    for name, parent, *annotations in tiers:
        tier = ElementTree.SubElement(root, "TIER", {"PARENT_REF": parent} if parent else {}, TIER_ID=name)
        for key, a, b in annotations:
            if a.startswith("^"):
                kind = f'REF_ANNOTATION ANNOTATION_REF="{a[1:]}" PREVIOUS_ANNOTATION="{b}"'
            else:
                kind = f'ALIGNABLE_ANNOTATION TIME_SLOT_REF1="{a}" TIME_SLOT_REF2="{b}"'
            inner = f'<{kind} ANNOTATION_ID="{key}"><ANNOTATION_VALUE>{key}</ANNOTATION_VALUE></{kind.split()[0]}>'
            tier.append(ElementTree.fromstring(f"<ANNOTATION>{inner}</ANNOTATION>"))
    return ElementTree.tostring(root, "unicode")


def test_untimed_annotations_are_spread_over_their_parents(tmp_path, caplog):
    text = eaf(
        "a=0 u x v z=6000 w end=8000",
        ("notes", "signs", ("n", "^s2", ""), ("lost", "^gone", "")),
        ("parts", "words", ("p1", "u", "x"), ("p2", "x", "v")),
        ("signs", "whole", ("s3", "^all", "s2"), ("s1", "^all", ""), ("s2", "^all", "s1")),
        ("words", "whole", ("w3", "v", "z"), ("w1", "a", "u"), ("w2", "u", "v")),
        ("whole", None, ("all", "a", "z"), ("loose", "w", "end"), ("unplaced", "a", "nowhere")),
    )
    assert {name: timed(tier.spans) for name, tier in read_elan(saved(tmp_path / "a.eaf", text)).tiers.items()} == {
        "whole": [(0, 6, "all"), (7, 8, "loose")],
        "words": [(0, 2, "w1"), (2, 4, "w2"), (4, 6, "w3")],
        "parts": [(2, 3, "p1"), (3, 4, "p2")],
        "signs": [(0, 2, "s1"), (2, 4, "s2"), (4, 6, "s3")],
        "notes": [(2, 4, "n")],
    }
    assert "missing: unplaced, lost." in caplog.text


@pytest.mark.parametrize(("units", "end"), [("milliseconds", 0.3), ("PAL-frames", 12), ("NTSC-frames", 10.01)])
def test_time_units(tmp_path, units, end):
    text = eaf("a=0 b=300", ("t", None, ("x", "a", "b")), header=f'<HEADER TIME_UNITS="{units}"/>')
    assert read_elan(saved(tmp_path / "a.eaf", text)).tiers["t"].spans[0].end == pytest.approx(end)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY e "x">]><ANNOTATION_DOCUMENT>&e;</ANNOTATION_DOCUMENT>', "entities"),
        ("<ANNOTATION_DOCUMENT>\n<TIER", "damaged.*line 2"),
        ("<html/>", "root element is html"),
        (eaf("a=soon"), "'soon' of a is not a number"),
        (eaf("", header='<HEADER TIME_UNITS="hours"/>'), "time unit 'hours'"),
        (eaf("", ("t", "u"), ("u", "t")), "PARENT_REF goes round"),
        (eaf("a=0 b=1", ("t", None, ("x", "a", "b"), ("x", "a", "b"))), "'x' occurs twice"),
    ],
    ids=range(7),
)
def test_bad_elan_files(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"a\.eaf.*{message}"):
        read_elan(saved(tmp_path / "a.eaf", text, "utf-16"))


def test_a_huge_elan_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.eaf").open("wb") as file:
        file.truncate(65 * 2**20)
    with pytest.raises(InputError, match="too large"):
        read_elan(tmp_path / "a.eaf")


def played(path):
    """(start, end, text) as FFmpeg shows each cue."""
    with av.open(path) as container:
        stream = container.streams.subtitles[0]
        return [
            (packet.pts, packet.pts + packet.duration, cue.dialogue.decode())
            for packet in container.demux(stream)
            if packet.size
            for cue in packet.decode()
        ]


@pytest.mark.parametrize("suffix", [".srt", ".VTT"])
def test_subtitles_show_text_as_text(tmp_path, suffix):
    labels = ["أين البيت؟", "a <i>b</i> & c", "x\n\n2\n00:00:01,000 --> 00:00:02,000\ny", "R&amp;D", "a\\Nb"]
    spans = [Span(3599.5 + at, 3600.25 + at, label) for at, label in enumerate(labels)]
    write_timeline(tmp_path / f"a{suffix}", {"text": [Span(0, 1, " "), *spans[::-1]], "gloss": TIERS["gloss"]}, None)
    assert [(start, end, clean(text)) for start, end, text in played(tmp_path / f"a{suffix}")] == [
        (span.start * 1000, span.end * 1000, clean(span.label)) for span in spans
    ]


def test_subrip_marks_right_to_left_lines_that_need_it(tmp_path):
    write_timeline(tmp_path / "a.srt", {"text": [Span(0, 1, "انا هنا\nانا هنا.\nI am هنا.")]}, None)
    assert (tmp_path / "a.srt").read_text("utf-8").splitlines()[2:5] == ["انا هنا", "\u202bانا هنا.\u202c", "I am هنا."]


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.llc, \.eaf, \.srt, \.vtt"):
        write_timeline(tmp_path / "a.txt", TIERS, None)


def test_long_ids_each_get_a_file_and_those_that_fit_keep_their_names(tmp_path):
    ids = ["س" * 60 + "1", "س" * 60 + "2", "a" * 226]
    files = NewFiles(tmp_path / "times.srt", {name: ClipLocation(name) for name in ids}, False, ())
    files.write([Prediction(["A"], name, signs=[Sign("A", 0, 1, 1)]) for name in ids])
    written = [file.stem for file in (tmp_path / "times").iterdir()]
    assert len(written) == 3 and ids[2] in written
