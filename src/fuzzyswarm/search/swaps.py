"""Swap search: move the centre that is missed least into the cluster with the largest error."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.local import LocalRows
from fuzzyswarm.engine.rows import Fit
from fuzzyswarm.search.axes import main_axis
from fuzzyswarm.search.sample import Sample, draw, fcm

PATIENCE = 4
_FAR_ROWS = 8
_FAR_GAIN = 0.4
_CLUMPED = 0.8
THIN_ROWS = 2048

# Two merged clusters keep at least half of what the smaller is missed by, and a split cannot gain
# more than its cluster's whole error.
_HOPELESS = 3.0


class Census(NamedTuple):
    """Each row's nearest centre, and what follows for each cluster."""

    labels: Array
    nearest: Array
    #: The sum of the cluster's squared distances.
    errors: Array
    #: What that sum would grow by without the cluster's centre.
    missed: Array


def take_census(sample: Sample, centers: Array) -> Census:
    labels, nearest, second = sample.describe(
        fcm(sample.shape[1]), centers, "labels", "nearest", "second"
    )
    labels = labels.astype(np.intp)
    weights = 1.0 if sample.weights is None else sample.weights
    errors = np.bincount(labels, weights * nearest, len(centers))
    missed = np.bincount(labels, weights * (second - nearest), len(centers))
    return Census(labels, nearest, errors, missed)


def thinned(sample: Sample, centers: Array, rng: np.random.Generator) -> Sample:
    """Return few enough rows for hundreds of fits, with some of every cluster."""
    size = max(THIN_ROWS, 50 * len(centers))
    if sample.shape[0] <= size:
        return sample
    labels = take_census(sample, centers).labels
    weights = sample.row_weights
    sizes = np.bincount(labels, weights)
    # Half of the rows go to the clusters by size, and half equally.
    favour = 1 / sizes.sum() + 1 / (len(centers) * sizes[labels])
    positions, drawn = draw(LocalRows(sample.X, weights * favour), size, rng)
    assert drawn is not None
    return sample.subset(positions, drawn / favour[positions])


def _half_split(sample: Sample, census: Census, centers: Array, cluster: int) -> Array:
    """Return the step from a centre to the mean of one half of its rows, along their main axis."""
    members = np.flatnonzero(census.labels == cluster)
    weights = None if sample.weights is None else sample.weights[members]
    variance, axis = main_axis(sample.filled[members] - centers[cluster], weights)
    return axis * np.sqrt(2 / np.pi * variance)


def _candidates(census: Census, most: int) -> list[tuple[int, int]]:
    """Return pairs of a centre to remove and a cluster to split, the most promising first."""
    removals = np.argsort(census.missed)[: most + 1].tolist()
    splits = np.argsort(-census.errors)[: most + 1].tolist()
    ranked = sorted(
        (removal_rank + split_rank, split_rank, removed, split)
        for removal_rank, removed in enumerate(removals)
        for split_rank, split in enumerate(splits)
        if removed != split and census.missed[removed] < _HOPELESS * census.errors[split]
    )
    return [(removed, split) for _, _, removed, split in ranked[:most]]


def _onto_far_row(sample: Sample, census: Census, centers: Array) -> Iterator[Array]:
    """Yield the centres with the least missed on a far row, if some such row gains enough.

    No split reaches a small cluster that stands off from a large one.
    """
    nearest, removed = census.nearest, census.missed.argmin()
    if len(centers) < 2 or not census.missed[removed] < _HOPELESS * census.errors.max():
        return
    weights = np.ones(len(nearest), nearest.dtype) if sample.weights is None else sample.weights
    chances = np.cumsum(weights * (nearest / nearest.max()) ** 2, dtype=np.float64)
    marks = (np.arange(_FAR_ROWS) + 0.5) / _FAR_ROWS * chances[-1]
    rows = sample.filled[np.searchsorted(chances, marks)].astype(np.float64)
    (distances,) = sample.describe(fcm(sample.shape[1]), rows, "distances")
    gains = weights @ np.maximum(nearest[:, None] - distances, 0)
    # Rows that are merely scattered far out stay almost as far from one of their own.
    gains *= gains > _CLUMPED * ((weights * nearest) @ (distances < nearest[:, None]))
    if gains.max() > _FAR_GAIN * census.missed[removed]:
        moved = centers.copy()
        moved[removed] = rows[gains.argmax()]
        yield moved


def _swaps(sample: Sample, census: Census, centers: Array, splits: int) -> Iterator[Array]:
    for removed, split in _candidates(census, splits):
        step, moved = _half_split(sample, census, centers, split), centers.copy()
        moved[removed] = centers[split] + step
        moved[split] -= step
        yield moved
    yield from _onto_far_row(sample, census, centers)


def swap_search(
    sample: Sample, centers: Array, m: float, patience: int = PATIENCE
) -> tuple[Fit, Census]:
    """Fit FCM roughly, then swap centres until `patience` splits and one far row fail in a row."""
    best = sample.fit_roughly(centers, m)
    while True:
        census = take_census(sample, best.state)
        trials = (
            sample.fit_roughly(each, m) for each in _swaps(sample, census, best.state, patience)
        )
        # A smaller gain is only the same optimum, approached more closely.
        bar = best.objective * (1 - 0.004 / len(centers))
        better = next((trial for trial in trials if trial.objective < bar), None)
        if better is None:
            return best, census
        best = better
