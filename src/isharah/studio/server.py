"""The corpus's web app."""

from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.studio.background.worker import working
from isharah.studio.corpus import errors
from isharah.studio.corpus.queues import Queues
from isharah.studio.corpus.store import PORT, Corpus
from isharah.studio.routes import contributing, managing, reviewing
from isharah.studio.routes.gate import PAGES, Gate
from isharah.studio.routes.requests import refusal
from isharah.web import STATIC, hosting

_STATUSES = {
    errors.ForbiddenError: 403,
    errors.MissingError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.NotVideoError: 415,
    errors.DiskFullError: 507,
}


def create_app(corpus: Corpus) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.corpus, app.state.queues = corpus, Queues(corpus)
    app.add_middleware(Gate, corpus=corpus)
    for routes in (contributing, reviewing, managing):
        app.include_router(routes.router)
    app.get("/")(lambda: FileResponse(PAGES / "index.html"))
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/pages", StaticFiles(directory=PAGES))
    for kind in (InputError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    return app


def serve(
    corpus: Corpus,
    *,
    host: str = hosting.LOOPBACK,
    port: int = PORT,
    url: str | None = None,
    upload_limit: int | None = None,
    workers: int = 1,
    init: Path | None = None,
    on_ready: Callable[[], object] = lambda: None,
) -> None:
    """Run the studio and its background work until interrupted. The corpus remembers `url` and `upload_limit`."""
    public_url = url and hosting.site_address(url)
    listener, local_url = hosting.listen(host, port)
    with listener, working(corpus, workers, init):
        corpus.configure(local_url=local_url, public_url=public_url, upload_limit=upload_limit)
        if not hosting.is_loopback(host) and not corpus.settings["url"].startswith("https:"):
            log.warning("Without HTTPS, links and videos cross the network readable, and browsers deny the camera.")
        on_ready()
        hosting.run(create_app(corpus), listener)


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = InputError("; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()))
    return refusal(error, _STATUSES.get(type(error), 400))
