"""The translators' accuracy, on real labels and signing. Name the parts to run.

phoenix   gloss-to-text on PHOENIX-2014T, and its sentences a second
arabic    gloss-to-text on Isharah-1000's Arabic, with sentences 401-450 as dev and 451-500 as test
signer    pose-to-text on CopyCat with s5 left out, with the glosses and without that column
unseen    the same on the sentences whose number is 3 mod 6
mmtlb, gfslt-vlp   at a reduced size on isl-emergency's assembled sentences, whose text is made by rule,
          against the same run given other clips' videos

--tune scores only data that may choose settings: dev, CopyCat's s1, and its sentences that are 0 mod 6.
"""

import random
from pathlib import Path

from common import isharah, parser, report, timed, workspace
from from_video import isl_dataset

from isharah import load_dataset, load_model
from isharah.formats.table import format_csv, read_table

PHRASES = {
    "ACCIDENT": "there was an accident",
    "CALL": "please call",
    "DOCTOR": "we need a doctor",
    "HELP": "send help",
    "HOT": "it is hot",
    "LOSE": "something is lost",
    "PAIN": "i am in pain",
    "THIEF": "stop the thief",
}
SMALL = {
    "mmtlb": "pretrained=none image_size=64 head_width=128 batch_clips=2 rescale_time=0.2 colour=0 text_batch=16 "
    "text_rate=3e-4 text_dropout=0.1 mapper=probabilities recognition_share=0.65 text_share=0.1 weight_decay=0",
    "gfslt-vlp": "image_size=48 width=128 depth=1 optimiser=adam learning_rate=3e-4 weight_decay=0 accumulate=1 "
    "batch_clips=4 pretraining_share=0.1 tilt=0",
}


def imported(work: Path, name: str, rows: list[dict], *options: object) -> Path:
    if not (work / name).exists():
        table = [list(rows[0]), *(row.values() for row in rows)]
        (work / f"{name}.csv").write_text(format_csv(table), encoding="utf-8")
        isharah("import", work / f"{name}.csv", work / name, *options)
    return work / name


def measure(options, dataset: Path, model: str, minutes: float, split: str = "test", settings: str = "") -> Path:
    run = dataset.with_name(f"{dataset.name}-{model}{options.label}")
    changes = [word for change in (*settings.split(), *options.set) for word in ("--set", change)]
    budget = ("--epochs", options.epochs) if options.epochs else ("--minutes", options.minutes or minutes)
    trained = isharah("train", dataset, run, "--model", model, *budget, *changes, "--json")
    score = isharah("evaluate", run, dataset, "--split", split, "--json").json
    report(
        run.name,
        seconds=trained.seconds,
        cpu_seconds=trained.cpu_seconds,
        outcome=trained.json["outcome"],
        **{key: score.get(key) for key in ("bleu4", "chrf", "rouge_l", "copied", "wer")},
        **{
            f"{key}_interval": [round(score["intervals"][key][end], 1) for end in ("low", "high")]
            for key in ("bleu4", "chrf")
        },
        **{f"nearest_{key}": score["nearest"][key] for key in ("bleu4", "chrf")},
    )
    return run


def phoenix(options, work: Path) -> None:
    if not (dataset := work / "phoenix").exists():
        isharah("import", options.data / "phoenix-2014t", dataset)
    model = load_model(measure(options, dataset, "gloss-to-text", 30, "dev" if options.tune else "test"))
    glosses = [(sample.id, sample.gloss) for sample in load_dataset(dataset).split("dev")]
    report("phoenix speed", sentences_a_second=len(glosses) / timed(lambda: list(model.translate_many(glosses))))


def arabic(options, work: Path) -> None:
    rows = []
    for row in read_table(options.data / "isharah-1000/SI/train.txt").rows.values():
        number = int(row["id"].split("_")[1])
        split = "dev" if 400 < number <= 450 else "test" if 450 < number <= 500 else "train"
        rows.append({"id": row["id"], "sentence": number, "split": split, "gloss": row["gloss"], "text": row["text"]})
    measure(
        options,
        imported(work, "arabic", rows, "--language", "ar"),
        "gloss-to-text",
        10,
        "dev" if options.tune else "test",
    )


def copycat(options, work: Path, name: str, is_held_out) -> None:
    source = options.data.resolve() / "copycat"
    rows = [
        {**row, "pose": source / row["pose"], "split": "test" if is_held_out(row) else "train"}
        for row in read_table(source / "clips.csv").rows.values()
    ]
    bare = [{column: cell for column, cell in row.items() if column != "gloss"} for row in rows]
    for kind, own in (("glosses", rows), ("text", bare)):
        dataset = imported(work, f"{name}{'-tune' * options.tune}-{kind}", own, "--layout", "hands42", "--fps", 30)
        measure(options, dataset, "pose-to-text", 10)


def signer(options, work: Path) -> None:
    copycat(options, work, "signer", lambda row: row["signer"] == ("s1" if options.tune else "s5"))


def unseen(options, work: Path) -> None:
    copycat(options, work, "unseen", lambda row: int(row["sentence"]) % 6 == (0 if options.tune else 3))


def from_video(options, work: Path, model: str) -> None:
    signs, split = load_dataset(isl_dataset(options.data, work)), "dev" if options.tune else "test"
    rows = [
        {
            "id": sample.id,
            "signer": sample.signer,
            "split": part,
            "gloss": " ".join(sample.gloss),
            "text": " and ".join(PHRASES[gloss] for gloss in sample.gloss),
            "video": sample.video.path,
        }
        for part in ("train", "dev", "test")
        for sample in signs.split(part)
    ]
    dataset = imported(work, "isl-text", rows, "--language", "en")
    run = measure(options, dataset, model, 30, split, f"language_model=google-t5/t5-small longest=30 {SMALL[model]}")
    isharah("predict", run, dataset, "--split", split, "--out", own := work / f"{run.name}-own.csv", "--force")
    # A clip's output depends on its video alone, so handing the outputs round hands the videos round.
    outputs = list(read_table(own).rows.values())
    random.Random(0).shuffle(outputs)
    others = [(row["id"], outputs[at - 1].get("text", "")) for at, row in enumerate(outputs)]
    (control := work / f"{run.name}-others.csv").write_text(format_csv([("id", "text"), *others]), encoding="utf-8")
    compared = isharah("compare", dataset, control, own, "--split", split, "--text", "--json").json
    report(f"{model} given other videos", bleu4=compared["a"]["bleu4"], p_value=str(compared["p_value"]))


def main() -> None:
    parts = {part.__name__: part for part in (phoenix, arabic, signer, unseen)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=[*parts, *SMALL])
    arguments.add_argument("--tune", action="store_true")
    arguments.add_argument("--minutes", type=float, help="in place of each part's own budget")
    arguments.add_argument("--epochs", type=int, help="likewise")
    arguments.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments.add_argument("--label", default="", help="added to the runs' names")
    options = arguments.parse_args()
    with workspace(options) as work:
        for name in options.parts:
            parts[name](options, work) if name in parts else from_video(options, work, name)


if __name__ == "__main__":
    main()
