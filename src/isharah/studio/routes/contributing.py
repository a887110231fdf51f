"""Routes for those who record: consent, the batch, uploads and watching."""

from typing import Annotated

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from isharah.studio.corpus import batches, consent, people, recordings, uploads, withdrawal
from isharah.studio.routes.requests import Anyone, Body, Offset, OpenCorpus, Signer, reply, sent

router = APIRouter()


@router.get("/api/me")
def me(corpus: OpenCorpus, person: Anyone) -> Response:
    settings = corpus.settings
    return reply(
        {name: person[name] for name in ("id", "handle", "code", "role", "name", "shared")}
        | {name: settings[name] for name in ("language", "upload_limit", "key")}
        | {"corpus": settings["name"], "rights": people.RIGHTS[person["role"]]}
        | {"consented": consent.may_record(corpus, person)}
    )


@router.get("/api/consent")
def terms_and_choices(corpus: OpenCorpus, person: Anyone) -> Response:
    return reply(
        {
            "terms": consent.current_terms(corpus),
            "given": consent.latest(corpus, person),
            "asked_to_withdraw": person["asked_to_withdraw"],
        }
        | people.whom_to_ask(corpus)
    )


@router.post("/api/consent")
def give_consent(
    corpus: OpenCorpus, person: Anyone, choices: Annotated[consent.Consent, sent(consent.Consent)]
) -> Response:
    consent.give(corpus, person, choices)
    return reply({"consented": consent.may_record(corpus, person)})


@router.post("/api/consent/withdrawal")
def ask_to_withdraw(corpus: OpenCorpus, person: Anyone) -> Response:
    withdrawal.ask_to_withdraw(corpus, person)
    return reply({})


@router.get("/api/batch")
def batch(corpus: OpenCorpus, person: Signer) -> Response:
    return reply(batches.current_batch(corpus, person))


@router.get("/api/receipts")
def receipts(corpus: OpenCorpus, person: Anyone) -> Response:
    return reply(recordings.receipts(corpus, person))


@router.delete("/api/receipts/{recording}")
def take_back(corpus: OpenCorpus, person: Signer, recording: int) -> Response:
    withdrawal.take_back(corpus, person, recording)
    return reply({})


@router.delete("/api/uploads")
def cancel_upload(corpus: OpenCorpus, person: Signer, key: str) -> Response:
    withdrawal.cancel_upload(corpus, person, key)
    return reply({})


@router.post("/api/uploads")
def begin_upload(corpus: OpenCorpus, person: Anyone, offer: Annotated[uploads.Offer, sent(uploads.Offer)]) -> Response:
    return reply(uploads.begin(corpus, person, offer))


@router.put("/api/uploads/{upload}")
def continue_upload(corpus: OpenCorpus, person: Anyone, upload: int, offset: Offset, chunk: Body) -> Response:
    return reply(uploads.receive(corpus, person, upload, offset, chunk))


@router.get("/media/{recording}.mp4")
def preview(corpus: OpenCorpus, person: Anyone, recording: int) -> Response:
    return FileResponse(recordings.preview_for(corpus, person, recording), media_type="video/mp4")
