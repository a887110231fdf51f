"""Versioned terms, and what each person has allowed under them."""

import json
from typing import Annotated

import msgspec

from isharah.studio.corpus import people
from isharah.studio.corpus.checking import delete_disallowed_models
from isharah.studio.corpus.errors import ConflictError, ForbiddenError, RefusalError
from isharah.studio.corpus.partials import discard_unfinished, upload_lock
from isharah.studio.corpus.store import Corpus, Row
from isharah.studio.corpus.uses import AUDIENCES


class Terms(msgspec.Struct, frozen=True):
    texts: dict[str, Annotated[str, msgspec.Meta(max_length=50_000)]]  # by language
    video: int | None = None  # a recording of the terms, signed


class Consent(msgspec.Struct, frozen=True):
    """Each choice stands alone: none implies another."""

    terms: int
    research: bool = False
    public: bool = False
    keypoints: bool = False


def current_terms(corpus: Corpus) -> Row:
    terms = corpus.rows("SELECT * FROM terms ORDER BY id DESC LIMIT 1")[0]
    return terms | {"texts": json.loads(terms["texts"])}


def publish_terms(corpus: Corpus, terms: Terms) -> int:
    """Add a version, which everyone must accept before they record more. Earlier consent stands for releases."""
    texts = {language: text.strip() for language, text in terms.texts.items() if text.strip()}
    if not texts:
        raise RefusalError("The terms need a text, in one language at least.")
    if terms.video is not None and corpus.get("recordings", terms.video)["kind"] != "terms":
        raise RefusalError("That video was not uploaded as signed terms.")
    with corpus.writing():
        current = current_terms(corpus)
        if (texts, terms.video) == (current["texts"], current["video"]):
            return int(current["id"])
        return corpus.insert("terms", texts=json.dumps(texts), video=terms.video)


def give(corpus: Corpus, person: Row, consent: Consent) -> None:
    """Allowing no use at all also deletes the person's unfinished videos, and the models that learnt from them."""
    with corpus.writing():
        people.present(corpus, person["id"])
        if consent.terms != current_terms(corpus)["id"]:
            raise ConflictError("The terms have just changed. Read the new ones first.")
        corpus.insert("consents", person=person["id"], **msgspec.structs.asdict(consent))
        delete_disallowed_models(corpus)
    if not allows_any_use(corpus, person["id"]):
        with upload_lock(corpus, person["id"]):
            discard_unfinished(corpus, person["id"])


def latest(corpus: Corpus, person: Row) -> Row | None:
    return corpus.row("SELECT * FROM consents WHERE person = ? ORDER BY id DESC LIMIT 1", person["id"])


def consenting(corpus: Corpus, audience: str) -> set[int]:
    """The people whose latest consent allows this audience."""
    return set(corpus.column(f"SELECT person FROM latest_consents WHERE {audience}"))


def allows_any_use(corpus: Corpus, person_id: int) -> bool:
    any_use = f"SELECT {' OR '.join(AUDIENCES)} FROM consents WHERE person = ? ORDER BY id DESC LIMIT 1"
    return bool(corpus.value(any_use, person_id))


def may_record(corpus: Corpus, person: Row) -> bool:
    given = latest(corpus, person)
    if given is None or given["terms"] != corpus.value("SELECT max(id) FROM terms"):
        return False
    return allows_any_use(corpus, person["id"])


def require(corpus: Corpus, person: Row) -> None:
    if not may_record(corpus, person):
        raise ForbiddenError("Consent comes before recording. Accept the current terms first.")
