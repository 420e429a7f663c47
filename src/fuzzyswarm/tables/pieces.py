"""A file, or a folder of files, as grids that each fit in memory."""

import gzip
import io
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fuzzyswarm.tables import formats
from fuzzyswarm.tables.delimited import ends_in_quote, parse_lines, split_lines
from fuzzyswarm.tables.encodings import decoding, find_encoding
from fuzzyswarm.tables.folder import ResultFolder
from fuzzyswarm.tables.formats import HEAD_BYTES
from fuzzyswarm.tables.grid import Grid
from fuzzyswarm.tables.limits import TableError, check_shape
from fuzzyswarm.tables.parquet import arrow_grid, open_parquet

BLOCK_BYTES, BLOCK_CELLS = 6_000_000, 1_000_000  # parsing such a block takes about 100 MB
_WIDE = 5000  # columns, from which a block's few rows cost more in overhead than in cells
# The in-memory reader's peak for each byte of text, cell of text, and cell of a Parquet file.
_PEAK_PER_BYTE, PEAK_PER_CELL, _PEAK_PER_TYPED_CELL = 4, 60, 30
_TABLE_NAME = re.compile(r"(?i)([^.]*|.*\.(csv|tsv|tab|txt|dat|data|part|parquet|parq|pq))(\.gz)?")
_NOT_A_TABLE = re.compile(r"(?i)(readme|licen[cs]e)\b.*")

#: A grid, whether it is its file's last, and the share of the file that is read by its end.
Piece = tuple[Grid, bool, float]


def files_in(folder: Path) -> tuple[list[Path], list[Path]]:
    """Return the tables in a folder and below it, in natural order, and the other files."""

    def natural(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", str(path))
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    tables, others = [], []
    for path in sorted(folder.iterdir(), key=natural):
        if path.name.startswith((".", "_")) or ResultFolder(path).earlier_files():
            continue
        if path.is_dir():
            inner = files_in(path)
            tables += inner[0]
            others += inner[1]
        elif _TABLE_NAME.fullmatch(path.name) and not _NOT_A_TABLE.fullmatch(path.name):
            tables.append(path)
        else:
            others.append(path)
    return tables, others


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        is_packed = file.read(2) == formats.GZIP
    return gzip.open(path) if is_packed else path.open("rb")


def _cells_per_byte(text: bytes) -> float:
    return (1 + sum(map(text.count, b",;\t| \n"))) / (1 + len(text))


def needs_more_than(memory: int, path: Path, if_wide: int) -> bool:
    """Whether a file can be read in pieces, and would take more memory than this if read whole.

    Pieces of a very wide table are slow, so it may take up to `if_wide`.
    """
    with formats.refusing_damage(), _open(path) as file:
        head = file.read(HEAD_BYTES)
        kind, is_packed = formats.format_of(head), isinstance(file, gzip.GzipFile)
        if kind == "Parquet" and not is_packed:
            file.seek(0)
            with open_parquet(file) as reader:
                height, width = reader.metadata.num_rows, len(reader.schema_arrow)
            needed = height * width * _PEAK_PER_TYPED_CELL + 2 * path.stat().st_size
            return bool(needed > (if_wide if width > _WIDE else memory))
        if kind not in ("text", "Parquet") or not head:
            return False
        width = _cells_per_byte(head) * len(head) / (1 + head.count(b"\n"))
        memory = if_wide if width > _WIDE else memory
        most = int(memory / (_PEAK_PER_BYTE + PEAK_PER_CELL * _cells_per_byte(head)))
        return bool((file.seek(most + 1) if is_packed else path.stat().st_size) > most)


def pieces_of(
    path: Path, scratch: Path, separator: str | None, encoding: str | None
) -> Iterator[Piece]:
    """Yield the pieces of delimited text or of a Parquet file, gzipped or not."""
    with formats.refusing_damage(), _open(path) as file:
        kind = formats.format_of(file.read(HEAD_BYTES))
        file.seek(0)
        if kind == "text":
            yield from _text_pieces(file, path.stat().st_size, separator, encoding)
        elif kind != "Parquet":
            raise TableError(f"only delimited text and Parquet can be streamed, not {kind} files")
        elif isinstance(file, gzip.GzipFile):
            with (scratch / "unpacked").open("w+b") as unpacked:  # Parquet is read from its end.
                shutil.copyfileobj(file, unpacked)
                yield from _parquet_pieces(unpacked)
        else:
            yield from _parquet_pieces(file)


def _parquet_pieces(file: Any) -> Iterator[Piece]:
    import pyarrow

    with open_parquet(file) as reader:
        height, width, done = reader.metadata.num_rows, len(reader.schema_arrow), 0
        check_shape(1, width)
        for batch in reader.iter_batches(BLOCK_CELLS // max(width, 4) + 1, use_threads=False):
            grid = arrow_grid(pyarrow.Table.from_batches([batch]))
            grid.lines += done
            done += batch.num_rows
            yield grid, done == height, done / height


def _text_pieces(
    file: Any, size: int, separator: str | None, encoding: str | None
) -> Iterator[Piece]:
    sample = file.read(HEAD_BYTES)
    step = min(BLOCK_BYTES, int(BLOCK_CELLS / _cells_per_byte(sample)))
    file.seek(0)
    # Plain ASCII says nothing about the encoding of a name further down.
    while encoding is None and (chunk := file.read(BLOCK_BYTES) + file.readline(HEAD_BYTES)):
        sample = chunk
        if not sample.isascii() or b"\0" in sample:
            break
    file.seek(0)
    encoding, notes = find_encoding(sample, encoding)
    with decoding(encoding):
        reader = io.TextIOWrapper(file, encoding)
        text, first_line = _whole_rows(reader, step).removeprefix("\ufeff"), 1
        while text.strip():
            following = _whole_rows(reader, step)
            if len(following) < step:  # Totals and footnotes must be in the last piece.
                text, following = text + following, ""
            lines = split_lines(text)
            grid = parse_lines(lines, separator, first_line, starts_file=first_line == 1)
            grid.notes += notes
            yield grid, not following.strip(), os.lseek(file.fileno(), 0, os.SEEK_CUR) / size
            text, first_line, separator = following, first_line + len(lines) - 1, grid.separator


def _whole_rows(reader: io.TextIOWrapper, step: int) -> str:
    """Read a block, and on to the end of its last row. It is blank only at the file's end."""
    parts = [reader.read(step) + reader.readline()]
    while parts[-1].isspace():
        parts.append(reader.read(step) + reader.readline())
    is_open, room = ends_in_quote(parts[-1]), HEAD_BYTES
    while is_open and room > 0 and (line := reader.readline()):
        parts.append(line)
        is_open, room = line.count('"') % 2 == 0, room - len(line)
    return "".join(parts)
