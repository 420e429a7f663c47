"""The two innermost loops for long rows.

A register holds neighbouring cells of one row. A row's last register overlaps the one before.
Each turn asks for the cache lines at `ahead`, which moves on by `step` bytes.
"""

from fuzzyswarm.engine.simd.lanes import REGISTERS
from fuzzyswarm.engine.simd.unrolling import RUNNING, Value, unrolled

#: The registers of a row, and the clusters, whose moments are summed at once: all that fit.
ABREAST, WEIGHTS_AT_ONCE = (3, 8) if REGISTERS == 4 else (2, 5)


@unrolled(RUNNING)
def add_dots(
    count: int,
    rows: Value,
    stride: Value,
    last: Value,
    n_features: Value,
    origin: Value,
    mask: Value,
    centers: Value,
    pitch: Value,
    out: Value,
    ahead: Value,
    step: Value,
) -> None:
    """Add some rows' distances to an anchor, and their gaps' dot products with the other lines."""
    side = rows.side
    registers = (n_features + (side - 1)) // side
    with (last // REGISTERS + 1).at_most(side).times() as group:
        lane, sums = group * REGISTERS, rows.new_sums(count, REGISTERS)
        own = [rows + (lane + i).at_most(last) * stride for i in range(REGISTERS)]

        def add(register: Value, is_last: bool) -> None:
            column = n_features - side if is_last else register * side
            (ahead + (group * registers + register) * step).fetch(2)
            shift, anchor = (origin + column).register(), (centers + column).register()
            gaps = [(row + column).register() - shift - anchor for row in own]
            gaps = [gap * mask.register() for gap in gaps] if is_last else gaps
            for k in range(count):
                center = (centers + pitch * k + column).register()
                for total, gap in zip(sums[k], gaps, strict=True):
                    total.add(gap * (center if k else gap))

        with (registers - 1).times() as register:
            add(register, False)
        add(registers - 1, True)
        for k in range(count):
            (out + lane + k * side * REGISTERS).add_folded([total.value for total in sums[k]])


@unrolled(WEIGHTS_AT_ONCE)
def add_moments(
    count: int,
    rows: Value,
    stride: Value,
    height: Value,
    origin: Value,
    end: Value,
    weights: Value,
    weight_stride: Value,
    out: Value,
    pitch: Value,
    ahead: Value,
    step: Value,
) -> None:
    """Add a few registers of each row, times each of `count` weights. None starts after `end`."""
    side, sums = rows.side, rows.new_sums(count, ABREAST)
    lanes, starts = side * REGISTERS, [end.at_most(i * side) for i in range(ABREAST)]
    shifts = [(origin + column).register() for column in starts]
    with (
        ((height + (lanes - 1)) // lanes).times() as s,
        (height - s * lanes).at_most(lanes).times() as lane,
    ):
        row = s * lanes + lane
        (ahead + row * step).fetch(2)
        cells = [
            (rows + row * stride + column).register() - shift
            for column, shift in zip(starts, shifts, strict=True)
        ]
        for k in range(count):
            weight = (weights + (s * weight_stride + k) * lanes + lane).in_every_lane()
            for total, cell in zip(sums[k], cells, strict=True):
                total.add(weight * cell)
    for k in range(count):
        for i, total in enumerate(sums[k]):
            (out + pitch * k + i * side).add_register(total.value)
