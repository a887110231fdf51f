import json
import signal
import subprocess
import sys
import time

import pytest
import torch

import isharah
from isharah import InputError
from isharah.core.records import Poses
from isharah.datasets.dataset import Protocol
from isharah.training import trainer

TINY = {"width": 16, "hand_width": 16, "depth": 2}


def weights(model):
    return model.run.weights_file.read_bytes()


def metrics(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def test_a_short_schedule_has_few_dev_checks_and_ends_with_one(dataset, tmp_path):
    parts = dataset.protocol(None)
    few = Protocol("clips", train=parts.train[:15], dev=parts.dev[:2])
    isharah.train(dataset, tmp_path / "run", protocol=few, epochs=2, settings={"batch_clips": 1, "splice": 0})
    assert [line["step"] for line in metrics(tmp_path / "run") if "dev_wer" in line] == [10, 20, 30]


def test_learns_a_new_signer_and_keeps_the_best_dev_weights(model, dataset):
    assert isharah.evaluate(model, dataset).wer < 10
    best = min(line["dev_wer"] for line in metrics(model.run.path) if "dev_wer" in line)
    assert isharah.evaluate(model, dataset, split="dev").wer == best
    assert sorted(path.name for path in model.run.path.iterdir()) == [
        "README.md",
        "looks.safetensors",
        "metrics.jsonl",
        "model.safetensors",
        "run.json",
        "seen.json",
    ]


@pytest.mark.skipif(torch.cuda.is_available(), reason="only a CPU repeats exactly")
def test_a_run_repeats_exactly_whether_interrupted_killed_or_left_alone(model, dataset, tmp_path, monkeypatch):
    # Fine-tuning reads clips correctly from the start, so the cuts for splicing are part of what must be restored.
    def train(name, seed=0):
        return isharah.train(dataset, tmp_path / name, epochs=3, seed=seed, init=model.run.path)

    whole, real_step = train("whole"), trainer.Trainer.step
    total = metrics(tmp_path / "whole")[-1]["step"]
    events = {total // 2: "interrupt", total * 3 // 4: "crash"}

    def step(self, batch):
        event = events.pop(self.state.step, None)
        if event == "crash":
            assert self.batches.splicer.ends.any()
            raise MemoryError
        if event:
            signal.raise_signal(signal.SIGINT)
        return real_step(self, batch)

    monkeypatch.setattr(trainer.Trainer, "step", step)
    for stopped_by in (KeyboardInterrupt, MemoryError):
        with pytest.raises(stopped_by):
            train("resumed")
    assert weights(train("resumed")) == weights(whole) != weights(train("other", seed=1))
    logs = [[(line["step"], line.get("loss")) for line in metrics(tmp_path / name)] for name in ("whole", "resumed")]
    assert logs[0] == logs[1]


def test_a_killed_process_resumes(dataset, tmp_path, cli):
    command = ["train", dataset.path, tmp_path / "run", "--epochs", "8", "--set", "width=16"]
    script = (
        "from isharah.training import trainer; trainer._CHECKPOINT_SECONDS = 0; from isharah.cli import main; main()"
    )
    with subprocess.Popen([sys.executable, "-c", script, *command]) as process:
        while not (tmp_path / "run/checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.02)
        assert "Another process is training" in cli(*command).err
        process.kill()
    done = cli(*command)
    assert (done.status, "Resuming at" in done.err) == (0, True)
    assert "already finished" in cli(*command).err


@pytest.mark.parametrize("written", [False, True])
def test_the_kept_weights_have_the_recorded_score_after_a_kill(dataset, tmp_path, monkeypatch, written):
    """Dev scores differ after resuming, as under `--minutes`, and none beats the one at which the kill came."""
    scores, scored, real_write = iter([50, 10, *[90] * 20]), {}, trainer.write_tensors

    def check_dev(model, *_):
        score = next(scores)
        scored[score] = {name: each.clone() for name, each in model.network.state_dict().items()}
        return score, (1.0, 0.0)

    def write(path, tensors):
        if 10 not in scored or written:
            real_write(path, tensors)
        if 10 in scored:
            monkeypatch.setattr(trainer, "write_tensors", real_write)
            raise MemoryError

    for name, value in (("check_dev", check_dev), ("write_tensors", write), ("_CHECKPOINT_SECONDS", 0)):
        monkeypatch.setattr(trainer, name, value)
    with pytest.raises(MemoryError):
        isharah.train(dataset, tmp_path / "run", epochs=3, settings=TINY)
    model = isharah.train(dataset, tmp_path / "run", epochs=3, settings=TINY)
    assert model.run.info.outcome.endswith(" 10.00.")
    torch.testing.assert_close(model.network.state_dict(), scored[10], check_device=False)


def test_fine_tuning_starts_from_a_run_on_the_hub(model, dataset, tmp_path, monkeypatch, cli):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: {"team/first": model.run.path}[name])
    tuned = cli("train", dataset.path, tmp_path / "run", "--init", "hf:team/first", "--epochs", 1)
    assert tuned.status == 0 and "Starting from earlier weights" in tuned.err


def test_minutes_fit_the_whole_schedule(dataset, tmp_path, monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    clock, real_step, rates = Clock(), trainer.Trainer.step, []

    def step(self, batch):
        clock.now += 20 if len(rates) < 10 else 40  # the machine slows down midway
        loss = real_step(self, batch)
        rates.append(self.learner.learning_rate)
        return loss

    monkeypatch.setattr(trainer, "time", clock)
    monkeypatch.setattr(trainer.Trainer, "step", step)
    isharah.train(dataset, tmp_path / "run", minutes=20, settings=TINY)
    assert 1100 < clock.now <= 1200
    assert max(rates) == 5e-3 > 10 * rates[-1]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, r"seed \(0, not 1\)"),
        ({"epochs": 26}, "epochs"),
        ({"with_dev": True}, "other data"),
        ({"settings": {"width": 32}}, "width"),
    ],
)
def test_resuming_with_other_data_or_settings_is_refused(model, dataset, change, cause):
    before = weights(model)
    with pytest.raises(InputError, match=cause):
        isharah.train(dataset, model.run.path, **{"epochs": 25, "settings": {"width": 64, "depth": 3}, **change})
    assert weights(model) == before


