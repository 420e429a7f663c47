"""Swarms whose particles are sets of centres."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.batch import minimize_each
from fuzzyswarm.engine.layout import Array, Model
from fuzzyswarm.engine.solver_state import ONE_UPDATE
from fuzzyswarm.search.axes import principal_axes
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swarm import Coefficients, SwarmHistory, particle_swarm


class Swarm(NamedTuple):
    """A swarm's settings."""

    particles: int
    steps: int
    coefficients: Coefficients


def update_each(sample: Sample, model: Model, particles: Array) -> tuple[Array, Array]:
    """Return each particle after one update, and its objective there."""
    return minimize_each(sample, model, particles, ONE_UPDATE)[:2]


def minimize_centers(
    sample: Sample,
    model: Model,
    particles: Array,
    swarm: Swarm,
    rng: np.random.Generator,
    is_still: Callable[[list[float]], bool],
) -> SwarmHistory:
    """At each step, update each particle once, score it, and let the swarm move it."""

    def visit(positions: Array) -> tuple[Array, Array]:
        return update_each(sample, model, positions)

    bounds = sample.bounds
    return particle_swarm(
        particles, visit, bounds, swarm.coefficients, swarm.steps, rng, is_still=is_still
    )


def minimize_along_axes(
    sample: Sample,
    model: Model,
    particles: Array,
    swarm: Swarm,
    rng: np.random.Generator,
    is_still: Callable[[list[float]], bool],
) -> SwarmHistory:
    """Move in principal coordinates, pulled along each axis in proportion to its variance."""
    variances, axes = principal_axes(sample.filled - sample.mean, sample.weights)
    scores = (sample.filled - sample.mean) @ axes

    def visit(positions: Array) -> tuple[Array, Array]:
        centers, objectives = update_each(sample, model, sample.mean + positions @ axes.T)
        return (centers - sample.mean) @ axes, objectives

    bounds, gain = (scores.min(axis=0), scores.max(axis=0)), variances / (variances[0] or 1)
    start, settings = (particles - sample.mean) @ axes, (swarm.coefficients, swarm.steps, rng)
    positions, fitness = particle_swarm(
        start, visit, bounds, *settings, gain=gain, is_still=is_still
    )
    return SwarmHistory(sample.mean + positions @ axes.T, fitness)
