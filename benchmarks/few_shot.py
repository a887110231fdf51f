"""Many signs from few takes, transfer, adapting, and signs that a model doesn't know, on real signing.

Each part scores its tuning clips, which may choose settings, unless --test is given.

wlasl       New signers. Tuning scores dev, and trains without it.
one-take    INCLUDE from each gloss's first clip. Tuning takes the first clip of its last sitting.
dictionary  From WLASL's clips of CopyCat's glosses to CopyCat's sentences. Tuning scores s1 and s2.
unlabelled  That run, adapted on the other signers' sentences without their labels.
copycat     Each signer left out, and unseen sentences. Tuning leaves out s1, s2 and `sentence` mod 6 = 0.
new-signer  `adapt` to a left-out CopyCat signer. Tuning takes s1 and s2, and the test the other three.
new-signs   Asks `adapt` to add 10 INCLUDE signs to 30, from three takes each, which it refuses at present.
            Tuning has other signs and another sitting.
unknown     The run of those 30 signs, shown the other 10; and what saying "unknown" costs a new CopyCat signer.
streams     A new CopyCat signer's takes, assembled into a stream with rests, against their lone readings.
still-signs ISL-Emergency's dev or test clips, which hardly move, read alone and as streams.

`cutting.py` scores `cut`, and `speed.py` compares speeds.
"""

import argparse
import csv
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import mean

import numpy as np
from common import parser, report, workspace
from recordings import join

import isharah
from isharah.datasets.dataset import Protocol
from isharah.scoring.wer import count_errors, total

SOURCES = {"wlasl": ("hands42", 25), "include": ("isharah86", 25), "copycat": ("hands42", 30)}
SPELLINGS = {"FLOWER": "FLOWERS", "GRAY": "GREY"}  # WLASL's, and CopyCat's
SIGNERS = ["s1", "s2", "s3", "s4", "s5"]
TUNING_SIGNERS = SIGNERS[:2]


class Bench:
    """Datasets and runs in the work folder, each made when it is first needed."""

    def __init__(self, options: argparse.Namespace, work: Path, seed: int) -> None:
        self.options, self.work, self.seed, self.is_test = options, work, seed, options.test

    def dataset(self, name):
        if not (path := self.work / name).exists():
            layout, fps = SOURCES.get(name, (None, None))
            isharah.import_dataset(self.options.data / name / "clips.csv", path, layout=layout, fps=fps)
        return isharah.load_dataset(path)

    def samples(self, name):
        return list(self.dataset(name).samples.values())

    def part_of(self, source, name, labels):
        """A dataset of the clips that `labels` has by id, with those labels."""
        if not (path := self.work / name).exists():
            samples, poses = self.dataset(source).samples, self.options.data.resolve() / source / "poses"
            with path.with_suffix(".csv").open("w", encoding="utf-8", newline="") as file:
                rows = [(key, samples[key].signer, " ".join(own), poses / f"{key}.npy") for key, own in labels.items()]
                csv.writer(file).writerows([("id", "signer", "gloss", "pose"), *rows])
            isharah.import_dataset(path.with_suffix(".csv"), path, layout=SOURCES[source][0], fps=SOURCES[source][1])
        return isharah.load_dataset(path)

    def run(self, name):
        return self.work / self.options.runs / f"{name}-{'test' if self.is_test else 'tuning'}-{self.seed}"

    def train(self, name, dataset, train, dev=()):
        if (self.run(name) / "README.md").exists():
            return isharah.load_model(self.run(name))
        options, protocol = self.options, Protocol("clips", [each.id for each in train], [each.id for each in dev])
        budget = {"minutes": options.minutes, "epochs": options.epochs, "seed": self.seed}
        settings = dict(each.split("=") for each in options.set)
        return isharah.train(dataset, self.run(name), protocol=protocol, init=options.init, settings=settings, **budget)

    def adapt(self, model, source, name, labels):
        name = f"{name}-{'test' if self.is_test else 'tuning'}-{self.seed}"
        dataset = self.part_of(source, name, labels)
        return isharah.adapt(model.run.path, dataset, self.work / self.options.runs / name, seed=self.seed, force=True)


def clips_of(dataset, samples):
    return ((each.id, dataset.keypoints.read(each.id)) for each in samples)


def errors(samples, predictions):
    return total(count_errors(each.gloss, read.glosses) for each, read in zip(samples, predictions, strict=True))


def best_guesses(model, dataset, samples):
    return errors(samples, model.predict_many(clips_of(dataset, samples), detail="glosses", quiet=True))


def scored(model, dataset, samples):
    counts = best_guesses(model, dataset, samples)
    return {"wer": counts.wer, **counts._asdict()}


