"""`align` and `predict` adding their tier to copies of people's own ELAN files."""

import shutil
from itertools import pairwise
from urllib.parse import unquote

import numpy as np
import pympi
import pytest
from lxml import etree

import isharah
from isharah import InputError
from isharah.core.records import Prediction, Sign, Span
from isharah.formats.elan_copy import with_tiers
from isharah.formats.losslesscut import read_segments
from isharah.reports.timelines import ClipLocation, timelines_for

OURS = "isharah-gloss"
HELLO = [Span(2, 2.5, "مرحبا <&>")]


def save(path, *links, tiers=None):
    """By pympi. A link is a relative address and a time origin."""
    eaf = pympi.Eaf()
    for address, origin in links:
        eaf.add_linked_file(f"file:///D:/gone/{address.rpartition('/')[2]}", address, "video/mp4", origin)
    for name, annotations in (tiers or {}).items():
        eaf.add_tier(name)
        for annotation in annotations:
            eaf.add_annotation(name, *annotation)
    path.parent.mkdir(parents=True, exist_ok=True)
    eaf.to_file(str(path))
    return path


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def added(path):
    eaf = pympi.Eaf(str(path), suppress_version_warning=True)
    return {name: eaf.get_annotation_data_for_tier(name) for name in eaf.tiers if name.startswith("isharah")}


def write(out, elan, *media):
    """Each recording has one gloss, from 2 to 3 s, which is its folder and name."""
    names = {f"{path.parent.name}/{path.stem}": path for path in media}
    locations = {name: ClipLocation(name, 0, path) for name, path in names.items()}
    predictions = [Prediction([name], name, signs=[Sign(name, 2, 3, 1)]) for name in names]
    timelines_for(out, locations, elan, False, []).write(predictions)
    copies = sorted(out.with_suffix("").rglob("*.eaf")) if elan.is_dir() else [out]
    return {copy.relative_to(out.parent).as_posix(): added(copy) for copy in copies}


def outline(root, folder):
    """Every node, with each relative address as the file that it leads to."""
    for node in root.iter():
        if node.get("NAME") != "lastUsedAnnotationId":
            attributes = {
                key: (folder / unquote(value)).resolve() if key.startswith("RELATIVE_") else value
                for key, value in node.attrib.items()
            }
            yield node.tag, attributes, node.text if node.tag == "ANNOTATION_VALUE" else (node.text or "").strip()


def test_real_files_lose_nothing_and_stay_valid(data, tmp_path):
    schema = etree.XMLSchema(file=str(data / "formats/elan/EAFv3.0.xsd"))
    paths = [*data.glob("dgs/eaf/*.eaf"), *data.glob("msl4emergency/eaf/*.eaf"), *data.glob("formats/elan/*.eaf")]
    assert len(paths) == 35
    for path in paths:
        (copy := tmp_path / path.name).write_bytes(with_tiers(path, {OURS: HELLO}, tmp_path).encode())
        theirs, ours = etree.parse(path).getroot(), etree.parse(copy).getroot()
        schema.assertValid(ours)
        assert added(copy) == {OURS: [(2000, 2500, "مرحبا <&>")]}
        times = [int(time) for time in ours.xpath("//@TIME_VALUE")]
        assert sum(a > b for a, b in pairwise(times)) == sum(
            int(a) > int(b) for a, b in pairwise(theirs.xpath("//@TIME_VALUE"))
        )
        last = max(int(name[1:]) for name in ours.xpath("//@ANNOTATION_ID") if name[1:].isdecimal())
        assert ours.xpath("//PROPERTY[@NAME='lastUsedAnnotationId']/text()") == [str(last)]
        (tier,) = ours.xpath(f"TIER[@TIER_ID='{OURS}']")
        slots = [ours.find(f"*/*[@TIME_SLOT_ID='{tier[0][0].get(f'TIME_SLOT_REF{n}')}']") for n in (1, 2)]
        for node in (tier, *slots, ours.find("*[@LINGUISTIC_TYPE_ID='isharah']")):
            node.getparent().remove(node)
        assert list(outline(ours, tmp_path)) == list(outline(theirs, path.parent))


UNUSUAL = """<?xml version="1.0" encoding="UTF-16"?>
<!-- licence --><ANNOTATION_DOCUMENT AUTHOR="a&#10;b" DATE="2020-01-01T00:00:00" VERSION="3.0">
<HEADER TIME_UNITS="PAL-frames">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///D:/gone/beside%201.mp4" MIME_TYPE="video/mp4"/>
<MEDIA_DESCRIPTOR MEDIA_URL="https://example.org/a.mp4" RELATIVE_MEDIA_URL="file:/../v/a.mp4" MIME_TYPE="video/mp4"/>
<PROPERTY NAME="lastUsedAnnotationId">2</PROPERTY></HEADER>
<TIME_ORDER><!-- note --><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="ts7" TIME_VALUE="99"/>
</TIME_ORDER><TIER TIER_ID="t" LINGUISTIC_TYPE_REF="isharah"><ANNOTATION>
<REF_ANNOTATION ANNOTATION_ID="a5" ANNOTATION_REF="a6"><ANNOTATION_VALUE> x&#13;y </ANNOTATION_VALUE></REF_ANNOTATION>
</ANNOTATION></TIER><LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="isharah" TIME_ALIGNABLE="false"/>
<EXTERNAL_REF EXT_REF_ID="e1" TYPE="ecv" VALUE="signs.ecv"/><EXTERNAL_REF EXT_REF_ID="e2" TYPE="cve_id" VALUE="c1"/>
</ANNOTATION_DOCUMENT>"""


