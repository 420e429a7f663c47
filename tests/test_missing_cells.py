"""Whatever is missing, a centre stays among the rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fuzzyswarm import FuzzyCMeans, RoughCMeans
from fuzzyswarm.methods import METHODS

pytestmark = pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")

CASES = [*((name, {}) for name in METHODS), ("fcm", {"balance": True})]
CASES += [("fcm", {"metric": "manhattan"})]


def assert_within_ranges(centers, X):
    low, high = np.nanmin(X, axis=0), np.nanmax(X, axis=0)
    rounding = 1e-6 * (high - low)
    assert ((low - rounding <= centers) & (centers <= high + rounding)).all()


def six_clusters(seed, columns=100):
    rng = np.random.default_rng(seed)
    labels = rng.integers(6, size=200)
    return rng.normal(size=(6, columns))[labels] * 10 + rng.normal(size=(200, columns)), labels


def table_with_blanks(seed):
    """Blanks at random, in blocks, or in blocks beside outliers."""
    rng = np.random.default_rng([seed, 1])
    X, labels = six_clusters(seed, int(rng.choice([3, 8, 30])))
    if seed % 3 == 2:
        X[:3] *= rng.uniform(5, 100, (3, 1))
    X -= X.min() - 1  # positive, for the Jeffreys divergence
    if seed % 3 == 0:
        X[:, 1:][rng.random(X[:, 1:].shape) < 0.4] = np.nan
    else:
        for cluster in range(3):
            columns = 1 + np.flatnonzero(rng.random(X.shape[1] - 1) < 0.5)
            X[np.ix_(labels == cluster, columns)] = np.nan
    return X, int(rng.integers(4, 13))


@pytest.mark.parametrize(("method", "parameters"), CASES)
def test_centres_lie_within_the_columns_ranges(method, parameters):
    for seed in range(12):
        X, count = table_with_blanks(seed)
        model = METHODS[method].build(n_clusters=count, random_state=seed, **parameters).fit(X)
        assert_within_ranges(model.cluster_centers_, X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_surplus_centres_stay_put_in_columns_that_a_cluster_lacks(dtype):
    for seed in range(30):
        X, labels = six_clusters(seed)
        X[labels == 0, :2] = np.nan
        assert_within_ranges(FuzzyCMeans(8, random_state=0).fit(dtype(X)).cluster_centers_, X)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "noise"])
def test_a_cluster_takes_rows_with_columns_that_it_never_saw(method):
    for seed in range(3):
        whole, labels = six_clusters(seed, 30)
        whole += 100
        X = whole.copy()
        X[labels == 0, :2] = np.nan
        model = METHODS[method].build(n_clusters=6, random_state=0).fit(X)
        assert_array_equal(model.predict(whole), model.labels_)


def test_a_table_of_many_blanks_fits(shared_data):
    X = np.load(shared_data.parent / "faults" / "blanks.npy")
    assert_within_ranges(RoughCMeans(32, random_state=0).fit(X).cluster_centers_, X)
