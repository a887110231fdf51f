"""The command that shows a dataset in the browser."""

from pathlib import Path
from typing import Annotated

from typer import Option

from isharah.cli.options import DatasetPath
from isharah.core.log import log


def view(
    dataset: DatasetPath,
    run: Annotated[
        Path | None, Option("--run", metavar="RUN", help="Show its reading of each clip, the worst first.")
    ] = None,
    port: Annotated[int, Option(metavar="N", help="0 takes any that is free.")] = 8001,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token, which is printed.")
    ] = "127.0.0.1",
) -> None:
    """Search and play a dataset's clips in the browser."""
    from isharah.apps.view import server

    def tell(address: str) -> None:
        log.info("Open this address to see the clips. Ctrl-C stops.")
        print(address, flush=True)

    server.view(dataset, run, host, port, tell)
