"""Finding copies of clips: exact duplicates by their digests, and near-duplicates by their sketches."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from isharah.core.extents import Extent, Extents
from isharah.core.records import Sample
from isharah.datasets.dataset import Dataset
from isharah.datasets.fingerprints import Modality, fingerprints_of
from isharah.datasets.sketches import Sketch, SketchIndex, sketch_of

MODALITIES: tuple[Modality, ...] = ("keypoints", "video")

_CANDIDATES = 3  # sketches that a clip is compared with
_EXCLUSION_CANDIDATES = 8  # more when clips are left out, so that a later query finds nothing new


def sketches_of(
    dataset: Dataset, samples: Sequence[Sample], modalities: Sequence[Modality] = MODALITIES
) -> list[tuple[str, Sketch]]:
    """Each with its clip's id. A clip has one for each modality that it has."""
    fingerprints = fingerprints_of(dataset, samples, modalities)
    return [
        (name, sketch)
        for name, own in fingerprints.items()
        for fingerprint in own
        if (sketch := sketch_of(fingerprint))
    ]


class KnownClips:
    """Clips that are known only by their extents and sketches, as those that trained a run are."""

    def __init__(self, extents: Iterable[Extent], sketches: Sequence[Sketch]) -> None:
        self._extents, self._sketches = Extents(extents), sketches

    def has(self, dataset: Dataset, sample: Sample) -> bool:
        """By digests alone, which is quick and misses near copies."""
        return bool(self._extents.repeated_by(dataset.identity(sample)))

    def copies_among(self, dataset: Dataset, samples: Sequence[Sample]) -> list[Sample]:
        """The samples that are, or are copies of, known clips."""
        others = [sample for sample in samples if not self.has(dataset, sample)]
        index, modalities = self._index
        fresh = {
            name
            for name, own in fingerprints_of(dataset, others, modalities).items()
            if not any(index.copied_by(each, _CANDIDATES) for each in own)
        }
        return [sample for sample in samples if sample.id not in fresh]

    @cached_property
    def _index(self) -> tuple[SketchIndex, set[Modality]]:
        """It takes seconds to build for a large run."""
        counts = Counter(sketch.kind for sketch in self._sketches)
        if counts["hands"] <= counts["keypoints"]:  # then those serve only clips that have no shoulders
            del counts["hands"]
        return SketchIndex(self._sketches), set(counts)


def copied_by(
    dataset: Dataset, samples: Sequence[Sample], held_out: Sequence[Sample], modalities: Sequence[Modality] = MODALITIES
) -> set[str]:
    """The ids to take from `samples`, so that `copies_among` finds no copy of the rest in `held_out`."""
    if not held_out:
        return set()
    reserved = Extents(extent for sample in held_out for extent in dataset.identity(sample))
    copied = {sample.id for sample in samples if reserved.repeated_by(dataset.identity(sample))}
    fingerprints = [each for own in fingerprints_of(dataset, held_out, modalities).values() for each in own]
    sketches = sketches_of(dataset, samples, sorted({each.kind for each in fingerprints}))
    while fingerprints:  # a clip may have more copies than one search returns
        sketches = [(name, sketch) for name, sketch in sketches if name not in copied]
        index = SketchIndex([sketch for _, sketch in sketches])
        found = [index.copied_by(fingerprint, _EXCLUSION_CANDIDATES) for fingerprint in fingerprints]
        copied.update(sketches[at][0] for matches in found for at in matches)
        fingerprints = [fingerprint for fingerprint, matches in zip(fingerprints, found, strict=True) if matches]
    return copied


def copies_within(dataset: Dataset) -> dict[str, set[str]]:
    """For each clip that has any, the ids of its copies."""
    samples, holders = list(dataset.samples.values()), defaultdict(list)
    for sample in samples:
        for extent in dataset.extents(sample):
            holders[extent].append(sample.id)
    fingerprints, extents = fingerprints_of(dataset, samples, MODALITIES), Extents(holders)
    sketched = [
        (name, fingerprint, sketch)
        for name, own in fingerprints.items()
        for fingerprint in own
        if (sketch := sketch_of(fingerprint))
    ]
    index = SketchIndex([sketch for *_, sketch in sketched])
    pairs = [
        (name, other)
        for own, names in holders.items()
        for name in names
        for each in extents.repeated_by([own])
        for other in holders[each]
    ]
    for position, (name, fingerprint, _) in enumerate(sketched):
        pairs += [(name, sketched[at][0]) for at in index.copied_by(fingerprint, _CANDIDATES, skip=[position])]
    copies = defaultdict(set)
    for first, second in pairs:
        if first != second:
            copies[first].add(second)
            copies[second].add(first)
    return dict(copies)


def groups_of(copies: Mapping[str, set[str]], ids: Iterable[str]) -> list[list[str]]:
    """The connected components of `ids` in the graph of copies, sorted."""
    left, groups = {name for name in ids if name in copies}, []
    while left:
        group = [left.pop()]
        for name in group:
            group += (more := copies[name] & left)
            left -= more
        groups.append(sorted(group))
    return sorted(group for group in groups if len(group) > 1)
