"""The shape-adaptive method's first steps: straighten each column, then learn a shared metric."""

from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.course import Stop
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search import shapes
from fuzzyswarm.search.fuzzifier import automatic_m
from fuzzyswarm.search.sample import Sample, fcm

_POWERS = np.arange(0, 2.01, 0.25)
_WILD = 10  # ranges of the middle 96% of a column
_LEAST_ROUNDS, _MOST_ROUNDS = 4, 10


def _yeo_johnson(z: Array, powers: Array) -> Array:
    power = np.where(z < 0, 2 - powers, powers).astype(z.dtype)
    logarithm = np.log1p(np.abs(z))
    bent = np.where(
        power > 0, np.expm1(power * logarithm) / np.where(power > 0, power, 1), logarithm
    )
    return np.asarray(np.copysign(bent, z))


class Warp(NamedTuple):
    """For each column: standardise, bend by a Yeo-Johnson power, then centre and scale again.

    A column whose deviation is 0 is constant, and is left out.
    """

    means: Array
    deviations: Array
    powers: Array
    offsets: Array
    ranges: Array

    @property
    def varying(self) -> Array:
        """The columns that are kept. If all are constant, the first stands for them."""
        return np.flatnonzero(self.deviations) if self.deviations.any() else np.arange(1)

    def apply(self, X: Array) -> Array:
        means, deviations, powers, offsets, ranges = np.array(self)[:, self.varying]
        z = (X[:, self.varying] - means) / np.where(deviations > 0, deviations, 1)
        bent = z if (powers == 1).all() else _yeo_johnson(z.astype(X.dtype), powers)
        points = np.asarray((bent - offsets) / ranges, X.dtype)
        if len(means) < len(self.means):  # a row with only constant cells lies at the middle
            points[np.isnan(points).all(axis=1) & ~np.isnan(X).all(axis=1)] = 0
        return points

    def invert(self, points: Array) -> Array:
        means, deviations, powers, offsets, ranges = np.array(self)[:, self.varying]
        bent = points * ranges + offsets
        power = np.where(bent < 0, 2 - powers, powers)
        logarithm = np.log1p(power * np.abs(bent)) / np.where(power > 0, power, 1)
        z = np.copysign(np.expm1(np.where(power > 0, logarithm, np.abs(bent))), bent)
        X = np.tile(self.means, (len(points), 1))
        X[:, self.varying] = means + deviations * z
        return X


def _mean(sample: Sample, values: Array) -> Array:
    """Return each column's weighted mean over the cells present."""
    weights = sample.row_weights
    known = ~np.isnan(values)
    return np.asarray(weights @ np.where(known, values, 0) / np.maximum(weights @ known, 1e-300))


def _variance(sample: Sample, values: Array) -> Array:
    return _mean(sample, (values - _mean(sample, values)) ** 2)


def _without_wild_cells(sample: Sample) -> Sample:
    """Draw in cells so far out that the rest of their column would shrink to a point."""
    outer = -(-sample.shape[0] // 50)
    if sample.shape[0] < 10:
        return sample
    low, high = np.partition(sample.filled, [outer, -outer - 1], axis=0)[[outer, -outer - 1]]
    is_wild = (np.abs(sample.X - (low + high) / 2) > _WILD * (high - low)) & (high > low)
    drawn_in = np.where(is_wild, np.clip(sample.X, low, high), sample.X)
    return sample.like(drawn_in) if is_wild.any() else sample


def candidate_warps(sample: Sample) -> list[tuple[Warp, float]]:
    """Return the warp that bends no column, and the one that makes each most nearly normal.

    Each comes with the mean logarithm of its stretch, which makes likelihoods comparable.
    """
    sample = _without_wild_cells(sample)
    is_constant = sample.bounds[0] == sample.bounds[1]
    deviations = np.where(is_constant, 0, np.sqrt(_variance(sample, sample.X - sample.mean)))
    z = np.nan_to_num(sample.filled - sample.mean) / np.where(deviations > 0, deviations, np.inf)
    z = np.where(np.isnan(sample.X) & ~np.isnan(sample.X).all(axis=0), np.nan, z)
    skew = _mean(sample, np.copysign(np.log1p(np.abs(z)), z))
    likelihoods = [
        (power - 1) * skew - np.log(_variance(sample, _yeo_johnson(z, power)) + 1e-300) / 2
        for power in _POWERS
    ]
    best = np.where(is_constant, 1, _POWERS[np.argmax(likelihoods, axis=0)])
    warps = []
    for powers in (np.ones_like(best), best)[: 1 + (best != 1).any()]:
        bent = _yeo_johnson(z, powers)
        ranges = np.fmax.reduce(bent) - np.fmin.reduce(bent)
        ranges = np.where(ranges > 0, ranges, 1)
        warp = Warp(sample.mean, deviations, powers, _mean(sample, bent), ranges)
        warps.append((warp, float(((powers - 1) * skew - np.log(ranges)).sum())))
    return warps


def crisp_m(sample: Sample) -> float:
    return 1 + 0.3 * (automatic_m(sample) - 1)


def _within(rows: Array, pulls: Array) -> Array:
    """Return the covariance of the rows about their clusters' means, from one product for all.

    A row's scatter about the means is that about its own blend of them, and theirs about that.
    """
    masses, totals = pulls.sum(axis=0), pulls.sum(axis=1, keepdims=True)
    means = pulls.T @ rows / np.where(masses > 0, masses, 1)[:, None]
    shares = pulls / np.where(totals > 0, totals, 1)
    gaps = (rows - shares @ means) * np.sqrt(totals)
    ties = shares.T @ pulls
    np.fill_diagonal(ties, 0)
    among_means = means.T @ (np.diag(ties.sum(axis=1)) - ties) @ means
    return np.asarray((gaps.T @ gaps + among_means) / masses.sum())


def learn_metric(points: Sample, centers: Array, m: float, adapts_m: bool) -> tuple[Array, float]:
    """Refit FCM in turn with the metric that makes its clusters round, on average.

    Return a state with that metric for every cluster, and the last m.
    """
    columns, weights, holes = points.shape[1], points.row_weights, np.isnan(points.X)
    rounded, whiten, last_labels = points, np.eye(columns), np.empty(0)
    for done in range(_MOST_ROUNDS):
        labels, shares = rounded.describe(
            fcm(columns, m), centers @ whiten, "labels", "memberships"
        )
        if done >= _LEAST_ROUNDS and np.array_equal(labels, last_labels):
            break
        rows = np.where(holes, centers[labels], points.X) if holes.any() else points.X
        within = _within(
            rows.astype(np.float64, copy=False), weights[:, None] * np.float64(shares) ** m
        )
        variances, axes = np.linalg.eigh(shapes.shrunk(within, 0.1, 1e-10))
        whiten = axes / np.sqrt(variances)
        rounded = points.like(rows @ whiten)
        m = crisp_m(rounded) if adapts_m else m
        evened = Sample(rounded.X, weights / np.bincount(labels, weights)[labels], points.threads)
        fit = evened.converge(fcm(columns, m), centers @ whiten, Stop(100, 1e-3 * rounded.radius))
        centers, last_labels = fit.state @ (axes * np.sqrt(variances)).T, labels
    return shapes.round_state(centers, whiten @ whiten.T), m
