"""A file of any supported format to a grid. The contents tell the format, not the name."""

import gzip
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import chardet
import numpy as np
import polars as pl

from fuzzyswarm.tables.delimited import parse_lines, split_lines
from fuzzyswarm.tables.grid import Grid
from fuzzyswarm.tables.limits import TableError, check_shape, check_size, unpacked_limit

STANDARD_INPUT = "-"
GZIP = b"\x1f\x8b"
_GEO_OR_ARFF = r'^"?!(dataset|series_matrix)_table_begin|^\^[A-Z]+ = |(?i:^\s*@(data\s*$|relation))'
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ARFF_ATTRIBUTE = r"""(?i)^\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)"""
_SHEET_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')


def load_grid(source: str, sheet: str | None, separator: str | None, encoding: str | None) -> Grid:
    """Return the cells of a file, or of standard input for "-"."""
    data = _load_bytes(source)
    kind = format_of(data)
    if kind == "workbook":
        return _read_workbook(data, sheet)
    if sheet is not None:
        raise TableError("--sheet is for workbooks, and this is not one")
    if kind != "text":
        return _read_parquet(data) if kind == "Parquet" else _read_npy(data)
    encoding, notes = find_encoding(data, encoding)
    with decoding(encoding):
        lines = split_lines(data.decode(encoding).removeprefix("\ufeff"))
    del data
    grid = _read_text(lines, separator)
    grid.notes += notes
    return grid


def format_of(data: bytes) -> str:
    """Return the format that a file's first bytes show."""
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return "workbook"
    if data.startswith(b"PAR1") and b"\0" in data:
        return "Parquet"
    return "NumPy" if data.startswith(b"\x93NUMPY") else "text"


def is_geo_or_arff(lines: pl.Series) -> bool:
    return bool(lines.str.contains(_GEO_OR_ARFF).any())


def find_encoding(data: bytes, given: str | None) -> tuple[str, list[str]]:
    """Return the encoding, and a note if it is a guess."""
    if given:
        return given, []
    # UTF-7 and HZ are plain ASCII with marks, such as "+A-", that ids contain by chance.
    encoding = chardet.detect(
        data, max_bytes=len(data) + 1, prefer_superset=True, exclude_encodings=["utf-7", "hz"]
    ).get("encoding")
    if encoding is None:
        raise TableError(
            "it is not text, a workbook, Parquet or npy; if it is text, give --encoding"
        )
    is_sure = data.isascii() or encoding.lower().startswith("utf")
    note = f"Read the text as {encoding}; if names look wrong, give --encoding."
    return encoding, [] if is_sure else [note]


