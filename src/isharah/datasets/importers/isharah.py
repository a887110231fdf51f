"""Isharah's label folders: the official release and both challenge years."""

import re
from collections.abc import Collection
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError
from isharah.core.layouts import ISHARAH86
from isharah.core.records import SPLITS, Sample
from isharah.datasets.dataset import Apart, Dataset
from isharah.datasets.importers.columns import with_own_names
from isharah.datasets.importers.source import Source
from isharah.datasets.protocols import from_splits
from isharah.formats.isharah import ISHARAH_ID, with_id_fields
from isharah.formats.samples import row_samples
from isharah.formats.table import read_table

TASKS: dict[str, Apart] = {"si": "signers", "us": "sentences"}
_COLUMNS = {"id", "gloss", "text"}


def read(folder: Path) -> Source | None:
    files = _label_files(folder)
    if not files:
        return None
    source = Source(folder, language="ar", layout=ISHARAH86)
    splits: dict[str, dict[str, list[Sample]]] = {}
    for (task, split), path in files.items():
        label = f"{path.parent.name}/{path.name}, "
        members = splits.setdefault(task, {}).setdefault(split, [])
        table = with_own_names(read_table(path), {})
        samples = row_samples(table, source.problems, label)
        is_own = set(table.columns) <= _COLUMNS and 2 * sum(_is_own_id(each.id) for each in samples.values()) > len(
            samples
        )
        for number, sample in samples.items():
            if sample.id.isdecimal():  # in 2025 each task numbers its test clips from 1
                sample = replace(sample, id=f"{task}_{split}_{sample.id}", source_id=sample.id)
            earlier = source.samples.get(sample.id, sample)
            if sample.gloss and earlier.gloss and sample.gloss != earlier.gloss:
                source.problems.append(f"{label}row {number}: {sample.id} has other glosses in another file")
            merged = replace(sample, gloss=sample.gloss or earlier.gloss, text=sample.text or earlier.text)
            source.samples[sample.id] = with_id_fields(merged) if is_own else merged
            members.append(sample)
    has_signers = any(sample.signer for sample in source.samples.values())  # or else none are known to be apart
    source.protocols = {
        task: from_splits(splits[task], TASKS[task] if has_signers or task != "si" else "clips") for task in splits
    }
    return source


def made(dataset: Dataset) -> bool:
    """Whether a dataset looks as `read` leaves one."""
    return dataset.language == "ar" and all(
        sample.source_id or (sample.id == f"{sample.signer}_{sample.sentence}" and ISHARAH_ID.fullmatch(sample.id))
        for sample in dataset.samples.values()
    )


def _is_own_id(sample_id: str) -> bool:
    return sample_id.isdecimal() or bool(ISHARAH_ID.fullmatch(sample_id))


def numbered_clips(source: Source, pickle: Path, keys: Collection[str]) -> dict[str, str]:
    """Sample ids by key, for a pickle of one task's numbered test clips. Empty for any other pickle."""
    tasks = {
        task: {
            sample.source_id: sample.id
            for ids in protocol.splits.values()
            for each in ids
            if (sample := source.samples[each]).source_id
        }
        for task, protocol in source.protocols.items()
    }
    numbers = {key for key in keys if key.isdecimal()}
    if not numbers or not any(tasks.values()):
        return {}
    holding = [task for task, clips in tasks.items() if numbers <= clips.keys()]
    exact = [task for task in holding if len(tasks[task]) == len(numbers)]
    named = _tasks_named(pickle.stem) or _tasks_named(pickle.parent.name)
    if len(named) == 1 and named[0] not in holding:
        raise InputError(f"{pickle} is named for the {named[0].upper()} task, but has clips that its test list lacks.")
    for candidates in (named, exact, holding):
        if len(candidates) == 1:
            return tasks[candidates[0]]
    raise InputError(f"{pickle}: can't tell which task's numbered test clips these are. Put SI or US in its name.")


def _tasks_named(name: str) -> list[str]:
    return [task for task in TASKS if task in re.findall("[a-z]+", name.lower())]


def _label_files(folder: Path) -> dict[tuple[str, str], Path]:
    """By task and split. `folder` holds SI and US, directly or in a subfolder, or is one of them."""
    near = [folder.resolve(), *sorted(folder.glob("*")), *sorted(folder.glob("[Aa]nnotations*/*"))]
    files: dict[tuple[str, str], Path] = {}
    for task in TASKS:
        paths = [path for home in near if home.name.lower() == task for path in sorted(home.glob("*"))]
        for split in SPLITS:
            matches = [path for path in paths if re.fullmatch(rf"({task}_)?{split}\.(txt|csv)", path.name.lower())]
            if len(matches) > 1:
                raise InputError(f"{matches[0]} and {matches[1]} both list the {split} clips. Keep one.")
            if matches:
                files[task, split] = matches[0]
    return files
