"""Greedy k-means++ (Arthur and Vassilvitskii 2007), on the pass's own inner loops."""

import math

import numpy as np

from fuzzyswarm.engine.addresses import Ahead, Source
from fuzzyswarm.engine.compiling import kernel, routine
from fuzzyswarm.engine.cpu.loading import WIDEST_SQUARE, load_sample_weight, load_simd_block
from fuzzyswarm.engine.cpu.tiles import measure
from fuzzyswarm.engine.distances import Euclidean
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.numbers import like, minimum
from fuzzyswarm.engine.simd.lanes import VECTOR_BYTES
from fuzzyswarm.engine.simd.memory import (
    Pointer,
    lane_count,
    scalars_at,
    scalars_of,
    shifted,
    vectors_in,
)
from fuzzyswarm.engine.simd.shuffles import lane_sum


@routine
def _draw(chances: Pointer, running_sums: Array, fraction: float) -> int:
    """Return the row at this fraction of the sum of the chances."""
    target, s = fraction * running_sums[len(running_sums) - 1], 0
    while running_sums[s] <= target and s < len(running_sums) - 1:
        s += 1
    target -= running_sums[s - 1] if s else 0.0
    row = s * lane_count(chances)
    for candidate in range(row, row + lane_count(chances)):
        chance = scalars_of(chances)[candidate]
        if chance > 0 and target >= 0:
            row, target = candidate, target - chance
    return int(row)


@kernel
def _seed(
    distance: Euclidean,
    source: Source,
    fractions: Array,
    scratch: Array,
    running_sums: Array,
    drawn: Array,
    chosen: Array,
    inertias: Array,
) -> None:
    n_features, n_simd_blocks, trials = distance.n_features, len(running_sums), len(drawn)
    weights = vectors_in(scratch)
    lanes, zero = lane_count(weights), like(weights[0], 0)
    closest, chances = shifted(weights, n_simd_blocks), shifted(weights, 2 * n_simd_blocks)
    potentials = shifted(chances, n_simd_blocks)
    distances = shifted(potentials, trials)
    tile = shifted(distances, n_simd_blocks * trials)
    candidates = scalars_of(shifted(tile, n_simd_blocks * n_features + WIDEST_SQUARE))
    rows = scalars_at(source.address, scratch)
    for s in range(n_simd_blocks):
        load_simd_block(source, s * lanes, n_features, shifted(tile, s * n_features))
        weights[s] = chances[s] = load_sample_weight(source, s * lanes, potentials)
        closest[s] = like(zero, np.inf)

    for j in range(len(chosen)):
        total, n_drawn = 0.0, trials if j else 1
        for s in range(n_simd_blocks):
            total += lane_sum(chances[s])
            running_sums[s] = total
        for trial in range(n_drawn):
            potentials[trial] = zero
            drawn[trial] = _draw(chances, running_sums, fractions[j, trial])
            for column in range(n_features):
                place = drawn[trial] * source.row_stride + column * source.column_stride
                candidates[trial * n_features + column] = rows[place]
        for s in range(n_simd_blocks):
            own = shifted(distances, s * trials)
            cells, ahead = shifted(tile, s * n_features), Ahead(source.address, 0, 0)
            measure(distance, cells, None, candidates, n_features, n_drawn, own, ahead)
            for trial in range(n_drawn):
                potentials[trial] += weights[s] * minimum(own[trial], closest[s])
        best = 0
        for trial in range(n_drawn):
            if lane_sum(potentials[trial]) < lane_sum(potentials[best]):
                best = trial
        chosen[j], inertias[j] = drawn[best], lane_sum(potentials[best])
        for s in range(n_simd_blocks):
            closest[s] = minimum(distances[s * trials + best], closest[s])
            chances[s] = weights[s] * closest[s]


def seed(
    X: Array, weights: Array | None, n_clusters: int, rng: np.random.Generator, trials: int = 0
) -> tuple[Array, Array]:
    """Return `n_clusters` rows of X that lie far apart, and the inertia after each was added.

    Each is the best of `trials` draws. X has no missing cell, and the weights have its type.
    """
    (n_samples, n_features), trials = X.shape, trials or 2 + int(math.log(n_clusters))
    lanes = VECTOR_BYTES // X.itemsize
    n_simd_blocks = -(-n_samples // lanes)
    vectors = 1 + n_simd_blocks * (3 + trials + n_features) + trials + WIDEST_SQUARE
    scratch = np.empty(vectors * lanes + trials * n_features, X.dtype)
    drawn, chosen = np.empty(trials, np.intp), np.empty(n_clusters, np.intp)
    fractions = rng.random((n_clusters, trials))
    source, inertias = Source.of(X, weights), np.empty(n_clusters)
    distance, running_sums = Euclidean(n_features), np.empty(n_simd_blocks)
    _seed(distance, source, fractions, scratch, running_sums, drawn, chosen, inertias)
    return X[chosen].astype(np.float64), inertias
