"""Choosing medoids from a matrix whose line c holds every row's distance to the candidate c."""

from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.progress import Progress
from fuzzyswarm.search.counts import Selection, scaled
from fuzzyswarm.search.sample import Sample, fixed_generator
from fuzzyswarm.search.swaps import stratified

_SWAP_ROWS = 400  # swaps only find the clusters. The updates then place the medoids among all rows
_ROWS_FOR_EACH_COUNT = 12  # fewer than for one count, since every count is searched
_CANDIDATES_AT_ONCE = 64  # so that a block stays in the cache, and a good swap is made early
_LEAST_GAIN = 1e-10  # of the cost, so that rounding cannot swap two equal rows for ever
_MOST_AXES = 10  # the test for one cloud looks at few directions


class Medoids(NamedTuple):
    """Where a run of updates ended."""

    indices: Array
    #: The objective after each update.
    history: list[float]
    converged: bool


def memberships_of(distances: Array, m: float) -> Array:
    """Return memberships from distances of shape (n_samples, n_clusters)."""
    nearest = distances.min(axis=1, keepdims=True)
    ratios = np.divide(nearest, distances, out=np.ones_like(distances), where=distances > nearest)
    ratios **= 1 / (m - 1)
    return np.asarray(ratios / ratios.sum(axis=1, keepdims=True))


def crisp_cost(D: Array, weights: Array, medoids: Array) -> float:
    return float(D[medoids].min(axis=0) @ weights)


def seed_medoids(
    D: Array, weights: Array, n_clusters: int, rng: np.random.Generator, power: int = 2
) -> Array:
    """Draw as k-means++ does, or with power 0 at random. Stop early if no distinct row is left."""
    medoids: list[int] = []
    chances, nearest = weights, np.full(len(D), np.inf)
    while len(medoids) < n_clusters:
        medoids.append(int(rng.choice(len(D), p=chances / chances.sum())))
        nearest = np.minimum(nearest, D[medoids[-1]])
        nearest[medoids[-1]] = 0
        if not nearest.any():
            break
        chances = weights * (nearest > 0) * (nearest / nearest.max()) ** power
    return np.array(medoids)


def rows_for_swaps(D: Array, weights: Array, seeds: Array, selects: bool) -> tuple[Array, Array]:
    """Return the seeds and some rows around each, with weights that stand for all."""
    numbers = Sample(np.arange(len(D), dtype=np.float64)[:, None], weights)
    few = stratified(numbers, D[seeds].argmin(axis=0), _SWAP_ROWS, fixed_generator())
    step = few.shape[0] // max(_SWAP_ROWS, _ROWS_FOR_EACH_COUNT * len(seeds))
    if selects and step > 1:
        kept = fixed_generator().permutation(few.shape[0])[::step]
        few = few.subset(kept, few.row_weights[kept] * step)
    drawn = np.zeros(len(D))
    drawn[seeds] = weights[seeds]
    drawn[few.X[:, 0].astype(np.intp)] = few.row_weights
    return np.flatnonzero(drawn), drawn[drawn > 0]


def _assignment(D: Array, weights: Array, medoids: Array) -> tuple[Array, Array, Array]:
    """Return each row's weight in its cluster's column, and its two least distances."""
    lines = D[medoids]
    labels, rows = lines.argmin(axis=0), np.arange(len(D))
    members, nearest = np.zeros((len(D), len(medoids))), lines[labels, rows]
    members[rows, labels], lines[labels, rows] = weights, np.inf
    return members, nearest, lines.min(axis=0)


