"""What a back end offers: passes over rows that lie somewhere. It knows no method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fuzzyswarm.engine import steering
from fuzzyswarm.engine.course import CONVERGED, ENDED, STATE, STEPS, Course, Stop
from fuzzyswarm.engine.layout import (
    FIRST_TALLY,
    OBJECTIVE,
    SCORE,
    SILHOUETTE,
    SUM,
    UNREADABLE,
    WEIGHT,
    Array,
    Maths,
    Sums,
    lay_out,
)
from fuzzyswarm.exceptions import UnreadableRowError

#: The type and number of dimensions of each value that `describe` can give. None: the rows' type.
DESCRIPTIONS = {
    "labels": (np.int32, 1),
    "nearest": (None, 1),
    "second": (None, 1),
    "silhouettes": (None, 1),
    "distances": (None, 2),
    "memberships": (None, 2),
    "grades": (None, 2),
}


class Fit(NamedTuple):
    """Where a run of updates ended."""

    maths: Maths
    state: Array
    #: The objective before each update.
    history: Array
    converged: bool

    @property
    def centers(self) -> Array:
        return self.state[:, : self.maths.geometry.columns]

    @property
    def objective(self) -> float:
        return float(self.history[-1])


class Score(NamedTuple):
    """How well a state fits the rows."""

    objective: float
    silhouette: float
    #: A line for each of the rule's tallies. The first holds the clusters' sizes.
    tallies: Array


class Rows(ABC):
    """A table of float32 or float64 rows with optional weights. NaN marks a missing cell."""

    shape: tuple[int, int]
    dtype: Any
    weights: Any
    #: What a weight of 1 here is among the user's weights.
    weight_unit = 1.0
    #: For messages.
    column_names: Sequence[Any] | None = None

    @abstractmethod
    def total(self, maths: Maths, state: Array, mode: int) -> Array:
        """Return the totals of one pass in the mode SUM, or in SCORE at least its tallies."""

    @abstractmethod
    def describe(self, maths: Maths, state: Array, *names: str) -> list[Any]:
        """Return the named `DESCRIPTIONS` of every row, as this back end's own arrays.

        Distances are the geometry's own, so squared for the Euclidean one. The nearest and second
        distances are those that the rule has adjusted.
        """

    @abstractmethod
    def take(self, positions: Array) -> Array:
        """Return the rows at these rising positions, in this process's memory."""

    @abstractmethod
    def beyond(self, maths: Maths, state: Array, distance: float, most: int) -> tuple[Array, Array]:
        """Return the rising positions and the distances of rows further than this from any centre.

        Of more than `most`, return the furthest. A row that cannot be read counts as furthest.
        """

    def mapped(self, function: Callable[[Array], Array], columns: int) -> "Rows":
        """Return the rows, with their weights, as a function of NumPy blocks turns them."""
        raise NotImplementedError

    def room_for(self, names: Sequence[str], clusters: int) -> list[Array]:
        """Return an empty NumPy array for each of the named descriptions."""
        return [
            np.empty((self.shape[0], clusters)[:dimensions], dtype or self.dtype, order="F")
            for dtype, dimensions in map(DESCRIPTIONS.__getitem__, names)
        ]

    def host_weights(self) -> Array | None:
        return None if self.weights is None else np.asarray(self.weights)

    def sums(self, maths: Maths, state: Array, mode: int = SUM) -> Sums:
        totals = self.total(maths, state, mode)
        if totals[UNREADABLE]:
            self.refuse(maths, state)
        return Sums(lay_out(maths, len(state)), totals)

    def score(self, maths: Maths, state: Array) -> Score:
        layout, totals = self.sums(maths, state, SCORE)
        tallies = totals[FIRST_TALLY : layout.first_moment].reshape(layout.tallies, -1)
        return Score(float(totals[OBJECTIVE]), float(totals[SILHOUETTE] / totals[WEIGHT]), tallies)

    def converge(
        self,
        maths: Maths,
        state: Array,
        stop: Stop,
        report: Callable[[int], None] | None = None,
        update: "Update | None" = None,
    ) -> Fit:
        """Update the state until `stop` says so, telling `report` the steps made now and then."""
        layout = lay_out(maths, len(state))
        course = steering.begin(layout, state, stop, maths.descends, self.dtype)
        while not course.status[ENDED]:
            if update:
                steering.adopt(maths, *update(self, maths, course.states[STATE]), course)
            else:
                self.advance(maths, course)
            if report:
                report(int(course.status[STEPS]))
        history = course.log[: int(course.status[STEPS]), 0].copy()
        converged = course.status[ENDED] == CONVERGED
        return Fit(maths, course.states[STATE].copy(), history, bool(converged))

    def advance(self, maths: Maths, course: Course) -> None:
        """Take a course on by one pass or more."""
        sums = self.sums(maths, course.states[STATE])
        steering.advance_once(maths.geometry, maths.rule, sums, course)

    def refuse(self, maths: Maths, state: Array) -> NoReturn:
        """Raise an error that names a row whose distances are not finite, and the cause."""
        positions, _ = self.beyond(maths, state[:1], float(np.finfo(self.dtype).max), 1)
        if not len(positions):
            raise ValueError(f"X's values are too large: their squares overflow {self.dtype}.")
        column, fault = self._fault(maths, self.take(positions)[0])
        name = None if column is None else self.name_column(column)
        raise UnreadableRowError(int(positions[0]), column, name, fault)

    def name_column(self, column: int) -> str:
        return f"column {column if self.column_names is None else self.column_names[column]!r}"

    def _fault(self, maths: Maths, row: Array) -> tuple[int | None, str]:
        if np.isnan(row).all():
            return None, "there is no value, as every cell is missing (NaN)"
        column = int(np.nanargmax(np.abs(row)))
        if np.isinf(row[column]):
            return column, "the value is infinite (inf)"
        too_large = column, f"{row[column]:g} is too large to be squared in {self.dtype}"
        return getattr(maths.geometry, "find_fault", lambda _: None)(row) or too_large


#: An update that compiled code does not make. It returns its pass's sums, and the next state.
Update = Callable[[Rows, Maths, Array], tuple[Sums, Array]]
