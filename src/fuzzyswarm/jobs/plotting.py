"""Figures for a paper, from the results of a run with profiles."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fuzzyswarm.tables.folder import SUMMARY
from fuzzyswarm.words import listed

_FORMATS = "pdf", "svg", "png"
_WIDTH = 7.2  # inches: a journal's full page
_MOST_CLUSTERS = 60  # more panels fit no page
# Text stays text, which a drawing program can edit.
_SETTINGS: Any = {"pdf.fonttype": 42, "svg.fonttype": "none", "font.size": 8, "svg.hashsalt": "0"}
_SETTINGS |= {"axes.spines.top": False, "axes.spines.right": False}


def plot_results(
    results: str | os.PathLike[str], *, format: str = "pdf", mark: Sequence[str] = ()
) -> list[Path]:
    """Draw the profile panels and the heat map into a folder of results, as `fuzzyswarm plot` does.

    Parameters
    ----------
    results : path
        The folder of a run with profiles.
    format : {"pdf", "svg", "png"}, default="pdf"
    mark : sequence of str, optional
        Genes to name beside the heat map, by id or symbol in any letter case.

    Returns
    -------
    list of Path
    """
    import matplotlib as mpl
    from matplotlib.figure import Figure

    from fuzzyswarm.report import expression

    folder, mark = Path(results), [name.strip() for each in mark for name in each.split(",")]
    if format not in _FORMATS:
        raise ValueError(f"--format takes {', '.join(_FORMATS)}, not {format!r}")
    profiles = expression.Profiles(*_read(folder))
    known = {name.upper() for name in (*profiles.lines["id"], *profiles.lines["name"]) if name}
    if absent := [name for name in mark if name.upper() not in known]:
        raise ValueError(f"--mark: {listed(absent)} is not among the rows that were clustered")
    if (count := len(profiles.centers)) > _MOST_CLUSTERS:
        raise ValueError(f"{count:,} clusters are too many to draw; the limit is {_MOST_CLUSTERS}")

    with mpl.rc_context(_SETTINGS):
        across = count if count <= 4 else 3 if count in (5, 6, 9) else 4
        panels = Figure((_WIDTH, 0.5 + 1.5 * math.ceil(count / across)), layout="constrained")
        grid = panels.subplots(
            math.ceil(count / across), across, sharey=True, squeeze=False
        ).ravel()
        for cluster, ax in enumerate(grid[:count]):
            lines = expression.draw_panel(ax, profiles, cluster)
            ax.set_title(profiles.title(cluster).replace(": ", "\n"), size=8)
        for ax in grid[count:]:
            ax.remove()
        expression.draw_key(grid[0], profiles)
        if len(profiles.conditions) == 1:
            panels.colorbar(
                lines, ax=grid[:count].tolist(), label="Membership", shrink=0.6, aspect=30
            )
        panels.supxlabel(expression.time_title(profiles), size=8)
        panels.supylabel(
            "Standardised value" if profiles.summary["scale"] == "rows" else "Value", size=8
        )
        heat = Figure((_WIDTH, expression.heat_map_height(profiles)))
        expression.draw_heat_map(heat.add_axes((0, 0.1, 1, 0.85)), profiles, mark)
        paths = [folder / f"{name}.{format}" for name in ("profiles", "heatmap")]
        for figure, path in zip((panels, heat), paths, strict=True):
            figure.savefig(path, dpi=300, bbox_inches="tight")
    return paths


def _read(folder: Path) -> tuple[pl.DataFrame, dict]:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        (name,) = {"profiles.csv", "profiles.parquet"} & set(summary["files"])
        if name.endswith("parquet"):
            return pl.read_parquet(folder / name, glob=False), summary
        texts = {"id": pl.String, "name": pl.String}
        lines = pl.read_csv(
            folder / name, schema_overrides=texts, infer_schema_length=None, glob=False
        )
        return lines, summary
    except (OSError, ValueError, KeyError, TypeError, pl.exceptions.PolarsError) as error:
        raise ValueError(f"{folder} holds no results of a run with --profiles") from error
