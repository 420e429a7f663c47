"""Long rows in their leading principal coordinates, where trying many counts is cheap.

Centres differ along the directions in which the rows spread most, so few others move a row from one
cluster to another.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search.sample import Sample

_LEAST_AXES = 64
_LEAST_CELLS = 500_000
_MOST_MISSING = 0.1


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


def sketch_of(sample: Sample, clusters: int, rng: np.random.Generator) -> Sketch:
    count, (rows, columns) = max(_LEAST_AXES, clusters + 4), sample.shape
    # With few rows the signal is spread thinly over all their axes, and keeping all loses nothing.
    count = rows if rows <= 4 * count else count
    is_long = columns >= 2 * count and rows * columns >= _LEAST_CELLS
    # Filling many holes would draw their rows towards the middle, and make a cluster there.
    if not is_long or np.isnan(sample.X).sum(axis=1).max() > _MOST_MISSING * columns:
        return Sketch(sample, sample)
    gaps = sample.filled - sample.mean
    weighted = gaps if sample.weights is None else gaps * np.sqrt(sample.weights)[:, None]
    *_, axes = randomized_svd(weighted, count, n_iter=3, random_state=0)
    points = gaps @ axes.T
    rest = np.einsum("ij,ij->i", gaps, gaps) - np.einsum("ij,ij->i", points, points)
    # With random signs this column's mean is near 0 in every cluster, as are those it stands for.
    rest = np.sqrt(np.maximum(rest, 0)) * rng.choice([-1, 1], rows)
    judged = sample.like(np.column_stack([points, rest]))
    return Sketch(sample.like(points), judged, sample.mean, axes)
