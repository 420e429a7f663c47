"""The quick way through a large, clean text file: polars parses its numbers directly.

The first lines are read cell by cell, and show the layout. Whatever is irregular further down makes
this give up, and the whole file is then read cell by cell.
"""

import io
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fuzzyswarm.tables.formats import GZIP, HEAD_BYTES, format_of, grid_of
from fuzzyswarm.tables.grid import Grid
from fuzzyswarm.tables.layout import Layout, find_layout, names_a_total
from fuzzyswarm.tables.limits import TableError, check_shape, check_size
from fuzzyswarm.tables.numbers import MISSING_MARKS, Numbers, parse_numbers

LEAST_BYTES = 500_000  # a smaller file is read cell by cell in a few milliseconds
_HEAD_LINES = 40  # a title, a header and enough rows to show which columns hold numbers
_HEAD_ROWS = 1000  # as many as the roles ask for as text
_EXACT_DIGITS = 1e15  # longer whole numbers are ids, which float64 would round


def read_clean(
    source: Path | bytes, header: bool | None, separator: str | None, missing: Sequence[str]
) -> tuple[Grid, Numbers, Layout] | None:
    """Return what reading cell by cell would give, or None if the text is not plainly clean."""
    size = len(source) if isinstance(source, bytes) else source.stat().st_size
    check_size(size)
    if size < LEAST_BYTES:
        return None
    with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
        start = file.read(4096)
        if start.startswith(GZIP) or b"\0" in start or start.count(b"\r") > start.count(b"\n") + 1:
            return None
        file.seek(0)
        head = b"".join(islice(iter(partial(file.readline, 4 * HEAD_BYTES), b""), _HEAD_LINES))
    with suppress(TableError, pl.exceptions.PolarsError):
        # GEO's comments can run on past these lines.
        if format_of(head) == "text" and head[:1] not in b"!^%":
            return _read(source, head, header, separator, missing)
    return None


def _read(
    source: Path | bytes,
    head: bytes,
    header: bool | None,
    separator: str | None,
    missing: Sequence[str],
) -> tuple[Grid, Numbers, Layout] | None:
    top = grid_of(head, None, separator, "utf-8")
    seen = parse_numbers(top, None, None, missing)
    layout = find_layout(top, seen, header, is_last=False)
    rows, width, first = layout.rows, len(layout.names), int(top.lines[layout.rows[0]])
    is_unbroken = (top.lines[rows] == first + np.arange(len(rows))).all()
    # A header of numbers is told from the data by all the rows.
    is_settled = header is not None or seen.words[: rows[0], layout.numeric].any() or not rows[0]
    if not (is_unbroken and is_settled and (top.widths[rows] == width).all()):
        return None

    values = seen.values[rows, :width]
    cells = top.cells.gather((np.arange(width)[:, None] * top.height + rows).ravel())
    is_plain = cells.cast(pl.Float64, strict=False).is_not_null().to_numpy().reshape(width, -1).T
    is_number = is_plain.any(axis=0) & (is_plain == ~np.isnan(values)).all(axis=0)
    is_number &= ~seen.words[rows, :width].any(axis=0) & ~(abs(values) > _EXACT_DIGITS).any(axis=0)
    marks = Counter(cells.filter(cells.str.to_lowercase().is_in([*MISSING_MARKS, *missing])))
    names = list(map(str, range(width)))
    options: dict[str, Any] = {"separator": top.separator, "skip_lines": first - 1}
    options |= {"has_header": False, "quote_char": '"' if b'"' in head else None, "glob": False}
    frame = pl.read_csv(
        source,
        schema={name: pl.Float64 if is_number[int(name)] else pl.String for name in names},
        null_values={
            name: max(marks, key=marks.__getitem__) for name in names if is_number[int(name)]
        }
        if marks
        else None,
        **options,
    )
    check_shape(*frame.shape)
    columns = frame.get_columns()
    texts = [column for column in columns if column.dtype == pl.String]
    if not _is_regular(source, head, first, frame, texts, str(top.separator)):
        return None

    @cache
    def as_text(position: int | None) -> pl.DataFrame:
        """Read one column again, or the first rows of all."""
        part: dict[str, Any] = (
            {"n_rows": _HEAD_ROWS} if position is None else {"columns": [position]}
        )
        return pl.read_csv(source, infer_schema=False, **part, **options)

    def as_typed(position: int, n_rows: int) -> pl.Series:
        is_head = n_rows <= _HEAD_ROWS
        return (as_text(None)[:, position] if is_head else as_text(position)[:, 0]).head(n_rows)

    grid = replace(Grid.from_columns(columns), line_word="line", as_typed=as_typed)
    grid.lines = grid.lines + (first - 1)
    numbers = parse_numbers(grid, None, None, missing)
    is_same = np.array_equal(numbers.values[: len(rows)], values, equal_nan=True)
    last = next((column[-1] for column in texts if column[-1]), "")
    if not is_same or names_a_total(last) or np.isnan(numbers.values[-1]).all():
        return None
    layout.rows = np.arange(frame.height)
    return grid, numbers, layout


def _is_regular(
    source: Path | bytes,
    head: bytes,
    first: int,
    frame: pl.DataFrame,
    texts: list[pl.Series],
    separator: str,
) -> bool:
    """Whether each line is one whole row, and no text cell casts doubt on how the rest was read."""
    doubtful = r'["\n\r]|\d,\d|^\s*(#(\s|#|$)|```)' + (r"|\t" if separator == " " else "")
    if (
        texts
        and pl.select(
            pl.any_horizontal(pl.lit(text).str.contains(doubtful).any() for text in texts)
        ).item()
    ):
        return False
    if not frame[:, -1].has_nulls():
        return separator != " " or not any(column.has_nulls() for column in frame)
    # polars fills up a short row with nulls, so only the separators can tell it from a whole one.
    data = (
        np.frombuffer(source, np.uint8)
        if isinstance(source, bytes)
        else np.memmap(source, mode="r")
    )
    above = len(b"".join(head.splitlines(keepends=True)[: first - 1]))
    step = 1 << 20
    found: Any = sum(
        np.count_nonzero(data[at : at + step] == ord(separator))
        for at in range(above, len(data), step)
    )
    found -= sum(int(text.str.count_matches(separator, literal=True).sum()) for text in texts)
    is_blank = frame.select(pl.all_horizontal(pl.all().is_null()).any()).item()
    return separator != " " and not is_blank and found == frame.height * (frame.width - 1)
