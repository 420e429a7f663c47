"""The count and the cores of standardised profiles, judged against shuffled rows.

Profiles form a continuous cloud, in which indices of separation always choose 2.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search.counts import Selection
from fuzzyswarm.search.sample import Sample, draw, fixed_generator
from fuzzyswarm.search.swaps import cluster_statistics, swap_search

#: Above it, a row is more in its cluster than in all the others together.
CORE_MEMBERSHIP = 0.5
#: The share of shuffled rows that correlate with a centre as well as a core row must.
CHANCE_SHARE = 0.01
#: Centres that correlate more show the same profile.
MOST_CORRELATION = 0.85
#: More panels than this fill no figure that anyone reads.
MOST_PROFILES = 24
_LEAST_CORE = 0.1  # of a cluster's even share of all core rows
# What a cluster costs that adds no profile. One with no core only soaks up noise, but a repeat
# splits a real cluster. Either may have to come before a rare profile gets its own.
_CORELESS, _REPEAT = 0.3, 0.5
_PATIENCE = 8  # counts in a row that gain nothing
_FEW_ROWS = 50  # in a cluster. So few draw their centre to them, so shuffled rows get their own
_MOST_SHUFFLES = 40  # of a small table
_ROWS = 4000  # enough for a percentile, and for 150 rows in each cluster


def _directions(X: Array) -> Array:
    gaps = np.nan_to_num(X - np.nanmean(X, axis=1, keepdims=True))
    return np.asarray(gaps / np.maximum(np.linalg.norm(gaps, axis=1, keepdims=True), 1e-300))


def own_correlations(X: Array, centers: Array, labels: Array) -> Array:
    """Return each row's correlation with its centre, over the cells that it has."""
    own = np.where(np.isnan(X), np.nan, centers[labels])
    return np.asarray(np.einsum("ij,ij->i", _directions(X), _directions(own)))


def are_core(
    X: Array, centers: Array, labels: Array, strengths: Array, bars: Mapping[str, Any]
) -> Array:
    """Say which rows pass the "min_membership", and the "min_correlation" if there is one."""
    is_core = (strengths > bars["min_membership"]) & (labels >= 0)
    if bars["min_correlation"] is not None and len(X):
        is_core &= own_correlations(X, centers, labels) > bars["min_correlation"]
    return np.asarray(is_core)


def _quantile_by_chance(correlations: Array, is_tested: bool) -> float:
    # Among a few averages any row correlates well, but a tested one need only show its profile.
    bar = float(np.quantile(correlations, 1 - CHANCE_SHARE))
    return min(bar, MOST_CORRELATION) if is_tested else bar


def core_correlation(
    shuffle: Callable[[], Array], centers: Array, m: float, is_tested: bool
) -> float:
    """Return the correlation with their centre that few rows reach once they are shuffled."""
    found: list[Array] = []
    while sum(map(len, found)) < _ROWS / 2 and len(found) < _MOST_SHUFFLES:
        sample, near = Sample(shuffle()[:_ROWS]), centers
        if not sample.shape[0]:
            return 1.0
        if sample.shape[0] < _FEW_ROWS * len(centers):
            near = sample.fit_roughly(
                sample.seed(sample.distinct(len(centers)), fixed_generator()), m
            ).state
        labels = (_directions(sample.X) @ _directions(near).T).argmax(axis=1)
        found.append(own_correlations(sample.X, near, labels))
    return _quantile_by_chance(np.concatenate(found), is_tested)


def _distinct_profiles(correlations: Array, cores: Array) -> tuple[int, float]:
    """Count the clusters that have a core and repeat no larger one. Return also their score."""
    kept: list[int] = []
    has_core = cores > max(_LEAST_CORE * cores.mean(), 2)
    for cluster in np.argsort(-cores, kind="stable")[: has_core.sum()].tolist():
        if (correlations[cluster, kept] <= MOST_CORRELATION).all():
            kept.append(cluster)
    spare = _CORELESS * (~has_core).sum() + _REPEAT * (has_core.sum() - len(kept))
    return len(kept), float(len(kept) - spare)


def select_profiles(sample: Sample, m: float, low: int, high: int, is_tested: bool) -> Selection:
    """Choose the count that shows the most distinct profiles with the fewest spare clusters.

    `is_tested` says that replicates have shown every row to be more than noise.
    """
    rng = fixed_generator()
    sample = sample.subset(*draw(sample, _ROWS, rng))
    rows, high = _directions(sample.X), max(sample.distinct(high), low)
    shuffled = rng.permuted(rows, axis=1)
    centers, found, lines = sample.seed(low, rng), {}, []
    for count in range(low, high + 1):
        fit = swap_search(sample, centers, m, patience=2)[0]
        centers = found[count] = fit.state
        labels, memberships = sample.evaluate(fit.model, centers, "labels", "memberships")
        shapes = _directions(centers)
        bar = _quantile_by_chance((shuffled @ shapes.T).max(axis=1), is_tested)
        is_core = (memberships.max(axis=1) > CORE_MEMBERSHIP) & (
            (rows * shapes[labels]).sum(axis=1) > bar
        )
        cores = np.bincount(labels[is_core], minlength=count)
        distance = pdist(centers).min(initial=np.inf)
        lines.append([count, distance, *_distinct_profiles(shapes @ shapes.T, cores)])
        if np.argmax(np.array(lines)[:, 3]) < len(lines) - _PATIENCE:
            break
        # The next centre starts among the rows that are served worst.
        nearest = cluster_statistics(sample, centers).nearest.astype(np.float64) + 1e-300
        centers = np.vstack(
            [centers, sample.filled[rng.choice(len(nearest), p=nearest / nearest.sum())]]
        )
    counts, distances, n_distinct, scores = np.transpose(lines)
    table = {"n_clusters": counts.astype(int), "min_center_distance": distances}
    return Selection(found, table | {"distinct_profiles": n_distinct, "score": scores})
