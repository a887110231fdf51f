"""Two CPU processes under torchrun."""

import json

import isharah


def test_weights_stay_equal_and_a_stopped_run_resumes_exactly(model, dataset, tmp_path, launch):
    options = ["--epochs", 3, "--init", model.run.path, "--set", "accumulate=2"]
    whole = launch("train", dataset.path, tmp_path / "whole", *options)
    assert (whole.returncode, whole.stdout.count("Kept")) == (0, 1), whole.stderr
    assert "Stopped, and saved" in launch("train", dataset.path, tmp_path / "resumed", *options, stop_at=6).stderr
    assert "Resuming at" in launch("train", dataset.path, tmp_path / "resumed", *options).stderr
    last = {(tmp_path / f"{run}.{rank}").read_bytes() for run in ("whole", "resumed") for rank in (0, 1)}
    assert len(last) == 1
    assert model.run.weights_file.read_bytes() not in last


def test_every_clip_is_scored_once(model, rows, make_dataset, launch):
    odd = make_dataset([{**row, "gloss": f"{row['gloss']} B"} for row in rows[-7:]], fps=30)
    done = launch("evaluate", model.run.path, odd.path, "--json")
    alone = isharah.evaluate(model, odd)
    assert [json.loads(done.stdout)[key] for key in ("clips", "words", "wer")] == [7, alone.words, alone.wer]
