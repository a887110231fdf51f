"""Starting the server."""

from collections.abc import Callable, Sequence

from starlette.types import ASGIApp

from isharah.apps.serve.app import create_app
from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.web.guard import Limits
from isharah.web.hosting import LOOPBACK, host_app, site_address


def serve(
    model: StrPath,
    host: str = LOOPBACK,
    port: int = 8000,
    limits: Limits | None = None,
    tell: Callable[[str], object] = print,
    origins: Sequence[str] = (),
) -> None:
    """Serve until interrupted. The token is ISHARAH_TOKEN; off loopback, one is made up if that isn't set."""
    limits = limits or Limits()
    if min(limits.megabytes, limits.seconds, limits.queue) < 1:
        raise InputError("The limits on size, length and queue must be 1 or more.")
    origins = [site_address(origin, "--allow-origin") for origin in origins]

    def make_app(token: str | None) -> ASGIApp:
        from isharah.inference.model import load_model

        return create_app(load_model(model, hub=False), limits, token, origins)

    host_app(make_app, host, port, tell)
