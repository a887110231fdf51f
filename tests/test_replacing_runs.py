"""What `train --force` keeps of the run that it replaces."""

import json
import shutil

import pytest

import isharah
from isharah import InputError
from isharah.training.learner import Learner


@pytest.fixture
def run(model, tmp_path):
    return shutil.copytree(model.run.path, tmp_path / "run")


@pytest.fixture
def train_again(run, rows, make_dataset):
    dataset = make_dataset(rows[:3])
    return lambda **settings: isharah.train(dataset, run, epochs=2, settings={"width": 16, **settings}, force=True)


def files(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_card_that_nobody_edited_is_replaced(run, train_again):
    before = set(files(run))
    train_again()
    assert "| 3 clips" in (run / "README.md").read_text(encoding="utf-8")
    assert set(files(run)) == before


def test_an_edited_card_is_kept_and_the_new_one_goes_beside_it(run, train_again):
    (run / "README.md").write_bytes(edited := (run / "README.md").read_bytes() + b"Licence: CC BY 4.0\n")
    for width in (16, 32):
        parameters = train_again(width=width).network.parameter_count()
        assert (run / "README.md").read_bytes() == edited
        assert f"{parameters:,}" in (run / "README.new.md").read_text(encoding="utf-8")


def test_the_card_of_a_run_that_kept_no_digest_of_it_is_kept(run, train_again):
    info, card = json.loads((run / "run.json").read_bytes()), (run / "README.md").read_bytes()
    info.pop("card", None)
    (run / "run.json").write_text(json.dumps(info))
    train_again()
    assert (run / "README.md").read_bytes() == card


def test_a_request_that_fails_leaves_the_earlier_run(run, train_again, monkeypatch):
    def out_of_memory(*_):
        raise InputError("The device ran out of memory.")

    before = files(run)
    with pytest.raises(InputError, match="widht"):
        train_again(widht=8)
    monkeypatch.setattr(Learner, "learn", out_of_memory)
    with pytest.raises(InputError, match="out of memory"):
        train_again()
    assert files(run) == before
