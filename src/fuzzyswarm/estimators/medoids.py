"""Fuzzy c-medoids: clusters around real rows, under any distance."""

import copy
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.validation import check_is_fitted

from fuzzyswarm.engine.backend import Backend
from fuzzyswarm.engine.cpu.pool import thread_count
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.local import LocalBackend
from fuzzyswarm.engine.solver_state import Stop
from fuzzyswarm.estimators import constraints, dissimilarities
from fuzzyswarm.estimators.backends import as_backend
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.blas import single_threaded_blas
from fuzzyswarm.estimators.diagnostics import count_warnings
from fuzzyswarm.estimators.inputs import as_weights
from fuzzyswarm.estimators.problem import Problem, checked_centers, count_range
from fuzzyswarm.exceptions import CollapseWarning, FitWarning, NotConvergedWarning, TooFewRowsError
from fuzzyswarm.progress import Progress
from fuzzyswarm.protocols import COMMON_FITTED
from fuzzyswarm.search import counts, fuzzifier
from fuzzyswarm.search import medoids as search
from fuzzyswarm.search.sample import Sample, draw, fcm, fixed_generator, gather
from fuzzyswarm.words import counted

_SAMPLE_ROWS = 2000  # whose distances take 32 MB
_SLOW_SAMPLE_ROWS = 500  # for DTW and Python functions, which cost a hundred times more a pair
_ROWS_FOR_EACH_CLUSTER = 5  # so that even a very large count leaves rows to choose from
_FAR_ROWS = 100  # room for rare clusters, at a tenth more distances
_LANDMARKS = 16  # enough to tell clusters apart, and few enough to be cheap
_CELLS_AT_ONCE = 1 << 20  # 8 MB of rows and their distances
_M = 1.5  # with distances that are not squared, this gives the memberships of FCM's usual 2
_DRIFT = 1.1  # times the start's sum of distances: the medoids are leaving their clusters
_FLAT = 0.05  # of a row's largest membership, within which it prefers no cluster


