"""Choosing the centre-weighted method's m and q by a swarm on the ACVI index."""

import numpy as np

from fuzzyswarm.engine.batch import converge_each
from fuzzyswarm.engine.course import Stop
from fuzzyswarm.engine.layout import SIZE, Array, Maths
from fuzzyswarm.engine.rules.weighted import SCATTER
from fuzzyswarm.metrics.fuzzy import acvi_of
from fuzzyswarm.progress import Progress
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.swarm import TIME_VARYING, Flight, fly

_GRID = 40  # steps across the box; the index is smooth, so finer ones only cost fits


def tune(
    sample: Sample,
    maths: Maths,
    state: Array,
    box: Array,
    n_particles: int,
    n_steps: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Flight:
    """Fly through `box`, the least and the most (m, q). Every fit starts from `state`."""
    columns, stop = sample.shape[1], Stop(40, 1e-3 * sample.radius, drift=3e-3)
    known: dict[tuple[float, ...], float] = {}
    cell = (box[1] - box[0]) / _GRID
    steps_made = iter(range(1, n_steps + 1))

    def index_of(end: Array, objective: float, tallies: Array) -> float:
        # The index would reward a cluster that shrinks to nothing.
        if not tallies[SIZE].all() or tallies[SCATTER].min() < 1e-6 * tallies[SCATTER].max():
            return np.inf
        centers, center_weights = end[:, :columns] - sample.mean, end[:, columns]
        return acvi_of(objective / sample.total_weight, centers, center_weights)

    def visit(positions: Array) -> tuple[Array, Array]:
        positions = box[0] + np.round((positions - box[0]) / np.where(cell > 0, cell, 1)) * cell
        places = list(map(tuple, np.minimum(positions, box[1]).tolist()))
        if new := [place for place in dict.fromkeys(places) if place not in known]:
            starts = np.broadcast_to(state, (len(new), *state.shape))
            batch = converge_each(sample, maths, starts, stop, np.array(new))
            known.update(zip(new, map(index_of, *batch), strict=True))
        progress.reach(next(steps_made))
        return np.array(places), np.array([known[place] for place in places])

    progress.stage("Tuning m and q", n_steps)
    positions = rng.uniform(box[0], box[1], (n_particles, 2))
    positions[0] = box[1]  # nearest to plain FCM, and the answer if every fit collapses
    return fly(positions, visit, (box[0], box[1]), TIME_VARYING, n_steps, rng)
