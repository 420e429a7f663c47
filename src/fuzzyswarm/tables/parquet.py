"""Parquet files, with the types and the pandas index that they declare."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import polars as pl

from fuzzyswarm.tables.grid import Declared, Grid
from fuzzyswarm.tables.limits import TableError, check_shape
from fuzzyswarm.words import listed


@contextmanager
def open_parquet(file: BinaryIO) -> Iterator[Any]:
    # Unlike polars, Arrow reads a part of a row group, and any time zone that pandas writes.
    import pyarrow
    from pyarrow import parquet

    try:
        yield parquet.ParquetFile(file, buffer_size=2**16, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise TableError("the Parquet file is damaged or cut short") from error


def read_parquet(data: bytes) -> Grid:
    with open_parquet(io.BytesIO(data)) as reader:
        check_shape(reader.metadata.num_rows, len(reader.schema_arrow))
        return arrow_grid(reader.read())


def arrow_grid(table: Any) -> Grid:
    """Return the grid of an Arrow table."""
    import pyarrow

    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    columns, others = [], []
    for field, array in zip(table.schema, table.columns, strict=True):
        kind = field.type
        # Lists, and types such as pandas' periods, whose stored numbers mean nothing alone.
        if (
            hasattr(kind, "storage_type")
            or b"ARROW:extension:name" in (field.metadata or {})
            or kind.num_fields
        ):
            others.append(field.name)
            continue
        if pyarrow.types.is_timestamp(kind):
            array = array.cast(pyarrow.timestamp(kind.unit))
        if pyarrow.types.is_dictionary(kind):
            levels = [level for chunk in array.chunks for level in chunk.dictionary.cast("string")]
            order = pl.Enum(list(dict.fromkeys(level.as_py() for level in levels)))
            column = pl.Series(array.cast("string")).cast(order if kind.ordered else pl.Categorical)
        else:
            column = pl.Series(array)
        columns.append(column.alias(field.name))
    return typed_grid(columns, [name for name in index if isinstance(name, str)], others)


def typed_grid(columns: list[pl.Series], index: list[str], left_out: list[str]) -> Grid:
    """Return the grid of columns whose types say what they are. `index` names the rows."""
    declared: dict[int, Declared] = {}
    kept: list[pl.Series] = []
    for column in columns:
        dtype, role = column.dtype, "id" if column.name in index else None
        if dtype.is_nested() or dtype in (pl.Binary, pl.Duration, pl.Object):
            left_out = [*left_out, column.name]
            continue
        kind: Any = "number" if dtype.is_numeric() else "date" if dtype.is_temporal() else "text"
        if dtype in (pl.Boolean, pl.Categorical, pl.Enum):
            kind = "ordered" if dtype == pl.Enum else "category"
        levels = tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()
        declared[len(kept)] = Declared(kind, role, levels)  # type: ignore[arg-type]
        kept.append(column)
    grid = Grid.from_columns(kept, declared)
    if left_out:
        grid.notes.append(
            f"Left out {listed(sorted(map(repr, left_out)))}: neither numbers nor text."
        )
    return grid
