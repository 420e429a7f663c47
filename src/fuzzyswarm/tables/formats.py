"""A file of any supported format to a grid. The contents tell the format, not the name."""

import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fuzzyswarm.tables.annotated import annotated_format, read_text
from fuzzyswarm.tables.arrays import read_arrays
from fuzzyswarm.tables.delimited import split_lines
from fuzzyswarm.tables.encodings import decoding, find_encoding
from fuzzyswarm.tables.grid import Grid
from fuzzyswarm.tables.limits import TableError, check_size, unpacked_limit
from fuzzyswarm.tables.parquet import read_parquet
from fuzzyswarm.tables.workbooks import read_workbook

STANDARD_INPUT = "-"
GZIP = b"\x1f\x8b"
HEAD_BYTES = 1_000_000  # more than the comments above any table
_READ = {
    rb"PK\x03\x04.{26}[^\0]{1,200}?\.npy": "npz",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "workbook",
    rb"PAR1.*\0": "Parquet",
    rb"\x93NUMPY": "npy",
    rb"MATLAB 5\.0 MAT": "MATLAB",
}
_AS_CSV = "save the table as CSV or Parquet"
_NOT_READ = {
    rb"MATLAB 7\.3": ("a MATLAB 7.3 file", "save it with save(..., '-v7')"),
    rb"\x89HDF": ("an HDF5 file, such as .h5 or .h5ad", _AS_CSV),
    rb"FCS\d\.\d": ("an FCS file", "export the events as CSV"),
    rb"RD[ABX]\d\n|[XB]\n\0|A\n[23]\n\d{6}\n": ("an RDS or RData file", "use R's write.csv"),
    rb"(?i:%%MatrixMarket)": ("a Matrix Market file", "give its path to the cluster command"),
    rb"ARROW1|FEA1": ("an Arrow or Feather file", _AS_CSV),
    rb"SQLite format 3": ("a SQLite database", _AS_CSV),
    rb"\$FL[23]@": ("an SPSS file", _AS_CSV),
    rb"<stata_dta>": ("a Stata file", _AS_CSV),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", _AS_CSV),
    rb"CDF[\x01\x02\x05]": ("a NetCDF file", _AS_CSV),
    rb"\x80[\x02-\x05]": ("a Python pickle", _AS_CSV),
    rb'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:': ("JSON", _AS_CSV),
    rb"%PDF-": ("a PDF file", _AS_CSV),
    rb"\x89PNG|\xff\xd8\xff|II[*+]\0|MM\0[*+]|GIF8[79]a": ("an image", "use fuzzyswarm segment"),
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": (
        "packed with bzip2, xz, Zstandard, 7-Zip or RAR",
        "unpack it, or for an RDS file use R's write.csv",
    ),
}


def format_of(data: bytes) -> str:
    """Return the format that a file's first bytes show, or refuse one that is not read."""
    head = data[:HEAD_BYTES]
    for signature, (name, advice) in _NOT_READ.items():
        if re.match(signature, head):
            raise TableError(f"it is {name}, which is not read as a table; {advice}")
    known = (name for mark, name in _READ.items() if re.match(mark, head, re.DOTALL))
    return next(known, None) or annotated_format(split_lines(head.decode("latin-1"))) or "text"


def grid_of(data: bytes, sheet: str | None, separator: str | None, encoding: str | None) -> Grid:
    """Return the cells of a file's contents."""
    kind = format_of(data)
    if kind == "workbook":
        return read_workbook(data, sheet)
    if kind in ("npz", "MATLAB") or (kind == "npy" and sheet is None):
        return read_arrays(data, kind, sheet)
    if sheet is not None:
        raise TableError(
            "--sheet is for workbooks and files of several arrays, and this is neither"
        )
    if kind == "Parquet":
        return read_parquet(data)
    encoding, notes = find_encoding(data, encoding)
    with decoding(encoding):
        lines = split_lines(data.decode(encoding).removeprefix("\ufeff"))
    del data
    grid = read_text(lines, separator)
    grid.notes += notes
    return grid


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn a failure to read or unpack a file into a refusal."""
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError("the gzip file is damaged or cut short") from error
    except OSError as error:
        raise TableError(error.strerror) from error


def load_bytes(source: str) -> bytes:
    """Return the unpacked contents of a file, or of standard input for "-"."""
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
