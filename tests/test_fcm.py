import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import LINE, blobs
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.metrics import calinski_harabasz_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fuzzyswarm import FuzzyCMeans, metrics
from fuzzyswarm.exceptions import CollapseWarning, NoStructureWarning, NotConvergedWarning

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, n_clusters="auto", **parameters):
    return FuzzyCMeans(n_clusters, random_state=0, **parameters).fit(X)


@pytest.fixture
def wide():
    rng, labels = np.random.default_rng(0), np.repeat(range(5), 20)
    return rng.normal(size=(100, 200)) + 0.7 * rng.normal(size=(5, 200))[labels], labels


def test_iris_gives_the_values_of_e1071():
    X, labels = load_iris(return_X_y=True)
    model = fit(X, 3, m=2, tol=1e-9)
    assert model.objective_ == pytest.approx(60.505711, abs=1e-6)
    setosa = model.cluster_centers_[model.labels_[0]]
    assert_allclose(setosa, [5.003966, 3.414089, 1.482816, 0.253546], atol=1e-6)
    scores = metrics.label_scores(labels, model.labels_) | metrics.validity_indices(model, X)
    assert_allclose([scores["accuracy"], scores["nmi"]], [0.8933, 0.7496], atol=1e-4)
    indices = [scores["xie_beni"], scores["partition_coefficient"]]
    assert_allclose(indices, [0.136908, 0.783397], atol=1e-6)


def test_one_column():
    model = fit(LINE, 2, m=2)
    assert_allclose(model.cluster_centers_[:, 0], [0.99798, 11.00202], atol=1e-5)
    assert model.objective_ == pytest.approx(3.95919, abs=1e-5)
    assert_allclose(model.predict_proba([[3], [6]])[:, 0], [0.9411, 0.5], atol=1e-4)
    indices = metrics.validity_indices(model, LINE)
    assert indices["partition_coefficient"] == pytest.approx(0.98654, abs=1e-5)
    assert indices["xie_beni"] == pytest.approx(0.006593, abs=1e-6)


def test_many_clusters_do_not_pile_up():
    rng, labels = np.random.default_rng(0), np.repeat(range(25), 20)
    X = rng.uniform(-100, 100, (25, 8))[labels] + rng.normal(size=(500, 8))
    assert metrics.ari(labels, fit(X, 25).labels_) == 1


@pytest.mark.parametrize("n_clusters", [5, "auto"])
def test_wide_rows_get_a_lower_m(wide, n_clusters):
    X, labels = wide
    model = fit(X, n_clusters)
    assert metrics.ari(labels, model.labels_) == 1
    directions = X - X.mean(axis=0)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    top = np.linalg.eigvalsh(directions.T @ directions / len(X))[-1]
    assert model.m_ == pytest.approx(1 + (1 / (1 - 2 * top) - 1) / 2, abs=1e-3)


def test_a_collapse_is_named_with_an_m_that_cures_it(wide):
    X, labels = wide
    with pytest.warns(CollapseWarning, match=r"collapsed at m=2.*lower m, such as") as caught:
        fit(X, 5, m=2)
    advised = float(str(caught[0].message).split("such as ")[1].split(",")[0])
    assert metrics.ari(labels, fit(X, 5, m=advised).labels_) == 1


def test_tight_clusters_in_far_groups_are_no_collapse():
    labels = np.arange(400) % 4
    X = np.array([[0], [20], [1e5], [1e5 + 20]])[labels] + blobs(400, 1, 1)[0]
    model = fit(X, 4)
    assert (model.m_, metrics.ari(labels, model.labels_)) == (2, 1)


def test_digits_do_not_collapse():
    X, labels = load_digits(return_X_y=True)
    assert metrics.ari(labels, fit(StandardScaler().fit_transform(X), 10).labels_) > 0.5


def test_schwaemmles_estimate_is_mfuzzs():
    assert fit(blobs(3000, 17, 2)[0], 2, m="schwaemmle").m_ == pytest.approx(1.149282, abs=1e-6)


@pytest.mark.parametrize(("factor", "m"), [(1, 1.001), (1000, 1.01)])
def test_m_near_one_is_crisp(factor, m):
    model = fit(factor * LINE, 2, m=m)
    assert_allclose(model.cluster_centers_, [[factor], [11 * factor]])
    assert_allclose(model.predict_proba(factor * LINE), np.repeat(np.eye(2), 3, axis=0), atol=1e-12)


@pytest.mark.parametrize("X", [LINE + 1.7e9, np.float32(LINE + 1e6), np.float32(LINE * 1e-30)])
def test_an_offset_or_tiny_units_cost_no_digits(X):
    expected = fit(LINE, 2).predict_proba(LINE)
    assert_allclose(fit(X, 2).predict_proba(X), expected, atol=1e-5)


def test_a_large_m_does_not_underflow_in_float32():
    X = blobs(600, 2, 30)[0]
    options = {"m": 30, "init": X[:30] + 0.1, "max_iter": 3, "tol": 0, "accelerate": False}
    expected = fit(X, **options).cluster_centers_
    assert_allclose(fit(np.float32(X), **options).cluster_centers_, expected, atol=1e-3)


def test_a_huge_code_for_a_missing_value_spoils_no_other_centre():
    X = np.vstack([LINE, [[-1e30]]])
    assert_allclose(fit(X, 3, m=2).cluster_centers_[:2, 0], [0.99798, 11.00202], atol=1e-4)


@pytest.mark.parametrize(
    "X",
    [
        np.uint8(20 * LINE),
        (20 * LINE).tolist(),
        pd.DataFrame(20 * LINE, columns=["x"]).astype("Int64"),
        pl.DataFrame({"x": 20 * LINE[:, 0]}),
    ],
)
def test_kinds_of_input(X):
    model = fit(X, 2)
    assert_allclose(model.cluster_centers_[:, 0], [19.96, 220.04], atol=1e-2)
    assert model.predict(X).tolist() == [0, 0, 0, 1, 1, 1]


