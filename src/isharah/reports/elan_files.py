"""Matching a person's own ELAN files to the recordings that have been read."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from isharah.core.errors import InputError, raise_all, some
from isharah.core.log import log, track
from isharah.core.text import clean, counted
from isharah.formats.elan import Link, read_elan


class Recording(NamedTuple):
    name: str
    media: Path | None
    aliases: tuple[str, ...] = ()  # further names, from its clips' ids


class ElanFile(NamedTuple):
    path: Path
    origins: dict[Recording, float]  # of those that it describes: the second of each at which its own times start
    tiers: Collection[str]


class _Match(NamedTuple):
    origin: float
    is_exact: bool = False  # whether a link leads to the very file, and not only to its name


def match_elan_files(source: Path, recordings: Collection[Recording]) -> list[ElanFile]:
    """The files that describe any of the recordings, by the rules of `import`. `source` is a file or a folder."""
    files, index = _read(source), _Index(recordings)
    matches = {path: index.described_by(path, links, source) for path, (links, _) in files.items()}
    claims = defaultdict(list)
    for path, own in matches.items():
        for recording in own:
            claims[recording].append(path)
    for recording, paths in claims.items():
        best = [path for path in paths if matches[path][recording].is_exact]
        if not best and len({path.parent for path in paths}) > 1:
            best = [path for path in paths if recording.media and path.parent.name == recording.media.parent.name]
            if not best:
                raise InputError(f"{some(paths)} could each describe {recording.name}. Give --elan only one of them.")
        for path in paths:  # files side by side are two people's work on one recording
            if best and path.parent not in {each.parent for each in best}:
                del matches[path][recording]
    found = [
        ElanFile(path, {recording: match.origin for recording, match in own.items()}, files[path][1])
        for path, own in matches.items()
        if own
    ]
    if not found and source.is_file() and len(recordings) == 1:
        (links, tiers), (recording,) = files[source], recordings
        if len(origins := {link.origin for link in links} or {0.0}) > 1:
            raise InputError(
                f"{source} links recordings that start at different times, and none is named {recording.name}. "
                "Name the recording as its link does."
            )
        log.warning(f"{source} neither links {recording.name} nor has its name. Taking them to belong together.")
        return [ElanFile(source, {recording: origins.pop()}, tiers)]
    matched = {recording for file in found for recording in file.origins}
    lacking = [recording.name for recording in recordings if recording not in matched]
    if not found:
        raise InputError(f"{source}: no ELAN file links or is named like any of the recordings: {some(lacking)}.")
    if lacking:
        log.warning(f"{source} has no ELAN file for {counted(len(lacking), 'recording')}, left out: {some(lacking)}.")
    if spare := [path.name for path, own in matches.items() if not own]:
        log.info(f"Not copied, since their recordings aren't among these: {some(spare)}.")
    return found


def elan_files_in(source: Path) -> list[Path]:
    if not source.exists():
        raise InputError(f"{source}: no such file or folder.")
    if not source.is_dir():
        return [source]
    return sorted(path for path in source.glob("**/[!.]*") if path.suffix.lower() == ".eaf" and path.is_file())


def _read(source: Path) -> dict[Path, tuple[list[Link], list[str]]]:
    """Each file's links, and its tiers' names."""
    paths, files, problems = elan_files_in(source), {}, []
    if not paths:
        raise InputError(f"{source} holds no ELAN files.")
    for path in track(paths, len(paths), "Reading annotations"):
        try:
            annotations = read_elan(path)
            files[path] = annotations.links, list(annotations.tiers)
        except InputError as error:
            if path == source:
                raise
            problems.append(str(error))
    raise_all(source, problems)
    return files


class _Index:
    def __init__(self, recordings: Collection[Recording]) -> None:
        self._by_file = {each.media.resolve(): each for each in recordings if each.media}
        self._by_name: dict[str, list[Recording]] = defaultdict(list)
        for each in recordings:
            for name in {_key(name) for name in (each.name, *each.aliases)}:
                self._by_name[name].append(each)

    def described_by(self, path: Path, links: list[Link], source: Path) -> dict[Recording, _Match]:
        from isharah.datasets.importers.linked_media import recording_name  # loads the video decoder

        name, linked, stems = recording_name(path), dict[Recording, _Match](), []
        for link in links:
            places = [path.parent / each for each in link.paths]
            existing = [place for place in places if os.path.isfile(place)]  # noqa: PTH113  no error if forbidden
            exact = next(filter(None, (self._by_file.get(place.resolve()) for place in existing)), None)
            recording = exact or next(filter(None, (self._named(path, place.stem) for place in places)), None)
            if recording:  # a video comes before the sound that was taken from it
                linked.setdefault(recording, _Match(link.origin, bool(exact)))
            stems += [place.stem for place in (places if recording else existing)]
        # People copy one clip's file to start the next, and leave the link as it was.
        is_stale = bool(stems) and path.with_stem(stems[0]).exists() and _key(name) not in map(_key, stems)
        if linked and not is_stale:
            return linked
        if stems and not is_stale and _key(name) not in map(_key, stems):
            return {}  # it is of a recording that exists, and isn't among these
        imported_as = "_".join([*path.relative_to(source).parts[:-1], name])
        namesake = self._named(path, imported_as) or self._named(path, name)
        if namesake:
            return {namesake: _Match(links[0].origin if links else 0.0)}
        # Its own recording may exist and not be among these. If not, it is a second file on the linked one.
        has_own = any(each.media and each.media.with_stem(name).exists() for each in linked)
        return {} if has_own else linked

    def _named(self, path: Path, name: str) -> Recording | None:
        found = self._by_name.get(_key(name), [])
        for is_preferred in (
            lambda each: _key(each.name) == _key(name),
            lambda each: each.media and each.media.parent.name == path.parent.name,
        ):
            found = list(filter(is_preferred, found)) or found
        if len(found) > 1:
            raise InputError(f"{path}: several recordings have its name: {some(e.media or e.name for e in found)}.")
        return next(iter(found), None)


def _key(name: str) -> str:
    return clean(name).casefold()
