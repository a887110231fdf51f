import csv
import json
import shutil

import numpy as np
import pympi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import isharah
from isharah import InputError
from isharah.core.records import Span
from isharah.formats.timeline import write_timeline

CUTS = {
    "sentence": [
        Span(0.2, 1, "01", {"gloss": "انا B", "text": "أنا.", "flag": "short"}),
        Span(0.8, 2, "02", {"gloss": "C C", "text": "two"}),
        Span(3, 3.6, "03", {"gloss": "D", "text": "three"}),
    ],
    "discarded": [Span(2.2, 2.8, "04", {"gloss": "E", "text": "four"})],
}


@pytest.fixture(scope="module")
def video(tmp_path_factory, encode):
    """Four seconds at 25 frames a second."""
    return encode(tmp_path_factory.mktemp("video") / "day 1.mp4", np.zeros((100, 32, 32, 3), np.uint8))


@pytest.fixture
def load(tmp_path):
    def load(source, **options):
        return list(isharah.import_dataset(source, tmp_path / "dataset", force=True, **options).samples.values())

    return load


def labels(samples):
    return [(each.sentence, " ".join(each.gloss), each.text) for each in samples]


def annotate(path, tiers, links=(), participant=None):
    """An ELAN file by pympi. Annotations are (start, end, value) and links (address, origin), in milliseconds."""
    eaf = pympi.Eaf()
    for name, annotations in tiers.items():
        eaf.add_tier(name, part=participant)
        for annotation in annotations:
            eaf.add_annotation(name, *annotation)
    for address, origin in links:
        eaf.add_linked_file(address, mimetype="video/mp4", time_origin=origin)
    path.parent.mkdir(exist_ok=True)
    eaf.to_file(str(path))
    return path


@pytest.mark.parametrize("name", ["cuts.eaf", "cuts.llc"])
def test_cuts_import_as_spans_on_the_recording(tmp_path, video, load, name):
    beside = tmp_path / video.name
    shutil.copy(video, beside)
    write_timeline(tmp_path / name, CUTS, beside)
    samples = load(tmp_path / name)
    assert labels(samples) == [("01", "انا B", "أنا."), ("02", "C C", "two"), ("03", "D", "three")]
    assert [(each.id, each.attributes, each.video.path, each.video.extent[1:]) for each in samples] == [
        ("cuts_001", {"flag": "short"}, str(beside), (5, 25)),
        ("cuts_002", {}, str(beside), (20, 50)),
        ("cuts_003", {}, str(beside), (75, 90)),
    ]


