"""The label column as a guide to a semi-supervised fit, and its classes as the clusters' names."""

from typing import Any

import numpy as np
import polars as pl

from fuzzyswarm.jobs.blocks import Blocks
from fuzzyswarm.tables import TableError
from fuzzyswarm.tables.limits import MAX_CLUSTERS


def refuse_beside_labels(**options: Any) -> None:
    """Refuse the options that would refit without the labels, add rows or renumber the clusters."""
    for name in (name for name, value in options.items() if value):
        raise ValueError(f"--method semi cannot be used with --{name}")


def classes_to_fit(blocks: Blocks) -> np.ndarray:
    """Return each prepared row's class, with None or -1 for a blank cell."""
    source, column = blocks.head.source, blocks.head.label_column
    parts = [
        table.labels.filter(reasons == "")
        for table, _, reasons in map(blocks.prepared, blocks.indices("Reading labels"))
        if table.labels is not None
    ]
    if not parts:
        raise TableError(
            f"{source}: --method semi needs --label, a column with the class of some rows"
        )
    texts = pl.concat(parts).cast(pl.String)
    if texts.is_null().all():
        raise TableError(f"{source}: --method semi needs some classes, but {column!r} is blank")
    if (count := texts.drop_nulls().n_unique()) > MAX_CLUSTERS:
        raise TableError(
            f"{source}: {column!r} has {count:,} classes; the limit is {MAX_CLUSTERS:,}"
        )
    # As numbers, 10 sorts after 9. Only a blank is unknown here, so a class named -1 stays text.
    numbers = texts.cast(pl.UInt32, strict=False).cast(pl.Int64)
    if numbers.cast(pl.String).equals(texts):
        return numbers.fill_null(-1).to_numpy()
    return texts.to_numpy()


def class_names(model: Any) -> list[str]:
    """Return each cluster's class, or no names if no labels guided the fit."""
    names = [str(name) for name in getattr(model, "classes_", ())]
    extra = range(len(names), model.n_clusters_) if names else ()
    return names + [f"unlabelled {cluster}" for cluster in extra]
