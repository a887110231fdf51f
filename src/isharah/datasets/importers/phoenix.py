"""RWTH-PHOENIX-Weather 2014 and 2014T, as distributed."""

from pathlib import Path

from isharah.core.errors import InputError, some
from isharah.core.records import SPLITS
from isharah.datasets.importers.source import Source
from isharah.datasets.protocols import from_splits
from isharah.formats.phoenix import PHOENIX_KEYS, from_phoenix
from isharah.formats.samples import row_samples
from isharah.formats.table import read_table

# From the label folder itself, from a corpus's root, and from the folder that its archive unpacks to.
_LABEL_FOLDERS = (".", "annotations/manual", "*multisigner/annotations/manual", "*/annotations/manual")


def read(folder: Path) -> Source | None:
    found = next((paths for home in _LABEL_FOLDERS if (paths := sorted(folder.glob(f"{home}/*.corpus.csv")))), [])
    if not found:
        return None
    if len(homes := {path.parent for path in found}) > 1:
        raise InputError(f"{folder} holds several PHOENIX corpora. Import one of: {some(sorted(homes))}.")
    return _source(folder, found)


def read_file(path: Path) -> Source:
    """One of its label files alone. Its clips are in no protocol unless its name says which split they are."""
    source = _source(path.parent, [path])
    if not source.protocols:
        samples = row_samples(from_phoenix(read_table(path, PHOENIX_KEYS)), source.problems)
        source.samples = {sample.id: sample for sample in samples.values()}
    return source


def _source(folder: Path, found: list[Path]) -> Source:
    source = Source(folder, language="de", fps=25)
    splits = {}
    for split in SPLITS:
        # 2014T also has train-complex-annotation, a second labelling of the same clips.
        for path in (path for path in found if split in path.name.split(".")):
            samples = row_samples(from_phoenix(read_table(path, PHOENIX_KEYS)), source.problems, f"{path.name}, ")
            splits[split] = list(samples.values())
            source.samples |= {sample.id: sample for sample in splits[split]}
    source.protocols = {"default": from_splits(splits)} if splits else {}
    frames = found[0].resolve().parent.parent.parent / "features" / "fullFrame-210x260px"
    source.media_root = frames if frames.is_dir() else None
    return source
