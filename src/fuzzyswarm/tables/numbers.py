"""Cells of text to numbers, however people write them."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fuzzyswarm.tables.grid import Grid, in_parallel
from fuzzyswarm.tables.limits import TableError

MISSING_MARKS = (
    *("na", "n/a", "n.a.", "<na>", "nan", "null", "none", "missing", "nd", "n.d."),
    *("?", ".", "..", "-", "--", "–", "—", "\\n"),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?"),
)
_UNIT = r"^(-?)[$€£¥]\s?|\s?[%$€£]$"
_NUMERAL = r"^[-+−(]?[$€£¥]?\s?-?[.,]?\d[\d.,eE+\-−\s'’]*[%$€£)]?$"
_GROUPING = r"\s'’"


@dataclass
class Numbers:
    """Rows x columns: each cell's value or NaN, and whether it is a word or is filled at all."""

    values: np.ndarray
    words: np.ndarray
    filled: np.ndarray


@dataclass
class Style:
    """How a file's earlier blocks wrote their numbers, so that the next is read likewise."""

    #: The decimal mark of each column that has shown one.
    marks: dict[int, str] = field(default_factory=dict)
    #: Whether decimal commas are the rule in any column.
    commas: bool = False
    #: For each column, how many numbers were read, and how many cells had a unit.
    numbers: Counter[int] = field(default_factory=Counter)
    units: Counter[int] = field(default_factory=Counter)


