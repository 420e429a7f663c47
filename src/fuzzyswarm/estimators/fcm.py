"""Fuzzy c-means."""

from dataclasses import KW_ONLY
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import clone

from fuzzyswarm.engine.geometries import Angular, Euclidean, embed, unembed
from fuzzyswarm.engine.medians import Manhattan, MedianUpdate
from fuzzyswarm.engine.rows import Update
from fuzzyswarm.estimators import parameters
from fuzzyswarm.estimators.base import FuzzyClusterer, estimator
from fuzzyswarm.estimators.task import Task
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.summary import Summary
from fuzzyswarm.search.swaps import swap_search

_GEOMETRIES = {
    "euclidean": Euclidean,
    "cosine": lambda columns: Angular(columns, 0),
    "correlation": lambda columns: Angular(columns, 1),
    "manhattan": Manhattan,
}


@estimator
class FuzzyCMeans(FuzzyClusterer):
    """Fuzzy c-means (Bezdek 1981) that chooses its own start, fuzzifier and count.

    Parameters
    ----------
    n_clusters : int, "auto" or (low, high), default="auto"
        The number of clusters, or a range to choose it from. "auto" is 2 to min(√n, 60),
        and further if the rows show more.
    m : float, "auto" or "schwaemmle", default="auto"
        The fuzzifier, above 1. "auto" is 2, or less where 2 would blur the clusters together.
        "schwaemmle" is the estimate that Mfuzz uses.
    metric : "euclidean", "cosine", "correlation" or "manhattan", default="euclidean"
        With "cosine" and "correlation" the centres have length 1, and with "manhattan" they are
        weighted medians.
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
    metric: str = "euclidean"

    _allowed: ClassVar = {"metric": parameters.one_of(*_GEOMETRIES)}

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X, which may have NaN cells. A row of weight 2 counts twice."""
        self._summary: Summary | None = None
        return super().fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to the rows of X together with all that came before, in bounded memory.

        The first call is a `fit`, and settles the count and m. Later calls keep the clusters'
        numbers, and may move a centre to a cluster that appears late. `labels_` are those of X.
        """
        is_first = not self.__sklearn_is_fitted__()
        if is_first:
            self.fit(X, sample_weight=sample_weight)
        batch, geometry = self._rows_on_host(X, sample_weight), self._geometry()
        batch.score(self._maths(), self.cluster_centers_)  # refuses a bad row, by its place in X
        summary = getattr(self, "_summary", None) or Summary(batch.X[:0], np.empty(0))
        if not is_first and not len(summary.X):  # after `fit`, the centres stand for its rows
            summary = summary.joined(self.cluster_centers_, self.cluster_sizes_)
        weights = np.ones(batch.shape[0]) if batch.weights is None else batch.weights
        # Rows that are merged must be comparable, so directions are brought to one length.
        summary = summary.joined(embed(geometry, batch.X), weights)
        rng = parameters.generator(self.random_state)
        if not is_first:
            self._refit(summary, batch.threads)
            (self.labels_,) = self._describe(batch, "labels")
        self._summary = summary.bounded(self.n_clusters_, batch.threads, rng)
        return self

    def _refit(self, summary: Summary, threads: int) -> None:
        centers = self.cluster_centers_
        if self._searches_start():
            points = Sample(summary.X, summary.weights, threads)
            centers = unembed(self._geometry(), swap_search(points, centers, self.m_)[0].state)
        settings = {"n_clusters": self.n_clusters_, "m": self.m_, "init": centers, "device": None}
        refit = clone(self).set_params(**settings).fit(summary.X, sample_weight=summary.weights)
        for name in (
            "cluster_centers",
            "cluster_sizes",
            "objective",
            "objective_history",
            "n_iter",
        ):
            setattr(self, f"{name}_", getattr(refit, f"{name}_"))

    def _geometry(self) -> Any:
        return _GEOMETRIES[self.metric](self.n_features_in_)

    def _update(self, task: Task) -> Update | None:
        spread = task.sample.radius / self.n_features_in_**0.5
        return MedianUpdate(spread) if self.metric == "manhattan" else None
