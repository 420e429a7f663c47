import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import blobs, memberships, squared_distances, start_for, textbook, weighted_means
from scipy.special import lambertw
from scipy.stats import gmean
from sklearn.datasets import load_iris

from fuzzyswarm import AdaptiveFCM, CenterWeightedFCM, FuzzyCMeans, JeffreysFCM, metrics
from fuzzyswarm.search.swarm import TIME_VARYING, particle_swarm

pytestmark = pytest.mark.filterwarnings("error")
IRIS, SPECIES = load_iris(return_X_y=True)
X = blobs(500, 5, 4, spread=2)[0] + 12
START = start_for(X, 4)


def two_blobs(sizes, seed, standardise):
    labels = np.repeat([0, 1], sizes)
    rows = np.random.default_rng(seed).normal(size=(len(labels), 2)) + np.outer(labels, [5, 0])
    return (rows - rows.mean(axis=0)) / rows.std(axis=0) if standardise else rows, labels


@pytest.mark.parametrize(
    ("m", "q", "objective", "weights"),
    [
        (2, 2, 61.006572, [0.84642, 1.01816, 1.16037]),
        (1.5, 3, 74.68713, [0.86937, 1.00986, 1.13902]),
    ],
)
def test_centre_weights_on_iris(m, q, objective, weights):
    model = CenterWeightedFCM(3, m=m, q=q, tol=1e-9, random_state=0).fit(IRIS)
    assert model.objective_ == pytest.approx(objective, abs=1e-5)
    assert_allclose(np.sort(model.center_weights_), weights, atol=1e-5)
    assert model.search_history_ is None


@pytest.mark.parametrize("shift", [0, 100])
def test_acvi_on_iris_ignores_the_origin(shift):
    rows = IRIS + shift
    model = CenterWeightedFCM(3, m=2, q=2, tol=1e-9, random_state=0).fit(rows)
    parts = model.cluster_centers_, model.predict_proba(rows), model.center_weights_
    assert_allclose([model.acvi_, metrics.acvi(rows, *parts)], 0.117599, atol=1e-6)


@pytest.mark.parametrize(
    ("build", "accuracy", "nmi"), [(AdaptiveFCM, 0.9067, 0.7571), (JeffreysFCM, 0.96, 0.8623)]
)
def test_the_baselines_on_iris(build, accuracy, nmi):
    scores = metrics.label_scores(SPECIES, build(3, m=2, random_state=0).fit_predict(IRIS))
    assert_allclose([scores["accuracy"], scores["nmi"]], [accuracy, nmi], atol=1e-4)


def test_the_jeffreys_objective_on_iris():
    assert JeffreysFCM(3, m=2).fit(IRIS).objective_ == pytest.approx(17.973557, abs=1e-5)


def test_centre_weighted_updates():
    centers, weights = START, np.ones(4)
    for _ in range(6):
        distances = squared_distances(X, centers)
        pulls = memberships(weights * distances, 1.7) ** 1.7
        scatter = (pulls * distances).sum(axis=0)
        centers, weights = weighted_means(X, pulls), (gmean(scatter) / scatter) ** (1 / 3)
    model = CenterWeightedFCM(m=1.7, q=3, **textbook(START, 6)).fit(X)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    assert_allclose(model.center_weights_, weights, atol=1e-10)
    expected = memberships(weights * squared_distances(X, centers), 1.7)
    assert_allclose(model.predict_proba(X), expected, atol=1e-10)
    assert_array_equal(model.predict(X), expected.argmax(axis=1))


@pytest.mark.parametrize("p", [2, 3])
def test_adaptive_updates(p):
    centers, floor = START, None
    for _ in range(6):
        distances = squared_distances(X, centers)
        pulls = memberships(distances, 1.7) ** 1.7
        errors = (pulls * distances).sum(axis=1, keepdims=True)
        floor = floor or 1e-3 * errors.mean()
        centers = weighted_means(X, pulls * (gmean(errors + floor) / (errors + floor)) ** (1 / p))
    model = AdaptiveFCM(m=1.7, p=p, **textbook(START, 6)).fit(X)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)


@pytest.mark.parametrize("rows", [X, np.exp(2 * (X - 12))], ids=["narrow", "skewed"])
def test_jeffreys_updates(rows):
    centers = start = start_for(rows, 4)
    for _ in range(6):
        distances = ((rows[:, None] - centers) * np.log(rows[:, None] / centers)).sum(axis=2)
        pulls = memberships(distances, 1.7) ** 1.7
        mean, geometric = weighted_means(rows, pulls), np.exp(weighted_means(np.log(rows), pulls))
        centers = mean / lambertw(np.e * mean / geometric).real
    model = JeffreysFCM(m=1.7, **textbook(start, 6)).fit(rows)
    assert_allclose(model.cluster_centers_, centers, rtol=1e-9)


