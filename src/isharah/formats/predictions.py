"""Predictions as CSV, JSON or a challenge submission."""

import io
import zipfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from isharah.core.errors import InputError
from isharah.core.files import write_file
from isharah.core.outputs import output_format
from isharah.core.records import Prediction, Sample
from isharah.core.text import clean, decode, split_glosses
from isharah.formats.table import format_csv
from isharah.formats.timeline import TIMELINE_SUFFIXES

_SUFFIXES = (".csv", ".json", ".zip", *TIMELINE_SUFFIXES)


class _Written(msgspec.Struct):
    predictions: list[Prediction]


def parse_predictions(content: bytes, source: str) -> list[Sample]:
    """The JSON that `write_predictions` makes."""
    try:
        predictions = msgspec.json.decode(decode(content, source), type=_Written).predictions
    except msgspec.DecodeError as error:
        raise InputError(f"{source} is not JSON from `isharah predict`: {error}.") from None
    return [
        Sample(str(each.id), split_glosses(" ".join(each.glosses)), each.text and clean(each.text))
        for each in predictions
    ]


def check_destination(path: Path, split: str | None) -> None:
    """Raise now whatever would stop the predictions from being written after the work."""
    if output_format(path, _SUFFIXES) == ".zip":
        _submission_member(path, split)


def predictions_csv(predictions: Sequence[Prediction], *, verbatim: bool = False) -> str:
    width = 3 if any(each.text is not None for each in predictions) else 2
    rows = [("id", "gloss", "text"), *((each.id, " ".join(each.glosses), each.text) for each in predictions)]
    return format_csv([row[:width] for row in rows], verbatim=verbatim)


def write_predictions(path: Path, predictions: Sequence[Prediction], signature: str, split: str | None) -> None:
    """The suffix of `path` picks among CSV, JSON and a submission."""
    match path.suffix.lower():
        case ".json":
            content = msgspec.json.encode({"signature": signature, "predictions": predictions})
            write_file(path, msgspec.json.format(content, indent=1))
        case ".zip":
            with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(_submission_member(path, split), predictions_csv(predictions, verbatim=True))
            write_file(path, packed.getvalue())
        case _:
            write_file(path, predictions_csv(predictions))


def _submission_member(path: Path, split: str | None) -> str:
    name = split or path.stem
    if name not in ("dev", "test"):
        raise InputError(f"{path}: a submission holds the dev or the test split. Choose one with --split.")
    return f"{name}.csv"
