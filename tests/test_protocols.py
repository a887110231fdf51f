from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

import isharah
from isharah import InputError
from isharah.core.records import Sample
from isharah.datasets.protocols import by_sentence


@pytest.fixture
def labels(make_dataset):
    return make_dataset(
        [
            {
                "id": f"{signer}_{sentence}",
                "signer": f"{signer:02}",
                "sentence": f"{sentence:04}",
                "gloss": f"G{sentence % 5} H{sentence % 19 // 5}",
            }
            for signer in range(10)
            for sentence in range(1, 21)
        ]
    )


def values(dataset, protocol, field):
    return {
        split: {getattr(each, field) for each in dataset.pick(ids)}
        for split, ids in dataset.protocol(protocol).splits.items()
    }


def test_naming_only_test_signers_leaves_no_dev(labels, cli):
    assert cli("split", labels.path, "p", "--by", "signer", "--test", "8, 09").status == 0
    assert values(labels, "p", "signer") == {"train": {f"0{at}" for at in range(8)}, "test": {"08", "09"}}


def test_automatic_signers(labels):
    isharah.split(labels, "p", by="signer")
    assert [len(signers) for signers in values(labels, "p", "signer").values()] == [7, 1, 2]


def test_folds_test_each_signer_once(labels):
    folds = isharah.split(labels, "cv", by="signer", folds=3)
    tested = [signer for name in folds for signer in values(labels, name, "signer")["test"]]
    assert (list(folds), sorted(tested)) == (["cv-1", "cv-2", "cv-3"], [f"0{at}" for at in range(10)])
    assert isharah.audit(labels).passed


def test_a_held_out_label_under_another_id_leaves_training(make_dataset):
    glosses = {"1": "A B", "2": "A B", "3": "B A", "4": "A"}
    dataset = make_dataset([{"id": key, "sentence": key, "gloss": gloss} for key, gloss in glosses.items()])
    assert isharah.split(dataset, "p", by="sentence", test=["2-3"])["p"].splits == {"train": ["4"], "test": ["2", "3"]}


@given(
    st.lists(
        st.tuples(st.integers(0, 40), st.lists(st.sampled_from("ABCDEFGH"), min_size=1, max_size=3)),
        min_size=8,
        max_size=40,
    )
)
def test_automatic_sentences_are_apart_and_covered(pairs):
    samples = {str(at): Sample(str(at), tuple(gloss), sentence=str(number)) for at, (number, gloss) in enumerate(pairs)}
    try:
        protocol = by_sentence(list(samples.values()), [], [])
    except InputError as error:  # not `assume`, whose health check fails on a run of such draws
        assert "Every sentence has a gloss that no other has" in str(error)
        return
    splits = [[samples[each] for each in ids] for ids in protocol.splits.values()]
    assert sum(map(len, splits)) == len(samples)
    assert protocol.test
    for first, second in combinations(splits, 2):
        assert not any(a.gloss == b.gloss or a.sentence == b.sentence for a in first for b in second)
    assert {gloss for each in splits[0] for gloss in each.gloss} == {gloss for _, label in pairs for gloss in label}


def test_isharah_500_lies_within_2000(data, tmp_path, cli):
    dataset = isharah.import_dataset(data / "isharah-2000", tmp_path / "out")
    sizes = cli("split", dataset.path, "si-500", "--within", "si", "--up-to", 500, "--json").json["si-500"]
    lines = (data / "isharah-2000/SI/train.csv").read_text(encoding="utf-8").splitlines()[1:]
    assert dataset.protocol("si-500").train == [line[:7] for line in lines if int(line[3:7]) <= 500]
    assert sizes["apart"] == "signers"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["p", "--by", "signer", "--test", "nobody"], "Unknown signer 'nobody'"),
        (["p", "--by", "signer", "--test", "1", "--dev", "01"], "both dev and test"),
        (["p", "--by", "signer", "--test", "0-9"], "no clips to train on"),
        (["../p", "--by", "signer"], "can't name a protocol"),
        (["p"], "--by signer or --by sentence"),
    ],
)
def test_mistakes(labels, cli, options, cause):
    done = cli("split", labels.path, *options)
    assert (done.status, labels.protocols) == (2, [])
    assert cause in done.err


@pytest.mark.parametrize(("by", "shared"), [("signer", "signer"), ("sentence", "sentence id")])
@pytest.mark.parametrize("imported", [False, None])  # None in a dataset of version 0.1.0
def test_a_protocol_that_a_new_import_made_untrue_is_refused(make_dataset, rows, model, tmp_path, by, shared, imported):
    clips = [
        {"id": str(at), "gloss": gloss, "signer": str(at), "sentence": str(at), "pose": row["pose"]}
        for at, (gloss, row) in enumerate(zip(["B", "B B", "B B B"], rows[-3:], strict=True))
    ]
    dataset = make_dataset(clips, fps=30)
    made = isharah.split(dataset, "p", by=by, test=["2"])["p"]
    dataset.add_protocols({"p": replace(made, imported=imported)}, force=True)
    assert isharah.evaluate(model, make_dataset(clips, fps=30, force=True), protocol="p").clips == 1
    clips[0][by] = "2"
    dataset = make_dataset(clips, fps=30, force=True)
    for job in (
        lambda: isharah.train(dataset, tmp_path / "run", protocol="p", epochs=1),
        lambda: isharah.evaluate(model, dataset, protocol="p"),
        lambda: isharah.predict(model, dataset, protocol="p", out=tmp_path / "test.zip"),
    ):
        with pytest.raises(InputError, match=f"'p' now share a {shared}"):
            job()
    assert not (tmp_path / "run").exists()
    assert not (tmp_path / "test.zip").exists()
