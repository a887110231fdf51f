"""A dataset as a table and `.pose` files, with a manifest of what those can't hold."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
import xxhash

from isharah.core.errors import InputError, some
from isharah.core.extents import Extent
from isharah.core.files import atomic
from isharah.core.keypoints import Layout, Part
from isharah.core.log import log, track
from isharah.core.outputs import refuse_overwrite
from isharah.core.records import Poses, Sample, Video
from isharah.core.stored import Stored, write_stored
from isharah.core.text import clean, counted
from isharah.datasets.dataset import Dataset, Protocol
from isharah.datasets.faces import face_points
from isharah.datasets.protocols import checked_protocol
from isharah.formats.pose import format_pose, read_pose
from isharah.formats.samples import OWN_COLUMNS, format_times
from isharah.formats.table import format_csv

MANIFEST, TABLE, _POSES = "isharah-export.json", "clips.csv", "poses"
_PLAIN_NAME = re.compile(r"(?i)(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[\w.-]{0,49}")  # safe on every system
_LARGEST_SIDE = 2**16 - 1  # pixels, in a .pose header


class ClipFacts(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    fps: float | None = None  # which a .pose file rounds to 32 bits
    cut_from: Extent | None = None
    source_id: str | None = None
    video: Video | None = None


class Manifest(Stored, frozen=True):
    language: str | None
    layout: Layout | None
    file_layout: Layout | None  # the same points, as the .pose files name them
    protocols: dict[str, Protocol]  # for their order and what they keep apart; the table says who is in them
    protocol_columns: dict[str, str]  # names by column
    attribute_columns: dict[str, str]
    clips: dict[str, ClipFacts]


def export_dataset(dataset: Dataset, out: Path, *, no_face: bool, link_videos: bool, force: bool) -> None:
    refuse_overwrite(out, force, holding=(MANIFEST, TABLE, _POSES), inputs=(dataset.path, *dataset.videos))
    samples, protocols = list(dataset.samples.values()), _usable_protocols(dataset)
    taken = set(OWN_COLUMNS)
    protocol_columns = {"split" if name == "default" else _free_column(name, taken): name for name in protocols}
    attributes = dict.fromkeys(name for sample in samples for name in sample.attributes)
    attribute_columns = {_free_column(name, taken): name for name in attributes}
    files = _file_names(name for name in dataset.samples if name in dataset.keypoints)
    clips = {sample.id: _facts(dataset, sample, no_face, link_videos) for sample in samples}
    with atomic(out) as draft:
        draft.mkdir()
        _write_poses(dataset, {name: draft / file for name, file in files.items()}, no_face)
        file_layout = next((read_pose(draft / file).layout for file in files.values()), None)
        manifest = Manifest(
            dataset.language,
            dataset.keypoints.layout,
            file_layout,
            protocols,
            protocol_columns,
            attribute_columns,
            clips,
        )
        write_stored(draft / MANIFEST, manifest, indent=-1)
        (draft / TABLE).write_bytes(_table(samples, files, manifest).encode("utf-8-sig"))  # as Excel needs
    if not link_videos and (bare := [each.id for each in samples if each.video and each.id not in files]):
        log.warning(
            f"Videos are never copied, so only labels were written for {counted(len(bare), 'clip')}: {some(bare)}. "
            "Run `isharah extract` first, or add --link-videos."
        )


def _usable_protocols(dataset: Dataset) -> dict[str, Protocol]:
    protocols = {}
    for name in dataset.protocols:
        try:
            protocols[name] = checked_protocol(dataset, name)
        except InputError as error:
            log.warning(f"The protocol '{name}' is left out. {error}")
    return protocols


def _facts(dataset: Dataset, sample: Sample, no_face: bool, link_videos: bool) -> ClipFacts:
    video, entry = sample.video if link_videos else None, dataset.keypoints.get(sample.id)
    if entry is None:
        return ClipFacts(None, None, sample.source_id, video)
    whole = Extent(entry.digest, 0, entry.frames) if no_face else None  # so that a leak is still found
    return ClipFacts(entry.fps, entry.cut_from or whole, sample.source_id, video)


def _table(samples: list[Sample], files: dict[str, str], manifest: Manifest) -> str:
    columns: dict[str, list[str | None]] = {
        "id": [each.id for each in samples],
        "signer": [each.signer for each in samples],
        "sentence": [each.sentence for each in samples],
        "gloss": [" ".join(each.gloss) for each in samples],
        "gloss_times": [format_times(each.times) for each in samples],
        "text": [each.text for each in samples],
        "pose": [files.get(each.id) for each in samples],
    }
    for column, name in manifest.protocol_columns.items():
        splits = {split: set(ids) for split, ids in manifest.protocols[name].splits.items()}
        columns[column] = [" ".join(split for split in splits if each.id in splits[split]) for each in samples]
    for column, name in manifest.attribute_columns.items():
        columns[column] = [each.attributes.get(name) for each in samples]
    columns = {name: cells for name, cells in columns.items() if name in ("id", "gloss") or any(cells)}
    return format_csv([list(columns), *zip(*columns.values(), strict=True)])


def _free_column(name: str, taken: set[str]) -> str:
    column = clean(name).lower() or "_"
    while column in taken:
        column += "_"
    taken.add(column)
    return column


def _file_names(ids: Iterable[str]) -> dict[str, str]:
    """An id names its file if it can on every system, some of which ignore case. Otherwise it gains a digest."""
    files, taken = {}, set()
    for name in ids:
        stem = name
        while not _PLAIN_NAME.fullmatch(stem) or stem.casefold() in taken:
            words = "_".join(re.findall(r"\w+", name))[:32]
            stem = f"{words or 'clip'}-{xxhash.xxh3_64_hexdigest(stem.encode())}"
        taken.add(stem.casefold())
        files[name] = f"{_POSES}/{stem}.pose"
    return files


def _write_poses(dataset: Dataset, paths: dict[str, Path], no_face: bool) -> None:
    if (layout := dataset.keypoints.layout) is None:
        return
    hidden, portable = face_points(layout) if no_face else [], _portable(layout)
    for name, path in track(paths.items(), len(paths), "Writing keypoints"):
        poses, video = dataset.keypoints.read(name), dataset.samples[name].video
        keypoints = poses.keypoints.copy()
        keypoints[:, hidden] = np.nan
        if video and video.width and video.height:
            width, height = video.width, video.height
        else:
            width, height = (min(math.ceil(np.nanmax(keypoints[..., at], initial=1)), _LARGEST_SIDE) for at in (0, 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(format_pose(Poses(keypoints, portable, poses.fps), width, height))


def _portable(layout: Layout) -> Layout:
    """pose-format cuts names short unless they are ASCII, and our files don't keep their case."""

    def spelt(names: Iterable[str], kind: str) -> dict[str, str]:
        lower = {name: name.lower() for name in names}
        fits = len(set(lower.values())) == len(lower) and all(name.isascii() for name in lower)
        return lower if fits else {name: f"{kind}_{at}" for at, name in enumerate(lower)}

    parts, names = [], spelt((part.name for part in layout.parts), "part")
    for part in layout.parts:
        points = spelt(part.points, "point")
        edges = tuple((points[a], points[b]) for a, b in part.edges)
        parts.append(Part(names[part.name], tuple(points.values()), edges))
    return Layout(layout.name, tuple(parts))
