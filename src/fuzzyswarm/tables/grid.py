"""A file's cells as text, which is what every format is reduced to."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl


def in_parallel(values: pl.Series, operation: pl.Expr) -> pl.Series:
    """Apply an operation on each value with every core. A series' own methods use one."""
    return values.to_frame().lazy().select(operation).collect(engine="streaming").to_series()


def rows_of(cells: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return these rising rows. Most tables have no gaps, and then it takes no copy."""
    return cells[rows[0] : rows[-1] + 1] if rows[-1] - rows[0] < len(rows) else cells[rows]


@dataclass
class Grid:
    """Cells in one series, column after column, so that a wide table costs what a long one does.

    `lines` holds each row's line in the file and `widths` the number of cells that it was written
    with. `names` is set by formats that keep their column names apart from the cells. A format with
    types keeps its columns in `typed`, where numbers need no parsing, and has no `cells`.
    """

    cells: pl.Series
    lines: np.ndarray
    widths: np.ndarray
    names: list[str] | None = None
    line_word: str = "line"
    short_rows_allowed: bool = False
    label_may_be_last: bool = False
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    typed: list[pl.Series] | None = None

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, names: list[str] | None = None) -> "Grid":
        """Return the grid of a frame of text, with its rows numbered from 1."""
        cells = pl.concat(frame.get_columns() or [pl.Series(dtype=pl.String)])
        lines = np.arange(1, frame.height + 1)
        return cls(cells, lines, np.full(frame.height, frame.width), names, line_word="row")

    @property
    def height(self) -> int:
        return len(self.lines)

    def widen(self, width: int) -> None:
        """Add empty columns, where all of a block's rows end early."""
        if self.typed is None and (lacking := width * self.height - len(self.cells)) > 0:
            self.cells = self.cells.extend_constant(None, lacking)

    def column(self, index: int) -> pl.Series:
        if self.typed is not None:
            return self.typed[index].cast(pl.String).alias("")
        return self.cells.slice(int(index) * self.height, self.height)

    def row(self, index: int) -> list[str]:
        """Return a row's cells without their outer spaces, and "" for an empty one."""
        cells = self.cells.gather_every(self.height, int(index))
        return cells.str.strip_chars().fill_null("").to_list()

    def place(self, row: int) -> str:
        return f"{self.line_word} {self.lines[row]}"
