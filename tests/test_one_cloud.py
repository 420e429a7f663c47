"""One cloud gets `NoStructureWarning`, and separate clusters do not."""

import warnings

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.preprocessing import scale

from fuzzyswarm import FuzzyCMeans, GustafsonKessel
from fuzzyswarm.estimators import diagnostics
from fuzzyswarm.exceptions import NoStructureWarning
from fuzzyswarm.jobs import cluster_file
from fuzzyswarm.methods import METHODS
from fuzzyswarm.search.structure import is_one_cloud

CLOUDS = {
    "correlated": lambda rng, n, d: rng.normal(size=(n, d)) @ rng.normal(size=(d, d)),
    "lognormal": lambda rng, n, d: rng.lognormal(size=(n, d)),
    "exponential": lambda rng, n, d: rng.exponential(size=(n, d)),
    "t": lambda rng, n, d: rng.standard_t(2, (n, d)),
    "multivariate t": lambda rng, n, d: rng.normal(size=(n, d)) / rng.exponential(1, (n, 1)) ** 0.5,
    "uniform": lambda rng, n, d: rng.random((n, d)),
}


def cloud(kind, shape, seed=0):
    return CLOUDS[kind](np.random.default_rng(seed), *shape)


def blobs(sizes, n_features=2, gap=8.0):
    """Return round clusters in a line, `gap` deviations apart."""
    X = np.random.default_rng(0).normal(size=(sum(sizes), n_features))
    return X + np.repeat(np.arange(len(sizes)), sizes)[:, None] * gap / n_features**0.5


def warns(model, X, weights=None):
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.set_params(random_state=0).fit(X, sample_weight=weights)
    return any(warning.category is NoStructureWarning for warning in caught)


def sliced(X, n_clusters):
    labels = FuzzyCMeans(n_clusters, random_state=0).fit_predict(X)
    return is_one_cloud(X, labels, None, np.random.default_rng(0))


@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_warns_in_nine_of_ten_draws(kind):
    shapes = [(50, 1), (50, 200), (200, 2), (300, 5), (200, 30)]
    draws = [cloud(kind, shape, seed) for shape in shapes for seed in range(4)]
    chosen = [warns(FuzzyCMeans(), X) for X in draws]
    given = [sliced(scale(X), 3) for X in draws]
    assert np.mean(chosen + given) >= 0.9


def test_large_clouds_warn():
    draws = [cloud(kind, (100_000, d)) for kind in CLOUDS for d in (2, 4)]
    assert np.mean([sliced(X, 6) for X in draws]) >= 0.9


@pytest.mark.parametrize("change", ["missing cells", "weights"])
def test_missing_cells_and_weights_make_no_structure(change):
    rng, verdicts = np.random.default_rng(1), []
    for kind in [*CLOUDS] * 5:
        X, weights = CLOUDS[kind](rng, 500, 3), None
        if change == "weights":
            weights = 100 * rng.lognormal(size=500)
        else:
            X[np.arange(200), rng.integers(3, size=200)] = np.nan
        verdicts.append(warns(FuzzyCMeans((2, 6)), X, weights))
    assert np.mean(verdicts) >= 0.9


def test_weights_can_make_a_valley():
    X = np.linspace(-6, 6, 256)[:, None]
    assert warns(FuzzyCMeans((2, 4)), X)
    assert not warns(FuzzyCMeans((2, 4)), X, 1000 * np.exp(-((np.abs(X[:, 0]) - 3) ** 2)))


@pytest.mark.parametrize("name", METHODS)
def test_every_method_tells_one_cloud_from_clusters(name):
    model = METHODS[name].build(n_clusters=(2, 4))
    assert np.mean([warns(model, cloud("lognormal", (200, 3), seed)) for seed in range(10)]) >= 0.9
    assert not warns(model, blobs([100] * 3, 3) + 10)


def test_the_cosine_sees_one_cloud_and_clusters_of_directions():
    model, rng = FuzzyCMeans((2, 4), metric="cosine"), np.random.default_rng(0)
    assert np.mean([warns(model, cloud("exponential", (300, 20), s)) for s in range(10)]) >= 0.9
    rays = rng.normal(size=(300, 20)) + 8 * np.eye(20)[np.arange(300) % 2]
    assert not warns(model, rays * rng.exponential(size=(300, 1)))


def test_thin_parallel_clusters_are_separate():
    X = np.random.default_rng(0).normal(size=(400, 2)) * [10, 0.2]
    X[200:] += [5, 2]
    assert not warns(GustafsonKessel((2, 3)), X)


@pytest.mark.parametrize(
    ("sizes", "n_features", "gap"),
    [([25, 25], 1, 8), ([25, 25], 200, 16), ([5] * 10, 2, 30), ([50_000, 15], 2, 200)],
)
def test_small_and_rare_clusters_are_separate(sizes, n_features, gap):
    assert not sliced(blobs(sizes, n_features, gap), len(sizes))


@pytest.mark.parametrize("n_clusters", [2, 40])
def test_a_wrong_count_hides_no_clusters(n_clusters):
    grid = np.indices((5, 5)).reshape(2, -1).T
    X = np.random.default_rng(0).normal(size=(2500, 2)) + 8 * np.repeat(grid, 100, axis=0)
    assert not sliced(X, n_clusters)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_real_classes_are_not_one_cloud(load):
    X = load().data
    assert not warns(FuzzyCMeans((2, 12)), X)
    assert not warns(FuzzyCMeans((2, 12)), scale(X))


@pytest.mark.parametrize("name", ["wingnut", "twodiamonds", "s4", "unbalance", "seeds"])
def test_touching_and_uneven_clusters_are_not_one_cloud(shared_data, name):
    X = pl.read_csv(shared_data / "bench" / f"{name}.csv").drop("label").to_numpy()
    assert not warns(FuzzyCMeans((2, 20)), X)
    assert not warns(FuzzyCMeans((2, 20)), scale(X))


@pytest.mark.parametrize("stream", [False, True])
def test_the_command_tests_a_given_count(tmp_path, stream):
    def messages(X, n_clusters):
        pl.DataFrame(X).write_csv(tmp_path / "rows.csv")
        result = cluster_file(tmp_path / "rows.csv", n_clusters=n_clusters, stream=stream)
        return result.summary["warnings"]

    for n_clusters in 3, (3, 3):
        with pytest.warns(NoStructureWarning, match="^No cluster structure.* 3 clusters are slic"):
            assert len(messages(cloud("exponential", (500, 3)), n_clusters)) == 1
    assert not messages(blobs([100] * 3), 3)
    assert not messages(blobs([300]), 1)


def test_an_estimator_does_not_test_a_given_count(monkeypatch):
    monkeypatch.setattr(diagnostics, "is_one_cloud", lambda *_: pytest.fail("it paid for the test"))
    FuzzyCMeans(3, random_state=0).fit(cloud("uniform", (200, 2)))
