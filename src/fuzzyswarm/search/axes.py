"""The directions in which rows spread most."""

import numpy as np

from fuzzyswarm.engine.layout import Array

_FEW_COLUMNS = 48  # up to which a full eigendecomposition is the cheaper
_KRYLOV_STEPS = 10  # a split and m need only a rough top eigenvector


def _weighted(gaps: Array, weights: Array | None) -> Array:
    return gaps if weights is None else gaps * np.sqrt(weights)[:, None]


def _signed(axes: Array, gaps: Array) -> Array:
    """Point each axis towards the first row, so that the order of the columns cannot turn it."""
    return np.asarray(axes * np.where(gaps[0] @ axes < 0, -1, 1))


def principal_axes(gaps: Array, weights: Array | None) -> tuple[Array, Array]:
    """Return the scatter along each principal axis, largest first, and the axes as columns."""
    gaps = _weighted(gaps, weights)
    if gaps.shape[1] > len(gaps):
        _, singular, axes = np.linalg.svd(gaps, full_matrices=False)
        return singular**2, _signed(axes.T, gaps)
    scatter, axes = np.linalg.eigh(gaps.T @ gaps)
    return np.maximum(scatter[::-1], 0), _signed(axes[:, ::-1], gaps)


def main_axis(gaps: Array, weights: Array | None) -> tuple[float, Array]:
    """Return the top eigenvalue and eigenvector of the weighted mean of each row's outer square."""
    total = len(gaps) if weights is None else weights.sum()
    gaps = _weighted(gaps, weights)
    if gaps.shape[1] <= _FEW_COLUMNS:
        scatter, axes = principal_axes(gaps, None)
        return float(scatter[0] / total), axes[:, 0]
    # A few products with the rows span the top eigenvector, at a cost linear in the columns.
    vector, powers = np.cos(np.arange(len(gaps)) ** 2.0) @ gaps, []
    for _ in range(_KRYLOV_STEPS):
        vector = vector / (np.abs(vector).max() or 1)
        powers.append(vector)
        vector = (gaps @ vector) @ gaps
    basis, _ = np.linalg.qr(np.array(powers).T)
    value, within = main_axis(gaps @ basis, None)
    return value * len(gaps) / total, basis @ within
