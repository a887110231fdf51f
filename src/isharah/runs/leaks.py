"""The record of the clips that a run learnt from, and refusing to score it on those."""

from collections.abc import Sequence

import msgspec
import xxhash
from msgspec.structs import replace

from isharah.core.errors import InputError, some
from isharah.core.extents import Extent
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.datasets.copies import MODALITIES, KnownClips, sketches_of
from isharah.datasets.dataset import Dataset
from isharah.datasets.fingerprints import Modality
from isharah.datasets.sketches import Sketch
from isharah.datasets.stores import Store
from isharah.models.preset import Task
from isharah.models.targets import with_ctc_targets
from isharah.runs.folder import Run
from isharah.runs.info import Seen
from isharah.runs.stores import store_for


def modalities_for(task: Task) -> tuple[Modality, ...]:
    """What near copies are sought in. A model that reads glosses learns nothing of a clip's appearance."""
    return () if task.reads == "glosses" else MODALITIES


def data_digest(store: Store | None, train: Sequence[Sample], dev: Sequence[Sample], task: Task) -> str:
    def facts(sample: Sample) -> tuple[object, ...]:
        clip = (None, None) if store is None else (store[sample.id].digest, store[sample.id].fps)
        return *clip, sample.gloss, *[sample.text] * task.writes_text

    points = store.layout.points if store is not None and store.layout else None
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode([points, [list(map(facts, part)) for part in (train, dev)]]))


def with_clips(seen: Seen, dataset: Dataset, train: Sequence[Sample], dev: Sequence[Sample], task: Task) -> Seen:
    def extents(samples: Sequence[Sample]) -> set[Extent]:
        return {extent for sample in samples for extent in dataset.identity(sample)}

    def sketches(samples: Sequence[Sample], earlier: list[Sketch]) -> list[Sketch]:
        """Sorted, so that their order says nothing of the clips'."""
        modalities = modalities_for(task) and (*modalities_for(task), "hands")  # for copies in a layout of hands alone
        made = (sketch for _, sketch in sketches_of(dataset, samples, modalities))
        return sorted({*earlier, *made}, key=lambda sketch: sketch.packed)

    return replace(
        seen,
        extents=seen.extents | extents(train),
        sketches=sketches(train, seen.sketches),
        dev_extents=seen.dev_extents | extents(dev),
        dev_sketches=sketches(dev, seen.dev_sketches),
    )


def seen_by(run: Run, dataset: Dataset) -> Seen:
    """An older run kept only the digests of its training clips. The rest is made up from those that `dataset` holds."""
    seen = run.seen()
    if seen.complete:
        return seen
    trained = {name for name, each in dataset.samples.items() if seen.extents.intersection(dataset.identity(each))}
    dev = _dev_of(run, dataset, trained) if trained else []
    return with_clips(seen, dataset, dataset.pick(trained), dev, run.info.task)


def _dev_of(run: Run, dataset: Dataset, trained: set[str]) -> list[Sample]:
    """The dev split of the protocol that gives the run's digest of its data, if one does."""
    preset = run.info.preset
    store = store_for(dataset, preset.task, run.info.settings)
    for protocol in map(dataset.protocol, dataset.protocols):
        train, dev = (
            [each for each in dataset.pick(ids) if preset.can_learn_from(each) and (store is None or each.id in store)]
            for ids in ([name for name in protocol.train if name in trained], protocol.dev)
        )
        digest = data_digest(store, with_ctc_targets(train, preset.task)[0], dev, preset.task)
        if dev and digest == run.info.recipe.data:
            return dev
    return []


def refuse_leaks(run: Run, seen: Seen, dataset: Dataset, samples: Sequence[Sample], split: str | None) -> None:
    """Clips of no split are only named, since nothing says that they will be scored."""
    if split == "train":
        return
    uses = [("trained", seen.extents, seen.sketches, "Train on a protocol without them.")]
    if split != "dev":
        remedy = "Score them with --split dev, or train on a protocol whose dev split lacks them."
        uses.append(("chose the weights of", seen.dev_extents, seen.dev_sketches, remedy))
    for use, extents, sketches, remedy in uses:
        if leaked := [sample.id for sample in KnownClips(extents, sketches).copies_among(dataset, samples)]:
            clips = f"{len(leaked):,} of the {len(samples):,} {split or 'listed'} clips"
            fact = f"{clips} {use} {run.path} or a run that it started from, or are copies of clips that did"
            if split:
                raise InputError(f"{fact} ({some(leaked)}), so a score on them would mislead. {remedy}")
            log.warning(f"{fact} ({some(leaked)}).")
