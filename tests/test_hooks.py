"""What a reader of `help()`, and the writer of a new method, can rely on."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import blobs
from scipy.stats import skew
from sklearn.preprocessing import PowerTransformer, scale

from fuzzyswarm import FuzzyCMeans, ShapeAdaptiveFCM
from fuzzyswarm.exceptions import NotConvergedWarning
from fuzzyswarm.methods import METHODS
from fuzzyswarm.preprocessing.power import PowerTransform


@pytest.mark.parametrize("method", METHODS)
def test_help_gives_each_parameter_once_with_its_type_and_default(method):
    model = METHODS[method].build()
    section = re.split(r"\n\w+\n-+\n", model.__doc__)[1]
    entries = re.findall(r"^(\w+) : (.+)", section, re.MULTILINE)
    assert sorted(name for name, _ in entries) == sorted(model.get_params())
    for name, kind in entries:
        default = getattr(type(model), name)
        written = f'"{default}"' if isinstance(default, str) else repr(default).removesuffix(".0")
        assert kind.endswith((f"default={written}".replace("e-0", "e-"), "optional")), name
    assert "Any" not in str(model.__init__.__annotations__)


def test_a_misspelt_hook_is_an_error():
    with pytest.raises(TypeError, match=r"_minimise is no hook. Did you mean _minimize"):
        type("Mine", (FuzzyCMeans,), {"_minimise": lambda *_: None})


def test_shape_adaptive_is_its_transformer_and_then_its_mixture():
    X = np.exp(blobs(300, 3, 3)[0] / 5)
    model = ShapeAdaptiveFCM(3, random_state=0).fit(X)
    memberships = model.mixture_.predict_proba(model.transformer_.transform(X))
    assert_allclose(memberships, model.predict_proba(X))


def test_shape_adaptive_says_when_it_has_not_converged():
    X = blobs(600, 3, 3, spread=1.5)[0]
    with pytest.warns(NotConvergedWarning):
        ShapeAdaptiveFCM(3, max_iter=1, random_state=0).fit(X)
    with warnings.catch_warnings(action="error"):
        ShapeAdaptiveFCM(3, max_iter=1000, random_state=0).fit(X)


def test_the_power_transform_agrees_with_scikit_learns_and_leaves_out_constants():
    X = np.random.default_rng(0).gamma(4, size=(2000, 2)) * [1, -1]
    transform = PowerTransform().fit(np.column_stack([X, np.ones(len(X))]))
    assert_allclose(
        transform.parameters_[2, :2], PowerTransformer().fit(scale(X)).lambdas_, atol=0.13
    )
    points = transform.transform(np.column_stack([X, np.ones(len(X))]))
    assert_allclose(skew(points), [0, 0], atol=0.25)
    assert_allclose(transform.inverse_transform(points)[:, :2], X)
