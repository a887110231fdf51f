"""A training step of each video preset, loading included, against the same model run the releases' way.

That way is `plain_baselines.py`: JPEG folders read whole by worker processes, float32 (fp16 on a GPU),
channels first and batches of two. The frames are synthetic. Each side makes a pass over the clips to
warm up and the same pass again to be timed. Memory is the peak on the GPU, or of the process on a CPU.
"""

import gc
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context

import cv2
import numpy as np
import torch
from common import parser, report, workspace
from plain_baselines import PlainRecogniser

from isharah import import_dataset, load_dataset
from isharah.formats.table import format_csv
from isharah.inference.stores import filled_store
from isharah.models.preset import Dimensions
from isharah.models.registry import PRESETS
from isharah.training.setup import Request, prepare_run
from isharah.training.trainer import Trainer

MODELS = "vac,smkd,tlp,sen,corrnet,swin-mstp,slowfastsign"
CLASSES = 1_133
GPU = torch.cuda.is_available()


def make_dataset(work, clips: int, lengths: list[int]):
    rng = np.random.default_rng(0)
    picture = cv2.resize(rng.integers(256, size=(48, 48, 3), dtype=np.uint8), (256, 256), interpolation=cv2.INTER_CUBIC)
    for clip in range(clips):
        (work / "frames" / str(clip)).mkdir(parents=True, exist_ok=True)
        for frame in range(lengths[clip % len(lengths)]):
            cv2.imwrite(str(work / "frames" / str(clip) / f"{frame:04}.jpg"), np.roll(picture, (clip, frame), (0, 1)))
    rows = [(clip, "A B C D E", f"frames/{clip}") for clip in range(clips)]
    (work / "clips.csv").write_text(format_csv([("id", "gloss", "video"), *rows]))
    return import_dataset(work / "clips.csv", work / "dataset", force=True)


def seconds_a_step(steps, skipped: int) -> float:
    """`steps()` makes one pass. Its first few, while the loaders fill, aren't counted."""
    for _ in range(2):
        times = [time.perf_counter(), *(time.perf_counter() for _ in steps())][skipped:]
    return (times[-1] - times[0]) / (len(times) - 1)


def ours(work, name: str, changes: dict, skipped: int) -> float:
    dataset, request = load_dataset(work / "dataset"), Request(name, {"pretrained": "none", **changes})
    samples = list(dataset.samples.values())
    store = filled_store(dataset, samples, request.preset.task, request.settings())
    model, *_ = prepare_run(work / "run", request, dataset, store, samples, [], force=True)
    model.network = PRESETS[name].build(model.settings, Dimensions(range(CLASSES - 1)))
    trainer = Trainer(model, store, samples, [])

    def steps():
        trainer.state.epoch = 0
        return map(trainer.step, islice(trainer.steps(), len(samples) // 2))

    return seconds_a_step(steps, skipped)


class JpegFolders(torch.utils.data.Dataset):
    def __init__(self, work, rescale: float):
        self.rescale = rescale
        self.folders = sorted((work / "frames").iterdir(), key=lambda folder: int(folder.name))

    def __len__(self):
        return len(self.folders)

    def __getitem__(self, index):
        rng = np.random.default_rng(index)
        clip = np.stack(
            [cv2.cvtColor(cv2.imread(str(file)), cv2.COLOR_BGR2RGB) for file in sorted(self.folders[index].iterdir())]
        )
        top, left = rng.integers(33, size=2)
        clip = clip[:, top : top + 224, left : left + 224]
        clip = torch.from_numpy(
            np.ascontiguousarray(clip[:, :, ::-1] if index % 2 else clip).transpose(0, 3, 1, 2)
        ).float()
        count = -(-int(np.clip(len(clip) * (1 + self.rescale * rng.uniform(-1, 1)), 32, 230)) // 4) * 4
        return clip[np.sort(rng.choice(len(clip), count, replace=count > len(clip)))].contiguous() / 127.5 - 1


def releases(work, name: str, changes: dict, skipped: int) -> float:
    device = "cuda" if GPU else "cpu"
    network = PlainRecogniser(PRESETS[name].build(Request(name).settings(), Dimensions(range(CLASSES - 1)))).to(device)
    optimiser, scaler = (
        torch.optim.Adam(network.parameters(), 1e-4, weight_decay=1e-4),
        torch.amp.GradScaler(enabled=GPU),
    )
    loader = torch.utils.data.DataLoader(
        JpegFolders(work, float(changes.get("rescale_time", 0.2))),
        2,
        num_workers=10 * GPU,
        collate_fn=network.pad,
        pin_memory=GPU,
    )
    labels, lengths = torch.arange(1, 11, device=device), torch.tensor([5, 5])

    def steps():
        for video, valid in loader:
            with torch.autocast(device, torch.float16, enabled=GPU):
                loss, _ = network(video.to(device), valid, labels, lengths)
            optimiser.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()
            yield loss.item()

    return seconds_a_step(steps, skipped)


def measured(way, *arguments) -> tuple[float, float]:
    """Seconds a step, and peak GB."""
    if not GPU:
        return way(*arguments), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return way(*arguments), torch.cuda.max_memory_allocated() / 1e9


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--models", default=MODELS)
    arguments.add_argument("--frames", default="184,132" if GPU else "64,48", help="the clips' lengths, in turn")
    arguments.add_argument("--steps", type=int, default=40 if GPU else 2)
    arguments.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="for ours; rescale_time for both"
    )
    arguments.add_argument("--ours-only", action="store_true")
    options = arguments.parse_args()
    changes = dict(change.split("=") for change in options.set)
    with workspace(options) as work:
        dataset = make_dataset(work, 2 * options.steps, [int(length) for length in options.frames.split(",")])
        for name in options.models.split(","):
            # Cached here: a child that had started workers for it would wait five minutes for them as it ends.
            filled_store(dataset, list(dataset.samples.values()), PRESETS[name].task, Request(name, changes).settings())
            figures = {}
            for way in (ours,) if options.ours_only else (ours, releases):
                job = measured, way, work, name, changes, options.steps // 4 * GPU
                if GPU:
                    seconds, gb = job[0](*job[1:])
                else:  # a process's peak can't be reset
                    with ProcessPoolExecutor(1, get_context("spawn")) as process:
                        seconds, gb = process.submit(*job).result()
                figures |= {f"{way.__name__}_seconds": seconds, f"{way.__name__}_gb": gb}
            if not options.ours_only:
                figures["speedup"] = figures["releases_seconds"] / figures["ours_seconds"]
                figures["memory_share"] = figures["ours_gb"] / figures["releases_gb"]
            report(name, **figures)


if __name__ == "__main__":
    main()
