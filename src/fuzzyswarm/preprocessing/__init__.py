"""Preparations: scikit-learn transformers that turn a user's columns into rows to cluster."""

from fuzzyswarm.preprocessing.power import PowerTransform
from fuzzyswarm.preprocessing.scaling import Scaling

#: The preparations that a saved model may hold, by their names in its file.
PREPARATIONS = {"scaling": Scaling, "power": PowerTransform}

__all__ = ["PREPARATIONS", "PowerTransform", "Scaling"]
