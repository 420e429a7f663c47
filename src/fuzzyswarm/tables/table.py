"""The public reader: a file as its owner saved it to a matrix with names."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fuzzyswarm.tables.columns import Roles, find_roles
from fuzzyswarm.tables.formats import STANDARD_INPUT, load_grid
from fuzzyswarm.tables.layout import find_layout
from fuzzyswarm.tables.limits import TableError, check_shape, naming_file
from fuzzyswarm.tables.names import distinct_names
from fuzzyswarm.tables.numbers import parse_numbers
from fuzzyswarm.tables.request import Request, Template, refuse_missing
from fuzzyswarm.tables.statistics import Block, ColumnStatistics


@dataclass(frozen=True, eq=False)
class Table:
    """A file's measurements, and what was decided in reading them.

    Attributes
    ----------
    source : str
        The file's path, or "standard input".
    values : ndarray of shape (n_rows, n_features)
        The measurements as float64, with NaN for a missing cell.
    features : list of str
        The names of the columns of `values`.
    ids : polars.Series
        Each row's id exactly as typed, or its number from 1 if the file has no ids.
    id_column, label_column : str or None
        The columns that `ids` and `labels` came from.
    labels : polars.Series or None
        Each row's known class as text, null where it is missing.
    lines : ndarray of shape (n_rows,) or None
        Each row's line in the file; None once transposed.
    set_aside : dict
        Why each of the other columns is not a feature.
    notes : list of str
        Skipped lines and other decisions that the user should know of.
    """

    source: str
    values: np.ndarray
    features: list[str]
    ids: pl.Series
    id_column: str | None
    labels: pl.Series | None
    label_column: str | None
    lines: np.ndarray | None
    set_aside: dict[str, str]
    notes: list[str]
    has_header: bool = True

    @classmethod
    def of(cls, values: np.ndarray, features: list[str]) -> "Table":
        """Return a table of values that come from no file."""
        ids = pl.int_range(1, len(values) + 1, eager=True).cast(pl.String).alias("id")
        return cls("X", values, features, ids, None, None, None, np.arange(len(values)) + 1, {}, [])

    @property
    def template(self) -> Template:
        layout = self.has_header, self.lines is None
        return Template(self.features, self.id_column, self.label_column, *layout)

    @property
    def missing_cells(self) -> int:
        """The number of missing measurements."""
        return int(np.count_nonzero(np.isnan(self.values)))

    @property
    def constant_features(self) -> list[str]:
        """The features that have one value throughout."""
        constant = np.fmax.reduce(self.values) == np.fmin.reduce(self.values)
        return [self.features[j] for j in np.flatnonzero(constant)]

    def place(self, row: int, feature: int | None) -> str:
        """Return words that lead a user to a cell, or to a whole row."""
        where = f"row {self.ids[int(row)]!r}" if self.lines is None else f"line {self.lines[row]}"
        column = "" if feature is None else f", column {self.features[feature]!r}"
        return f"{self.source}: {where}{column}"


def read_table(
    source: str | os.PathLike[str],
    *,
    id_column: str | None = None,
    label_column: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    transpose: bool = False,
    sheet: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    like: Template | None = None,
) -> Table:
    """Read delimited text, a workbook, Parquet, ARFF, a NumPy array or a GEO file.

    Parameters
    ----------
    source : path
        The file, gzipped or not, or "-" for standard input.
    id_column, label_column : str, optional
        The column of row ids and that of known classes, by name or by number from 1.
        By default they are found from the names and the cells.
    columns, exclude : sequence of str, optional
        The only columns to use, and columns to leave out: names, numbers or "FIRST:LAST".
    transpose : bool, default=False
        Make the file's features the rows. The other arguments name the file's own columns.
    sheet : str, optional
        The sheet to read, for a workbook with several.
    header, separator, decimal, encoding : optional
        Whether there is a header, what separates cells (a character, "tab" or "space"), the
        decimal mark and the text encoding. Each is found from the file by default.
    like : Template, optional
        Another table's `template`. Its features are then taken by their exact names.

    Returns
    -------
    Table

    Raises
    ------
    TableError
        A ValueError that names the file, the cause and, where there is one, the line.
    """
    path = os.fspath(source)
    name = "standard input" if path == STANDARD_INPUT else path
    with naming_file(name):
        grid = load_grid(path, sheet, separator, encoding)
        if not (grid.height and (len(grid.cells) or grid.typed)):
            raise TableError("it has no rows")
        numbers = parse_numbers(grid, decimal)
        if like and header is None:
            header = like.has_header or None
        layout = find_layout(grid, numbers, header)
        layout.names = layout.names[: numbers.values.shape[1]]
        block, statistics = Block.of(grid, numbers, layout), ColumnStatistics(len(layout.names))
        statistics.add(block)
        roles = find_roles(
            layout,
            statistics,
            block.text,
            lambda position: block.text(position).drop_nulls().n_unique(),
            Request(id_column, label_column, columns, exclude, like),
        )
        values = columns_of(block.values, [column.position for column in roles.features])
        notes = grid.notes + layout.notes
        table = table_of(roles, block.text, name, values, block.lines, notes, layout.has_header)
        if transpose and label_column is not None:
            raise TableError("--label names a class for each row, so it cannot go with --transpose")
        if like and like.transposed:
            return _transposed(table, like.features)
        return _transposed(table) if transpose else table


def columns_of(values: np.ndarray, positions: list[int]) -> np.ndarray:
    """Return these columns, with no copy if they are neighbours."""
    first, end = positions[0], positions[0] + len(positions)
    return values[:, first:end] if positions == list(range(first, end)) else values.T[positions].T


def table_of(
    roles: Roles,
    text: Callable[[int], pl.Series],
    source: str,
    values: np.ndarray,
    lines: np.ndarray,
    notes: list[str],
    has_header: bool,
    start: int = 0,
) -> Table:
    """Return the table of a block that follows `start` rows. `text` gives a column by position."""
    numbers = pl.int_range(start + 1, start + len(lines) + 1, eager=True)
    return Table(
        source=source,
        values=values,
        features=[column.name for column in roles.features],
        ids=(text(roles.id.position) if roles.id else numbers.cast(pl.String)).alias("id"),
        id_column=roles.id.name if roles.id else None,
        labels=_labels(text(roles.label.position)) if roles.label else None,
        label_column=roles.label.name if roles.label else None,
        lines=lines,
        set_aside=roles.set_aside,
        notes=notes,
        has_header=has_header,
    )


def _labels(cells: pl.Series) -> pl.Series:
    text = cells.str.strip_chars().alias("label")
    # "None" and "-" are fair names for a class, so fewer marks mean missing here.
    return text.set(text.is_in(["", "NA", "N/A", "#N/A", "NaN", "nan", "null", "?"]), None)


def _transposed(table: Table, needed: list[str] | None = None) -> Table:
    check_shape(len(table.features), len(table.values))
    names = np.array(distinct_names(table.ids, blank="row"), dtype=object)
    empty = np.isnan(table.values).all(axis=1)
    kept = np.flatnonzero(~empty)
    if needed is not None:
        refuse_missing(needed, list(names))
        places = {name: place for place, name in enumerate(names)}
        kept = np.array([places[name] for name in needed])
    return replace(
        table,
        values=table.values[kept].T,
        features=names[kept].tolist(),
        ids=pl.Series("id", table.features),
        id_column=None,
        labels=None,
        label_column=None,
        lines=None,
        set_aside=table.set_aside | dict.fromkeys(names[empty], "empty"),
    )
