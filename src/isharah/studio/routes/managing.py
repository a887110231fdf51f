"""Routes for running the corpus: progress, sentences, people and terms."""

from typing import Annotated

import msgspec
import segno
from fastapi import APIRouter, Response

from isharah.studio.corpus import consent, people, practice, progress, sentences, withdrawal
from isharah.studio.corpus.people import Details
from isharah.studio.routes.requests import Body, Lead, Offset, OpenCorpus, Staff, reply, sent

router = APIRouter(prefix="/api")


@router.get("/progress")
def status(corpus: OpenCorpus, _: Staff) -> Response:
    return reply(progress.status(corpus))


@router.get("/sentences")
def search(
    corpus: OpenCorpus, _: Staff, words: str = "", show: str = "all", offset: Offset = 0, only: int | None = None
) -> Response:
    return reply(sentences.search(corpus, words, show, offset, only))


@router.post("/sentences")
def add(corpus: OpenCorpus, _: Lead, name: str, content: Body) -> Response:
    return reply(sentences.add_sentences(corpus, content, name))


@router.put("/sentences/{sentence}/retired")
def retire(corpus: OpenCorpus, person: Lead, sentence: int, retired: Annotated[bool, sent(bool)]) -> Response:
    return reply({"change": sentences.retire(corpus, person, sentence, retired)})


@router.get("/people")
def everyone(corpus: OpenCorpus, _: Lead) -> Response:
    agreements = practice.agreements(corpus)
    return reply([each | {"agreement": agreements.get(each["id"])} for each in people.everyone(corpus)])


@router.post("/people")
def invite(corpus: OpenCorpus, _: Lead, role: str, details: Annotated[Details, sent(Details)]) -> Response:
    return _with_qr_code(people.invite(corpus, role, details))


@router.put("/people/{person}")
def describe(corpus: OpenCorpus, _: Lead, person: int, details: Annotated[Details, sent(Details)]) -> Response:
    people.describe(corpus, person, details)
    return reply({})


@router.get("/people/{person}/losses")
def losses(corpus: OpenCorpus, _: Lead, person: int) -> Response:
    return reply(withdrawal.losses(corpus, person))


@router.delete("/people/{person}")
def withdraw(corpus: OpenCorpus, _: Lead, person: int) -> Response:
    return reply(withdrawal.withdraw(corpus, person))


@router.post("/people/{person}/link")
def renew_link(corpus: OpenCorpus, _: Lead, person: int) -> Response:
    return _with_qr_code(people.renew_link(corpus, person))


@router.delete("/people/{person}/link")
def revoke_link(corpus: OpenCorpus, _: Lead, person: int) -> Response:
    people.revoke_link(corpus, person)
    return reply({})


@router.put("/contact")
def set_contact(corpus: OpenCorpus, _: Lead, contact: Annotated[str, sent(people.Line)]) -> Response:
    people.set_contact(corpus, contact)
    return reply({})


@router.post("/terms")
def publish_terms(corpus: OpenCorpus, _: Lead, terms: Annotated[consent.Terms, sent(consent.Terms)]) -> Response:
    return reply({"version": consent.publish_terms(corpus, terms)})


def _with_qr_code(invitation: people.Invitation) -> Response:
    picture = segno.make_qr(invitation.link).svg_data_uri(scale=6, light="#fff")
    return reply(msgspec.structs.asdict(invitation) | {"qr": picture})