@contextmanager
def decoding(encoding: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise TableError(f"it is not {encoding} text; give its --encoding") from error


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn a failure to read or unpack a file into a refusal."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError("the gzip file is damaged or cut short") from error
    except OSError as error:
        raise TableError(error.strerror) from error


def _load_bytes(source: str) -> bytes:
    with refusing_damage():
        if source == STANDARD_INPUT:
            data = _read_stream(sys.stdin.buffer)
        else:
            check_size(Path(source).stat().st_size)
            with Path(source).open("rb") as file:
                data = file.read() if Path(source).is_file() else _read_stream(file)
        if data.startswith(GZIP):
            # Seeking unpacks without keeping, so an oversized file is refused in little memory.
            limit = unpacked_limit(len(data))
            check_size(gzip.GzipFile(fileobj=io.BytesIO(data)).seek(limit + 1), limit)
            data = gzip.decompress(data)
    return data


def _read_stream(stream: BinaryIO) -> bytes:
    data = io.BytesIO()
    while block := stream.read(2**24):
        data.write(block)
        check_size(data.tell())
    return data.getvalue()


def _read_text(lines: pl.Series, separator: str | None) -> Grid:
    def find(pattern: str) -> int | None:
        return lines.str.contains(pattern).arg_true().first()  # type: ignore[return-value]

    if not is_geo_or_arff(lines):
        return parse_lines(lines, separator)
    if (begin := find(r'^"?!(dataset|series_matrix)_table_begin')) is not None:
        return _read_geo(lines, begin, find(r'^"?!(dataset|series_matrix)_table_end'), separator)
    if find(r"^\^(SERIES|PLATFORM|SAMPLE) = ") is not None:
        raise TableError("this GEO family file has no single table; use the series matrix file")
    if (begin := find(r"(?i)^\s*@data\s*$")) is not None:
        return _read_arff(lines, begin)
    return parse_lines(lines, separator)


def _read_geo(lines: pl.Series, begin: int, end: int | None, separator: str | None) -> Grid:
    if end is None:
        raise TableError("the GEO table has no end mark, so the download was cut short")
    grid = parse_lines(lines[begin + 1 : end], separator, first_line=begin + 2)
    # A "full" SOFT file adds annotations after the samples, and some of those are numbers.
    samples = [j for j, name in enumerate(grid.row(0)) if re.fullmatch(r"GSM\d+", name)]
    if samples:
        grid.cells = grid.cells.head((samples[-1] + 1) * grid.height)
        grid.widths = np.minimum(grid.widths, samples[-1] + 1)
    return grid


def _read_arff(lines: pl.Series, begin: int) -> Grid:
    names = lines[:begin].str.extract(_ARFF_ATTRIBUTE).drop_nulls().str.strip_chars("'\"")
    rows = lines[begin + 1 :].str.replace(r"^\s*%.*", "")
    if rows.str.starts_with("{").any():
        raise TableError("sparse ARFF is not supported; save it with every value written out")
    if not rows.str.contains(r"\S").any():
        raise TableError("it has a header but no rows")
    rows = rows.str.replace_all(r"'((?:[^'\\]|\\.)*)'", '"${1}"').str.replace_all(r"\\'", "'")
    grid = parse_lines(rows, None, first_line=begin + 2)
    grid.names = names.to_list()
    declarations = lines[:begin].filter(lines[:begin].str.contains(_ARFF_ATTRIBUTE))
    grid.label_may_be_last = bool(declarations.tail(1).str.contains("{", literal=True).any())
    return grid


def _read_workbook(data: bytes, sheet: str | None) -> Grid:
    import fastexcel

    try:
        if data.startswith(_ZIP):
            _check_workbook_size(data)
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise TableError(f"it has no sheet {sheet!r}, only {_quoted(book.sheet_names)}")
        candidates = book.sheet_names if sheet is None else [sheet]
        sheets = [
            book.load_sheet(n, header_row=None, skip_rows=0, dtypes="string") for n in candidates
        ]
        sheets = [s for s in sheets if s.height and (sheet or s.visible == "visible")]
        if not sheets:
            raise TableError("it is empty")
        # A sheet of notes is no rival to a sheet of numbers.
        sheets = [s for s in sheets if _holds_numbers(s.to_polars())] or sheets
        if len(sheets) > 1:
            names = _quoted([s.name for s in sheets])
            raise TableError(f"it has several sheets ({names}); choose one with --sheet")
        grid = Grid.from_frame(sheets[0].to_polars())
        exact = book.load_sheet(sheets[0].name, header_row=None, skip_rows=0, dtypes="float")
        numbers = pl.concat(exact.to_polars().get_columns())
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise TableError("it is not a workbook, or is damaged or locked by a password") from error
    # As text, a number comes rounded to nine places; as a number, the text "007" comes as 7.
    rounded = (grid.cells.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    grid.cells = numbers.cast(pl.String).zip_with(rounded, grid.cells)
    if len(candidates) > 1:
        grid.notes.append(f"Read the sheet {sheets[0].name!r}; --sheet chooses another.")
    return grid


def _holds_numbers(frame: pl.DataFrame) -> bool:
    return any(column.str.contains(r"^[-+]?[\d.,]+$").sum() > 2 for column in frame)


def _check_workbook_size(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_size(sum(part.file_size for part in archive.infolist()), unpacked_limit(len(data)))
        for name in archive.namelist():
            with archive.open(name) as part:
                if extent := _SHEET_EXTENT.search(part.read(4096)):
                    letters = enumerate(reversed(extent[1]))
                    check_shape(int(extent[2]), sum((c - 64) * 26**i for i, c in letters))


@contextmanager
def refusing_bad_parquet() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise TableError("the Parquet file is damaged or cut short") from error


def parquet_shape(file: BinaryIO) -> tuple[int, int]:
    with refusing_bad_parquet():
        scan = pl.scan_parquet(file)
        return scan.select(pl.len()).collect().item(), len(scan.collect_schema())


def _read_parquet(data: bytes) -> Grid:
    check_shape(*parquet_shape(io.BytesIO(data)))
    with refusing_bad_parquet():
        return typed_grid(pl.scan_parquet(io.BytesIO(data)).collect())


def typed_grid(frame: pl.DataFrame) -> Grid:
    """Return the grid of a frame whose columns have types."""
    plain = [
        c for c in frame if not c.dtype.is_nested() and c.dtype not in (pl.Binary, pl.Duration)
    ]
    names, lines = [column.name for column in plain], np.arange(1, frame.height + 1)
    widths, cells = np.full(frame.height, len(plain)), pl.Series(dtype=pl.String)
    grid = Grid(cells, lines, widths, names, line_word="row", typed=plain)
    if others := sorted(set(frame.columns) - set(names)):
        grid.notes.append(f"Left out {_quoted(others)}: neither numbers nor text.")
    return grid


def _read_npy(data: bytes) -> Grid:
    try:
        array = np.load(io.BytesIO(data), allow_pickle=False)
    except (ValueError, EOFError, MemoryError, TokenError) as error:
        raise TableError("the NumPy file is damaged or holds Python objects") from error
    if array.ndim not in (1, 2) or array.dtype.kind not in "biuf" or not array.size:
        raise TableError(f"it holds {array.dtype} in shape {array.shape}, not rows of numbers")
    height, width = len(array), array.size // len(array)
    check_shape(height, width)
    kind = {"f": np.float64, "u": np.uint64}.get(array.dtype.kind, np.int64)
    values = array.reshape(height, width).astype(kind, order="F")
    names = [f"column {j + 1}" for j in range(width)]
    return typed_grid(pl.from_numpy(values, names, orient="row"))


def _quoted(names: list[str]) -> str:
    return ", ".join(map(repr, names))
