"""Labels, flags and protocols reach the dataset, or `import` says why not."""

import json

import pympi
import pytest

import isharah
from isharah import InputError
from isharah.core.records import Span
from isharah.formats.timeline import write_timeline


@pytest.fixture
def load(tmp_path):
    def load(text, name="clips.csv", **options):
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text, encoding="utf-8")
        return isharah.import_dataset(tmp_path / name, tmp_path / "out", force=True, **options)

    return load


def annotate(path, tiers, participant=None):
    eaf = pympi.Eaf()
    for name, annotations in tiers.items():
        eaf.add_tier(name, part=participant)
        for annotation in annotations:
            eaf.add_annotation(name, *annotation)
    eaf.to_file(str(path))
    return path


def glosses(dataset):
    return [list(sample.gloss) for sample in dataset.samples.values()]


@pytest.mark.parametrize("name", ["label", "Labels", "Glosses", "Gloss Sequence", "annotation", "word", "الإشارة"])
def test_glosses_under_another_usual_name(load, name):
    (sample,) = load(f"id,{name},topic\na,RED CAR,x\n").samples.values()
    assert (sample.gloss, sample.attributes) == (("RED", "CAR"), {"topic": "x"})
    assert glosses(load(f"start,end,{name}\n0.5,1.5,RED CAR\n")) == [["RED", "CAR"]]


def test_our_own_names_come_first(load):
    (sample,) = load("id,gloss,label,translation\na,A,7,An a.\n").samples.values()
    assert (sample.gloss, sample.text, sample.attributes) == (("A",), "An a.", {"label": "7"})
    with pytest.raises(InputError, match=r"label, annotation.*--column gloss=NAME"):
        load("id,label,annotation\na,1,A\n")


def test_columns_by_name(tmp_path, cli):
    (path := tmp_path / "a.csv").write_text("Name,id,Sentence\nv1,7,The car.\n")
    assert cli("import", path, tmp_path / "out", "--column", "id=NAME", "--column", "text=sentence").status == 0
    (sample,) = isharah.load_dataset(tmp_path / "out").samples.values()
    assert (sample.id, sample.text, sample.sentence, sample.attributes) == ("v1", "The car.", None, {"id_": "7"})
    for option, cause in {"gloss": "OURS=THEIRS", "glos=id": "Did you mean 'gloss'", "gloss=x": "It has: name"}.items():
        done = cli("import", path, tmp_path / "other", "--column", option)
        assert done.status == 2 and cause in done.err


def test_labels_that_are_not_found_are_never_passed_over(load, caplog, tmp_path):
    with pytest.raises(InputError, match="If one of signs_made holds them, add --column"):
        load("id,split,signs_made\na,train,A\n")
    assert len(load("id,topic\na,home\n")) == 1
    assert "no clip has glosses or text" in caplog.text
    annotate(tmp_path / "a.eaf", {"sentence": [(0, 900, "1")], "RH": [(0, 900, "A")]})
    load(None, "a.eaf")
    assert "'RH' (1) A" in caplog.text
    annotate(tmp_path / "b.eaf", {"sentence": [(0, 900, "1")], "Gloss": [(0, 900, "A")]})
    assert glosses(load(None, "b.eaf")) == [["A"]]


@pytest.mark.parametrize(
    "text",
    [
        "id|folder|signer|annotation\nd-1|d-1/1/*.png|S1|RED CAR\n",
        "name|video|start|end|speaker|orth|translation\nd-1|d-1/1/*.png|-1|-1|S1|RED CAR|rot\n",
    ],
)
def test_one_phoenix_file(load, text):
    assert glosses(load(text, "renamed.csv")) == [["RED", "CAR"]]
    alone = load(text, "labels/dev.corpus.csv")
    alone = alone.samples, alone.protocol(), alone.language
    whole = load(None, "labels")
    assert alone == (whole.samples, whole.protocol(), "de")


@pytest.mark.parametrize("mark", ["/", " / ", ", ", ";", "|", "、", "،"])
def test_glosses_parted_by_a_mark(load, mark):
    labels = [["我", "茶", "喝"], ["你", "茶", "喝"]]
    rows = [f'{at}.5,{at + 1}.5,"{mark.join(label)}"\n' for at, label in enumerate(labels)]
    assert glosses(load("id,topic,gloss\n" + "".join(rows))) == labels
    assert glosses(load("start,end,gloss\n" + "".join(rows))) == labels


