"""Several sources as one dataset: their ids, protocols, language and keypoints."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.keypoints import Layout
from isharah.core.log import log
from isharah.core.records import Poses, Sample
from isharah.core.text import clean
from isharah.datasets.dataset import Protocol
from isharah.datasets.importers.poses import read_poses
from isharah.datasets.importers.source import Source, split_named
from isharah.datasets.protocols import from_splits
from isharah.formats.keypoint_pickle import KeypointPickle


class Merged:
    """One source passes through unchanged. `by_id` says that clips were looked up by id, in pickles or a folder."""

    def __init__(self, sources: Mapping[Path, Source], by_id: bool) -> None:
        self.sources = sources
        self._prefixes = _prefixes(sources, by_id)
        self.samples: dict[str, Sample] = {}
        for origin, source in sources.items():
            for sample in source.samples.values():
                if (name := self._prefixes[origin] + sample.id) in self.samples:
                    raise InputError(f"{origin}: another source has the id '{name}' too. Rename one of them.")
                self.samples[name] = sample if name == sample.id else replace(sample, id=name)

    def language(self) -> str | None:
        stated = {source.language: origin for origin, source in self.sources.items() if source.language}
        if len(stated) > 1:
            listing = some(f"{language} in {origin}" for language, origin in stated.items())
            raise InputError(f"The sources differ in language: {listing}. Choose the dataset's with --language.")
        return next(iter(stated), None)

    def protocols(self) -> dict[str, Protocol]:
        """Those of one name are joined, split by split, and marked by what they then keep apart."""
        by_name: dict[str, dict[Path, Protocol]] = defaultdict(dict)
        for origin, source in self.sources.items():
            own = source.protocols
            if not own and len(self.sources) > 1 and (split := split_named(origin)):
                log.info(f"{origin}: taking its clips for the {split} split, as its name says.")
                own = {"default": from_splits({split: list(source.samples.values())})}
            for name, protocol in own.items():
                by_name[name][origin] = protocol
        joined = {}
        for name, parts in by_name.items():
            splits: dict[str, list[Sample]] = defaultdict(list)
            for origin, protocol in parts.items():
                for split, ids in protocol.splits.items():
                    splits[split] += [self.samples[self._prefixes[origin] + each] for each in ids]
            joined[name] = from_splits(splits, protocol.apart if len(parts) == 1 else None)
            if lacking := [origin for origin in self.sources if origin not in parts]:
                log.warning(
                    f"The protocol '{name}' leaves out {some(lacking)}, whose clips have no split in it. "
                    "`isharah split` makes one of all the clips."
                )
        return joined

    def keypoints(self, pickles: Sequence[Path]) -> Iterator[tuple[str, Poses]]:
        """Each clip keeps its own frame rate, and all must have one layout."""
        first: tuple[Path, Layout] | None = None
        rated, unrated = False, []
        for (origin, source), own in zip(self.sources.items(), self._pickles(pickles), strict=True):
            for sample_id, poses in (source.read_keypoints or read_poses)(source, own):
                assert poses.layout is not None
                first = first or (origin, poses.layout)
                if poses.layout is not first[1] and poses.layout.points != first[1].points:
                    raise InputError(
                        f"{first[0]} has the layout {first[1]}, and {origin} has {poses.layout}. "
                        "Choose the dataset's with --layout; points that a source lacks are then missing."
                    )
                rated |= bool(poses.fps)
                if not poses.fps and origin not in unrated:
                    unrated.append(origin)
                yield self._prefixes[origin] + sample_id, poses
        if rated and unrated and len(self.sources) > 1:
            log.warning(f"The frame rate is unknown in {some(unrated)}, but known elsewhere. Give it with --fps.")

    def _pickles(self, paths: Sequence[Path]) -> list[list[Path]]:
        """For each source, those that hold any of its ids. One that fits none goes to all, and is refused there."""
        if len(self.sources) == 1:
            return [list(paths)]
        shares: dict[Path, list[Path]] = {origin: [] for origin in self.sources}
        for path in paths:
            ids = KeypointPickle(path).ids
            users = [
                origin
                for origin, source in self.sources.items()
                if not {sample.original_id for sample in source.samples.values()}.isdisjoint(ids)
            ]
            for origin in users or shares:
                shares[origin].append(path)
        return list(shares.values())


def _prefixes(sources: Mapping[Path, Source], by_id: bool) -> dict[Path, str]:
    """What goes before each source's ids: its name, if it shares any id with another."""
    counts = Counter(name for source in sources.values() for name in source.samples)
    shared = [name for name, count in counts.items() if count > 1]
    clashing = [origin for origin, source in sources.items() if not source.samples.keys().isdisjoint(shared)]
    if not clashing:
        return dict.fromkeys(sources, "")
    cause = f"{some(clashing)} share ids, such as {some(shared, 3)}"
    looked_up = (
        name
        for source in sources.values()
        for name in shared
        if name in source.samples and not ((media := source.media.get(name)) and (media.video or media.pose))
    )
    if by_id and any(looked_up):
        raise InputError(f"{cause}, so their clips can't be found by id. Import each alone, and then the datasets.")
    paths = [origin.resolve() for origin in clashing]
    bare = [(path if path.is_dir() else path.with_suffix("")).parts for path in paths]
    choices = [[parts[-1:] for parts in bare], [parts[-2:-1] for parts in bare]]
    choices += [[path.parts[-count:] for path in paths] for count in range(1, max(map(len, bare)) + 1)]
    names = next(names for names in choices if len(set(names)) == len(names))
    prefixes = {origin: clean("/".join(name)) + "/" for origin, name in zip(clashing, names, strict=True)}
    log.warning(f"{cause}, so their ids now start with {some(prefixes.values())}. `isharah audit` finds any copies.")
    return dict.fromkeys(sources, "") | prefixes
