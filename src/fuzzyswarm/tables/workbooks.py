"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib

import numpy as np
import polars as pl

from fuzzyswarm.tables.grid import Grid
from fuzzyswarm.tables.limits import TableError, check_shape, check_size, unpacked_limit

_SHEET_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><(?:v|is|f)\b')
_ERROR_VALUE = re.compile(rb"<v>#[A-Z_]+!?</v>")


def read_workbook(data: bytes, sheet: str | None) -> Grid:
    import fastexcel

    try:
        if data.startswith(b"PK"):
            _check_extent(data)
        try:
            return _read_sheet(data, sheet)
        except fastexcel.CalamineError:
            return _read_sheet(_with_known_errors(data), sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise TableError(
            "it is a zip file but no workbook, or is damaged or locked by a password"
        ) from error


def _read_sheet(data: bytes, sheet: str | None) -> Grid:
    import fastexcel

    book = fastexcel.read_excel(data)
    if sheet is not None and sheet not in book.sheet_names:
        raise TableError(f"it has no sheet {sheet!r}, only {_quoted(book.sheet_names)}")
    candidates = book.sheet_names if sheet is None else [sheet]
    sheets = [book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in candidates]
    sheets = [s for s in sheets if s.height and (sheet or s.visible == "visible")]
    if not sheets:
        raise TableError("it is empty")
    # A sheet of notes is no rival to a sheet of numbers.
    sheets = [s for s in sheets if _holds_numbers(s.to_polars())] or sheets
    if len(sheets) > 1:
        names = _quoted([s.name for s in sheets])
        raise TableError(f"it has several sheets ({names}); choose one with --sheet")
    grid = Grid.from_frame(sheets[0].to_polars())
    # As text, a number comes rounded to nine places; as a number, the text "007" comes as 7.
    # Only a cell that is stored as a number has a truth value.
    numbers, truths = (
        pl.concat(
            book.load_sheet(sheets[0].name, header_row=None, skip_rows=0, dtypes=kind)
            .to_polars()
            .get_columns()
        )
        for kind in ("float", "boolean")
    )
    written = grid.cells.cast(pl.Float64, strict=False)
    is_number = truths.is_not_null() & written.is_not_null()
    grid.exact = np.where(is_number.to_numpy(), numbers.to_numpy(), np.nan)
    rounded = (is_number & (written != numbers)).fill_null(False)
    grid.cells = numbers.cast(pl.String).zip_with(rounded, grid.cells)
    if len(candidates) > 1:
        grid.notes.append(f"Read the sheet {sheets[0].name!r}; --sheet chooses another.")
    return grid


def _holds_numbers(frame: pl.DataFrame) -> bool:
    return any(column.str.contains(r"^[-+]?[\d.,]+$").sum() > 2 for column in frame)


def _check_extent(data: bytes) -> None:
    """Refuse a sheet whose filled cells span too many, since all between them are laid out."""

    def check(cells: list[tuple[bytes, bytes]]) -> None:
        letters = max((column for column, _ in cells), key=lambda name: (len(name), name))
        width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
        check_shape(max(int(row) for _, row in cells), width)

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), unpacked_limit(len(data)))
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = _SHEET_EXTENT.findall(part.read(4096))
            try:
                check(extent or [(b"A", b"1")])
            except TableError:  # The declared extent also counts cells that are only formatted.
                check(_FILLED_CELL.findall(archive.read(name)) or extent)


def _with_known_errors(data: bytes) -> bytes:
    """Rewrite Excel's newer errors, such as #SPILL!, which the reader takes for damage."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            target.writestr(name, _ERROR_VALUE.sub(b"<v>#N/A</v>", source.read(name)))
    return copy.getvalue()


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))
