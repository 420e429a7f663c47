"""Applying a preparation, which is one transformer or a pipeline of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fuzzyswarm.exceptions import UnreadableRowError


def steps_of(preparation: Any) -> list[Any]:
    if not hasattr(preparation, "steps"):
        return [] if preparation in (None, "passthrough") else [preparation]
    return [step for _, part in preparation.steps for step in steps_of(part)]


def transform_kept(steps: Sequence[Any], X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the prepared rows, and for each row of X why it is set aside, or ""."""
    reasons, kept = np.full(len(X), "", object), np.arange(len(X))
    for step in steps:
        if not len(X):
            break
        try:
            if not hasattr(step, "transform_kept"):
                X = np.asarray(step.transform(X))
                continue
            X, found = step.transform_kept(X)
        except UnreadableRowError as error:
            cell = error.args[1:3] if step is steps[0] else (None, None)
            raise UnreadableRowError(int(kept[error.row]), cell[0], cell[1], error.fault) from None
        if len(X) < len(kept):
            reasons[kept], kept = found, kept[found == ""]
    return X, reasons
