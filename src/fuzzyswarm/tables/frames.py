"""A frame or an array in memory as a grid."""

from typing import Any

import numpy as np
import polars as pl

from fuzzyswarm.metrics.inputs import as_matrix
from fuzzyswarm.tables.grid import Grid
from fuzzyswarm.tables.parquet import arrow_grid, typed_grid


def is_pandas(data: Any) -> bool:
    return hasattr(data, "iloc") and hasattr(data, "columns")


def frame_grid(data: Any) -> Grid:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return typed_grid(data.lazy().collect().get_columns(), [], [])
    if not is_pandas(data):
        values = as_matrix(data, "data", dtype=np.float64).T
        columns = [pl.Series(f"column {j + 1}", column) for j, column in enumerate(values)]
        return typed_grid(columns, [], [])
    import pyarrow

    arrays = []
    for _, column in data.items():
        column = column.sparse.to_dense() if hasattr(column, "sparse") else column
        try:
            arrays.append(pyarrow.array(column.infer_objects(), from_pandas=True))
        except pyarrow.ArrowException:  # cells of several types
            arrays.append(pyarrow.array(column.astype("string"), from_pandas=True))
    return arrow_grid(pyarrow.Table.from_arrays(arrays, list(map(str, data.columns))))
