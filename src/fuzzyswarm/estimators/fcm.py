"""Fuzzy c-means. Its membership rule, `Fuzzy`, is the engine's default."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import clone

from fuzzyswarm.engine.backend import Update
from fuzzyswarm.engine.distances import Angular, Euclidean, embed, unembed
from fuzzyswarm.engine.medians import Manhattan, MedianUpdate
from fuzzyswarm.estimators import constraints
from fuzzyswarm.estimators.backends import in_memory
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.problem import Problem, Solution
from fuzzyswarm.search.coreset import Coreset
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swaps import swap_search

_DISTANCES = {
    "euclidean": Euclidean,
    "cosine": lambda n_features: Angular(n_features, 0),
    "correlation": lambda n_features: Angular(n_features, 1),
    "manhattan": Manhattan,
}


@estimator
class FuzzyCMeans(FuzzyClusterer):
    """Fuzzy c-means (Bezdek 1981) that chooses its own start, fuzzifier and count.

    Parameters
    ----------
    metric : "euclidean", "cosine", "correlation" or "manhattan", default="euclidean"
        With "cosine" and "correlation" the centres have length 1, and with "manhattan" they are
        weighted medians.

    Examples
    --------
    >>> from fuzzyswarm import FuzzyCMeans
    >>> model = FuzzyCMeans().fit([[0], [1], [2], [10], [11], [12]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.predict_proba([[3]]).round(2).tolist()
    [[0.94, 0.06]]
    """

    _: KW_ONLY
    metric: Literal["euclidean", "cosine", "correlation", "manhattan"] = "euclidean"

    _constraints: ClassVar = {"metric": constraints.one_of(*_DISTANCES)}

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X together with all that came before, in bounded memory.

        The first call is a `fit`, and settles the count and m. Later calls keep the clusters'
        numbers, and may move a centre to a cluster that appears late. `labels_` are those of X.
        """
        is_first = not self.__sklearn_is_fitted__()
        if is_first:
            self.fit(X, sample_weight=sample_weight)
        batch = in_memory(self, X, sample_weight)
        batch.score(self._model(), self.cluster_centers_)  # refuses a bad row, by its place in X
        coreset = getattr(self, "_coreset", None) or Coreset(batch.X[:0], np.empty(0))
        if not is_first and not len(coreset.X):  # after `fit`, the centres stand for its rows
            coreset = coreset.joined(self.cluster_centers_, self.cluster_sizes_)
        weights = np.ones(batch.shape[0]) if batch.weights is None else batch.weights
        # Rows that are merged must be comparable, so directions are brought to one length.
        coreset = coreset.joined(embed(self._distance(), batch.X), weights)
        rng = constraints.generator(self.random_state)
        if not is_first:
            self._refit(coreset, batch.threads)
            self.labels_ = self._evaluate(batch, "labels")
        self._coreset: Coreset | None = coreset.bounded(self.n_clusters_, batch.threads, rng)
        return self

    def _refit(self, coreset: Coreset, threads: int) -> None:
        centers = self.cluster_centers_
        if isinstance(self.init, str) and self.init == "auto":
            points = Sample(coreset.X, coreset.weights, threads)
            centers = unembed(self._distance(), swap_search(points, centers, self.m_)[0].state)
        settings = {"n_clusters": self.n_clusters_, "m": self.m_, "init": centers, "device": None}
        refit = clone(self).set_params(**settings).fit(coreset.X, sample_weight=coreset.weights)
        names = "cluster_centers_", "cluster_sizes_", "objective_", "objective_history_", "n_iter_"
        self.__dict__.update({name: getattr(refit, name) for name in names})

    def _distance(self) -> Any:
        return _DISTANCES[self.metric](self.n_features_in_)

    def _update(self, problem: Problem) -> Update | None:
        spread = problem.sample.radius / self.n_features_in_**0.5
        return MedianUpdate(spread) if self.metric == "manhattan" else None

    def _set_parameters(self, problem: Problem, solution: Solution) -> None:
        super()._set_parameters(problem, solution)
        self._coreset = None