def swap_medoids(D: Array, weights: Array, medoids: Array) -> Array:
    """Swap medoids for other rows until no swap lowers the sum of distances to the nearest.

    As in FasterPAM (Schubert and Rousseeuw 2021), one pass over a candidate's distances prices
    its swap with every medoid.
    """
    medoids, n_blocks = medoids.copy(), -(-len(D) // _CANDIDATES_AT_ONCE)
    members, nearest, second = _assignment(D, weights, medoids)
    block = idle = 0
    while idle < n_blocks:
        # Interleaved, so that each block has rows of every cluster even in a sorted table.
        lines = D[block::n_blocks]
        kept = np.minimum(lines, nearest)
        costs = (kept @ weights)[:, None] + (np.minimum(lines, second) - kept) @ members
        line, leaving = np.unravel_index(costs.argmin(), costs.shape)
        if costs[line, leaving] < (1 - _LEAST_GAIN) * (nearest @ weights):
            medoids[leaving], idle = block + line * n_blocks, 0
            members, nearest, second = _assignment(D, weights, medoids)
        else:
            block, idle = (block + 1) % n_blocks, idle + 1
    return medoids


def update_medoids(D: Array, weights: Array, medoids: Array, m: float, max_iter: int) -> Medoids:
    """Alternate memberships and medoids (Krishnapuram and others 2001) until none moves."""
    medoids, history = medoids.copy(), list[float]()
    powers = memberships_of(D[medoids].T, m).T ** m * weights
    while len(history) < max_iter:
        before = medoids.copy()
        for k, costs in enumerate(powers @ D.T):
            # Two clusters on one row could never part again.
            is_taken = (D[np.delete(medoids, k)] == 0).any(axis=0)
            best = np.where(is_taken, np.inf, costs).argmin()
            if not is_taken[best] and costs[best] < (1 - _LEAST_GAIN) * costs[medoids[k]]:
                medoids[k] = best
        powers = memberships_of(D[medoids].T, m).T ** m * weights
        history.append(float((powers * D[medoids]).sum()))
        if (before == medoids).all():
            return Medoids(medoids, history, True)
    return Medoids(medoids, history, not max_iter)


def _indices(D: Array, squares: Array, weights: Array, members: Array) -> tuple[float, float]:
    """Return the silhouette and the Calinski-Harabasz index, from distances alone."""
    sizes, total, count = members.sum(axis=0), weights.sum(), members.shape[1]
    if count < 2 or not sizes.all():
        return 0.0, np.nan
    labels, rows, sums = members.argmax(axis=1), np.arange(len(D)), D.T @ members
    others = sizes[labels] - np.minimum(weights, 1)
    own, means = sums[rows, labels] / np.where(others > 0, others, 1), sums / sizes
    means[rows, labels] = np.inf
    rival = means.min(axis=1)
    widths = (others > 0) * (rival - own) / np.maximum(np.maximum(rival, own), 1e-300)
    within = ((squares @ members * members).sum(axis=0) / sizes).sum()
    between = weights @ squares @ weights / total - within
    ratio = between / within * (total - count) / (count - 1) if within else np.inf
    return float(widths @ weights / total), float(ratio if total > count else np.nan)


def select_medoids(
    D: Array, weights: Array, seeds: Array, low: int, progress: Progress
) -> Selection:
    """Score each count from the seeds' down, dropping the medoid with the least removal cost."""
    progress.stage("Choosing the count", len(seeds) - low + 1)
    medoids, squares, found, indices = seeds, (D / (D.max() or 1)) ** 2, {}, []
    for count in range(len(seeds), low - 1, -1):
        found[count] = medoids = swap_medoids(D, weights, medoids)
        members, nearest, second = _assignment(D, weights, medoids)
        indices.append(_indices(D, squares, weights, members))
        medoids = np.delete(medoids, ((second - nearest) @ members).argmin())
        progress.reach(len(found))
    silhouette, ratio = np.array(indices[::-1]).T
    scores = {"n_clusters": np.array(sorted(found)), "silhouette": silhouette}
    scores |= {"calinski_harabasz": ratio, "score": (scaled(silhouette) + scaled(ratio)) / 2}
    return Selection(found, scores)


def principal_coordinates(D: Array) -> Array:
    """Return points whose Euclidean distances are about these (classical scaling)."""
    products = -((D + D.T) ** 2) / 8
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(products)
    return np.asarray(axes[:, -_MOST_AXES:] * np.sqrt(variances[-_MOST_AXES:].clip(0)))