def test_an_unusual_file_keeps_its_comments_units_ids_and_links(tmp_path):
    original = touch(tmp_path / "day #1/a.eaf")
    original.write_text(UNUSUAL, "utf-16")
    touch(tmp_path / "day #1/beside 1.mp4")
    spans = [Span(2, 2.01, "A"), Span(2.01, 3, "B")]
    copy = etree.fromstring(with_tiers(original, {OURS: spans}, tmp_path / "out").encode())
    assert [each.text for each in copy.xpath("//comment()")] == [" licence ", " note "]
    assert (copy.get("AUTHOR"), copy.findtext(".//ANNOTATION_VALUE")) == ("a\nb", " x\ry ")
    assert copy.xpath("//@TIME_VALUE") == ["0", "50", "51", "51", "75", "99"]
    assert copy.xpath("//@ANNOTATION_ID") == ["a5", "a7", "a8"]  # a6 is what their dangling reference means
    assert copy.xpath("//@LINGUISTIC_TYPE_REF") == ["isharah", "isharah-2"]
    assert copy.xpath("//@RELATIVE_MEDIA_URL") == ["../day %231/beside 1.mp4", "../v/a.mp4"]
    assert copy.xpath("//@MEDIA_URL") == ["file:///D:/gone/beside%201.mp4", "https://example.org/a.mp4"]
    assert copy.xpath("//@VALUE") == ["../day %231/signs.ecv", "c1"]


def test_files_find_their_recordings_by_link_or_name(tmp_path, caplog):
    videos = [touch(tmp_path / f"{name}.npy") for name in ("v/a", "v/b", "v/c", "v/Named", "v/lone", "w/a")]
    touch(tmp_path / "v/unread.npy")
    save(tmp_path / "eaf/a.eaf", ("../v/a.npy", 500))
    save(tmp_path / "eaf/b.eaf", ("../v/a.npy", None))  # begun as a copy of a.eaf
    save(tmp_path / "eaf/unread.eaf", ("../v/a.npy", None))  # likewise
    save(tmp_path / "eaf/lone.eaf", ("../v/unread.npy", None))
    save(tmp_path / "eaf/second.eaf", ("./moved/c.mov", None))
    save(tmp_path / "eaf/named.eaf")
    save(tmp_path / "eaf/w/a.eaf", ("../../w/a.npy", None))
    copies = write(tmp_path / "out.eaf", tmp_path / "eaf", *videos)
    assert {name: tiers[OURS] for name, tiers in copies.items()} == {
        "out/a.eaf": [(1500, 2500, "v/a")],
        "out/b.eaf": [(2000, 3000, "v/b")],
        "out/lone.eaf": [(2000, 3000, "v/lone")],
        "out/named.eaf": [(2000, 3000, "v/Named")],
        "out/second.eaf": [(2000, 3000, "v/c")],
        "out/w/a.eaf": [(2000, 3000, "w/a")],
    }
    assert "no ELAN file for" not in caplog.text


def test_a_file_of_another_recording_gets_no_tier(tmp_path, caplog):
    videos = [touch(tmp_path / f"v/{name}.npy") for name in ("a", "b", "unread")]
    save(tmp_path / "eaf/a.eaf", ("../v/unread.npy", None))
    save(tmp_path / "eaf/b.eaf")
    assert list(write(tmp_path / "out.eaf", tmp_path / "eaf", *videos[:2])) == ["out/b.eaf"]
    assert "no ELAN file for 1 recording, left out: a." in caplog.text


def test_each_camera_gets_a_tier_by_its_own_origin_and_no_name_clashes(tmp_path, caplog):
    videos = [touch(tmp_path / f"{name}.npy") for name in ("left", "right")]
    original = save(tmp_path / "talk.eaf", ("./left.npy", 1000), ("./right.npy", 4000))
    first = write(tmp_path / "one.eaf", original, *videos)["one.eaf"]
    assert first == {f"{OURS} (left)": [(1000, 2000, f"{tmp_path.name}/left")], f"{OURS} (right)": []}
    assert "starts 4 s into right" in caplog.text
    second = write(tmp_path / "two.eaf", tmp_path / "one.eaf", *videos)["two.eaf"]
    assert second == first | {f"{name}-2": spans for name, spans in first.items()}


