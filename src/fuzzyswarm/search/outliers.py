"""Setting isolated rows aside, so that they capture no centre of the start."""

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.local import LocalBackend
from fuzzyswarm.search.sample import Sample, draw, fcm

_LANDMARKS = 1024  # rows among which neighbours are counted, so that the cost stays linear
_NEIGHBOURS = 6  # more than a few outliers can give each other
_SPARSER = 3.0  # times the usual neighbourhood, which a normal cluster's edge stays within
_WIDE = 0.15  # of a row's distance from the middle, which keeps far sparse clusters
_LEAST_CLUSTER, _LEAST_DRAWN = 20, 5  # rows in the table and in the sample; fewer are outliers
_MOST_LONELY = 2048  # since comparing them with each other is quadratic
_CELLS_AT_ONCE = 1 << 19  # 4 MB of distances


def _count_within(sample: Sample, landmarks: Array, radius: Array) -> Array:
    """Count the landmarks within each row's own squared distance."""
    counts = []
    for start, block in sample.blocks(_CELLS_AT_ONCE // len(landmarks) + 1):
        (distances,) = block.evaluate(fcm(sample.shape[1]), landmarks, "distances")
        within = distances <= radius[start : start + len(distances), None]
        counts.append(within.sum(axis=1, dtype=np.int32))
    return np.concatenate(counts)


def _in_rare_cluster(lonely: Sample, across: float) -> Array:
    """Say which rows form clumps that are no wider than a usual cluster, and stand clear.

    `across` is the usual squared distance between two rows of one cluster.
    """
    others = lonely.filled[:: lonely.shape[0] // _MOST_LONELY + 1]
    near, wide = (np.full(lonely.shape[0], radius**2 * across) for radius in (1.5, 6))
    close = _count_within(lonely, others, near)
    stands_for = close * (1 if lonely.weights is None else np.maximum(lonely.weights, 1))
    is_core = (close >= _LEAST_DRAWN) & (stands_for >= _LEAST_CLUSTER)
    is_core &= close >= 0.6 * _count_within(lonely, others, wide)
    if not is_core.any():
        return np.asarray(is_core)
    return _count_within(lonely, lonely.filled[is_core][:_MOST_LONELY], wide) > 0


def without_isolated(sample: Sample, n_clusters: int, rng: np.random.Generator) -> Sample:
    """Return the sample less each row whose neighbours are few.

    Such a row's neighbourhood is far wider than a usual row's, and wide too beside its distance
    from the table's middle. The second test keeps a sparse cluster that stands far off.
    """
    positions, _ = draw(sample, max(_LANDMARKS, 30 * n_clusters), rng)
    landmarks, model = sample.filled[positions], fcm(sample.shape[1])
    neighbours = min(_NEIGHBOURS, len(landmarks) // (2 * n_clusters))
    few = LocalBackend(landmarks[:: len(landmarks) // 128 + 1])
    (distances,) = few.evaluate(model, landmarks, "distances")
    distances = np.sort(distances, axis=1)
    usual = np.median(distances[:, neighbours])
    (outward,) = sample.evaluate(model, np.median(landmarks, axis=0)[None], "nearest")
    radius = np.maximum(_WIDE**2 * np.maximum(outward, sample.radius**2), _SPARSER**2 * usual)

    has_company = _count_within(sample, landmarks, radius) > neighbours
    if len(lonely := np.flatnonzero(~has_company)) >= _LEAST_DRAWN:
        across = np.median(distances[:, len(landmarks) // (2 * n_clusters)])
        has_company[lonely] = _in_rare_cluster(sample.subset(lonely), across)
    kept = sample.subset(has_company)
    return kept if has_company.any() and kept.distinct(n_clusters) == n_clusters else sample
