"""Finding the nearest rows."""

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.local import LocalBackend
from fuzzyswarm.search.sample import Sample, fcm, fixed_generator

_TREE_COLUMNS = 6  # among more, a k-d tree visits most of its leaves
_FILLING_CENTERS = 64  # enough to follow a curve, and few enough to have seen every column
_ROWS_FOR_A_CENTER = 10


def nearest(known: Array, rows: Array, count: int, threads: int) -> tuple[Array, Array]:
    """Return the distances and the positions of each row's nearest known rows, in rising order."""
    if known.shape[1] <= _TREE_COLUMNS:
        from scipy.spatial import KDTree

        workers = threads if len(rows) > 2000 else 1  # starting threads takes as long as these
        return tuple(KDTree(known).query(rows, list(range(1, count + 1)), workers=workers))
    from sklearn.neighbors import NearestNeighbors

    # Distances come from products, which lose their digits far from the origin.
    middle = np.median(known, axis=0)
    search = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(known - middle)
    return tuple(search.kneighbors(rows - middle))


def filled_from(X: Array, centers: Array) -> Array:
    """Fill each missing cell from the centre that is nearest in the row's other cells."""
    missing = np.isnan(X)
    incomplete = np.flatnonzero(missing.any(axis=1))
    if not len(incomplete):
        return X
    (labels,) = LocalBackend(X[incomplete]).evaluate(fcm(X.shape[1]), centers, "labels")
    X = X.copy()
    X[incomplete] = np.where(missing[incomplete], centers[labels], X[incomplete])
    return X


def filled_nearby(sample: Sample) -> Array:
    """Return the rows with no missing cell. A column's mean could lie between the clusters."""
    if sample.filled is sample.X:
        return sample.X
    count = sample.distinct(min(sample.shape[0] // _ROWS_FOR_A_CENTER + 1, _FILLING_CENTERS))
    fit = sample.fit_roughly(sample.seed(count, fixed_generator()), 1.1)
    return filled_from(sample.X, fit.state)
