import warnings

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import blobs, fcm, memberships, squared_distances, start_for, textbook, with_holes
from references import weighted_means as means
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from sklearn.metrics import davies_bouldin_score
from sklearn.preprocessing import scale

from fuzzyswarm import (
    FuzzyCMeans,
    RoughCMeans,
    RoughFuzzyCMeans,
    RoughSwarmFCM,
    ShadowedCMeans,
    ShadowedRoughCMeans,
    SwarmFCM,
    cluster_file,
)
from fuzzyswarm.exceptions import CollapseWarning
from fuzzyswarm.methods import METHODS
from fuzzyswarm.search.center_swarm import Swarm, minimize_centers
from fuzzyswarm.search.sample import Sample
from fuzzyswarm.search.sample import fcm as fcm_model
from fuzzyswarm.search.swarm import Coefficients

pytestmark = pytest.mark.filterwarnings("error")
X = blobs(600, 3, 4, spread=2)[0]
START = start_for(X, 4)
WINE = scale(load_wine().data)
WITH_SETS = ["rp-fcm", "rcm", "rfcm", "scm", "srcm"]


def rough_fuzzy_sets(U, sigma):
    ranked = np.sort(U, axis=1)
    sure = ranked[:, -1:] - ranked[:, -2:-1] > sigma
    return sure & (ranked[:, -1:] == U), ~sure & (ranked[:, -2:-1] <= U)


def rough_sets(D, ratio):
    upper = np.sqrt(D) <= ratio * np.sqrt(D.min(axis=1, keepdims=True))
    sure = upper.sum(axis=1, keepdims=True) == 1
    return upper & sure, upper & ~sure


def shadow_threshold(u):
    def imbalance(alpha):
        low, high = u <= alpha, u >= u.max() - alpha
        return abs(u[low].sum() + (u.max() - u[high]).sum() - (~low & ~high).sum())

    return min(np.linspace(u.min(), (u.min() + u.max()) / 2, 4000), key=imbalance)


@pytest.mark.parametrize("rows", [X, with_holes(X, 0.05)], ids=["whole", "holed"])
@pytest.mark.parametrize("build", [RoughFuzzyCMeans, RoughSwarmFCM])
def test_rough_fuzzy_updates(build, rows):
    centers = START
    for _ in range(4):
        U = memberships(squared_distances(rows, centers), 1.8)
        lower, boundary = rough_fuzzy_sets(U, 0.28)
        centers = 0.9 * means(rows, lower * U**1.8) + 0.1 * means(rows, boundary * U**1.8)
    model = build(m=1.8, **textbook(START, 4)).fit(rows)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    lower, boundary = rough_fuzzy_sets(model.predict_proba(rows), 0.28)
    assert_array_equal(model.predict_sets(rows), (lower, lower | boundary))


def test_rough_updates():
    centers = START
    for _ in range(4):
        lower, boundary = rough_sets(squared_distances(X, centers), 1.4)
        centers = 0.7 * means(X, lower) + 0.3 * means(X, boundary)
    model = RoughCMeans(ratio=1.4, **textbook(START, 4)).fit(X)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    lower, boundary = rough_sets(squared_distances(X, centers), 1.4)
    assert_array_equal(model.predict_sets(X), (lower, lower | boundary))


@pytest.mark.parametrize("m", [2, 1.5])
def test_shadowed_updates(m):
    U = memberships(squared_distances(X, START), m)
    shadowed, rough = (
        build(m=m, **textbook(START, 1)).fit(X) for build in (ShadowedCMeans, ShadowedRoughCMeans)
    )
    alphas = np.array([shadow_threshold(u) for u in U.T])
    low, high = shadowed.thresholds_.T
    assert_allclose([low, high], [alphas, U.max(axis=0) - alphas], atol=3 / 512)
    core, excluded = high <= U, low > U
    pulls = np.where(core, 1, np.where(excluded, U ** (m**m), U**m))
    assert_allclose(shadowed.cluster_centers_, means(X, pulls), atol=1e-10)
    expected = 0.7 * means(X, core) + 0.3 * means(X, ~core & ~excluded)
    assert_allclose(rough.cluster_centers_, expected, atol=1e-10)


def test_shadow_thresholds_follow_the_fit():
    model = ShadowedCMeans(m=2, init=START).fit(X)
    alphas = [shadow_threshold(u) for u in model.predict_proba(X).T]
    assert_allclose(model.thresholds_[:, 0], alphas, atol=3 / 512)


@pytest.mark.parametrize("method", WITH_SETS)
def test_sets_keep_the_rules_of_rough_sets_on_new_rows(method):
    model = METHODS[method].build(n_clusters=4, random_state=0).fit(X)
    new = np.random.default_rng(1).normal(scale=4, size=(500, 3))
    lower, upper = model.predict_sets(new)
    sure = lower.any(axis=1)
    assert 0 < sure.mean() < 1
    assert_array_equal(lower[sure], np.eye(4, dtype=bool)[model.predict(new)[sure]])
    assert_array_equal(upper[sure], lower[sure])
    assert upper[np.arange(500), model.predict(new)].all()


def test_no_margin_makes_every_row_core():
    model = RoughFuzzyCMeans(2, sigma=0).fit([[0], [0], [2], [2]])
    assert model.predict_sets([[0], [1], [0.9], [50]])[0].sum(axis=1).tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("method", WITH_SETS)
def test_an_empty_set_makes_no_nan(method):
    start = np.vstack([START, np.full(3, 1e3)])
    with warnings.catch_warnings(action="ignore", category=CollapseWarning):
        model = METHODS[method].build(m=2, **textbook(start, 3)).fit(X)
    assert np.isfinite(model.cluster_centers_).all()


