"""The command line: parse, call, print. Commands import their work when run, so that `--help` is instant."""

import io
import logging
import sys
from contextlib import nullcontext, redirect_stdout
from typing import Annotated

import typer

from isharah.cli import corpus, data, deploy, models, predicting, scores, segmenting, view
from isharah.core.errors import InputError
from isharah.core.launch import rank
from isharah.core.log import log
from isharah.core.version import VERSION

app = typer.Typer(
    help="Continuous sign language, from phone recordings to a benchmarked recogniser. Start with `isharah demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(models.demo)
app.command("import")(data.import_)
for command in (
    data.extract,
    data.split,
    data.stats,
    data.audit,
    view.view,
    models.models,
    models.train,
    models.adapt,
    predicting.evaluate,
    predicting.predict,
    models.benchmark,
    segmenting.cut,
    segmenting.check,
    segmenting.align,
    deploy.serve,
    deploy.export,
    scores.score,
    scores.compare,
):
    app.command()(command)
app.add_typer(corpus.app, name="corpus")
app.command()(corpus.studio)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"isharah {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar swaps the stream to print above itself.
        print(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage(), file=sys.stderr)


def main(args: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would redirect it in a code page that lacks most glosses
    log.handlers, log.propagate = [_Messages()], False
    # Under a launcher the first process speaks for all, except in `extract`, where each has its own results.
    silent = rank() and "extract" not in (args or sys.argv[1:])[:1]
    log.setLevel(logging.ERROR if silent else logging.INFO)
    try:
        with redirect_stdout(io.StringIO()) if silent else nullcontext():
            app(args, prog_name="isharah")
    except (InputError, OSError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and named else error
        print(f"Error: {cause}", file=sys.stderr)
        sys.exit(2)
