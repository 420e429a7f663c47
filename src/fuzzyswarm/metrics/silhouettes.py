"""Silhouettes: how much nearer a row is to its own cluster than to the next."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.metrics.inputs import as_matrix, as_memberships, evaluate


def margins_of(memberships: Array) -> Array:
    """Return each row's top membership less its second."""
    top, second = memberships[:, 0].copy(), np.zeros_like(memberships[:, 0])
    for column in memberships.T[1:]:
        np.maximum(second, np.minimum(top, column), out=second)
        np.maximum(top, column, out=top)
    return np.asarray(top - second)


def center_silhouette(X: ArrayLike, centers: ArrayLike) -> float:
    """Return the mean silhouette by distances to centres, in 0..1. Higher is better.

    It is also called the simplified silhouette, and takes time linear in the rows.
    """
    return float(evaluate(X, centers, "silhouettes")[0].mean(dtype=np.float64))


def fuzzy_silhouette(
    X: ArrayLike, centers: ArrayLike | None, memberships: ArrayLike, alpha: float = 1.0
) -> float:
    """Return the fuzzy silhouette of Campello and Hruschka (2006). Higher is better.

    Each row's silhouette counts by its top membership less its second, to the power `alpha`.
    Silhouettes are by distances to `centers`. If that is None they are Rousseeuw's, by distances
    between rows, which takes quadratic time and no missing cells.
    """
    if centers is None:
        from sklearn import config_context
        from sklearn.metrics import silhouette_samples

        matrix = as_memberships(memberships)
        with config_context(working_memory=64):
            silhouettes = silhouette_samples(as_matrix(X, "X"), matrix.argmax(axis=1))
    else:
        (silhouettes,) = evaluate(X, centers, "silhouettes")
        matrix = as_memberships(memberships, (len(silhouettes), np.shape(centers)[0]))
    weights = margins_of(matrix) ** alpha
    return float(np.average(silhouettes, weights=weights)) if weights.any() else math.nan
