"""NumPy and MATLAB files: a matrix, and any vectors that are as long."""

import io

import numpy as np
import polars as pl

from fuzzyswarm.tables.grid import Declared, Grid
from fuzzyswarm.tables.limits import TableError, check_shape, check_size, unpacked_limit
from fuzzyswarm.words import listed


def _load(data: bytes, kind: str) -> dict[str, np.ndarray]:
    if kind == "MATLAB":
        from scipy.io import loadmat, whosmat

        for _, shape, _ in whosmat(io.BytesIO(data)):
            check_shape(int(np.prod(shape, dtype=object)), 1)
        arrays = loadmat(io.BytesIO(data), squeeze_me=True)
        return {name: np.asarray(array) for name, array in arrays.items() if name[0] != "_"}
    if kind == "npy":
        return {"": np.load(io.BytesIO(data), allow_pickle=False)}
    with np.load(io.BytesIO(data), allow_pickle=False) as archive:
        check_size(
            sum(part.file_size for part in archive.zip.infolist()), unpacked_limit(len(data))
        )
        if {"format", "shape", "data"} <= set(archive):
            raise TableError("it is a SciPy sparse matrix, which only the cluster command reads")
        return dict(archive)


def _column(name: str, values: np.ndarray) -> pl.Series:
    if values.dtype.kind not in "biuf":
        return pl.Series(name, [str(cell).strip() for cell in values.tolist()])
    kind = {"f": np.float64, "u": np.uint64}.get(values.dtype.kind, np.int64)
    return pl.Series(name, values.astype(kind))


def read_arrays(data: bytes, kind: str, wanted: str | None) -> Grid:
    """Return the one matrix of numbers, or the `wanted` one. A vector beside it is no feature."""
    try:
        arrays = _load(data, kind)
    except TableError:
        raise
    except Exception as error:  # SciPy and NumPy have no one error for a damaged file.
        raise TableError(f"the {kind} file is damaged or holds Python objects") from error
    numeric = {k: v for k, v in arrays.items() if v.dtype.kind in "biuf" and v.ndim in (1, 2)}
    matrices = [name for name, array in numeric.items() if array[:1].size > 1 and array.ndim == 2]
    names = [name for name in ([wanted] if wanted else matrices or numeric) if name in numeric]
    if len(names) > 1 or (wanted and not names):
        raise TableError(f"choose one of its arrays ({listed(list(numeric))}) with --sheet")
    if not names or not numeric[names[0]].size:
        held = listed([f"{array.dtype} in shape {array.shape}" for array in arrays.values()])
        raise TableError(f"it holds {held or 'nothing'}, not rows of numbers")
    matrix = arrays.pop(names[0])
    matrix = matrix.reshape(len(matrix), -1)
    check_shape(*matrix.shape)
    columns = [_column(f"column {j + 1}", values) for j, values in enumerate(matrix.T)]
    declared = {}
    for name, vector in arrays.items():
        if vector.size == len(matrix) and len(matrix) in vector.shape:
            column = _column(name, vector.ravel())
            is_whole = not column.dtype.is_float() or (column.round() == column).all()
            column = (
                column.cast(pl.Int64, strict=False)
                if is_whole and column.dtype.is_float()
                else column
            )
            is_class = is_whole and column.n_unique() <= len(column) / 2
            role = "label" if is_class else "id" if column.dtype == pl.String else "describes"
            declared[len(columns)] = Declared(role=role)  # type: ignore[arg-type]
            columns.append(column)
    grid = Grid.from_columns(columns, declared)
    if arrays:
        grid.notes.append(f"Read the array {names[0]!r}.")
    return grid
