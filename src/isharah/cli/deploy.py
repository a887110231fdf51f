"""Commands that put a trained model to use, or take a dataset out."""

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
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may call the API. Repeat it for several.")
    ] = None,
) -> None:
    """Serve an HTTP API, and a camera page with live captions."""
    from isharah.apps.serve import server
    from isharah.web.guard import Limits

    def tell(address: str) -> None:
        log.info("Open this address for live captions. /docs describes the API, and Ctrl-C stops.")
        print(address, flush=True)

    server.serve(run, host, port, Limits(max_mb, max_seconds, max_queue), tell, allow_origin or ())


def export(
    source: Annotated[Path, Argument(metavar="DATASET | RUN", help="A dataset folder, or a run folder.")],
    out: Annotated[Path, Argument(metavar="DIR | FILE.onnx", help="A folder for a dataset, or a file for a run.")],
    no_face: Annotated[bool, Option("--no-face", help="Leave out a dataset's points on the face and head.")] = False,
    link_videos: Annotated[
        bool, Option("--link-videos", help="Record where a dataset's videos are. They are never copied.")
    ] = False,
    force: Force = False,
) -> None:
    """Write a dataset as a table and .pose files, or a recogniser as ONNX."""
    isharah.export(source, out, no_face=no_face, link_videos=link_videos, force=force)
    size = sum(file.stat().st_size for file in (out, *out.rglob("*")) if file.is_file())
    log.info(f"Wrote {out}, of {size / 1e6:,.1f} MB.")
