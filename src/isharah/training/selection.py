"""Which clips can be trained on, and why the others can't."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from isharah.core.records import LABELS, Sample
from isharah.ctc.labels import steps_needed
from isharah.datasets.copies import copied_by
from isharah.datasets.dataset import Dataset
from isharah.datasets.keypoints import KeypointStore
from isharah.datasets.selection import select
from isharah.datasets.stores import Store
from isharah.inference.inputs import Inputs, subsample
from isharah.models.base import Recogniser
from isharah.models.preset import Preset
from isharah.runs.leaks import modalities_for


def labelled_and_stored(store: Store | None, samples: Sequence[Sample], preset: Preset, kind: str) -> list[Sample]:
    for label in preset.needs:
        samples = select(samples, attrgetter(label), f"with no {LABELS[label]}", kind)
    return select(samples, lambda sample: store is None or sample.id in store, f"with no {preset.task.reads}", kind)


def trainable(
    dataset: Dataset, store: Store | None, samples: Sequence[Sample], held_out: Sequence[Sample], preset: Preset
) -> list[Sample]:
    """Also leaves out copies of held-out clips, which would otherwise bar the run from being scored."""
    samples = labelled_and_stored(store, samples, preset, "training")
    if isinstance(store, KeypointStore):
        samples = select(samples, lambda sample: store[sample.id].any_hand, "with no hands")
    return without_copies(dataset, samples, held_out, preset, "training")


def without_copies(
    dataset: Dataset, samples: Sequence[Sample], held_out: Sequence[Sample], preset: Preset, kind: str
) -> list[Sample]:
    copies = copied_by(dataset, samples, held_out, modalities_for(preset.task))
    fault = f"found again among the {'dev or test' if kind == 'training' else 'test'} clips"
    return select(samples, lambda sample: sample.id not in copies, fault, kind)


def of_usable_length(
    network: Recogniser, inputs: Inputs[Any], store: Store, train: Sequence[Sample], dev: Sequence[Sample]
) -> tuple[list[Sample], list[Sample]]:
    def length(sample: Sample) -> int:
        return len(subsample(store[sample.id].frames or 0, inputs.stride(store[sample.id].fps)))

    def fits(sample: Sample) -> bool:
        return length(sample) < inputs.max_frames

    too_long = f"of over {inputs.max_frames * inputs.frame_step:,} frames"
    train = select(
        train,
        lambda each: network.steps(length(each)) >= steps_needed(each.gloss),
        "with too few frames for the labels",
    )
    return select(train, fits, too_long), select(dev, fits, too_long, "dev")
