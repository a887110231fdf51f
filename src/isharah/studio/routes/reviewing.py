"""Routes for reviewers and annotators. Each edit answers with its change, which can be undone."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response

from isharah.studio.corpus import annotations, cuts, history, practice, reviews
from isharah.studio.corpus.annotations import Annotation, Subject
from isharah.studio.corpus.queues import Place
from isharah.studio.corpus.store import Row
from isharah.studio.routes.requests import Annotator, Body, Expert, Offset, OpenCorpus, Reviewer, Staff, reply, sent

router = APIRouter(prefix="/api")


class _Seen(msgspec.Struct):
    version: int


class _Renaming(msgspec.Struct):
    old: str
    new: annotations.Text


async def _queue(
    request: Request,
    page: int = 0,
    shown: Annotated[int | None, Query(alias="open")] = None,
    skip: Annotated[list[int] | None, Query()] = None,
) -> Any:
    def answer(name: str, show: Callable[[int], Row]) -> Response:
        turn = request.app.state.queues.take(name, request.state.person, Place(page, shown, skip or ()))
        return reply(turn._asdict() | {"next": [show(each) for each in turn.next]})

    return answer


Queue = Annotated[Callable[[str, Callable[[int], Row]], Response], Depends(_queue)]


@router.delete("/holds/{page}")
def release(request: Request, person: Staff, page: int) -> Response:
    request.app.state.queues.release(person, page)
    return reply({})


@router.get("/cuts")
def next_cuts(corpus: OpenCorpus, _: Reviewer, queue: Queue) -> Response:
    return queue("cuts", lambda each: cuts.timeline(corpus, each))


@router.get("/cuts/{recording}")
def timeline(corpus: OpenCorpus, _: Reviewer, recording: int) -> Response:
    return reply(cuts.timeline(corpus, recording))


@router.put("/cuts/{recording}")
def confirm_cut(
    corpus: OpenCorpus, person: Reviewer, recording: int, cut: Annotated[cuts.Cut, sent(cuts.Cut)]
) -> Response:
    return reply({"change": cuts.confirm(corpus, person, recording, cut)})


@router.get("/cuts/{recording}/losslesscut")
def export_cut(corpus: OpenCorpus, _: Reviewer, recording: int) -> Response:
    attachment = {"content-disposition": f'attachment; filename="recording-{recording}-proj.llc"'}
    return Response(cuts.to_losslesscut(corpus, recording), headers=attachment, media_type="application/json")


@router.post("/cuts/{recording}/losslesscut")
def import_cut(corpus: OpenCorpus, _: Reviewer, recording: int, name: str, content: Body) -> Response:
    return reply(cuts.from_losslesscut(corpus, recording, content, name))


@router.get("/signing")
def next_takes(corpus: OpenCorpus, _: Reviewer, queue: Queue) -> Response:
    return queue("signing", lambda each: reviews.comparison(corpus, each))


@router.get("/signing/{clip}")
def comparison(corpus: OpenCorpus, _: Reviewer, clip: int) -> Response:
    return reply(reviews.comparison(corpus, clip))


@router.put("/signing/{clip}")
def decide(
    corpus: OpenCorpus, person: Reviewer, clip: int, decision: Annotated[reviews.Decision, sent(reviews.Decision)]
) -> Response:
    return reply({"change": reviews.decide(corpus, person, clip, decision)})


@router.get("/practice")
def next_exercise(corpus: OpenCorpus, person: Reviewer) -> Response:
    return reply(practice.next_exercise(corpus, person))


@router.put("/practice/{clip}")
def attempt(
    corpus: OpenCorpus, person: Reviewer, clip: int, answer: Annotated[practice.Attempt, sent(practice.Attempt)]
) -> Response:
    return reply(practice.attempt(corpus, person, clip, answer))


@router.get("/clips")
def clips(corpus: OpenCorpus, _: Staff, signer: int, stage: str, offset: Offset = 0) -> Response:
    return reply(reviews.clips_of(corpus, signer, stage, offset))


@router.get("/annotations/{subject}")
def next_sheets(corpus: OpenCorpus, person: Annotator, subject: Subject, queue: Queue) -> Response:
    return queue(subject, lambda each: annotations.sheet(corpus, person, subject, each))


@router.get("/annotations/{subject}/{row}")
def sheet(corpus: OpenCorpus, person: Annotator, subject: Subject, row: int) -> Response:
    return reply(annotations.sheet(corpus, person, subject, row))


@router.put("/annotations/{subject}/{row}")
def annotate(
    corpus: OpenCorpus,
    person: Annotator,
    subject: Subject,
    row: int,
    annotation: Annotated[Annotation, sent(Annotation)],
) -> Response:
    return reply({"change": annotations.annotate(corpus, person, subject, row, annotation)})


@router.post("/annotations/{subject}/{row}/approval")
def approve(
    corpus: OpenCorpus, person: Annotator, subject: Subject, row: int, seen: Annotated[_Seen, sent(_Seen)]
) -> Response:
    return reply({"change": annotations.approve(corpus, person, subject, row, seen.version)})


@router.get("/guidelines")
def guidelines(corpus: OpenCorpus, _: Annotator) -> Response:
    return reply({"text": corpus.settings["guidelines"]})


@router.put("/guidelines")
def set_guidelines(
    corpus: OpenCorpus, _: Expert, new: Annotated[annotations.Guidelines, sent(annotations.Guidelines)]
) -> Response:
    annotations.set_guidelines(corpus, new)
    return reply({})


@router.get("/lexicon")
def lexicon(corpus: OpenCorpus, _: Annotator) -> Response:
    return reply(annotations.lexicon(corpus))


@router.get("/lexicon/near")
def near_duplicates(corpus: OpenCorpus, _: Annotator, label: Annotated[str, Query(max_length=2000)]) -> Response:
    return reply(annotations.near_duplicates(corpus, label))


@router.post("/lexicon/renamings")
def rename(corpus: OpenCorpus, person: Annotator, names: Annotated[_Renaming, sent(_Renaming)]) -> Response:
    return reply({"change": annotations.rename(corpus, person, names.old, names.new)})


@router.delete("/changes/{change}")
def undo(corpus: OpenCorpus, person: Staff, change: int) -> Response:
    history.undo(corpus, person, change)
    return reply({})
