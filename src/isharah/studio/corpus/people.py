"""Who takes part, what each role may do, and the personal links that let them in."""

import hashlib
import secrets
from typing import Annotated, Literal

import msgspec

from isharah.core.errors import InputError, some, unknown
from isharah.core.text import clean
from isharah.studio.corpus.digits import latin_digits
from isharah.studio.corpus.errors import ForbiddenError, MissingError, RefusalError
from isharah.studio.corpus.store import Corpus, Row

RIGHTS = {
    "signer": ("record",),
    "reviewer": ("watch", "review"),
    "annotator": ("watch", "annotate"),
    "expert": ("watch", "review", "annotate", "reference"),
    "lead": ("watch", "review", "annotate", "reference", "manage"),
}

Line = Annotated[str, msgspec.Meta(max_length=200)]


class Details(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Line = ""
    age: int | None = None
    gender: Literal["female", "male", "other"] | None = None
    hearing: Literal["deaf", "hard-of-hearing", "hearing"] | None = None
    phone: Line = ""  # its make and model

    def columns(self) -> Row:
        if self.age is not None and not 0 < self.age < 120:
            raise RefusalError("An age is from 1 to 119, not {age}.", age=self.age)
        return msgspec.structs.asdict(self) | {"name": clean(self.name), "phone": clean(self.phone)}


class Invitation(msgspec.Struct, frozen=True):
    """The only time that a link is known: the corpus keeps just its hash."""

    id: int
    code: str
    role: str
    name: str
    link: str


def require(person: Row, right: str) -> None:
    if right not in RIGHTS[person["role"]]:
        raise ForbiddenError("The role '{role}' may not do this.", role=person["role"])


def invite(corpus: Corpus, role: str, details: Details | None = None) -> Invitation:
    if role not in RIGHTS:
        raise unknown("role", role, RIGHTS)
    with corpus.writing():
        number = corpus.value("SELECT count(*) + 1 FROM people WHERE role = ?", role)
        code = f"{number:02}" if role == "signer" else f"{role}-{number}"
        return renew_link(corpus, corpus.insert("people", code=code, role=role, **(details or Details()).columns()))


def renew_link(corpus: Corpus, person_id: int) -> Invitation:
    """Give someone a new link. The one before stops working."""
    token = secrets.token_urlsafe(24)
    with corpus.writing():
        person = present(corpus, person_id)
        revoke_link(corpus, person_id)
        corpus.insert("links", hash=_hash(token), person=person_id)
    link = f"{corpus.settings['url']}/join/{token}"
    return Invitation(person_id, person["code"], person["role"], person["name"], link)


def revoke_link(corpus: Corpus, person_id: int) -> None:
    corpus.run("DELETE FROM links WHERE person = ?", present(corpus, person_id)["id"])


def first_lead_link(corpus: Corpus) -> Invitation | None:
    """A way in for a corpus that no lead has entered yet. Links that were handed out stay good."""
    opened = "SELECT 1 FROM links JOIN people ON id = person WHERE role = 'lead' AND opened IS NOT NULL"
    if corpus.value(opened):
        return None
    founder = corpus.value("SELECT id FROM people WHERE code = 'lead' AND withdrawn IS NULL")
    if founder is None and corpus.value("SELECT 1 FROM people WHERE code = 'lead'"):
        return invite(corpus, "lead")
    return renew_link(corpus, founder or corpus.insert("people", code="lead", role="lead"))


def holder(corpus: Corpus, token: str) -> Row | None:
    """Whose link this is, if it is valid."""
    return corpus.row("SELECT p.*, opened FROM links JOIN people p ON p.id = person WHERE hash = ?", _hash(token))


def note_opened(corpus: Corpus, person: Row) -> None:
    if not person["opened"]:
        corpus.run("UPDATE links SET opened = CURRENT_TIMESTAMP WHERE person = ?", person["id"])


def describe(corpus: Corpus, person_id: int, details: Details) -> None:
    with corpus.writing():
        corpus.update("people", present(corpus, person_id)["id"], **details.columns())


def find(corpus: Corpus, name: str) -> Row:
    """By code, or else by name."""
    people, name = corpus.rows("SELECT * FROM people"), clean(name)
    found = [each for each in people if each["code"] in (name, latin_digits(name).zfill(2))]
    found = found or [each for each in people if name and each["name"] == name]
    if len(found) > 1:
        raise InputError(f"Several people are called '{name}'. Use a code: {some(each['code'] for each in found)}.")
    if not found:
        raise unknown("person", name, (each["code"] for each in people if not each["withdrawn"]))
    return found[0]


def everyone(corpus: Corpus) -> list[Row]:
    return corpus.rows(
        """SELECT p.id, code, role, name, age, gender, hearing, phone, hash IS NOT NULL AS linked, opened,
                  terms, research, public, keypoints, asked_to_withdraw
           FROM people p LEFT JOIN links l ON l.person = p.id LEFT JOIN latest_consents c ON c.person = p.id
           WHERE withdrawn IS NULL ORDER BY role != 'signer', p.id"""
    )


def whom_to_ask(corpus: Corpus) -> Row:
    leads = corpus.column("SELECT name FROM people WHERE role = 'lead' AND name != ''")
    return {"leads": leads, "contact": corpus.settings["contact"]}


def set_contact(corpus: Corpus, contact: str) -> None:
    corpus.configure(contact=clean(contact))


def withdrawn(corpus: Corpus) -> list[int]:
    return corpus.column("SELECT id FROM people WHERE withdrawn IS NOT NULL")


def called(corpus: Corpus, person_id: int | None) -> str | None:
    name: str | None = corpus.value("SELECT coalesce(nullif(name, ''), code) FROM people WHERE id = ?", person_id)
    return name


def present(corpus: Corpus, person_id: int) -> Row:
    person = corpus.get("people", person_id)
    if person["withdrawn"]:
        raise MissingError("{person} has withdrawn.", person=person["code"])
    return person


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()  # 192 random bits need no slow hash
