"""`pose` against `pose-transformer` at Isharah-2000's shape: 186 frames, 86 points, 1,133 classes.

The clips are synthetic. Both models take the settings that they would choose for Isharah-2000, and
run on the best device there is. Training counts loading and augmentation; one clip counts preparation,
the network and the beam search, through `Model.predict`. The two take turns, and medians are reported.
"""

import time
from statistics import median

import msgspec
import numpy as np
import torch
from common import parser, report, timed, workspace

from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses, Sample
from isharah.datasets.dataset import Dataset
from isharah.datasets.synthetic import SyntheticSigners
from isharah.inference.inputs import subsample
from isharah.models.registry import ISHARAH_2000, PRESETS
from isharah.training.setup import Request, prepare_run
from isharah.training.trainer import Trainer

FRAMES, GLOSSES, CLIPS, ROUNDS = 186, 1_132, 1_132, 5
MODELS = ("pose", "pose-transformer")


def make_dataset(path) -> Dataset:
    vocabulary, rng = [f"G{at}" for at in range(GLOSSES)], np.random.default_rng(0)
    signers = SyntheticSigners(vocabulary)
    labels = [(vocabulary[at % GLOSSES], *rng.choice(vocabulary, 4).tolist()) for at in range(CLIPS)]
    dataset = Dataset.create(
        path, [Sample(str(at), label, signer=str(at % 13)) for at, label in enumerate(labels)], None
    )
    clips = ((each.id, signers.perform(each.gloss, each.signer)) for each in dataset.samples.values())
    dataset.keypoints.add(
        (name, Poses(clip[subsample(len(clip), len(clip) / FRAMES)], ISHARAH86)) for name, clip in clips
    )
    return dataset


def clips_per_second(trainer: Trainer, batches, seconds: float) -> float:
    started, clips = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        trainer.step(step := next(batches))
        clips += sum(len(batch.lengths) for batch in step)
    return clips / (time.perf_counter() - started)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seconds", type=float, default=5, help="of training, for each model in each round")
    arguments.add_argument("--precision", choices=["auto", "fp32"], help="for `pose`, in place of its own choice")
    options = arguments.parse_args()
    with workspace(options) as work:
        dataset = make_dataset(work / "speed")
        samples, trainers = list(dataset.samples.values()), {}
        for name in MODELS:
            settings = msgspec.to_builtins(PRESETS[name].settings(ISHARAH_2000))
            settings |= {"precision": options.precision} if options.precision and name == "pose" else {}
            model, *_ = prepare_run(work / name, Request(name, settings), dataset, dataset.keypoints, samples, [], True)
            trainers[name] = Trainer(model, dataset.keypoints, samples, [])
        batches = {name: trainer.steps() for name, trainer in trainers.items()}
        clips = [dataset.keypoints.read(each.id).keypoints for each in samples[:20]]
        training, one_clip = {name: [] for name in MODELS}, {name: [] for name in MODELS}
        for _ in range(ROUNDS):
            for name, trainer in trainers.items():
                training[name].append(clips_per_second(trainer, batches[name], options.seconds))
                trainer.model.network.eval()
                one_clip[name] += [1000 * timed(lambda: trainer.model.predict(clip)) for clip in clips]  # noqa: B023
        for name, trainer in trainers.items():
            report(
                name,
                device=torch.cuda.get_device_name()
                if trainer.learner.device.type == "cuda"
                else trainer.learner.device.type,
                dtype=str(trainer.learner.dtype),
                parameters=sum(weight.numel() for weight in trainer.model.network.parameters()),
                clips_per_second=median(training[name]),
                one_clip_ms=median(one_clip[name]),
            )
        ours, theirs = MODELS
        report(
            "ratios",
            training=median(training[ours]) / median(training[theirs]),
            one_clip=median(one_clip[theirs]) / median(one_clip[ours]),
        )


if __name__ == "__main__":
    main()
