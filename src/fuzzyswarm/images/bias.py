"""Estimating a smooth field that multiplies an image (Pham and Prince 1999)."""

import numpy as np
from numpy.polynomial.legendre import legvander

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.search.sample import Sample, fixed_generator
from fuzzyswarm.search.swaps import swap_search

_PIXELS = 20_000  # hundreds for each of the polynomial's terms
_MOST_DEGREE = 5  # two bends along each axis. Higher ones follow objects
_ROUNDS, _SETTLED = 30, 5e-4  # of each degree; the second is a change in the field
_M = 1.5  # crisp enough that a pixel is compared with its own class
# A higher degree must lower the error by this share. On a brain with no field, following the
# anatomy lowers it by a third, and a real curved field gives over a half.
_LEAST_GAIN = 0.4
_LEAST_FIELD = 0.05  # so that a polynomial that nears 0 outside the mask divides nothing by it


def _fit_degree(
    X: Array, terms: Array, field: Array, centers: Array
) -> tuple[Array, Array, Array, float]:
    """Alternate FCM on X / field with least squares for the field's coefficients."""
    for _ in range(_ROUNDS):
        sample = Sample(X / field, (field**2).mean(axis=1))
        fit = sample.fit_roughly(centers, _M)
        centers, weights = fit.state, sample.evaluate(fit.model, fit.state, "memberships")[0] ** _M
        squares, targets = weights @ centers**2, X * (weights @ centers)
        solved = [
            np.linalg.lstsq((terms.T * square) @ terms, terms.T @ target)[0]
            for square, target in zip(squares.T, targets.T, strict=True)
        ]
        coefficients = np.transpose(solved)
        means = (terms @ coefficients).mean(axis=0)
        coefficients[0] += means == 0  # a black channel has no field
        coefficients /= np.where(means == 0, 1, means)
        last, field = field, np.maximum(terms @ coefficients, _LEAST_FIELD)
        if abs(field - last).mean() < _SETTLED:
            break
    return coefficients, field, centers, fit.objective


def bias_field(values: Array, kept: Array | None, n_classes: int) -> Array:
    """Return for each channel the polynomial, of mean 1, that leaves the classes most even."""
    shape, rng = values.shape[:-1], fixed_generator()
    places = np.arange(np.prod(shape)) if kept is None else np.flatnonzero(kept)
    places = rng.choice(places, min(len(places), _PIXELS), replace=False)
    X = values.reshape(-1, values.shape[-1])[places].astype(np.float64)
    axes = [legvander(np.linspace(-1, 1, size), _MOST_DEGREE) for size in shape]
    powers = np.array(sorted(np.ndindex((_MOST_DEGREE + 1,) * len(shape)), key=sum))
    powers = powers[powers.sum(axis=1) <= _MOST_DEGREE]
    coordinates = zip(axes, np.unravel_index(places, shape), powers.T, strict=True)
    terms = np.prod([axis[at][:, power] for axis, at, power in coordinates], axis=0)

    sample, field = Sample(X), np.ones_like(X)
    centers = swap_search(sample, sample.seed(sample.distinct(n_classes), rng), _M)[0].state
    flat = field, centers
    best, least = np.ones((1, X.shape[1])), np.inf
    for degree in range(1, _MOST_DEGREE + 1):
        used = terms[:, powers.sum(axis=1) <= degree]
        # Too low a degree can settle a region in the wrong class, so a flat start is tried too.
        fits = [_fit_degree(X, used, *start) for start in ((field, centers), flat)]
        coefficients, field, centers, error = min(fits, key=lambda fit: fit[3])
        if error < (1 - _LEAST_GAIN) * least:
            best, least = coefficients, error
    whole = np.zeros(((_MOST_DEGREE + 1,) * len(shape) + (X.shape[1],)), np.float32)
    whole[tuple(powers[: len(best)].T)] = best
    for place, axis in enumerate(axes):
        whole = np.moveaxis(np.tensordot(axis.astype(np.float32), whole, (1, place)), 0, place)
    return np.asarray(np.maximum(whole, _LEAST_FIELD))
