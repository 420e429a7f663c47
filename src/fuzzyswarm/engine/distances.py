"""The hooks of a distance, whose defaults are Euclidean, and three distances."""

import math
from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.compiling import hook
from fuzzyswarm.engine.layout import Array, Space
from fuzzyswarm.engine.numbers import Number, like, log2, sqrt, where

_LN_2 = math.log(2)


@hook
def lift(distance: Any, row: Any) -> None:
    """Rewrite a row or a centre in place, into `width` numbers. A missing cell stays NaN."""


@hook
def term(distance: Any, row: Any, center: Any, column: int) -> Number:
    """Return one column's part of the distance between a lifted row and a lifted centre."""
    gap = row[column] - center[column]
    return gap * gap


@hook
def finish(distance: Any, total: Number) -> Number:
    """Return the distance, given the sum of its terms."""
    return total


@hook
def center_from_means(distance: Any, means: Any) -> None:
    """Turn the weighted means of lifted rows into their centre, in place."""


@hook
def embed(distance: Any, X: Array) -> Array:
    """Return points for searches, with like Euclidean distances. An invalid cell becomes NaN."""
    return X


@hook
def unembed(distance: Any, points: Array) -> Array:
    """Return the centres that embedded points stand for."""
    return points


@hook
def find_fault(distance: Any, row: Array) -> tuple[int | None, str] | None:
    """Return the column and the reason, if this distance is not defined for the row."""


class Euclidean(NamedTuple):
    """Squared Euclidean distance."""

    n_features: int

    def space(self) -> Space:
        return Space(self.n_features)


class Jeffreys(NamedTuple):
    """The Jeffreys divergence of positive rows. Lifting appends the logarithms."""

    n_features: int

    def space(self) -> Space:
        return Space(2 * self.n_features, shiftable=False, smooth=False, squared=False)

    def lift(self, row: Any) -> None:
        for column in range(self.n_features):
            row[self.n_features + column] = log2(row[column]) * _LN_2

    def term(self, row: Any, center: Any, column: int) -> Number:
        logarithm = self.n_features + column
        return (row[column] - center[column]) * (row[logarithm] - center[logarithm])

    def finish(self, total: Number) -> Number:
        return abs(total)  # rounding can turn the sign of a row on its centre

    def center_from_means(self, means: Any) -> None:
        # With a and g the arithmetic and geometric means, the centre is a / W(e a / g).
        for column in range(self.n_features):
            target = 1 + math.log(means[column]) - means[self.n_features + column]
            lambert = target
            for _ in range(8):  # Newton's method on W + ln W = target
                lambert *= (1 + target - math.log(lambert)) / (1 + lambert)
            means[column] /= lambert

    def embed(self, X: Array) -> Array:
        return 2 * np.sqrt(np.where(X > 0, X, np.nan))

    def unembed(self, points: Array) -> Array:
        return (points / 2) ** 2

    def find_fault(self, row: Array) -> tuple[int, str] | None:
        for column in np.flatnonzero(row <= 0):
            reason = "Negative values in data, and zeros, have no Jeffreys divergence"
            return int(column), f"{row[column]:g} is not above 0. {reason}"
        return None


class Angular(NamedTuple):
    """One less the cosine, of rows that are first centred on their own mean if `centred`.

    Lifted rows have the length √½, at which their squared distance is just that.
    """

    n_features: int
    centred: int

    def space(self) -> Space:
        return Space(self.n_features, shiftable=False, squared=False)

    def lift(self, row: Any) -> None:
        zero = like(row[0], 0)
        present = total = square = zero
        # From a cell of the row's own, so that a flat row comes to exactly 0 and is refused.
        anchor = zero
        for column in range(self.n_features if self.centred else 0):
            anchor = where(row[column] == row[column], row[column], anchor)
        for column in range(self.n_features):
            known = row[column] == row[column]
            present += where(known, like(zero, 1), zero)
            total += where(known, row[column] - anchor, zero)
        mean = total / present if self.centred else zero
        for column in range(self.n_features):
            row[column] = row[column] - anchor - mean
            square += where(row[column] == row[column], row[column] * row[column], zero)
        factor = sqrt(present / (square * (2 * self.n_features)))
        factor = where(square < like(zero, np.inf), factor, like(zero, np.nan))
        for column in range(self.n_features):
            row[column] *= factor

    def center_from_means(self, means: Any) -> None:
        level = square = 0.0
        for column in range(self.n_features if self.centred else 0):
            level += means[column] / self.n_features
        for column in range(self.n_features):
            means[column] -= level
            square += means[column] ** 2
        for column in range(self.n_features):
            means[column] /= math.sqrt(square)

    def embed(self, X: Array) -> Array:
        """Return the rows at length 1."""
        known = ~np.isnan(X)
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.centred:
                X = X - np.fmax.reduce(X, axis=1)[:, None]
                X = X - (np.nansum(X, axis=1) / known.sum(axis=1, dtype=X.dtype))[:, None]
            return (
                X / np.sqrt(np.nansum(X * X, axis=1) / known.mean(axis=1, dtype=X.dtype))[:, None]
            )

    def unembed(self, points: Array) -> Array:
        # Rows that cancel, as those of one cluster around the origin can, favour no direction.
        directions = self.embed(points)
        return np.where(np.isnan(directions), self.embed(np.eye(1, self.n_features)), directions)

    def find_fault(self, row: Array) -> tuple[None, str] | None:
        if np.nanmax(row) == np.nanmin(row) and (self.centred or np.nanmax(row) == 0):
            cause = "its values are all equal" if self.centred else "its values are all 0"
            return None, f"it has no direction, as {cause}"
        return None
