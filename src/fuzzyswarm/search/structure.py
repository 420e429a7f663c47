"""Whether rows are one cloud, of which any clusters are only slices.

One cloud has a single peak, and columns of any skew that are tied by their correlations alone (a
Gaussian or t copula). Two tests look for evidence against that. One seeks a valley in the density
between neighbouring clusters, or in a column. The other seeks asymmetry in the columns' normal
scores, which shows overlapping clusters in too few rows to show a valley.
"""

import math
from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import betainc, chdtrc, ndtri

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.seeding import seed
from fuzzyswarm.search.axes import principal_axes

_LEVEL = 0.01  # of each of four tests, so that well over 9 in 10 single clouds pass them all
_LEAST_ROWS = 30  # among fewer, even plain clusters may not reach that level
_MOST_ROWS, _MOST_CELLS = 8192, 2**20  # more would cost time, and show only faint valleys
_ROWS_FOR_A_CLUSTER = 200  # kept whatever those bounds say, so that a rare cluster still shows
_MOST_SEEDS = 32  # enough to land in neighbouring clusters of a table that has a hundred
_FEW_COLUMNS = 8  # among more, one column's gap or one thin direction says little of the rows
_MOST_COLUMNS = 128  # for a covariance matrix, whose cost grows with their square
_ROWS_FOR_A_COLUMN = 10  # the usual least for estimating one
_RIDGE = 1e-3  # of the largest variance, so that rounding noise is not stretched into structure
_CYLINDER_SHARE = 0.8  # of two clusters' rows. The outermost would let other clusters in
_BINS = 12  # between two centres, so that a window of two finds a gap of a sixth of the way
_PEAK_BINS, _VALLEY_BINS = (2, 4, 6), (2, 4, 6, 8)  # from that narrowest to most of the way
_VALLEY_DENSITY = 0.75  # of its peaks', at most. Among so many windows, flat rows dip a little
_SCORED_ROWS = 500  # among more, a slight bend in one cloud would be significant
_SCORED_AXES = 3  # their 10 third moments are as many as 50 rows can estimate


def is_one_cloud(X: Array, labels: Array, weights: Array | None, rng: np.random.Generator) -> bool:
    """Say whether the rows give no evidence of separate groups. A tiny table is never one cloud."""
    if len(X) < _LEAST_ROWS:
        return False
    X, labels, weights = _prepared(X, labels, weights, rng)
    return not (
        _has_valley(X, labels, weights)
        or _is_asymmetric(X, weights, rng)
        or _column_has_valley(X, weights)
        # Too few clusters can each hold several groups, and have no valley between them.
        or _has_valley(X, _finer_labels(X, rng), weights)
    )


def directions_have_valley(
    directions: Array, labels: Array, weights: Array | None, rng: np.random.Generator
) -> bool:
    """Say whether clusters of rows of length 1 have a valley between them."""
    X, labels, weights = _prepared(directions, labels, weights, rng)
    # A sphere is hollow, which is a valley too. With a normal cloud's lengths it is not.
    lengths = np.sqrt(rng.chisquare(X.shape[1], (len(X), 1)))
    return _has_valley(X * lengths, labels, weights)


