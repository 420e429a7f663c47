"""The scalings and projections in which a sample's clusters are sought."""

import numpy as np

from fuzzyswarm.engine.layout import Array
from fuzzyswarm.preprocessing.projection import Projection
from fuzzyswarm.search.sample import Sample

# Past the first, covariances and neighbours are mostly noise, which leading components leave out.
_WIDE_COLUMNS, _COMPONENTS = 80, 50
_LONG_ROW, _SAME_LENGTH = 20, 0.01  # the second allows for numbers that were saved rounded
_ALIKE = 3  # columns whose deviations are within this factor are taken to share one unit


def deviations_of(sample: Sample) -> Array:
    """Return each column's deviation over the cells that it has, and 0 for a constant one."""
    weights, gaps = sample.row_weights, sample.filled - sample.mean
    known = np.maximum(weights @ ~np.isnan(sample.X), 1e-300)
    return np.where(sample.bounds[0] < sample.bounds[1], np.sqrt(weights @ gaps**2 / known), 0)


def share_a_unit(deviations: Array) -> bool:
    return bool(deviations.max() <= _ALIKE * deviations.min(where=deviations > 0, initial=np.inf))


def are_directions(X: Array) -> bool:
    """Say whether long rows all have one length, as the embeddings of texts and images do."""
    lengths = np.linalg.norm(X, axis=1)
    return bool(
        X.shape[1] >= _LONG_ROW and np.ptp(lengths) < _SAME_LENGTH * lengths.mean() and X.min() < 0
    )


def scaled_by(sample: Sample, spreads: Array, reduces: bool = True) -> Projection:
    """Return the projection that divides each column by its spread, and reduces a wide table."""
    scaling = Projection(sample.mean, 1 / np.where(spreads > 0, spreads, np.inf))
    if not (reduces and is_wide(sample)):
        return scaling
    from sklearn.utils.extmath import randomized_svd

    points = scaling.transform(sample.filled) * np.sqrt(sample.row_weights)[:, None]
    count = min(_COMPONENTS, len(points))
    return scaling.set_params(axes=randomized_svd(points, count, n_iter=3, random_state=0)[2].T)


def is_wide(sample: Sample) -> bool:
    return sample.shape[1] > _WIDE_COLUMNS


def seen_through(view: Projection | None, sample: Sample) -> Sample:
    return sample if view is None else sample.like(view.transform(sample.X))
