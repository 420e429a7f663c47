"""Which clusters survive resampling (Hennig 2007)."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.estimators import constraints
from fuzzyswarm.exceptions import FitWarning
from fuzzyswarm.metrics.inputs import unwrap_fuzzy
from fuzzyswarm.progress import Progress

#: Hennig's guide to the mean Jaccard overlap, from the manual of `clusterboot` in R's fpc.
HIGHLY_STABLE, UNSTABLE = 0.85, 0.6


def cluster_stability(model: Any, X: Any, n_resamples: int = 20, random_state: Any = None) -> Array:
    """Return each cluster's mean Jaccard overlap with its best match in fits to resampled rows.

    Above 0.85 a cluster is very stable, and under 0.6 it should not be believed.

    Parameters
    ----------
    model : estimator, pipeline or TableModel
        Fitted to X. Each refit keeps its count and its fitted preparation.
    X : array or data frame of shape (n_samples, n_features)
    n_resamples : int, default=20
        The number of bootstrap samples.
    random_state : int, NumPy generator or None, default=None

    Returns
    -------
    ndarray of shape (n_clusters_,)

    Examples
    --------
    >>> from fuzzyswarm import FuzzyCMeans, cluster_stability
    >>> X = [[x + offset] for x in range(20) for offset in (0, 100)]
    >>> cluster_stability(FuzzyCMeans(2).fit(X), X, random_state=0).tolist()
    [1.0, 1.0]
    """
    constraints.check({"n_resamples": n_resamples}, {"n_resamples": constraints.whole(1, 10_000)})
    model, X = unwrap_fuzzy(model, X)
    rng, n_clusters = constraints.generator(random_state), model.n_clusters_
    labels = np.asarray(model.predict(X)) + 1  # noise becomes 0
    settings = {"n_clusters": n_clusters, "random_state": rng, "verbose": False}
    refit = clone(model).set_params(
        **settings, init=model.init if isinstance(model.init, str) else "auto"
    )
    overlaps, seen = np.zeros(n_clusters), np.zeros(n_clusters)
    with (
        Progress(model.verbose) as progress,
        warnings.catch_warnings(action="ignore", category=FitWarning),
    ):
        progress.stage("Resampling", n_resamples)
        for done in range(n_resamples):
            times = np.bincount(rng.integers(len(labels), size=len(labels)), minlength=len(labels))
            # A trace of weight keeps a small table from running out of distinct rows or of cells.
            found = np.asarray(refit.fit(X, sample_weight=times + 1e-30).labels_) + 1
            pairs = (labels * (n_clusters + 1) + found)[times > 0]
            table = np.bincount(pairs, minlength=(n_clusters + 1) ** 2).reshape(n_clusters + 1, -1)
            unions = table.sum(axis=0) + table.sum(axis=1)[:, None] - table
            overlaps += (table / np.maximum(unions, 1))[1:, 1:].max(axis=1)
            seen += table[1:].any(axis=1)
            progress.reach(done + 1)
    return overlaps / np.maximum(seen, 1)
