"""How a fit went: the choice of the count, the swarm's search and the last run."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fuzzyswarm.metrics.inputs import unwrap
from fuzzyswarm.protocols import FitHistory
from fuzzyswarm.report import style
from fuzzyswarm.words import short

INDEX_TITLES = {
    "score": "Score (higher is better)",
    "silhouette": "Silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "min_center_distance": "Least distance between centres (Dmin)",
}
_DASHES = ("-", "--", ":")
_MOST_DOTS = 60  # more dots merge into the line
_LEAST_SPAN = 0.002  # of the last value, so that rounding noise is drawn level


def _as_fitted(model: Any) -> FitHistory:
    """Return the model's estimator, if it remembers how its fit went."""
    estimator: FitHistory = unwrap(model).estimator
    if not hasattr(estimator, "objective_history_"):
        raise ValueError(
            "This model has no history of its fit, as no saved model has. "
            "Plot the fuzzyswarm model that was fitted, or open its run's report.html."
        )
    return estimator


def _label_axes(ax: Axes, counted: str, measured: str) -> Axes:
    ax.set(xlabel=counted, ylabel=measured)
    ax.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    ax.locator_params("y", nbins=4)
    ax.ticklabel_format(axis="y", useOffset=False, scilimits=(-3, 5))
    return ax


def _draw_history(ax: Axes, values: np.ndarray, line: int = 0) -> Any:
    turn, place = divmod(line, len(style.PALETTE))
    # A view that fitted a level history would make its last digits look like progress.
    ax.update_datalim([(1, values[-1] * (1 - _LEAST_SPAN)), (1, values[-1] * (1 + _LEAST_SPAN))])
    return ax.plot(
        np.arange(1, len(values) + 1),
        values,
        color=style.PALETTE[place],
        linestyle=_DASHES[turn % len(_DASHES)],
        marker="." if len(values) <= _MOST_DOTS else "",
    )[0]


def plot_selection(model: Any, *, index: str = "score", ax: Axes | None = None) -> Axes:
    """Draw an index against the number of clusters, and mark the chosen count and its rivals.

    Parameters
    ----------
    model : estimator, pipeline or TableModel
        Fitted with `n_clusters="auto"` or a range.
    index : {"score", "silhouette", "calinski_harabasz", "davies_bouldin"}, default="score"
        "score" is what chose the count.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    model = _as_fitted(model)
    if model.selection_ is None:
        raise ValueError('This model was given its count. Fit it with n_clusters="auto".')
    if index not in (known := [name for name in INDEX_TITLES if name in model.selection_]):
        raise ValueError(f"index must be one of {', '.join(known)}, not {index!r}.")
    counts, values = (np.asarray(model.selection_[name]) for name in ("n_clusters", index))
    ax = style.axes_or_new(ax)
    ax.plot(counts, values, ".-", color=style.PALETTE[0])
    marks = {
        "chosen": ([model.n_clusters_], style.PALETTE[4]),
        "rivals": (model.rival_counts_, "w"),
    }
    for title, (marked, face) in marks.items():
        if (at := np.isin(counts, marked)).any():
            label = f"{title}: {', '.join(map(str, marked))}"
            ax.plot(counts[at], values[at], "o", ms=8, mfc=face, mec=style.PALETTE[4], label=label)
    ax.legend(loc=(0, 1), ncols=2, frameon=False, fontsize="small", handletextpad=0)
    return _label_axes(ax, "Number of clusters", INDEX_TITLES[index])


def plot_convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the objective after each update of the last run, which follows the search for a start.

    Parameters
    ----------
    model : estimator, or dict of estimators by name
        Methods' objectives differ in scale, so each of a dict's is divided by its own last value.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    models = model.values() if isinstance(model, Mapping) else [model]
    histories = [_as_fitted(each).objective_history_ for each in models]
    ax = style.axes_or_new(ax)
    if not isinstance(model, Mapping):
        _draw_history(ax, histories[0])
        return _label_axes(ax, "Update of the last run", "Objective")
    lines = [
        _draw_history(ax, history / (abs(history[-1]) or 1), line)
        for line, history in enumerate(histories)
    ]
    legend = ax.legend(lines, [""] * len(lines), loc="upper right", fontsize="small", frameon=False)
    for text, name in zip(legend.get_texts(), model, strict=True):
        text.set(text=short(name), **style.as_typed())
    return _label_axes(ax, "Update of the last run", "Objective / its last value")


def plot_search(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the swarm's best value after each of its steps, from `search_history_`.

    Parameters
    ----------
    model : estimator, pipeline or TableModel
        A fitted `SwarmFCM`, or a `CenterWeightedFCM` that chose its own m or q.
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    history = getattr(_as_fitted(model), "search_history_", None)
    if history is None:
        raise ValueError("This model has no search_history_, so there is no search to draw.")
    name, title = ("acvi", "Best ACVI") if "acvi" in history else ("objective", "Best objective")
    ax = style.axes_or_new(ax)
    _draw_history(ax, np.asarray(history[name]))
    return _label_axes(ax, "Step of the swarm", title)
