"""Starting the server."""

import os
import secrets
from collections.abc import Callable

from isharah.apps.serve.app import create_app
from isharah.core.errors import InputError
from isharah.core.files import StrPath
from isharah.web.guard import Limits
from isharah.web.hosting import LOOPBACK, is_loopback, listen, run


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
    given = os.environ.get("ISHARAH_TOKEN")
    token = given or (None if is_loopback(host) else secrets.token_urlsafe(24))
    listener, address = listen(host, port)
    with listener:
        from isharah.inference.model import load_model

        app = create_app(load_model(model, hub=False), limits, token)
        tell(f"{address}/" + (f"?token={'$ISHARAH_TOKEN' if given else token}" if token else ""))
        run(app, listener)