def _prepared(
    X: Array, labels: Array, weights: Array | None, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    kept, repeats = _stratified(labels, X.shape[1], rng)
    weights = repeats if weights is None else repeats * weights[kept] / weights.max()
    return _imputed(X[kept], rng), labels[kept], weights


def _groups(labels: Array) -> list[Array]:
    """Return the positions of each label's rows, in their order."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _stratified(labels: Array, n_features: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return some of each cluster's rows in random order, and how many rows each stands for."""
    share = min(_MOST_ROWS, _MOST_CELLS // n_features) / len(labels)
    kept, repeats = [], []
    for rows in _groups(labels):
        size = min(max(int(share * len(rows)), _ROWS_FOR_A_CLUSTER), len(rows))
        kept.append(rng.choice(rows, size, replace=False))
        repeats.append(np.full(size, len(rows) / size))
    return np.concatenate(kept), np.concatenate(repeats)


def _imputed(X: Array, rng: np.random.Generator) -> Array:
    """Fill missing cells with others from their column, since its mean would add a peak."""
    missing = np.isnan(X)
    X = np.where(missing, 0, X).astype(np.float64, copy=False)
    for column in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        gaps = missing[:, column]
        X[gaps, column] = rng.choice(X[~gaps, column], gaps.sum())
    return X


def _finer_labels(X: Array, rng: np.random.Generator) -> Array:
    if X.shape[1] <= _FEW_COLUMNS:  # or thin clusters would only be cut across
        X = X @ _whitening(X - np.median(X, axis=0))
    seeds = seed(X, None, min(math.isqrt(len(X)) // 2, _MOST_SEEDS), rng)[0]
    return np.asarray(cdist(X, seeds, "sqeuclidean").argmin(axis=1))


def _has_valley(X: Array, labels: Array, weights: Array) -> bool:
    """Test each pair of neighbouring clusters, and allow for their number by Simes's rule."""
    groups = [rows for rows in _groups(labels) if len(rows) > 1 and labels[rows[0]] >= 0]
    if len(groups) < 2:
        return False
    # A line fitted to the rows that test it would find a valley in any table of many columns.
    first, second = (_Fold(X, weights, groups, half) for half in (0, 1))
    distances = cdist(first.centers, first.centers) + cdist(second.centers, second.centers)
    bars = _LEVEL * np.arange(1, len(groups)) / (len(groups) - 1)
    p_values = []
    for pair in _neighbours(distances):
        p_values.append(_valley_p_value(first.histogram(*pair) + second.histogram(*pair)))
        if (np.sort(p_values) <= bars[: len(p_values)]).any():
            return True
    return False


def _neighbours(distances: Array) -> Iterator[tuple[int, int]]:
    """Yield the edges of the minimum spanning tree, longest first.

    Other pairs can have a valley in one cloud, as do two arms of a heavy-tailed one.
    """
    # Only the order matters, and SciPy would take a distance near 0 for no edge.
    tree = minimum_spanning_tree(1 + distances / (distances.max() or 1)).tocoo()
    for edge in np.argsort(-tree.data):
        yield tree.row[edge], tree.col[edge]


class _Fold:
    """The clusters' centres and shape from half of their rows, and the other half to test."""

    def __init__(self, X: Array, weights: Array, groups: list[Array], half: int) -> None:
        training, held = ([rows[start::2] for rows in groups] for start in (half, 1 - half))
        blocks = [X[rows] for rows in training]
        centers = np.array([np.sort(block, axis=0)[len(block) // 2] for block in blocks])
        residuals = np.vstack([rows - center for rows, center in zip(blocks, centers, strict=True)])
        origin, order = np.median(centers, axis=0), np.concatenate(held)
        points, self.centers = X[order] - origin, centers - origin
        if X.shape[1] <= min((len(residuals) - len(groups)) / _ROWS_FOR_A_COLUMN, _MOST_COLUMNS):
            whiten = _whitening(residuals)
            points, self.centers = points @ whiten, self.centers @ whiten
        self.squares = np.einsum("ij,ij->i", points, points)
        self.products = self.centers @ points.T
        self.labels = np.repeat(np.arange(len(held)), [len(rows) for rows in held])
        self.weights = weights[order]

    def histogram(self, a: int, b: int) -> Array:
        """Return the weights and their squares, binned along the line through two centres.

        Every row in a cylinder around the line counts. The two clusters' own rows would thin out
        towards their border, even in one cloud.
        """
        start, line = self.centers[a], self.centers[b] - self.centers[a]
        squared_length = line @ line or np.inf
        along = (self.products[b] - self.products[a] - start @ line) / squared_length
        across = self.squares - 2 * self.products[a] + start @ start - along**2 * (line @ line)
        own = np.sort(across[(self.labels == a) | (self.labels == b)])
        # In one column, `across` is only rounding error.
        inside = across <= own[int(_CYLINDER_SHARE * len(own))] + 1e-6 * squared_length
        return _histogram(along[inside], self.weights[inside])


def _histogram(along: Array, weights: Array) -> Array:
    """Bin the weights and their squares, for positions that are 0 and 1 at two centres."""
    bins = np.floor((along + 0.5) * _BINS)
    inside = (bins >= 0) & (bins < 2 * _BINS)
    bins, weights = bins[inside].astype(np.intp), weights[inside]
    return np.array([np.bincount(bins, each, 2 * _BINS) for each in (weights, weights**2)])


def _column_has_valley(X: Array, weights: Array) -> bool:
    """Look between each column's quartiles, since a line of centres can cross a gap aslant."""
    if X.shape[1] > _FEW_COLUMNS:
        return False
    for column in X.T:
        low, high = np.quantile(column, [0.25, 0.75])
        # Steps between a few distinct values are no valleys.
        if len(np.unique(column[(low < column) & (column < high)])) >= 2 * _BINS:
            histogram = _histogram((column - low) / (high - low), weights)
            if _valley_p_value(histogram) < _LEVEL / X.shape[1]:
                return True
    return False


def _whitening(residuals: Array) -> Array:
    """Return the matrix that makes the clusters round on average. Far rows count by direction."""
    squares = np.einsum("ij,ij->i", residuals, residuals)
    scatter, axes = principal_axes(residuals, 1 / np.maximum(squares, np.median(squares) or 1))
    return np.asarray(axes / np.sqrt(scatter / (scatter[0] or 1) + _RIDGE))


def _valley_p_value(histogram: Array) -> float:
    """Find the window between the centres that is most clearly sparser than one on each side.

    With one peak no window is. Each comparison is a binomial test, on the effective row counts.
    """
    running = np.pad(histogram.cumsum(axis=1), [(0, 0), (1, 0)])
    starts, ends = np.triu_indices(running.shape[1], 1)
    (sums, squares), widths = running[:, ends] - running[:, starts], ends - starts
    is_between = (starts >= _BINS // 2) & (ends <= _BINS + _BINS // 2)
    valley = np.flatnonzero(np.isin(widths, _VALLEY_BINS) & is_between)[:, None]
    peak = np.flatnonzero(np.isin(widths, _PEAK_BINS) & (squares > 0))
    rows_per_weight = (sums[peak] + sums[valley]) / (squares[peak] + squares[valley])
    share = widths[peak] / (widths[peak] + _VALLEY_DENSITY * widths[valley])
    p = betainc(sums[peak] * rows_per_weight, sums[valley] * rows_per_weight + 1, share)
    left = p.min(axis=1, where=ends[peak] <= starts[valley], initial=1)
    right = p.min(axis=1, where=starts[peak] >= ends[valley], initial=1)
    return float(np.maximum(left, right).min())


def _normal_scores(X: Array, rng: np.random.Generator) -> Array:
    """Give each column the values of a normal sample, in its own order. Ties fall at random."""
    scores, order = np.empty(X.shape), np.lexsort(np.array([rng.random(X.shape), X]), axis=0)
    np.put_along_axis(scores, order, ndtri((np.arange(len(X)) + 0.5) / len(X))[:, None], axis=0)
    return scores


def _is_asymmetric(X: Array, weights: Array, rng: np.random.Generator) -> bool:
    """Test whether the normal scores' leading principal components have any third moment."""
    with np.errstate(divide="ignore"):
        X = X[np.argsort(rng.exponential(size=len(X)) / weights)[:_SCORED_ROWS]]
    spread = X.std(axis=0)
    widest = np.argsort(-spread)[: min(np.count_nonzero(spread), _MOST_COLUMNS)]
    if len(widest) < 2:
        return False
    scores = _normal_scores(X[:, widest], rng)
    scatter, axes = principal_axes(scores, None)
    is_real = scatter > 1e-9 * scatter[0]
    components = scores @ (axes[:, is_real] / np.sqrt(scatter[is_real]))[:, :_SCORED_AXES]
    triples = list(combinations_with_replacement(range(components.shape[1]), 3))
    cubes = components[:, triples].prod(axis=2)
    cubes -= components @ (components.T @ cubes)  # since the components' means are fixed at 0
    # A score test with the cubes' own covariance, which holds for heavy tails too.
    statistic = cubes.sum(axis=0) @ np.linalg.lstsq(cubes, np.ones(len(cubes)))[0]
    return bool(chdtrc(len(triples), statistic) < _LEVEL)
