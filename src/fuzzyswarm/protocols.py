"""What the indices, the report and saving may ask of a fitted model."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

#: The fitted values of every method. Any other that `get_fitted` returns is the method's own.
COMMON_FITTED = ("cluster_centers", "cluster_sizes", "m", "m_reason", "objective", "n_iter")


class FittedModel(Protocol):
    """Every estimator, once fitted. A rough one also has `predict_sets`."""

    cluster_centers_: np.ndarray
    n_clusters_: int
    m_: float
    n_features_in_: int
    m_reason_: str
    objective_: float
    n_iter_: int

    def predict(self, X: Any) -> Any:
        """Return each row's cluster, or -1 for noise."""

    def predict_proba(self, X: Any) -> Any:
        """Return the memberships, of shape (n_samples, n_clusters_)."""

    def embed(self, X: Any) -> np.ndarray:
        """Return the rows as a NumPy array in the space of `cluster_centers_`."""

    def get_params(self) -> dict[str, Any]: ...

    def get_fitted(self) -> dict[str, Any]:
        """Return all that prediction needs, by attribute name less the final underscore."""

    def set_fitted(self, values: Mapping[str, Any]) -> Any:
        """Take what `get_fitted` returned, or raise ValueError if it makes no sound model."""


class FitHistory(Protocol):
    """What an estimator remembers of its fit, and a saved one lacks.

    One that searched with a swarm also has `search_history_`.
    """

    n_clusters_: int
    objective_history_: np.ndarray
    selection_: dict[str, np.ndarray] | None
    rival_counts_: list[int]
