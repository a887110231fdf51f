"""Sphinx's settings. The source folder is the repository's root, so that links are the same as on a git host."""

import re
import shutil
from pathlib import Path

from sphinx.application import Sphinx

import isharah

project = html_title = "isharah"
release = isharah.__version__

root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md"]
exclude_patterns = [".*", "build", "node_modules"]  # not even searched

extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 4
smartquotes = False  # they would turn an option's two hyphens into a dash
default_role = "code"  # docstrings put names in single backticks
autodoc_member_order = "bysource"
python_maximum_signature_line_length = 90
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_show_copyright = html_copy_source = html_use_index = html_domain_indices = False
html_show_search_summary = False  # a site that is opened as files can't fetch its own pages


def add_menu(app: Sphinx, page: str, source: list[str]) -> None:
    """Each of the README's tables of pages becomes a part of the menu."""
    if page != root_doc:
        return
    tables = re.findall(r"^\| (To .+?) \| Covers \|\n(.+?)\n\n", source[0], re.M | re.S)
    menu = {caption: re.findall(r"\]\((.+?)\.md\)", rows) for caption, rows in tables}
    for caption, pages in {**menu, "The project": ["CONTRIBUTING", "CHANGELOG"]}.items():
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```\n"])


def add_index(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copyfile(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_menu)
    app.connect("build-finished", add_index)
