"""What every request passes first: a valid link of the person that it names, and no other site behind it."""

import base64
import hashlib
import re
from contextlib import suppress
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from isharah.studio.corpus import people
from isharah.studio.corpus.errors import DiskFullError, RefusalError
from isharah.studio.corpus.store import Corpus
from isharah.studio.routes.requests import refusal, reply
from isharah.web.hosting import SAFETY_HEADERS, is_cross_site

PAGES = Path(__file__).parent.with_name("pages")

_JOIN = "/join/"
_COOKIE_SECONDS = 365 * 24 * 3600
_STORAGE_CODE = ("/pages/locked.js", "/pages/storage.js")


class Gate:
    """A link moves into a cookie when it is opened, and is looked up at each request, so revoking is instant.

    Tabs share their cookies, so each person has a cookie of their own, and a request names its person by their
    handle: in the header `Isharah-Person` or, for a page or a video, as `?as=`.
    """

    def __init__(self, app: ASGIApp, corpus: Corpus) -> None:
        self.app, self.corpus = app, corpus
        self.key = corpus.settings["key"]
        self.prefix = f"isharah-{self.key}"  # of our cookies' names, since cookies don't tell ports apart
        self.locked = (PAGES / "locked.html").read_text("utf-8")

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
        path, reading = request.scope["path"], request.method == "GET"
        joining = path.startswith(_JOIN) and reading
        # A link in a message arrives from another site.
        arriving = (joining or path == "/") and reading and request.headers.get("sec-fetch-dest") == "document"
        if is_cross_site(request) and not arriving:
            return refusal(RefusalError("Requests from other sites are refused."), 403)
        if joining:
            return await self._join(request, path.removeprefix(_JOIN))
        cookies = {name: token for name, token in request.cookies.items() if name.startswith(self.prefix)}
        # A browser whose link is dead must still be able to delete the videos that it had not sent.
        if cookies and path == "/api/withdrawn":
            return reply({"key": self.key, "people": people.withdrawn(self.corpus)})
        if cookies and path in _STORAGE_CODE:
            return None
        holders = {name: person for name, token in cookies.items() if (person := people.holder(self.corpus, token))}
        present = {person["handle"]: person for person in holders.values()}
        handle = request.headers.get("isharah-person") or request.query_params.get("as")
        if not present or (handle and handle not in present):
            return self._lock_out(path)
        if not path.startswith(("/api/", "/media/")):
            return None
        # Pages from before there were handles name nobody, and their one cookie was whoever's came last.
        unmistakable = len(present) == 1 if path == "/api/me" else len(cookies) == 1 and self.prefix not in cookies
        if not handle and not unmistakable:
            return refusal(RefusalError("It isn't clear whose page this is. Open your personal link again."), 409)
        person = present[handle or next(iter(present))]
        if (request.method, path) == ("DELETE", "/api/me"):
            response = reply({})
            for name in (name for name, holder in holders.items() if holder["id"] == person["id"]):
                _set_cookie(request, response, name, "none")  # it stays, as the sign of a shared browser
            return response
        request.state.person = person | {"shared": len(present) > 1}
        return None

    async def _join(self, request: Request, token: str) -> Response:
        person = people.holder(self.corpus, token)
        if person is None:
            return self._lock_out(_JOIN)
        with suppress(DiskFullError):
            await run_in_threadpool(people.note_opened, self.corpus, person)
        response = RedirectResponse(f"/?as={person['handle']}", 303)
        _set_cookie(request, response, f"{self.prefix}-{person['handle']}", token)
        return response

    def _lock_out(self, path: str) -> Response:
        if path.startswith("/api/"):
            return reply({"error": "Open your personal link first."}, 401)
        return HTMLResponse(self.locked, 401, {"content-security-policy": _policy_of(self.locked)})


def _policy_of(page: str) -> str:
    """The locked page has its script and style inline, since a stranger can load nothing else."""
    (script,) = re.findall("<script>(.*?)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return f"default-src 'none'; script-src 'self' 'sha256-{digest}'; connect-src 'self'; style-src 'unsafe-inline'"


def _set_cookie(request: Request, response: Response, name: str, token: str) -> None:
    response.set_cookie(name, token, _COOKIE_SECONDS, secure=request.url.scheme == "https", httponly=True)
