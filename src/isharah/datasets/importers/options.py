"""What the user says about the sources of an import."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from isharah.core.errors import InputError
from isharah.datasets.importers.columns import Columns
from isharah.datasets.importers.tiers import Labels, Roles


class Options(NamedTuple):
    media: Path | None
    roles: Roles
    sentences: Labels
    frame_rate: float | None  # if a segment list counts frames
    columns: Columns
    header: Sequence[str]  # of a table that has none
    folders: Sequence[str]  # what each level of folders is named by
    separator: str | None  # of glosses
    command: Sequence[str]  # this import as one would type it, less its columns, header and folders

    def command_with(self, *words: str) -> str:
        """A line to paste into a shell."""
        return f"\n  {shlex.join([*self.command, *words])}"

    def allow(self, path: Path, form: str, *allowed: str) -> None:
        """Refuse an option that would be ignored, since the source has this form."""
        given = {
            "--media": self.media,
            "a tier": self.roles.names,
            "--sentences": self.sentences,
            "--frame-numbers": self.frame_rate,
            "--column": self.columns,
            "--header": self.header,
            "--folders": self.folders,
            "--gloss-separator": self.separator,
        }
        for name, value in given.items():
            if value and name not in allowed:
                raise InputError(f"{path}: {name} is not for {form}. It is for {_USES[name]}.")


_USES = {
    "--media": "labels whose clips are elsewhere",
    **dict.fromkeys(("a tier", "--sentences", "--frame-numbers"), "ELAN and LosslessCut files only"),
    "--column": "a table or a segment list",
    "--header": "a table",
    "--folders": "folders that are named by their labels",
    "--gloss-separator": "your own labels",
}
