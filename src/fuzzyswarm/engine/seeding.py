"""Greedy k-means++ (Arthur and Vassilvitskii 2007), on the pass's own inner loops."""

import math

import numpy as np

from fuzzyswarm.engine.addresses import Source
from fuzzyswarm.engine.compiling import kernel, routine
from fuzzyswarm.engine.cpu.loading import WIDEST_SQUARE, load_strip, load_weights
from fuzzyswarm.engine.cpu.tiles import Ahead, measure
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
    target, strip = fraction * running_sums[len(running_sums) - 1], 0
    while running_sums[strip] <= target and strip < len(running_sums) - 1:
        strip += 1
    target -= running_sums[strip - 1] if strip else 0.0
    row = strip * lane_count(chances)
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
    columns, strips, trials = distance.columns, len(running_sums), len(drawn)
    weights = vectors_in(scratch)
    lanes, zero = lane_count(weights), like(weights[0], 0)
    closest, chances = shifted(weights, strips), shifted(weights, 2 * strips)
    potentials = shifted(chances, strips)
    distances = shifted(potentials, trials)
    tile = shifted(distances, strips * trials)
    candidates = scalars_of(shifted(tile, strips * columns + WIDEST_SQUARE))
    rows = scalars_at(source.address, scratch)
    for s in range(strips):
        load_strip(source, s * lanes, columns, shifted(tile, s * columns))
        weights[s] = chances[s] = load_weights(source, s * lanes, potentials)
        closest[s] = like(zero, np.inf)

    for j in range(len(chosen)):
        total, count = 0.0, trials if j else 1
        for s in range(strips):
            total += lane_sum(chances[s])
            running_sums[s] = total
        for trial in range(count):
            potentials[trial] = zero
            drawn[trial] = _draw(chances, running_sums, fractions[j, trial])
            for column in range(columns):
                place = drawn[trial] * source.row_stride + column * source.column_stride
                candidates[trial * columns + column] = rows[place]
        for s in range(strips):
            own = shifted(distances, s * trials)
            measure(
                distance,
                shifted(tile, s * columns),
                None,
                candidates,
                columns,
                count,
                own,
                Ahead(source.address, 0, 0),
            )
            for trial in range(count):
                potentials[trial] += weights[s] * minimum(own[trial], closest[s])
        best = 0
        for trial in range(count):
            if lane_sum(potentials[trial]) < lane_sum(potentials[best]):
                best = trial
        chosen[j], inertias[j] = drawn[best], lane_sum(potentials[best])
        for s in range(strips):
            closest[s] = minimum(distances[s * trials + best], closest[s])
            chances[s] = weights[s] * closest[s]


def seed(
    X: Array, weights: Array | None, count: int, rng: np.random.Generator, trials: int = 0
) -> tuple[Array, Array]:
    """Return `count` rows of X that lie far apart, and the inertia after each was added.

    Each is the best of `trials` draws. X has no missing cell, and the weights have its type.
    """
    (rows, columns), trials = X.shape, trials or 2 + int(math.log(count))
    lanes = VECTOR_BYTES // X.itemsize
    strips = -(-rows // lanes)
    vectors = 1 + strips * (3 + trials + columns) + trials + WIDEST_SQUARE
    scratch = np.empty(vectors * lanes + trials * columns, X.dtype)
    drawn, chosen = np.empty(trials, np.intp), np.empty(count, np.intp)
    fractions = rng.random((count, trials))
    source, inertias = Source.of(X, weights), np.empty(count)
    _seed(Euclidean(columns), source, fractions, scratch, np.empty(strips), drawn, chosen, inertias)
    return X[chosen].astype(np.float64), inertias
