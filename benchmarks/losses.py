"""Trains every preset briefly from one seed, and prints its losses and a digest of its weights and predictions.

A change that shouldn't affect learning must leave the output as it was:

    PYTHONPATH=../before/src python benchmarks/losses.py > before.jsonl
    python benchmarks/losses.py | diff before.jsonl -

The data is synthetic. The paper's translators use t5-small, from the Hugging Face hub.
"""

import json
from pathlib import Path

import av
import numpy as np
import torch
import xxhash
from common import parser, report, workspace
from safetensors.torch import load_file

import isharah
from isharah.datasets.synthetic import SyntheticSigners

TEXTS = {"I GO": "I am going", "GO HOME": "Go home now", "I HOME GO": "I go to my home", "HOME": "At home"}
VIDEO = {"image_size": 32, "pretrained": "none", "least_frames": 8, "epochs": 1}
TRANSLATOR = {**VIDEO, "language_model": "google-t5/t5-small", "longest": 4, "beam": 2, "accumulate": 1}
PRESETS = {
    "pose": {"epochs": 40, "width": 32, "hand_width": 32},
    "pose-transformer": {"epochs": 1, "batch_clips": 8},
    "cosign": {"epochs": 1, "blocks": 1, "batch_clips": 8},
    "pose-to-text": {"epochs": 30, "width": 32, "hand_width": 32},
    "gloss-to-text": {"epochs": 10, "members": 2},
    **dict.fromkeys(("vac", "smkd", "tlp", "slowfastsign"), VIDEO),
    **dict.fromkeys(("sen", "corrnet"), VIDEO | {"image_size": 128}),
    "swin-mstp": {**VIDEO, "swin": "tiny"},
    "mmtlb": {**TRANSLATOR, "epochs": 4, "head_width": 16},
    "gfslt-vlp": {**TRANSLATOR, "epochs": 3, "width": 32, "depth": 1},
}


def make_dataset(folder: Path, column: str, clips: int) -> isharah.Dataset:
    folder.mkdir(exist_ok=True)
    signers, rng = SyntheticSigners(["I", "GO", "HOME"], frames_per_sign=16), np.random.default_rng(0)
    rows = [f"id,signer,split,gloss,text,{column}"]
    for at in range(clips):
        (gloss, text), signer = list(TEXTS.items())[at % 4], f"s{at // 8}"
        if column == "pose":
            np.save(file := folder / f"{at}.npy", signers.perform(gloss.split(), signer, at))
        else:
            with av.open(file := folder / f"{at}.mp4", "w") as container:
                stream = container.add_stream("libx264", 25, {"threads": "1"}, width=48, height=48)
                for pixels in rng.integers(256, size=(14 + at, 48, 48, 3), dtype=np.uint8):
                    container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
                container.mux(stream.encode())
        rows.append(f"{at},{signer},{'dev' if at >= clips * 2 // 3 else 'train'},{gloss},{text},{file.name}")
    (folder / "clips.csv").write_text("\n".join(rows) + "\n")
    return isharah.import_dataset(folder / "clips.csv", folder / "dataset", fps=30, language="en", force=True)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--models", nargs="+", choices=PRESETS, default=list(PRESETS))
    options = arguments.parse_args()
    torch.set_num_threads(1)
    with workspace(options) as work:
        keypoints, video = make_dataset(work / "keypoints", "pose", 24), make_dataset(work / "video", "video", 6)
        for name in options.models:
            dataset, run = video if "image_size" in PRESETS[name] else keypoints, work / name
            model = isharah.train(dataset, run, model=name, settings=PRESETS[name], force=True)
            lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
            weights = b"".join(
                each.numpy().tobytes() for _, each in sorted(load_file(run / "model.safetensors").items())
            )
            read = [(each.glosses, each.text, each.signs) for each in isharah.predict(model, dataset, split="dev")]
            report(
                name,
                losses=[line["loss"] for line in lines if "loss" in line][-3:],
                weights=xxhash.xxh3_64_hexdigest(weights),
                predictions=xxhash.xxh3_64_hexdigest(repr(read).encode()),
            )


if __name__ == "__main__":
    main()
