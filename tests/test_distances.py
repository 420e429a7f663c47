import numpy as np
import pytest
from numpy.testing import assert_allclose
from references import blobs, memberships, start_for, textbook, with_holes
from scipy.spatial.distance import cdist

from fuzzyswarm import FuzzyCMeans, cluster_file, load_model, metrics, save_model

pytestmark = pytest.mark.filterwarnings("error")
LABELS = np.arange(700) % 3
X = blobs(700, 5, 1, spread=0)[0] + 8 * np.eye(3, 5)[LABELS]


def directions(rows, metric):
    rows = rows - rows.mean(axis=1, keepdims=True) * (metric == "correlation")
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def weighted_median(values, weights):
    known = ~np.isnan(values)
    return np.quantile(values[known], 0.5, weights=weights[known], method="inverted_cdf")


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_angular_updates(metric):
    centers = start_for(X, 3)
    model = FuzzyCMeans(m=1.7, metric=metric, **textbook(centers, 5)).fit(X)
    for _ in range(5):
        pulls = memberships(cdist(X, centers, metric), 1.7) ** 1.7
        centers = directions(pulls.T @ directions(X, metric), metric)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    assert_allclose(model.transform(X), cdist(X, centers, metric), atol=1e-10)


@pytest.mark.parametrize(
    "rows",
    [X, X.round(), with_holes(X, 0.1), X * 1e-9, X + 1e9, np.float32(X), np.tile(X, (40, 1)) ** 3],
    ids=["plain", "tied", "holed", "tiny", "offset", "float32", "skewed"],
)
def test_manhattan_updates(rows):
    centers = start_for(rows, 3)
    model = FuzzyCMeans(m=1.7, metric="manhattan", **textbook(centers, 4)).fit(rows)
    for _ in range(4):
        distances = 5 * np.nanmean(abs(rows[:, None] - centers), axis=2) + 1e-300
        pulls = memberships(distances, 1.7) ** 1.7 / np.mean(rows == rows, axis=1)[:, None]
        centers = np.array([[weighted_median(column, u) for column in rows.T] for u in pulls.T])
    assert_allclose(model.cluster_centers_, centers, rtol=1e-12, atol=1e-24)


def test_medians_of_zero_stay_right_over_many_updates():
    counts = np.random.default_rng(0).poisson(0.3 + 4 * np.eye(2, 6)[np.arange(200) % 2]) * 1.0
    model = FuzzyCMeans(m=1.3, metric="manhattan", **textbook(start_for(counts, 2), 60)).fit(counts)
    pulls = model.predict_proba(counts) ** 1.3
    expected = [[weighted_median(column, u) for column in counts.T] for u in pulls.T]
    assert_allclose(model.cluster_centers_, expected, atol=1e-14)
    assert model.objective_history_[-40:] == pytest.approx(model.objective_, rel=1e-12)


@pytest.mark.parametrize("balance", [False, True])
@pytest.mark.parametrize("metric", ["cosine", "correlation", "manhattan"])
def test_default_fits_with_holes_and_saved_models(metric, balance, tmp_path):
    rows = with_holes(X, 0.02)
    model = FuzzyCMeans(metric=metric, balance=balance, random_state=0).fit(rows)
    assert metrics.ari(LABELS, model.labels_) > 0.9
    assert metrics.validity_indices(model, rows)["silhouette"] > 0.5
    save_model(model, tmp_path / "model.json")
    assert_allclose(load_model(tmp_path / "model.json").predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(("metric", "value"), [("cosine", 0), ("correlation", 0.1)])
def test_a_row_with_no_direction_is_named(metric, value, tmp_path):
    spoilt, model = X.copy(), FuzzyCMeans(3, metric=metric).fit(X)
    spoilt[9] = value
    for use in (model.predict, model.fit):
        with pytest.raises(ValueError, match=r"Row 9 .*no direction"):
            use(spoilt)
    np.savetxt(tmp_path / "t.csv", spoilt, delimiter=",", header="a,b,c,d,e", comments="")
    result = cluster_file(tmp_path / "t.csv", n_clusters=3, parameters={"metric": metric})
    assert result.memberships["reason"].drop_nulls().to_list() == [f"no direction for the {metric}"]
    assert result.memberships["cluster"][9] is None
