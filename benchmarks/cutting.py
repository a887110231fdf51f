"""`cut`, `check`, streams and confidence, on real signing. Name the parts to run.

cut         recordings assembled from each CopyCat signer's takes, cut by a model of the other four
day-one     the same, by a model trained on one take of each sentence by the next signer
movement    the same with no model, and no slips
check       CopyCat labels with one gloss added, dropped or changed, against the true ones
confidence  the share of wrong glosses that are among the least confident fifth
stream      long recordings split at rests, against each take predicted alone
short       single takes, which should stay whole, and clips of two takes in up to 20 s, which should not
speed       a 10-minute and a one-hour recording
video       a recording joined from msl4emergency's videos

Settings were chosen on s1 and s2.
"""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from common import isharah, parser, report, timed, workspace
from from_video import decode, encode
from recordings import FPS, Signed, join, judge, with_slips

import isharah as api
from isharah.core.records import Poses, Take
from isharah.formats.table import format_csv, read_table
from isharah.scoring.wer import align_words, count_errors, total
from isharah.segmenting.checking import check_clips

SIGNERS = ["s1", "s2", "s3", "s4", "s5"]


def copycat(options, work: Path):
    if not (work / "cc").exists():
        isharah("import", options.data / "copycat/clips.csv", work / "cc", "--layout", "hands42", "--fps", FPS)
    return api.load_dataset(work / "cc")


def left_out(options, work: Path, signer: str):
    dataset = copycat(options, work)
    if signer not in dataset.protocols:
        api.split(dataset, signer, by="signer", test=[signer])
    return api.train(dataset, work / "runs" / signer, protocol=signer, epochs=options.epochs)


def from_references(options, work: Path, signer: str):
    teacher, source = SIGNERS[(SIGNERS.index(signer) + 1) % len(SIGNERS)], options.data.resolve() / "copycat"
    if not (dataset := work / f"references-{teacher}").exists():
        rows = {
            row["sentence"]: row for row in read_table(source / "clips.csv").rows.values() if row["signer"] == teacher
        }
        table = [("id", "gloss", "pose"), *((name, row["gloss"], source / row["pose"]) for name, row in rows.items())]
        (work / "references.csv").write_text(format_csv(table))
        api.import_dataset(work / "references.csv", dataset, layout="hands42", fps=FPS)
    return api.train(dataset, work / "runs" / dataset.name)


def recording(
    dataset, work: Path, signer: str, seed: int, batches: int = 1, slips: bool = True, **options
) -> list[Signed]:
    """Writes recording.npy and sentences.csv."""
    rng, own = np.random.default_rng([seed, SIGNERS.index(signer)]), defaultdict(list)
    for sample in dataset.samples.values():
        own[sample.gloss] += [dataset.keypoints.read(sample.id).keypoints] if sample.signer == signer else []
    labels = [list(own)[at] for _ in range(batches) for at in rng.permutation(len(own))[:50]]
    takes = {str(at): own[label] for at, label in enumerate(labels)}
    keypoints, truth = join(
        with_slips(takes, rng) if slips else [(n, each[seed % len(each)]) for n, each in takes.items()], rng, **options
    )
    np.save(work / "recording.npy", keypoints)
    (work / "sentences.csv").write_text(format_csv([("id", "gloss"), *enumerate(map(" ".join, labels))]))
    return truth


def cutting(options, work: Path, name: str, model_for) -> None:
    shares = []
    for signer in options.signers:
        model, counts = model_for(options, work, signer), Counter()
        for seed in range(options.recordings):
            truth = recording(copycat(options, work), work, signer, seed, slips=bool(model))
            counts.update(
                judge(api.cut(work / "recording.npy", work / "sentences.csv", model=model, fps=FPS).takes, truth)
            )
        shares.append({key: 100 * counts[key] / counts["sentences"] for key in ("right", "wrong_unflagged", "flagged")})
        report(f"{name} {signer}", **shares[-1])
    report(name, **{key: float(np.mean([each[key] for each in shares])) for key in shares[0]})


def check(options, work: Path) -> None:
    dataset, rng, caught = copycat(options, work), np.random.default_rng(0), []
    for signer in options.signers:
        model, samples = left_out(options, work, signer), dataset.split("test", signer)

        def spoilt(label, vocabulary=model.vocabulary):
            added, dropped = [(1, 0), (0, 1), (1, 1)][rng.integers(3)]
            at = rng.integers(len(label) + 1 - dropped)
            new = rng.choice([gloss for gloss in vocabulary if (gloss,) != label[at : at + dropped]], added).tolist()
            return (*label[:at], *new, *label[at + dropped :])

        right, wrong = (
            [
                each.doubt
                for each in check_clips(model, ((s.id, dataset.keypoints.read(s.id), change(s.gloss)) for s in samples))
            ]
            for change in (tuple, spoilt)
        )
        caught.append(100 * float(np.mean(np.array(wrong) > np.quantile(right, 0.9))))
    report("check", caught=float(np.mean(caught)), by_signer=[round(each, 1) for each in caught])


