"""Our own forms as sources: a dataset, and the folder that `export` makes of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from isharah.core.errors import InputError, about
from isharah.core.keypoints import Layout
from isharah.core.records import Poses
from isharah.core.stored import read_stored
from isharah.datasets.dataset import Dataset, Protocol
from isharah.datasets.export import MANIFEST, TABLE, ClipFacts, Manifest
from isharah.datasets.importers.poses import read_poses
from isharah.datasets.importers.source import SPLIT_NAMES, Source
from isharah.datasets.importers.table import add_rows
from isharah.datasets.protocols import checked_protocol, from_splits
from isharah.formats.table import Table, read_table


def is_export(path: Path) -> bool:
    """Whether it is such a folder, or its table."""
    return ((path.parent if path.name == TABLE else path) / MANIFEST).is_file()


def read_dataset(folder: Path) -> Source:
    dataset = Dataset(folder)
    protocols = {name: checked_protocol(dataset, name) for name in dataset.protocols}
    keypoints = partial(_stored_keypoints, dataset)
    return Source(folder, dataset.samples, protocols, language=dataset.language, read_keypoints=keypoints)


def read_export(path: Path) -> Source:
    """Nothing is guessed. The table may have been edited, and then it wins over the manifest."""
    folder = path if path.is_dir() else path.parent
    manifest = read_stored(folder / MANIFEST, Manifest)
    source = Source(folder, language=manifest.language, read_keypoints=partial(_exported_keypoints, manifest))
    table = read_table(folder / TABLE, problems=source.problems)
    columns = {"split": "default"} | manifest.protocol_columns
    numbers = add_rows(source, table, known_ids=manifest.clips)
    for name, sample in source.samples.items():
        facts = manifest.clips.get(name, ClipFacts())
        attributes = {
            manifest.attribute_columns.get(column, column): cell
            for column, cell in sample.attributes.items()
            if column not in columns
        }
        source.samples[name] = replace(sample, attributes=attributes, source_id=facts.source_id, video=facts.video)
    for column, name in columns.items():
        if (protocol := _protocol(source, table, numbers, column, manifest.protocols.get(name))).splits:
            source.protocols[name] = protocol
    return source


def _protocol(source: Source, table: Table, numbers: dict[str, int], column: str, stated: Protocol | None) -> Protocol:
    splits = defaultdict(list)
    for name, number in numbers.items():
        for word in table.rows[number].get(column, "").split():
            if split := SPLIT_NAMES.get(word.lower()):
                splits[split].append(source.samples[name])
            else:
                source.problems.append(f"row {number}: the split '{word}' is not train, dev or test")
    found = from_splits(splits)
    return stated if stated and _members(stated) == _members(found) else found


def _members(protocol: Protocol) -> dict[str, set[str]]:
    return {split: set(ids) for split, ids in protocol.splits.items()}


def _stored_keypoints(dataset: Dataset, source: Source, pickles: Sequence[Path]) -> Iterator[tuple[str, Poses]]:
    if pickles and dataset.keypoints:
        raise InputError(f"{dataset.path} has keypoints already, so --poses is not for it.")
    yield from read_poses(source, pickles)
    for name in (name for name in source.samples if name in dataset.keypoints):
        poses, entry = dataset.keypoints.read(name), dataset.keypoints[name]
        with about(dataset.path):
            poses = _in_layout(replace(poses, fps=entry.fps or source.fps, cut_from=entry.cut_from), source.layout)
        yield name, poses


def _exported_keypoints(manifest: Manifest, source: Source, pickles: Sequence[Path]) -> Iterator[tuple[str, Poses]]:
    wanted, source.layout = source.layout, manifest.file_layout or source.layout
    for name, poses in read_poses(source, pickles):
        facts = manifest.clips.get(name, ClipFacts())
        fps = facts.fps if facts.fps and float(np.float32(facts.fps)) == poses.fps else poses.fps
        restored = Poses(poses.keypoints, manifest.layout or poses.layout, fps, poses.cut_from or facts.cut_from)
        with about(source.folder):
            restored = _in_layout(restored, wanted)
        yield name, restored


def _in_layout(poses: Poses, layout: Layout | None) -> Poses:
    return Poses(poses.as_layout(layout), layout, poses.fps, poses.cut_from) if layout else poses
