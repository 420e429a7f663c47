"""A sparse matrix or an AnnData as a table of components, and results back into the AnnData."""

import os
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from fuzzyswarm.preprocessing.sparse import SparseProjection
from fuzzyswarm.tables.columns import Column
from fuzzyswarm.tables.limits import TableError, naming_file
from fuzzyswarm.tables.matrices import Matrix, MatrixTable, checked, load_matrix
from fuzzyswarm.tables.request import Template

_FITTED = "weights", "total", "is_directional", "axes"
_KEY = "fuzzyswarm"
_MOST_LACKING = 0.5  # of a model's columns, past which another matrix is of other terms


def _reduction_of(matrix: Matrix) -> dict[str, Any]:
    if matrix.embedding:
        return {"embedding": matrix.embedding[0]}
    projection = SparseProjection().fit(matrix.values)
    fitted = {name: getattr(projection, f"{name}_") for name in _FITTED}
    return fitted | {"terms": np.array(matrix.names, object)[projection.columns_].tolist()}


def _reduced(matrix: Matrix, reduction: dict[str, Any]) -> np.ndarray:
    """Project the rows. Columns match by name, and one that is absent counts as 0."""
    if matrix.embedding:
        return matrix.embedding[1]
    places, values = {name: j for j, name in enumerate(matrix.names or ())}, matrix.values
    projection = SparseProjection()
    projection.__dict__.update({f"{name}_": np.asarray(reduction[name]) for name in _FITTED})
    projection.columns_ = np.array([places.get(name, -1) for name in reduction["terms"]])
    if (is_lacking := projection.columns_ < 0).mean() > _MOST_LACKING:
        raise TableError(f"it lacks {is_lacking.mean():.0%} of the model's columns")
    if is_lacking.any():
        values = sparse.hstack([values, sparse.csr_array((values.shape[0], 1))], "csr")
    return projection.transform(values)


def read_matrix(
    source: Any,
    like: Template | None = None,
    use_rep: str | None = None,
    sheet: str | None = None,
    label_column: str | None = None,
    transpose: bool = False,
    **others: Any,
) -> MatrixTable:
    """Read a source that `is_matrix`, and reduce it as the model behind `like` did its own."""
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "data"
    with naming_file(name):
        if unfit := [key for key, value in others.items() if value not in (None, [], ())]:
            raise TableError(
                f"--{unfit[0].removesuffix('_column')} is not for a sparse matrix or AnnData"
            )
        if like and not like.reduction:
            raise TableError("the model was fitted to a table, not to a sparse matrix or AnnData")
        reduction = like.reduction if like else None
        key = use_rep or sheet
        if reduction and "embedding" in reduction:
            key = key or reduction["embedding"]
        matrix = checked(load_matrix(source, key, label_column))
        matrix = matrix._replace(embedding=None) if reduction and "terms" in reduction else matrix
        if transpose:
            matrix = checked(Matrix(matrix.values.T, matrix.ids, matrix.names))
        reduction = reduction or _reduction_of(matrix)
        values = _reduced(matrix, reduction)
    features = [f"component {j + 1}" for j in range(values.shape[1])]
    if like and features != like.features:
        raise TableError(
            f"{name}: it has {len(features)} components, but the model has {len(like.features)}"
        )
    ids = pl.Series("id", matrix.ids or np.arange(1, len(values) + 1)).cast(pl.String)
    what = (
        f"the embedding {matrix.embedding[0]}"
        if matrix.embedding
        else f"{len(features)} components"
    )
    notes = [
        f"Clustered {what} of the {matrix.values.shape[1]:,} columns, which describe the clusters."
    ]
    return MatrixTable(
        source=name,
        values=values,
        features=features,
        ids=ids,
        id_column="id" if matrix.ids else None,
        labels=matrix.labels,
        label_column=label_column,
        lines=np.arange(len(values)) + 1,
        set_aside={},
        notes=notes,
        columns=[Column(feature, "number", "feature") for feature in features],
        matrix=matrix.values,
        terms={term: j for j, term in enumerate(matrix.names or ())},
        reduction=reduction,
    )


def annotate(data: Any, memberships: pl.DataFrame, summary: dict[str, Any]) -> None:
    """Write the labels, the memberships and the settings into an AnnData, as scanpy's tools do."""
    import pandas as pd

    codes, names = memberships["cluster"].fill_null(-1).to_numpy(), range(summary["n_clusters"])
    data.obs[_KEY] = pd.Categorical.from_codes(codes, list(map(str, names)))
    data.obsm[f"{_KEY}_memberships"] = memberships.select(r"^u\d+$").to_numpy()
    settings = {name: summary[name] for name in ("method", "n_clusters", "m", "seed", "version")}
    data.uns[_KEY] = {"params": settings, "names": [card["name"] for card in summary["clusters"]]}
