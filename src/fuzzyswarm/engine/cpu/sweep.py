"""The pass over one block of rows, on one CPU thread."""

from typing import Any, NamedTuple

import numpy as np

from fuzzyswarm.engine.addresses import Outputs, Source
from fuzzyswarm.engine.compiling import call_back, inlined, pasted, routine
from fuzzyswarm.engine.cpu import wide
from fuzzyswarm.engine.cpu.loading import load_strip, load_weights, mark_holes, shift_strip
from fuzzyswarm.engine.cpu.tiles import (
    Tile,
    ahead_of,
    count_bins,
    count_unreadable,
    gather,
    measure_strip,
    strip_of,
)
from fuzzyswarm.engine.cpu.tiling import Tiling
from fuzzyswarm.engine.distances import lift
from fuzzyswarm.engine.layout import (
    EVALUATE,
    FIRST_STATISTIC,
    NON_FINITE,
    OBJECTIVE,
    SCORE,
    SILHOUETTE,
    SUM,
    WEIGHT,
    Array,
    Layout,
    origin_of,
)
from fuzzyswarm.engine.numbers import Number, like
from fuzzyswarm.engine.rules import (
    Row,
    adjust_distances,
    membership_step,
    relabel,
    score_row,
    silhouette_of,
    two_nearest,
    write_grades,
    write_memberships,
)
from fuzzyswarm.engine.simd.memory import (
    Pointer,
    data_of,
    lane_count,
    scalars_at,
    scalars_of,
    shifted,
    store,
    vectors_in,
)
from fuzzyswarm.engine.simd.shuffles import lane_sum

_LOOK_AHEAD = 32  # vectors, enough to cover the wait for memory

_LABELS = np.zeros(0, np.int32)


class Job(NamedTuple):
    """One kind of pass over one table."""

    distance: Any
    rule: Any
    layout: Layout
    tiling: Tiling
    source: Source
    outputs: Outputs
    mode: int


@routine
def stage(distance: Any, layout: Layout, state: Array, centers: Pointer) -> None:
    """Write each cluster's lifted, shifted centre and its traits, and after them the origin."""
    stride = layout.width + layout.traits
    origin = shifted(centers, layout.clusters * stride)
    for column in range(layout.width):
        origin[column] = origin_of(layout, state, column) if column < layout.columns else 0.0
    for j in range(layout.clusters):
        center = shifted(centers, j * stride)
        for column in range(layout.columns):
            center[column] = state[j, column] - origin[column]
        lift(distance, center)
        for trait in range(layout.traits):
            center[layout.width + trait] = state[j, layout.columns + trait]


@inlined
def _put(target: Pointer, position: int, count: int, values: Number, spare: Pointer) -> None:
    if count >= lane_count(spare):
        store(target, position, values)
    else:
        spare[0] = values
        for lane in range(count):
            target[position + lane] = scalars_of(spare)[lane]


@routine
def _put_lines(address: int, rows: int, first: int, lines: Pointer, count: Any) -> None:
    target = scalars_at(address, scalars_of(lines))
    for j in range(count):
        _put(target, j * rows + first, rows - first, lines[j], shifted(lines, j))


@inlined
def _evaluate(job: Job, row: Row, first: int) -> None:
    outputs, rows, spare = job.outputs, job.source.rows, row.memberships
    if outputs.labels or outputs.nearest or outputs.second or outputs.silhouettes:
        label, nearest, second = two_nearest(row)
        if outputs.labels:
            label = relabel(job.rule, label, nearest)
            _put(scalars_at(outputs.labels, _LABELS), first, rows - first, label, spare)
        if outputs.nearest:
            spare[0] = nearest
            _put_lines(outputs.nearest, rows, first, spare, np.intp(1))
        if outputs.second:
            spare[0] = second
            _put_lines(outputs.second, rows, first, spare, np.intp(1))
        if outputs.silhouettes:
            spare[0] = silhouette_of(nearest, second)
            _put_lines(outputs.silhouettes, rows, first, spare, np.intp(1))
    if outputs.memberships:
        write_memberships(job.rule, row)
        _put_lines(outputs.memberships, rows, first, row.memberships, row.n_clusters)
    if outputs.grades:
        write_grades(job.rule, row)
        _put_lines(outputs.grades, rows, first, row.memberships, row.n_clusters)


