"""The particle swarm (Kennedy and Eberhart 1995)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.layout import Array


class Coefficients(NamedTuple):
    """Each at the first step and at the last. In between it changes evenly."""

    inertia: tuple[float, float]
    #: The pull of a particle's own best position.
    cognitive: tuple[float, float]
    #: The pull of the swarm's best position.
    social: tuple[float, float]

    @classmethod
    def constant(cls, inertia: float, cognitive: float, social: float) -> "Coefficients":
        return cls((inertia, inertia), (cognitive, cognitive), (social, social))


#: PSO-TVAC (Ratnaweera, Halgamuge and Watson 2004): explore first, then gather.
TIME_VARYING = Coefficients((0.9, 0.4), (2.5, 0.5), (0.5, 2.5))


class SwarmHistory(NamedTuple):
    """The swarm's best position and fitness after each step."""

    positions: Array
    fitness: Array


def particle_swarm(
    positions: Array,
    visit: Callable[[Array], tuple[Array, Array]],
    bounds: tuple[Array, Array],
    coefficients: Coefficients,
    steps: int,
    rng: np.random.Generator,
    *,
    gain: Array | float = 1.0,
    is_still: Callable[[list[float]], bool] | None = None,
) -> SwarmHistory:
    """Seek the least fitness.

    `visit` takes every particle's position at once, and returns each one's position, which it may
    have improved, and its fitness. `gain` scales the pull along each axis. `is_still` ends the
    search early, given the best fitness after each step so far.
    """
    velocities, own_best = np.zeros_like(positions), positions.copy()
    own_fitness = np.full(len(positions), np.inf)
    first, last = np.transpose(coefficients)
    best_positions, best_fitness = [], []
    for step in range(steps):
        positions, fitness = visit(positions)
        improved = fitness < own_fitness
        own_best[improved], own_fitness[improved] = positions[improved], fitness[improved]
        best_positions.append(own_best[own_fitness.argmin()].copy())
        best_fitness.append(float(own_fitness.min()))
        if is_still and is_still(best_fitness):
            break
        inertia, cognitive, social = first + (last - first) * step / steps
        pull = cognitive * rng.random(positions.shape) * (own_best - positions)
        pull += social * rng.random(positions.shape) * (best_positions[-1] - positions)
        velocities = inertia * velocities + gain * pull
        positions = np.clip(positions + velocities, *bounds)
    return SwarmHistory(np.array(best_positions), np.array(best_fitness))
