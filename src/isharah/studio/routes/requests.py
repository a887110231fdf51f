"""What routes ask of a request, and how they answer."""

from typing import Annotated, Any

import msgspec
from fastapi import Depends, Query, Request, Response

from isharah.core.errors import InputError
from isharah.studio.corpus import people
from isharah.studio.corpus.causes import causes_of
from isharah.studio.corpus.errors import TooLargeError
from isharah.studio.corpus.store import Corpus, Row

BODY_LIMIT = 8 * 2**20  # bytes: a chunk of a video, a spreadsheet or a form


def reply(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, media_type="application/json")


def refusal(error: Exception, status: int) -> Response:
    return reply({"error": str(error), "causes": [cause._asdict() for cause in causes_of(error)]}, status)


def may(right: str | None = None) -> Any:
    """The person asking, if their role has the right."""

    async def person(request: Request) -> Row:
        found: Row = request.state.person
        if right:
            people.require(found, right)
        return found

    return Depends(person)


def sent(kind: Any) -> Any:
    """The request's JSON, as a record of this kind."""

    async def decode(request: Request) -> object:
        try:
            return msgspec.json.decode(await _body(request), type=kind)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"The request is not valid: {error}.") from None

    return Depends(decode)


async def _body(request: Request) -> bytes:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > BODY_LIMIT:
            raise TooLargeError("One request may carry {size} MB at most.", size=BODY_LIMIT // 2**20)
    return bytes(content)


async def _corpus(request: Request) -> Any:
    return request.app.state.corpus


OpenCorpus = Annotated[Corpus, Depends(_corpus)]
Body = Annotated[bytes, Depends(_body)]
Offset = Annotated[int, Query(ge=0, lt=2**62)]
Anyone = Annotated[Row, may()]
Signer = Annotated[Row, may("record")]
Staff = Annotated[Row, may("watch")]
Reviewer = Annotated[Row, may("review")]
Annotator = Annotated[Row, may("annotate")]
Lead = Annotated[Row, may("manage")]
Expert = Annotated[Row, may("reference")]
