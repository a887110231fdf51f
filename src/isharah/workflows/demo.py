"""The whole path on a corpus of synthetic signers."""

import shlex
from itertools import product
from pathlib import Path

import msgspec
import numpy as np

from isharah.core.files import StrPath, write_file
from isharah.core.log import log
from isharah.core.outputs import refuse_overwrite
from isharah.datasets.importers import import_dataset
from isharah.datasets.synthetic import FPS, SyntheticSigners
from isharah.formats.table import format_csv
from isharah.scoring.recognition import Score
from isharah.scoring.translation import TextScore
from isharah.workflows.evaluate import evaluate
from isharah.workflows.train import train

NOTICE = "The signers are synthetic and their signs are made up, so this score says nothing about real signing."
_EPOCHS = 10
_SIGNERS = ["train"] * 7 + ["dev"] + ["test"] * 2
_SENTENCES_EACH = 48

# Each gloss, and its written form. A verb has one form for each subject.
_TIMES = {"": "", "اليوم": "اليوم", "غدا": "غدا", "صباح": "في الصباح"}
_SUBJECTS = {"انا": "أنا", "هو": "هو", "ام": "أمي", "معلم": "المعلم"}
_VERBS = {
    "ذهاب": ("أذهب إلى", "يذهب إلى", "تذهب إلى", "يذهب إلى"),
    "زياره": ("أزور", "يزور", "تزور", "يزور"),
    "شراء": ("أشتري", "يشتري", "تشتري", "يشتري"),
    "اكل": ("آكل", "يأكل", "تأكل", "يأكل"),
}
_PLACES = {"مدرسه": "المدرسة", "مستشفى": "المستشفى", "سوق": "السوق", "بنك": "البنك"}
_FOODS = {"خبز": "الخبز", "تفاحه": "تفاحة", "سمك": "السمك", "تمر": "التمر"}


class Demo(msgspec.Struct, frozen=True):
    score: Score | TextScore
    commands: list[str]  # that the demo stood for
    notice: str = NOTICE


def demo(out: StrPath = "isharah-demo", *, force: bool = False) -> Demo:
    """Generate a small corpus in `out`, then import it, train on it and evaluate on two new signers."""
    out = Path(out)
    refuse_overwrite(out, force, holding=("SYNTHETIC.txt", "corpus", "dataset", "run", "report.html"))
    log.info("Generating a small corpus of synthetic signers.")
    write_file(out / "SYNTHETIC.txt", NOTICE + "\n")
    _write_corpus(out / "corpus")
    table, dataset, run, report = out / "corpus" / "clips.csv", out / "dataset", out / "run", out / "report.html"
    import_dataset(table, dataset, layout="isharah86", fps=FPS, language="ar", force=force)
    score = evaluate(train(dataset, run, epochs=_EPOCHS, force=force), dataset, html=report, force=force)
    commands = (
        ("import", table, dataset, "--layout", "isharah86", "--fps", FPS, "--language", "ar"),
        ("train", dataset, run, "--epochs", _EPOCHS),
        ("evaluate", run, dataset, "--html", report),
    )
    return Demo(score, [shlex.join(map(str, ("isharah", *command))) for command in commands])


def _write_corpus(folder: Path) -> None:
    """Keypoint files, and the table that lists them."""
    sentences = _sentences()
    signers = SyntheticSigners((gloss for glosses, *_ in sentences for gloss in glosses), frames_per_sign=20)
    rng = np.random.default_rng(0)
    (folder / "poses").mkdir(parents=True, exist_ok=True)
    rows: list[tuple[object, ...]] = [("id", "signer", "sentence", "split", "topic", "gloss", "text", "pose")]
    for number, split in enumerate(_SIGNERS, 1):
        signer = f"synthetic-{number:02}"
        for sentence in sorted(rng.choice(len(sentences), _SENTENCES_EACH, replace=False)):
            (glosses, text, topic), clip = sentences[sentence], f"{signer}_{sentence:03}"
            np.save(folder / "poses" / f"{clip}.npy", signers.perform(glosses, signer))
            rows.append((clip, signer, sentence, split, topic, " ".join(glosses), text, f"poses/{clip}.npy"))
    write_file(folder / "clips.csv", format_csv(rows))


def _sentences() -> list[tuple[list[str], str, str]]:
    """Glosses, text and topic."""
    sentences = []
    for time, (person, subject), (at, verb) in product(_TIMES, enumerate(_SUBJECTS), enumerate(_VERBS)):
        topic, objects = ("errands", _PLACES) if at < 2 else ("food", _FOODS)
        for gloss, word in objects.items():
            text = f"{_SUBJECTS[subject]} {_VERBS[verb][person]} {word} {_TIMES[time]}".strip()
            sentences.append((f"{time} {subject} {verb} {gloss}".split(), text, topic))
    return sentences