def test_a_cycle_ends_the_fit():
    rows = np.array([2.0, 4.0, 9.0, 11.0, 16.0, 18.0])[:, None]
    settings = {"ratio": 1.5, "init": rows[[0, -1]], "m": 2}
    path = [
        RoughCMeans(**settings, tol=0, max_iter=n).fit(rows).cluster_centers_ for n in (9, 10, 11)
    ]
    assert abs(path[0] - path[1]).max() > 0.1
    assert_array_equal(path[0], path[2])
    assert RoughCMeans(**settings).fit(rows).n_iter_ < 9


def test_the_ratio_shrinks_until_every_cluster_has_a_lower_set():
    rows, _ = blobs(300, 100, 3, spread=0.5)
    model = RoughCMeans(3, random_state=0).fit(rows)
    assert model.ratio_ < 1.5
    assert model.predict_sets(rows)[0].any(axis=0).all()


def test_a_swarm_step():
    particles = X[:20].reshape(5, 4, 3) + 0.1
    swarm = Swarm(5, 3, Coefficients.constant(0.72, 1.49, 1.49))
    found = minimize_centers(
        Sample(X), fcm_model(3), particles, swarm, np.random.default_rng(0), None
    )

    rng, velocity = np.random.default_rng(0), 0
    own, own_fitness = particles.copy(), np.full(5, np.inf)
    for _ in range(3):
        particles = np.array([fcm(X, each, 2, 1) for each in particles])
        distances = [squared_distances(X, each) for each in particles]
        fitness = np.array([(memberships(D, 2) ** 2 * D).sum() for D in distances])
        own[fitness < own_fitness] = particles[fitness < own_fitness]
        own_fitness = np.minimum(own_fitness, fitness)
        best, (r1, r2) = own[own_fitness.argmin()], rng.random((2, 5, 4, 3))
        velocity = 0.72 * velocity + 1.49 * (r1 * (own - particles) + r2 * (best - particles))
        particles = np.clip(particles + velocity, X.min(axis=0), X.max(axis=0))
    assert_allclose(found.positions[-1], best, atol=1e-10)
    assert found.fitness[-1] == pytest.approx(own_fitness.min())


@pytest.mark.parametrize("guide", [None, "pca"])
def test_a_swarm_is_no_worse_than_fcm_from_its_start(guide):
    rows, _ = blobs(900, 2, 12, spread=12)
    gains = []
    for seed in range(6):
        start = np.random.default_rng(seed).permutation(rows)[:12]
        swarm = SwarmFCM(init=start, guide=guide, random_state=seed).fit(rows)
        gains.append(FuzzyCMeans(init=start).fit(rows).objective_ / swarm.objective_)
        assert len(swarm.search_history_["objective"]) == 20
    assert min(gains) > 1 - 1e-8 and max(gains) > 1.05


@pytest.mark.parametrize("init", ["auto", "k-means++"])
def test_the_guided_swarm_ignores_the_order_of_the_columns(init):
    model = SwarmFCM(5, guide="pca", m=1.4, init=init, random_state=0)
    labels, history = model.fit_predict(WINE), model.search_history_["objective"]
    assert_array_equal(model.fit_predict(WINE[:, np.random.default_rng(0).permutation(13)]), labels)
    assert_allclose(model.search_history_["objective"], history, rtol=1e-8)


def test_the_walk_keeps_the_patents_schedule_and_fills_in_around_the_best():
    rows, _ = blobs(1500, 6, 27, spread=8)
    model = RoughSwarmFCM((20, 45), random_state=0).fit(rows)
    selection = model.selection_
    assert selection["n_clusters"].tolist() == [
        *range(20, 25),
        26,
        27,
        28,
        30,
        32,
        34,
        36,
        39,
        42,
        45,
    ]
    assert model.n_clusters_ == 27
    expected = davies_bouldin_score(rows, model.labels_)
    assert selection["davies_bouldin"].min() == pytest.approx(expected)


def test_the_patents_pruning_stops_when_no_lower_set_is_small():
    rows, _ = blobs(2000, 2, 4, spread=20)

    def visited(least):
        model = RoughSwarmFCM((2, 8), prune="cardinality", min_cardinality=least, random_state=0)
        return model.fit(rows).selection_["n_clusters"].tolist()

    with pytest.warns(match="Pruning stopped at 8"):
        assert visited(20) == [8]
    with pytest.warns(match="Pruning stopped at 4"):
        assert visited(400) == [4, 5, 6, 7, 8]


def test_the_result_file_says_which_rows_lie_between(tmp_path):
    path = tmp_path / "line.csv"
    path.write_text("name,x\na,0\nb,1\nc,2\nmid,6.1\nblank,\nd,10\ne,11\nf,12\n")
    cluster_file(path, tmp_path / "out", method="rfcm", n_clusters=2)
    table = pl.read_csv(tmp_path / "out" / "memberships.csv")
    assert table["region"].to_list() == [*["core"] * 3, "boundary", None, *["core"] * 3]
    assert table["also_in"].to_list() == [*[None] * 3, 1 - table["cluster"][3], *[None] * 4]


@pytest.mark.parametrize("method", ["pso-fcm", "pca-pso-fcm", *WITH_SETS])
@pytest.mark.parametrize("name", ["s1", "r15", "a1"])
def test_every_true_cluster_is_found(shared_data, name, method):
    table = pl.read_csv(shared_data / "bench" / f"{name}.csv")
    truth = table.group_by("label").mean().drop("label").to_numpy()
    n_clusters = "auto" if method == "rp-fcm" else len(truth)
    model = METHODS[method].build(n_clusters=n_clusters, random_state=0).fit(table.drop("label"))
    assert sorted(cdist(model.cluster_centers_, truth).argmin(axis=1)) == list(range(len(truth)))