def confidence(options, work: Path) -> None:
    dataset = copycat(options, work)
    for signer in options.signers:
        glosses = sorted(
            (sign.confidence, edit.kind != "match")
            for each in api.predict(left_out(options, work, signer), dataset, protocol=signer)
            for sign, edit in zip(
                each.signs,
                [edit for edit in align_words(dataset.samples[each.id].gloss, each.glosses) if edit.hypothesis],
                strict=True,
            )
        )
        wrong = [is_wrong for _, is_wrong in glosses]
        report(
            f"confidence {signer}", wrong=sum(wrong), in_least_fifth=100 * sum(wrong[: len(wrong) // 5]) / sum(wrong)
        )


def stream(options, work: Path) -> None:
    for signer in options.signers:
        model = left_out(options, work, signer)
        truth = recording(copycat(options, work), work, signer, 0, slips=False, rests=(1, 3))
        keypoints, live = np.load(work / "recording.npy"), model.stream()
        alone = [each.glosses for each in model.predict_many((None, Poses(keypoints[a:b])) for _, a, b, _ in truth)]
        ways = {
            "file": model.predict(keypoints).sentences,
            "live": [sentence for frame in keypoints for sentence in live.push(frame)] + live.close(),
        }
        for way, read in ways.items():
            within = [
                [each.glosses for each in read if a <= (each.start + each.end) / 2 * FPS < b] for _, a, b, _ in truth
            ]
            same = sum(own == [glosses] for own, glosses in zip(within, alone, strict=True))
            between = total(count_errors(glosses, sum(own, [])) for own, glosses in zip(within, alone, strict=True)).wer  # noqa: RUF017
            report(f"stream {signer} {way}", takes=len(alone), sentences=len(read), same=same, wer_between=between)


def short(options, work: Path) -> None:
    dataset = copycat(options, work)
    for signer in options.signers:
        model, rng = left_out(options, work, signer), np.random.default_rng(0)
        samples = dataset.split("test", signer)
        takes = [dataset.keypoints.read(each.id).keypoints for each in samples]
        whole = [each.glosses for each in model.predict_many((None, Poses(take)) for take in takes)]
        single = [model.predict(take) for take in takes]
        pairs = (
            join([("", takes[at]) for at in pair], rng, (0.7, 2))[0]
            for pair in rng.permutation(len(takes))[:300].reshape(-1, 2)
        )
        found = [len(model.predict(each).sentences) == 2 for each in pairs if len(each) <= 20 * FPS]
        labels = [each.gloss for each in samples]
        report(
            f"short {signer}",
            takes=len(takes),
            split=sum(bool(each.sentences) for each in single),
            wer_whole=total(map(count_errors, labels, whole)).wer,
            wer=total(map(count_errors, labels, (each.glosses for each in single))).wer,
            pairs=len(found),
            read_as_two=sum(found),
        )


def speed(options, work: Path) -> None:
    model, files = left_out(options, work, "s5"), (work / "recording.npy", work / "sentences.csv")
    for batches, rests in ((2, (0.3, 1.5)), (6, (3, 11))):
        truth = recording(copycat(options, work), work, "s5", 0, batches, rests=rests)
        whole = isharah("cut", *files, "--model", model.run.path, "--json")
        report(
            "speed",
            minutes=truth[-1].end / FPS / 60,
            **judge([Take(**each) for each in whole.json["takes"]], truth),
            python_seconds=timed(lambda: api.cut(*files, model=model)),
            command_seconds=whole.seconds,
            peak_gb=whole.peak_gb,
        )


def video(options, work: Path) -> None:
    """There is one take of each sentence, so the model has learnt the very takes that it is asked to find."""
    source, rng = options.data / "msl4emergency", np.random.default_rng(0)
    if not (dataset := work / "msl").exists():
        isharah("import", source / "clips.csv", dataset)
    model, rows = (
        api.train(dataset, work / "runs/msl", epochs=100),
        list(read_table(source / "clips.csv").rows.values())[:16],
    )
    frames, truth = [], []
    for row in [*rows[:4], rows[3], *rows[4:8], rows[9], rows[8], *rows[11:]]:  # a retake, a swap and a skip
        take = [frame.reformat(640, 480) for frame in decode(source / row["video"])]
        truth.append(Signed(row["id"], len(frames), end := len(frames) + len(take), (len(frames) + 9, end - 9)))
        frames += take + take[-1:] * round(rng.uniform(0.3, 3) * FPS)
    encode(work / "recording.mp4", frames, FPS)
    (work / "sentences.csv").write_text(
        format_csv([("id", "gloss"), *((row["id"], row["gloss"]) for row in rows)]), "utf-8"
    )
    cuts = api.cut(work / "recording.mp4", work / "sentences.csv", model=model, clips=work / "clips", force=True)
    report(
        "video", **judge(cuts.takes, truth), missing=cuts.missing, flags=[take.flag for take in cuts.takes if take.flag]
    )


def main() -> None:
    models = {"cut": left_out, "day-one": from_references, "movement": lambda *_: None}
    parts = {part.__name__: part for part in (check, confidence, stream, short, speed, video)}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=[*models, *parts])
    arguments.add_argument("--signers", type=lambda names: names.split(","), default=SIGNERS)
    arguments.add_argument("--recordings", type=int, default=4, help="for each signer")
    arguments.add_argument("--epochs", type=int, default=16)
    options = arguments.parse_args()
    with workspace(options) as work:
        for name in options.parts:
            parts[name](options, work) if name in parts else cutting(options, work, name, models[name])


if __name__ == "__main__":
    main()
