"""Which of a dataset's stores a model reads."""

from isharah.datasets.dataset import Dataset
from isharah.datasets.stores import Store
from isharah.models.preset import Task
from isharah.models.settings import Settings, VideoSettings


def store_for(dataset: Dataset, task: Task, settings: Settings) -> Store | None:
    """None for a model that reads glosses, which the samples hold themselves."""
    if task.reads == "glosses":
        return None
    return dataset.frames(settings.stored_size) if isinstance(settings, VideoSettings) else dataset.keypoints
