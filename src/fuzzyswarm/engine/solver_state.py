"""One fit's progress, and when it should end."""

from typing import NamedTuple

from fuzzyswarm.engine.layout import Array

#: The steps that L-BFGS remembers, within the 3 to 20 that are usual.
PAIRS = 6

# The solver's slots, each the size of a state. Its remembered steps and gradient changes follow.
STATE, PROPOSAL, MASS, FALLBACK, LAST_STATE, LAST_GRADIENT, GRADIENT, FIRST_PAIR = range(8)

# The solver's status. Two numbers for each remembered pair follow.
STEPS, ENDED, EXTRAPOLATED, PAIRS_SEEN, TRUST_RADIUS, CURVATURES = range(6)
PROJECTIONS = CURVATURES + PAIRS

# Why a fit ended.
CONVERGED, EXHAUSTED = 1, 2


class Stop(NamedTuple):
    """When a fit ends, and whether it may use L-BFGS."""

    max_steps: int
    #: End once no centre moves further than this. If negative, never.
    movement: float
    #: End once the objective falls by less than this fraction in a step.
    stall: float = 0.0
    accelerate: bool = True
    #: The centres stand still only while no cluster parameter changes by more than this fraction.
    drift: float = 1e-3


ONE_UPDATE = Stop(1, -1.0, accelerate=False)


class SolverState(NamedTuple):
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
    #: The address of the compiled code that chooses the next state.
    step_address: int
