"""Acceleration by L-BFGS.

The objective's gradient at a centre is its mass times its plain step, so it comes free with the
pass. The plain step is the first guess at the inverse Hessian.
"""

import math
from typing import Any

import numpy as np

from fuzzyswarm.engine.compiling import routine
from fuzzyswarm.engine.layout import Array
from fuzzyswarm.engine.solver_state import (
    CURVATURES,
    EXTRAPOLATED,
    FALLBACK,
    FIRST_PAIR,
    GRADIENT,
    LAST_GRADIENT,
    LAST_STATE,
    MASS,
    PAIRS,
    PAIRS_SEEN,
    PROJECTIONS,
    PROPOSAL,
    STATE,
    STEPS,
    TRUST_RADIUS,
)


@routine
def _dot(slots: Array, first: int, second: Any) -> float:
    total = 0.0
    for i in range(slots.shape[1]):
        total += slots[first, i] * slots[second, i]
    return total


@routine
def _remember(slots: Array, status: Array) -> bool:
    """Note the last step and the change of gradient over it. Say whether it curved upwards."""
    pair = int(status[PAIRS_SEEN]) % PAIRS
    step, change = FIRST_PAIR + 2 * pair, FIRST_PAIR + 2 * pair + 1
    for i in range(slots.shape[1]):
        gradient = slots[MASS, i] * (slots[STATE, i] - slots[PROPOSAL, i])
        slots[step, i] = slots[STATE, i] - slots[LAST_STATE, i]
        slots[change, i] = gradient - slots[LAST_GRADIENT, i]
        slots[LAST_STATE, i] = slots[STATE, i]
        slots[LAST_GRADIENT, i] = slots[GRADIENT, i] = gradient
        slots[FALLBACK, i] = slots[PROPOSAL, i]
    status[CURVATURES + pair] = _dot(slots, step, change)
    convex = status[STEPS] > 1 and status[CURVATURES + pair] > 0
    status[PAIRS_SEEN] = status[PAIRS_SEEN] + 1 if convex else 0
    return bool(convex)


@routine
def lbfgs_step(slots: Array, status: Array) -> None:
    """Move the state by a quasi-Newton step of at most as many plain steps as the trust radius."""
    convex = _remember(slots, status)
    size, seen = slots.shape[1], int(status[PAIRS_SEEN])
    oldest = seen - PAIRS if seen > PAIRS else 0
    for age in range(seen - oldest):
        pair = (seen - 1 - age) % PAIRS
        along = _dot(slots, FIRST_PAIR + 2 * pair, np.intp(GRADIENT)) / status[CURVATURES + pair]
        status[PROJECTIONS + pair] = along
        for i in range(size):
            slots[GRADIENT, i] -= along * slots[FIRST_PAIR + 2 * pair + 1, i]
    for i in range(size):
        slots[GRADIENT, i] = slots[GRADIENT, i] / slots[MASS, i] if slots[MASS, i] > 0 else 0.0
    for age in range(seen - oldest):
        pair = (oldest + age) % PAIRS
        along = (
            _dot(slots, FIRST_PAIR + 2 * pair + 1, np.intp(GRADIENT)) / status[CURVATURES + pair]
        )
        for i in range(size):
            slots[GRADIENT, i] += (status[PROJECTIONS + pair] - along) * slots[
                FIRST_PAIR + 2 * pair, i
            ]

    plain = length = 0.0
    for i in range(size):
        gap = slots[STATE, i] - slots[PROPOSAL, i]
        plain += slots[MASS, i] * gap * gap
        length += slots[MASS, i] * slots[GRADIENT, i] * slots[GRADIENT, i]
    # Where the objective curves downwards, as beside a saddle, go as far as is trusted.
    stretch = status[TRUST_RADIUS] * math.sqrt(plain / length) if length > 0 else 0.0
    if stretch > 1 and convex:
        stretch = 1.0
    else:
        status[TRUST_RADIUS] *= 2
    status[EXTRAPOLATED] = status[STEPS] > 1
    for i in range(size):
        extrapolates = slots[MASS, i] > 0 and length < math.inf  # a curvature near 0 can overflow
        slots[STATE, i] = (
            slots[STATE, i] - stretch * slots[GRADIENT, i] if extrapolates else slots[PROPOSAL, i]
        )
