"""Checks of an estimator's parameters. A name means the same in every estimator."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

#: Above this, u ** m underflows. Memberships are all but equal long before.
MOST_M = 50
MOST_STEPS = 10_000_000  # the solver logs every step, in 160 MB at most


class Constraint(NamedTuple):
    """A test of a value, and the same in words."""

    test: Callable[[Any], Any]
    words: str

    def or_one_of(self, *names: str | None) -> "Constraint":
        choice = one_of(*names)
        return Constraint(
            lambda v: self.test(v) or choice.test(v), f"{self.words}, or {choice.words}"
        )


def _is(kind: type, value: Any) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def number(above: float, most: float = math.inf) -> Constraint:
    words = f"a number above {above:g}" + (f" and at most {most:g}" if most < math.inf else "")
    return Constraint(lambda v: _is(Real, v) and above < v <= most and v < math.inf, words)


def number_from(least: float, most: float = math.inf) -> Constraint:
    words = f"a number from {least:g}" + (f" to {most:g}" if most < math.inf else " up")
    return Constraint(lambda v: _is(Real, v) and least <= v <= most and v < math.inf, words)


def whole(least: int, most: float = math.inf) -> Constraint:
    words = f"a whole number from {least}" + (f" to {most:,}" if most < math.inf else " up")
    return Constraint(lambda v: _is(Integral, v) and least <= v <= most, words)


def one_of(*names: str | None) -> Constraint:
    words = " or ".join(map(repr, names))
    return Constraint(lambda v: (v is None or isinstance(v, str)) and v in names, words)


def span(end: Constraint) -> Constraint:
    def test(value: Any) -> bool:
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        return is_pair and all(map(end.test, value)) and value[0] <= value[1]

    return Constraint(test, f"a (low, high) range, each {end.words}")


FLAG = Constraint(lambda v: isinstance(v, bool | np.bool_), "True or False")
FUZZIFIER = number(1, MOST_M)

COMMON = {
    "n_clusters": Constraint(
        lambda v: whole(1).test(v) or span(whole(1)).test(v),
        "a whole number from 1 up, a (low, high) range of those",
    ).or_one_of("auto"),
    "m": FUZZIFIER.or_one_of("auto", "schwaemmle"),
    "init": Constraint(lambda v: np.ndim(v) == 2, "a 2-d array of centres").or_one_of(
        "auto", "k-means++", "random"
    ),
    "max_iter": whole(0, MOST_STEPS),
    "tol": number_from(0),
    "accelerate": FLAG,
    "balance": FLAG,
    "n_particles": whole(1, 10_000),
    "n_steps": whole(1, 100_000),
    "inertia": number_from(0, 1),
    "cognitive": number_from(0, 100),
    "social": number_from(0, 100),
    "sigma": number_from(0, 1),
    "lower_weight": number_from(0, 1),
    "device": one_of("cpu", "cuda", None),
    "n_jobs": Constraint(lambda v: _is(Integral, v) and v, "a whole number but 0").or_one_of(None),
    "random_state": Constraint(
        lambda v: whole(0).test(v) or isinstance(v, np.random.Generator | np.random.RandomState),
        "a whole number from 0 up, a NumPy generator",
    ).or_one_of(None),
}


def check(values: dict[str, Any], constraints: dict[str, Constraint]) -> None:
    for name, constraint in constraints.items():
        if name in values and not constraint.test(values[name]):
            raise ValueError(f"{name} must be {constraint.words}; got {values[name]!r}.")


def generator(random_state: Any) -> np.random.Generator:
    """Return a generator of our own, so that NumPy's global one is never touched."""
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    return np.random.default_rng(random_state)
