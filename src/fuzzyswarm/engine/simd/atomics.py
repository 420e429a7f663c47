"""The counters that threads share."""

from typing import Any

from numba import types
from numba.extending import intrinsic


def _counter(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [values[1]])


@intrinsic
def atomic_read(typing: Any, counters: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, values), "acquire", 8)

    return types.int64(counters, types.intp), emit


@intrinsic
def atomic_add(typing: Any, counters: Any, index: Any, amount: Any) -> Any:
    """Add to a counter, and return what it held before."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter = _counter(context, builder, signature, values)
        return builder.atomic_rmw("add", counter, values[2], "acq_rel")

    return types.int64(counters, types.intp, types.int64), emit


@intrinsic
def atomic_claim(typing: Any, counters: Any, index: Any, ticket: Any) -> Any:
    """Step a counter on if it still holds `ticket`, and say whether it did."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counter, held = _counter(context, builder, signature, values), values[2]
        swap = builder.cmpxchg(counter, held, builder.add(held, held.type(1)), "acq_rel", "acquire")
        return builder.extract_value(swap, 1)

    return types.boolean(counters, types.intp, types.int64), emit
