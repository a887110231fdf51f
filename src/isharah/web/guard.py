"""Who may ask, and how much. Whatever can be is decided before a request's body is read."""

import asyncio
import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from fastapi import HTTPException
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isharah.core.launch import own_cores
from isharah.core.text import counted
from isharah.web.hosting import SAFETY_HEADERS, is_cross_site, is_loopback
from isharah.web.places import Places

_COOKIE = "isharah-token"
_LOCKED_PAGE = Path(__file__).with_name("locked.html")
_PROXY_HEADERS = ("forwarded", "via", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-real-ip")


@dataclass(frozen=True)
class Limits:
    megabytes: int = 200  # of an upload
    seconds: int = 300  # of a clip
    queue: int = 64  # requests at once
    videos: int = 8  # of which videos
    cameras: int = field(default_factory=own_cores)  # live connections; as many videos are read at once


class Guard:
    def __init__(
        self, app: ASGIApp, limits: Limits, token: str | None, queue: Places, origins: Sequence[str] = ()
    ) -> None:
        self.app, self.limits, self.token, self._queue, self._origins = app, limits, token, queue, origins

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        received, is_post = 0, scope.get("method") == "POST"
        is_uploading = is_unanswered = is_post

        async def within_limit() -> Message:
            """A chunked upload states no length."""
            nonlocal received, is_uploading
            try:
                message = await (place.receive(receive) if place and is_uploading else receive())
            except TimeoutError:
                raise HTTPException(408, "The upload stalled. Send it again.", {"connection": "close"}) from None
            is_uploading = message.get("more_body", False)
            received += len(message.get("body", b""))
            if received > self.limits.megabytes * 1e6:
                raise HTTPException(413, self._too_large)
            return message

        async def with_headers(message: Message) -> None:
            nonlocal is_unanswered
            if message["type"] == "http.response.start":
                is_unanswered = False
                MutableHeaders(scope=message).update({**SAFETY_HEADERS, "cache-control": "no-store"})
            await send(message)

        if refusal := self._refusal(HTTPConnection(scope), is_post):
            return await (
                refusal(scope, receive, with_headers) if scope["type"] == "http" else send({"type": "websocket.close"})
            )
        with self._queue.take() if is_post else nullcontext() as place:
            try:
                await self.app(scope, within_limit, with_headers)
            except asyncio.CancelledError:  # which is how uvicorn ends the requests that outlast its shutdown
                if is_unanswered:
                    stopping = JSONResponse({"detail": "The server is stopping. Send the request again."}, 503)
                    await stopping(scope, receive, with_headers)

    @property
    def _too_large(self) -> str:
        return f"The upload is over the limit of {self.limits.megabytes:,} MB."

    def _refusal(self, request: HTTPConnection, is_post: bool) -> Response | None:
        def refuse(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
            return JSONResponse({"detail": cause}, status, headers)

        is_stranger = is_cross_site(request) and request.headers.get("origin") not in self._origins
        if request.scope.get("method") != "GET" and is_stranger:
            return refuse(403, "Pages of other sites may not use this server, unless --allow-origin names them.")
        if not self.token and not is_loopback(request.url.hostname or ""):  # another site's name may point here
            return refuse(403, "Under any name but localhost, the server needs a token. Set ISHARAH_TOKEN.")
        if not self.token and any(name in request.headers for name in _PROXY_HEADERS):  # which may say localhost
            return refuse(403, "Behind a proxy, the server needs a token. Set ISHARAH_TOKEN.")
        cookie = f"{_COOKIE}-{request.url.port or ''}"  # a browser shares cookies among a host's servers
        if self.token and request.url.path == "/" and self._has_token_in_address(request):
            welcome = RedirectResponse("./", 303)  # which takes the token out of the address bar
            welcome.set_cookie(cookie, self.token, httponly=True, samesite="lax", secure=request.url.scheme == "https")
            return welcome
        given = request.headers.get("authorization", "").partition(" ")[2] or request.cookies.get(cookie)
        is_socket = request.scope["type"] == "websocket"  # to which a browser can add no header
        if self.token and not self._is_token(given) and not (is_socket and self._has_token_in_address(request)):
            if "text/html" in request.headers.get("accept", ""):
                return HTMLResponse(_LOCKED_PAGE.read_bytes(), 401, {"www-authenticate": "Bearer"})
            cause = "Send the header 'Authorization: Bearer TOKEN' or, in a browser, open /?token=TOKEN."
            return refuse(401, cause, {"www-authenticate": "Bearer"})
        if int(request.headers.get("content-length", 0)) > self.limits.megabytes * 1e6:
            return refuse(413, self._too_large)
        if is_post and self._queue.are_full:
            return refuse(
                429, f"The queue is full, with {counted(self.limits.queue, 'request')}.", {"retry-after": "1"}
            )
        return None

    def _has_token_in_address(self, request: HTTPConnection) -> bool:
        """Encoded, or pasted as it is, in which case a + is no space."""
        pasted = unquote(request.url.query.removeprefix("token="))
        return self._is_token(request.query_params.get("token")) or self._is_token(pasted)

    def _is_token(self, given: str | None) -> bool:
        return secrets.compare_digest((given or "").encode(), str(self.token).encode())
