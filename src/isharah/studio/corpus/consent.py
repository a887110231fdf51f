"""Versioned terms, and what each person has allowed under them."""

import json
from typing import Annotated

import msgspec

from isharah.core.text import clean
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
    with corpus.writing():
        current = current_terms(corpus)
        if (texts, terms.video) == (current["texts"], current["video"]):
            return int(current["id"])
        _require_every_language(corpus, texts)
        if terms.video is not None:
            _require_playable(corpus, terms.video)
        return corpus.insert("terms", texts=json.dumps(texts), video=terms.video)


def give(corpus: Corpus, person: Row, consent: Consent) -> None:
    """Allowing no use at all also deletes the person's unfinished videos, and the models that learnt from them."""
    with corpus.writing():
        people.present(corpus, person["id"])
        if consent.terms != current_terms(corpus)["id"]:
            raise ConflictError("The terms have just changed. Read the new ones first.")
        corpus.insert("consents", person=person["id"], **msgspec.structs.asdict(consent))
        if allows_any_use(corpus, person["id"]):
            corpus.update("people", person["id"], asked_to_withdraw=None)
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


def _require_every_language(corpus: Corpus, texts: dict[str, str]) -> None:
    """Nobody may be asked to accept an old text as the new version, nor lose the corpus's own language."""
    current, own = current_terms(corpus)["texts"], (corpus.settings["language"] or "").replace("_", "-").split("-")[0]
    if own in current and own not in texts:
        raise RefusalError("The terms need their text in {language}, the corpus's language.", language=own)
    versions = [json.loads(each) for each in corpus.column("SELECT texts FROM terms ORDER BY id DESC")]
    for language in texts:
        last: dict[str, str] = next((each for each in versions if language in each), {})
        unchanged = {code: clean(last[code]) == clean(texts[code]) for code in last.keys() & texts.keys()}
        if unchanged.get(language) and not all(unchanged.values()):
            raise RefusalError("The text in {language} is still the old one. Change it too.", language=language)


def _require_playable(corpus: Corpus, recording_id: int) -> None:
    recording = corpus.get("recordings", recording_id)
    if recording["kind"] != "terms":
        raise RefusalError("That video was not uploaded as signed terms.")
    if recording["error"]:
        raise RefusalError("The video of the terms is damaged. Choose another.")
    if not recording["cached"]:
        raise RefusalError("This video is still being prepared.")
