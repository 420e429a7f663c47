"""From one pass's sums to the next pass's state: the update, its acceleration, and when to stop.

Acceleration is L-BFGS. The objective's gradient at a centre is its mass times its plain step, so
it comes free with the pass, and the plain step is the first guess at the inverse Hessian. A leap
that raises the objective is dropped for the plain step.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types

from fuzzyswarm.engine.compiling import call_back, callback, hook, kernel, routine
from fuzzyswarm.engine.geometries import settle
from fuzzyswarm.engine.layout import OBJECTIVE, Array, Layout, Maths, Sums, mass_of, origin_of
from fuzzyswarm.engine.rules.base import blend, retune

_PAIRS = 6
_BAND_STEPS = 50

# A course's slots, each the size of a state. Its remembered steps and gradient changes follow.
STATE, PROPOSAL, _MASS, _FALLBACK, _LAST_STATE, _LAST_GRADIENT, _GRADIENT, _FIRST_PAIR = range(8)

# A course's status. Two numbers for each remembered pair follow.
STEPS, ENDED, _LEAPT, _PAIRS_SEEN, _REACH, _CURVATURES = range(6)
_PROJECTIONS = _CURVATURES + _PAIRS

# Why a course ended.
CONVERGED, EXHAUSTED = 1, 2


class Stop(NamedTuple):
    """When a fit ends, and how it may hurry."""

    max_steps: int
    #: End once no centre moves further than this. If negative, never.
    movement: float
    #: End once the objective falls by less than this fraction in a step.
    stall: float = 0.0
    accelerate: bool = True
    #: The centres stand still only while no trait changes by more than this fraction.
    drift: float = 1e-3


ONE_UPDATE = Stop(1, -1.0, accelerate=False)


class Course(NamedTuple):
    """One fit's progress."""

    stop: Stop
    descends: bool
    #: The relative rounding error of a pass.
    noise: float
    states: Array
    #: The same memory as `states`, a line to each slot.
    slots: Array
    status: Array
    #: For each step, the objective and a fingerprint of the state that it started from.
    log: Array
    #: Room for the origin, and for one centre's lifted means.
    spare: Array
    #: The entry to `_steer`.
    steerer: int


def begin(layout: Layout, state: Array, stop: Stop, descends: bool, dtype: Any) -> Course:
    if state.shape[1] < layout.columns + layout.traits or not len(state):
        # Compiled code checks no bounds.
        raise ValueError(f"Centres of the shape {state.shape} do not fit this model.")
    states = np.zeros((_FIRST_PAIR + 2 * _PAIRS * (stop.accelerate and descends), *state.shape))
    states[STATE] = state
    return Course(
        # The compiled entry takes just these types.
        Stop(int(stop[0]), float(stop[1]), float(stop[2]), bool(stop[3]), float(stop[4])),
        bool(descends),
        1e-13 if dtype == np.float64 else 5e-7,
        states,
        states.reshape(len(states), -1),
        np.zeros(_PROJECTIONS + _PAIRS),
        np.empty((stop.max_steps, 2)),
        np.empty((2, layout.width)),
        _steerer().address,
    )


@routine
def _move_to(slots: Array, slot: Any) -> None:
    for i in range(slots.shape[1]):
        slots[STATE, i] = slots[slot, i]


@routine
def _dot(slots: Array, first: int, second: Any) -> float:
    total = 0.0
    for i in range(slots.shape[1]):
        total += slots[first, i] * slots[second, i]
    return total


@routine
def propose(geometry: Any, rule: Any, sums: Sums, course: Course) -> None:
    """Write the textbook update of the state to the proposal, and each coordinate's mass."""
    layout, state, proposal = sums.layout, course.states[STATE], course.states[PROPOSAL]
    origin, means = course.spare[0], course.spare[1]
    for column in range(layout.columns):
        origin[column] = origin_of(layout, state, column)
    for j in range(layout.clusters):
        for column in range(layout.width):
            means[column] = blend(rule, sums, j, column)
        settle(geometry, means)
        for column in range(layout.columns):
            moved = origin[column] + means[column]
            proposal[j, column] = moved if moved == moved else state[j, column]
            course.states[_MASS, j, column] = mass_of(sums, 0, j, column)
        for column in range(layout.columns, state.shape[1]):
            proposal[j, column] = state[j, column]
    retune(rule, sums, proposal[:, layout.columns :])