def test_a_mark_within_a_gloss_stays(load, caplog):
    assert glosses(load("id,gloss\n1,HE/SHE\n2,A\n3,B\n")) == [["HE/SHE"], ["A"], ["B"]]
    assert not caplog.text
    assert glosses(load("id,gloss\n1,A/B\n2,C/D\n", gloss_separator=" ")) == [["A/B"], ["C/D"]]
    assert glosses(load("id,gloss\n1,THANK YOU/SIR\n")) == [["THANK", "YOU/SIR"]]
    assert '--gloss-separator "/"' in caplog.text
    assert glosses(load(None, gloss_separator="/")) == [["THANK_YOU", "SIR"]]
    assert glosses(load("id,gloss\n1,\"['THANK YOU', 'SIR']\"\n")) == [["THANK_YOU", "SIR"]]


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,gloss\na,0.5,2,A\nb,2.5,4,B\n",
        "source,start,end,gloss\na.mp4,0.5,2,A\nb.MOV,2.5,4,B\n",
        "name,start,end,gloss\na,0,2.5,A\nb,0,1.5,B\n",
        "0.5,2,a.npy\n2.5,4,b.npy\n",
    ],
)
def test_a_table_of_files_is_no_segment_list(load, text):
    with pytest.raises(InputError, match="--column id=NAME"):
        load(text)


@pytest.mark.parametrize(
    "note",
    [
        "Note: s1 is left-handed, check hands,",
        "checked twice,,",
        "---,,",
        "# to do,x,y",
        "ملاحظة: أعسر,,",
        "注：左手,,",
    ],
)
def test_a_row_of_notes_is_no_clip(load, caplog, note):
    assert list(load(f"id,gloss,signer\n1,A B,s1\n{note}\n2,C,s1\n").samples) == ["1", "2"]
    assert "row 3" in caplog.text


def test_ids_with_spaces_are_no_notes(load):
    for ids in (["my first take", "my second take"], ["a", "b", "b (2)"], ["#1", "#2"], ["a", "a second take", "b"]):
        assert list(load("id,gloss\n" + "".join(f"{each},A\n" for each in ids)).samples) == ids
    with pytest.raises(InputError, match=r"row 4: .* looks like a note"):
        load("id,gloss\n1,A\n2,B\nall were checked, twice\n")


def test_an_elan_annotation_is_one_gloss_unless_it_is_a_sentence(tmp_path, load):
    signs = [(0, 900, "CAT"), (1000, 1900, "WALL"), (2000, 2900, 'CL:V"jumps off"')]
    annotate(tmp_path / "a.eaf", {"text": [(0, 3000, "It jumps.")], "gloss": signs})
    assert glosses(load(None, "a.eaf")) == [["CAT", "WALL", 'CL:V"jumps_off"']]
    assert glosses(load(None, "a.eaf", gloss_separator=" ")) == [["CAT", "WALL", 'CL:V"jumps', 'off"']]
    times = [(0, 900), (1000, 1900), (2000, 2900)]
    for name, labels, options, first in (
        ("b.eaf", ["A B", "C", "D"], {"tiers": "gloss", "sentence_tier": "gloss"}, ["A", "B"]),
        ("c.eaf", ["A B", "C D", "E"], {}, ["A", "B"]),
        ("d.eaf", ["THANK YOU", "C", "D"], {}, ["THANK_YOU"]),
    ):
        own = [(*span, label) for span, label in zip(times, labels, strict=True)]
        annotate(tmp_path / name, {"text": [(*span, "x") for span in times], "gloss": own})
        assert glosses(load(None, name, **options))[0] == first


def test_a_blank_sliver_is_left_out(tmp_path, load, caplog):
    text = [(500, 2010, "The car."), (2010, 2013, " "), (3000, 4000, "")]
    annotate(tmp_path / "a.eaf", {"text": text, "gloss": [(500, 1200, "RED"), (1300, 2010, "CAR")]})
    assert glosses(load(None, "a.eaf")) == [["RED", "CAR"], []]
    assert "the annotation at 2.01 s" in caplog.text


def test_two_peoples_glosses_are_not_mixed(tmp_path, load):
    path = annotate(tmp_path / "a.eaf", {"A": [(0, 900, "X")], "B": [(0, 900, "Y")]}, participant="s1")
    path.write_text(path.read_text().replace('PARTICIPANT="s1"', 'PARTICIPANT="s2"', 1))
    with pytest.raises(InputError, match="several people"):
        load(None, "a.eaf", tiers=["A", "B"])