@estimator
class FuzzyCMedoids(FuzzyClusterer):
    """Fuzzy c-medoids (Krishnapuram and others 2001), whose centres are rows of X.

    It minimises the sum of u ** m times the distance, which is not squared. Beyond 2,000 rows,
    or 500 for "dtw" and a function, the medoids come from a sample of that size.
    A saved model holds the medoids, which are real rows.

    Parameters
    ----------
    metric : str or callable, default="euclidean"
        A name that `scipy.spatial.distance.cdist` takes, a function of two rows, "precomputed"
        or "dtw". With "precomputed", X holds each row's distances to the training rows. With
        "dtw", X is a table in which trailing NaN end a series, a 3-d array, or a list of arrays
        of shape (n_steps,) or (n_steps, n_channels).
    window : int or None, default=None
        For "dtw": steps are matched only if they are fewer than this many apart, beyond the
        difference in length.
    m : float, "auto" or "schwaemmle", default="auto"
        The fuzzifier, above 1. "auto" is 1.5, or less where that would blur the clusters.
    init : "auto", "k-means++", "random" or array of rows, default="auto"
        "auto" is k-means++ and then a swap search. Given rows start at the nearest rows of X.
    max_iter : int, default=1000
        The most updates. With 0, the medoids are those of the start.
    tol : float, default=1e-5
        A fit ends when no medoid moves. With 0, it gives no warning if `max_iter` comes first.
    accelerate : bool, default=True
        It has no effect, since medoids cannot be extrapolated.
    balance : bool, default=False
        It must be False.
    device : "cpu" or None, default=None
        The fit runs on the CPU.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters_,)
        The medoids' positions in X.
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        The medoids, with the column's mean in a missing cell. A series lies step after step,
        and repeats its last step to fill the row.
    medoid_lengths_ : ndarray of shape (n_clusters_,)
        The number of each medoid's own steps.
    n_channels_ : int
    metric_covariance_ : ndarray
        The variances for "seuclidean", the covariance for "mahalanobis", and otherwise empty.

    Examples
    --------
    >>> from fuzzyswarm import FuzzyCMedoids
    >>> FuzzyCMedoids(2, metric="cityblock").fit([[0], [1], [2], [10], [11], [12]]).medoid_indices_
    array([1, 4])
    """

    _: KW_ONLY
    metric: str | Callable[[np.ndarray, np.ndarray], float] = "euclidean"
    window: int | None = None

    _constraints: ClassVar = {
        "metric": constraints.Constraint(
            lambda v: callable(v) or dissimilarities.is_scipy_metric(v),
            "the name of a SciPy distance, a function",
        ).or_one_of("manhattan", "precomputed", "dtw"),
        "window": constraints.whole(1).or_one_of(None),
        "balance": constraints.Constraint(
            lambda v: constraints.FLAG.test(v) and not v, "False for medoids"
        ),
    }
    _chosen = ("medoid_indices", "medoid_lengths", "n_channels", "metric_covariance")
    _takes_float32 = False

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows or series of X. `sample_weight` is as for the other estimators."""
        constraints.check(self.__dict__, constraints.COMMON | self._constraints)
        if self.device == "cuda":
            raise ValueError('FuzzyCMedoids does not run on a GPU. Use device="cpu".')
        if self.window and self.metric != "dtw":
            raise ValueError('window is only for metric="dtw".')
        self.__dict__.pop("cluster_centers_", None)
        self.n_channels_ = 1
        if self._holds_series(X):
            X, self.n_channels_ = dissimilarities.as_table(X)
        backend = as_backend(self, X, sample_weight, reset=True)
        with Progress(bool(self.verbose)) as progress, single_threaded_blas():
            for warning in list(self._fit_medoids(backend, progress)):
                warnings.warn(warning, stacklevel=2)
        return self

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each medoid, of shape (n_samples, n_clusters_)."""
        return self._evaluate(X, "distances")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the silhouette by medoids, in 0..1. Higher is better."""
        distances = np.sort(np.asarray(self._evaluate(X, "distances")), axis=1)
        nearest, second = distances[:, 0], distances[:, :2].max(axis=1)
        widths = (second - nearest) / np.where(second > 0, second, 1)
        return float(np.average(widths, weights=as_weights(sample_weight, len(widths))))

    def set_fitted(self, values: Mapping[str, Any]) -> Self:
        constraints.check(self.__dict__, constraints.COMMON | self._constraints)
        constraints.check({"m": values["m"]}, {"m": constraints.FUZZIFIER})
        self.__dict__.update({f"{name}_": values[name] for name in (*COMMON_FITTED, *self._chosen)})
        self.n_clusters_, self.n_features_in_ = self.cluster_centers_.shape
        for name in ("medoid_indices", "medoid_lengths"):
            numbers = np.asarray(values[name])
            if numbers.shape != (self.n_clusters_,) or not (numbers >= 0).all():
                raise ValueError("its medoids do not fit its centres")
            setattr(self, f"{name}_", numbers.astype(np.intp))
        if not (self.cluster_centers_.size and np.isfinite(self.cluster_centers_).all()):
            raise ValueError("a fitted number is missing")
        self._to_medoids(self.cluster_centers_)  # which refuses numbers that give no distances
        return self

    def reorder(self, order: Any) -> Self:
        self.medoid_indices_: Array = self.medoid_indices_[order]
        self.medoid_lengths_: Array = self.medoid_lengths_[order]
        return super().reorder(order)

    def _rule(self, m: float, **chosen: Any) -> Any:
        return super()._rule(m)

    # Distances.

    def _holds_series(self, X: Any) -> bool:
        is_plain = isinstance(X, list | tuple | np.ndarray) or getattr(X, "ndim", 2) == 1
        return self.metric == "dtw" and is_plain and not isinstance(X, np.memmap)

    def _series(self, table: Array) -> list[Array]:
        return dissimilarities.series_of(table, self.n_channels_)

    @property
    def _warping(self) -> dict[str, Any]:
        return {"window": self.window, "parallel": thread_count(self.n_jobs) > 1}

    def _between(self, medoids: Any, X: Array) -> Array:
        """Return a line of distances for each medoid, which for "dtw" is a series."""
        if self.metric == "dtw":
            found = dissimilarities.warped(medoids, self._series(X), **self._warping)
        elif callable(self.metric):
            found = cdist(medoids, X, self.metric)
        else:
            covariance = self.metric_covariance_
            found = dissimilarities.scipy_distances(medoids, X, self.metric, covariance)
        if not (found.min() >= 0 and found.max() < np.inf):
            raise ValueError(
                f"The metric {getattr(self.metric, '__name__', self.metric)} gave a distance of "
                f"{found[~(found >= 0) | np.isinf(found)][0]:g} for a row of X, but distances "
                "must be finite and not negative."
            )
        return found

    def _to_medoids(self, X: Array) -> Array:
        if self.metric == "precomputed":
            return X[:, self.medoid_indices_]
        medoids: Any = self.cluster_centers_
        if self.metric == "dtw":
            steps = zip(self._series(medoids), self.medoid_lengths_, strict=True)
            medoids = [series[:length] for series, length in steps]
        return self._between(medoids, X).T

    def _output(self, X: Array, output: str) -> Array:
        distances = self._to_medoids(X) if len(X) else np.empty((0, self.n_clusters_))
        if output == "labels":
            return np.asarray(distances.argmin(axis=1), np.int32)
        return distances if output == "distances" else search.memberships_of(distances, self.m_)

    def _evaluate(self, X: Any, output: str) -> Any:
        if isinstance(X, Backend):
            return self._of_every_row(X, output)
        if self._holds_series(X):  # of any length, so they are not held to the fit's columns
            check_is_fitted(self)
            table, n_channels = dissimilarities.as_table(X)
            is_flattened = n_channels == 1 and table.shape[1] == self.n_features_in_
            if n_channels != self.n_channels_ and not is_flattened:
                raise ValueError(
                    f"X's series have {counted(n_channels, 'channel')}, "
                    f"but the model was fitted to {self.n_channels_}."
                )
            backend: Backend = LocalBackend(table)
        else:
            backend = as_backend(self, X, counted=False)
        if _is_lazy(backend):
            return self._of_every_row(backend, output)
        if self.metric == "precomputed":
            dissimilarities.check_distances(_all_rows(backend), "X")
        else:
            _refuse_unreadable(backend)
        return self._of_every_row(backend, output)

    def _of_every_row(self, backend: Any, output: str) -> Any:
        if _is_lazy(backend):
            model = copy.copy(self)  # so that a later fit changes no lazy result
            model.__dict__.pop("labels_", None)
            chunks = backend.X.chunks[0], (self.n_clusters_,)
            shape = {"drop_axis": 1} if output == "labels" else {"chunks": chunks}
            meta = self._output(np.empty((0, 0)), output)
            return backend.X.map_blocks(model._output, output, meta=meta, **shape)
        if self.metric == "precomputed":
            return self._output(_all_rows(backend), output)
        size = _CELLS_AT_ONCE // (backend.shape[1] + self.n_clusters_) + 1
        blocks = np.split(np.arange(backend.shape[0]), range(size, backend.shape[0], size))
        return np.concatenate([self._output(backend.take(rows), output) for rows in blocks])

    # The fit.

    def _draw(self, backend: Backend, low: int, high: int) -> tuple[Array, Sample, Array]:
        """Return the positions of the rows that may be medoids, the rows, and their distances."""
        self.metric_covariance_ = np.empty(0)
        if self.metric == "precomputed":
            dissimilarities.check_matrix(D := _all_rows(backend))
            positions, weights = draw(backend, len(D), fixed_generator())
            sample = Sample(D if len(positions) == len(D) else D[positions], weights)
            return positions, sample, D if sample.X is D else sample.X[:, positions]
        _refuse_unreadable(backend)
        is_slow = self.metric == "dtw" or callable(self.metric)
        size = max(_SLOW_SAMPLE_ROWS if is_slow else _SAMPLE_ROWS, _ROWS_FOR_EACH_CLUSTER * low)
        positions, weights = draw(backend, size, fixed_generator())
        if self.metric == "dtw":
            sample = Sample(backend.take(positions), weights)
            D = dissimilarities.warped_for_search(self._series(sample.X), **self._warping)
            return positions, sample, D
        if len(positions) < backend.shape[0]:
            positions, weights = _with_far_rows(backend, positions, weights, high)
        sample = gather(backend, positions, weights, 1)
        if self.metric in ("seuclidean", "mahalanobis"):
            gaps = sample.filled - sample.mean
            weighted = gaps * sample.row_weights[:, None] / max(sample.total_weight - 1, 1)
            is_diagonal = self.metric == "seuclidean"
            self.metric_covariance_ = (weighted * gaps).sum(0) if is_diagonal else weighted.T @ gaps
        D = self._between(sample.filled, sample.X)
        np.fill_diagonal(D, 0)  # the cosine leaves a rounding error there
        return positions, sample, D

    def _nearest_rows(self, init: Array, positions: Array, sample: Sample) -> Array:
        from scipy.optimize import linear_sum_assignment

        if self.metric == "precomputed":
            distances = init[:, positions]
        else:
            distances = self._between(
                self._series(init) if self.metric == "dtw" else init, sample.X
            )
        return np.asarray(linear_sum_assignment(distances)[1])

    def _fit_medoids(self, backend: Backend, progress: Progress) -> Iterator[FitWarning]:
        init: Any = self.init
        is_given = not isinstance(init, str)
        init = checked_centers(init, backend.shape[1]) if is_given else init
        low, high = count_range(self.n_clusters, init, backend.shape[0])
        progress.stage("Measuring distances", 1)
        positions, sample, D = self._draw(backend, low, high)
        weights, rng = sample.row_weights, constraints.generator(self.random_state)
        start = search.seed_medoids(D, weights, high, rng)
        if self.n_clusters == "auto" and not is_given:
            # The distances to well spread rows serve as coordinates, whatever the metric.
            places = D[start[:_LANDMARKS]].T
            limit = counts.extended_limit(Sample(places / (places.max() or 1), weights), high)
            start = search.seed_medoids(D, weights, limit, rng) if limit > high else start
        if len(start) < low and (is_given or self.n_clusters != "auto"):
            raise TooFewRowsError(
                f"X has only {counted(len(start), 'distinct row')} "
                f"(n_samples={backend.shape[0]}), too few for n_clusters={low}."
            )
        low, high, selection = min(low, len(start)), len(start), None
        selects = not (is_given or isinstance(self.n_clusters, Integral))
        if is_given:
            start = self._nearest_rows(init, positions, sample)
        elif selects or init == "auto":
            few, few_weights = search.rows_for_swaps(D, weights, start, selects)
            among_few, seeds = D[np.ix_(few, few)], np.searchsorted(few, start)
            if selects:
                selection = search.select_medoids(among_few, few_weights, seeds, low, progress)
                seeds = selection.centers
            start = few[search.swap_medoids(among_few, few_weights, seeds)]
        if not is_given and init != "auto":
            start = search.seed_medoids(D, weights, len(start), rng, 0 if init == "random" else 2)

        progress.stage("Fitting", 1)
        fit = self._update_medoids(D, weights, start, backend.shape)
        self._set_medoids(backend, sample, positions, fit)
        self.__dict__.update({f"{k}_": v for k, v in counts.attributes_of(selection).items()})
        if not self.max_iter:
            return
        memberships = search.memberships_of(D[fit.indices].T, self.m_)
        is_indifferent = np.ptp(memberships, axis=1) < _FLAT * memberships.max(axis=1)
        if len(start) > 1 and np.average(is_indifferent, weights=weights) > 0.5:
            yield CollapseWarning(
                f"The fit collapsed at m={self.m_:.4g}: most rows have equal memberships. "
                + ("Use fewer clusters." if self.m == "auto" else 'Use a lower m, or m="auto".')
            )
        elif self.tol and not fit.converged:
            yield NotConvergedWarning(
                f"The fit did not converge in max_iter={self.max_iter} updates. Raise max_iter."
            )
        if selection:
            seen, stop = Sample(sample.X[few], few_weights), Stop(self.max_iter, 0.0)
            rest = init, low, high, selects, stop, rng, progress
            is_euclidean = self.metric in ("euclidean", "sqeuclidean")
            points = None if is_euclidean else search.principal_coordinates(among_few)
            yield from count_warnings(self, Problem(backend, seen, seen, None, *rest), points)

    def _update_medoids(
        self, D: Array, weights: Array, start: Array, shape: tuple[int, int]
    ) -> search.Medoids:
        """Set m, and return the medoids that the updates reach with it."""
        if self.m == "schwaemmle":
            m = min((1 + fuzzifier.schwaemmle_m(*shape)) / 2, constraints.MOST_M)
            reason = "Schwämmle and Jensen's estimate, for distances that are not squared"
        else:
            m, reason = (_M, "the usual value") if self.m == "auto" else (self.m, "as given")
        while True:
            fit = search.update_medoids(D, weights, start, m, self.max_iter)
            if self.m != "auto" or m <= fuzzifier.LEAST_M:
                break
            before, after = (search.crisp_cost(D, weights, each) for each in (start, fit.indices))
            has_home = search.memberships_of(D[fit.indices].T, m).max(axis=1) > 0.5
            if after <= _DRIFT * before and np.average(has_home, weights=weights) > 0.5:
                break
            m, reason = fuzzifier.lowered(m), "lowered until the clusters stood apart"
        self.m_, self.m_reason_ = float(m), reason
        return fit

    def _set_medoids(
        self, backend: Backend, sample: Sample, positions: Array, fit: search.Medoids
    ) -> None:
        """Set the fitted attributes from every row, with the clusters in order of falling size."""
        self.medoid_indices_, self.n_clusters_ = positions[fit.indices], len(fit.indices)
        centers, n_steps = sample.X[fit.indices], backend.shape[1] // self.n_channels_
        self.medoid_lengths_ = np.full(len(centers), n_steps)
        if self.metric == "dtw":
            series = self._series(centers)
            self.medoid_lengths_ = np.array([len(each) for each in series])
            centers = np.array([s[np.arange(n_steps).clip(max=len(s) - 1)].ravel() for s in series])
        elif self.metric != "precomputed":
            centers = sample.filled[fit.indices]
        self.cluster_centers_ = centers
        distances = self._of_every_row(backend, "distances")
        if _is_lazy(backend):
            rows = distances.map_blocks(self._totals_of, chunks=(distances.chunks[0], (2,)))
            labels, costs = rows.compute().T
        else:
            labels, costs = self._totals_of(distances).T
        weights = backend.host_weights()
        weights = (np.ones(len(labels)) if weights is None else weights) * backend.weight_unit
        self.labels_ = labels.astype(np.int32)
        self.cluster_sizes_ = np.bincount(self.labels_, weights, self.n_clusters_)
        self.objective_, self.n_iter_ = float(costs @ weights), len(fit.history)
        # A sample's objectives are put on the scale of the whole table's.
        scale = self.objective_ / fit.history[-1] if fit.history and fit.history[-1] else 1
        self.objective_history_ = np.append(np.multiply(fit.history[:-1], scale), self.objective_)
        if isinstance(self.init, str):
            shares = np.round(self.cluster_sizes_ / self.cluster_sizes_.sum(), 12)
            self.reorder(np.lexsort((self.medoid_indices_, -shares)))
        if _is_lazy(backend):
            self.labels_ = self._of_every_row(backend, "labels")

    def _totals_of(self, distances: Array) -> Array:
        """Return each row's label beside its part of the objective."""
        powers = search.memberships_of(distances, self.m_) ** self.m_
        return np.column_stack([distances.argmin(axis=1), (powers * distances).sum(axis=1)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        return tags


def _is_lazy(backend: Backend) -> bool:
    return hasattr(getattr(backend, "X", None), "map_blocks")


def _all_rows(backend: Backend) -> Array:
    is_local = isinstance(backend, LocalBackend)
    return backend.X if is_local else backend.take(np.arange(backend.shape[0]))  # type: ignore[attr-defined]


def _with_far_rows(
    backend: Backend, positions: Array, weights: Array | None, n_clusters: int
) -> tuple[Array, Array]:
    """Add the rows that lie furthest from a drawn sample, so that a rare cluster is in it too."""
    sample, own = gather(backend, positions, weights, 1), backend.host_weights()
    own = np.ones(backend.shape[0]) if own is None else own
    seeds = sample.seed(sample.distinct(n_clusters), fixed_generator())
    far, _ = backend.farthest(fcm(backend.shape[1]), seeds, 0.0, _FAR_ROWS)
    drawn = np.zeros(len(own))
    drawn[positions] = sample.row_weights * (own.sum() / sample.total_weight)
    drawn[far] = own[far]
    return np.flatnonzero(drawn), drawn[drawn > 0]


def _refuse_unreadable(backend: Backend) -> None:
    """Let one pass of the engine name a row that is blank or infinite."""
    backend.score(fcm(backend.shape[1]), np.zeros((1, backend.shape[1])))