def parse_numbers(grid: Grid, decimal: str | None, style: Style | None = None) -> Numbers:
    """Read every cell that is a number. Without `decimal`, the cells show which mark they use."""
    if decimal not in (None, ".", ","):
        raise TableError(f"--decimal takes '.' or ',', not {decimal!r}")
    if grid.typed is not None:
        return _parse_typed(grid, grid.typed, decimal, style)
    is_block, style = style is not None, style or Style()
    plain = in_parallel(grid.cells, pl.first().cast(pl.Float64, strict=False))
    values = np.concatenate([chunk.to_numpy() for chunk in plain.get_chunks()])
    filled = grid.cells.is_not_null().to_numpy(writable=True)
    words = np.zeros(len(filled), bool)

    # Only what the plain cast refused pays for a closer look.
    unread = (grid.cells.is_not_null() & plain.is_null()).arg_true().to_numpy()
    text = grid.cells.gather(unread).str.strip_chars()
    filled[unread] = (text != "").to_numpy()
    words[unread] = filled[unread] & ~text.str.to_lowercase().is_in(MISSING_MARKS).to_numpy()
    is_numeral = text.str.contains(_NUMERAL)

    shape = (-1, grid.height)
    # With a comma in any number, a plain "1.234" elsewhere may be thousands.
    has_commas = text.filter(is_numeral).str.contains(",", literal=True).any()
    if decimal == "," or has_commas or "," in style.marks.values():
        columns = np.arange(len(values) // grid.height)
    else:
        columns = np.unique(unread[is_numeral.to_numpy()] // grid.height)
    if len(columns):
        words |= ~np.isnan(values)
        values.reshape(shape)[columns] = _parse_styled(grid, columns, decimal, style)
        words &= np.isnan(values)
    if is_block:
        table = values.reshape(shape)
        style.numbers.update(dict(enumerate(np.isfinite(table).sum(axis=1).tolist())))
        fractional = np.flatnonzero((table > np.floor(table)).any(axis=1))
        style.marks = dict.fromkeys(fractional.tolist(), ".") | style.marks
    return Numbers(*(array.reshape(shape).T for array in (values, words, filled)))


def _parse_typed(
    grid: Grid, columns: list[pl.Series], decimal: str | None, style: Style | None
) -> Numbers:
    values = np.empty((len(columns), grid.height))
    words, filled = np.zeros(values.shape, bool), np.ones(values.shape, bool)
    texts = []
    for j, column in enumerate(columns):
        if not column.dtype.is_numeric():
            texts.append(j)
            continue
        values[j] = (column if column.dtype.is_float() else column.cast(pl.Float64)).to_numpy()
        if column.has_nulls():
            filled[j] = column.is_not_null().to_numpy()
    if texts:
        cells = pl.concat([grid.column(j) for j in texts])
        read = parse_numbers(replace(grid, cells=cells, typed=None), decimal, style)
        values[texts], words[texts], filled[texts] = read.values.T, read.words.T, read.filled.T
    return Numbers(values.T, words.T, filled.T)


def _parse_styled(grid: Grid, columns: np.ndarray, decimal: str | None, style: Style) -> np.ndarray:
    """Read columns that have spaces, units, thousands marks or decimal commas."""
    text = pl.concat([grid.column(j) for j in columns]).str.strip_chars()
    shape = (len(columns), grid.height)
    if text.str.contains("[−(]|-$").any():
        text = text.str.replace_all("−", "-").str.replace(r"^\(([^-+].*)\)$", "-${1}")
        text = text.str.replace(r"^([\d.,]+)-$", "-${1}")  # as accounting programs write
    has_unit = text.str.contains("[%$€£¥]").fill_null(False).to_numpy().reshape(shape)
    if has_unit.any():
        text = text.str.replace(_UNIT, "${1}")

    if decimal is None:
        values = _choose_reading(
            grid, columns, style, *(_parse_with(text, m).reshape(shape) for m in ".,")
        )
    else:
        values = _parse_with(text, decimal).reshape(shape)
    # 5% among fractions is not 5, so a rare unit stays a word and is reported.
    style.units.update(dict(zip(columns.tolist(), has_unit.sum(axis=1).tolist(), strict=True)))
    earlier = np.array([style.numbers[j] - 2 * style.units[j] for j in columns.tolist()])
    rare = earlier + np.isfinite(values).sum(axis=1) > 0
    values[has_unit & rare[:, None]] = np.nan
    return values


def _parse_with(text: pl.Series, decimal: str) -> np.ndarray:
    other = "," if decimal == "." else "."
    thousands = f"[{other}{_GROUPING}]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:{thousands}\d{{3}})+(?:[{decimal}]\d*)?$")
    rows = grouped.arg_true()
    if len(rows):
        text = text.clone().scatter(rows, text.gather(rows).str.replace_all(thousands, ""))
    if decimal == ",":
        text = text.str.replace_many([".", ","], ["x", "."])
    return text.cast(pl.Float64, strict=False).to_numpy(writable=True)


def _choose_reading(
    grid: Grid, columns: np.ndarray, style: Style, by_point: np.ndarray, by_comma: np.ndarray
) -> np.ndarray:
    """Give each column the decimal mark that reads more of it, or else that of the others."""
    lead = np.isnan(by_point).sum(axis=1) - np.isnan(by_comma).sum(axis=1)
    settled = np.array([style.marks.get(j, "") for j in columns.tolist()])
    read = (~np.isnan(by_comma)).sum(axis=1)
    # One stray "1,5" is a typing slip, not the file's style.
    commas = style.commas or bool(((10 * lead > read) & (settled != ".")).any())
    points = ((lead < 0) & (settled == "")).any() or "." in style.marks.values()
    if commas and not style.commas and "." in style.marks.values():
        raise TableError(
            f"decimal commas appear only after {grid.place(0)}, so the points before them could "
            "be thousands; give --decimal . or --decimal ,"
        )
    style.commas = commas
    lead[settled == ","], lead[settled == "."] = 1, -1
    disputed = (lead == 0)[:, None] & ((by_point < by_comma) | (by_point > by_comma))
    if disputed.any():
        column, row = np.argwhere(disputed)[0]
        cell = grid.column(columns[column])[int(row)].strip()
        if commas == points and (commas or "," in cell):
            raise TableError(
                f"{grid.place(row)} has {cell!r}, which could be thousands or decimals; "
                "give --decimal . or --decimal ,"
            )
        lead[disputed.any(axis=1)] = 1 if commas else -1
    style.marks |= {int(columns[j]): "," if lead[j] > 0 else "." for j in np.flatnonzero(lead)}
    return np.where((lead > 0)[:, None], by_comma, by_point)
