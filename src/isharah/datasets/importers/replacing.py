"""What `import --force` keeps of the dataset that it replaces."""

import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.stored import read_stored, write_stored
from isharah.datasets.dataset import Dataset, Protocol
from isharah.datasets.importers import isharah
from isharah.datasets.protocols import split_overlap


def carry_over(old: Path, new: Dataset) -> None:
    """Copy the protocols that no import made, and the user's own files. Caches and previews show the old clips."""
    for path in sorted(old.glob("previews/*")):
        if not path.name.endswith(".preview.mp4"):
            _copy(path, new.path / "previews" / path.name)
    paths = [path for path in sorted(old.glob("protocols/*")) if not _is_imported(path, old)]
    imported, names = {name.casefold() for name in new.protocols}, {path.name.casefold() for path in paths}
    for path in paths:
        name = path.name
        if path.suffix == ".json" and path.stem.casefold() in imported:
            free = (f"{path.stem}-kept{at if at > 1 else ''}.json" for at in count(1))
            name = next(each for each in free if each.casefold() not in names)
            log.warning(f"This import has a protocol '{path.stem}' too, so the earlier one is now '{Path(name).stem}'.")
        _copy(path, new.path / "protocols" / name)
    for name in new.protocols:
        if name.casefold() not in imported and (misfit := _misfit(new, name)):
            _mark_as_split(new.path / "protocols" / f"{name}.json")
            log.warning(f"The protocol '{name}' was kept, but {misfit}. Make it again with `isharah split --force`.")


def _mark_as_split(path: Path) -> None:
    """So that `checked_protocol` checks it. An older protocol doesn't say what made it, but no import made this."""
    with suppress(InputError):
        protocol = read_stored(path, Protocol)
        if protocol.imported is None:
            path.unlink()  # it may be a link to the user's own file
            write_stored(path, replace(protocol, imported=False), indent=-1)


def _copy(path: Path, to: Path) -> None:
    to.parent.mkdir(exist_ok=True)
    if path.is_dir():
        shutil.copytree(path, to, symlinks=True)
    else:
        shutil.copy2(path, to, follow_symlinks=False)


def _is_imported(path: Path, folder: Path) -> bool:
    """A protocol that doesn't say is known by its name: `default`, or one of Isharah's tasks over Isharah's ids."""
    if path.suffix == ".json" and path.is_file():
        with suppress(InputError):
            protocol = read_stored(path, Protocol)
            if protocol.imported is not None:
                return protocol.imported
            if path.stem == "default":
                log.info(f"Dropping {path}, which an earlier import seems to have made.")
                return True
            return path.stem in isharah.TASKS and isharah.made(Dataset(folder))
    return False


def _misfit(dataset: Dataset, name: str) -> str | None:
    try:
        protocol = dataset.protocol(name)
    except InputError:
        return "it no longer fits the clips, and can't be used"
    if kind := split_overlap(dataset, protocol):
        return f"its splits now share a {kind}"
    listed = {each for ids in protocol.splits.values() for each in ids}
    unlisted = [each for each in dataset.samples if each not in listed]
    return f"it leaves out {some(unlisted)}" if unlisted else None