def sittings(samples):
    """For each gloss in order, its clips by sitting, in order."""
    groups = defaultdict(lambda: defaultdict(list))
    for each in samples:
        groups[each.gloss][int(each.attributes["sitting"])].append(each)
    return [[own[sitting] for sitting in sorted(own)] for _, own in sorted(groups.items())]


def wlasl(bench):
    dataset = bench.dataset("wlasl")
    train, dev, test = (
        [each for each in dataset.split(split, None) if int(each.attributes["rank"]) <= bench.options.rank]
        for split in ("train", "dev", "test")
    )
    model = bench.train(f"wlasl{bench.options.rank}", dataset, train, dev if bench.is_test else ())
    yield "wlasl", scored(model, dataset, test if bench.is_test else dev)


def one_take(bench):
    dataset, at, takes, others = bench.dataset("include"), 0 if bench.is_test else -1, [], []
    for own in sittings(bench.samples("include")):
        takes.append(own.pop(at)[0])
        others += [each for sitting in own for each in sitting]
    yield "one-take", scored(bench.train("one-take", dataset, takes), dataset, others)


def dictionary_run(bench):
    """The run, and the sentences that it has the glosses for."""
    glosses = {gloss for each in bench.samples("copycat") for gloss in each.gloss}
    labels = {each.id: [SPELLINGS.get(*each.gloss, *each.gloss)] for each in bench.samples("wlasl")}
    dataset = bench.part_of("wlasl", "dictionary", {key: own for key, own in labels.items() if own[0] in glosses})
    model = bench.train("dictionary", dataset, dataset.samples.values())
    return model, [each for each in bench.samples("copycat") if "WAGON" not in each.gloss]


def dictionary(bench):
    model, sentences = dictionary_run(bench)
    chosen = [each for each in sentences if bench.is_test or each.signer in TUNING_SIGNERS]
    yield "dictionary", scored(model, bench.dataset("copycat"), chosen)


def unlabelled(bench):
    model, sentences = dictionary_run(bench)
    for signer in SIGNERS if bench.is_test else TUNING_SIGNERS:
        others = {each.id: () for each in sentences if each.signer != signer}
        adapted = bench.adapt(model, "copycat", f"unlabelled-{signer}", others)
        own = [each for each in sentences if each.signer == signer]
        yield f"unlabelled {signer}", scored(adapted, bench.dataset("copycat"), own)


def copycat(bench):
    dataset, samples = bench.dataset("copycat"), bench.samples("copycat")
    folds = {name: [each.signer == name for each in samples] for name in (SIGNERS if bench.is_test else TUNING_SIGNERS)}
    folds["sentences"] = [int(each.sentence) % 6 == (3 if bench.is_test else 0) for each in samples]
    for name, held in folds.items():
        train, test = ([each for each, own in zip(samples, held, strict=True) if own == side] for side in (False, True))
        model = bench.train(f"copycat-{name}", dataset, train)
        yield f"copycat {name}", {**scored(model, dataset, test), "tuned_on": name in TUNING_SIGNERS}


def without_each_signer(bench):
    """The signer, a run that never saw them, their clips, and the eighth of the others' that it never saw either."""
    dataset, samples = bench.dataset("copycat"), bench.samples("copycat")
    for signer in bench.options.signers or (SIGNERS[2:] if bench.is_test else TUNING_SIGNERS):
        own, others = ([each for each in samples if (each.signer == signer) == side] for side in (True, False))
        train = [each for at, each in enumerate(others) if at % 8]
        yield signer, bench.train(f"without-{signer}", dataset, train), own, others[::8]


def new_signer(bench):
    dataset = bench.dataset("copycat")
    for signer, model, own, others in without_each_signer(bench):
        own = [own[at] for at in np.random.default_rng(bench.seed).permutation(len(own))]
        models = {
            "before": model,
            "5": bench.adapt(model, "copycat", f"{signer}-5", {each.id: each.gloss for each in own[:5]}),
            "20": bench.adapt(model, "copycat", f"{signer}-20", {each.id: each.gloss for each in own[:20]}),
            "unlabelled": bench.adapt(model, "copycat", f"{signer}-100", {each.id: () for each in own[:100]}),
        }
        for name, each in models.items():
            wers = (best_guesses(each, dataset, samples).wer for samples in (own[100:], others))
            yield f"new-signer {signer} {name}", dict(zip(("wer", "others_wer"), wers, strict=True))


