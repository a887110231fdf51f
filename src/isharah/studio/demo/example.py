"""A small corpus of synthetic signers, with work waiting at every stage."""

import shutil
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np

from isharah.core.files import atomic
from isharah.core.keypoints import Keypoints
from isharah.core.log import track
from isharah.core.outputs import refuse_overwrite
from isharah.datasets.synthetic import SyntheticSigners
from isharah.studio.background.prepare import prepare
from isharah.studio.corpus import annotations, consent, cuts, people, reviews
from isharah.studio.corpus.cache import KEYPOINTS, PREVIEW
from isharah.studio.corpus.recordings import receipts
from isharah.studio.corpus.sentences import add_sentences
from isharah.studio.corpus.store import DATABASE, Corpus, Row
from isharah.studio.corpus.uploads import send_file
from isharah.studio.demo.figure import Look, film, framed

NOTICE = "The signers are drawn and their signs are made up."
FPS = 15

_MARKER = "STUDIO-DEMO.txt"
_HOLDS = (_MARKER, DATABASE, f"{DATABASE}-wal", f"{DATABASE}-shm", "originals", "uploads", "cache")
_BATCH, _REFERENCES, _APPROVED = 6, 12, 8
_TABLE = """id,topic,text,gloss,source_text
1,errands,أنا ذاهب إلى المدرسة,انا ذهاب مدرسه,I am going to school
2,errands,أمي تذهب إلى السوق,ام ذهاب سوق,My mother goes to the market
3,health,أين المستشفى؟,مستشفى اين,Where is the hospital?
4,food,أنا أشتري الخبز,انا شراء خبز,I am buying bread
5,health,أمي تحتاج إلى طبيب,ام حاجه طبيب,My mother needs a doctor
6,errands,أين السوق؟,سوق اين,Where is the market?
7,health,الطبيب ذاهب إلى المستشفى,طبيب ذهاب مستشفى,The doctor is going to the hospital
8,food,أمي تشتري الخبز,ام شراء خبز,My mother buys bread
9,errands,أين المدرسة؟,مدرسه اين,Where is the school?
10,health,أحتاج إلى طبيب,انا حاجه طبيب,I need a doctor
11,food,أحتاج إلى خبز,انا حاجه خبز,I need bread
12,errands,أمي ذاهبة إلى المدرسة,ام ذهاب مدرسة,My mother is going to the school
13,health,اين المستشفى,,Where's the hospital?
14,errands,أنا ذاهب إلى السوق,,I am going to the market
"""
_GUIDELINES = """رمز واحد لكل إشارة، بترتيب أدائها.
تُكتب التاء المربوطة هاءً، كما في مدرسه.
تُوصل أجزاء الإشارة المركّبة بالعلامة _."""
_EXPERT = Look()
_SIGNERS = {
    people.Details("Signer 1", 24, "male", "deaf", "iPhone"): Look((236, 226, 208), (120, 40, 60), (190, 134, 98)),
    people.Details("Signer 2", 41, "male", "deaf", "Samsung"): Look((222, 232, 216), (58, 60, 74), (232, 190, 160)),
    people.Details("Signer 3", 33, "male", "hard-of-hearing", "HONOR"): _EXPERT._replace(light=0.23),
    people.Details("Signer 4", 52, "male", "hearing", "TECNO"): Look((232, 220, 228), (30, 96, 84), (150, 104, 76)),
}


def demo_corpus(folder: Path, *, force: bool = False) -> Corpus:
    """Make the demo, or open it again if it is there."""
    if force or not (folder / _MARKER).exists():
        refuse_overwrite(folder, force, holding=_HOLDS)
        with atomic(folder) as draft:
            corpus = Corpus.create(draft, name="Demo corpus", language="ar", batch_size=_BATCH)
            _fill(corpus)
            corpus.close()
            (draft / _MARKER).write_text(NOTICE + "\n", encoding="utf-8")
    return Corpus(folder)


def fresh_links(corpus: Corpus) -> dict[str, str]:
    """By name, for the lead, a reviewer, an annotator and the first signer."""
    present = {each["code"]: each for each in people.everyone(corpus)}
    chosen = [present[code] for code in ("lead-1", "reviewer-1", "annotator-1", "01") if code in present]
    return {each["name"]: people.renew_link(corpus, each["id"]).link for each in chosen}


