"""Merging fine clusters into normal ones of any size that share one shape (Fraley 1998).

FCM and graphs both slice a large cluster before they part a small one from it. Slices of one
normal cluster are likelier merged, and separate clusters are not.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import xlogy

from fuzzyswarm.engine.covariance import Scatter
from fuzzyswarm.engine.layout import Array


class Level(NamedTuple):
    """One step of the merging."""

    #: The cluster of each of the fine ones.
    groups: Array
    #: BIC for the crisp partition (ICL), in nats for each row, less a constant. Lower is better.
    icl: float


def merge(scatter: Scatter, n_rows: int) -> dict[int, Level]:
    """Return the partition for each count, from joining the likeliest pair again and again."""
    shares, means = scatter.masses / scatter.masses.sum(), scatter.means.copy()
    groups, within = np.arange(len(shares)), scatter.squares.sum(axis=0) / scatter.masses.sum()
    total = np.trace(within) + shares @ ((means - shares @ means) ** 2).sum(axis=1)
    within = within + (1e-6 * total / len(within) or 1) * np.eye(len(within))
    penalty, levels = (len(within) + 1) * math.log(n_rows) / (2 * n_rows), {}
    while True:
        factor, entropies = np.linalg.cholesky(within), -xlogy(shares, shares)
        icl = np.log(factor.diagonal()).sum() + entropies.sum() + penalty * len(shares)
        levels[len(shares)] = Level(groups, float(icl))
        if len(shares) == 1:
            return levels
        rounded, joined = np.linalg.solve(factor, means.T).T, shares + shares[:, None]
        weights = shares * shares[:, None] / joined
        costs = np.log1p(weights * cdist(rounded, rounded, "sqeuclidean")) / 2
        costs -= xlogy(joined, joined) + entropies + entropies[:, None]
        np.fill_diagonal(costs, np.inf)
        kept, gone = sorted(np.unravel_index(costs.argmin(), costs.shape))
        step = means[gone] - means[kept]
        within += weights[kept, gone] * np.outer(step, step)
        means[kept] += step * shares[gone] / joined[kept, gone]
        shares[kept] = joined[kept, gone]
        shares, means = np.delete(shares, gone), np.delete(means, gone, axis=0)
        groups = np.where(groups == gone, kept, groups - (groups > gone))
