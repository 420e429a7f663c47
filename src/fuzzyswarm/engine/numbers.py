"""The arithmetic in which a method's maths is written, beside `+ - * /` and comparisons.

A method is written for one row. Each of its numbers is a scalar in Python and on a GPU, and on the
CPU a vector that holds many rows (`simd/lanes.py`). So the maths may branch on a parameter, but
on a row's values only through `where`.
"""

import math
from typing import Any

import numpy as np

#: One row's value: a scalar, or a vector with a lane for each of many rows.
Number = Any


def like(template: Number, value: float) -> Number:
    """Return `value` with the type of `template`."""
    return type(template)(value)


def where(condition: Number, if_true: Number, if_false: Number) -> Number:
    return if_true if condition else if_false


def minimum(first: Number, second: Number) -> Number:
    """Return the smaller, or `second` if either is NaN."""
    return first if first < second else second


def maximum(first: Number, second: Number) -> Number:
    """Return the larger, or `second` if either is NaN."""
    return first if first > second else second


def sqrt(value: Number) -> Number:
    return math.sqrt(value)


def log2(value: Number) -> Number:
    """Return the logarithm of a positive number, and NaN for any other."""
    return np.log2(value) if value > 0 else math.nan


def exp2(value: Number) -> Number:
    """Return 2 ** value. A result near underflow, and that for NaN, may be 0."""
    return 2.0**value


def raise_to(base: Number, exponent: float) -> Number:
    """Return base ** exponent, for a base in 0..1 and a positive exponent."""
    return base**exponent


#: A back end gives each of these its own code.
PRIMITIVES = (like, where, minimum, maximum, sqrt, log2, exp2, raise_to)
