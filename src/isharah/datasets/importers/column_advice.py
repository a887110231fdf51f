"""What to tell someone whose table has no column 'id'. The guesses here are only ever shown, never acted on."""

import re
from collections.abc import Sequence
from pathlib import Path

from isharah.core.errors import some
from isharah.datasets.importers.options import Options
from isharah.datasets.importers.source import SPLIT_NAMES
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES
from isharah.formats.table import first_rows

_NAMES = {
    "signer": re.compile(r"(signer|speaker|participant|subject|person)([ _-]?(id|name))?"),
    "start": re.compile(r"(start|begin)([ _-]?(time|s|seconds|realigned))?"),
    "end": re.compile(r"(end|stop)([ _-]?(time|s|seconds|realigned))?"),
}


def column_advice(path: Path, options: Options) -> str:
    """The table's first row, and the commands to try if that is its header and if it isn't."""
    rows, delimiter = first_rows(path)
    if not rows:
        return ""
    first = rows[0]
    advice = f"\nIts first row has: {some((cell[:40] for cell in first), 24)}."
    if not any(re.fullmatch(r"[\d.,:]+", cell) for cell in first):
        names = [cell.lower() for cell in first]
        chosen = {own: names[at] for own, at in _guess(rows[1:], names).items()}
        chosen |= {own: name for own, name in options.columns.items() if name in names}
        words = [word for own, name in chosen.items() if own != name for word in ("--column", f"{own}={name}")]
        advice += "\nIf those name the columns, say which is which with --column id=NAME and so on, as in:"
        advice += options.command_with(*words)
    places = _guess(rows, [""] * len(first))
    by_place = {at: own for own, at in places.items()}
    header = [by_place.get(at, f"column{at + 1}") for at in range(len(first))]
    words = ["--header", ",".join(header)]
    line = f"add the line {delimiter.join(header)} above it, or " if delimiter and "id" in header else ""
    if "id" not in header:  # the file's name serves as the id too
        files = by_place[places["id"]]
        words += ["--column", f"id={files}", "--column", f"{files}={files}"]
    return f"{advice}\nIf that row is a clip, {line}name the columns in order, as in:{options.command_with(*words)}"


def _guess(rows: Sequence[Sequence[str]], names: Sequence[str]) -> dict[str, int]:
    """Places by our names, the id first."""
    from isharah.media.video import VIDEO_SUFFIXES

    columns = {at: [row[at] for row in rows if row[at]] for at in range(len(names))}
    places = {own: at for at, name in enumerate(names) for own, usual in _NAMES.items() if usual.fullmatch(name)}
    for at, cells in columns.items():
        for own, suffixes in (("video", tuple(VIDEO_SUFFIXES)), ("pose", KEYPOINT_SUFFIXES)):
            if cells and all(cell.lower().endswith(suffixes) for cell in cells):
                places.setdefault(own, at)
        if cells and all(cell.lower() in SPLIT_NAMES for cell in cells):
            places.setdefault("split", at)
    free = [at for at in columns if at not in places.values()]
    words = [at for at in free if any(re.search(r"[^\W\d]", cell) for cell in columns[at])]
    label = max(words, key=lambda at: (sum(cell.count(" ") for cell in columns[at]), at), default=None)
    files = [places[own] for own in ("video", "pose") if own in places]
    unique = [at for at in (*free, *files) if at != label and len(set(columns[at])) == len(rows)]
    places = {"id": next(iter(unique), 0)} | places
    if label is not None and label != places["id"]:
        is_text = any(cell.endswith(tuple(".?!。؟")) for cell in columns[label])
        places["text" if is_text else "gloss"] = label
    return places
