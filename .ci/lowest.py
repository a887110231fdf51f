"""Tries the package at the lowest versions that pyproject.toml allows, leaving out torch and what needs it.

`python .ci/lowest.py requirements` lists what to install, and `python .ci/lowest.py` runs in that environment.
"""

import ast
import importlib
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEFT_OUT = {"accelerate", "onnxscript", "tensorboard", "timm", "torch", "torchvision", "transformers"}


def print_requirements() -> None:
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    print(*(each for each in listed if re.split(r"[^\w-]", each)[0] not in LEFT_OUT), sep="\n")


@contextmanager
def unless_left_out() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name not in LEFT_OUT:
            raise


def import_modules() -> None:
    imported = 0
    for file in sorted((ROOT / "src").rglob("*.py")):
        name = ".".join(file.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
        if not name.endswith("__main__"):
            with unless_left_out():
                importlib.import_module(name)
                imported += 1
    print(f"Imported {imported} modules at the lowest bounds.")


def run_lazy_imports() -> None:
    """Heavy libraries are imported inside functions, which importing a module doesn't reach."""
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = ast.unparse(node).split()[1].partition(".")[0]
                if package not in {*LEFT_OUT, *sys.stdlib_module_names, "isharah", "_typeshed"}:
                    with unless_left_out():
                        exec(ast.unparse(node), {})


def start_command_line() -> None:
    """Typer reads every command's signature before it runs any."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "glosses.csv").write_text("id,gloss\na,GOOD MORNING\n", encoding="utf-8")
        for command in ("--help", "train --help", "corpus --help", "score glosses.csv glosses.csv"):
            subprocess.run(
                [sys.executable, "-m", "isharah", *command.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
            )


def check_ranges() -> None:
    """A browser can't seek in a video without them."""
    import asyncio

    from starlette.responses import FileResponse

    sent = []

    async def send(message: dict) -> None:
        sent.append(message)

    asyncio.run(
        FileResponse(__file__)({"type": "http", "method": "GET", "headers": [(b"range", b"bytes=0-1")]}, None, send)
    )
    assert sent[0]["status"] == 206, "Starlette ignores Range"


if __name__ == "__main__":
    if sys.argv[1:] == ["requirements"]:
        print_requirements()
    else:
        import_modules()
        run_lazy_imports()
        start_command_line()
        check_ranges()
