"""A fitted estimator or preparation as plain values, and back."""

import math
from typing import Any

import numpy as np

from fuzzyswarm.methods import METHODS
from fuzzyswarm.preprocessing import PREPARATIONS

# These say how a fit ran on one machine, and must not bind the next.
_UNSAVED = ("n_jobs", "verbose", "device")


def plain(value: Any) -> Any:
    """Return the value in JSON's types, with None for a number that is undefined."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_record(model: Any) -> dict[str, Any]:
    """Return what prediction needs. The training rows' labels are not part of it."""
    if type(model).__name__ not in {method.estimator for method in METHODS.values()}:
        raise TypeError(
            f"only fuzzyswarm's own estimators can be saved, not {type(model).__name__}"
        )
    settings = {name: value for name, value in model.get_params().items() if name not in _UNSAVED}
    if callable(settings.get("metric")):
        raise TypeError("a model whose metric is a function cannot be saved as JSON; use pickle")
    if not isinstance(settings["random_state"], int | np.integer):
        settings["random_state"] = None
    if not isinstance(settings["init"], str):
        settings["init"] = np.asarray(settings["init"])
    record = {
        "estimator": type(model).__name__,
        "parameters": settings,
        "feature_names": getattr(model, "feature_names_in_", None),
        "fitted": model.get_fitted(),
    }
    return dict(plain(record))


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return np.array(value, np.float64)
    return math.nan if value is None else value


def from_record(record: dict[str, Any]) -> Any:
    """Return the fitted estimator. A record that is not sound raises an error."""
    methods = {method.estimator: method for method in METHODS.values()}
    if record["estimator"] not in methods:
        raise ValueError(f"there is no estimator {record['estimator']!r}")
    model = methods[record["estimator"]].build()
    for name, value in record["parameters"].items():
        is_range = isinstance(value, list) and name != "init"
        model.set_params(**{name: tuple(value) if is_range else value})
    model.set_fitted({name: _restored(value) for name, value in record["fitted"].items()})
    if (names := record["feature_names"]) is not None:
        if len(names) != model.n_features_in_:
            raise ValueError("its columns and its centres do not match")
        model.feature_names_in_ = np.array(names, object)
    return model


def step_to_record(step: Any) -> dict[str, Any]:
    """Return a preparation's parameters, and each public attribute that ends in an underscore."""
    names = {kind: name for name, kind in PREPARATIONS.items()}
    if type(step) not in names:
        raise TypeError(f"{type(step).__name__} cannot be saved, since it is not in PREPARATIONS")
    fitted = {key[:-1]: value for key, value in vars(step).items() if key[-1] == "_" != key[0]}
    record = {"name": names[type(step)], "parameters": step.get_params(), "fitted": fitted}
    return dict(plain(record))


def step_from_record(record: dict[str, Any]) -> Any:
    if record["name"] not in PREPARATIONS:
        raise ValueError(f"there is no preparation {record['name']!r}")
    step = PREPARATIONS[record["name"]](**record["parameters"])
    for name, value in record["fitted"].items():
        if isinstance(value, list):
            value = np.array(value)
            # NumPy keeps None, which stands for NaN, and very large whole numbers as objects.
            value = value.astype(np.float64) if value.dtype == object else value
        vars(step)[f"{name}_"] = value
    if hasattr(step, "check_fitted"):
        step.check_fitted()
    return step
