"""CSL-Daily, as distributed."""

import re
from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError
from isharah.core.log import log
from isharah.core.records import SPLITS
from isharah.datasets.importers.source import Source
from isharah.datasets.protocols import from_splits
from isharah.formats.plain_pickle import load_plain
from isharah.formats.samples import renamed, row_samples
from isharah.formats.table import Table, read_table

_NAME = re.compile(r"(S\d+)_(P\d+)_T\d+")  # sentence, signer, take


def read(folder: Path) -> Source | None:
    split_file = next((path for home in (".", "*") for path in sorted(folder.glob(f"{home}/split_1.txt"))), None)
    if split_file is None:
        return None
    source = Source(folder, language="zh", fps=30)
    for sample in row_samples(_labels(split_file.parent), source.problems, "labels, ").values():
        name = _NAME.fullmatch(sample.id)
        source.samples[sample.id] = replace(
            sample,
            text=sample.text and sample.text.replace(" ", ""),
            sentence=name[1] if name else None,
            signer=name[2] if name else None,
        )
    splits = defaultdict(list)
    for number, row in read_table(split_file, ("name",)).rows.items():
        if row.get("split") not in SPLITS:
            source.problems.append(f"split_1.txt, row {number}: the split is not train, dev or test")
        elif row.get("name") in source.samples:
            splits[row["split"]].append(source.samples[row["name"]])
        else:
            log.warning(f"{split_file}, row {number}: '{row.get('name')}' has no labels and is left out.")
    source.protocols["default"] = from_splits(splits)
    source.media_root = next((path for home in (".", "*") for path in folder.glob(f"{home}/frames_512x512")), None)
    return source


def _labels(folder: Path) -> Table:
    if (video_map := folder / "video_map.txt").is_file():
        return renamed(read_table(video_map, ("name",)), {"name": "id", "gloss": "gloss", "char": "text"})
    if not (pickle := folder / "csl2020ct_v2.pkl").is_file():
        raise InputError(f"{folder} has CSL-Daily's split_1.txt, but neither video_map.txt nor csl2020ct_v2.pkl.")
    try:
        rows = [
            {"id": clip["name"], "gloss": " ".join(clip["label_gloss"]), "text": "".join(clip["label_char"])}
            for clip in load_plain(pickle)["info"]
        ]
    except (LookupError, TypeError):
        raise InputError(f"{pickle} lacks an 'info' list of name, label_gloss and label_char.") from None
    return Table(str(pickle), ["id", "gloss", "text"], dict(enumerate(rows, 1)))
