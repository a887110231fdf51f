"""Bootstrap confidence intervals and permutation tests. Clips aren't independent, so whole groups are resampled."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 2_000
_AT_ONCE = 2_000_000  # numbers drawn at a time, which bounds memory

Counts = NDArray[np.float64]


def group_sums(groups: Sequence[Hashable], *columns: Sequence[float] | Counts) -> Counts:
    """[groups, columns]: each column of per-clip counts, summed within groups.

    Rows are sorted, so that the order of the clips can't change what a seed draws.
    """
    index: dict[Hashable, int] = {}
    members = [index.setdefault(group, len(index)) for group in groups]
    sums = np.stack([np.bincount(members, column) for column in columns], 1).astype(np.float64)
    return sums[np.lexsort(sums.T)]


def bootstrap_sums(counts: Counts) -> Counts:
    """[RESAMPLES, columns]: the sums of bootstrap samples of the rows."""
    rng = np.random.default_rng(0)
    # Equal rows are interchangeable, and drawing how often each kind comes up is far quicker.
    kinds, copies = np.unique(counts, axis=0, return_counts=True)
    return np.concatenate(
        [rng.multinomial(len(counts), copies / len(counts), size) @ kinds for size in _chunks(len(kinds))]
    )


def permutation_sums(counts: Counts) -> Counts:
    """[RESAMPLES, columns]: the sums when each row's two halves, one for each system, are swapped at random."""
    rng = np.random.default_rng(0)
    change = np.roll(counts, counts.shape[1] // 2, axis=1) - counts
    return np.concatenate(
        [counts.sum(0) + (rng.random((size, len(counts))) < 0.5) @ change for size in _chunks(len(counts))]
    )


def ratio_interval(counts: Counts) -> tuple[float, float]:
    """The 95% percentile-bootstrap interval of 100 times the first column's sum over the second's."""
    sums = bootstrap_sums(counts)
    low, high = np.percentile(100 * sums[:, 0] / np.maximum(sums[:, 1], 1), [2.5, 97.5])
    return float(low), float(high)


def paired_p_value(differences: Counts) -> float:
    """A two-sided paired permutation test, which flips the sign of each group's difference at random."""
    rng = np.random.default_rng(0)
    sizes, copies = np.unique(np.abs(differences), return_counts=True)
    trials = 5 * RESAMPLES
    totals = (2 * rng.binomial(copies, 0.5, (trials, len(sizes))) - copies) @ sizes
    return float((np.count_nonzero(np.abs(totals) >= abs(differences.sum())) + 1) / (trials + 1))


def _chunks(width: int) -> Iterator[int]:
    size = max(1, _AT_ONCE // width)
    return (min(size, RESAMPLES - done) for done in range(0, RESAMPLES, size))
