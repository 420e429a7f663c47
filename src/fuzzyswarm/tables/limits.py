"""What the reader refuses, and the error that it refuses with."""

from collections.abc import Iterator
from contextlib import contextmanager

MAX_BYTES, MAX_CELLS = 4_000_000_000, 500_000_000  # reading more whole would take over 30 GB
MAX_COLUMNS = 100_000  # above any count of genes or transcripts
MAX_CLUSTERS = 1_000  # the results have a column for each
MAX_MODEL_BYTES = 1_000_000_000  # above the largest covariances that a fit allows, as JSON
# Tables of mostly zeros pack about 100 to 1; deflate itself reaches 1,000 to 1.
MAX_PACKING_RATIO = 250
FREELY_UNPACKED_BYTES = 100_000_000  # which harms no machine, whatever it was packed to


class TableError(ValueError):
    """A file that cannot be read as a table. The message is one line, meant for the user."""


class NoRowsError(TableError):
    """A file without data, which a folder may hold among others."""


class TooLargeError(TableError):
    """A file past the limits of reading it whole."""


class NamedError(TableError):
    """An error whose message already starts with its file."""


@contextmanager
def naming_file(name: str) -> Iterator[None]:
    """Start the message of a refusal with the file's name."""
    try:
        yield
    except NamedError:
        raise
    except TableError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__


def unpacked_limit(packed_size: int) -> int:
    """Return the most bytes that a compressed file of this size may unpack to."""
    return min(MAX_BYTES, max(FREELY_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_size))


def check_size(size: int, limit: int = MAX_BYTES) -> None:
    """Refuse contents of more than `limit` bytes."""
    if size > limit:
        raise TooLargeError(
            f"it holds more than {limit // 10**6:,} MB; the limit is {MAX_BYTES // 10**9} GB, "
            f"and {MAX_PACKING_RATIO} times the size of a compressed file"
        )


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table with too many columns or cells."""
    if columns > MAX_COLUMNS:
        raise TableError(f"it has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows * columns > MAX_CELLS:
        raise TooLargeError(f"it has {rows:,} x {columns:,} cells; the limit is {MAX_CELLS:,}")
