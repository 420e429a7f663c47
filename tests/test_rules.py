"""The protocols of a rule and a distance, and one definition in Python and in compiled code."""

import math
import operator
from typing import NamedTuple

import numpy as np
import pytest
from numba import TypingError, types
from numpy.testing import assert_allclose, assert_array_equal
from operators import EXPRESSIONS, EveryOperator
from references import blobs

from fuzzyswarm.engine import numbers
from fuzzyswarm.engine.compiling import by_address, routine
from fuzzyswarm.engine.distances import Euclidean
from fuzzyswarm.engine.interpreted import apply_rule
from fuzzyswarm.engine.layout import OBJECTIVE, Model, Needs, moment_of, rule_statistics
from fuzzyswarm.engine.local import LocalBackend
from fuzzyswarm.engine.rules import Fuzzy
from fuzzyswarm.methods import METHODS
from fuzzyswarm.search.imbalance import balanced


def test_the_interpreted_rule_gives_the_textbook_values():
    found = apply_rule(Fuzzy(2.0), [1.0, 4.0], sample_weight=3)
    assert_allclose(found["memberships"], [0.8, 0.2])
    assert_allclose(found["weights"], [[3 * 0.64, 3 * 0.04]])
    assert found["objective"] == pytest.approx(3 * (0.64 + 0.04 * 4))
    assert_array_equal(apply_rule(Fuzzy(2.0), [4.0, 0.0])["memberships"], [0, 1])


@pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")
@pytest.mark.parametrize("method", [*METHODS, "balanced"])
def test_each_rule_gives_the_same_in_python_as_in_the_compiled_pass(method):
    X = blobs(150, 3, 3, spread=1.5)[0] + 30
    X[0] += 20  # noise, for the methods that know it
    fitted = METHODS.get(method, METHODS["fcm"]).build(n_clusters=3, m=1.7, random_state=0).fit(X)
    if method == "shape":
        X, fitted = fitted.transformer_.transform(X), fitted.mixture_
    sample_weight = np.random.default_rng(0).uniform(0.5, 2, len(X))
    backend, model = LocalBackend(X, sample_weight), fitted._model()
    parameters = {name: getattr(fitted, f"{name}_") for name, _ in model.parameters}
    state = model.pack(fitted.cluster_centers_, parameters)
    if method == "balanced":
        model, state = balanced(backend, model, state)

    names = "distances", "labels", "memberships", "grades"
    distances, labels, memberships, grades = backend.evaluate(model, state, *names)
    statistics = backend.sufficient_statistics(model, state)
    layout = statistics.layout
    own = state[:, layout.n_features + layout.n_distance_parameters :]
    rows = [apply_rule(model.rule, distances[i], own, sample_weight[i]) for i in range(len(X))]
    found = {name: np.array([row[name] for row in rows]) for name in rows[0]}

    assert_array_equal(found["label"], labels)
    assert_allclose(found["memberships"], memberships, atol=1e-12)
    if hasattr(model.rule, "write_grades"):
        assert_allclose(found["grades"], grades, atol=1e-12)
    assert found["objective"].sum() == pytest.approx(statistics.totals[OBJECTIVE], rel=1e-11)
    sums = rule_statistics(layout, statistics.totals)
    assert_allclose(found["statistics"].sum(axis=0), sums, atol=1e-9)
    for (plane, j), mass in np.ndenumerate(found["weights"].sum(axis=0)):
        if layout.spare:  # the Mahalanobis distance keeps its masses in its own sums
            compiled = statistics.totals[layout.first_extra :].reshape(3, 4, 4)[j, 3, 3]
        else:
            compiled = moment_of(statistics, plane, j, layout.width)
        assert mass == pytest.approx(compiled, rel=1e-11)


def test_every_listed_operator_has_an_expression():
    listed = (*numbers.ARITHMETIC, *numbers.UNARY, *numbers.COMPARISONS, *numbers.LOGICAL)
    assert {getattr(operator, name.split()[0]) for name in EXPRESSIONS} == {
        operator.abs if function is abs else function for function in listed
    }


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-13), (np.float32, 1e-5)])
def test_every_operator_gives_pythons_result_on_the_cpu(dtype, rtol):
    # The rule takes x and y from the distances to 1 and to -1, which are exact in both types.
    X = np.array([[0.0], [0.5], [-0.5], [2], [3], [-2]], dtype)
    centers = np.resize([1.0, -1.0], len(EXPRESSIONS))[:, None]
    rule = EveryOperator(2.0)
    (compiled,) = LocalBackend(X).evaluate(Model(Euclidean(1), rule), centers, "grades")
    for (cell,), row in zip(X.tolist(), compiled, strict=True):
        distances = (cell - centers[:, 0]) ** 2
        interpreted = apply_rule(rule, distances)["grades"]
        x, y = distances[:2].tolist()
        for j, (name, (_, meaning)) in enumerate(EXPRESSIONS.items()):
            expected = eval(meaning, {"x": x, "y": y, "m": 2.0, "nan": math.nan})
            assert_allclose([row[j], interpreted[j]], expected, rtol=rtol, err_msg=name)


@pytest.mark.parametrize(
    ("part", "name", "message"),
    [
        ("rule", "membership_stop", r"membership_stop is no hook of a rule. .* membership_step\?"),
        ("rule", "weigh", "weigh is no hook of a rule. A rule may define .*membership_step"),
        ("rule", "blend", "blend is no hook of a rule"),
        ("rule", "term", "term is no hook of a rule"),
        ("distance", "trem", r"trem is no hook of a distance. Did you mean term\?"),
    ],
)
def test_an_unknown_hook_is_an_error(part, name, message):
    model = Model(Euclidean(1), Fuzzy(2.0))
    own = getattr(model, part)
    model = model._replace(**{part: type("Mine", (type(own),), {name: lambda *_: 0})(*own)})
    with pytest.raises(TypeError, match=message):
        LocalBackend(np.zeros((3, 1))).evaluate(model, np.ones((1, 1)), "labels")


def test_a_rule_without_m_is_an_error():
    class Bare(NamedTuple):
        fuzzifier: float

        def needs(self):
            return Needs()

    with pytest.raises(TypeError, match="Bare must be a NamedTuple with m and needs"):
        LocalBackend(np.zeros((3, 1))).score(Model(Euclidean(1), Bare(2.0)), np.ones((1, 1)))


def add_one(number):
    return number + 1


def test_a_call_by_address_has_its_types_checked_when_it_is_compiled():
    address_for, call = by_address(add_one, lambda scalar: (types.intp,))
    caller = routine(lambda address, number: call(address, number))
    caller.compile((types.intp, types.intp))
    assert address_for(np.dtype(float))
    with pytest.raises(TypingError, match=r"add_one takes \(int64,\), but .* \(float64,\)"):
        caller.compile((types.intp, types.float64))
