"""Every command, as a whole process and through Python, on a usual input and on ten times that. Name the parts to run.

start    --help, models and the demo
labels   what needs no model. The labels are Isharah's, repeated under new ids and signers to make up the number
models   what needs one, on synthetic signers. Python is timed with the model already loaded
"""

import io
import random
import shutil
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
from common import isharah, parser, report, timed, workspace
from recordings import join, one_camera
from serving import served

import isharah as api
from isharah.datasets.synthetic import SyntheticSigners
from isharah.formats.table import format_csv, read_table


def measure(size: object, *args: object, python=None, **more: float) -> None:
    whole = isharah(*args)
    name = " ".join(str(arg) for arg in args if isinstance(arg, str) and arg != "--force")
    report(name, size=size, seconds=whole.seconds, peak_gb=whole.peak_gb, python=python and timed(python), **more)


def table(path: Path, header: str, rows) -> Path:
    path.write_text(format_csv([header.split(), *rows]), encoding="utf-8")
    return path


def start(options, work: Path) -> None:
    measure(None, "--help")
    measure(None, "models")
    measure(None, "demo", work / "demo", "--force")


def labels(options, work: Path, scale: int) -> None:
    real = [(row["gloss"], row["text"]) for row in read_table(options.data / "isharah-1000/SI/train.txt").rows.values()]
    rng, clips, scored, dataset = random.Random(0), 30_000 * scale, 8_000 * scale, work / "labels"
    rows = [(f"c{at}", f"s{at // 1000}", *label) for at, label in enumerate(islice(cycle(real), clips))]
    source, reference = (
        table(work / "clips.csv", "id signer gloss text", rows),
        table(work / "reference.csv", "id signer gloss text", rows[:scored]),
    )

    def spoilt(text: str) -> str:
        return " ".join(word for word in text.split() if rng.random() > 0.25)

    a, b = (
        table(work / name, "id gloss text", ((row[0], *map(spoilt, row[2:])) for row in rows[:scored]))
        for name in ("a.csv", "b.csv")
    )
    measure(clips, "import", source, dataset, "--force", python=lambda: api.import_dataset(source, dataset, force=True))
    measure(
        clips,
        "split",
        dataset,
        "si",
        "--by",
        "signer",
        python=lambda: api.split(dataset, "si", by="signer", force=True),
    )
    measure(clips, "stats", dataset, python=lambda: api.stats(dataset))
    measure(clips, "audit", dataset, python=lambda: api.audit(dataset))
    measure(scored, "score", reference, a, python=lambda: api.score(reference, a))
    measure(scored, "score", reference, a, "--text", python=lambda: api.score(reference, a, text=True))
    measure(scored, "compare", reference, a, b, python=lambda: api.compare(reference, a, b))
    measure(scored, "compare", reference, a, b, "--text", python=lambda: api.compare(reference, a, b, text=True))
    shutil.rmtree(corpus := work / "corpus", ignore_errors=True)
    sentences = table(
        work / "sentences.csv", "id text gloss", ((row[0], row[3], row[2]) for row in rows[: 2_000 * scale])
    )
    measure(None, "corpus", "init", corpus)
    measure(2_000 * scale, "corpus", "add", corpus, sentences)
    measure(2_000 * scale, "corpus", "status", corpus)


def models(options, work: Path, scale: int) -> None:
    rng, vocabulary = np.random.default_rng(0), [f"G{at}" for at in range(20)]
    signers, folder, dataset = SyntheticSigners(vocabulary), work / f"poses-{scale}", work / f"dataset-{scale}"
    sentences = [rng.choice(vocabulary, 5).tolist() for _ in range(300 * scale)]
    if not dataset.exists():
        folder.mkdir(exist_ok=True)
        for at, label in enumerate(sentences):
            np.save(folder / f"{at}.npy", one_camera(signers.perform(label, f"s{scale}-{at % 10}", at)))
        rows = ((at, " ".join(label), folder / f"{at}.npy") for at, label in enumerate(sentences))
        api.import_dataset(table(work / "clips.csv", "id gloss pose", rows), dataset, fps=30)
    if not (run := work / "runs/commands").exists():
        rows = ((at, " ".join(label), f"train-{at}.npy") for at, label in enumerate(sentences))
        for at, label in enumerate(sentences):
            np.save(work / f"train-{at}.npy", signers.perform(label, f"t{at % 10}", at))
        api.train(
            api.import_dataset(table(work / "clips.csv", "id gloss pose", rows), work / "train", fps=30), run, epochs=25
        )
    model, clips, out = api.load_model(run), len(sentences), work / "out.csv"
    model.predict(folder / "0.npy")
    measure(
        clips,
        "train",
        dataset,
        work / "once",
        "--epochs",
        "1",
        "--force",
        python=lambda: api.train(dataset, work / "once", epochs=1, force=True),
    )
    rows = (
        (at, " ".join(label), folder / f"{at}.npy", "train" if at % 5 else "test") for at, label in enumerate(sentences)
    )
    api.import_dataset(table(work / "clips.csv", "id gloss pose split", rows), split := work / "split", force=True)
    measure(
        clips,
        *("benchmark", split, work / "table", "--models", "pose", "--epochs", "1", "--force"),
        python=lambda: api.benchmark(split, work / "table", models=["pose"], epochs=1, force=True),
    )
    measure(clips, "evaluate", run, dataset, python=lambda: api.evaluate(model, dataset))
    measure(
        clips,
        "predict",
        run,
        folder,
        "--out",
        out,
        "--force",
        python=lambda: api.predict(model, folder, out=out, force=True),
    )
    measure(clips, "check", run, dataset, python=lambda: api.check(model, dataset))
    measure(clips, "align", run, dataset, python=lambda: api.align(model, dataset))

    takes = [(str(at), np.load(folder / f"{at}.npy")) for at in range(50 * scale)]
    np.save(recording := work / "recording.npy", join(takes, rng, (1, 2))[0])
    listed = table(work / "sentences.csv", "id gloss", enumerate(map(" ".join, sentences[: len(takes)])))
    measure(
        len(takes), "cut", recording, listed, "--model", run, python=lambda: api.cut(recording, listed, model=model)
    )
    measure(len(takes), "cut", recording, listed, "--fps", "30", python=lambda: api.cut(recording, listed, fps=30))
    np.save(clip := work / "clip.npy", join(takes[: 1 if scale == 1 else 30], rng, (1, 2))[0])
    with served(run) as (address, _), httpx.Client(base_url=address, timeout=60, trust_env=False) as client:
        http = min(
            timed(lambda: client.post("/predict", files={"file": io.BytesIO(clip.read_bytes())}).raise_for_status())
            for _ in range(3)
        )
    measure(f"{len(np.load(clip)) / 30:.0f} s", "predict", run, clip, python=lambda: model.predict(clip), http=http)
    if scale == 1:
        measure(None, "export", run, work / "model.onnx", "--force")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=("start", "labels", "models"))
    arguments.add_argument("--scales", default="1,10")
    options = arguments.parse_args()
    with workspace(options) as work:
        for name in options.parts:
            for scale in map(int, options.scales.split(",")) if name != "start" else ():
                {"labels": labels, "models": models}[name](options, work, scale)
            if name == "start":
                start(options, work)


if __name__ == "__main__":
    main()
