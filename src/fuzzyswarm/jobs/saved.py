"""Saved models: JSON, never a pickle, so that opening one runs no code."""

import json
import math
import os
import tempfile
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyswarm.estimators.records import from_record, to_record
from fuzzyswarm.metrics.inputs import as_matrix
from fuzzyswarm.tables import Scaling, Table
from fuzzyswarm.tables.limits import MAX_MODEL_BYTES
from fuzzyswarm.tables.request import Template, refuse_missing

FORMAT = "fuzzyswarm model"
FORMAT_VERSION = 1
_DAMAGE = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class TableModel:
    """A model that was fitted to a file, with the scaling between the file's units and its own.

    Attributes
    ----------
    estimator : estimator
        It works on scaled rows.
    template : Template
        The columns that it needs, in `template.features`, and how its file was laid out.
    scaling : Scaling
    profiles : bool
    """

    estimator: Any
    template: Template
    scaling: Scaling
    profiles: bool = False

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's cluster, or -1 for a row that is set aside. X is in the file's units.

        A frame's columns match by name, and an array's by position.
        """
        return self._apply(self.estimator.predict, X, -1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the memberships, or NaN for a row that is set aside."""
        return self._apply(self.estimator.predict_proba, X, np.nan)

    def _apply(self, predict: Any, X: Any, blank: float) -> np.ndarray:
        features = self.template.features
        if hasattr(X, "columns"):
            refuse_missing(features, list(X.columns))
            X = X[features]
        values = as_matrix(X, "X", dtype=np.float64, ensure_2d=False, ensure_min_samples=0)
        if values.ndim != 2 or values.shape[1] != len(features):
            raise ValueError(f"X has the shape {values.shape}, but needs {len(features)} columns")
        rows, reasons = self.scaling.apply(Table.of(values, features))
        found = predict(rows if len(rows) else self.estimator.cluster_centers_)[: len(rows)]
        result = np.full((len(values), *found.shape[1:]), blank, found.dtype)
        result[reasons == ""] = found
        return result


def model_text(model: Any) -> str:
    record: dict[str, Any] = {"format": FORMAT, "format_version": FORMAT_VERSION}
    if isinstance(model, TableModel):
        scaling = asdict(model.scaling)
        record["table"] = {**asdict(model.template), "scaling": scaling, "profiles": model.profiles}
        model = model.estimator
    return json.dumps(record | to_record(model), allow_nan=False) + "\n"


def save_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, or a `TableModel`, as JSON. A failed write changes nothing."""
    text, target = model_text(model), Path(path)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as stage:
        (Path(stage) / target.name).write_text(text, "utf-8")
        (Path(stage) / target.name).replace(target)


def _table_model(estimator: Any, table: dict[str, Any]) -> TableModel:
    scaling, profiles = Scaling(**table.pop("scaling")), bool(table.pop("profiles"))
    template, columns = Template(**table), estimator.n_features_in_
    names = {name for name in template.features if isinstance(name, str)}
    if not len(names) == len(template.features) == columns:
        raise ValueError("its columns and its centres do not match")
    scaling.check(columns)
    if scaling.offset and scaling.spread:  # NumPy keeps very large whole numbers as objects.
        offset, spread = np.array([scaling.offset, scaling.spread], np.float64).tolist()
        scaling = replace(scaling, offset=offset, spread=spread)
    return TableModel(estimator, template, scaling, profiles)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError("it holds a number that is not finite")
    return number


def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a saved model.

    Returns
    -------
    estimator or TableModel
        The fitted estimator that `save_model` was given, or for a command's model.json a
        `TableModel`, which takes rows in the file's own units.

    Raises
    ------
    ValueError
        If the file is no model, is damaged, or comes from a newer version.
    """
    try:
        if Path(path).stat().st_size > MAX_MODEL_BYTES:
            raise ValueError(f"{path}: a model may hold {MAX_MODEL_BYTES // 10**6:,} MB at most")
        content = Path(path).read_bytes()
    except OSError as error:
        raise ValueError(f"{path}: cannot read the model: {error.strerror}") from error
    try:
        record = {}
        if b"{" in content[:64]:
            record = json.loads(content, parse_float=_finite, parse_constant=_finite)
        is_model = record.get("format") == FORMAT
        if is_model and record["format_version"] <= FORMAT_VERSION:
            estimator = from_record(record)
            return _table_model(estimator, record["table"]) if "table" in record else estimator
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path}: the model is damaged: {cause}") from error
    if not is_model:
        raise ValueError(f"{path}: this is not a fuzzyswarm model; look for model.json")
    raise ValueError(
        f"{path}: the model has format version {record['format_version']}, which is newer than "
        f"this fuzzyswarm reads ({FORMAT_VERSION}); upgrade fuzzyswarm"
    )