@routine
def _remember(slots: Array, status: Array) -> bool:
    """Note the last step and the change of gradient over it. Say whether it curved upwards."""
    pair = int(status[_PAIRS_SEEN]) % _PAIRS
    step, change = _FIRST_PAIR + 2 * pair, _FIRST_PAIR + 2 * pair + 1
    for i in range(slots.shape[1]):
        gradient = slots[_MASS, i] * (slots[STATE, i] - slots[PROPOSAL, i])
        slots[step, i] = slots[STATE, i] - slots[_LAST_STATE, i]
        slots[change, i] = gradient - slots[_LAST_GRADIENT, i]
        slots[_LAST_STATE, i] = slots[STATE, i]
        slots[_LAST_GRADIENT, i] = slots[_GRADIENT, i] = gradient
        slots[_FALLBACK, i] = slots[PROPOSAL, i]
    status[_CURVATURES + pair] = _dot(slots, step, change)
    convex = status[STEPS] > 1 and status[_CURVATURES + pair] > 0
    status[_PAIRS_SEEN] = status[_PAIRS_SEEN] + 1 if convex else 0
    return bool(convex)


@routine
def _leap(slots: Array, status: Array) -> None:
    """Move the state by a quasi-Newton step of at most `reach` plain steps."""
    convex = _remember(slots, status)
    size, seen = slots.shape[1], int(status[_PAIRS_SEEN])
    oldest = seen - _PAIRS if seen > _PAIRS else 0
    for age in range(seen - oldest):
        pair = (seen - 1 - age) % _PAIRS
        along = _dot(slots, _FIRST_PAIR + 2 * pair, np.intp(_GRADIENT)) / status[_CURVATURES + pair]
        status[_PROJECTIONS + pair] = along
        for i in range(size):
            slots[_GRADIENT, i] -= along * slots[_FIRST_PAIR + 2 * pair + 1, i]
    for i in range(size):
        slots[_GRADIENT, i] = slots[_GRADIENT, i] / slots[_MASS, i] if slots[_MASS, i] > 0 else 0.0
    for age in range(seen - oldest):
        pair = (oldest + age) % _PAIRS
        along = (
            _dot(slots, _FIRST_PAIR + 2 * pair + 1, np.intp(_GRADIENT)) / status[_CURVATURES + pair]
        )
        for i in range(size):
            slots[_GRADIENT, i] += (status[_PROJECTIONS + pair] - along) * slots[
                _FIRST_PAIR + 2 * pair, i
            ]

    plain = leap = 0.0
    for i in range(size):
        gap = slots[STATE, i] - slots[PROPOSAL, i]
        plain += slots[_MASS, i] * gap * gap
        leap += slots[_MASS, i] * slots[_GRADIENT, i] * slots[_GRADIENT, i]
    # Where the objective curves downwards, as beside a saddle, go as far as is trusted.
    stretch = status[_REACH] * math.sqrt(plain / leap) if leap > 0 else 0.0
    if stretch > 1 and convex:
        stretch = 1.0
    else:
        status[_REACH] *= 2
    status[_LEAPT] = status[STEPS] > 1
    for i in range(size):
        leaps = slots[_MASS, i] > 0
        slots[STATE, i] = (
            slots[STATE, i] - stretch * slots[_GRADIENT, i] if leaps else slots[PROPOSAL, i]
        )


@routine
def _stays_in_band(log: Array, step: int) -> bool:
    """Say whether the objective only wanders where it did before.

    Clusters that each cycle with their own period can take very long to repeat all at once.
    """
    low, high = math.inf, -math.inf
    for earlier in range(step - 2 * _BAND_STEPS, step + 1):
        objective = log[earlier, 0]
        if earlier < step - _BAND_STEPS:
            low, high = (
                objective if objective < low else low,
                objective if objective > high else high,
            )
        elif not low <= objective <= high:
            return False
    return True


