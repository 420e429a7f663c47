"""Indices of fuzzy memberships. `memberships` has a line for each row, as `predict_proba` gives."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.metrics.crisp import group
from fuzzyswarm.metrics.inputs import as_matrix, as_memberships, evaluate


class Compactness(NamedTuple):
    """Sums over rows, which add up over blocks."""

    n_samples: int
    objective: float
    #: Each cluster's sum of u ** m.
    masses: Array


def sum_squares(memberships: Array) -> float:
    return float(np.einsum("ij,ij->", memberships, memberships, dtype=np.float64))


def sum_entropy(memberships: Array) -> float:
    logarithms = np.log(np.maximum(memberships, np.finfo(memberships.dtype).tiny))
    return 0.0 - float(np.einsum("ij,ij->", memberships, logarithms, dtype=np.float64))


def sum_compactness(distances: Array, memberships: Array, m: float) -> Compactness:
    weights = memberships**m
    objective = float(np.einsum("ij,ij->", weights, distances, dtype=np.float64))
    return Compactness(len(weights), objective, weights.sum(axis=0, dtype=np.float64))


def modified(coefficient: float, n_clusters: int) -> float:
    return 1 - n_clusters / (n_clusters - 1) * (1 - coefficient) if n_clusters > 1 else math.nan


def xie_beni_of(sums: Compactness, centers: Array) -> float:
    if len(centers) < 2:
        return math.nan
    separation = pdist(centers, "sqeuclidean").min()
    return float(sums.objective / (sums.n_samples * separation)) if separation else math.inf


def fukuyama_sugeno_of(sums: Compactness, centers: Array, mean: Array) -> float:
    return float(sums.objective - sums.masses @ ((centers - mean) ** 2).sum(axis=1))


def acvi_of(mean_scatter: float, offsets: Array, center_weights: Array) -> float:
    """Return the ACVI of centres that are given as offsets from the rows' mean."""
    sums = Compactness(1, mean_scatter, center_weights)
    return xie_beni_of(sums, offsets * center_weights[:, None])


def grand_mean(X: Array) -> Array:
    return np.asarray(group(X, np.zeros(len(X), np.intp), 1).means[0])


def _compactness(X: ArrayLike, centers: ArrayLike, memberships: ArrayLike, m: float) -> Compactness:
    (distances,) = evaluate(X, centers, "distances")
    return sum_compactness(distances, as_memberships(memberships, distances.shape), m)


def partition_coefficient(memberships: ArrayLike) -> float:
    """Return Bezdek's mean sum of squared memberships: 1 / c if all are equal, and 1 if crisp."""
    matrix = as_memberships(memberships)
    return sum_squares(matrix) / len(matrix)


def modified_partition_coefficient(memberships: ArrayLike) -> float:
    """Return the partition coefficient rescaled to 0..1 (Davé), so that counts can be compared."""
    return modified(partition_coefficient(memberships), np.shape(memberships)[1])


def partition_entropy(memberships: ArrayLike) -> float:
    """Return the rows' mean entropy in nats: 0 if crisp, and ln c if all memberships are equal."""
    matrix = as_memberships(memberships)
    return sum_entropy(matrix) / len(matrix)


def xie_beni(X: ArrayLike, centers: ArrayLike, memberships: ArrayLike, m: float = 2.0) -> float:
    """Return the objective for each row over the least squared gap of centres. Lower is better."""
    return xie_beni_of(_compactness(X, centers, memberships, m), np.asarray(centers))


def fukuyama_sugeno(
    X: ArrayLike, centers: ArrayLike, memberships: ArrayLike, m: float = 2.0
) -> float:
    """Return the objective less the centres' spread about the rows' mean. Lower is better."""
    sums = _compactness(X, centers, memberships, m)
    return fukuyama_sugeno_of(sums, np.asarray(centers), grand_mean(as_matrix(X, "X")))


def acvi(
    X: ArrayLike,
    centers: ArrayLike,
    memberships: ArrayLike,
    center_weights: ArrayLike,
    m: float = 2.0,
) -> float:
    """Return the Xie-Beni index with each centre scaled by its weight. Lower is better.

    Centres are measured from the rows' mean, so that a shift of the data changes nothing.
    """
    sums = _compactness(X, centers, memberships, m)
    offsets = np.asarray(centers) - grand_mean(as_matrix(X, "X"))
    return acvi_of(sums.objective / sums.n_samples, offsets, np.asarray(center_weights))
