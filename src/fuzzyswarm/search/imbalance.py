"""Clusters of unequal size, without labels."""

from collections.abc import Iterator

import numpy as np

from fuzzyswarm.engine.batch import converge_each
from fuzzyswarm.engine.course import Stop
from fuzzyswarm.engine.layout import SIZE, Array, Maths
from fuzzyswarm.engine.rows import Rows
from fuzzyswarm.engine.rules.weighted import Balanced
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swaps import take_census

_STARTS = 8
_LEAST_ROWS = 10


def balanced(rows: Rows, maths: Maths, state: Array) -> tuple[Maths, Array]:
    """Return the maths and the state in which each cluster's rows weigh as much as any other's."""
    needs, sizes = maths.rule.needs(), rows.score(maths, state).tallies[SIZE]
    rule = Balanced(maths.rule.m, maths.rule, needs.tallies, needs.traits)
    weights = np.divide(sizes.mean(), sizes, out=np.ones_like(sizes), where=sizes > 0)
    return Maths(maths.geometry, rule), np.column_stack([state, weights])


def _likelihood(sample: Sample, centers: Array, labels: Array) -> float:
    """Return a row's mean log-likelihood if the clusters are normal and share their covariance."""
    shares = np.bincount(labels, sample.weights, len(centers)) / sample.total_weight
    if not shares.all():
        return -np.inf
    gaps = sample.filled - centers[labels]
    if sample.weights is not None:
        gaps *= np.sqrt(sample.weights)[:, None]
    # Both products have the same eigenvalues, but for zeros.
    columns = sample.shape[1]
    scatter = gaps.T @ gaps if columns <= len(gaps) else gaps @ gaps.T
    ridge = 0.1 * np.trace(scatter) / columns + 1e-300
    log_det = np.linalg.slogdet(0.9 * scatter + ridge * np.eye(len(scatter)))[1]
    return float(shares @ np.log(shares) - (log_det + (columns - len(scatter)) * np.log(ridge)) / 2)


def _starts(sample: Sample, state: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield the state, then copies with the least missed centre on a far row."""
    yield state
    columns = sample.shape[1]
    census = take_census(sample, state[:, :columns])
    if len(state) > 1 and census.nearest.any():
        chances = (census.nearest.astype(np.float64) / census.nearest.max()) ** 2
        chances *= 1 if sample.weights is None else sample.weights
        for row in rng.choice(len(chances), _STARTS, p=chances / chances.sum()):
            moved = state.copy()
            moved[census.missed.argmin(), :columns] = sample.filled[row]
            yield moved


def start_with_small_clusters(
    sample: Sample, maths: Maths, state: Array, rng: np.random.Generator
) -> Array:
    """Return centres from which a method for unequal sizes can find a small cluster.

    FCM's optimum splits a large cluster and swallows a small one, and such a method often stays
    there. So it runs from several starts, and the likeliest partition wins.
    """
    starts, columns = np.array(list(_starts(sample, state, rng))), sample.shape[1]
    ends = converge_each(sample, maths, starts, Stop(100, 1e-3 * sample.radius)).states
    best, best_likelihood = state[:, :columns], -np.inf
    for start, end in enumerate(ends):
        (labels,) = sample.describe(maths, end, "labels")
        # An outlier on its own is very likely, but is no cluster.
        if start == 0 or np.bincount(labels, minlength=len(end)).min() >= _LEAST_ROWS:
            likelihood = _likelihood(sample, end[:, :columns], labels)
            if likelihood > best_likelihood:
                best, best_likelihood = end[:, :columns], likelihood
    return best
