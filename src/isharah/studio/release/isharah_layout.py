"""A release again in the layout of Isharah's own download, for code that was written for that."""

import csv
import pickle
import zipfile
from itertools import groupby
from pathlib import Path

import numpy as np

from isharah.core.log import track
from isharah.core.records import Video
from isharah.datasets.dataset import VIDEOS, Dataset
from isharah.media.footage import read_footage

_SIDE = 256  # pixels


def write_isharah_layout(dataset: Dataset, folder: Path) -> None:
    """Label files by task, one pickle of keypoints with zeros for what is missing, and a zip of frames a signer."""
    folder.mkdir()
    for name in dataset.protocols:
        (folder / name.upper()).mkdir()
        for split, ids in dataset.protocol(name).splits.items():
            with (folder / name.upper() / f"{split}.txt").open("w", encoding="utf-8", newline="") as file:
                rows = [(each.id, " ".join(each.gloss), each.text) for each in dataset.pick(ids)]
                csv.writer(file, delimiter="|", lineterminator="\n").writerows([("id", "gloss", "text"), *rows])
    keypoints = {name: {"keypoints": np.nan_to_num(dataset.keypoints.read(name).keypoints)} for name in dataset.samples}
    with (folder / "keypoints.pkl").open("wb") as binary:
        pickle.dump(keypoints, binary, protocol=4)
    filmed = [sample for sample in dataset.samples.values() if sample.video]
    for signer, samples in groupby(track(filmed, len(filmed), "Writing frames"), lambda sample: sample.signer):
        with zipfile.ZipFile(folder / f"{signer}.zip", "w") as archive:
            for sample in samples:
                footage = read_footage(Video(str(dataset.path / VIDEOS / f"{sample.id}.mp4")), _SIDE)
                for number, jpeg in enumerate(footage.frames):
                    archive.writestr(f"{signer}/{sample.id}/frame{number:04}.jpg", jpeg)
