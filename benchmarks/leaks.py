"""How well near copies of clips are recognised: recall for each kind of change, false alarms, and time.

The clips are real but for `synthetic`. The copies are made here. A false alarm is two distinct clips of one
set that are taken for copies, so on a set with duplicates of its own, those count too and are listed.
`tracked` runs the tracker, and takes about two seconds a video.
"""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import av
import cv2
import numpy as np
from common import parser, report, workspace

import isharah
from isharah.core.layouts import ISHARAH86
from isharah.core.records import Poses, Sample, Video
from isharah.datasets.copies import KnownClips, copies_within, groups_of, sketches_of
from isharah.datasets.dataset import Dataset, is_dataset
from isharah.datasets.synthetic import SyntheticSigners
from isharah.media.video import probe, read_frames

RATES = {"wlasl": 25, "copycat": 30, "include": 25}
PIXEL = {"wlasl": 1 / 500, "copycat": 1 / 500, "include": 1, "synthetic": 1}  # in the set's own units
SETS = (*RATES, "synthetic", "isl-emergency", "phoenix-clips", "tracked")


def resampled(poses: Poses, ratio: float) -> Poses:
    times = np.arange(0, len(poses) - 1, 1 / ratio)
    before, share = times.astype(int), (times % 1)[:, None, None]
    blend = poses.keypoints[before] * (1 - share) + poses.keypoints[before + 1] * share
    return Poses(blend, poses.layout, poses.fps * ratio)


