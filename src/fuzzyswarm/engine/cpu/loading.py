"""Filling a strip: transposing rows, shifting them, and marking their holes."""

from fuzzyswarm.engine.addresses import Source
from fuzzyswarm.engine.compiling import inlined, keep_small, routine
from fuzzyswarm.engine.cpu.tiles import Ahead, fetch
from fuzzyswarm.engine.layout import Layout
from fuzzyswarm.engine.numbers import Number, like, where
from fuzzyswarm.engine.simd.lanes import REGISTERS
from fuzzyswarm.engine.simd.memory import (
    Pointer,
    lane_count,
    load,
    scalars_at,
    scalars_of,
    shifted,
)
from fuzzyswarm.engine.simd.shuffles import lane_bits, transpose_square
from fuzzyswarm.engine.simd.unrolling import Value, unrolled

#: Loading a strip may write up to this many vectors past its last column.
WIDEST_SQUARE = 16
_FEW_COLUMNS = 7


@unrolled(_FEW_COLUMNS)
def _deal(columns: int, rows: Value, groups: Value, strip: Value) -> None:
    """Transpose groups of short rows that follow each other without a gap."""
    side = rows.side
    with groups.times() as group:
        for column, cells in enumerate((rows + group * (side * columns)).dealt(columns)):
            (strip + group * side + column * side * REGISTERS).store(cells)


@routine
def load_strip(source: Source, first: int, columns: int, strip: Pointer) -> None:
    """Transpose the rows from `first` into a strip. The last row fills any lanes past the end."""
    keep_small()
    lanes, scalars = lane_count(strip), scalars_of(strip)
    side = lanes // REGISTERS
    rows = shifted(scalars_at(source.address, scalars), first * source.row_stride)
    if first + lanes <= source.rows and source.row_stride == 1:
        for column in range(columns):
            strip[column] = load(rows, column * source.column_stride)
        return
    last, done, stride = source.rows - first - 1, 0, source.row_stride
    if source.column_stride == 1 and stride == columns <= _FEW_COLUMNS:
        done = lanes if last >= lanes else (last + 1) // side * side
        _deal(columns, rows, done // side, scalars)
    elif source.column_stride == 1:
        # A square reads past the end of a row, which is safe while enough rows follow.
        while done < lanes and done + side <= last and (last + 1 - done - side) * stride >= side:
            for column in range(0, columns, side):
                corner = shifted(rows, done * stride + column)
                transpose_square(corner, stride, shifted(scalars, column * lanes + done))
            done += side
    for lane in range(done, lanes):
        row = shifted(rows, (lane if lane < last else last) * stride)
        for column in range(columns):
            scalars[column * lanes + lane] = row[column * source.column_stride]


@inlined
def load_weights(source: Source, first: int, spare: Pointer) -> Number:
    """Return the weights of a strip's rows, and 0 in any lanes past the end."""
    lanes, scalars = lane_count(spare), scalars_of(spare)
    weights = scalars_at(source.weights_address, scalars)
    if first + lanes <= source.rows:
        return load(weights, first) if source.weights_address else like(spare[0], 1)
    spare[0] = like(spare[0], 0)
    for lane in range(source.rows - first):
        scalars[lane] = weights[first + lane] if source.weights_address else 1
    return spare[0]


@inlined
def shift_strip(strip: Pointer, width: int, origin: Pointer, ahead: Ahead) -> bool:
    """Subtract the origin, and say whether a cell is missing."""
    total = like(strip[0], 0)
    for column in range(width):
        fetch(ahead, column, 0)
        fetch(ahead, column, 1)
        value = strip[column] - origin[column]
        strip[column] = value
        total += value
    strip[width] = like(total, 1)
    return bool(lane_bits(total == total) != lane_bits(like(total, 0) == 0))


@routine
def mark_holes(layout: Layout, strip: Pointer) -> None:
    """Zero the missing cells, and weigh a row's other cells up to make good their number."""
    masks = shifted(strip, layout.width + 1)
    present = like(strip[0], 0)
    for column in range(layout.columns):
        known = strip[column] == strip[column]
        masks[column] = where(known, like(present, 1), 0)
        present += masks[column]
        for lifted in range(column, layout.width, layout.columns):
            strip[lifted] = where(known, strip[lifted], 0)
    factor = layout.columns / present
    for column in range(layout.columns):
        masks[column] *= factor
