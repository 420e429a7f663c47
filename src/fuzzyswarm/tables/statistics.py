"""A block of a table's rows, and the counts over all blocks from which columns get their roles."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fuzzyswarm.tables.grid import Grid, rows_of
from fuzzyswarm.tables.layout import Layout
from fuzzyswarm.tables.numbers import Numbers


@dataclass
class Block:
    """Data rows x columns. `order` holds each column's place in the grid."""

    grid: Grid
    rows: np.ndarray
    order: np.ndarray
    values: np.ndarray
    words: np.ndarray

    @classmethod
    def of(
        cls, grid: Grid, numbers: Numbers, layout: Layout, order: np.ndarray | None = None
    ) -> "Block":
        rows, width = layout.rows, len(layout.names)
        columns = slice(width) if order is None else order
        values, words = (
            rows_of(cells, rows)[:, columns] for cells in (numbers.values, numbers.words)
        )
        return cls(grid, rows, np.arange(width)[columns], values, words)

    @property
    def lines(self) -> np.ndarray:
        return np.asarray(self.grid.lines[self.rows])

    def text(self, position: int) -> pl.Series:
        return self.grid.column(self.order[position]).gather(self.rows)

    def texts(self, positions: np.ndarray) -> pl.Series:
        """Return the text of several columns, one after another."""
        if self.grid.typed is not None:
            return pl.concat(map(self.text, positions.tolist()))
        starts = self.order[positions] * self.grid.height
        return self.grid.cells.gather((starts[:, None] + self.rows).ravel())

    def whole(self) -> np.ndarray:
        """Return whether each column is free of fractions."""
        head = self.values[:16]  # The first few settle most columns.
        whole = np.asarray(~(head > np.floor(head)).any(axis=0))
        rest = self.values[:, whole]
        whole[whole] = ~(rest > np.floor(rest)).any(axis=0)
        return whole


class ColumnStatistics:
    """What each column holds, added up block by block.

    `counts_up` says that a column runs on from 0 or 1, and `changes` how often its value changes.
    Both are kept only for columns of whole numbers.
    """

    def __init__(self, width: int) -> None:
        self.height = 0
        self.numbers, self.words, self.faults, self.changes = np.zeros((4, width), np.int64)
        self.whole, self.counts_up = np.ones((2, width), bool)
        self.low, self.high, self._last = np.full((3, width), np.nan)
        #: For a column with a cell that is no finite number: its file, place, text and lack.
        self.first_fault: dict[int, tuple[str | None, str, str, str]] = {}

    def add(self, block: Block, file: str | None = None, starts_file: bool = True) -> None:
        values, known = block.values, ~np.isnan(block.values)
        self.height += len(values)
        self.numbers += known.sum(axis=0)
        self.words += block.words.sum(axis=0)
        self.low = np.fmin(self.low, np.fmin.reduce(values))
        self.high = np.fmax(self.high, np.fmax.reduce(values))
        self.whole &= block.whole()

        bad = block.words | np.isinf(values)
        counts = bad.sum(axis=0)
        for j in np.flatnonzero((counts > 0) & (self.faults == 0)).tolist():
            row = int(bad[:, j].argmax())
            lack = "a number" if block.words[row, j] else "finite"
            place = block.grid.place(block.rows[row])
            self.first_fault[j] = file, place, block.text(j)[row][:40], lack
        self.faults += counts

        followed = self.whole & self.counts_up
        # The last filled column may be the classes, whichever that turns out to be.
        followed[np.flatnonzero(self.numbers)[-1:]] = True
        for j in np.flatnonzero(followed & self.whole & known.any(axis=0)).tolist():
            numbers, last = values[:, j][known[:, j]], self._last[j]
            with np.errstate(invalid="ignore"):
                steps = np.diff(numbers)
            # Each file of a folder may count its own rows.
            starts = numbers[0] in (0, 1) and (starts_file or np.isnan(last))
            self.counts_up[j] &= (starts or numbers[0] == last + 1) and (steps == 1).all()
            self.changes[j] += np.count_nonzero(steps) + (last < numbers[0] or last > numbers[0])
            self._last[j] = numbers[-1]
