"""Getting a dataset's clips into the form that a model reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from isharah.core.errors import InputError, raise_all
from isharah.core.launch import own_cores, own_share
from isharah.core.log import log, track
from isharah.core.records import Sample, Video
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset, Store
from isharah.datasets.frames import FrameCache, write_frames
from isharah.datasets.glosses import GlossStore
from isharah.datasets.originals import CHANGED, lost_videos
from isharah.workflows.extract import extract_samples

if TYPE_CHECKING:
    from isharah.models.settings import Settings

_NAMED = 20  # clips, in one message


def filled_store(dataset: Dataset, samples: Sequence[Sample], settings: "Settings") -> Store:
    """The dataset's keypoints or frames. Any of `samples` that is only video so far is tracked or cached first.

    A clip whose video has changed is refused. One whose video is missing is refused unless it is stored already.
    """
    from isharah.models.settings import VideoSettings
    from isharah.training.processes import gather

    if settings.reads_glosses:
        return GlossStore(samples)
    store = dataset.frames(settings.stored_size) if isinstance(settings, VideoSettings) else dataset.keypoints
    faults = lost_videos(dataset, samples)
    lost = [each for each in samples if each.id in faults and (faults[each.id] == CHANGED or each.id not in store)]
    problems = [f"clip {each.id}: {each.video} {faults[each.id]}." for each in lost[:_NAMED]]
    if len(lost) > _NAMED:
        heading = f"{dataset.path} has lost the videos of {len(lost):,} clips. `isharah audit --json` lists them all."
        raise InputError("\n  ".join([heading, *problems]))
    raise_all(dataset.path, problems)
    if lacking := gather([sample for sample in samples if sample.video and sample.id not in store])[0]:
        if isinstance(store, FrameCache):
            log.info(f"Caching the frames of {counted(len(lacking), 'video')} first, in {store.folder}.")
            failures = _cache(store, own_share(list({store.file(each.id): each for each in lacking}.values())))
        else:
            log.info(f"Extracting keypoints from {counted(len(lacking), 'video')} first. The dataset keeps them.")
            failures = list(extract_samples(dataset, own_share(lacking)).failed.values())
        for cause in (cause for share in gather(failures) for cause in share):
            log.warning(cause)
        store.refresh()
    return store


def _cache(cache: FrameCache, samples: Sequence[Sample]) -> list[str]:
    from joblib import Parallel, delayed

    jobs = (delayed(_cache_one)(sample.video, cache.side, cache.file(sample.id)) for sample in samples)
    pool = Parallel(max(1, min(own_cores(), len(samples))), return_as="generator_unordered")
    return [failure for failure in track(pool(jobs), len(samples), "Caching frames") if failure]


def _cache_one(video: Video, side: int, file: Path) -> str | None:
    from isharah.media.footage import read_footage

    try:
        write_frames(file, read_footage(video, side))
    except InputError as error:
        return str(error)
    return None
