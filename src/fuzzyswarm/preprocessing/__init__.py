"""Preparations: scikit-learn transformers that turn a user's columns into rows to cluster."""

from fuzzyswarm.preprocessing.categories import CategoryEncoder
from fuzzyswarm.preprocessing.power import PowerTransform
from fuzzyswarm.preprocessing.scaling import Scaling
from fuzzyswarm.preprocessing.skew import Straightening

#: The preparations that a saved model may hold, by their names in its file.
PREPARATIONS = {
    "scaling": Scaling,
    "power": PowerTransform,
    "straightening": Straightening,
    "categories": CategoryEncoder,
}

__all__ = ["PREPARATIONS", "CategoryEncoder", "PowerTransform", "Scaling", "Straightening"]
