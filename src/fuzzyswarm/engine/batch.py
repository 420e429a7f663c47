"""Many small fits side by side, one to a thread at a time: a swarm's particles."""

from typing import NamedTuple

import numpy as np

from fuzzyswarm.engine.compiling import kernel
from fuzzyswarm.engine.course import ENDED, STATE, Course, Stop
from fuzzyswarm.engine.cpu import crew
from fuzzyswarm.engine.cpu.sweep import Job, sweep
from fuzzyswarm.engine.layout import FIRST_TALLY, ITERATE, OBJECTIVE, SCORE, Array, Maths, Sums
from fuzzyswarm.engine.local import LocalRows
from fuzzyswarm.engine.rules.base import with_settings
from fuzzyswarm.engine.simd.atomics import atomic_add, atomic_read
from fuzzyswarm.engine.steering import advance, begin

_TAKEN, _DONE = 0, 8


class Batch(NamedTuple):
    """Where each fit ended, and its objective and tallies there."""

    states: Array
    objectives: Array
    tallies: Array


@kernel
def _work_each(
    job: Job,
    course: Course,
    settings: Array,
    states: Array,
    totals: Array,
    counters: Array,
    scratch: Array,
    must_wait: bool,
) -> None:
    geometry, shared_rule, layout, tiling, source, outputs, mode = job
    fit = atomic_add(counters, _TAKEN, 1)
    while fit < len(states):
        rule = with_settings(shared_rule, settings[fit]) if settings.size else shared_rule
        for place in range(len(course.status)):
            course.status[place] = 0
        for place in range(states.shape[1]):
            course.slots[STATE, place] = states[fit, place]
        mode = ITERATE
        while mode == ITERATE:
            mode = SCORE if course.status[ENDED] else ITERATE
            own = Job(geometry, rule, layout, tiling, source, outputs, mode)
            sweep(
                own,
                course.states[STATE],
                np.intp(0),
                source.rows,
                scratch,
                totals[fit],
                False,
            )
            if mode == ITERATE:
                advance(geometry, rule, Sums(layout, totals[fit]), course)
        for place in range(states.shape[1]):
            states[fit, place] = course.slots[STATE, place]
        atomic_add(counters, _DONE, 1)
        fit = atomic_add(counters, _TAKEN, 1)
    while must_wait and atomic_read(counters, _DONE) < len(states):
        pass


def converge_each(
    rows: LocalRows, maths: Maths, states: Array, stop: Stop, settings: Array | None = None
) -> Batch:
    """Run a fit from each state. A line of `settings` gives one fit's rule its own parameters."""
    count, job = len(states), rows.job(maths, states.shape[1], ITERATE)
    lines = np.zeros((count, 0)) if settings is None else np.array(settings, np.float64, order="C")
    ends = np.array(states, np.float64, order="C").reshape(count, -1)
    totals, counters = np.empty((count, job.layout.size)), crew.new_counters()

    def task(patience: int) -> None:
        course = begin(job.layout, states[0], stop, maths.descends, rows.dtype)
        scratch = np.empty(job.tiling.size, rows.dtype)
        _work_each(job, course, lines, ends, totals, counters, scratch, patience < 0)

    crew.with_helpers(task, min(rows.threads, count))
    tallies = totals[:, FIRST_TALLY : job.layout.first_moment].reshape(count, -1, states.shape[1])
    return Batch(ends.reshape(states.shape), totals[:, OBJECTIVE], tallies)