def perform(signers: SyntheticSigners, labels: Sequence[str], signer: str) -> Keypoints:
    """One sentence after another, resting in between, at half the synthetic signers' frame rate."""
    takes = [framed(signers.perform(label.split(), signer))[::2] for label in labels]
    pauses = [np.repeat(take[-1:], FPS if len(takes) > 1 else 0, axis=0) for take in takes]
    return np.concatenate([part for pair in zip(takes, pauses, strict=True) for part in pair])


def _fill(corpus: Corpus) -> None:
    def person(role: str, details: people.Details, **choices: bool) -> Row:
        added = corpus.get("people", people.invite(corpus, role, details).id)
        if choices:
            consent.give(corpus, added, consent.Consent(1, **choices))
        return added

    add_sentences(corpus, _TABLE.encode(), "sentences.csv")
    _, reviewer, annotator = (person(role, people.Details(role.title())) for role in ("lead", "reviewer", "annotator"))
    expert = person("expert", people.Details("Expert"), research=True)
    signers = [person("signer", each, research=True, keypoints=True, public=at < 2) for at, each in enumerate(_SIGNERS)]
    labels = [corpus.get("sentences", at + 1)["gloss"].replace("ة", "ه") for at in range(_REFERENCES)]
    language = SyntheticSigners(" ".join(labels).split(), frames_per_sign=24)

    # Who films what. The first signer drops a sign and swaps two, and the last repeats a sentence.
    first, asked = labels[:_BATCH], list(range(1, _BATCH + 1))
    slips = [first[0], "ام سوق", first[2], "انا خبز شراء", *first[4:]]
    shoots = [(expert, _EXPERT, "reference", [at], [label]) for at, label in enumerate(labels, 1)]
    for signer, look, signed in zip(
        signers, _SIGNERS.values(), (slips, first, first, first[:2] + first[1:]), strict=True
    ):
        shoots.append((signer, look, "batch", asked, signed))
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(4) as pool:
        moves = [perform(language, signed, who["code"]) for who, *_, signed in shoots]
        films = pool.map(lambda at: film(moves[at], FPS, shoots[at][1], Path(scratch, f"{at}.mp4")), range(len(shoots)))
        for (who, _, kind, sentences, _), keypoints, file in track(
            zip(shoots, moves, films, strict=True), len(shoots), "Filming"
        ):
            recording = send_file(corpus, who, file, kind, sentences)
            (cache := corpus.cache(recording)).mkdir(parents=True)
            np.save(cache / KEYPOINTS, keypoints)  # known already, which saves tracking them
            shutil.copyfile(file, cache / PREVIEW)
            prepare(corpus, corpus.get("recordings", recording))

    for sentence in (corpus.get("sentences", at + 1) for at in range(_APPROVED)):
        annotations.approve(corpus, annotator, "sentences", sentence["id"], sentence["version"])
    annotations.set_guidelines(corpus, annotations.Guidelines(_GUIDELINES, ""))
    for signer in signers[:3]:
        _confirm(corpus, reviewer, receipts(corpus, signer)[0]["id"])
    verdicts = {
        0: {1: "accepted", 4: "separate"},
        1: dict.fromkeys(asked, "accepted"),
        2: {1: "accepted", 2: "retake", 3: "accepted"},
    }
    for at, decisions in verdicts.items():
        for listed in reviews.clips_of(corpus, signers[at]["id"], "signing")["rows"]:
            clip = corpus.get("clips", listed["id"])
            if verdict := decisions.get(clip["sentence"]):
                seen = {"version": clip["version"], "reference": corpus.get("sentences", clip["sentence"])["reference"]}
                decision = seen | {"verdict": verdict, "reason": "light" if verdict == "retake" else None}
                judge = reviewer if at == 1 else expert  # an expert's decisions are there to practise on
                reviews.decide(corpus, judge, clip["id"], msgspec.convert(decision, reviews.Decision))


def _confirm(corpus: Corpus, reviewer: Row, recording: int) -> None:
    cuts.confirm(corpus, reviewer, recording, msgspec.convert(cuts.timeline(corpus, recording), cuts.Cut))