def thirty_signs(bench):
    """A run of 30 signs, three takes of each other sign, and the held-out sitting of the 30 and of the 10."""
    train, takes, old, new = [], [], [], []
    for at, own in enumerate(sittings(bench.samples("include"))):
        held, rest = own.pop(-1 if bench.is_test else 0), [each for sitting in own for each in sitting]
        if at % 4 == (0 if bench.is_test else 2):
            takes, new = takes + rest[:3], new + held
        else:
            train, old = train + rest, old + held
    return bench.train("thirty", bench.dataset("include"), train), takes, old, new


def new_signs(bench):
    dataset, (model, takes, old, new) = bench.dataset("include"), thirty_signs(bench)
    try:
        adapted = bench.adapt(model, "include", "ten", {each.id: each.gloss for each in takes})
    except isharah.InputError as refusal:
        report("new-signs", refused=str(refusal))
        return
    cases = {"old_wer_before": (model, old), "old_wer": (adapted, old), "new_wer": (adapted, new)}
    yield "new-signs", {name: best_guesses(each, dataset, samples).wer for name, (each, samples) in cases.items()}


def unknown(bench):
    dataset, (model, _, old, new) = bench.dataset("include"), thirty_signs(bench)
    known, strange = (list(model.predict_recordings(clips_of(dataset, each), quiet=True)) for each in (old, new))
    right = mean(tuple(read.glosses) == each.gloss for each, read in zip(old, known, strict=True))
    glossed = mean(bool(read.glosses) for read in strange)
    yield "unknown", {"known_right": 100.0 * right, "unknown_glossed": 100.0 * glossed}
    dataset = bench.dataset("copycat")
    for signer, model, own, _ in without_each_signer(bench):
        loose = errors(own, model.predict_recordings(clips_of(dataset, own), quiet=True))
        yield f"unknown {signer}", {"wer": loose.wer, "best_guess_wer": best_guesses(model, dataset, own).wer}


def streamed(model, keypoints):
    stream = model.stream()
    return [each for frame in keypoints for each in stream.push(frame)] + stream.close()


def streams(bench):
    dataset, rng = bench.dataset("copycat"), np.random.default_rng(bench.seed)
    for signer, model, own, _ in without_each_signer(bench):
        takes = [(each.id, dataset.keypoints.read(each.id).keypoints) for each in own[::8]]
        recording, truth = join(takes, rng, (1, 2))
        read, same = streamed(model, recording), []
        for (_, take), true in zip(takes, truth, strict=True):
            within = [each for each in read if true.first <= (each.start + each.end) / 2 * 30 < true.end]
            same.append([gloss for each in within for gloss in each.glosses] == model.predict(take).glosses)
        yield f"streams {signer}", {"same_as_alone": 100.0 * mean(same), "takes": len(takes)}


def still_signs(bench):
    dataset = bench.dataset("isl-emergency")
    isharah.extract(dataset)
    model, counts = bench.train("isl-emergency", dataset, dataset.split("train", None)), Counter()
    for each in dataset.split("test" if bench.is_test else "dev", None):
        take = dataset.keypoints.read(each.id).keypoints
        alone, live = model.predict(take).glosses, [gloss for own in streamed(model, take) for gloss in own.glosses]
        counts.update(clips=1, right_alone=alone == [*each.gloss], right_streamed=live == [*each.gloss])
    yield "still-signs", counts


def main() -> None:
    functions = wlasl, one_take, dictionary, unlabelled, copycat, new_signer, new_signs, unknown, streams, still_signs
    parts = {each.__name__.replace("_", "-"): each for each in functions}
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="+", choices=parts)
    arguments.add_argument("--test", action="store_true", help="score the test clips, which must choose nothing")
    arguments.add_argument("--seeds", type=int, default=1)
    arguments.add_argument("--minutes", type=float, help="for each training")
    arguments.add_argument("--epochs", type=int, help="for each training")
    arguments.add_argument("--init", type=Path, help="a run for each training to start from")
    arguments.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments.add_argument("--rank", type=int, default=2_000, help="N, for WLASL-N")
    arguments.add_argument("--signers", type=lambda names: names.split(","), help="to leave out of CopyCat")
    arguments.add_argument("--runs", default="runs", help="a folder in --work; its finished runs are used again")
    options = arguments.parse_args()
    with workspace(options) as work:
        for part in options.parts:
            results, started = defaultdict(list), time.process_time()
            for seed in range(options.seeds):
                for name, figures in parts[part](Bench(options, work, seed)):
                    results[name].append(figures)
            each_seed = (time.process_time() - started) / options.seeds
            for name, seeds in results.items():
                means = {key: mean(each[key] for each in seeds) for key in seeds[0]}
                report(name, clips_scored="test" if options.test else "tuning", **means, cpu_seconds=each_seed)


if __name__ == "__main__":
    main()
