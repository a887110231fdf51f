"""Start-up, the demo, and the commands that need no model, at Isharah's size and at ten times that.

The labels are the real Isharah-2000 ones, repeated under new ids and signers to make up the number.
"""

import random
from itertools import cycle, islice
from statistics import median

from common import isharah, parser, report, workspace

from isharah.formats.table import format_csv, read_table


def measure(name: str, *args: object) -> None:
    runs = [isharah(*args) for _ in range(3)]
    report(name, seconds=median(run.seconds for run in runs), peak_gb=runs[0].peak_gb)


def main() -> None:
    options = parser(__doc__).parse_args()
    labels = [row["gloss"] for row in read_table(options.data / "isharah-2000/SI/train.csv").rows.values()]
    with workspace(options) as work:
        measure("--help", "--help")
        demo = isharah("demo", work / "demo", "--json", "--force")
        report("demo", seconds=demo.seconds, wer=demo.json["wer"])
        for scale in (1, 10):
            rng, clips, scored = random.Random(0), 30_000 * scale, 8_000 * scale
            rows = [
                (f"c{at}", f"s{at // 1000}", "test" if at < scored else "train", gloss)
                for at, gloss in enumerate(islice(cycle(labels), clips))
            ]
            header = ("id", "signer", "split", "gloss")
            output = [
                (row[0], " ".join(gloss for gloss in row[3].split() if rng.random() > 0.25)) for row in rows[:scored]
            ]
            tables = {
                "clips": [header, *rows],
                "reference": [header, *rows[:scored]],
                "output": [("id", "gloss"), *output],
            }
            for name, table in tables.items():
                (work / f"{name}.csv").write_text(format_csv(table), encoding="utf-8")
            measure(f"import {clips}", "import", work / "clips.csv", work / "labels", "--force")
            measure(f"stats {clips}", "stats", work / "labels")
            measure(f"audit {clips}", "audit", work / "labels")
            measure(f"score {scored}", "score", work / "reference.csv", work / "output.csv")


if __name__ == "__main__":
    main()
