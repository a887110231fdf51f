"""A release's datasheet. It says what the corpus knows, and gives signers' details only as totals."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from isharah.core.text import counted
from isharah.core.version import VERSION
from isharah.datasets.dataset import Dataset
from isharah.reports.statistics import statistics_table
from isharah.studio.corpus import consent
from isharah.studio.corpus.store import Corpus, Row
from isharah.workflows.stats import stats

_ALLOWED = {
    "research": "Its signers allowed their video and keypoints to be used for research. Do not publish the videos.",
    "public": "Its signers allowed their video and keypoints to be published.",
    "keypoints": "Its signers allowed their keypoints to be shared, without video. Movement can still identify people.",
}
_TASKS = {"si": "signer-independent", "us": "unseen sentences"}


def datasheet(corpus: Corpus, dataset: Dataset, audience: str, clips: Sequence[Row]) -> str:
    signers = [corpus.get("people", each) for each in {clip["signer"] for clip in clips}]
    sentences = {clip["sentence"] for clip in clips}
    terms = {given["terms"] for each in signers if (given := consent.latest(corpus, each))}
    separate, approved = (sum(clip[name] for clip in clips) for name in ("separate", "approved"))
    paragraphs = [
        f"# {_plain(corpus.settings['name'])}",
        f"Released on {date.today()} for the audience **{audience}**, with isharah {VERSION}.",
        "## Allowed use",
        f"{_ALLOWED[audience]} They accepted version {', '.join(map(str, sorted(terms)))} of the corpus's terms. "
        "A signer may withdraw later: if the corpus's lead tells you so, delete the clips with that signer's code.",
        "## Content",
        f"{counted(len(clips), 'clip')} of {counted(len(sentences), 'sentence')} by {counted(len(signers), 'signer')}. "
        "Each has glosses and keypoints in the layout `isharah86`"
        + (". " if audience == "keypoints" else ", and a video that was re-encoded without sound or tags. ")
        + "An id is the signer's code and the sentence's number. `clips.csv` lists the labels and splits.",
        _details(signers),
        "## Collection and checking",
        "Signers watched a reference video of each sentence and filmed themselves, unsupervised. A person confirmed "
        "each clip's cut, and compared its signing with the reference. "
        f"The annotation is the reference's for {counted(len(clips) - separate, 'clip')}, "
        f"and the take's own for {separate:,}. "
        f"The annotation of {counted(approved, 'clip')} was approved by someone other than its author.",
        "The sentences are copied, not spontaneous. Keypoints come from a tracker, and nobody has corrected them.",
        *_protocols(dataset),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _protocols(dataset: Dataset) -> Iterator[str]:
    for name in dataset.protocols:
        header, rows = statistics_table(stats(dataset, protocol=name))
        yield f"## Protocol `{name}`: {_TASKS[name]}"
        yield "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _details(signers: Sequence[Row]) -> str:
    if len(signers) == 1:
        return "No details of the signer are given, since totals over one person would be that person's own."
    decades = [each["age"] and f"{each['age'] // 10 * 10} to {each['age'] // 10 * 10 + 9}" for each in signers]
    others = (f"- {name.title()}: {_totals(each[name] for each in signers)}" for name in ("gender", "hearing", "phone"))
    return "\n".join([f"- Age: {_totals(decades)}", *others])


def _totals(values: Iterable[str | None]) -> str:
    counts = Counter(value or "not given" for value in values)
    return ", ".join(f"{_plain(value)} ({count})" for value, count in sorted(counts.items()))


def _plain(text: str) -> str:
    """Users' text, kept from being read as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&|#!]", r"\\\g<0>", text)
