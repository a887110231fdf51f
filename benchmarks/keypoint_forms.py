"""Whether a run reads the same glosses from each form of keypoint file, and what each missing part costs it.

python benchmarks/keypoint_forms.py RUN DATASET [--split test] [--picture 1920 1080]

DATASET has the layout isharah86, in pixels. The writers here lay files out as the other tools do, without our readers.
"""

import argparse
import json
import logging
import tempfile
from pathlib import Path

import numpy as np

import isharah
from isharah.core.keypoints import Layout, Part
from isharah.core.layouts import COCO133, HANDS42, HOLISTIC, HOLISTIC42, HOLISTIC75, HOLISTIC553, ISHARAH86, OPENPOSE67
from isharah.core.log import log
from isharah.core.records import Poses

KAGGLE_TYPES = {"face": "face", "left_hand": "left_hand", "pose": "body", "right_hand": "right_hand"}


def placed(clip, layout):
    """isharah86's points at their places in `layout`, and NaN at the rest."""
    points = np.full((len(clip), len(layout), 2), np.nan)
    for at, point in enumerate(layout.points):
        if point in ISHARAH86.points:
            points[:, at] = clip[:, ISHARAH86.points.index(point)]
    return points


def with_values(points, *values):
    """With more channels after x and y, and all zeros for a missing point."""
    more = np.broadcast_to(values, (*points.shape[:-1], len(values)))
    return np.where(np.isnan(points[..., :1]), 0, np.concatenate([points, more], -1))


def flat_rows(clip, layout):
    points = with_values(placed(clip, layout), -0.25, 0.9)
    parts = (points[:, layout.indices(part.name), : 4 if part.name == "body" else 3] for part in layout.parts)
    return np.concatenate([part.reshape(len(clip), -1) for part in parts], 1)


def kaggle_points(clip):
    """Each point's type and index, and [frames, 543, 2], in Kaggle's order."""
    names = [(kind, at) for kind, part in KAGGLE_TYPES.items() for at in range(len(HOLISTIC.indices(part)))]
    return names, placed(clip, HOLISTIC)[:, [at for part in KAGGLE_TYPES.values() for at in HOLISTIC.indices(part)]]


def long_columns(clip, first_frame=17):
    names, points = kaggle_points(clip)
    return {
        "frame": np.repeat(np.arange(len(clip), dtype=np.int16) + first_frame, len(names)),
        "type": [kind for kind, _ in names] * len(clip),
        "landmark_index": np.array([at for _, at in names] * len(clip), np.int16),
        **dict(zip("xyz", (*points.reshape(-1, 2).T, np.zeros(len(clip) * len(names))), strict=True)),
    }


def wide_columns(clips):
    names, points = kaggle_points(np.concatenate(list(clips.values())))
    axes = dict(zip("xyz", (*points.T.astype(np.float32), np.zeros(points.T.shape[1:], np.float32)), strict=True))
    return {
        "frame": np.concatenate([np.arange(len(clip)) for clip in clips.values()]),
        **{f"{axis}_{kind}_{index}": axes[axis][at] for axis in axes for at, (kind, index) in enumerate(names)},
        "sequence_id": [name for name, clip in clips.items() for _ in clip],
    }


def openpose_person(points):
    values = with_values(points, 0.8)
    fields = {"pose": values[:25], "face": values[:0], "hand_left": values[25:46], "hand_right": values[46:]}
    return {"person_id": [-1], **{f"{name}_keypoints_2d": part.ravel().tolist() for name, part in fields.items()}}


def save_parquet(path, columns, **options):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table(columns), path, **options)
    return path


def save_npy(path, array):
    np.save(path, array)
    return path


def save_npz(path, **arrays):
    np.savez_compressed(path, **arrays)
    return path


def save_frames(folder, frames):
    folder.mkdir(parents=True)
    for at, frame in enumerate(frames):
        np.save(folder / f"{at}.npy", frame)
    return folder


def save_openpose(folder, *people):
    """Each person is [frames, 67, 2]. Their order changes from frame to frame."""
    folder.mkdir(parents=True)
    for at, frame in enumerate(zip(*people, strict=True)):
        listed = [openpose_person(each) for each in frame if not np.isnan(each).all()][:: 1 if at % 3 else -1]
        (folder / f"clip_{at:012}_keypoints.json").write_text(json.dumps({"version": 1.3, "people": listed}))
    return folder


def _with_onlooker(clip):
    signer = placed(clip, OPENPOSE67)
    return signer, np.broadcast_to(signer[0] * 0.6 + [2 * np.nanmax(clip), 0], signer.shape)


def _npy(values):
    return lambda stem, clip: save_npy(stem.with_suffix(".npy"), values(clip))


