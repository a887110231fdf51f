"""What every request passes first: a valid link, and no other site behind it."""

from contextlib import suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isharah.corpus import people
from isharah.corpus.errors import DiskFullError
from isharah.corpus.store import Corpus
from isharah.web.hosting import SAFETY_HEADERS, is_cross_site
from isharah.web.studio.requests import reply

PAGES = Path(__file__).with_name("pages")

_JOIN = "/join/"
_COOKIE_SECONDS = 365 * 24 * 3600
_STYLED_INLINE = {"content-security-policy": "default-src 'none'; style-src 'unsafe-inline'"}  # it may load nothing


class Gate:
    """A link moves into a cookie when it is opened, and is looked up at each request, so revoking is instant."""

    def __init__(self, app: ASGIApp, corpus: Corpus) -> None:
        self.app, self.corpus = app, corpus
        self.cookie = f"isharah-{corpus.settings['key']}"  # cookies don't tell ports apart
        self.locked = (PAGES / "locked.html").read_bytes()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send) if scope["type"] == "lifespan" else None
        is_code = scope["path"].startswith(("/static/", "/pages/"))

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["cache-control"] = "private, no-cache" if is_code else "no-store"
                for name, value in SAFETY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        return await (await self._stop(Request(scope)) or self.app)(scope, receive, send_safely)

    async def _stop(self, request: Request) -> Response | None:
        """The answer to a request that goes no further."""
        path = request.scope["path"]
        joining = path.startswith(_JOIN) and request.method == "GET"
        token = path.removeprefix(_JOIN) if joining else request.cookies.get(self.cookie, "")
        if (person := people.holder(self.corpus, token)) is None:
            if path.startswith("/api/"):
                return reply({"error": "Open your personal link first."}, 401)
            return HTMLResponse(self.locked, 401, _STYLED_INLINE)
        arriving = joining or (path == "/" and request.method == "GET")  # as from a link in a message
        if is_cross_site(request) and not (arriving and request.headers.get("sec-fetch-dest") == "document"):
            return reply({"error": "Requests from other sites are refused."}, 403)
        if not joining:
            request.state.person = person
            return None
        with suppress(DiskFullError):
            await run_in_threadpool(people.note_opened, self.corpus, person)
        response = RedirectResponse("/", 303)
        response.set_cookie(self.cookie, token, _COOKIE_SECONDS, secure=request.url.scheme == "https", httponly=True)
        return response
