"""A cluster's rows as lines across the features, coloured by membership."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize

from fuzzyswarm.metrics.inputs import unwrap
from fuzzyswarm.report import style
from fuzzyswarm.report.rows import Shown, shown_rows

COLORS = "viridis_r"
MOST_LINES = 200  # more lines merge into one band
MOST_POINTS_IN_A_LINE = 300  # about one for each pixel of a panel's width
_MOST_TICKS = 7  # the slanted names that fit under a panel


def room_for_names(names: Sequence[str]) -> tuple[float, float]:
    """Return the inches that a panel's slanted names need, to its left and below it."""
    inches = [style.width_in_ems(label) / 8 for label in style.ticks_for(names, _MOST_TICKS)[1]]
    return max(0.77 * inches[0], 0.55), 0.65 * max(inches) + 0.25


def draw_profile(
    ax: Axes, shown: Shown, cluster: int, center: np.ndarray, names: Sequence[str], most: int
) -> LineCollection:
    own = np.flatnonzero(shown.labels == cluster)[:most]
    own = own[np.argsort(shown.strengths[own], kind="stable")]
    columns = np.unique(np.linspace(0, len(center) - 1, MOST_POINTS_IN_A_LINE).round().astype(int))
    lines = LineCollection(
        [
            np.column_stack([columns, row[columns]])[~np.isnan(row[columns])]
            for row in shown.values[own]
        ],
        array=shown.strengths[own],
        cmap=COLORS,
        norm=Normalize(0, 1),
        linewidths=0.6 if len(own) > 30 else 1.2,
    )
    ax.add_collection(lines)
    ax.plot(columns, center[columns], color="white", linewidth=3.2)
    ax.plot(columns, center[columns], color="black", linewidth=1.6)
    ax.margins(x=0)
    ax.locator_params("y", nbins=5)
    style.name_ticks(ax.xaxis, names, _MOST_TICKS)
    return lines


def plot_profile(
    model: Any,
    rows: Any,
    cluster: int = 0,
    *,
    names: Sequence[str] | None = None,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw up to 200 random rows of a cluster across the features, with its centre in black.

    Parameters
    ----------
    model : estimator, pipeline or TableModel
    rows : array or data frame of shape (n_samples, n_features)
    cluster : int, default=0
    names : list of str, optional
        The features' names. By default those that the model was fitted with.
    colorbar : bool, default=True
    ax : Axes, optional

    Returns
    -------
    Axes
    """
    model, rows, known_names, _ = unwrap(model, rows)
    centers, names = model.cluster_centers_, style.feature_names(model, names, known_names)
    if cluster not in range(len(centers)):
        raise ValueError(f"cluster must be from 0 to {len(centers) - 1}, not {cluster!r}.")
    shown, ax = shown_rows(model, rows), style.axes_or_new(ax)
    lines = draw_profile(ax, shown, cluster, centers[cluster], names, MOST_LINES)
    ax.set_title(f"Cluster {cluster}")
    if colorbar:
        ax.figure.colorbar(lines, ax=ax, label="Membership")
    return ax
