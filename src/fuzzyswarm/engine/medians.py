"""The Manhattan distance, whose centres are weighted medians.

A median is no sum, but a histogram is. So a pass counts each cluster's weight in a narrow window of
each column, and the next pass looks inside the bin that holds the median, until it holds one value.
"""

from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.addresses import Ahead
from fuzzyswarm.engine.backend import Backend
from fuzzyswarm.engine.cpu.tiles import Tile, simd_block_of
from fuzzyswarm.engine.layout import Array, Model, Parameter, Space, SufficientStatistics
from fuzzyswarm.engine.numbers import Number, like, where
from fuzzyswarm.engine.simd.memory import lane_count, scalars_of, shifted
from fuzzyswarm.engine.simd.shuffles import lane_bits, lane_sum, lowest_bit

_BINS = 32  # each pass narrows a window by this factor, so about ten reach a float64's last digit
# For each cluster and column: the weight in all and under the window, then for each bin the
# weight and the weighted sums of the offsets from the window's start, and of their squares.
_ALL, _UNDER, _FIRST_BIN = 0, 1, 2
_SUMS = _FIRST_BIN + 3 * _BINS
_MOST_PASSES = 64  # a backstop, far above the passes that widening and narrowing take


class Manhattan(NamedTuple):
    """The sum of absolute differences. With `windows`, each cluster carries its windows' ends."""

    n_features: int
    windows: int = 0

    def space(self) -> Space:
        ends = (Parameter("windows", (2, self.n_features)),) * self.windows
        extra = _SUMS * self.n_features * self.windows
        return Space(self.n_features, False, False, False, ends, extra)

    def term(self, row: Any, center: Any, column: int) -> Number:
        return abs(row[column] - center[column])

    def advance(self, rule: Any, stats: SufficientStatistics, solver: Any) -> None:
        """Leave the update to Python."""

    def accumulate(
        self, tile: Tile, n_simd_blocks: int, missing_bits: int, totals: Array, ahead: Ahead
    ) -> None:
        layout, lanes = tile.layout, lane_count(tile.weights)
        for j in range(layout.n_clusters if self.windows else 0):
            ends = shifted(tile.centers, j * tile.center_stride + self.n_features)
            for column in range(self.n_features):
                low, high = ends[column], ends[self.n_features + column]
                first = layout.first_extra + (j * self.n_features + column) * _SUMS
                whole = under = zero = like(tile.weights[0], 0)
                per_unit = _BINS / (np.float64(high) - low) if low < high else 0.0
                for s in range(n_simd_blocks if low <= high else 0):
                    simd_block = simd_block_of(tile, s)
                    weight = tile.weights[s * layout.weight_stride + j]
                    if missing_bits >> s & 1:
                        weight *= simd_block[self.n_features + 1 + column]
                    whole += weight
                    under += where(simd_block[column] < low, weight, zero)
                    inside = lane_bits(
                        (simd_block[column] >= low) & (simd_block[column] <= high) & (weight > 0)
                    )
                    if inside:
                        tile.spare[0] = weight
                    while inside:
                        lane, inside = lowest_bit(inside), inside & inside - 1
                        offset = np.float64(scalars_of(simd_block)[column * lanes + lane]) - low
                        bins, own = offset * per_unit, scalars_of(tile.spare)[lane]
                        # Compared as a float, so that no infinity or NaN becomes an index.
                        place = first + _FIRST_BIN + 3 * (int(bins) if bins < _BINS else _BINS - 1)
                        totals[place] += own
                        totals[place + 1] += own * offset
                        totals[place + 2] += own * offset * offset
                totals[first + _ALL] += lane_sum(whole)
                totals[first + _UNDER] += lane_sum(under)


class MedianUpdate:
    """Moves each centre to its weighted median. The last step says how far to look for the next."""

    def __init__(self, radius: float) -> None:
        self._first_radius = radius or 1.0
        self._steps: Any = 0.0

    def __call__(
        self, backend: Backend, model: Model, state: Array
    ) -> tuple[SufficientStatistics, Array]:
        n_features = backend.shape[1]
        centers, parameters = state[:, :n_features], state[:, n_features:]
        model = Model(Manhattan(n_features, 1), model.rule)
        # Around a median of 0, steps of mere rounding would shrink the window without end.
        steps = np.maximum(self._steps, 1e-12 * self._first_radius)
        radius = np.where(self._steps > 0, steps, 1e-3 * self._first_radius)
        low, high = centers - radius, centers + radius
        medians, sought = centers.copy(), np.ones(centers.shape, bool)
        for _ in range(_MOST_PASSES):
            low, high = (end.astype(backend.dtype).astype(np.float64) for end in (low, high))
            ends = np.where(sought, low, 1), np.where(sought, high, 0)
            stats = backend.sufficient_statistics(
                model, np.column_stack([centers, *ends, parameters])
            )
            parts = stats.totals[stats.layout.first_extra :].reshape(*centers.shape, _SUMS)
            value, is_found, low, high = _narrow(parts, low, high, backend.dtype)
            medians = np.where(sought & np.isfinite(value), value, medians)
            sought &= ~is_found & (parts[..., _ALL] > 0)
            if not sought.any():
                break
        self._steps = 1.5 * np.abs(medians - centers)
        return stats, np.column_stack([medians, parameters])


def _narrow(parts: Array, low: Array, high: Array, dtype: Any) -> tuple[Array, Array, Array, Array]:
    """Return each median's estimate, whether that is exact, and the ends of its next window."""
    bins, width = parts[..., _FIRST_BIN:].reshape(*low.shape, _BINS, 3), high - low
    # Just short of a half, so that rounding cannot move an even split from one pass to the next.
    wanted = parts[..., _ALL] / 2 * (1 - 16 * np.finfo(dtype).eps) - parts[..., _UNDER]
    place = (np.cumsum(bins[..., 0], axis=-1) < wanted[..., None]).sum(axis=-1)
    is_under, is_over = wanted <= 0, place == _BINS
    chosen = np.take_along_axis(bins, np.minimum(place, _BINS - 1)[..., None, None], axis=-2)
    weight, first, second = np.moveaxis(chosen[..., 0, :], -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        offset = np.where(is_under | is_over, np.nan, first / weight)
        is_exact = second / weight - offset**2 <= 1e-15 * offset**2
    rounding = 2 * np.finfo(dtype).eps * np.maximum(np.abs(low), np.abs(high))
    is_exact |= np.isfinite(offset) & (width <= 8 * rounding)
    start, jump = low + width * place / _BINS, 8 * (width + rounding)
    next_low = np.where(is_under, low - jump, np.where(is_over, high, start - rounding))
    next_high = np.where(
        is_under, low, np.where(is_over, high + jump, start + width / _BINS + rounding)
    )
    return low + offset, is_exact, next_low, next_high
