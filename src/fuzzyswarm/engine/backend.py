"""What a back end offers: passes over rows that lie somewhere. It knows no method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from fuzzyswarm.engine.layout import (
    FIRST_STATISTIC,
    NON_FINITE,
    OBJECTIVE,
    SCORE,
    SILHOUETTE,
    SUM,
    WEIGHT,
    Array,
    Model,
    SufficientStatistics,
    lay_out,
)
from fuzzyswarm.engine.solver import adopt, advance_once, begin
from fuzzyswarm.engine.solver_state import CONVERGED, ENDED, STATE, STEPS, SolverState, Stop
from fuzzyswarm.exceptions import UnreadableRowError

#: The type and number of dimensions of each value that `evaluate` can give. None: the rows' type.
OUTPUTS = {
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

    model: Model
    state: Array
    #: The objective before each update.
    history: Array
    converged: bool

    @property
    def centers(self) -> Array:
        return self.state[:, : self.model.distance.columns]

    @property
    def parameters(self) -> dict[str, Array]:
        return self.model.unpack(self.state)

    @property
    def objective(self) -> float:
        return float(self.history[-1])


class Score(NamedTuple):
    """How well a state fits the rows."""

    objective: float
    silhouette: float
    #: A line for each of the rule's tallies. The first holds the clusters' sizes.
    statistics: Array


class Backend(ABC):
    """A table of float32 or float64 rows with optional weights. NaN marks a missing cell."""

    shape: tuple[int, int]
    dtype: Any
    weights: Any
    #: What a weight of 1 here is among the user's weights.
    weight_unit = 1.0
    #: For messages.
    column_names: Sequence[Any] | None = None

    @abstractmethod
    def total(self, model: Model, state: Array, mode: int) -> Array:
        """Return the totals of one pass in the mode SUM, or in SCORE at least its tallies."""

    @abstractmethod
    def evaluate(self, model: Model, state: Array, *names: str) -> list[Any]:
        """Return the named `OUTPUTS` of every row, as this back end's own arrays.

        Distances are the geometry's own, so squared for the Euclidean one. The nearest and second
        distances are those that the rule has adjusted.
        """

    @abstractmethod
    def take(self, positions: Array) -> Array:
        """Return the rows at these rising positions, in this process's memory."""

    @abstractmethod
    def farthest(
        self, model: Model, state: Array, threshold: float, most: int
    ) -> tuple[Array, Array]:
        """Return the rising positions and the distances of rows further than this from any centre.

        Of more than `most`, return the furthest. A row that cannot be read counts as furthest.
        """

    def mapped(self, function: Callable[[Array], Array], columns: int) -> "Backend":
        """Return the rows, with their weights, as a function of NumPy blocks turns them."""
        raise NotImplementedError

    def room_for(self, names: Sequence[str], clusters: int) -> list[Array]:
        """Return an empty NumPy array for each of the named descriptions."""
        return [
            np.empty((self.shape[0], clusters)[:dimensions], dtype or self.dtype, order="F")
            for dtype, dimensions in map(OUTPUTS.__getitem__, names)
        ]

    def host_weights(self) -> Array | None:
        return None if self.weights is None else np.asarray(self.weights)

    def sums(self, model: Model, state: Array, mode: int = SUM) -> SufficientStatistics:
        totals = self.total(model, state, mode)
        if totals[NON_FINITE]:
            self.refuse(model, state)
        return SufficientStatistics(lay_out(model, len(state)), totals)

    def score(self, model: Model, state: Array) -> Score:
        layout, totals = self.sums(model, state, SCORE)
        tallies = totals[FIRST_STATISTIC : layout.first_moment].reshape(layout.tallies, -1)
        return Score(float(totals[OBJECTIVE]), float(totals[SILHOUETTE] / totals[WEIGHT]), tallies)

    def minimize(
        self,
        model: Model,
        state: Array,
        stop: Stop,
        report: Callable[[int], None] | None = None,
        update: "Update | None" = None,
    ) -> Fit:
        """Update the state until `stop` says so, telling `report` the steps made now and then."""
        layout = lay_out(model, len(state))
        solver = begin(layout, state, stop, model.descends, self.dtype)
        while not solver.status[ENDED]:
            if update:
                adopt(model, *update(self, model, solver.states[STATE]), solver)
            else:
                self.advance(model, solver)
            if report:
                report(int(solver.status[STEPS]))
        history = solver.log[: int(solver.status[STEPS]), 0].copy()
        converged = solver.status[ENDED] == CONVERGED
        return Fit(model, solver.states[STATE].copy(), history, bool(converged))

    def advance(self, model: Model, solver: SolverState) -> None:
        """Take a course on by one pass or more."""
        sums = self.sums(model, solver.states[STATE])
        advance_once(model.distance, model.rule, sums, solver)

    def refuse(self, model: Model, state: Array) -> NoReturn:
        """Raise an error that names a row whose distances are not finite, and the cause."""
        positions, _ = self.farthest(model, state[:1], float(np.finfo(self.dtype).max), 1)
        if not len(positions):
            raise ValueError(f"X's values are too large: their squares overflow {self.dtype}.")
        column, fault = self._fault(model, self.take(positions)[0])
        name = None if column is None else self.name_column(column)
        raise UnreadableRowError(int(positions[0]), column, name, fault)

    def name_column(self, column: int) -> str:
        return f"column {column if self.column_names is None else self.column_names[column]!r}"

    def _fault(self, model: Model, row: Array) -> tuple[int | None, str]:
        if np.isnan(row).all():
            return None, "there is no value, as every cell is missing (NaN)"
        column = int(np.nanargmax(np.abs(row)))
        if np.isinf(row[column]):
            return column, "the value is infinite (inf)"
        too_large = column, f"{row[column]:g} is too large to be squared in {self.dtype}"
        return getattr(model.distance, "find_fault", lambda _: None)(row) or too_large


#: An update that compiled code does not make. It returns its pass's sums, and the next state.
Update = Callable[[Backend, Model, Array], tuple[SufficientStatistics, Array]]