def keypoint_changes(pixel: float, rng: np.random.Generator) -> dict[str, Callable[[Poses], Poses]]:
    def points(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Poses], Poses]:
        return lambda poses: Poses(change(poses.keypoints), poses.layout, poses.fps)

    return {
        "a frame lost": points(lambda k: np.delete(k, len(k) // 2, 0)),
        "a tenth of frames lost": points(lambda k: k[rng.random(len(k)) > 0.1]),
        "a third trimmed": points(lambda k: k[len(k) // 6 : len(k) - len(k) // 6]),
        "rescaled and shifted": points(lambda k: k * (1.7, 0.6) + 40 * pixel),
        "mirrored": lambda poses: Poses(poses.keypoints[:, poses.layout.mirror] * (-1, 1), poses.layout, poses.fps),
        "rounded to a pixel": points(lambda k: (k / pixel).round() * pixel),
        "rounded to five pixels": points(lambda k: (k / pixel / 5).round() * pixel * 5),
        "a pixel of noise": points(lambda k: k + rng.normal(0, pixel, k.shape)),
        "every second frame": points(lambda k: k[::2]),
        "interpolated to 5/6 the rate": lambda poses: resampled(poses, 5 / 6),
        "interpolated to twice the rate": lambda poses: resampled(poses, 2),
        "trimmed, rescaled and rounded": points(lambda k: (k[2:-1] * (1.7, 1.2) / pixel).round()),
    }


VIDEO_CHANGES = {  # the change to the frames, to the rate, and x264's CRF
    "encoded at CRF 23": (lambda frames: frames, 1, 23),
    "encoded at CRF 30": (lambda frames: frames, 1, 30),
    "resized and trimmed": (lambda frames: [cv2.resize(each, (320, 240)) for each in frames[1:]], 1, 23),
    "mirrored": (lambda frames: [each[:, ::-1] for each in frames], 1, 23),
    "twice the rate": (lambda frames: [each for each in frames for _ in range(2)], 2, 23),
}


def of_keypoints(folder: Path, clips: dict[str, Poses]) -> Dataset:
    if not is_dataset(folder):
        Dataset.create(folder, [Sample(name) for name in clips], None).keypoints.add(clips.items())
    return Dataset(folder)


def of_videos(folder: Path, samples: Sequence[Sample], change: str | None) -> Dataset:
    if is_dataset(folder):
        return Dataset(folder)
    if change is None:
        return Dataset.create(folder, list(samples), None)
    edit, ratio, crf = VIDEO_CHANGES[change]
    copies = []
    for sample in samples:
        frames, path = edit([each.pixels for each in read_frames(sample.video)]), Path(f"{folder}-{sample.id}.mp4")
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", round(sample.video.fps * ratio), {"crf": str(crf)})
            stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
            for pixels in frames:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")))
            container.mux(stream.encode())
        copies.append(Sample(sample.id, video=probe(Video(str(path)))))
    return Dataset.create(folder, copies, None)


def synthetic(clips: int) -> dict[str, Poses]:
    """Twenty takes of each sentence by each signer, at two speeds. A third of the sentences are one sign."""
    languages = [SyntheticSigners("ABCDEF", frames_per_sign=pace) for pace in (14, 32)]
    labels = ["A", "BC", "DEF", "B", "FA", "CAB", "E", "DD", "ABF"]
    takes = ((at, languages[at // 180 % 2], labels[at // 20 % 9], str(at // 180)) for at in range(clips))
    return {str(at): Poses(signers.perform(label, who, at), ISHARAH86, 30) for at, signers, label, who in takes}


def measure(name: str, dataset: Dataset, copies: dict[str, Dataset], kind: str) -> None:
    samples = list(dataset.samples.values())
    started = time.process_time()
    found = copies_within(dataset)
    milliseconds = 1000 * (time.process_time() - started) / len(dataset)
    groups = groups_of(found, found)
    near = [ids for ids in groups if len({dataset.extents(each)[0] for each in dataset.pick(ids)}) > 1]
    figures = {"exact_groups": len(groups) - len(near), "near_groups": len(near), "first": near[:5]}
    report(f"{name} against itself", clips=len(dataset), **figures, cpu_ms_a_clip=milliseconds)
    sketches = [sketch for _, sketch in sketches_of(dataset, samples, [kind])]
    recall = {
        change: f"{len(KnownClips((), sketches).copies_among(changed, list(changed.samples.values())))}/{len(changed)}"
        for change, changed in copies.items()
    }
    report(f"{name} copies found", **recall)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    options.add_argument("--copies", type=int, default=100, help="of each kind; a fifth as many for video")
    options.add_argument("--synthetic", type=int, default=1800, help="clips")
    args = options.parse_args()
    with workspace(args) as work:
        for name in args.sets:
            source, folder = "phoenix-clips" if name == "tracked" else name, work / name
            if name == "synthetic":
                dataset = Dataset(folder) if is_dataset(folder) else of_keypoints(folder, synthetic(args.synthetic))
            elif is_dataset(work / source):
                dataset = Dataset(work / source)
            else:
                dataset = isharah.import_dataset(args.data / source / "clips.csv", work / source, fps=RATES.get(name))
            count = args.copies if name in PIXEL else args.copies // (10 if name == "tracked" else 5)
            chosen = list(dataset.samples.values())[:: max(1, len(dataset) // count)][:count]
            if name in PIXEL:
                clips = {each.id: dataset.keypoints.read(each.id) for each in chosen}
                copies = {
                    change: of_keypoints(work / f"{name}-{at}", {key: edit(each) for key, each in clips.items()})
                    for at, (change, edit) in enumerate(keypoint_changes(PIXEL[name], np.random.default_rng(0)).items())
                }
            else:
                changes = ["encoded at CRF 23", "resized and trimmed"] if name == "tracked" else VIDEO_CHANGES
                copies = {change: of_videos(work / f"{name}-{at}", chosen, change) for at, change in enumerate(changes)}
            if name == "tracked":  # by keypoints alone, as when a dataset is given the tracker's files and no video
                dataset = of_videos(folder, chosen, None)
                for each in (dataset, *copies.values()):
                    isharah.extract(each)
            measure(name, dataset, copies, "keypoints" if name in (*PIXEL, "tracked") else "video")


if __name__ == "__main__":
    main()
