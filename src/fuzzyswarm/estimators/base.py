"""What every estimator shares: the order of a fit, its warnings, and prediction."""

import sys
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from fuzzyswarm.engine.cpu.crew import thread_count
from fuzzyswarm.engine.geometries import Euclidean, embed, unembed
from fuzzyswarm.engine.layout import SIZE, Array, Maths
from fuzzyswarm.engine.local import LocalRows
from fuzzyswarm.engine.rows import Fit, Rows, Update
from fuzzyswarm.engine.rules.base import Fuzzy
from fuzzyswarm.estimators import parameters
from fuzzyswarm.estimators.backends import as_rows
from fuzzyswarm.estimators.blas import single_threaded_blas
from fuzzyswarm.estimators.cautions import cautions_for
from fuzzyswarm.estimators.task import Task
from fuzzyswarm.progress import Progress
from fuzzyswarm.search import counts, fuzzifier, imbalance
from fuzzyswarm.search.outliers import without_isolated
from fuzzyswarm.search.sample import Sample, fcm
from fuzzyswarm.search.starts import search_start, start_centers
from fuzzyswarm.search.swaps import thinned

Class = TypeVar("Class", bound=type)


@dataclass_transform()
def estimator(cls: Class) -> Class:
    """Write the constructor that scikit-learn expects, from the fields of a class and its bases."""
    return dataclass(repr=False, eq=False)(cls)  # type: ignore[return-value]


