"""What every estimator shares: the order of a fit, and prediction."""

import difflib
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Literal, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from fuzzyswarm.engine.backend import Backend, Update
from fuzzyswarm.engine.distances import Angular, Euclidean, embed
from fuzzyswarm.engine.layout import SIZE, Array, Model
from fuzzyswarm.engine.rules import Fuzzy
from fuzzyswarm.estimators import constraints
from fuzzyswarm.estimators.backends import as_backend, in_memory
from fuzzyswarm.estimators.blas import single_threaded_blas
from fuzzyswarm.estimators.diagnostics import diagnose, is_blurred
from fuzzyswarm.estimators.docstrings import with_inherited_entries
from fuzzyswarm.estimators.problem import Problem, Solution, pose_problem
from fuzzyswarm.exceptions import FitWarning
from fuzzyswarm.progress import Progress
from fuzzyswarm.protocols import COMMON_FITTED
from fuzzyswarm.search import counts, fuzzifier, imbalance

Class = TypeVar("Class", bound=type)

_HOOKS = "_distance _select_m _select_n_clusters _minimize _rule _update _set_parameters".split()  # noqa: SIM905


@dataclass_transform()
def estimator(cls: Class) -> Class:
    """Write a class's constructor from its fields, and complete its docstring from its bases'."""
    cls.__doc__ = with_inherited_entries(cls)
    return dataclass(repr=False, eq=False)(cls)  # type: ignore[return-value]


