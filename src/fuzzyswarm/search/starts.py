"""The starts that `init` names."""

import numpy as np

from fuzzyswarm.engine.course import Stop
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.rows import Fit
from fuzzyswarm.search.fuzzifier import is_blurred
from fuzzyswarm.search.sample import Sample, draw, fcm, fixed_generator
from fuzzyswarm.search.swaps import THIN_ROWS, swap_search

# Above this silhouette clusters stand clear of each other, and the swap search alone finds them.
_CLEAR = 0.7
# Pairs of restarts. Small tables have the most local optima, and can afford the most.
_LEAST_PAIRS, _MOST_PAIRS = 2, 8
_PAIRS_BUDGET = 1_000_000  # in distance terms for one pass of every pair


def random_start(sample: Sample, count: int, m: float, rng: np.random.Generator) -> Array:
    """Return the centres of random memberships, the textbook's start."""
    memberships = rng.random((count, sample.shape[0]))
    pulls = (memberships / memberships.sum(axis=0)) ** m
    if sample.weights is not None:
        pulls *= sample.weights
    return np.asarray(pulls @ sample.filled / pulls.sum(axis=1, keepdims=True))


def start_centers(
    sample: Sample,
    init: str,
    count: int,
    m: float,
    rng: np.random.Generator,
    near: Array | None = None,
) -> Array:
    """Return `count` centres. The swap search of "auto" sets out from `near`, if there are such."""
    if init == "random":
        return random_start(sample, count, m, rng)
    if init == "k-means++":
        return sample.seed(count, rng)
    return swap_search(sample, sample.seed(count, rng) if near is None else near, m)[0].state


def _converged(sample: Sample, centers: Array, m: float) -> Fit:
    """Run FCM until rival optima can be told apart. The objective alone stalls near the mean."""
    return sample.converge(fcm(sample.shape[1], m), centers, Stop(60, 1e-3 * sample.radius))


def _best_of_restarts(sample: Sample, count: int, m: float) -> Fit:
    """Return the best fit from several starts, which are the same for every seed.

    k-means++ favours far rows, and so optima with a small outlying cluster. From near the mean,
    centres part along the main axes instead, and reach the others.
    """
    rng, size = fixed_generator(), max(THIN_ROWS, 50 * count)
    few = sample if sample.shape[0] <= size else sample.subset(*draw(sample, size, rng))
    pairs = min(max(_PAIRS_BUDGET // (few.X.size * count), _LEAST_PAIRS), _MOST_PAIRS)
    few, fits = few if few.distinct(count) == count else sample, []
    for _ in range(pairs):
        seeds = few.seed(count, rng)
        rows = few.filled[rng.choice(few.shape[0], count, replace=False)]
        near_mean = few.mean + 0.05 * (rows - few.mean) + 0.01 * (seeds - few.mean)
        fits += [_converged(few, seeds, m), _converged(few, near_mean, m)]
    best = min(fits, key=lambda fit: fit.objective)
    return _converged(sample, swap_search(few, best.state, m)[0].state, m)


def with_restarts(sample: Sample, centers: Array, m: float, chooses_m: bool) -> Array:
    """Return these centres or, where clusters overlap, better ones from other starts."""
    if len(centers) < 2 or sample.score(fcm(sample.shape[1]), centers).silhouette > _CLEAR:
        return centers
    restarted = _best_of_restarts(sample, len(centers), m)
    # Whether m is lowered must not hang on the seed, so the restarts alone decide it.
    if chooses_m and is_blurred(sample, restarted.state, m):
        return restarted.state
    own = _converged(sample, centers, m)
    is_better = own.objective < restarted.objective * (1 - 1e-5)
    if is_better and not (chooses_m and is_blurred(sample, own.state, m)):
        return own.state
    return restarted.state
