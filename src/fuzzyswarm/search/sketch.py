"""Long rows in their leading principal coordinates, where trying many counts is cheap.

Centres differ along the directions in which the rows spread most, so few others move a row from one
cluster to another.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search.sample import Sample

_LEAST_AXES = 64  # the centres of the usual 60 counts span no more
_FEW_ROWS = 1500  # up to which an exact basis of the rows is cheap
_FAR = 4.0  # times the usual squared distance from the middle
_LEAST_CELLS = 500_000  # under which the projection costs more than it saves
_MOST_MISSING = 0.1  # of a row. Filling more would make a cluster at the middle


class Sketch(NamedTuple):
    """A sample for searching, and one for scoring. Without `axes`, both are the sample itself."""

    points: Sample
    #: The points, with a last column for each row's distance from the axes' span.
    judged: Sample
    mean: Array | None = None
    axes: Array | None = None

    def for_judging(self, centers: Array) -> Array:
        """Return centres whose distances to the `judged` rows are those among the long rows."""
        return centers if self.axes is None else np.pad(centers, [(0, 0), (0, 1)])

    def restored(self, centers: Array) -> Array:
        return centers if self.axes is None else self.mean + centers @ self.axes


def _leading_axes(sample: Sample, gaps: Array, squares: Array, count: int) -> Array:
    # Rows count by direction, or the widest cluster's noise would take every axis. Those of a far
    # cluster, which may be few, still count by their length.
    usual = np.median(squares) or 1.0
    damping = np.clip(squares, 1e-3 * usual, _FAR * usual)
    weighted = gaps * np.sqrt(sample.row_weights / damping)[:, None]
    return np.asarray(randomized_svd(weighted, count, n_iter=4, random_state=0)[2])


def sketch_of(sample: Sample, n_clusters: int, rng: np.random.Generator) -> Sketch:
    n_samples, n_features = sample.shape
    # Among few rows the noise crowds the leading axes, so all that they span are kept.
    count = (
        n_samples if n_samples <= _FEW_ROWS else min(max(_LEAST_AXES, n_clusters + 4), n_samples)
    )
    is_long = n_features >= 2 * count and n_samples * n_features >= _LEAST_CELLS
    if not is_long or np.isnan(sample.X).sum(axis=1).max() > _MOST_MISSING * n_features:
        return Sketch(sample, sample)
    gaps = sample.filled - sample.mean
    squares = np.einsum("ij,ij->i", gaps, gaps)
    axes = (
        np.linalg.qr(gaps.T)[0].T
        if count == n_samples
        else _leading_axes(sample, gaps, squares, count)
    )
    points = gaps @ axes.T
    rest = squares - np.einsum("ij,ij->i", points, points)
    # With random signs this column's mean is near 0 in every cluster, as are those it stands for.
    rest = np.sqrt(np.maximum(rest, 0)) * rng.choice([-1, 1], n_samples)
    judged = sample.like(np.column_stack([points, rest]))
    return Sketch(sample.like(points), judged, sample.mean, axes)
