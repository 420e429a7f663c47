"""The warnings that a finished fit deserves."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fuzzyswarm.engine.geometries import Angular, embed
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.rows import Fit
from fuzzyswarm.estimators.task import Task
from fuzzyswarm.exceptions import (
    CollapseWarning,
    FitWarning,
    NoStructureWarning,
    NotConvergedWarning,
)
from fuzzyswarm.search import fuzzifier
from fuzzyswarm.search.structure import directions_have_valley, is_one_cloud


def _collapse(model: Any, task: Task) -> FitWarning:
    lower = min(fuzzifier.automatic_m(task.points), fuzzifier.lowered(model.m_))
    cure = f'Use a lower m, such as {1 + float(f"{lower - 1:.2g}"):g}, or m="auto".'
    return CollapseWarning(
        f"The fit collapsed at m={model.m_:.4g}: clusters coincide, so their memberships are "
        f"equal. {'Use fewer clusters.' if model.m == 'auto' else cure}"
    )


def cautions_for(model: Any, task: Task, fit: Fit) -> Iterator[FitWarning]:
    if not model.max_iter:  # nothing was fitted
        return
    empty = int((model.cluster_sizes_ == 0).sum())
    if model._has_collapsed(task, fit):
        yield _collapse(model, task)
    elif empty:
        yield CollapseWarning(
            f"The fit collapsed: {empty} of its {model.n_clusters_} clusters won no row. "
            "Use fewer clusters, or the method's default parameters."
        )
    elif model.tol and not fit.converged:
        yield NotConvergedWarning(
            f"The fit did not converge in max_iter={model.max_iter} updates. Raise max_iter or tol."
        )
    if model.selection_ is None:
        return
    if (least := model.selection_["n_clusters"][0]) > task.low:
        yield FitWarning(
            f"Pruning stopped at {least} clusters, since none was small enough to remove, "
            "so no lower count was tried."
        )
        return
    if model.n_clusters_ == 1:
        yield NoStructureWarning("No cluster structure was found: the best count tried is 1.")
    else:
        (labels,) = model._describe(task.sample, "labels")
        yield from structure_warnings(model, task.sample.X, labels, task.sample.weights)
    if model.n_clusters != "auto" and task.low < task.high:
        low, high = model.n_clusters
        if model.n_clusters_ == high or model.n_clusters_ == low > 2:
            yield FitWarning(
                f"The best count, {model.n_clusters_}, is at the end of the range {low} to {high}, "
                "so a better one may lie beyond it. Widen the range."
            )


def structure_warnings(
    model: Any, X: Array, labels: Array, weights: Array | None = None
) -> Iterator[FitWarning]:
    """Yield a warning if a fitted model's clusters of these rows are slices of one cloud."""
    # A generator of its own, so that the same fit always gets the same verdict.
    geometry, rest = model._geometry(), (labels, weights, np.random.default_rng(0))
    points = embed(geometry, X)
    if isinstance(geometry, Angular):
        # Scaling to length 1 bends one cloud, but uneven lengths can hide clusters of directions.
        is_sliced = is_one_cloud(X, *rest) and not directions_have_valley(points, *rest)
    else:
        is_sliced = is_one_cloud(points, *rest)
    if is_sliced:
        yield NoStructureWarning(
            "No cluster structure was found: the rows look like one cloud, so the "
            f"{model.n_clusters_} clusters are slices of it. Slices can be useful, but they are "
            "not separate groups."
        )