def test_a_releases_table_brings_its_protocols(load):
    dataset = load(
        "id,signer,sentence,gloss,text,video,topic,source_text,source_gloss,si,us\n"
        "01_0001,01,1,A,,,,,X,train,train\n01_0002,01,2,B,,,,,,train,test\n02_0001,02,1,A,,,,,,test,\n"
    )
    assert {name: (dataset.protocol(name).apart, dataset.protocol(name).splits) for name in dataset.protocols} == {
        "si": ("signers", {"train": ["01_0001", "01_0002"], "test": ["02_0001"]}),
        "us": ("sentences", {"train": ["01_0001"], "test": ["01_0002"]}),
    }
    assert dataset.samples["01_0001"].attributes == {"source_gloss": "X"}
    with pytest.raises(InputError, match="row 4: the split 'tset'"):
        load("id,gloss,subset\na,A,train\nb,A,test\nc,A,tset\n")
    assert load("id,gloss,split,official\na,A,train,train\nb,A,test,train\n").protocols == ["default"]


def test_only_isharahs_files_have_signers_in_their_ids(load):
    assert load("id,gloss\n01_0001,A\n").samples["01_0001"].signer is None
    load("id,gloss,camera\n01_0001,A,x\n", "us/train.csv")
    assert load(None, "us").samples["01_0001"].signer is None


@pytest.mark.parametrize("name", ["clips.csv", "takes.csv", "a.llc", "a.eaf"])
def test_a_flag_survives_and_is_counted(tmp_path, cli, name):
    (tmp_path / "clips.csv").write_text("id,sentence,gloss,text,flag\n1,1,A,,a guess\n2,2,B,,\n")
    (tmp_path / "takes.csv").write_text("start,end,sentence,flag\n0.5,1.5,1,a guess\n2.5,3.5,2,\n")
    spans = [Span(0.5, 1.5, "1", {"gloss": "A", "flag": "a guess"}), Span(2.5, 3.5, "2", {"gloss": "B"})]
    for timeline in ("a.llc", "a.eaf"):
        write_timeline(tmp_path / timeline, {"sentence": spans}, None)
    assert "to check: 1 clip." in cli("import", tmp_path / name, tmp_path / "out").out
    samples = isharah.load_dataset(tmp_path / "out").samples.values()
    assert [each.attributes for each in samples] == [{"flag": "a guess"}, {}]


SIGNED = "id,gloss,signer,split\na,A,s1,train\nb,A,s2,train\nc,A,s3,test\n"


@pytest.mark.parametrize("says_who_made_them", [True, False])
def test_force_keeps_the_protocols_of_split_alone(load, says_who_made_them):
    dataset = load(SIGNED)
    isharah.split(dataset, "si", by="signer", test=["s1"])
    for path in [] if says_who_made_them else dataset.path.glob("protocols/*"):
        path.write_text(json.dumps({key: at for key, at in json.loads(path.read_text()).items() if key != "imported"}))
    for name in ("cache/x", "previews/a.preview.mp4", "previews/notes.txt", "protocols/notes.txt"):
        (dataset.path / name).parent.mkdir(exist_ok=True)
        (dataset.path / name).write_text("old")
    dataset = load(SIGNED.replace("split", "split,x").replace(",train", ",,").replace(",test", ",,"))
    assert (dataset.protocols, dataset.protocol().test) == (["si"], ["a"])
    left = sorted(path.relative_to(dataset.path).as_posix() for path in dataset.path.glob("*/*"))
    assert left == ["previews/notes.txt", "protocols/notes.txt", "protocols/si.json"]
    dataset = load(SIGNED.replace("split", "si"))
    assert [dataset.protocol(name).test for name in dataset.protocols] == [["c"], ["a"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [(SIGNED.replace("a,A", "z,A"), "no longer fits"), (SIGNED.replace("s2", "s1"), "now share a signer")],
)
def test_a_kept_protocol_that_no_longer_fits(tmp_path, load, cli, text, cause):
    isharah.split(load(SIGNED), "mine", by="signer", test=["s1"])
    (tmp_path / "clips.csv").write_text(text)
    done = cli("import", tmp_path / "clips.csv", tmp_path / "out", "--force")
    assert done.status == 0 and cause in done.err and "Protocol 'default'" in done.out
    assert cli("audit", tmp_path / "out").status != 0


def test_split_keeps_a_signers_spellings_and_a_repeated_text_together(load):
    assert load("id,signer,split\na,S01,train\nb,s1,test\n").protocol().apart == "clips"
    dataset = load("id,signer,sentence,text\na,S01,1,Hello.\nb,s1,2,Hello.\nc,s2,3,Bye.\n")
    assert isharah.split(dataset, "p", by="signer", test=["s1"])["p"].test == ["a", "b"]
    assert isharah.split(dataset, "q", by="sentence", test=["1"])["q"].splits == {"train": ["c"], "test": ["a"]}
