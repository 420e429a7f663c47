"""The warnings and errors that a fit can give."""

from sklearn.exceptions import ConvergenceWarning


class UnreadableRowError(ValueError):
    """A row has no finite distance to a centre. `column` is None if no one cell is at fault."""

    def __init__(self, row: int, column: int | None, column_name: str | None, fault: str) -> None:
        super().__init__(row, column, column_name, fault)
        self.row, self.column, self.column_name, self.fault = row, column, column_name, fault

    def __str__(self) -> str:
        cell = f", {self.column_name}" if self.column_name else ""
        return f"Row {self.row} of X (counting from 0){cell}: {self.fault}."


class TooFewRowsError(ValueError):
    """There are fewer distinct rows than clusters."""


class FitWarning(UserWarning):
    """A fit ended, but its result needs a second look."""


class CollapseWarning(FitWarning):
    """Centres coincide, so the memberships say little."""


class NoStructureWarning(FitWarning):
    """The rows look like one cloud, so the clusters are slices of it."""


class NotConvergedWarning(FitWarning, ConvergenceWarning):
    """The centres were still moving after `max_iter` updates."""
