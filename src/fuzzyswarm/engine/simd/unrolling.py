"""Innermost loops whose sums must stay in registers.

Such a loop is a Python function that runs while compiling. Its arguments are `Value`s, whose
arithmetic writes machine code, so its lists and its own `for` loops leave no trace.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fuzzyswarm.engine.simd.lanes import REGISTER_BYTES, shuffle, splat
from fuzzyswarm.engine.simd.memory import emit_prefetch, vector_pointer
from fuzzyswarm.engine.simd.shuffles import fold, join

#: The vectors of sums that a loop builds at once. With their operands they fill the registers.
RUNNING = 6


class Value:
    """An integer, a pointer to scalars, or a register of them, in the code being written."""

    def __init__(self, builder: Any, code: Any) -> None:
        self.builder, self.code = builder, code

    def _new(self, code: Any) -> "Value":
        return Value(self.builder, code)

    def _combine(self, name: str, other: "Value | int") -> "Value":
        operand = other.code if isinstance(other, Value) else cgutils.intp_t(other)
        if isinstance(self.code.type, ir.PointerType):
            return self._new(self.builder.gep(self.code, [operand]))
        if isinstance(self.code.type, ir.IntType):
            return self._new(getattr(self.builder, name)(self.code, operand))
        return self._new(getattr(self.builder, "f" + name)(self.code, operand, flags=("contract",)))

    def __add__(self, other: "Value | int") -> "Value":
        return self._combine("add", other)

    def __sub__(self, other: "Value | int") -> "Value":
        return self._combine("sub", other)

    def __mul__(self, other: "Value | int") -> "Value":
        return self._combine("mul", other)

    def constant(self, number: int) -> "Value":
        return self._new(cgutils.intp_t(number))

    def __floordiv__(self, other: int) -> "Value":
        return self._combine("udiv", other)

    def at_most(self, other: "Value | int") -> "Value":
        limit = other.code if isinstance(other, Value) else cgutils.intp_t(other)
        is_less = self.builder.icmp_signed("<", self.code, limit)
        return self._new(self.builder.select(is_less, self.code, limit))

    @contextmanager
    def times(self) -> Iterator["Value"]:
        """Make the block a loop of this many turns."""
        with cgutils.for_range(self.builder, self.code) as loop:
            yield self._new(loop.index)

    def fetch(self, lines: int) -> None:
        """Ask for cache lines from this address on."""
        for line in range(lines):
            emit_prefetch(self.builder, (self + 64 * line).code)

    # What a pointer can do.

    @property
    def side(self) -> int:
        """The scalars in a register."""
        return REGISTER_BYTES // (8 if isinstance(self.code.type.pointee, ir.DoubleType) else 4)

    def _as_vector(self, count: int) -> Any:
        return vector_pointer(
            self.builder, self.code, cgutils.intp_t(0), self.code.type.pointee, count
        )

    def register(self) -> "Value":
        return self._new(self.builder.load(self._as_vector(self.side), align=1))

    def dealt(self, hands: int) -> list["Value"]:
        """Read this many registers' worth of scalars, and deal them out in turn."""
        cards = self.builder.load(self._as_vector(hands * self.side), align=1)
        picks = (list(range(hand, cards.type.count, hands)) for hand in range(hands))
        return [self._new(shuffle(self.builder, cards, cards, each)) for each in picks]

    def store(self, register: "Value") -> None:
        self.builder.store(register.code, self._as_vector(self.side), 1)

    def in_every_lane(self) -> "Value":
        return self._new(splat(self.builder, self.builder.load(self.code), self.side))

    def new_sums(self, lines: int, each: int) -> list[list["Sum"]]:
        kind = ir.VectorType(self.code.type.pointee, self.side)
        return [[Sum(self.builder, kind) for _ in range(each)] for _ in range(lines)]

    def _add(self, vector: Any) -> None:
        target = self._as_vector(vector.type.count)
        before = self.builder.load(target, align=1)
        vector = vector if vector.type == before.type else self.builder.fpext(vector, before.type)
        self.builder.store(self.builder.fadd(before, vector), target, 1)

    def add_folded(self, registers: list["Value"]) -> None:
        """Add the sum of register i to the scalar at i, and 0 to a fourth after three."""
        codes = [register.code for register in registers]
        codes += [ir.Constant(codes[0].type, None)] * (len(codes) == 3)
        self._add(fold(self.builder, join(self.builder, codes), len(codes)))

    def add_register(self, register: "Value") -> None:
        """Add each lane to its own scalar."""
        self._add(register.code)


class Sum:
    """A register that starts at zero."""

    def __init__(self, builder: Any, kind: Any) -> None:
        self._builder, self._place = builder, cgutils.alloca_once(builder, kind)
        builder.store(ir.Constant(kind, None), self._place)

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._place))

    def add(self, value: Value) -> None:
        self._builder.store((self.value + value).code, self._place)


def unrolled(*limits: int) -> Callable[[Callable[..., None]], Any]:
    """Compile a loop for each value of its first arguments, which run from 1 to these limits."""

    def compile_each(write: Callable[..., None]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            codes, done = cgutils.unpack_tuple(builder, values[0]), builder.append_basic_block()
            arguments = [Value(builder, code) for code in codes]
            choice = Value(builder, cgutils.intp_t(0))
            for count, limit in zip(arguments, limits, strict=False):
                choice = choice * limit + count - 1
            switch = builder.switch(choice.code, done)
            for case, counts in enumerate(product(*(range(1, limit + 1) for limit in limits))):
                switch.add_case(case, block := builder.append_basic_block())
                builder.position_at_end(block)
                write(*counts, *arguments[len(limits) :])
                builder.branch(done)
            builder.position_at_end(done)

        return intrinsic(lambda typing, *kinds: (types.void(types.StarArgTuple(kinds)), emit))

    return compile_each
