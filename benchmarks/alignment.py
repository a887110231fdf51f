"""`align`'s gloss boundaries against people's annotations, beside an even split. Name the corpora to run.

boston104  trained on its train split; both splits are scored
msl        msl4emergency's whole videos, and the same cut to their sentences as `import` cuts ELAN files
dgs        the 105 sentences of one ELAN file, whose keypoints are put back at their times in one recording

No model sees an annotated time. Settings were chosen on boston104's train split, on dgs, and on every
other clip of msl4emergency's table, from the first.
"""

from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
from common import parser, report, workspace

import isharah as api
from isharah.formats.elan import read_elan
from isharah.formats.table import read_table
from isharah.scoring.boundaries import TimedGloss, even_split, score_boundaries


def imported(source: Path, folder: Path, **options):
    return api.load_dataset(folder) if folder.exists() else api.import_dataset(source, folder, **options)


def measure(corpus: str, model, dataset, parts: dict[str, list[str]], truth=None) -> None:
    """Each part whole, and then its glosses that `align` is sure and unsure of."""
    aligned, clips = api.align(model, dataset), {}
    for each in aligned:
        entry, times = dataset.keypoints[each.id], truth[each.id] if truth else dataset.samples[each.id].times
        if times:
            even = even_split(entry.frames / entry.fps, len(times))
            clips[each.id] = [
                (at in aligned.unsure.get(each.id, ()), TimedGloss(annotated, (sign.start, sign.end), share))
                for at, (sign, annotated, share) in enumerate(zip(each.signs, times, even, strict=True))
            ]
    for part, ids in parts.items():
        for kind, wanted in (("", (False, True)), (", sure", (False,)), (", unsure", (True,))):
            own = [[gloss for is_unsure, gloss in clips.get(name, ()) if is_unsure in wanted] for name in ids]
            if score := score_boundaries(own):
                report(f"{corpus} {part}{kind}", **msgspec.to_builtins(score))


def boston104(options, work: Path) -> None:
    source, fps, truth = options.data / "boston104", 30, defaultdict(list)
    dataset = imported(source / "clips.csv", work / "boston104", layout=source / "layout.toml", fps=fps)
    for row in read_table(source / "boundaries.csv").rows.values():
        truth[row["id"]].append((int(row["start_frame"]) / fps, (int(row["end_frame"]) + 1) / fps))
    parts = {split: [each.id for each in dataset.split(split)] for split in ("train", "test")}
    measure("boston104", api.train(dataset, work / "runs/boston104", seed=options.seed), dataset, parts, truth)


def msl(options, work: Path) -> None:
    source, tier = options.data / "msl4emergency", "Myanmar Sign Text"
    dataset = imported(source / "clips.csv", work / "msl")
    ids = list(dataset.samples)
    parts = {"chosen on": ids[::2], "held out": ids[1::2], "all": ids}
    truth = {
        name: [(span.start, span.end) for span in read_elan(source / f"eaf/{name}.eaf").tiers[tier].spans]
        for name in ids
    }
    measure("msl whole", api.train(dataset, work / "runs/msl", seed=options.seed), dataset, parts, truth)

    (tracked := work / "msl-keypoints").mkdir(exist_ok=True)  # which saves tracking the videos again
    for name in ids:
        poses = dataset.keypoints.read(name)
        np.save(tracked / f"{name}.npy", poses.keypoints)
    roles = {"tiers": tier, "text_tier": "Myanmar Written Text"}
    cut = imported(source / "eaf", work / "msl-cut", media=tracked, layout=poses.layout.name, fps=poses.fps, **roles)
    measure("msl cut", api.train(cut, work / "runs/msl-cut", seed=options.seed), cut, parts)


def dgs(options, work: Path) -> None:
    source, fps, tier = options.data / "dgs", 50, "Deutsche_Übersetzung_A"
    file = source / "eaf/1413451-11105600-11163240.eaf"
    sentences = read_elan(file).tiers[tier].spans
    clips = [np.load(source / row["pose"]) for row in read_table(source / "clips.csv").rows.values()]
    recording = np.zeros((round(sentences[-1].end * fps) + 2, *clips[0].shape[1:]), np.float32)
    for sentence, clip in zip(sentences, clips, strict=False):
        recording[round(sentence.start * fps) :][: len(clip)] = clip
    np.save(media := work / f"{file.stem}.npy", recording)
    hands = ["Lexem_Gebärde_r_A", "Lexem_Gebärde_l_A"]
    dataset = imported(file, work / "dgs", media=media, layout="openpose67", fps=fps, tiers=hands, text_tier=tier)
    model = api.train(dataset, work / "runs/dgs", epochs=60, seed=options.seed)
    measure("dgs", model, dataset, {"chosen on": list(dataset.samples)})


def main() -> None:
    corpora = {corpus.__name__: corpus for corpus in (boston104, msl, dgs)}
    arguments = parser(__doc__)
    arguments.add_argument("corpora", nargs="+", choices=list(corpora))
    arguments.add_argument("--seed", type=int, default=0)
    options = arguments.parse_args()
    with workspace(options) as work:
        for name in options.corpora:
            corpora[name](options, work)


if __name__ == "__main__":
    main()
