"""Commands that put a trained model to use."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import isharah
from isharah.cli.options import Force, RunPath
from isharah.core.log import log


def serve(
    run: RunPath,
    port: Annotated[int, Option(metavar="N", help="0 takes any that is free.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token, which is printed.")
    ] = "127.0.0.1",
    max_mb: Annotated[int, Option(metavar="N", help="Of an upload.")] = 200,
    max_seconds: Annotated[int, Option(metavar="N", help="Of a clip.")] = 300,
    max_queue: Annotated[int, Option(metavar="N", help="Requests at once.")] = 64,
) -> None:
    """Serve an HTTP API, and a camera page with live captions."""
    from isharah.apps.serve import server
    from isharah.web.guard import Limits

    def tell(address: str) -> None:
        log.info("Open this address for live captions. /docs describes the API, and Ctrl-C stops.")
        print(address, flush=True)

    server.serve(run, host, port, Limits(max_mb, max_seconds, max_queue), tell)


def export(run: RunPath, out: Annotated[Path, Argument(metavar="FILE.onnx")], force: Force = False) -> None:
    """Write a recogniser as ONNX, for any clip length."""
    isharah.export(run, out, force=force)
    log.info(f"Wrote {out}, of {out.stat().st_size / 1e6:,.1f} MB.")
