"""One call of `fit`: its rows, its sample and its settings."""

import math
from typing import Any

import numpy as np

from fuzzyswarm.engine.course import Stop
from fuzzyswarm.engine.cpu.crew import thread_count
from fuzzyswarm.engine.geometries import embed
from fuzzyswarm.engine.layout import Array, Maths
from fuzzyswarm.engine.rows import Fit, Rows, Update
from fuzzyswarm.estimators.parameters import generator
from fuzzyswarm.exceptions import TooFewRowsError
from fuzzyswarm.progress import Progress
from fuzzyswarm.search import sample as sampling
from fuzzyswarm.search.counts import automatic_range, extended_limit
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.shapes import MOST_CELLS
from fuzzyswarm.words import counted

_GLIMPSE_ROWS = 512


class Task:
    """What the steps of a fit share. None of it stays on the estimator."""

    def __init__(self, estimator: Any, rows: Rows, progress: Progress) -> None:
        self.rows, self.progress, self.weight_unit = rows, progress, rows.weight_unit
        self.given_centers = self._read_centers(estimator.init)
        # A given start makes a fit repeatable, even without a seed.
        is_fixed = self.given_centers is not None and estimator.random_state is None
        self.rng = generator(0 if is_fixed else estimator.random_state)
        self.low, self.high = self._read_counts(estimator.n_clusters)
        if self.low > (most := estimator._most_clusters()):
            raise ValueError(
                f"{type(estimator).__name__} takes at most {math.isqrt(MOST_CELLS // self.low):,} "
                f"columns with {counted(self.low, 'cluster')}, since each has a covariance matrix, "
                f"but X has {rows.shape[1]:,}. Use fewer columns, as from PCA."
            )
        self.high = min(self.high, most)
        self.sample = self._draw(estimator)
        #: The sample as the searches see it: Euclidean, and without rows that would mislead them.
        self.points = self.sample
        if estimator.n_clusters == "auto" and self.given_centers is None:
            points = self.sample.like(
                np.nan_to_num(embed(estimator._geometry(), self.sample.filled))
            )
            self.high = min(extended_limit(points, self.high), most)
        if self.given_centers is None or estimator.max_iter:
            self._limit_counts(estimator.n_clusters)
        #: Where a method first runs: on the sample, unless every update must be a textbook one.
        self.first_rows: Rows = self.sample if self.given_centers is None else rows
        self.update: Update | None = None
        #: What a method has worked out from a sample, and will need again.
        self.derived: dict[Sample, Any] = {}
        if self.sample.radius < 1e-140 and 0 < np.abs(self.sample.filled).max() < 1e-140:
            raise ValueError("X's values are all under 1e-140, so their squares underflow.")
        # Rounding in float32 keeps centres astir at about this fraction of the spread.
        tol = max(estimator.tol, 3e-7 if rows.dtype == np.float32 else 0)
        self.stop = Stop(
            int(estimator.max_iter),
            float(tol * self.sample.radius) if estimator.tol else -1.0,
            accelerate=bool(estimator.accelerate),
            drift=10.0 * tol,
        )

    def _read_centers(self, init: Any) -> Array | None:
        if isinstance(init, str):
            return None
        centers = np.array(init, np.float64)
        if centers.shape[1] != self.rows.shape[1] or not len(centers):
            raise ValueError(
                f"init has the shape {centers.shape}, but needs a line for each cluster "
                f"and X's {self.rows.shape[1]} columns."
            )
        if not np.isfinite(centers).all():
            raise ValueError("init holds NaN or an infinite value.")
        firsts, places = np.unique(centers, axis=0, return_index=True, return_inverse=True)[1:]
        for twin in np.flatnonzero(firsts[places] != np.arange(len(centers))):
            raise ValueError(
                f"Centres {firsts[places[twin]]} and {twin} of init (counting from 0) are equal, "
                'so no update could part them. Give distinct centres, or use init="auto".'
            )
        return centers

    def _read_counts(self, n_clusters: Any) -> tuple[int, int]:
        if isinstance(n_clusters, str):
            low, high = automatic_range(self.rows.shape[0])
        else:
            low, high = map(int, np.broadcast_to(n_clusters, 2))
        if self.given_centers is None:
            return low, high
        count = len(self.given_centers)
        if not isinstance(n_clusters, str) and not low <= count <= high:
            raise ValueError(f"init has {count} centres, but n_clusters is {n_clusters}.")
        return count, count

    def _draw(self, estimator: Any) -> Sample:
        rows, threads = self.rows, thread_count(estimator.n_jobs)
        size = sampling.sample_size(rows.shape[1], self.high)
        is_glimpse = self.given_centers is not None and not estimator._needs_sample()
        if is_glimpse:
            size = max(_GLIMPSE_ROWS, 2 * self.high)
        rng = sampling.fixed_generator()
        positions, weights = sampling.draw(rows, size, rng)
        sample = sampling.gather(rows, positions, weights, threads)
        is_whole = len(positions) == rows.shape[0]
        if is_whole or (is_glimpse and sample.distinct(self.high) == self.high):
            return sample
        return sampling.with_far_rows(rows, sample, positions, self.high, rng)

    def _limit_counts(self, n_clusters: Any) -> None:
        distinct = self.sample.distinct(self.high)
        if distinct < self.low and not (isinstance(n_clusters, str) and self.given_centers is None):
            rows = f"{distinct} distinct row{'s' * (distinct > 1)}"
            raise TooFewRowsError(
                f"X has only {rows} (n_samples={self.rows.shape[0]}), "
                f"too few for n_clusters={self.low}."
            )
        self.low, self.high = min(self.low, distinct), distinct

    @property
    def least_variance(self) -> float:
        """A floor for variances, far below the rows' own, for clusters of equal rows."""
        return 1e-12 * self.points.radius**2 or 1e-12

    def converge(self, rows: Rows, maths: Maths, state: Array) -> Fit:
        if not self.stop.max_steps:
            return Fit(maths, state, np.array([rows.score(maths, state).objective]), True)
        self.progress.stage("Fitting", self.stop.max_steps)
        return rows.converge(maths, state, self.stop, self.progress.reach, self.update)