def test_unusable_clips_are_named_and_teach_no_glosses(rows, make_dataset, tmp_path, cli):
    pose = rows[0]["pose"]
    handless = pose.copy()
    handless[:, :42] = 0
    other = rows[30]["pose"]
    faulty = [
        {"id": "short", "gloss": "X X X X", "pose": pose[20:24]},
        {"id": "bare", "gloss": "X"},
        {"id": "handless", "gloss": "X", "pose": handless},
        {"id": "blank", "pose": pose + 1},
        {"id": "copy", "gloss": "X", "pose": other},
    ]
    held = {"id": "held", "split": "test", "gloss": "Y", "pose": other}
    dataset = make_dataset([*rows[:12], *({**row, "split": "train"} for row in faulty), held])
    done = cli(
        "train",
        dataset.path,
        tmp_path / "run",
        "--epochs",
        1,
        "--set",
        "width=16",
        "--set",
        "splice=.5",
        "--tensorboard",
    )
    for line in ("labels: short", "keypoints: bare", "hands: handless", "glosses: blank", "test clips: copy"):
        assert line in done.err
    assert "no dev split" in done.out
    assert not {"X", "Y"} & set(isharah.load_model(tmp_path / "run").vocabulary)
    assert list((tmp_path / "run/tensorboard").glob("events.*"))


def test_fine_tuning_keeps_known_glosses_under_a_new_vocabulary(model, signers, make_dataset, tmp_path):
    labels = [["هو", "جديد"], ["جديد", "سوال", "هو"]]
    dataset = make_dataset(
        [
            {"id": at, "gloss": " ".join(label), "pose": signers.perform(label, "new")}
            for at, label in enumerate(labels)
        ],
        fps=30,
    )
    tuned = isharah.train(dataset, tmp_path / "run", epochs=1, init=model.run.path, settings={"learning_rate": 0})
    assert tuned.vocabulary == ["جديد", "سوال", "هو"]
    assert tuned.predict(signers.perform(["سوال", "هو"], "s0")).glosses == ["سوال", "هو"]
    assert model.run.seen().extents < tuned.run.seen().extents


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--set", "widht=8"], "Did you mean 'width'"),
        (["--set", "width=wide"], "width=wide is not valid"),
        (["--set", "dropout=nan"], "dropout=nan is not valid"),
        (["--set", "width"], "KEY=VALUE"),
        (["--model", "posse"], "Did you mean 'pose'"),
        (["--protocol", "si"], "Unknown protocol 'si'"),
        (["--minutes", "1", "--epochs", "1"], "not both"),
        (["--epochs", "0"], "epochs=0"),
    ],
)
def test_mistakes_leave_no_run(dataset, tmp_path, cli, options, cause):
    done = cli("train", dataset.path, tmp_path / "run", *options)
    assert (done.status, len(done.err.splitlines()), (tmp_path / "run").exists()) == (2, 1, False)
    assert cause in done.err


@pytest.mark.parametrize("name", ["pose-transformer", "cosign"])
def test_the_challenges_models_learn(signers, make_dataset, tmp_path, name):
    """Against a run that meets the same batches and noise, and changes no weight."""
    clips = {gloss: signers.perform([gloss], "s1").repeat(2, 0)[:40] for gloss in ("انا", "B")}
    dataset = make_dataset([{"id": gloss, "gloss": gloss, "pose": pose} for gloss, pose in clips.items()])
    for rate in (0, 1e-5):
        model = isharah.train(dataset, tmp_path / str(rate), model=name, epochs=2, settings={"learning_rate": rate})
    still, learning = (metrics(tmp_path / rate)[-1]["loss"] for rate in ("0", "1e-05"))
    assert learning < 0.9 * still
    (short,) = model.forward.run_once([(None, Poses(clips["B"][10:13]))])  # shorter than their kernels
    assert len(short.log_probs) == {"pose-transformer": 0, "cosign": 2}[name]


def test_training_from_keypoints_loads_no_video_library(dataset, tmp_path):
    script = "import isharah, sys; isharah.train(*sys.argv[1:], epochs=1); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, dataset.path, tmp_path / "run"], capture_output=True, text=True
    )
    assert set(done.stdout.split()) & {"av", "openvino", "cv2", "torch"} == {"torch"}, done.stderr
