import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import blobs, memberships, squared_distances, start_for, textbook, weighted_means
from scipy.spatial.distance import cdist

from fuzzyswarm import FuzzyCMeans, NoiseFCM, PossibilisticFCM, cluster_file, cluster_stability

pytestmark = pytest.mark.filterwarnings("error")
X = blobs(500, 4, 3, spread=2)[0]
START = start_for(X, 3)


def test_noise_updates():
    def shares(centers):
        return memberships(np.column_stack([squared_distances(X, centers), np.full(500, 9)]), 1.7)

    centers = START
    for _ in range(5):
        centers = weighted_means(X, shares(centers)[:, :3] ** 1.7)
    model = NoiseFCM(m=1.7, noise_distance=3, **textbook(START, 5)).fit(X)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    assert_allclose(model.predict_proba(X), shares(centers)[:, :3], atol=1e-10)
    assert_array_equal(model.labels_, np.array([0, 1, 2, -1])[shares(centers).argmax(axis=1)])
    assert -1 in model.labels_


def test_the_noise_distance_is_three_medians():
    nearest = FuzzyCMeans(3, random_state=0).fit_transform(X).min(axis=1)
    found = NoiseFCM(3, random_state=0).fit(X).noise_distance_
    assert found == pytest.approx(3 * np.median(nearest), rel=0.01)


@pytest.mark.parametrize(("a", "b", "eta", "least"), [(1, 1, 2, 0.1), (0.5, 2, 2.5, 0)])
def test_possibilistic_updates(a, b, eta, least):
    centers, D = START, squared_distances(X, START)
    gamma = np.average(D, axis=0, weights=memberships(D, 1.7) ** 1.7)
    for _ in range(5):
        T = 1 / (1 + (b * D / gamma) ** (1 / (eta - 1)))
        pulls = (a * memberships(D, 1.7) ** 1.7 + b * T**eta) * (T.max(axis=1)[:, None] >= least)
        centers = weighted_means(X, pulls)
        D = squared_distances(X, centers)
    settings = {"a": a, "b": b, "eta": eta, "min_typicality": least}
    model = PossibilisticFCM(m=1.7, **settings, **textbook(START, 5)).fit(X)
    assert_allclose(model.cluster_centers_, centers, atol=1e-10)
    T = 1 / (1 + (b * D / gamma) ** (1 / (eta - 1)))
    assert_allclose(model.predict_typicality(X), T, atol=1e-10)
    objective = (a * memberships(D, 1.7) ** 1.7 + b * T**eta) * D + gamma * (1 - T) ** eta
    assert model.objective_ == pytest.approx(objective.sum())


@pytest.mark.parametrize("build", [NoiseFCM, PossibilisticFCM])
@pytest.mark.parametrize("box", [10, 50])
def test_noise_and_far_rows_move_no_centre(build, box):
    truth, errors = np.array([[0, 0], [8, 0], [4, 7]]), []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        clean = np.repeat(truth, 300, axis=0) + rng.normal(size=(900, 2))
        rows = np.vstack([clean, rng.uniform(-box, box, (90, 2)), rng.normal(1e6, size=(4, 2))])
        centers = build(3, random_state=seed).fit(rows).cluster_centers_
        errors.append(cdist(truth, centers).min(axis=1))
    assert np.mean(errors) < 0.2


def test_noise_rows_are_counted_in_the_results(tmp_path):
    (tmp_path / "t.csv").write_text("x\n0.5\n1\n2\n10\n11\n12\n5000\n")
    result = cluster_file(tmp_path / "t.csv", tmp_path / "out", method="noise", n_clusters=2)
    assert result.memberships["cluster"].to_list() == [0, 0, 0, 1, 1, 1, -1]
    assert (result.summary["sizes"], result.summary["noise_rows"]) == ([3, 3], 1)


def test_stability_tells_real_clusters_from_a_cut_through_one(tmp_path):
    rows = blobs(600, 2, 1)[0]
    rows[:100] += 30
    model = FuzzyCMeans(4, random_state=0).fit(rows)
    overlaps = cluster_stability(model, rows, random_state=0)
    assert overlaps[model.labels_[0]] == 1
    assert np.delete(overlaps, model.labels_[0]).max() < 0.9

    np.savetxt(tmp_path / "t.csv", rows, delimiter=",", header="x,y", comments="")
    result = cluster_file(
        tmp_path / "t.csv", n_clusters=4, method="fcm", scale="none", stability=20
    )
    assert_allclose(result.summary["stability"], overlaps)
    assert "Stability" in result.report
