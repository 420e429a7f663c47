"""Preparations: scikit-learn transformers that turn a user's columns into rows to cluster."""

from fuzzyswarm.preprocessing.categories import CategoryEncoder
from fuzzyswarm.preprocessing.expression import (
    CountNormalization,
    IntensityNormalization,
    Replicates,
)
from fuzzyswarm.preprocessing.power import PowerTransform
from fuzzyswarm.preprocessing.scaling import Scaling
from fuzzyswarm.preprocessing.skew import Straightening

#: The preparations that a saved model may hold, by their names in its file.
PREPARATIONS = {
    "scaling": Scaling,
    "power": PowerTransform,
    "straightening": Straightening,
    "categories": CategoryEncoder,
    "counts": CountNormalization,
    "intensities": IntensityNormalization,
    "replicates": Replicates,
}

__all__ = [
    "PREPARATIONS",
    "CategoryEncoder",
    "CountNormalization",
    "IntensityNormalization",
    "PowerTransform",
    "Replicates",
    "Scaling",
    "Straightening",
]
