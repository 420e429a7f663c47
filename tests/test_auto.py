"""GraphFCM, and the choice of method and count."""

import json

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import blobs, with_holes
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine, make_circles, make_moons
from sklearn.metrics import adjusted_rand_score as ari

from fuzzyswarm import AutoFCM, FuzzyCMeans, GraphFCM, cluster, load_model, save_model
from fuzzyswarm.exceptions import NoStructureWarning
from fuzzyswarm.search.graph import Graph, Neighbors
from fuzzyswarm.search.sample import Sample

RINGS, RING = make_circles(900, noise=0.04, factor=0.45, random_state=0)
MOONS, MOON = make_moons(1200, noise=0.08, random_state=3)


def normals(sizes, gap, n_features=2, seed=0):
    labels = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(labels), n_features))
    X[:, :2] += gap * np.array([[0, 0], [1, 0], [0, 1], [-1, 0]])[labels]
    return X, labels


@pytest.mark.parametrize("estimator", [GraphFCM, AutoFCM])
@pytest.mark.parametrize(("X", "y"), [(RINGS, RING), (MOONS, MOON)], ids=["rings", "moons"])
def test_curved_clusters_and_their_count_are_found(estimator, X, y):
    model = estimator().fit(X[::2])
    assert model.n_clusters_ == 2
    assert ari(y[1::2], model.predict(X[1::2])) > 0.97


def test_the_spectrum_is_that_of_the_dense_laplacian():
    graph = Graph(Neighbors(Sample(blobs(600, 5, 3, spread=1)[0]), 10), 10, 4)
    links = graph.links.toarray()
    laplacian = np.eye(600) - links / np.sqrt(np.outer(links.sum(axis=0), links.sum(axis=0)))
    assert_allclose(graph.spectrum[0], np.linalg.eigvalsh(laplacian)[:5], atol=1e-6)


def test_memberships_fall_across_a_bridge():
    bridge = np.column_stack([np.linspace(2, 8, 60), np.zeros(60)])
    model = GraphFCM(2).fit(np.vstack([normals((400, 300), 10)[0], bridge]))
    own = model.predict_proba(bridge)[:, 0]
    assert own[0] > 0.95 > 0.05 > own[-1]
    assert ((own > 0.2) & (own < 0.8)).sum() >= 5
    assert (np.diff(own) < 0.02).all()


def test_copies_blanks_and_pieces_do_no_harm():
    assert ari(RING.repeat(12), GraphFCM(2).fit_predict(RINGS.repeat(12, axis=0))) == 1
    holed = with_holes(np.column_stack([RINGS, RINGS @ [1, -1]]), 0.03)
    assert ari(RING, GraphFCM(2).fit_predict(holed)) > 0.9
    X, y = blobs(900, 8, 6, spread=30)
    labels = GraphFCM(3).fit_predict(X)
    assert len(set(labels)) == 3
    assert len(set(zip(y, labels, strict=True))) == 6  # no piece is cut


def test_a_saved_graph_holds_no_row(tmp_path):
    save_model(GraphFCM(2).fit(RINGS), tmp_path / "model.json")
    landmarks = json.loads((tmp_path / "model.json").read_text())["fitted"]["landmarks"]
    assert len(landmarks) <= len(RINGS) / 3
    assert cdist(landmarks, RINGS).min() > 0


def test_many_rows_on_dask_get_the_labels_that_they_get_in_memory():
    X, y = make_circles(40_000, noise=0.04, factor=0.45, random_state=1)
    labels = AutoFCM(2).fit(da.from_array(X, 15_000)).labels_.compute()
    assert ari(y, labels) > 0.999
    assert_array_equal(labels, AutoFCM(2).fit_predict(X))


def test_round_clusters_stay_plain_fcm():
    X, _ = normals((300, 300, 300), 4)
    model = AutoFCM().fit(X)
    assert (model.method_, model.n_clusters_, type(model.best_estimator_)) == (
        "fcm",
        3,
        FuzzyCMeans,
    )
    assert [each["method"] for each in model.candidates_ if each["chosen"]] == ["fcm"]
    assert {each["method"] for each in model.candidates_} == {"fcm", "gg", "graph"}


@pytest.mark.parametrize(("sizes", "gap"), [((1900, 100), 5), ((10_000, 100, 100, 100), 7)])
@pytest.mark.parametrize("n_features", [2, 8])
def test_small_clusters_beside_a_large_one(sizes, gap, n_features):
    X, y = normals(sizes, gap, n_features)
    assert ari(y, AutoFCM().fit_predict(X)) > 0.95


@pytest.mark.parametrize("width", [0, 200])
def test_unscaled_and_wide_rows(width, tmp_path):
    X, y = load_wine(return_X_y=True)
    X = np.hstack(
        [X, np.tile(X, 16)[:, :width] * np.random.default_rng(0).normal(1, 0.05, (178, width))]
    )
    model = AutoFCM(3).fit(X)
    assert ari(y, model.labels_) > 0.85
    assert_array_equal(model.best_estimator_.predict(X), model.labels_)
    means = [X[model.labels_ == k, 12].mean() for k in range(3)]
    assert_allclose(model.cluster_centers_[:, 12], means, rtol=0.05)
    save_model(model, tmp_path / "model.json")
    assert_allclose(load_model(tmp_path / "model.json").predict_proba(X), model.predict_proba(X))


def test_one_cloud_is_reported():
    with pytest.warns(NoStructureWarning):
        AutoFCM().fit(np.random.default_rng(0).normal(size=(1500, 4)))


@pytest.mark.parametrize(
    ("sizes", "n_features"), [((6000, 6000), 2), ((6000, 6000), 12), ((9000, 3000), 3)]
)
def test_a_membership_is_the_chance_of_being_right(sizes, n_features):
    X, y = normals(sizes, 3, n_features)
    memberships = AutoFCM(2).fit(X).predict_proba(X)
    is_right = memberships.argmax(axis=1) == y
    is_right ^= is_right.mean() < 0.5
    assert is_right[abs(memberships.max(axis=1) - 0.7) < 0.06].mean() == pytest.approx(
        0.7, abs=0.06
    )


def test_it_is_the_default_unless_a_setting_belongs_to_fcm(tmp_path):
    result = cluster(RINGS, out=tmp_path)
    assert result.summary["method"] == "graph"
    assert result.summary["method_reason"].startswith("Chose graph FCM, since")
    assert_array_equal(load_model(tmp_path / "model.json").predict(RINGS), result.labels)
    for options in ({"m": 2}, {"parameters": {"balance": True}}):
        assert type(cluster(RINGS, 2, **options).model) is FuzzyCMeans


def test_the_command_also_tries_coordinates_in_their_own_units(shared_data):
    with np.load(shared_data / "shapes" / "sipu_jain.npz") as table:
        assert ari(np.atleast_2d(table["y"])[0], cluster(table["X"], 2).labels) == 1


def test_small_clusters_beside_large_ones_are_not_merged(shared_data):
    X = np.loadtxt(shared_data / "bench" / "unbalance.csv", delimiter=",", skiprows=1)[:, :2]
    assert AutoFCM().fit(X).n_clusters_ == 8
