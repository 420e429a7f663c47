"""A coreset of a stream: a few weighted rows that stand for all that has passed."""

from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.metrics.crisp import group
from fuzzyswarm.search.sample import Sample, draw, fcm

_LEAST_POINTS = 256  # so that a cluster that appears late has points of its own
_POINTS_FOR_EACH_CLUSTER = 20  # enough to keep its spread, and so the memberships
_SLACK = 8  # times that size may gather first, since each merge loses a little


class Coreset(NamedTuple):
    """Rows and their positive weights."""

    X: Array
    weights: Array

    def joined(self, X: Array, weights: Array) -> "Coreset":
        kept = weights > 0
        return Coreset(np.vstack([self.X, X[kept]]), np.append(self.weights, weights[kept]))

    def bounded(self, n_clusters: int, threads: int, rng: np.random.Generator) -> "Coreset":
        """Once there are too many rows, replace them by the means of many small groups."""
        size = max(_LEAST_POINTS, _POINTS_FOR_EACH_CLUSTER * n_clusters)
        if len(self.X) <= _SLACK * size:
            return self
        rows = Sample(self.X, self.weights, threads)
        # Drawn without their weights, so that the light rows of a new cluster are seen.
        few = rows.subset(draw(Sample(self.X), 2 * _SLACK * size, rng)[0])
        seeds = few.seed(few.distinct(size), rng)
        (labels,) = rows.evaluate(fcm(self.X.shape[1]), seeds, "labels")
        groups = group(self.X, labels, len(seeds), self.weights)
        return Coreset(groups.means, groups.sizes)
