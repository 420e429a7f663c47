"""Every validity index of a fitted model, a block of rows at a time."""

import math
from typing import Any

import numpy as np

from fuzzyswarm.engine.cuda import on_host
from fuzzyswarm.metrics import crisp, fuzzy
from fuzzyswarm.metrics.inputs import evaluate, last_step
from fuzzyswarm.metrics.silhouettes import margins_of

_CELLS_AT_ONCE = 1 << 19


def validity_indices(model: Any, X: Any) -> dict[str, float]:
    """Return each validity index of a fitted estimator, or pipeline, on the rows X, by name.

    Distances are Euclidean whatever the method, so that methods can be compared. For the cosine
    and the correlation, they are between the rows' directions.
    An index that has no value, as most have not for one cluster, is NaN.
    """
    model, X = last_step(model, X)
    X = X.compute() if hasattr(X, "__dask_graph__") else X
    points, centers = model.embed(X), model.cluster_centers_
    (count, _), total = centers.shape, len(points)
    labels = np.empty(total, np.intp)
    sums, masses = np.zeros(6), np.zeros(count)
    step, rows = max(_CELLS_AT_ONCE // count, 1), getattr(X, "iloc", X)
    for start in range(0, total, step):
        part = slice(start, start + step)
        own, memberships = (
            on_host(each(rows[part])) for each in (model.predict, model.predict_proba)
        )
        distances, silhouettes = evaluate(points[part], centers, "distances", "silhouettes")
        labels[part] = own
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
    compactness = fuzzy.Compactness(total, objective, masses)
    groups = crisp.group(points, labels, count)
    return {
        "partition_coefficient": squares / total,
        "modified_partition_coefficient": fuzzy.modified(squares / total, count),
        "partition_entropy": entropy / total,
        "xie_beni": fuzzy.xie_beni_of(compactness, centers),
        "fukuyama_sugeno": fuzzy.fukuyama_sugeno_of(compactness, centers, fuzzy.grand_mean(points)),
        "davies_bouldin": crisp.davies_bouldin_of(groups),
        "calinski_harabasz": crisp.calinski_harabasz_of(groups),
        "silhouette": silhouette / total,
        "fuzzy_silhouette": weighted_silhouette / margin if margin else math.nan,
    }
