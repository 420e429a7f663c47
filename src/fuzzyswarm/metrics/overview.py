"""Every validity index of a fitted model, a block of rows at a time."""

import math
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from fuzzyswarm.engine.cuda import on_host
from fuzzyswarm.metrics import crisp, fuzzy
from fuzzyswarm.metrics.inputs import evaluate, unwrap_fuzzy
from fuzzyswarm.metrics.silhouettes import margins_of

_CELLS_AT_ONCE = 1 << 19  # 4 MB each of memberships and distances, however many rows there are


def validity_indices(model: Any, X: Any, labels: Any = None) -> dict[str, float]:
    """Return each validity index of a fitted estimator, pipeline or `TableModel` on X, by name.

    Distances are Euclidean whatever the method, so that methods can be compared. For the cosine
    and the correlation, they are between the rows' directions.
    An index that has no value, as most have not for one cluster, is NaN.
    `labels` spares a prediction, for a caller who has the clusters of the rows that are kept.
    """
    model, X = unwrap_fuzzy(model, X)
    X = X.compute() if hasattr(X, "__dask_graph__") else X
    points, centers, n_clusters = model.embed(X), model.cluster_centers_, model.n_clusters_
    labels = on_host(model.predict(X)) if labels is None else np.asarray(labels)
    if labels.shape != (n_samples := len(points),) or labels.max() >= n_clusters:
        raise ValueError(
            f"labels needs a cluster below {n_clusters} for each of the {n_samples} rows."
        )
    sums, masses, step = np.zeros(6), np.zeros(n_clusters), max(_CELLS_AT_ONCE // n_clusters, 1)
    for part in gen_batches(n_samples, step):
        memberships = on_host(model.predict_proba(getattr(X, "iloc", X)[part]))
        distances, silhouettes = evaluate(points[part], centers, "distances", "silhouettes")
        compactness = fuzzy.sum_compactness(distances, memberships, model.m_)
        margins = margins_of(memberships)
        masses += compactness.masses
        sums += (
            fuzzy.sum_squares(memberships),
            fuzzy.sum_entropy(memberships),
            compactness.objective,
            silhouettes.sum(dtype=np.float64),
            (silhouettes * margins).sum(dtype=np.float64),
            margins.sum(dtype=np.float64),
        )
    squares, entropy, objective, silhouette, weighted_silhouette, margin = sums.tolist()
    compactness = fuzzy.Compactness(n_samples, objective, masses)
    groups = crisp.group(points, labels, n_clusters)
    return {
        "partition_coefficient": squares / n_samples,
        "modified_partition_coefficient": fuzzy.modified(squares / n_samples, n_clusters),
        "partition_entropy": entropy / n_samples,
        "xie_beni": fuzzy.xie_beni_of(compactness, centers),
        "fukuyama_sugeno": fuzzy.fukuyama_sugeno_of(compactness, centers, fuzzy.grand_mean(points)),
        "davies_bouldin": crisp.davies_bouldin_of(groups),
        "calinski_harabasz": crisp.calinski_harabasz_of(groups),
        "silhouette": silhouette / n_samples,
        "fuzzy_silhouette": weighted_silhouette / margin if margin else math.nan,
    }
