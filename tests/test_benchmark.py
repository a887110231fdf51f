import csv
import shutil
from pathlib import Path
from statistics import mean

import pytest

import isharah
from isharah import InputError
from isharah.reports.published import published_cells
from isharah.reports.results import Cell, Results, markdown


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


@pytest.fixture
def few(rows):
    return rows[:12] + rows[-4:]  # train and test, with no dev


def quick(dataset, out, **options):
    return isharah.benchmark(dataset, out, **{"models": ["pose"], "epochs": 1, "settings": {"width": 16}, **options})


def tables(out):
    return {path.name: path.read_text(encoding="utf-8") for path in out.glob("results.*")}


def test_a_rerun_scores_the_clips_and_weights_that_are_there_now(make_dataset, few, rows, tmp_path):
    out, run = tmp_path / "out", tmp_path / "out/runs/pose/default/seed-0"
    quick(make_dataset(few), out)
    # What a model that was right about the earlier clips would have left.
    (run / "test.csv").write_text("id,gloss\n" + "".join(f"{row['id']},{row['gloss']}\n" for row in few[-4:]), "utf-8")
    other_clips = [{**row, "pose": other["pose"]} for row, other in zip(few[-4:], rows[-8:], strict=False)]
    for test in (other_clips, rows[-7:-4]):
        dataset = make_dataset(few[:-4] + test, force=True)
        (cell,) = quick(dataset, out).cells
        assert cell.wer == isharah.evaluate(run, dataset).wer > 0


def test_a_finished_table_loses_nothing_unasked(make_dataset, few, tmp_path):
    dataset, out = make_dataset(few), tmp_path / "out"
    quick(dataset, out, seeds=2)
    finished = tables(out)
    for options in ({"seeds": 1}, {"seeds": 2, "models": ["cosign"], "settings": {}}):
        with pytest.raises(InputError, match="would drop: pose on default with 2 seeds"):
            quick(dataset, out, **options)
    assert "can't resume" in quick(dataset, out, seeds=2, epochs=2).failed["pose/default/seed-0"]
    assert tables(out) == finished
    for text in (finished["results.md"], (out / "runs/pose/default/seed-0/README.md").read_text(encoding="utf-8")):
        assert "chose the weights" not in text and "no dev split" in text
    (out / "runs/pose/default/seed-2").mkdir()
    (out / "runs/pose/default/seed-2/notes.txt").touch()
    assert str(tmp_path) in quick(dataset, out, seeds=3).failed["pose/default/seed-2"]
    assert "Failed: pose/default/seed-2" in tables(out)["results.md"]
    assert not any(str(tmp_path) in text for text in tables(out).values())
    assert len(quick(dataset, out, force=True).cells[0].by_seed) == 1
    assert "over 1 seed" in tables(out)["results.md"]


@pytest.mark.parametrize("name", ["results.csv", "results.md"])
def test_a_persons_own_results_are_not_replaced(dataset, tmp_path, name):
    (tmp_path / "runs").mkdir()
    (tmp_path / name).write_text("model,wer\nmine,3\n")
    with pytest.raises(InputError, match=f"{name} already exists"):
        quick(dataset, tmp_path)
    assert tables(tmp_path) == {name: "model,wer\nmine,3\n"}


def test_the_note_says_where_dev_chose_the_weights():
    cells = [Cell("pose", name, "test", 5, by_seed=[5], chosen_on_dev=name == "si") for name in ("si", "us")]
    assert "Dev chose the weights." in markdown(Results(cells[:1], {}))
    assert "last weights were kept for pose on us. Dev chose the others." in markdown(Results(cells, {}))


def test_a_folder_from_an_earlier_version_resumes(tmp_path):
    """Synthetic, and written at commit 9b4126d."""
    for name in ("dataset", "benchmark"):
        shutil.unpack_archive(Path(__file__).parent / f"stored/{name}.zip", tmp_path / name)
    out, settings = tmp_path / "benchmark", {"width": 8, "hand_width": 4, "depth": 1, "attention": 0}
    before, weights = tables(out), (out / "runs/pose/default/seed-0/model.safetensors").read_bytes()
    assert not quick(tmp_path / "dataset", out, epochs=2, settings=settings).failed
    assert tables(out)["results.md"] == before["results.md"]
    assert (out / "runs/pose/default/seed-0/model.safetensors").read_bytes() == weights
