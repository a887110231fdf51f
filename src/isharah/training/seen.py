"""Making the record of the clips that a run learns from, and completing the record of an older run."""

from collections.abc import Sequence

import msgspec
import xxhash
from msgspec.structs import replace

from isharah.core.extents import Extent
from isharah.core.records import Sample
from isharah.datasets.copies import sketches_of
from isharah.datasets.dataset import Dataset, Store
from isharah.datasets.glosses import GlossStore
from isharah.datasets.sketches import Sketch
from isharah.inference.run import Run, Seen
from isharah.models import find_preset
from isharah.models.settings import Settings, VideoSettings
from isharah.training.examples import kinds_for, with_classes


def data_digest(store: Store, train: Sequence[Sample], dev: Sequence[Sample], with_text: bool) -> str:
    clips = [
        [(store[each.id].digest, store[each.id].fps, each.gloss, *[each.text] * with_text) for each in part]
        for part in (train, dev)
    ]
    return xxhash.xxh3_128_hexdigest(msgspec.json.encode([store.layout.points if store.layout else None, clips]))


def with_clips(
    seen: Seen, dataset: Dataset, train: Sequence[Sample], dev: Sequence[Sample], settings: Settings
) -> Seen:
    def extents(samples: Sequence[Sample]) -> set[Extent]:
        return {extent for sample in samples for extent in dataset.identity(sample)}

    def sketches(samples: Sequence[Sample], earlier: list[Sketch]) -> list[Sketch]:
        """Sorted, so that their order says nothing of the clips'."""
        made = (sketch for _, sketch in sketches_of(dataset, samples, kinds_for(settings)))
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
    return with_clips(seen, dataset, dataset.pick(trained), dev, run.info.settings)


def _dev_of(run: Run, dataset: Dataset, trained: set[str]) -> list[Sample]:
    """The dev split of the protocol that gives the run's digest of its data, if one does."""
    settings = run.info.settings
    store: Store = dataset.keypoints
    if settings.reads_glosses:
        store = GlossStore(dataset.samples.values())
    elif isinstance(settings, VideoSettings):
        store = dataset.frames(settings.stored_size)
    with_text = bool(find_preset(run.info.recipe.model).language)
    for protocol in map(dataset.protocol, dataset.protocols):
        train, dev = (
            [each for each in dataset.pick(ids) if each.id in store and all(getattr(each, n) for n in settings.NEEDS)]
            for ids in ([name for name in protocol.train if name in trained], protocol.dev)
        )
        if dev and data_digest(store, with_classes(train, settings)[0], dev, with_text) == run.info.recipe.data:
            return dev
    return []