# Each form's layout, and what writes a clip in it.
FORMS = {
    "flat 1662": (HOLISTIC, _npy(lambda clip: flat_rows(clip, HOLISTIC))),
    "flat 258": (HOLISTIC75, _npy(lambda clip: flat_rows(clip, HOLISTIC75))),
    "flat 126": (HOLISTIC42, _npy(lambda clip: flat_rows(clip, HOLISTIC42))),
    "one file a frame": (HOLISTIC, lambda stem, clip: save_frames(stem, flat_rows(clip, HOLISTIC))),
    "543 points": (HOLISTIC, _npy(lambda clip: placed(clip, HOLISTIC))),
    "543 in Kaggle's order": (HOLISTIC, _npy(lambda clip: kaggle_points(clip)[1])),
    "553 points": (HOLISTIC553, _npy(lambda clip: with_values(placed(clip, HOLISTIC553), -0.25))),
    "75 points, 4 channels": (HOLISTIC75, _npy(lambda clip: with_values(placed(clip, HOLISTIC75), -0.25, 0.9))),
    "two hands": (HANDS42, _npy(lambda clip: with_values(clip[:, :42], -0.25).reshape(-1, 2, 21, 3))),
    "COCO-WholeBody": (COCO133, _npy(lambda clip: with_values(placed(clip, COCO133), 0.9))),
    "npz": (ISHARAH86, lambda stem, clip: save_npz(stem.with_suffix(".npz"), landmarks=clip, label="A")),
    "long Parquet": (HOLISTIC, lambda stem, clip: save_parquet(stem.with_suffix(".parquet"), long_columns(clip))),
    "wide Parquet": (HOLISTIC, lambda stem, clip: save_parquet(stem.with_suffix(".parquet"), wide_columns({7: clip}))),
    "OpenPose, two people": (OPENPOSE67, lambda stem, clip: save_openpose(stem, *_with_onlooker(clip))),
}


def same_points(clip, layout):
    """An isharah86 clip with only the points that `layout` has, or just its hands if they have no order there."""
    if layout is HANDS42:
        return clip[:, :42]
    return np.where(np.array([point in layout.points for point in ISHARAH86.points])[:, None], clip, np.nan)


def without(clip, *words):
    """In a layout that lacks the points that have any of these words in their names."""
    kept = [at for at, point in enumerate(ISHARAH86.points) if not any(word in ".".join(point) for word in words)]
    names = [ISHARAH86.points[at] for at in kept]
    parts = (Part(part, tuple(point for own, point in names if own == part)) for part in dict(names))
    return Poses(np.ascontiguousarray(clip[:, kept]), Layout("reduced", tuple(parts)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("dataset")
    parser.add_argument("--split", default="test")
    parser.add_argument("--picture", type=int, nargs=2, default=(1920, 1080))
    parser.add_argument("--losses-only", action="store_true")
    options = parser.parse_args()
    log.setLevel(logging.ERROR)
    model, dataset = isharah.load_model(options.run), isharah.load_dataset(options.dataset)
    samples = dataset.split(options.split, None)
    clips = [dataset.keypoints.read(sample.id).keypoints for sample in samples]

    def glosses(poses):
        return [each.glosses for each in model.predict_recordings((None, each) for each in poses)]

    def right(read):
        return sum(each == list(sample.gloss) for each, sample in zip(read, samples, strict=True))

    print(f"{len(samples)} clips")
    losses = {
        "all points": Poses,
        "fractions of the picture": lambda clip: Poses(clip / np.float32(options.picture)),
        "no head": lambda clip: without(clip, "nose", "eye", "ear", "mouth", "face"),
        "no arms": lambda clip: without(clip, "elbow", "_wrist"),
        "no shoulders": lambda clip: without(clip, "shoulder"),
        "hands alone": lambda clip: without(clip, "body", "face"),
        "hands in no order": lambda clip: Poses(clip[:, :42], HANDS42),
        "no left hand": lambda clip: without(clip, "left_hand"),
        "wrists and fingertips": lambda clip: without(clip, "cmc", "mcp", "pip", "dip", "_ip"),
    }
    for name, reduce in losses.items():
        print(f"{name}: {right(glosses(map(reduce, clips)))} right", flush=True)
    for name, (layout, write) in {} if options.losses_only else FORMS.items():
        with tempfile.TemporaryDirectory() as folder:
            files = [write(Path(folder, f"clip{at}"), clip) for at, clip in enumerate(clips)]
            read = [each.glosses for each in isharah.predict(model, files)]
        expected = glosses(Poses(same_points(clip, layout).astype(np.float32)) for clip in clips)
        print(f"{name}: {sum(a == b for a, b in zip(read, expected, strict=True))} the same, {right(read)} right")


if __name__ == "__main__":
    main()
