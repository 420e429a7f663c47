"""Choosing m, and noticing when it is too large."""

import math

import numpy as np
from scipy.spatial.distance import pdist, squareform

from fuzzyswarm.engine.backend import Fit
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search.axes import main_axis
from fuzzyswarm.search.sample import Sample, fcm, weighted_median

#: Below this, memberships are crisp, and lowering m cures nothing more.
LEAST_M = 1.01
_CELLS_AT_ONCE = 1 << 15  # few, since the first block usually settles it


def collapse_limit(sample: Sample) -> float:
    """Return the m above which the grand mean attracts every centre (Yu, Cheng and Huang 2004)."""
    directions = sample.filled - sample.mean
    lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions))
    directions /= np.where(lengths > 0, lengths, 1)[:, None]
    spread, _ = main_axis(directions, sample.weights)
    return 1 / (1 - 2 * spread) if 0 < spread < 0.5 else math.inf


def automatic_m(sample: Sample) -> float:
    """Return 2, or the value halfway from 1 to the collapse limit if that is less."""
    if sample.shape[1] <= 2:  # the top eigenvalue is at least 1 / columns
        return 2.0
    return min(2.0, 1 + (collapse_limit(sample) - 1) / 2)


def lowered(m: float) -> float:
    return 1 + 0.7 * (m - 1)


def schwaemmle_m(n_samples: int, n_features: int) -> float:
    """Return the estimate of Schwämmle and Jensen (2010), which Mfuzz uses."""
    exponent = -0.0406 * math.log(n_samples) - 0.1134
    return float(
        1
        + (1418 / n_samples + 22.05) / n_features**2
        + (12.33 / n_samples + 0.243) * n_features**exponent
    )


def centers_coincide(sample: Sample, centers: Array) -> bool:
    """Say whether two centres are as one, beside the whole table and beside their own rows."""
    if len(centers) < 2:
        return False
    gap = pdist(centers).min()
    if gap > 0.01 * sample.radius:
        return False
    (nearest,) = sample.evaluate(fcm(sample.shape[1]), centers, "nearest")
    return bool(gap <= 0.1 * math.sqrt(weighted_median(nearest, sample.weights)))


def lacks_a_core(sample: Sample, centers: Array, m: float) -> bool:
    """Say whether one of the two nearest centres has no row that belongs to it by over a half.

    Such centres have all but merged, though they may not coincide.
    """
    if len(centers) < 2:
        return False
    gaps = squareform(pdist(centers)) + np.diag(np.full(len(centers), np.inf))
    pair = list(np.unravel_index(gaps.argmin(), gaps.shape))
    strongest = np.zeros(2)
    for _, block in sample.blocks(_CELLS_AT_ONCE // len(centers) + 1):
        (memberships,) = block.evaluate(fcm(sample.shape[1], m), centers, "memberships")
        strongest = np.maximum(strongest, memberships[:, pair].max(axis=0))
        if strongest.min() > 0.5:
            return False
    return True


def is_blurred(sample: Sample, centers: Array, m: float) -> bool:
    return centers_coincide(sample, centers) or lacks_a_core(sample, centers, m)


def is_flat(sample: Sample, fit: Fit) -> bool:
    """Say whether hardly any row prefers one cluster to another."""
    few = Sample(sample.X[:: sample.shape[0] // 64 + 1])
    (memberships,) = few.evaluate(fit.model, fit.state, "memberships")
    is_indifferent = np.ptp(memberships, axis=1) < 0.05 * memberships.max(axis=1)
    return len(fit.state) > 1 and bool(is_indifferent.mean() > 0.9)


def calibrated_m(sample: Sample, centers: Array, covariance: Array | None) -> float:
    """Return the m at which memberships are about the chances of being in each normal cluster.

    Between two centres, FCM's log odds are (d₂² − d₁²) / ((m − 1) d²), where d is the distance
    at the border. The true ones are (d₂² − d₁²) / 2σ², where σ² is the variance along their line.
    Without the clusters' `covariance`, it comes from each one's nearest rows.
    """
    if len(centers) < 2:
        return 2.0
    (distances,) = sample.evaluate(fcm(sample.shape[1]), centers, "distances")
    pairs = np.argpartition(distances, 1, axis=1)[:, :2]
    first, second = np.take_along_axis(distances, pairs, axis=1).T.astype(np.float64)
    lengths = np.maximum(squareform(pdist(centers, "sqeuclidean"))[tuple(pairs.T)], 1e-300)
    if covariance is None:
        variances = (first - second + lengths) ** 2 / (4 * lengths)
    else:
        products = centers @ covariance @ centers.T
        squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
        variances = squares[tuple(pairs.T)] / lengths
    variance = np.average(variances, weights=sample.weights)
    # Clusters over four deviations apart have no doubtful rows, so their memberships stay graded.
    border = np.average(first + np.minimum(lengths / 4, 4 * variance), weights=sample.weights)
    if not border > variance > 0:
        return 2.0
    return float(max(1 + 2 * variance / (border - variance), LEAST_M))
