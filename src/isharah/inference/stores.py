"""Getting a dataset's clips into the form that a model reads."""

from collections.abc import Sequence

from isharah.core.errors import InputError, raise_all
from isharah.core.launch import own_share
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import counted
from isharah.datasets.dataset import Dataset
from isharah.datasets.extraction import extract_samples
from isharah.datasets.frames import FrameCache
from isharah.datasets.originals import CHANGED, lost_videos
from isharah.datasets.stores import Store
from isharah.inference.distributed import gather
from isharah.models.preset import Task
from isharah.models.settings import Settings
from isharah.runs.stores import store_for

_NAMED = 20  # clips, in one message


def filled_store(dataset: Dataset, samples: Sequence[Sample], task: Task, settings: Settings) -> Store | None:
    """The dataset's keypoints or frames. Any of `samples` that is only video so far is tracked or cached first.

    A clip whose video has changed is refused. One whose video is missing is refused unless it is stored already.
    """

    if (store := store_for(dataset, task, settings)) is None:
        return None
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
            failures = store.fill(own_share(list({store.file(each.id): each.id for each in lacking}.values())))
        else:
            log.info(f"Extracting keypoints from {counted(len(lacking), 'video')} first. The dataset keeps them.")
            failures = list(extract_samples(dataset, own_share(lacking)).failed.values())
        for cause in (cause for share in gather(failures) for cause in share):
            log.warning(cause)
        store.refresh()
    return store