def test_masked_cells_are_missing():
    X = np.hstack([LINE, LINE])
    X[0, 1] = 999
    masked = fit(np.ma.masked_equal(X, 999), 2).cluster_centers_
    assert_array_equal(masked, fit(np.where(X == 999, np.nan, X), 2).cluster_centers_)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("values", [["a", "b", "c"], np.arange(3).astype("datetime64[ms]")])
def test_a_column_that_holds_no_numbers_is_named(library, values):
    with pytest.raises(ValueError, match="Column 'odd'"):
        fit(library.DataFrame({"size": [1.0, 2, 9], "odd": values}), 2)


@pytest.mark.parametrize("rows", [50, 60_000])
@pytest.mark.parametrize(
    ("cells", "message"),
    [([1, np.inf], "column 'b'.*infinite"), ([np.nan] * 2, "no value"), ([1e200, 1], "too large")],
)
def test_an_unreadable_row_is_named(rows, cells, message):
    clean = pd.DataFrame(blobs(rows, 2, 2)[0], columns=["a", "b"])
    spoilt = clean.copy()
    spoilt.iloc[rows - 7] = cells
    for use in (lambda X: fit(X, 2), fit(clean, 2).predict):
        with pytest.raises(ValueError, match=f"Row {rows - 7} .*{message}"):
            use(spoilt)


def test_an_empty_column_is_named():
    with pytest.raises(ValueError, match="no value in column 1"):
        fit(np.hstack([LINE, LINE * np.nan]), 2)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 0}, "n_clusters must be"),
        ({"n_clusters": 2.5}, "n_clusters must be"),
        ({"n_clusters": (5, 2)}, "n_clusters must be"),
        ({"init": "best"}, "init must be"),
        ({"init": [[1, 2]]}, "init has the shape"),
        ({"init": [[1], [2]], "n_clusters": 3}, "init has 2 centres"),
        ({"max_iter": -1}, "max_iter must be"),
        ({"tol": -1}, "tol must be"),
    ],
)
def test_a_bad_parameter_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(LINE, **parameters)


@pytest.mark.parametrize("shape", [(1000, 2), (200, 2), (500, 5), (30_000, 3), (400, 30)])
def test_noise_has_no_structure(shape):
    with pytest.warns(NoStructureWarning, match="No cluster structure"):
        fit(np.random.default_rng(0).random(shape))


def test_a_tiny_clear_table_is_never_called_noise():
    counts = {FuzzyCMeans(random_state=seed).fit(LINE).n_clusters_ for seed in range(100)}
    assert counts == {2}


def test_equal_rows_are_one_cluster():
    with pytest.warns(NoStructureWarning):
        assert fit(np.ones((9, 2))).n_clusters_ == 1


def test_the_selection_scores_each_count():
    model = fit(blobs(900, 5, 6)[0], (3, 9))
    selection = model.selection_
    assert selection["n_clusters"].tolist() == list(range(3, 10))
    assert selection["n_clusters"][selection["score"].argmax()] == model.n_clusters_ == 6


def test_running_out_of_updates_is_said():
    with pytest.warns(NotConvergedWarning, match="max_iter=2"):
        fit(load_iris().data, 3, init="random", max_iter=2)


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_other_starts_reach_the_iris_optimum(init):
    assert fit(load_iris().data, 3, init=init).objective_ == pytest.approx(60.505711, abs=1e-5)


def test_a_rare_far_cluster_in_a_large_table_is_found():
    X, _ = blobs(400_000, 4, 3)
    X[1000:1010] += 2000
    model = fit(X, 4)
    assert np.flatnonzero(model.labels_ == 3).tolist() == list(range(1000, 1010))


def test_pipeline_and_grid_search():
    X, labels = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), FuzzyCMeans(3, random_state=0))
    assert metrics.ari(labels, pipeline.fit_predict(X)) > 0.89
    search = GridSearchCV(FuzzyCMeans(random_state=0), {"n_clusters": [2, 4, 8]}, cv=3)
    assert search.fit(blobs(300, 5, 4)[0]).best_params_ == {"n_clusters": 4}


def test_progress_shows_only_when_asked(capsys):
    fit(LINE)
    assert capsys.readouterr().err == ""
    fit(LINE, verbose=True)
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["s4", "a3", "unbalance", "d31", "dim128"])
def test_every_true_cluster_and_the_count_are_found(shared_data, name):
    table = pl.read_csv(shared_data / "bench" / f"{name}.csv")
    X, truth = table.drop("label").to_numpy(), table.group_by("label").mean().drop("label")
    for n_clusters in (len(truth), "auto"):
        distances = cdist(fit(X, n_clusters).cluster_centers_, truth.to_numpy())
        assert sorted(distances.argmin(axis=1)) == list(range(len(truth)))


@pytest.mark.parametrize("shape", [(120, 5000), (2000, 300)])
def test_the_count_of_long_rows_is_scored_in_all_their_columns(shape):
    X, labels = blobs(*shape, 7, spread=0.5)
    model = FuzzyCMeans(random_state=0).fit(X)
    assert metrics.ari(labels, model.labels_) == 1
    scores = {name: values[7 - 2] for name, values in model.selection_.items()}
    means = [X[labels == j].mean(axis=0) for j in range(7)]
    nearest, second = np.sort(cdist(X, means), axis=1)[:, :2].T
    assert scores["silhouette"] == pytest.approx((1 - nearest / second).mean(), rel=0.03)
    assert scores["calinski_harabasz"] == pytest.approx(
        calinski_harabasz_score(X, labels), rel=0.05
    )