@routine
def _has_settled(course: Course, columns: int) -> bool:
    """Say whether the centres stand still, the objective stalls, or the fit runs in a circle."""
    state, proposal, stop = course.states[STATE], course.states[PROPOSAL], course.stop
    step = int(course.status[STEPS]) - 1
    furthest = fingerprint = 0.0
    drifts = False
    for j in range(state.shape[0]):
        moved = 0.0
        for column in range(columns):
            # A centre cannot come nearer than its own rounding.
            gap = abs(proposal[j, column] - state[j, column]) - 4e-16 * abs(state[j, column])
            moved += gap * gap if gap > 0 else 0.0
            fingerprint += state[j, column] * (1 + ((j * columns + column) * 40503 & 1023) / 1024)
        largest = 0.0
        for trait in range(columns, state.shape[1]):
            largest = abs(state[j, trait]) if abs(state[j, trait]) > largest else largest
        for trait in range(columns, state.shape[1]):
            drifts |= abs(proposal[j, trait] - state[j, trait]) > stop.drift * largest
        furthest = moved if moved > furthest else furthest
    course.log[step, 1] = fingerprint
    if stop.movement < 0:
        return False
    if math.sqrt(furthest) <= stop.movement and not drifts:
        return True
    objective = course.log[step, 0]
    if course.descends:
        stalled = step > 1 and course.log[step - 2, 0] - objective < 2 * stop.stall * objective
        return bool(stop.stall > 0 and stalled)
    for earlier in range(step - 1):
        same_place = abs(course.log[earlier, 1] - fingerprint) <= 0.1 * stop.movement
        if same_place and abs(course.log[earlier, 0] - objective) <= 1e-6 * abs(objective):
            return True
    return step >= 2 * _BAND_STEPS and _stays_in_band(course.log, step)


def _steer(course: Course, objective: float, columns: int) -> int:
    """Given the state's objective and its proposal, choose the next state."""
    slots, status, step = course.slots, course.status, int(course.status[STEPS])
    if status[_LEAPT] and not objective <= course.log[step - 1, 0] * (1 + course.noise):
        _move_to(slots, np.intp(_FALLBACK))
        status[_LEAPT] = status[_PAIRS_SEEN] = 0
        status[_REACH] = 1 + status[_REACH] / 4
        return 0
    course.log[step, 0] = objective
    status[STEPS] += 1
    if step == 0:
        status[_REACH] = 1
    if _has_settled(course, columns):
        status[ENDED] = CONVERGED
    elif status[STEPS] == course.stop.max_steps:
        status[ENDED] = EXHAUSTED
    if course.stop.accelerate and course.descends and not status[ENDED]:
        _leap(slots, status)
    else:
        _move_to(slots, np.intp(PROPOSAL))
    return 0


@cache
def _steerer() -> Any:
    """Compile `_steer` once for all methods."""
    line, table, cube = (np.empty((1,) * dimensions) for dimensions in (1, 2, 3))
    course = typeof(Course(ONE_UPDATE, True, 0.0, cube, table, line, table, table, 0))
    return callback(types.intp(course, types.float64, types.intp), _steer)


@hook
def advance(geometry: Any, rule: Any, sums: Sums, course: Course) -> None:
    """Take a course on. A geometry whose updates are made in Python spares compiling this."""
    propose(geometry, rule, sums, course)
    call_back(course.steerer, course, sums.totals[OBJECTIVE], sums.layout.columns)


@kernel
def advance_once(geometry: Any, rule: Any, sums: Sums, course: Course) -> None:
    advance(geometry, rule, sums, course)


@kernel
def _steer_once(course: Course, objective: float, columns: int) -> None:
    call_back(course.steerer, course, objective, columns)


def adopt(maths: Maths, sums: Sums, proposal: Array, course: Course) -> None:
    """Take a course on by a proposal that was made in Python, whose traits the rule now retunes."""
    course.states[PROPOSAL] = proposal
    traits = sums.layout.traits - sums.layout.shapes
    retune(maths.rule, sums, course.states[PROPOSAL, :, proposal.shape[1] - traits :])
    _steer_once(course, sums.totals[OBJECTIVE], sums.layout.columns)


def retuned(maths: Maths, sums: Sums, state: Array) -> Array:
    """Return the state with its centres as they are, and the traits that the sums give."""
    course = begin(sums.layout, state, ONE_UPDATE, False, np.float64)
    advance_once(maths.geometry, maths.rule, sums, course)
    columns = sums.layout.columns
    return np.column_stack([state[:, :columns], course.states[STATE, :, columns:]])
