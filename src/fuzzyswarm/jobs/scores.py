"""Scores against a table's known classes, from counts that add up over blocks."""

import numpy as np
import polars as pl

from fuzzyswarm.metrics.contingency import scores_of_counts
from fuzzyswarm.tables import Table


def known_classes(table: Table, reasons: np.ndarray) -> pl.Series | None:
    return None if table.labels is None else table.labels.filter(reasons == "")


def count_pairs(
    classes: pl.Series | None, labels: np.ndarray, earlier: pl.DataFrame | None = None
) -> pl.DataFrame | None:
    """Count the rows of each known class in each cluster, on top of the earlier blocks' counts."""
    if classes is None:
        return None
    pairs = pl.DataFrame({"label": classes, "cluster": labels, "rows": np.ones(len(labels), int)})
    pairs = pairs.drop_nulls() if earlier is None else pl.concat([earlier, pairs.drop_nulls()])
    return pairs.group_by("label", "cluster").sum()


def scores_of_pairs(pairs: pl.DataFrame | None) -> dict[str, float] | None:
    if pairs is None or pairs.is_empty():
        return None
    classes, clusters = (pairs[name].rank("dense").to_numpy() - 1 for name in ("label", "cluster"))
    table = np.zeros((classes.max() + 1, clusters.max() + 1), np.int64)
    table[classes, clusters] = pairs["rows"]
    return scores_of_counts(table)
