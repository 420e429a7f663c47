"""Fast fuzzy clustering that chooses its own start, fuzzifier and cluster count."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fuzzyswarm.methods import METHODS

if TYPE_CHECKING:
    from fuzzyswarm.estimators import *  # noqa: F403
    from fuzzyswarm.images import segment as segment
    from fuzzyswarm.jobs import *  # noqa: F403
    from fuzzyswarm.jobs.frames import cluster as cluster
    from fuzzyswarm.jobs.plotting import plot_results as plot_results
    from fuzzyswarm.tables import read_table as read_table

# Names load on first use, so that `fuzzyswarm --help` imports neither Numba nor scikit-learn.
_HOMES = {method.estimator: "estimators" for method in METHODS.values()}
_HOMES |= dict.fromkeys(["cluster_file", "predict_file", "save_model", "load_model"], "jobs")
_HOMES |= {"read_table": "tables", "cluster_stability": "estimators"}
_HOMES |= dict.fromkeys(["compare", "compare_file"], "jobs")
_HOMES |= {"segment": "images", "segment_file": "jobs"}
_HOMES |= {"cluster": "jobs.frames", "plot_results": "jobs.plotting"}
_SUBPACKAGES = ("exceptions", "metrics", "preprocessing", "report")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
