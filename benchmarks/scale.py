"""Isharah-2000's scale: synthetic signers perform its real labels, in a pickle of the release's form and size.

This shows time and memory only. The score says nothing about real signing. Writing the pickle takes
16 GB of memory, and the work folder needs 12 GB.
"""

import json
import pickle

import numpy as np
from common import isharah, parser, report, workspace

from isharah import import_dataset
from isharah.datasets.synthetic import SyntheticSigners

CLIPS = 30_000


def write_pickle(labels, path) -> None:
    """The signer-independent train and dev clips are performed. The other ids get shifted copies, for bulk."""
    performed = labels.split("train", "si") + labels.split("dev", "si")
    signers = SyntheticSigners((gloss for sample in performed for gloss in sample.gloss), frames_per_sign=32.5)
    clips = {
        each.id: np.nan_to_num(signers.perform(each.gloss, each.signer, each.id)).astype("f8") for each in performed
    }
    others = [each for each in labels.samples if each not in clips]
    others += [f"unlisted_{at}" for at in range(CLIPS - len(labels))]
    clips |= {name: clips[sample.id] * 1.01 for name, sample in zip(others, performed[::2], strict=False)}
    with path.open("wb") as file:
        pickle.dump({name: {"keypoints": clip} for name, clip in clips.items()}, file)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--minutes", type=float, default=30, help="0 stops after the import")
    options = arguments.parse_args()
    source = options.data / "isharah-2000"
    with workspace(options) as work:
        dataset, poses = work / "scale", work / "poses.pkl"
        if not dataset.exists():
            write_pickle(import_dataset(source, work / "labels", force=True), poses)
            imported, size = isharah("import", source, dataset, "--poses", poses), poses.stat().st_size / 1e9
            report(
                "import",
                pickle_gb=size,
                seconds=imported.seconds,
                peak_gb=imported.peak_gb,
                peak_over_file=imported.peak_gb / size,
            )
            poses.unlink()
        if options.minutes:
            trained = isharah("train", dataset, work / "run", "--protocol", "si", "--minutes", options.minutes)
            for line in map(json.loads, (work / "run/metrics.jsonl").read_text().splitlines()):
                if "dev_wer" in line:
                    report("dev check", epoch=line["epoch"], seconds=line["seconds"], wer=line["dev_wer"])
            scored = isharah("evaluate", work / "run", dataset, "--protocol", "si", "--split", "dev", "--json")
            report(
                "train",
                seconds=trained.seconds,
                peak_gb=trained.peak_gb,
                dev_wer=scored.json["wer"],
                evaluate_seconds=scored.seconds,
            )


if __name__ == "__main__":
    main()
