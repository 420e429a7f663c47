"""The starts that `init` names."""

import numpy as np

from fuzzyswarm.engine.backend import Fit
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.solver_state import Stop
from fuzzyswarm.search.fuzzifier import is_blurred
from fuzzyswarm.search.sample import Sample, draw, fcm, fixed_generator
from fuzzyswarm.search.swaps import SUBSAMPLE_ROWS, swap_search

# Above this silhouette clusters stand clear of each other, and the swap search alone finds them.
_CLEAR = 0.6
# Pairs of restarts. Small tables have the most local optima, and can afford the most.
_MOST_PAIRS = 8
_PAIRS_BUDGET = 1_000_000  # in distance terms for one pass of every pair
_SAME_OPTIMUM = 5e-4  # a relative gap in J that two rough fits of one optimum can show


def random_start(sample: Sample, n_clusters: int, m: float, rng: np.random.Generator) -> Array:
    """Return the centres of random memberships, the textbook's start."""
    memberships = rng.random((n_clusters, sample.shape[0]))
    weights = (memberships / memberships.sum(axis=0)) ** m
    if sample.weights is not None:
        weights *= sample.weights
    return np.asarray(weights @ sample.filled / weights.sum(axis=1, keepdims=True))


def start_centers(
    sample: Sample, init: str, n_clusters: int, m: float, rng: np.random.Generator
) -> Array:
    """Return `n_clusters` centres. Here "auto" is k-means++ and one swap search."""
    if init == "random":
        return random_start(sample, n_clusters, m, rng)
    if init == "k-means++":
        return sample.seed(n_clusters, rng)
    return swap_search(sample, sample.seed(n_clusters, rng), m)[0].state


def _converged(sample: Sample, centers: Array, m: float) -> Fit:
    """Run FCM until rival optima can be told apart. The objective alone stalls near the mean."""
    return sample.minimize(fcm(sample.shape[1], m), centers, Stop(60, 1e-3 * sample.radius))


def _best_of_restarts(sample: Sample, n_clusters: int, m: float) -> Array:
    """Return the best centres from several starts, which are the same for every seed.

    k-means++ favours far rows, and so optima with a small outlying cluster. From near the mean,
    centres part along the main axes instead, and reach the others.
    """
    rng, size = fixed_generator(), max(SUBSAMPLE_ROWS, 50 * n_clusters)
    few = sample if sample.shape[0] <= 2 * size else sample.subset(*draw(sample, size, rng))
    few, fits = few if few.distinct(n_clusters) == n_clusters else sample, []
    for _ in range(min(_PAIRS_BUDGET // (few.X.size * n_clusters) or 1, _MOST_PAIRS)):
        seeds = few.seed(n_clusters, rng)
        rows = few.filled[rng.choice(few.shape[0], n_clusters, replace=False)]
        near_mean = few.mean + 0.05 * (rows - few.mean) + 0.01 * (seeds - few.mean)
        fits += [_converged(few, seeds, m), _converged(few, near_mean, m)]
        objectives = [fit.objective for fit in fits]
        # Few clusters have few optima, so that a few starts in agreement have found the best.
        if len(fits) >= n_clusters and min(objectives) > max(objectives) * (1 - _SAME_OPTIMUM):
            return fits[0].state
    return swap_search(few, min(fits, key=lambda fit: fit.objective).state, m)[0].state


def search_start(sample: Sample, centers: Array, m: float, chooses_m: bool) -> Array:
    """Return the swap search's centres, from these or, where clusters overlap, from restarts."""
    own = sample.fit_roughly(centers, m)
    if len(centers) < 2 or sample.score(own.model, own.state).silhouette > _CLEAR:
        return swap_search(sample, own.state, m)[0].state
    # All that the restarts' fewer rows can have missed is a small, far cluster.
    best = swap_search(sample, _best_of_restarts(sample, len(centers), m), m, patience=0)[0]
    # Whether m is lowered must not hang on the seed, so the restarts alone decide it.
    is_same = own.objective > best.objective * (1 - _SAME_OPTIMUM)
    if is_same or (chooses_m and is_blurred(sample, best.state, m)):
        return best.state
    swapped = swap_search(sample, own.state, m)[0].state
    return best.state if chooses_m and is_blurred(sample, swapped, m) else swapped
