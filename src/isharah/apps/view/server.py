"""Starting the viewer."""

from collections.abc import Callable

from starlette.types import ASGIApp

from isharah.apps.view.app import create_app
from isharah.core.files import StrPath
from isharah.datasets.dataset import load_dataset
from isharah.web.hosting import host_app


def view(dataset: StrPath, run: StrPath | None, host: str, port: int, tell: Callable[[str], object]) -> None:
    """Serve until interrupted."""
    opened = load_dataset(dataset)

    def make_app(token: str | None) -> ASGIApp:
        if run is None:
            return create_app(opened, None, token)
        from isharah.inference.model import load_model

        return create_app(opened, load_model(run, hub=False), token)

    host_app(make_app, host, port, tell)
