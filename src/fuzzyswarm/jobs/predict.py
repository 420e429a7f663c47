"""Assign the rows of a file to the clusters of a saved model."""

import os
from typing import Any

from fuzzyswarm.jobs.model import TableModel
from fuzzyswarm.jobs.result import Assignment
from fuzzyswarm.jobs.saved import load_model
from fuzzyswarm.jobs.streaming import open_blocks
from fuzzyswarm.preprocessing import Scaling
from fuzzyswarm.tables.folder import ResultFolder
from fuzzyswarm.tables.request import Template


def predict_file(
    model: str | os.PathLike[str],
    source: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    format: str = "csv",
    stream: bool | None = False,
    verbose: bool = False,
    **reading: Any,
) -> Assignment:
    """Give the rows of a file their memberships, as `fuzzyswarm predict` does.

    Parameters
    ----------
    model : path
        A model.json, or a file from `save_model`.
    source : path
        Any file that `read_table` takes. Its columns match the model's by name, or by position
        if the model was fitted to an array.
    out : path, optional
        The folder for memberships.csv and summary.json. Without it, nothing is written.
    format, stream, verbose
        As for `cluster_file`.
    **reading
        Arguments of `read_table`.
    """
    saved = load_model(model)
    if isinstance(saved, TableModel):
        estimator, like, preparation = saved.estimator, saved.template, saved.preparation
    else:
        names = vars(saved).pop("feature_names_in_", None)  # the reader matches them instead
        estimator, preparation = saved, Scaling("none")
        like = None if names is None else Template(list(names))  # type: ignore[assignment]
    profiles = getattr(saved, "profiles", False)
    folder = None if out is None else ResultFolder(out, inputs=[model, source])
    if folder:
        folder.check(Assignment.file_names(profiles, format))

    needs_memory = {"transpose": like and like.transposed}
    reading["like"] = like
    with open_blocks(source, reading, stream, needs_memory, folder, verbose) as blocks:
        blocks.prepare(preparation, needs_every_column=False)
        blocks.label(estimator)
        table_model = TableModel(estimator, like or blocks.head.template, preparation, profiles)
        result = Assignment(blocks, table_model, format=format)
        result.finish(folder)
    return result
