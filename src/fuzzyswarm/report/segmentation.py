"""The page for a segmented image."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from fuzzyswarm.images import Segmentation
from fuzzyswarm.images.words import statements
from fuzzyswarm.report import page, style
from fuzzyswarm.report.curves import plot_selection
from fuzzyswarm.summaries import SegmentationSummary
from fuzzyswarm.words import counted, number

_LARGE, _SMALL = 640, 240  # pixels along a picture's longer side
_MOST_MAPS = 24  # each map is an image in the page, so this bounds its size
_MOST_CHANNELS = 12  # the columns that fit the page's width
_MAP_COLORS = "viridis"


def segmentation_page(
    original: np.ndarray, found: Segmentation, summary: SegmentationSummary, command: str
) -> str:
    """Return the page, given the values as they were read, with channels last."""
    colors = [style.PALETTE[place] for place in style.palette_places(found.centers)]
    search = []
    if found.model.selection_ is not None:
        search = [page.Plot(partial(plot_selection, found.model), "The score of each count tried")]
    sections = [
        page.Section("Clusters", [*_pictures(original, found, colors), _table(summary, colors)]),
        page.Section("Memberships", _maps(found)),
        page.Section("The count", search, is_folded=True),
        page.Section(
            "What was read and decided", [page.Facts(statements(summary))], is_folded=True
        ),
        page.Section("Repeat this run", [page.Code(command)], is_folded=True),
    ]
    title = f"{counted(summary['n_clusters'], 'cluster')} in {Path(summary['input']).name}"
    return page.render_page(title, sections, alerts=summary["warnings"])


def _view(found: Segmentation, side: int) -> tuple[tuple[Any, ...], np.ndarray]:
    """Return the index of a thumbnail, and which of its pixels are kept."""
    shape = found.labels.shape
    step = slice(None, None, -(-max(shape[-2:]) // side))
    view = (*(pages // 2 for pages in shape[:-2]), step, step)
    return view, np.ones(found.labels[view].shape, bool) if found.kept is None else found.kept[view]


def _picture(image: np.ndarray, width: float, title: str, **coloring: Any) -> page.Plot:
    def draw(ax: Axes) -> None:
        ax.imshow(image, interpolation="none", **coloring)
        ax.set_axis_off()

    height = width * min(max(image.shape[0] / image.shape[1], 0.1), 1.5)
    return page.Plot(draw, title=title, size=(width, height), margins=(0, 0, 0, 0))


def _stretched(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return RGBA for display: up to three channels, over the range of most of their values."""
    shown = np.where(kept[..., None], values[..., :3], 0).astype(np.float64)
    low, high = np.percentile(shown[kept], [0.1, 99.9]) if kept.any() else (0, 1)
    shown = np.clip((shown - low) / (high - low or 1), 0, 1)
    return np.dstack([shown[..., np.arange(3) % shown.shape[-1]], kept])


def _pictures(original: np.ndarray, found: Segmentation, colors: list[str]) -> list[page.Block]:
    view, kept = _view(found, _LARGE)
    images = {"Image": _stretched(original[view], kept)}
    if found.noise_levels is not None:
        images["Smoothed"] = _stretched(found.values[view], kept)
    images["Clusters"] = to_rgba_array([*colors, "none"])[found.labels[view]]
    row = page.Row([_picture(image, 9.4 / len(images), name) for name, image in images.items()])
    text = "The image's contrast is stretched for display. Pixels in no cluster are blank."
    if found.labels.ndim == 3:
        text += f" The pictures show page {view[0] + 1} of {len(found.labels)}."
    return [row, page.Text(text)]


def _table(summary: SegmentationSummary, colors: list[str]) -> page.Table:
    total = sum(summary["sizes"]) + summary["noise_pixels"]
    lines = [
        [
            page.Cell(str(cluster), dot=colors[cluster]),
            f"{size:,}",
            page.Cell(f"{size / total:.1%}", bar=size / total),
            *map(number, summary["centers"][cluster][:_MOST_CHANNELS]),
        ]
        for cluster, size in enumerate(summary["sizes"])
    ]
    centers = [f"Centre, {name}" for name in summary["channels"][:_MOST_CHANNELS]]
    return page.Table(["Cluster", "Pixels", "Share", *centers], lines)


def _maps(found: Segmentation) -> list[page.Block]:
    view, kept = _view(found, _SMALL)
    n_maps = min(found.model.n_clusters_, _MOST_MAPS)
    maps = np.full((n_maps, *kept.shape), np.nan)
    if kept.any():
        rows = found.values[view][kept].astype(np.float64)
        maps[:, kept] = found.model.predict_proba(rows)[:, :n_maps].T
    coloring = {"cmap": _MAP_COLORS, "vmin": 0, "vmax": 1}
    plots = [_picture(image, 2.3, f"Cluster {k}", **coloring) for k, image in enumerate(maps)]
    rest = [page.Text(f"These are the first {n_maps}. The result folder has every map.")]
    scale = page.Scale("Membership", _MAP_COLORS, "0", "1")
    return [page.Row(plots), scale, *rest * (n_maps < found.model.n_clusters_)]