WORDS = st.lists(st.text("aب<&:'\"$1-", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)


@settings(max_examples=25)
@given(st.lists(st.tuples(WORDS, WORDS, WORDS), min_size=1, max_size=4), st.sampled_from(["a.eaf", "a.llc"]))
def test_labels_survive_writing_and_importing(tmp_path_factory, rows, name):
    folder = tmp_path_factory.mktemp("trip")
    spans = [Span(at, at + 1.5, key, {"gloss": gloss, "text": text}) for at, (key, gloss, text) in enumerate(rows)]
    write_timeline(folder / name, {"sentence": spans}, None)
    assert labels(isharah.import_dataset(folder / name, folder / "dataset").samples.values()) == rows


def test_glosses_follow_ids_corrected_in_losslesscut(tmp_path, load, write_table, caplog):
    path = tmp_path / "a.llc"
    write_timeline(path, CUTS, None)
    project = json.loads(path.read_text("utf-8"))
    first, second, third = project["cutSegments"]
    first["name"], second["name"], third["name"] = "02", "09", "07"
    third["tags"] |= {"gloss": "TYPED", "text": "typed"}
    project["cutSegments"].append({"start": 5, "end": 6, "name": "01"})
    path.write_text(json.dumps(project))
    expected = [("02", "C C", "two"), ("09", "", None), ("07", "TYPED", "typed"), ("01", "انا B", "أنا.")]
    assert labels(load(path)) == expected
    assert "no glosses are known for the sentences 09." in caplog.text
    expected[1] = ("09", "NINE", "nine")
    sentences = write_table(tmp_path, [{"id": "09", "gloss": "NINE", "text": "nine"}, {"id": "07", "gloss": "SEVEN"}])
    assert labels(load(path, sentences=sentences)) == expected


@pytest.mark.parametrize("tiers", [(), "sentence", "sentence/gloss"])
def test_a_discarded_take_restored_in_elan(tmp_path, load, tiers):
    write_timeline(tmp_path / "a.eaf", CUTS, None)
    eaf = pympi.Eaf(str(tmp_path / "a.eaf"))
    eaf.add_annotation("sentence", 2200, 2800, "04")
    eaf.to_file(str(tmp_path / "b.eaf"))
    assert labels(load(tmp_path / "b.eaf", tiers=tiers))[1:] == [
        ("02", "C C", "two"),
        ("04", "E", "four"),
        ("03", "D", "three"),
    ]


def test_predictions_import(tmp_path, load):
    glosses = [Span(0, 1, "A"), Span(1, 2, "A"), Span(3, 4, "B")]
    write_timeline(tmp_path / "a.eaf", {"gloss": glosses}, None)
    assert labels(load(tmp_path / "a.eaf")) == [(None, "A A B", None)]
    write_timeline(tmp_path / "a.eaf", {"text": [Span(0, 2, "a"), Span(3, 4, "b")], "gloss": glosses}, None)
    assert labels(load(tmp_path / "a.eaf")) == [(None, "A A", "a"), (None, "B", "b")]


def test_a_tier_for_each_hand(tmp_path, cli):
    tiers = {
        "R": [(100, 400, "BOTH"), (500, 700, "AGAIN"), (700, 900, "AGAIN"), (1950, 2300, "EARLY"), (5000, 5100, "OUT")],
        "L": [(80, 450, "BOTH "), (500, 900, "AGAIN"), (950, 999, "BOTH"), (2100, 2200, "LEFT"), (2400, 2500, "")],
        "Übersetzung": [(0, 2000, "one"), (2000, 3000, "two")],
    }
    path = annotate(tmp_path / "a.eaf", tiers, participant="s1")
    done = cli("import", path, tmp_path / "out", "--tier", "R", "--tier", "L", "--text-tier", "U\u0308bersetzung")
    assert "'OUT' at 5 s" in done.err
    samples = isharah.load_dataset(tmp_path / "out").samples.values()
    assert labels(samples) == [(None, "BOTH AGAIN AGAIN BOTH", "one"), (None, "EARLY LEFT", "two")]
    assert {each.signer for each in samples} == {"s1"}


@pytest.mark.parametrize(("options", "cause"), [((), "with --tier"), (("--tier", "Rigth"), "Did you mean 'Right'?")])
def test_the_tiers_are_listed(tmp_path, cli, options, cause):
    path = annotate(tmp_path / "a.eaf", {"Right": [(0, 1, "A"), (1, 2, "B")]})
    done = cli("import", path, tmp_path / "out", *options)
    assert done.status == 2 and cause in done.err and "'Right' (2) A | B" in done.err


def test_recordings_are_found_with_their_time_origins(tmp_path, video, load):
    links = [("file:///D:/sound.wav", 0), ("file:///D:/my%20videos/DAY%201.MOV", 1000)]
    path = annotate(tmp_path / "a.eaf", {"gloss": [(200, 600, "A")]}, links)
    assert load(path)[0].video is None
    for media in (video, video.parent):
        found = load(path, media=media)[0].video
        assert (found.path, found.start, found.end) == (str(video), 1.2, 1.6)
    (tmp_path / "bare").mkdir()
    with pytest.raises(InputError, match="bare has no recording"):
        load(path, media=tmp_path / "bare")


def test_a_segment_list_beside_keypoints(tmp_path, caplog):
    np.save(tmp_path / "day.npy", np.arange(1, 85).reshape(42, 2) * np.arange(1, 11)[:, None, None])
    (tmp_path / "day.mp4.csv").write_text("1,3,A B\n7,,C\n")
    options = {"fps": 10, "tiers": "name", "frame_numbers": True}
    dataset = isharah.import_dataset(tmp_path / "day.mp4.csv", tmp_path / "out", **options)
    assert labels(dataset.samples.values()) == [(None, "A B", None), (None, "C", None)]
    assert [dataset.keypoints.read(key).keypoints[:, 0, 0].tolist() for key in dataset.samples] == [[2, 3], [8, 9, 10]]
    with pytest.raises(InputError, match=r"the clip at 7 s.*not within its 1\.00 s"):
        isharah.import_dataset(tmp_path / "day.mp4.csv", tmp_path / "other", fps=10)
    assert "--frame-numbers" in caplog.text


def test_tables_and_segment_lists_are_told_apart(tmp_path, load):
    path = tmp_path / "a.csv"
    path.write_text("0.5,1.5,ID\n2.5,3.5,CARD\n")
    assert [each.sentence for each in load(path)] == ["ID", "CARD"]
    for text in ("start,end,video\n1,2,a.mp4\n", "name,gloss\na,A\n"):
        path.write_text(text)
        with pytest.raises(InputError, match="column 'id'"):
            load(path)
    path.write_text("start,end,id\n1,2,a\n")
    assert [each.id for each in load(path)] == ["a"]
    with pytest.raises(InputError, match="for ELAN and LosslessCut files only"):
        load(path, tiers="gloss")


def test_a_folder(tmp_path, load, caplog):
    folder = tmp_path / "files"
    folder.mkdir()
    annotate(folder / "s1" / "day.eaf", {"R": [(0, 9, "A")], "L": [(9, 19, "B")]})
    annotate(folder / "s2" / "day.EAF", {"L": [(0, 9, "C")]})
    (folder / "._day.eaf").write_bytes(b"\0\5\26\7")
    assert [(each.id, each.gloss) for each in load(folder, tiers=["R", "L"])] == [
        ("s1_day", ("A", "B")),
        ("s2_day", ("C",)),
    ]
    assert "'R' is missing from day.EAF" in caplog.text
    for name in ("x.eaf", "y.llc"):
        (folder / name).write_text("cut short")
    with pytest.raises(InputError, match=r"(?s)2 problems.*x\.eaf.*y\.llc"):
        load(folder, tiers="R")


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_dgs_gives_the_published_sentences(data, load):
    hands = ["Lexem_Gebärde_r_A", "Lexem_Gebärde_l_A"]
    samples = load(data / "dgs/eaf", tiers=hands, text_tier="Deutsche_Übersetzung_A")
    assert (len(samples), sum(len(each.gloss) for each in samples)) == (193, 1342 + 21)
    assert labels(samples[:5]) == [(None, row["gloss"], row["text"]) for row in table(data / "dgs/clips.csv")[:5]]


def test_msl4emergency_finds_each_video_despite_two_wrong_links(data, load):
    root = data / "msl4emergency"
    samples = load(root / "eaf", tiers="Myanmar Sign Text", text_tier="Myanmar Written Text", media=root / "clips")
    rows = {row["id"]: row for row in table(root / "clips.csv")}
    assert {each.id: each.video.path for each in samples} == {key: str(root / rows[key]["video"]) for key in rows}
    differing = [each.id for each in samples if " ".join(each.gloss) != rows[each.id]["gloss"]]
    assert differing == ["idx20-522"]  # whose ELAN file has another last gloss than the table
    assert not any(each.signer for each in samples)


def test_real_format_samples(data, load):
    for tier, misspelt in {"words-timesub": ["Thé"], "words-symsub": []}.items():
        samples = load(data / "formats/elan", tiers=tier)
        assert len(samples) == 399
        assert [each.gloss[0] for each in samples if " ".join(each.gloss) != each.text] == misspelt
    assert [each.sentence for each in load(data / "formats/losslesscut/test3.csv")] == ["A", "B", "C"]
    assert len(load(data / "formats/losslesscut/test1.csv")) == 4


def test_glosses_keep_their_times_from_the_clips_start(tmp_path, load):
    tiers = {
        "text": [(1000, 3000, "One."), (4000, 5000, "Two."), (6000, 7000, "Three.")],
        "right": [(900, 1500, "A"), (2000, 2600, "THANK YOU"), (4250, 5100, "D")],
        "left": [(1600, 1900, "B"), (2100, 2700, "THANK YOU")],
    }
    samples = load(annotate(tmp_path / "a.eaf", tiers), tiers=["right", "left"])
    assert [each.gloss for each in samples] == [("A", "B", "THANK_YOU"), ("D",), ()]
    assert [each.times for each in samples] == [((0, 0.5), (0.6, 0.9), (1, 1.6)), ((0.25, 1),), ()]
    split = load(tmp_path / "a.eaf", tiers=["right", "left"], gloss_separator=" ")
    assert [each.times for each in split] == [(), ((0.25, 1),), ()]


def test_gloss_times_count_from_a_picture_that_starts_late(tmp_path, load, encode):
    encode(tmp_path / "a.mp4", np.zeros((50, 32, 32, 3), np.uint8), times=[0.6 + at / 25 for at in range(50)])
    tiers = {"text": [(200, 1200, "One."), (1400, 2000, "Two.")], "gloss": [(800, 1000, "A"), (1500, 1700, "B")]}
    samples = load(annotate(tmp_path / "a.eaf", tiers))
    assert [(each.video.start, each.times) for each in samples] == [(0, ((0.2, 0.4),)), (0.8, ((0.1, 0.3),))]


def test_glosses_that_are_only_in_order_get_no_times(tmp_path, load):
    eaf = pympi.Eaf()
    eaf.add_linguistic_type("parts", "Symbolic_Subdivision", timealignable=False)
    eaf.add_tier("text")
    eaf.add_tier("gloss", "parts", "text")
    eaf.add_annotation("text", 0, 2000, "One.")
    eaf.add_ref_annotation("gloss", "text", 1000, "A")
    eaf.add_ref_annotation("gloss", "text", 1000, "B", prev=next(iter(eaf.tiers["gloss"][1])))
    eaf.to_file(str(tmp_path / "a.eaf"))
    assert [(each.gloss, each.times) for each in load(tmp_path / "a.eaf")] == [(("A", "B"), ())]
