"""Starting the server."""

from collections.abc import Callable

from starlette.types import ASGIApp

from isharah.apps.serve.app import create_app
from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.web.guard import Limits
from isharah.web.hosting import LOOPBACK, host_app


def serve(
    model: StrPath,
    host: str = LOOPBACK,
    port: int = 8000,
    limits: Limits | None = None,
    tell: Callable[[str], object] = print,
) -> None:
    """Serve until interrupted. The token is ISHARAH_TOKEN; off loopback, one is made up if that isn't set."""
    limits = limits or Limits()
    if min(limits.megabytes, limits.seconds, limits.queue) < 1:
        raise InputError("The limits on size, length and queue must be 1 or more.")

    def make_app(token: str | None) -> ASGIApp:
        from isharah.inference.model import load_model

        return create_app(load_model(model, hub=False), limits, token)

    host_app(make_app, host, port, tell)