@estimator
class FuzzyClusterer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator
):
    """The base of every estimator. It fits fuzzy c-means, unless a method overrides its hooks.

    Parameters
    ----------
    n_clusters : int, "auto" or (low, high), default="auto"
        The number of clusters, or a range to choose it from. "auto" is 2 to min(√n, 60),
        and further if the rows show more.
    m : float, "auto" or "schwaemmle", default="auto"
        The fuzzifier, above 1. "auto" is 2, or less where 2 would blur the clusters together.
        "schwaemmle" is the estimate that Mfuzz uses.
    init : "auto", "k-means++", "random" or array of centres, default="auto"
        "auto" is k-means++ and then a swap search. "random" draws memberships.
    max_iter : int, default=1000
        The most updates. With 0, the centres in `init` stay as they are.
    tol : float, default=1e-5
        Stop once no centre moves by more than this fraction of the rows' median radius.
    accelerate : bool, default=True
        Extrapolate the updates while that lowers the objective. With an array `init`, `tol=0` and
        `accelerate=False`, a fit is exactly `max_iter` textbook updates.
    balance : bool, default=False
        Reweight the rows so that a small cluster counts as much as a large one.
    random_state : int, NumPy generator or None, default=None
        A seed makes the fit repeatable.
    n_jobs : int or None, default=None
        The number of threads; None is every core. It never changes a result.
    verbose : bool, default=False
        Show a progress bar.
    device : "cpu", "cuda" or None, default=None
        Where the passes run. None is wherever X lies.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        In order of falling size, unless `init` is an array.
    cluster_sizes_ : ndarray of shape (n_clusters_,)
        The weight of each cluster's rows.
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    m_ : float
    m_reason_ : str
        Why `m_` has its value.
    objective_ : float
    objective_history_ : ndarray of shape (n_iter_,)
        The objective after each update of the last run, which follows the search.
    n_iter_ : int
    selection_ : dict of arrays, or None if the count was given
        For each of "n_clusters", its "score" and the indices behind it.
    rival_counts_ : list of int
        The counts that scored nearly as well.
    """

    #: The checks of the method's own parameters.
    _constraints: ClassVar[dict[str, constraints.Constraint]] = {}
    #: The values beside m that a fit chooses and `_rule` takes. Each is kept as `name_`.
    _chosen: ClassVar[tuple[str, ...]] = ()
    _takes_float32: ClassVar[bool] = True
    #: Whether the method searches on the sample even when the centres and m are given.
    _needs_sample: ClassVar[bool] = False
    _resists_outliers: ClassVar[bool] = False

    n_clusters: int | Literal["auto"] | tuple[int, int] = "auto"
    _: KW_ONLY
    m: float | Literal["auto", "schwaemmle"] = "auto"
    init: Literal["auto", "k-means++", "random"] | np.ndarray = "auto"
    max_iter: int = 1000
    tol: float = 1e-5
    accelerate: bool = True
    balance: bool = False
    random_state: int | np.random.Generator | np.random.RandomState | None = None
    n_jobs: int | None = None
    verbose: bool = False
    device: Literal["cpu", "cuda"] | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            NaN marks a missing cell.
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A row of weight 2 counts as that row twice. Weights that average less than 1 count
            only in proportion to each other.
        """
        constraints.check(self.__dict__, constraints.COMMON | self._constraints)
        self.__dict__.pop("cluster_centers_", None)  # a fit that fails leaves no half-old model
        backend = as_backend(self, X, sample_weight, reset=True)
        needs = {"needs_sample": self._needs_sample, "resists_outliers": self._resists_outliers}
        with Progress(bool(self.verbose)) as progress, single_threaded_blas():
            problem = pose_problem(self, backend, self._distance(), progress, **needs)
            for warning in self._fit(problem):
                warnings.warn(warning, stacklevel=2)
        return self

    def predict(self, X: Any) -> Any:
        """Return each row's cluster."""
        return self._evaluate(X, "labels")

    def predict_proba(self, X: Any) -> Any:
        """Return the memberships, of shape (n_samples, n_clusters_)."""
        return self._evaluate(X, "memberships")

    def transform(self, X: Any) -> Any:
        """Return each row's distance to each centre, of shape (n_samples, n_clusters_)."""
        distances = self._evaluate(X, "distances")
        if self._distance().space().squared:
            distances **= 0.5
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the silhouette by centres, in 0..1. Higher is better.

        Unlike the objective, it does not improve with every larger m or count.
        """
        backend, distance = as_backend(self, X, sample_weight), self._distance()
        distance = Euclidean(self.n_features_in_) if distance.space().parameters else distance
        return backend.score(Model(distance, Fuzzy(2.0)), self.cluster_centers_).silhouette

    def embed(self, X: Any) -> Array:
        """Return the rows as a NumPy array in the space of `cluster_centers_`.

        They are as given, but for the cosine and the correlation, whose centres are directions.
        """
        X, distance = in_memory(self, X).X, self._distance()
        return distance.embed(X) if isinstance(distance, Angular) else X

    def get_fitted(self) -> dict[str, Any]:
        """Return all that prediction needs, by attribute name less the final underscore."""
        check_is_fitted(self)
        names = *COMMON_FITTED, *self._chosen, *(each.name for each in self._model().parameters)
        return {name: getattr(self, f"{name}_") for name in names}

    def set_fitted(self, values: Mapping[str, Any]) -> Self:
        """Take what `get_fitted` returned, or raise ValueError if it makes no sound model."""
        constraints.check(self.__dict__, constraints.COMMON | self._constraints)
        constraints.check({"m": values["m"]}, {"m": constraints.FUZZIFIER})
        self.__dict__.update({f"{name}_": values[name] for name in (*COMMON_FITTED, *self._chosen)})
        self.m_: float = float(values["m"])
        self.n_clusters_, self.n_features_in_ = self.cluster_centers_.shape
        model = self._model()
        self.__dict__.update({f"{name}_": values[name] for name, _ in model.parameters})
        numbers = np.append(model.pack(self.cluster_centers_, values), np.asarray(model.rule))
        if not (self.cluster_centers_.size and np.isfinite(numbers).all()):
            raise ValueError("a fitted number is missing")
        if not (self.predict_proba(self.cluster_centers_) >= 0).all():
            raise ValueError("its numbers give no memberships")
        return self

    def reorder(self, order: Any) -> Self:
        """Number the clusters anew: the one that was `order[k]` becomes k."""
        names = (
            "cluster_centers",
            "cluster_sizes",
            *(each.name for each in self._model().parameters),
        )
        self.__dict__.update({f"{name}_": getattr(self, f"{name}_")[order] for name in names})
        if hasattr(self, "labels_"):
            self.labels_: Any = np.append(np.argsort(order), -1).astype(np.int32)[self.labels_]
        return self

    # The seven hooks, in the order of a fit. Only the last sets an attribute.

    def _distance(self) -> Any:
        return Euclidean(self.n_features_in_)

    def _select_m(self, problem: Problem) -> tuple[float, str]:
        """Return the fuzzifier, and the reason for it."""
        if self.m == "schwaemmle":
            m = min(fuzzifier.schwaemmle_m(*problem.backend.shape), constraints.MOST_M)
            return float(m), "Schwämmle and Jensen's estimate"
        if self.m != "auto":
            return float(self.m), "as given"
        m = fuzzifier.automatic_m(problem.points)
        return m, "the usual value" if m == 2 else "lower than 2, which would blur these clusters"

    def _select_n_clusters(self, problem: Problem, m: float) -> counts.Selection:
        """Score each number of clusters in the problem's range."""
        settings = problem.low, problem.high, problem.rng, problem.progress
        return counts.select_n_clusters(problem.points, m, *settings)

    def _minimize(self, problem: Problem, centers: Array, m: float) -> Solution:
        """Choose what the rule needs and the clusters' first parameters, and call `_solve`."""
        return self._solve(problem, centers, m)

    def _rule(self, m: float, **chosen: Any) -> Any:
        """Return the membership rule."""
        return Fuzzy(m)

    def _update(self, problem: Problem) -> Update | None:
        """Return the centre update, if it is no weighted mean."""
        return None

    def _set_parameters(self, problem: Problem, solution: Solution) -> None:
        """Set the fitted attributes, with the clusters in order of falling size."""
        fit, backend, unit = solution.fit, problem.backend, problem.backend.weight_unit
        objective, _, statistics = backend.score(fit.model, fit.state)
        sizes, order = statistics[SIZE], np.arange(len(fit.state))
        if problem.given_centers is None:
            # Rounded, so that noise in the last digits decides no tie.
            places = np.round(
                embed(problem.distance, fit.centers) / (1e-3 * problem.points.radius or 1)
            )
            order = np.lexsort((*places.T[::-1], -np.round(sizes / (sizes.sum() or 1), 12)))
        self.__dict__.update({f"{name}_": value for name, value in solution.chosen.items()})
        for name, _ in self._model().parameters:
            setattr(self, f"{name}_", fit.parameters[name][order])
        self.cluster_centers_: Array = fit.centers[order]
        self.cluster_sizes_, self.n_clusters_ = sizes[order] * unit, len(order)
        self.objective_, self.n_iter_ = objective * unit, min(len(fit.history), self.max_iter)
        self.objective_history_ = np.append(fit.history[1:], objective) * unit
        self.labels_ = self._evaluate(backend, "labels")

    # What every method shares.

    def _fit(self, problem: Problem) -> list[FitWarning]:
        """Select m and the count, minimise on the sample, and finish on all rows."""
        m, reason = self._select_m(problem)
        selection = self._select_n_clusters(problem, m) if problem.selects_n_clusters else None
        near = selection.centers if selection else None
        n_clusters = problem.high if near is None else len(near)
        settings = {"chooses_m": self.m == "auto", "balance": self.balance}
        while True:
            if near is None or not (selection and selection.is_final):
                near = problem.start(n_clusters, m, near, **settings)
            solution = self._minimize(problem, near, m)
            m = solution.chosen["m"]
            may_lower = self.m == "auto" and m > fuzzifier.LEAST_M and self.max_iter
            if not (may_lower and is_blurred(problem, solution)):
                break
            m, reason, near = fuzzifier.lowered(m), "lowered until the clusters stood apart", None
        chosen = {"m_reason": reason} | counts.attributes_of(selection) | solution.chosen
        solution = problem.finish(solution._replace(chosen=chosen))
        self._set_parameters(problem, solution)
        return diagnose(self, problem, solution)

    def _solve(
        self,
        problem: Problem,
        centers: Array,
        m: float,
        parameters: Mapping[str, Array] | None = None,
        **chosen: Any,
    ) -> Solution:
        """Update these centres and cluster parameters until they converge."""
        backend, update = problem.first_backend, self._update(problem)
        model = Model(problem.distance, self._rule(m, **chosen))
        state = model.pack(centers, parameters or {})
        if self.balance:
            model, state = imbalance.balanced(backend, model, state)
        fit = problem.minimize(backend, model, state, update)
        return Solution(fit, backend, update, {"m": m} | chosen)

    def _model(self) -> Model:
        chosen = {name: getattr(self, f"{name}_") for name in self._chosen}
        return Model(self._distance(), self._rule(self.m_, **chosen))

    def _evaluate(self, X: Any, output: str) -> Any:
        """Return one of the engine's `OUTPUTS` for each row of X, which may be a back end."""
        backend = X if isinstance(X, Backend) else as_backend(self, X, counted=False)
        model = self._model()
        parameters = {name: getattr(self, f"{name}_") for name, _ in model.parameters}
        return backend.evaluate(model, model.pack(self.cluster_centers_, parameters), output)[0]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in vars(cls):
            is_new = name[0] == "_" and not any(hasattr(base, name) for base in cls.__bases__)
            # A misspelt hook would never be called, and the method would be plain FCM.
            for meant in difflib.get_close_matches(name, _HOOKS, 1, 0.8) if is_new else ():
                raise TypeError(f"{cls.__name__}.{name} is no hook. Did you mean {meant}?")

    @property
    def _n_features_out(self) -> int:
        return self.n_clusters_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", *["float32"] * self._takes_float32]
        return tags


class OutlierResistant(FuzzyClusterer):
    """A method whose start, m and count are sought without the isolated rows."""

    _needs_sample = _resists_outliers = True
