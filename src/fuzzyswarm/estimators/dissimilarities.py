"""Distances that need no mean: SciPy's, a function's, a given matrix and dynamic time warping."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import distance

from fuzzyswarm.engine.layout import Array

_TILE = 128  # rows, so that a tile and its mirror image stay in the cache
_ROUNDING = 1e-6  # of the largest distance, which covers float32 and six printed digits
_FREELY_WARPED_CELLS = 1e8  # about half a second of warping
_SHORTEST = 32  # steps, below which the calls cost more than the warping
_PROBE_SERIES = 16  # 120 pairs, enough for a correlation
_LEAST_CORRELATION = 0.99  # leaves 2% of the distances' variance unexplained


def is_scipy_metric(name: Any) -> bool:
    # Short aliases are left out, since those of mahalanobis would escape the fitted covariance.
    if not (isinstance(name, str) and name in distance.__all__):
        return False
    try:
        distance.cdist(np.eye(2), [[1, 1], [1, 2]], name)
    except ValueError:
        return False
    return True


def scipy_distances(medoids: Array, X: Array, metric: str, covariance: Array) -> Array:
    """Return a line for each medoid. A row is compared in the cells that it has."""

    def among(rows: Any, cells: Any) -> Array:
        options = {}
        if metric == "seuclidean":
            options["V"] = np.where(covariance > 0, covariance, 1)[cells]
        elif metric == "mahalanobis":
            options["VI"] = np.linalg.pinv(covariance[cells][:, cells])
        name = "cityblock" if metric == "manhattan" else metric
        return np.asarray(distance.cdist(medoids[:, cells], X[rows][:, cells], name, **options))

    known = ~np.isnan(X)
    if known.all():
        return among(slice(None), slice(None))
    patterns, groups = np.unique(known, axis=0, return_inverse=True)
    found = np.empty((len(medoids), len(X)))
    for group, cells in enumerate(patterns):
        rows = np.flatnonzero(groups == group)
        found[:, rows] = among(rows, cells)
    return found


def check_distances(D: Array, name: str) -> float:
    """Refuse a distance that is negative or not finite, and return the largest."""
    least, most = D.min(), D.max()
    if not (least >= 0 and most < np.inf):
        row, column = np.argwhere(~((D >= 0) & (np.inf > D)))[0]
        raise ValueError(
            f"Distances must be finite and not negative, but {name} has {D[row, column]:g} "
            f"at row {row}, column {column} (counting from 0)."
        )
    return float(most)


def check_matrix(D: Array) -> None:
    """Refuse what is no matrix of distances among the same rows."""
    if D.shape[0] != D.shape[1]:
        raise ValueError(f"A distance matrix must be square, but X has the shape {D.shape}.")
    slack = _ROUNDING * check_distances(D, "X")
    for row in np.flatnonzero(D.diagonal() > slack):
        raise ValueError(
            f"A distance matrix must have zeros on its diagonal, but X has {D[row, row]:g} at "
            f"row {row} (counting from 0). Turn similarities into distances first."
        )
    for top in range(0, len(D), _TILE):
        for left in range(top, len(D), _TILE):
            rows, columns = slice(top, top + _TILE), slice(left, left + _TILE)
            tile, mirror = D[rows, columns], D[columns, rows].T
            if (tile == mirror).all():
                continue
            for i, j in np.argwhere(np.abs(tile - mirror) > slack) + np.array([top, left]):
                raise ValueError(
                    f"A distance matrix must be symmetric, but X[{i}, {j}] is {D[i, j]:g} and "
                    f"X[{j}, {i}] is {D[j, i]:g}. Use (X + X.T) / 2 if their mean will do."
                )


def as_table(X: Any) -> tuple[Array, int]:
    """Return series as rows, step after step and padded with NaN, and their number of channels."""
    series = [np.asarray(each, np.float64) for each in X]
    if not series or any(each.ndim not in (1, 2) or not each.size for each in series):
        raise ValueError("X must hold series, each of shape (n_steps,) or (n_steps, n_channels).")
    channels = sorted({each.size // len(each) for each in series})
    if len(channels) > 1:
        raise ValueError(
            f"X's series must have the same channels, but one has {channels[0]} and another "
            f"{channels[-1]}. Give each the shape (n_steps, n_channels)."
        )
    table = np.full((len(series), max(each.size for each in series)), np.nan)
    for row, each in zip(table, series, strict=True):
        row[: each.size] = each.ravel()
    return table, channels[0]


def series_of(table: Array, n_channels: int) -> list[Array]:
    """Return each row's steps, without those that lack a value."""
    steps = np.asarray(table, np.float64).reshape(len(table), -1, n_channels)
    series = [np.ascontiguousarray(each[~np.isnan(each).any(axis=1)]) for each in steps]
    if not all(map(len, series)):
        raise ValueError("A series of X has no step with a value in every channel.")
    return series


def warped(series: Sequence[Array], others: Sequence[Array] = (), **options: Any) -> Array:
    """Return DTW distances from each series to the others, or else among the series."""
    try:
        from dtaidistance import dtw_ndim
    except ImportError:
        raise ValueError(
            "The dtw metric needs dtaidistance: pip install 'fuzzyswarm[dtw]'"
        ) from None
    both = [*series, *others]
    if len(both) == 1:
        return np.zeros((1, 1))
    block = ((0, len(series)), (len(series), len(both))) if others else None
    pairs = dtw_ndim.distance_matrix(
        both, both[0].shape[1], block=block, compact=True, use_c=True, **options
    )
    return np.reshape(pairs, (len(series), -1)) if others else distance.squareform(np.array(pairs))


def warped_for_search(series: Sequence[Array], window: int | None, parallel: bool) -> Array:
    """Return DTW distances among series, which are shortened if that hardly changes them."""

    def among(some: Sequence[Array], factor: int) -> Array:
        shorter = []
        for each in some:
            starts = np.arange(0, len(each), factor)
            sizes = np.diff(starts, append=len(each))
            shorter.append(np.add.reduceat(each, starts) / sizes[:, None])
        band = window and -(-window // factor)
        return np.asarray(warped(shorter, window=band, parallel=parallel) * factor**0.5)

    lengths = np.array([len(each) for each in series])
    factor = int(np.median(lengths)) // _SHORTEST
    is_dear = lengths.sum() ** 2 / 2 > _FREELY_WARPED_CELLS and len(series) > 2 * _PROBE_SERIES
    if not is_dear or factor < 2:
        return among(series, 1)
    probe = [series[i] for i in np.linspace(0, len(series) - 1, _PROBE_SERIES).astype(int)]
    exact = distance.squareform(among(probe, 1))
    while factor > 1:
        rough = distance.squareform(among(probe, factor))
        if rough.std() and exact.std() and np.corrcoef(exact, rough)[0, 1] >= _LEAST_CORRELATION:
            break
        factor //= 2
    return among(series, factor)
