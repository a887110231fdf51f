"""Serving an app safely: where it listens, which requests it refuses, and what its pages may load."""

import ipaddress
import mimetypes
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp

from isharah.core.errors import InputError

LOOPBACK = "127.0.0.1"
SAFETY_HEADERS = {
    "content-security-policy": "default-src 'self'; media-src 'self' blob:; img-src 'self' data:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}

# Python takes these from the Windows registry, where other programs may have made .js text/plain. No browser runs that.
_PAGE_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
for _suffix, _type in _PAGE_TYPES.items():
    mimetypes.add_type(_type, _suffix)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_cross_site(request: HTTPConnection) -> bool:
    """Whether a browser sent this for another site's page. Other clients send neither header."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket and its address. Port 0 takes any that is free."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"Can't listen on {host}, port {port}: {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
    name = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    return listener, f"http://{name}:{listener.getsockname()[1]}"


def run(app: ASGIApp, listener: socket.socket) -> None:
    """Serve until interrupted. Requests aren't logged, since an address can hold a secret."""
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, server_header=False, timeout_graceful_shutdown=3
    )
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])


def host_app(make_app: Callable[[str | None], ASGIApp], host: str, port: int, tell: Callable[[str], object]) -> None:
    """Serve `make_app(token)` until interrupted, and `tell` its address. A busy port is refused before it is made.

    The token is ISHARAH_TOKEN; off loopback, one is made up if that isn't set.
    """
    given = os.environ.get("ISHARAH_TOKEN")
    token = given or (None if is_loopback(host) else secrets.token_urlsafe(24))
    listener, address = listen(host, port)
    with listener:
        app = make_app(token)
        tell(f"{address}/" + (f"?token={'$ISHARAH_TOKEN' if given else token}" if token else ""))
        run(app, listener)


def site_address(url: str, option: str = "--url") -> str:
    """Check an address that the user gave, and spell it as a browser spells an origin."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and url.rstrip("/").endswith(f"//{parts.netloc}"):
            return url.rstrip("/").lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    raise InputError(f"{option} takes an address with no path, such as https://signs.example.org, not '{url}'.")