@pasted
def sweep(
    job: Job, state: Array, start: Any, stop: int, scratch: Array, totals: Array, is_staged: bool
) -> None:
    """Set `totals` to the sums of the rows from `start`, a whole number of strips in, to `stop`.

    `is_staged` says that the scratch space last served this same state.
    """
    distance, rule, layout, tiling, source, outputs, mode = job
    space, itemsize = vectors_in(scratch), scratch.itemsize
    lanes, zero = lane_count(space), like(space[0], 0)
    pulls, tallies = shifted(space, tiling.pulls), shifted(space, tiling.tallies)
    distances, shares = shifted(space, tiling.distances), shifted(space, tiling.shares)
    centers, stride = scalars_of(shifted(space, tiling.centers)), layout.width + layout.traits
    traits = shifted(centers, layout.width + layout.shapes)
    origin, spare = shifted(centers, layout.clusters * stride), shifted(space, tiling.spare)
    tile = Tile(
        layout,
        space,
        tiling.strips,
        tiling.strip_stride,
        pulls,
        centers,
        stride,
        spare,
        tiling.products,
    )
    room = layout, source, centers, shifted(space, tiling.room), data_of(totals)
    if not is_staged:
        stage(distance, layout, state, centers)
        if tiling.wide:
            call_back(tiling.wide, wide.PACK, *room, 0, 0, space, 0, 0)
    for place in range(len(totals)):
        totals[place] = 0
    for place in range(tiling.tallies if is_staged else tiling.pulls, tiling.spare):
        space[place] = zero

    holed_strips, look_ahead = 0, (1 + _LOOK_AHEAD // layout.columns) * lanes
    # Wide rows are fetched a tile ahead, by measuring and summing in equal parts.
    span = lanes * source.row_stride * itemsize // (2 if mode >= SUM else 1)
    while start < stop:
        # Holes are marked in transposed strips, and tend to come in more than one tile.
        is_wide = tiling.wide != 0 and not holed_strips
        end = min(start + (tiling.wide_strips if is_wide else tiling.strips) * lanes, stop)
        later = ahead_of(source, end, itemsize).address
        strips = holed_strips = transposed = 0
        objective = unreadable = zero
        for first in range(start, end, lanes):
            if is_wide:
                is_wide = (
                    call_back(tiling.wide, wide.MEASURE, *room, first, 1, distances, later, span)
                    != 0
                )
                later += span
            if not is_wide:
                holed, ahead = False, ahead_of(source, first + look_ahead, itemsize)
                while transposed <= strips:
                    strip = strip_of(tile, transposed)
                    load_strip(source, start + transposed * lanes, layout.columns, strip)
                    lift(distance, strip)
                    holed = shift_strip(strip, layout.width, origin, ahead)
                    transposed += 1
                if holed:
                    holed_strips |= 1 << strips
                    mark_holes(layout, strip_of(tile, strips))
                measure_strip(distance, tile, strips, holed, distances, ahead)
            unreadable = count_unreadable(distances[0], unreadable)
            if outputs.distances:
                _put_lines(outputs.distances, source.rows, first, distances, layout.clusters)

            own_pulls = shifted(pulls, strips * layout.pulls)
            row = Row(layout.clusters, distances, shares, own_pulls, tallies, traits, stride)
            adjust_distances(rule, row)
            if mode == EVALUATE:
                _evaluate(job, row, first)
            else:
                weight = load_weights(source, first, shares)
                if mode == SCORE:
                    totals[WEIGHT] += lane_sum(weight)
                    totals[SILHOUETTE] += lane_sum(score_row(rule, row, weight))
                objective += membership_step(rule, row, weight)
                if layout.bins and mode >= SUM:
                    count_bins(layout, shares, distances, totals)
            strips += 1

        totals[OBJECTIVE] += lane_sum(objective)
        totals[NON_FINITE] += lane_sum(unreadable)
        if mode >= SUM and is_wide:
            call_back(tiling.wide, wide.SUM_UP, *room, start, strips, pulls, later, strips * span)
        elif mode >= SUM:
            ahead = ahead_of(source, end + look_ahead, itemsize)
            gather(distance, tile, strips, holed_strips, totals, ahead)
        start = end

    if tiling.wide and mode >= SUM:
        call_back(tiling.wide, wide.HAND_OVER, *room, 0, 0, space, 0, 0)
    for place in range(layout.tallies * layout.clusters):
        totals[FIRST_STATISTIC + place] = lane_sum(tallies[place])