def test_balance_ends_where_rows_weigh_one_over_their_clusters_size():
    rows, _ = two_blobs((900, 100), 0, False)
    model = FuzzyCMeans(2, m=2, balance=True, tol=1e-10, random_state=0).fit(rows)
    weights = 1 / np.bincount(model.labels_)[model.labels_, None]
    expected = weighted_means(rows, weights * model.predict_proba(rows) ** 2)
    assert_allclose(model.cluster_centers_, expected, atol=1e-8)


@pytest.mark.parametrize("model", [CenterWeightedFCM(q=1e9), AdaptiveFCM(p=1e9)])
def test_a_large_exponent_gives_fcm(model):
    settings = {"n_clusters": 3, "m": 2, "tol": 1e-9, "random_state": 0}
    expected = FuzzyCMeans(**settings).fit(IRIS).cluster_centers_
    assert_allclose(model.set_params(**settings).fit(IRIS).cluster_centers_, expected, atol=1e-6)


@pytest.mark.parametrize("standardise", [False, True])
@pytest.mark.parametrize("model", [FuzzyCMeans(2, balance=True), CenterWeightedFCM(2)])
def test_a_small_cluster_is_found_and_equal_ones_lose_nothing(model, standardise):
    def mean_ari(model, sizes):
        draws = (two_blobs(sizes, seed, standardise) for seed in range(10))
        model.set_params(random_state=0)
        return np.mean([metrics.ari(labels, model.fit_predict(rows)) for rows, labels in draws])

    assert mean_ari(model, (1900, 100)) > 0.85
    assert mean_ari(model, (1000, 1000)) > mean_ari(FuzzyCMeans(2), (1000, 1000)) - 0.02


def test_one_outlier_is_no_small_cluster():
    rows, labels = two_blobs((150, 150), 0, False)
    rows[0] = [2, 30]
    assert metrics.ari(labels, CenterWeightedFCM(2, random_state=0).fit_predict(rows)) > 0.9


def test_the_swarm_finds_the_least_acvi_in_its_box():
    box = {"m_range": (1.5, 2.5), "q_range": (2, 6)}
    model = CenterWeightedFCM(3, n_steps=12, random_state=0, **box).fit(IRIS)
    history = model.search_history_
    assert len(history["acvi"]) == 12
    assert (history["m"][-1], history["q"][-1]) == (model.m_, model.q_)
    assert 1.5 <= model.m_ <= 2.5 and 2 <= model.q_ <= 6
    grid = [CenterWeightedFCM(3, m=m, q=q) for m in (1.5, 2, 2.5) for q in (2, 4, 6)]
    assert model.acvi_ < 1.005 * min(each.fit(IRIS).acvi_ for each in grid)


def test_the_swarm_finds_the_bottom_of_a_bowl():
    rng, bounds = np.random.default_rng(0), (np.full(3, -5.0), np.full(3, 5.0))

    def visit(positions):
        return positions, ((positions - [1, -2, 3]) ** 2).sum(axis=1)

    flight = particle_swarm(rng.uniform(*bounds, (20, 3)), visit, bounds, TIME_VARYING, 80, rng)
    assert_allclose(flight.positions[-1], [1, -2, 3], atol=1e-3)
    assert (np.diff(flight.fitness) <= 0).all()


@pytest.mark.parametrize("rows", [150, 900, 60_000])
@pytest.mark.parametrize("powers", [(2, 6), (2, 2), (6, 6)])
def test_outliers_capture_no_adaptive_centre(rows, powers):
    rng, labels = np.random.default_rng(0), np.arange(rows) % 3
    outliers = rng.normal(size=(rows // 50, 2))
    outliers *= (10 ** rng.uniform(*powers, rows // 50) / np.hypot(*outliers.T))[:, None]
    table = np.vstack([rng.normal(size=(rows, 2)) + 8 * np.eye(3, 2)[labels], outliers])
    found = AdaptiveFCM(3, random_state=0).fit_predict(table)
    assert metrics.accuracy(labels, found[:rows]) >= 0.99


def test_sparse_clusters_are_no_outliers(shared_data):
    table = pl.read_csv(shared_data / "bench" / "unbalance.csv")
    found = AdaptiveFCM(8, random_state=0).fit_predict(table.drop("label"))
    assert metrics.ari(table["label"], found) > 0.999


@pytest.mark.parametrize("value", [0, -1])
def test_jeffreys_names_a_cell_that_is_not_positive(value):
    spoilt = IRIS.copy()
    spoilt[7, 2] = value
    for use in (JeffreysFCM(3).fit, JeffreysFCM(3).fit(IRIS).predict):
        with pytest.raises(ValueError, match=f"Row 7 .*column 2: {value} is not above 0"):
            use(spoilt)


def test_smote_in_imbalanced_learns_pipeline():
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    rows, labels = two_blobs((1900, 100), 0, False)
    pipeline = make_pipeline(SMOTE(random_state=0), FuzzyCMeans(2)).fit(rows, labels)
    assert metrics.ari(labels, pipeline.predict(rows)) > 0.85
