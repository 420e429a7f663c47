"""A rule that uses every allowed operator, and writes each result as one cluster's grade."""

from typing import NamedTuple

from fuzzyswarm.engine.layout import Needs
from fuzzyswarm.engine.numbers import like, where

SYMBOLS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**"}
COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}

# Each has the rule's statement, which sets z, and its meaning for Python's own floats.
EXPRESSIONS = {}


def number(name, text):
    EXPRESSIONS[name] = f"z = {text}", text


def condition(name, text, meaning=None):
    EXPRESSIONS[name] = f"z = where({text}, like(x, 1), 0)", f"float({meaning or text})"


for name, symbol in SYMBOLS.items():
    for left, right in ("xy", "x2", "2x", "mx"):
        number(f"{name} {left} {right}", f"{left} {symbol} {right}")
    EXPRESSIONS[f"{name} in place"] = f"z = x; z {symbol}= y", f"x {symbol} y"
for name, symbol in COMPARISONS.items():
    for left, right in ("xy", "x1", "1x", ("x", "nan")):
        condition(f"{name} {left} {right}", f"{left} {symbol} {right}")
for name, symbol in {"and_": "&", "or_": "|", "xor": "^"}.items():
    for left, right in (("x < 2", "y < 2"), ("m > 1", "x < 2"), ("x < 2", "m < 1")):
        condition(f"{name} {left} {right}", f"({left}) {symbol} ({right})")
condition("invert", "~(x < y)", "not x < y")
number("neg", "-x")
number("pos", "+x")
number("abs", "abs(x - y)")
number("pow of a negative number", "(-x) ** 3")
number("pow to a fraction", "x ** -0.5")

_STATEMENTS = (
    f"{statement}; row.memberships[{j}] = z"
    for j, (statement, _) in enumerate(EXPRESSIONS.values())
)
_names = {"like": like, "where": where, "nan": float("nan"), "__name__": __name__}
exec(
    "def write_grades(self, row):\n    x, y, m = row.distances[0], row.distances[1], self.m\n    "
    + "\n    ".join(_STATEMENTS),
    _names,
)


class EveryOperator(NamedTuple):
    m: float

    def needs(self):
        return Needs()

    write_grades = _names["write_grades"]
