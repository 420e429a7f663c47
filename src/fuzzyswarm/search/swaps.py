"""Swap search: move the centre of least removal cost into the cluster with the largest error."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.backend import Fit
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.local import LocalBackend
from fuzzyswarm.search.axes import main_axis
from fuzzyswarm.search.sample import Sample, draw, fcm

PATIENCE = 4  # failed splits in a row. With these, the benchmark sets lose no cluster
_FAR_ROWS = 8  # tried at once, for the cost of about one pass
_FAR_GAIN = 0.4  # of the removal cost, which a refit wins about half of back
_CLUMPED = 0.8  # of their error, that rows lose to a centre among them if they are a cluster
SUBSAMPLE_ROWS = 2048  # on which a fit takes about a millisecond

# Two merged clusters keep at least half of the smaller's removal cost, and a split cannot gain
# more than its cluster's whole error.
_HOPELESS = 3.0


class ClusterStatistics(NamedTuple):
    """Each row's nearest centre, and what follows for each cluster."""

    labels: Array
    nearest: Array
    #: The sum of the cluster's squared distances.
    errors: Array
    #: What that sum would grow by without the cluster's centre.
    removal_costs: Array


def cluster_statistics(sample: Sample, centers: Array) -> ClusterStatistics:
    labels, nearest, second = sample.evaluate(
        fcm(sample.shape[1]), centers, "labels", "nearest", "second"
    )
    labels = labels.astype(np.intp)
    weights = 1.0 if sample.weights is None else sample.weights
    errors = np.bincount(labels, weights * nearest, len(centers))
    removal_costs = np.bincount(labels, weights * (second - nearest), len(centers))
    return ClusterStatistics(labels, nearest, errors, removal_costs)


def subsample(sample: Sample, centers: Array, rng: np.random.Generator) -> Sample:
    """Return few enough rows for hundreds of fits, with some of every cluster."""
    if sample.shape[0] <= max(SUBSAMPLE_ROWS, 50 * len(centers)):
        return sample
    return stratified(sample, cluster_statistics(sample, centers).labels, SUBSAMPLE_ROWS, rng)


def stratified(sample: Sample, labels: Array, size: int, rng: np.random.Generator) -> Sample:
    """Return about this many rows, or 50 for each cluster, with weights that stand for all."""
    n_clusters = labels.max() + 1
    if sample.shape[0] <= (size := max(size, 50 * n_clusters)):
        return sample
    weights = sample.row_weights
    sizes = np.bincount(labels, weights)
    # Half of the rows go to the clusters by size, and half equally.
    favour = 1 / sizes.sum() + 1 / (n_clusters * sizes[labels])
    positions, drawn = draw(LocalBackend(sample.X, weights * favour), size, rng)
    assert drawn is not None
    return sample.subset(positions, drawn / favour[positions])


def _half_split(sample: Sample, clusters: ClusterStatistics, centers: Array, cluster: int) -> Array:
    """Return the step from a centre to the mean of one half of its rows, along their main axis."""
    members = np.flatnonzero(clusters.labels == cluster)
    weights = None if sample.weights is None else sample.weights[members]
    variance, axis = main_axis(sample.filled[members] - centers[cluster], weights)
    return axis * np.sqrt(2 / np.pi * variance)


def _candidates(clusters: ClusterStatistics, most: int) -> list[tuple[int, int]]:
    """Return pairs of a centre to remove and a cluster to split, the most promising first."""
    removals = np.argsort(clusters.removal_costs)[: most + 1].tolist()
    splits = np.argsort(-clusters.errors)[: most + 1].tolist()
    ranked = sorted(
        (removal_rank + split_rank, split_rank, removed, split)
        for removal_rank, removed in enumerate(removals)
        for split_rank, split in enumerate(splits)
        if removed != split and clusters.removal_costs[removed] < _HOPELESS * clusters.errors[split]
    )
    return [(removed, split) for _, _, removed, split in ranked[:most]]


def _onto_far_row(sample: Sample, clusters: ClusterStatistics, centers: Array) -> Iterator[Array]:
    """Yield the centres with the least needed on a far row, if some such row gains enough.

    No split reaches a small cluster that stands off from a large one.
    """
    nearest, removed = clusters.nearest, clusters.removal_costs.argmin()
    if len(centers) < 2 or not clusters.removal_costs[removed] < _HOPELESS * clusters.errors.max():
        return
    weights = np.ones(len(nearest), nearest.dtype) if sample.weights is None else sample.weights
    chances = np.cumsum(weights * (nearest / nearest.max()) ** 2, dtype=np.float64)
    marks = (np.arange(_FAR_ROWS) + 0.5) / _FAR_ROWS * chances[-1]
    rows = sample.filled[np.searchsorted(chances, marks)].astype(np.float64)
    (distances,) = sample.evaluate(fcm(sample.shape[1]), rows, "distances")
    gains = weights @ np.maximum(nearest[:, None] - distances, 0)
    # Rows that are merely scattered far out stay almost as far from one of their own.
    gains *= gains > _CLUMPED * ((weights * nearest) @ (distances < nearest[:, None]))
    if gains.max() > _FAR_GAIN * clusters.removal_costs[removed]:
        moved = centers.copy()
        moved[removed] = rows[gains.argmax()]
        yield moved


def _swaps(
    sample: Sample, clusters: ClusterStatistics, centers: Array, splits: int
) -> Iterator[Array]:
    for removed, split in _candidates(clusters, splits):
        step, moved = _half_split(sample, clusters, centers, split), centers.copy()
        moved[removed] = centers[split] + step
        moved[split] -= step
        yield moved
    yield from _onto_far_row(sample, clusters, centers)


def swap_search(
    sample: Sample, centers: Array, m: float, patience: int = PATIENCE
) -> tuple[Fit, ClusterStatistics]:
    """Fit FCM roughly, then swap centres until `patience` splits and one far row fail in a row."""
    best = sample.fit_roughly(centers, m)
    while True:
        clusters = cluster_statistics(sample, best.state)
        trials = (
            sample.fit_roughly(each, m) for each in _swaps(sample, clusters, best.state, patience)
        )
        # A smaller gain is only the same optimum, approached more closely.
        bar = best.objective * (1 - 0.004 / len(centers))
        better = next((trial for trial in trials if trial.objective < bar), None)
        if better is None:
            return best, clusters
        best = better
