"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from isharah.core.text import clean

DatasetPath = Annotated[Path, Argument(metavar="DATASET", help="A dataset folder.")]
RunPath = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Protocol = Annotated[str | None, Option(metavar="P", help="Which protocol, if the dataset has several.")]
Fps = Annotated[float | None, Option(metavar="N", help="The frame rate of whatever doesn't state its own.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Force = Annotated[bool, Option("--force", help="Replace what is already there.")]
Html = Annotated[Path | None, Option(metavar="FILE", help="Also write a report, as one HTML file.")]
WithVideo = Annotated[bool, Option("--video", help="Put the signers' video of the worst clips in the report.")]
Cleanup = Annotated[
    str | None, Option(metavar="NAME", help="Rewrite before scoring: phoenix for glosses; lower or arabic for text.")
]
Tokenize = Annotated[
    Literal["13a", "intl", "zh", "char", "none"] | None,
    Option(help="How text is split into words; by default by its script."),
]
Rouge = Annotated[Literal["1.2", "mmtlb"] | None, Option(help="ROUGE-L's beta: 1.2 by default, or MMTLB's form.")]
Resample = Annotated[Literal["sentence", "signer"] | None, Option(help="What the 95% interval resamples.")]


def listed(names: str) -> list[str]:
    """From an option's A,B."""
    return [name for name in map(clean, names.split(",")) if name]


Elan = Annotated[
    Path | None,
    Option(metavar="FILE_OR_DIR", help="Your ELAN file, or a folder of them. --out is then a copy with a new tier."),
]