@pytest.mark.parametrize("has_original", [True, False])
def test_overlapping_clips_go_on_separate_tiers(tmp_path, has_original):
    locations = {f"talk_00{at}": ClipLocation("talk", start) for at, start in enumerate((0, 1, 1.98))}
    original = save(tmp_path / "talk.eaf") if has_original else None
    timelines = timelines_for(tmp_path / "out.eaf", locations, original, False, [])
    timelines.write([Prediction(["A"], name, signs=[Sign("A", 0, 2, 1)]) for name in locations])
    eaf, name = pympi.Eaf(str(tmp_path / "out.eaf")), OURS if has_original else "gloss"
    assert eaf.get_annotation_data_for_tier(name) == [(0, 1980, "A"), (1980, 3980, "A")]
    assert eaf.get_annotation_data_for_tier(f"{name} 2") == [(1000, 3000, "A")]


@pytest.mark.parametrize(
    ("elan", "out", "message"),
    [
        ("eaf/a.eaf", "eaf/a.eaf", "would destroy the input"),
        ("eaf", "eaf.eaf", "among the originals"),
        ("eaf", "eaf/copies", "among the originals"),
        ("eaf", "linked", "would destroy the input"),
        ("eaf", "out.csv", "name that with --out"),
        ("eaf", None, "name that with --out"),
        ("none", "out.eaf", "no such file"),
        ("v", "out", "holds no ELAN files"),
        ("v/a.npy", "out.eaf", "not an ELAN file"),
        ("eaf/other", "out", "no ELAN file links or is named like"),
    ],
)
def test_mistakes_are_refused_before_the_model_is_opened(tmp_path, elan, out, message):
    clip, original = touch(tmp_path / "v/a.npy"), save(tmp_path / "eaf/a.eaf")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/a.eaf").symlink_to(save(tmp_path / "eaf/other/z.eaf"))
    before = original.read_bytes()
    with pytest.raises(InputError, match=message):
        isharah.predict(tmp_path / "no-run", clip, elan=tmp_path / elan, out=out and tmp_path / out, force=True)
    assert original.read_bytes() == before


def test_commands_add_their_times_to_the_files_that_were_imported(model, signers, cli, tmp_path):
    source, labels = tmp_path / "source", [["انا", "بيت"], ["B", "هو", "انا"]]
    source.mkdir()
    for name in ("mon", "tue"):
        takes, tiers, start = [signers.perform(each, "s7") for each in labels], {"sentence": [], "gloss": []}, 0
        np.save(source / f"{name}.npy", np.concatenate([takes[name == "tue"][:1].repeat(30, 0), *takes]))
        for label, take in zip(labels, takes, strict=True):
            edges = np.linspace(start, start := start + len(take) * 1000 // 30, len(label) + 1).astype(int).tolist()
            tiers["sentence"].append((edges[0], edges[-1], "s"))
            tiers["gloss"] += [(*span, gloss) for span, gloss in zip(pairwise(edges), label, strict=True)]
        save(source / f"{name}.eaf", (f"./{name}.npy", 1000), tiers=tiers)
    dataset = isharah.import_dataset(source, tmp_path / "dataset", fps=30, layout=model.run.info.layout.name)
    before = {path: path.read_bytes() for path in source.iterdir()}

    assert cli("align", model.run.path, dataset.path, "--elan", source, "--out", tmp_path / "aligned").status == 0
    loose = ("predict", model.run.path, source / "tue.npy", "--elan", source / "tue.eaf")
    assert cli(*loose, "--out", tmp_path / "read.eaf").status == 0
    assert {path: path.read_bytes() for path in source.iterdir()} == before
    for name in ("mon", "tue"):
        ours = added(tmp_path / f"aligned/{name}.eaf")[OURS]
        assert [each[2] for each in ours] == [each[2] for each in tiers["gloss"]]
        assert all(a < (start + end) / 2 < b for (start, end, _), (a, b, _) in zip(ours, tiers["gloss"], strict=True))
    signs = model.predict(source / "tue.npy").signs
    expected = [(round(each.start * 1000) - 1000, round(each.end * 1000) - 1000, each.gloss) for each in signs]
    assert added(tmp_path / "read.eaf")[OURS] == expected != []

    shutil.rmtree(dataset.path)  # the copies' links still work, and their own tier is still the one imported
    again = isharah.import_dataset(tmp_path / "aligned", dataset.path, fps=30, layout=model.run.info.layout.name)
    assert again.samples == dataset.samples and len(again.keypoints) == 4


@pytest.mark.parametrize("suffix", [".eaf", ".llc"])
def test_a_translators_sentence_is_written_too(tmp_path, suffix):
    original = save(tmp_path / "a.eaf", ("./a.npy", 500)) if suffix == ".eaf" else None
    timelines = timelines_for(out := tmp_path / f"out{suffix}", {"a": ClipLocation("a", 1)}, original, False, [])
    timelines.write([Prediction(["A"], "a", "Yes.", [Sign("A", 1, 2, 1)], start=0, end=3)])
    if original:
        assert added(out) == {"isharah-text": [(500, 3500, "Yes.")], OURS: [(1500, 2500, "A")]}
    else:
        assert read_segments(out)[1] == [Span(1, 4, "Yes.", {"gloss": "A", "text": "Yes."})]
