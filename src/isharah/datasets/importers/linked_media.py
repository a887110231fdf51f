"""Finding the recording that an ELAN or LosslessCut file describes."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.text import clean
from isharah.formats.elan import Link
from isharah.formats.keypoint_file import KEYPOINT_SUFFIXES
from isharah.media.video import VIDEO_SUFFIXES

_SUFFIXES = (*VIDEO_SUFFIXES, *KEYPOINT_SUFFIXES)


def recording_name(path: Path) -> str:
    """'take' for take.eaf, and for LosslessCut's take-proj.llc and take.mp4.csv."""
    name = Path(path.stem.removesuffix("-proj") or path.stem)
    return clean(name.stem if name.suffix.lower() in _SUFFIXES else name.name)


class Recordings:
    """Videos and keypoint files: the one that `media` is, those under it, or else those beside each file."""

    def __init__(self, media: Path | None) -> None:
        if media and not media.exists():
            raise InputError(f"{media}: no such file or folder.")
        self._media = media
        self._by_folder: dict[Path, dict[str, list[Path]]] = {}

    def find(self, path: Path, links: Sequence[Link]) -> tuple[Path | None, float]:
        """The recording of the file at `path`, and the seconds to add to the file's times."""
        origin = links[0].origin if links else 0.0
        if self._media and self._media.is_file():
            named = (link for link in links if _key(self._media) in map(_key, link.paths))
            return self._media, next((link.origin for link in named), origin)
        linked = {found: link.origin for link in links if (found := self._linked(path, link))}
        if not linked:
            return self._named(path, recording_name(path)), origin
        first = next(iter(linked))
        # People copy one clip's file to start the next, and leave the link as it was.
        is_copy = path.with_stem(first.stem).exists() and recording_name(path).casefold() not in map(_key, linked)
        if is_copy and (namesake := self._named(path, recording_name(path))):
            log.warning(f"{path} links {first.name}, which has a file of its own. Taking {namesake.name} instead.")
            return namesake, origin
        if len(linked) > 1:
            log.warning(f"{path} links several recordings. Taking {first.name}; --media chooses another.")
        return first, linked[first]

    def _linked(self, path: Path, link: Link) -> Path | None:
        places = [path.parent / each for each in link.paths]
        for place in [] if self._media else places:
            if place.suffix.lower() in _SUFFIXES and os.path.isfile(place):  # noqa: PTH113  no error if forbidden
                return place
        return next(filter(None, (self._named(path, place.stem, place.suffix) for place in places)), None)

    def _named(self, path: Path, stem: str, suffix: str = "") -> Path | None:
        """By name, whatever the case. A recording may have been converted, so `suffix` is only preferred."""
        folder = self._media or path.parent
        if folder not in self._by_folder:
            self._by_folder[folder] = defaultdict(list)
            for file in sorted(folder.glob("**/[!.]*" if self._media else "[!.]*")):
                if file.suffix.lower() in _SUFFIXES:
                    self._by_folder[folder][_key(file)].append(file)
        found = self._by_folder[folder][clean(stem).casefold()]
        for preferred in ({suffix.lower()}, VIDEO_SUFFIXES):
            found = [file for file in found if file.suffix.lower() in preferred] or found
        found = [file for file in found if file.parent.name == path.parent.name] or found
        if len(found) > 1:
            raise InputError(f"{path}: several recordings have its name: {some(found)}. Choose one with --media.")
        return next(iter(found), None)


def _key(path: Path | str) -> str:
    return clean(Path(path).stem).casefold()
