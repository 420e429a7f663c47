"""Checks and distances that the indices share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from fuzzyswarm.engine.cpu.crew import thread_count
from fuzzyswarm.engine.geometries import Euclidean
from fuzzyswarm.engine.layout import Array, Maths
from fuzzyswarm.engine.local import LocalRows
from fuzzyswarm.engine.rules.base import Fuzzy


def last_step(model: Any, X: Any) -> tuple[Any, Any]:
    """Return a fitted estimator of ours, which may end a pipeline, and X as it sees it."""
    if hasattr(model, "steps"):
        for _, step in model.steps[:-1]:
            X = step.transform(X) if hasattr(step, "transform") else X
        model = model[-1]
    if not hasattr(model, "_require_fit"):
        raise TypeError(f"model must be a fuzzyswarm estimator, not {type(model).__name__}.")
    model._require_fit()
    return model, X


def as_matrix(values: ArrayLike, name: str) -> Array:
    dtypes = [np.float64, np.float32]
    return np.asarray(check_array(values, dtype=dtypes, ensure_all_finite=False, input_name=name))


def as_memberships(memberships: ArrayLike, shape: tuple[int, int] | None = None) -> Array:
    matrix = as_matrix(memberships, "memberships")
    if shape not in (None, matrix.shape):
        raise ValueError(
            f"memberships has the shape {matrix.shape}, but the rows and centres need {shape}."
        )
    if not matrix.min() >= 0:
        raise ValueError("memberships holds NaN or a negative value.")
    if matrix.sum(axis=1).max() > 1.01:
        raise ValueError(
            "memberships needs a line for each row, and a line must sum to at most 1. "
            "If it has a line for each cluster, as in scikit-fuzzy and MATLAB, transpose it."
        )
    return matrix


def describe(X: ArrayLike, centers: ArrayLike, *names: str) -> list[Array]:
    """Return the named descriptions of the rows, in squared Euclidean distance to the centres."""
    rows = LocalRows(as_matrix(X, "X"), threads=thread_count(None))
    state = check_array(centers, dtype=np.float64, input_name="centers")
    if state.shape[1] != rows.shape[1]:
        raise ValueError(f"X has {rows.shape[1]} columns, but centers has {state.shape[1]}.")
    return rows.describe(Maths(Euclidean(rows.shape[1]), Fuzzy(2.0)), state, *names)