@estimator
class FuzzyClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """The base of every estimator. As it stands it fits fuzzy c-means.

    A method overrides `_rule`, and whichever of the steps under "A method's own steps" it needs.
    """

    _allowed: ClassVar[dict[str, parameters.Allowed]] = {}
    #: The method's own fitted attributes, less the final underscore, that describe its model.
    _fitted: ClassVar[tuple[str, ...]] = ()
    _takes_float32: ClassVar[bool] = True

    n_clusters: Any = "auto"
    _: KW_ONLY
    m: Any = "auto"
    init: Any = "auto"
    max_iter: int = 1000
    tol: float = 1e-5
    accelerate: bool = True
    balance: bool = False
    random_state: Any = None
    n_jobs: int | None = None
    verbose: bool = False
    device: str | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array or data frame of shape (n_samples, n_features)
            NaN marks a missing cell.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A row of weight 2 counts as that row twice. Weights that average less than 1 count
            only in proportion to each other.
        """
        self._check_parameters()
        self.__dict__.pop("cluster_centers_", None)  # a fit that fails leaves no half-old model
        rows = as_rows(self, X, sample_weight, reset=True)
        with Progress(bool(self.verbose)) as progress, single_threaded_blas():
            task = Task(self, rows, progress)
            task.points = self._points(task)
            task.update = self._update(task)
            fit = self._finish(task, self._search(task))
            self._store(task, fit)
            for caution in cautions_for(self, task, fit):
                warnings.warn(caution, stacklevel=2)
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's cluster."""
        return self._describe(self._rows_of(X), "labels")[0]

    def predict_proba(self, X: Any) -> Any:
        """Return the memberships, of shape (n_samples, n_clusters_)."""
        return self._describe(self._rows_of(X), "memberships")[0]

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each centre, of shape (n_samples, n_clusters_)."""
        (distances,) = self._describe(self._rows_of(X), "distances")
        if self._geometry().space().squared:
            distances **= 0.5
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the silhouette by centres, in 0..1. Higher is better.

        Unlike the objective, it does not improve with every larger m or count.
        """
        rows = self._rows_of(X, sample_weight, counted=True)
        return rows.score(Maths(self._geometry(), Fuzzy(2.0)), self.cluster_centers_).silhouette

    # A method's own steps.

    def _geometry(self) -> Any:
        return Euclidean(self.n_features_in_)

    def _rule(self) -> Any:
        """Return the rule, from the parameters and what is fitted so far."""
        return Fuzzy(self.m_)

    def _update(self, task: Task) -> Update | None:
        """Return the update, if the engine's compiled one cannot make it."""
        return None

    def _warped(self, rows: Rows) -> Rows:
        """Return the rows as the method's maths sees them."""
        return rows

    def _most_clusters(self) -> int:
        return sys.maxsize

    def _needs_sample(self) -> bool:
        """Say whether anything is left to search for when `init` gives the centres."""
        return bool(self.m == "auto")

    def _points(self, task: Task) -> Sample:
        """Return what the searches for the start, m and the count run on."""
        points = embed(self._geometry(), task.sample.X)
        if points is task.sample.X:
            return task.sample
        if (np.isnan(points) > np.isnan(task.sample.X)).any():
            task.rows.refuse(
                Maths(self._geometry(), Fuzzy(2.0)), np.arange(1.0, points.shape[1] + 1)[None]
            )
        return task.sample.like(points)

    def _walk(self, task: Task) -> counts.Choice:
        """Try each count, and return the best."""
        settings = task.low, task.high, task.rng, task.progress
        return counts.choose_count(task.points, self.m_, *settings)

    def _start(self, task: Task, count: int, near: Array | None) -> Array:
        """Return `count` centres among the points. `near` are those that chose the count."""
        points = task.points
        if not self._searches_start():
            return start_centers(points, self.init, count, self.m_, task.rng)
        centers = points.seed(count, task.rng) if near is None else near
        centers = search_start(points, centers, self.m_, self.m == "auto")
        if not self.balance:
            return centers
        few = thinned(points, centers, task.rng)
        maths, state = imbalance.balanced(few, fcm(points.shape[1], self.m_), centers)
        return imbalance.start_with_small_clusters(few, maths, state, task.rng)

    def _first_state(self, task: Task, centers: Array) -> Array:
        """Return the centres with their first traits, and set whatever `_rule` needs."""
        return centers

    def _fit_from(self, task: Task, centers: Array) -> Fit:
        """Run the method on `task.first_rows`."""
        return task.converge(task.first_rows, *self._setting_out(task, task.first_rows, centers))

    def _keep(self, task: Task, traits: Array) -> None:
        """Set the method's own fitted attributes, given the clusters' last traits."""

    def _state(self) -> Array:
        """Return the centres, each with the traits that prediction needs."""
        return self.cluster_centers_

    # The steps that all share.

    def _check_parameters(self) -> None:
        parameters.check(self.__dict__, parameters.COMMON | self._allowed)

    def _require_fit(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own test is slower than a prediction
            check_is_fitted(self)

    def _maths(self) -> Maths:
        return Maths(self._geometry(), self._rule())

    def _searches_start(self) -> bool:
        return isinstance(self.init, str) and self.init == "auto"

    def _settled(self, task: Task, centers: Array) -> Array:
        """Return FCM's centres, for a method that builds on them. Given centres stay."""
        if task.given_centers is not None or self._searches_start():
            return centers
        return task.points.fit_roughly(centers, self.m_).state

    def _setting_out(self, task: Task, rows: Rows, centers: Array) -> tuple[Maths, Array]:
        state = self._first_state(task, centers)
        maths = self._maths()
        return imbalance.balanced(rows, maths, state) if self.balance else (maths, state)

    def _coincide(self, task: Task, fit: Fit) -> bool:
        return fuzzifier.centers_coincide(task.points, embed(self._geometry(), fit.centers))

    def _has_collapsed(self, task: Task, fit: Fit) -> bool:
        seen = task.first_rows if isinstance(task.first_rows, Sample) else task.sample
        return self._coincide(task, fit) or fuzzifier.is_flat(seen, fit)

    def _is_blurred(self, task: Task, fit: Fit) -> bool:
        centers = embed(self._geometry(), fit.centers)
        return self._has_collapsed(task, fit) or fuzzifier.lacks_a_core(
            task.points, centers, self.m_
        )

    def _choose_m(self, task: Task) -> tuple[float, str]:
        if self.m == "schwaemmle":
            m = min(fuzzifier.schwaemmle_m(*task.rows.shape), parameters.MOST_M)
            return float(m), "Schwämmle and Jensen's estimate"
        if self.m != "auto":
            return float(self.m), "as given"
        m = fuzzifier.automatic_m(task.points)
        return m, "the usual value" if m == 2 else "lower than 2, which would blur these clusters"

    def _choose_count(self, task: Task) -> Array | None:
        """Set `selection_`, and return the best count's centres, if there is a choice."""
        self.selection_: dict[str, Array] | None = None
        self.rival_counts_: list[int] = []
        if task.given_centers is not None or isinstance(self.n_clusters, int | np.integer):
            return None
        choice = self._walk(task)
        self.selection_ = choice.selection
        self.rival_counts_ = counts.rivals_of(self.selection_)
        return choice.centers

    def _search(self, task: Task) -> Fit:
        self.m_, self.m_reason_ = self._choose_m(task)
        near = self._choose_count(task)
        count = task.high if near is None else len(near)
        while True:
            centers = task.given_centers
            if centers is None:
                centers = unembed(self._geometry(), self._start(task, count, near))
            fit = self._fit_from(task, centers)
            may_lower = self.m == "auto" and self.m_ > fuzzifier.LEAST_M and self.max_iter
            if not (may_lower and self._is_blurred(task, fit)):
                return fit
            self.m_, near = fuzzifier.lowered(self.m_), None
            self.m_reason_ = "lowered until the clusters stood apart"

    def _finish(self, task: Task, fit: Fit) -> Fit:
        """Carry a fit on over all rows, if it has seen only a sample."""
        task.rows = self._warped(task.rows)
        is_whole = task.first_rows.shape[0] == task.rows.shape[0]
        return fit if is_whole else task.converge(task.rows, fit.maths, fit.state)

    def _store(self, task: Task, fit: Fit) -> None:
        state, columns = fit.state, task.rows.shape[1]
        self.objective_, _, tallies = task.rows.score(fit.maths, state)
        order = np.arange(len(state))
        if task.given_centers is None:
            # Rounded, so that noise in the last digits decides no tie.
            grid = 1e-3 * task.points.radius or 1
            places = np.round(embed(self._geometry(), fit.centers) / grid)
            sizes = np.round(tallies[SIZE] / (tallies[SIZE].sum() or 1), 12)
            order = np.lexsort((*places.T[::-1], -sizes))
        state, self.cluster_sizes_ = state[order], tallies[SIZE][order]
        self.cluster_centers_ = state[:, :columns].copy()
        self._keep(task, state[:, columns:])
        self.n_clusters_, self.n_iter_ = len(state), min(len(fit.history), self.max_iter)
        self.objective_history_ = np.append(fit.history[1:], self.objective_) * task.weight_unit
        self.objective_ *= task.weight_unit
        self.cluster_sizes_ *= task.weight_unit
        (self.labels_,) = task.rows.describe(self._maths(), self._state(), "labels")

    def _rows_of(self, X: Any, sample_weight: Any = None, *, counted: bool = False) -> Rows:
        self._require_fit()
        return as_rows(self, X, sample_weight, counted=counted)

    def _rows_on_host(self, X: Any, sample_weight: Any = None) -> LocalRows:
        rows = self._rows_of(X, sample_weight, counted=True)
        if isinstance(rows, LocalRows):
            return rows
        X = rows.take(np.arange(rows.shape[0]))
        return LocalRows(X, rows.host_weights(), thread_count(self.n_jobs))

    def _describe(self, rows: Rows, *names: str) -> list[Any]:
        return self._warped(rows).describe(self._maths(), self._state(), *names)

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", *["float32"] * self._takes_float32]
        return tags


class OutlierResistant(FuzzyClusterer):
    """A method whose start, m and count are sought without the isolated rows."""

    def _needs_sample(self) -> bool:
        return True

    def _points(self, task: Task) -> Sample:
        return without_isolated(super()._points(task), task.high, task.rng)
