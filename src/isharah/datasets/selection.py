"""Leaving clips out of a job, by name."""

from collections.abc import Callable, Sequence

from isharah.core.errors import InputError, some
from isharah.core.log import log
from isharah.core.records import Sample
from isharah.core.text import counted


def select(
    samples: Sequence[Sample], passes: Callable[[Sample], object], fault: str, kind: str = "training"
) -> list[Sample]:
    """The samples that pass. `fault` follows "clips", as in "with no glosses".

    The others are named, and it is an error if no training clip is left.
    """
    kept: list[Sample] = []
    failed: list[Sample] = []
    for sample in samples:
        (kept if passes(sample) else failed).append(sample)
    if failed and not kept and kind == "training":
        raise InputError(f"There is nothing to train on: the train split has only clips {fault}.")
    if failed:
        log.warning(f"Left out {counted(len(failed), f'{kind} clip')} {fault}: {some(sample.id for sample in failed)}.")
    return kept
