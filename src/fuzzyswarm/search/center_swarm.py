"""Swarms whose particles are sets of centres."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.batch import converge_each
from fuzzyswarm.engine.course import ONE_UPDATE
from fuzzyswarm.engine.layout import Array, Maths
from fuzzyswarm.search.axes import principal_axes
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swarm import Coefficients, Flight, fly


class Swarm(NamedTuple):
    """A swarm's settings."""

    particles: int
    steps: int
    coefficients: Coefficients


def update_each(sample: Sample, maths: Maths, particles: Array) -> tuple[Array, Array]:
    """Return each particle after one update, and its objective there."""
    return converge_each(sample, maths, particles, ONE_UPDATE)[:2]


def fly_centers(
    sample: Sample,
    maths: Maths,
    particles: Array,
    swarm: Swarm,
    rng: np.random.Generator,
    is_still: Callable[[list[float]], bool],
) -> Flight:
    """At each step, update each particle once, score it, and let the swarm move it."""

    def visit(positions: Array) -> tuple[Array, Array]:
        return update_each(sample, maths, positions)

    bounds = sample.bounds
    return fly(particles, visit, bounds, swarm.coefficients, swarm.steps, rng, is_still=is_still)


def fly_along_axes(
    sample: Sample,
    maths: Maths,
    particles: Array,
    swarm: Swarm,
    rng: np.random.Generator,
    is_still: Callable[[list[float]], bool],
) -> Flight:
    """Fly in principal coordinates, pulled along each axis in proportion to its variance."""
    variances, axes = principal_axes(sample.filled - sample.mean, sample.weights)
    scores = (sample.filled - sample.mean) @ axes

    def visit(positions: Array) -> tuple[Array, Array]:
        centers, objectives = update_each(sample, maths, sample.mean + positions @ axes.T)
        return (centers - sample.mean) @ axes, objectives

    bounds, gain = (scores.min(axis=0), scores.max(axis=0)), variances / (variances[0] or 1)
    start, settings = (particles - sample.mean) @ axes, (swarm.coefficients, swarm.steps, rng)
    positions, fitness = fly(start, visit, bounds, *settings, gain=gain, is_still=is_still)
    return Flight(sample.mean + positions @ axes.T, fitness)
