import csv
from statistics import mean

import pytest

import isharah
from isharah import InputError
from isharah.reports.results import Results, markdown
from isharah.workflows.published import published_cells


def test_tables_a_failing_cell_and_resuming(dataset, tmp_path, cli):
    out = tmp_path / "out"
    command = [
        "benchmark",
        dataset.path,
        out,
        "--models",
        "vac,pose",
        "--seeds",
        2,
        "--epochs",
        2,
        "--set",
        "width=16",
        "--json",
    ]
    first = cli(*command)
    assert (first.status, "vac/default/seed-1 failed: There is nothing to train on" in first.err) == (2, True)
    with (out / "results.csv").open() as file:
        dev, test = csv.DictReader(file)
    runs = [out / f"runs/pose/default/seed-{seed}" for seed in range(2)]
    assert float(test["wer"]) == pytest.approx(mean(isharah.evaluate(run, dataset).wer for run in runs))
    assert (dev["split"], test["seeds"], test["source"]) == ("dev", "2", "measured")
    for suffix in ("md", "tex", "html"):
        text = (out / f"results.{suffix}").read_text(encoding="utf-8")
        assert f"{float(test['wer']):.1f} ({float(test['low']):.1f}-" in text
        assert "Failed: vac/default/seed-0" in text
    (runs[1] / "test.csv").unlink()
    again = cli(*command)
    assert (again.out, again.err.count("already finished")) == (first.out, 2)


def test_mistakes_come_before_any_training(dataset, tmp_path):
    for options, cause in (({"settings": {"widht": 8}}, "Unknown setting"), ({"published": True}, "none of them")):
        with pytest.raises(InputError, match=cause):
            isharah.benchmark(dataset, tmp_path / "out", models=["pose"], **options)
    assert not (tmp_path / "out").exists()


def test_published_scores_are_marked(data, tmp_path):
    dataset = isharah.import_dataset(data / "isharah-2000", tmp_path / "dataset")
    isharah.split(dataset, "us-1000", within="us", up_to=1000)
    table = markdown(Results([*published_cells(dataset, "si"), *published_cells(dataset, "us-1000")], {}))
    assert "| slowfastsign (published) | 24.3 | 27.4 | 65.5 | 56.2 |" in table
    assert "not measured here" in table
