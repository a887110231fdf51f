"""Accuracy on real signing: CopyCat, each signer left out in turn, and unseen sentences.

Default settings, open decoding and no dev split. Each signer's run is also tested on changed copies
of that signer's clips.
"""

from statistics import mean

import numpy as np
from common import isharah, parser, report, workspace

from isharah import load_dataset, load_model
from isharah.core.records import Poses
from isharah.scoring.wer import count_errors, total

SIGNERS = ["s1", "s2", "s3", "s4", "s5"]
TILT = np.radians(15)


def lose_hands(clip: np.ndarray) -> np.ndarray:
    """Both hands go missing in a fifth of the frames, three at a time."""
    lost = np.random.default_rng(len(clip)).random(len(clip) // 3 + 1).repeat(3)[: len(clip)] < 0.2
    return np.where(lost[:, None, None], np.nan, clip)


CHANGES = {
    "mirrored": lambda clip: clip * (-1, 1),
    "far": lambda clip: clip / 3,
    "tilted": lambda clip: clip @ [[np.cos(TILT), np.sin(TILT)], [-np.sin(TILT), np.cos(TILT)]],
    "half_rate": lambda clip: clip[::2],
    "double_rate": lambda clip: clip.repeat(2, 0),
    "lost_hands": lose_hands,
}


def under_changes(run, dataset, protocol) -> dict[str, float]:
    model, samples, wers = load_model(run), dataset.split("test", protocol), {}
    for name, change in CHANGES.items():
        clips = ((each.id, Poses(change(dataset.keypoints.read(each.id).keypoints).astype("f4"))) for each in samples)
        pairs = zip(samples, model.predict_many(clips), strict=True)
        wers[name] = total(count_errors(sample.gloss, read.glosses) for sample, read in pairs).wer
    return wers


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, default=5)
    arguments.add_argument("--folds", default=",".join([*SIGNERS, "sentences"]))
    options = arguments.parse_args()
    with workspace(options) as work:
        dataset, by_signer = work / "copycat", []
        isharah("import", options.data / "copycat/clips.csv", dataset, "--layout", "hands42", "--fps", 30, "--force")
        for fold in options.folds.split(","):
            kind, held = ("signer", fold) if fold in SIGNERS else ("sentence", ",".join(map(str, range(3, 58, 6))))
            isharah("split", dataset, fold, "--by", kind, "--test", held)
            trained = isharah("train", dataset, work / fold, "--protocol", fold, "--minutes", options.minutes, "--json")
            score = isharah("evaluate", work / fold, dataset, "--protocol", fold, "--json").json
            changed = under_changes(work / fold, load_dataset(dataset), fold) if fold in SIGNERS else {}
            by_signer += [{"wer": score["wer"], **changed}] if changed else []
            report(
                fold,
                wer=score["wer"],
                interval=score["interval"],
                seconds=trained.seconds,
                outcome=trained.json["outcome"],
                **changed,
            )
        if by_signer:
            report("mean over signers", **{key: mean(each[key] for each in by_signer) for key in by_signer[0]})


if __name__ == "__main__":
    main()
