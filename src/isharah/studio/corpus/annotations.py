"""Glosses and translations. A reference's are inherited by its accepted takes; a separate take has its own."""

from collections import Counter, defaultdict
from typing import Annotated, Literal

import msgspec
from rapidfuzz import process
from rapidfuzz.distance import DamerauLevenshtein

from isharah.core.text import clean, spelling_key, split_glosses
from isharah.studio.corpus.errors import ConflictError, ForbiddenError, RefusalError
from isharah.studio.corpus.history import changing, history_of
from isharah.studio.corpus.people import called
from isharah.studio.corpus.store import Corpus, Row

Subject = Literal["sentences", "clips"]
Text = Annotated[str, msgspec.Meta(max_length=2000)]

_SHORTEST_TYPO = 4  # letters; shorter glosses are often one letter apart by right


class Annotation(msgspec.Struct, frozen=True):
    version: int
    gloss: Text
    translation: Text


class Guidelines(msgspec.Struct, frozen=True):
    text: Annotated[str, msgspec.Meta(max_length=50_000)]
    seen: str  # the text that this one replaces


def set_guidelines(corpus: Corpus, guidelines: Guidelines) -> None:
    """The team's rules for glossing."""
    with corpus.writing():
        if corpus.settings["guidelines"] not in (guidelines.seen, guidelines.text.strip()):
            raise ConflictError("A colleague has changed the guidelines meanwhile. Compare theirs, then save again.")
        corpus.configure(guidelines=guidelines.text.strip())


def sheet(corpus: Corpus, person: Row, subject: Subject, row_id: int) -> Row:
    """What an annotator is shown. A take with no annotation yet starts from its reference's."""
    row = _annotatable(subject, corpus.get(subject, row_id))
    sentence = row if subject == "sentences" else corpus.get("sentences", row["sentence"])
    draft = row if row["gloss"] else sentence
    return {
        "id": row_id,
        "version": row["version"],
        "gloss": draft["gloss"],
        "translation": draft["translation"],
        "author": called(corpus, row["author"]),
        "approver": called(corpus, row["approver"]),
        "may_approve": bool(row["gloss"]) and not row["approver"] and row["author"] != person["id"],
        "take": {name: row[name] for name in ("recording", "start", "end", "note")} if subject == "clips" else None,
        "sentence": {name: sentence[name] for name in ("code", "text", "source_text", "source_gloss", "reference")},
        "history": history_of(corpus, subject, row_id),
    }


def annotate(corpus: Corpus, person: Row, subject: Subject, row_id: int, annotation: Annotation) -> int:
    """Any change needs approving anew."""
    gloss, translation = clean(annotation.gloss), clean(annotation.translation)
    if not gloss:
        raise RefusalError("An annotation needs one gloss at least.")
    with changing(corpus, person["id"], "annotate") as change:
        row = _annotatable(subject, change.as_seen(subject, row_id, annotation.version))
        if (gloss, translation) != (row["gloss"], row["translation"]):
            change.set(subject, row, gloss=gloss, translation=translation, author=person["id"], approver=None)
    return change.id


def approve(corpus: Corpus, person: Row, subject: Subject, row_id: int, version: int) -> int:
    with changing(corpus, person["id"], "approve") as change:
        row = _annotatable(subject, change.as_seen(subject, row_id, version))
        if not row["gloss"]:
            raise RefusalError("There are no glosses to approve yet.")
        if row["author"] == person["id"]:
            raise ForbiddenError("An annotation is approved by a second person, not by its author.")
        change.set(subject, row, approver=person["id"])
    return change.id


def lexicon(corpus: Corpus) -> list[Row]:
    """Each gloss, the commonest first, with the others that are spelt almost the same."""
    counts = _counts(corpus)
    spellings = defaultdict(list)
    for gloss in counts:
        spellings[spelling_key(gloss)].append(gloss)
    return [
        {"gloss": gloss, "count": count, "alike": [each for each in spellings[spelling_key(gloss)] if each != gloss]}
        for gloss, count in counts.most_common()
    ]


def near_duplicates(corpus: Corpus, label: str) -> dict[str, list[str]]:
    """For each gloss of a label, the known ones that it may be a misspelling of.

    Another spelling of the same letters always counts. A slip of one letter counts for a gloss that is new.
    """
    keys = {gloss: spelling_key(gloss) for gloss in _counts(corpus)}
    found = {}
    for gloss in split_glosses(label):
        key = spelling_key(gloss)
        slips = int(gloss not in keys and len(key) >= _SHORTEST_TYPO)
        near = process.extract(key, keys, scorer=DamerauLevenshtein.distance, score_cutoff=slips, limit=4)
        if others := [known for _, _, known in near if known != gloss]:
            found[gloss] = others
    return found


def rename(corpus: Corpus, person: Row, old: str, new: str) -> int:
    """Respell a gloss in every annotation, or merge it into another. Approvals stand."""
    old, new = clean(old), clean(new)
    if len(new.split()) != 1:
        raise RefusalError("A gloss is one word. Join the parts of a compound with _.")
    with changing(corpus, person["id"], "rename") as change:
        if old not in _counts(corpus):
            raise RefusalError("No annotation has the gloss '{gloss}'.", gloss=old)
        for table in ("sentences", "clips"):
            for row in corpus.rows(f"SELECT id, version, gloss FROM {table} WHERE instr(gloss, ?)", old):
                change.set(table, row, gloss=" ".join(new if each == old else each for each in row["gloss"].split()))
    return change.id


def _counts(corpus: Corpus) -> Counter[str]:
    labels = corpus.column("SELECT gloss FROM sentences UNION ALL SELECT gloss FROM clips WHERE stage = 'separate'")
    return Counter(" ".join(labels).split())


def _annotatable(subject: Subject, row: Row) -> Row:
    if subject == "clips" and row["stage"] != "separate":
        raise RefusalError("Clip {number} is not set aside for an annotation of its own.", number=row["id"])
    return row
