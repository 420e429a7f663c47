"""From a file to a matrix, and from results to files."""

from fuzzyswarm.tables.limits import TableError
from fuzzyswarm.tables.table import Table, read_table

__all__ = ["Table", "TableError", "read_table"]
