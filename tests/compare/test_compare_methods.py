import doctest
import importlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
import references
from numba import njit
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris, make_blobs
from sklearn.preprocessing import StandardScaler

from fuzzyswarm import FuzzyCMeans, compare
from fuzzyswarm.jobs import trials
from fuzzyswarm.methods import METHODS

X, SPECIES = load_iris(return_X_y=True)
SCALED = StandardScaler().fit_transform(X)


def line(comparison, method):
    return comparison.results.row(by_predicate=pl.col("method") == method, named=True)


def test_every_method_runs_by_default():
    results = compare(X, SPECIES, repeats=1).results
    assert results["method"].to_list() == [*(name for name in METHODS if name != "semi"), "kmeans"]
    assert results["ari"].null_count() == 0
    assert results["ari"].min() > 0.4
    assert results["ari_sd"].null_count() == len(results)


def test_means_and_deviations_are_those_of_separate_fits():
    found = line(compare(X, SPECIES, methods="kmeans", repeats=6, random_state=2), "kmeans")
    fits = [KMeans(3, n_init=1, random_state=seed).fit(SCALED) for seed in range(2, 8)]
    scores = [metrics.adjusted_rand_score(SPECIES, fit.labels_) for fit in fits]
    assert np.std(scores) > 0.01
    assert (found["ari"], found["ari_sd"]) == pytest.approx(
        (np.mean(scores), np.std(scores, ddof=1))
    )
    assert found["iterations"] == pytest.approx(np.mean([fit.n_iter_ for fit in fits]))


def test_fcm_has_its_published_scores_on_iris():
    found = line(compare(X, SPECIES, methods="fcm", m=2, scale="none", repeats=2), "fcm")
    assert found["accuracy"] == pytest.approx(134 / 150)
    assert found["xie_beni"] == pytest.approx(0.137, abs=5e-4)


@pytest.mark.parametrize("log2", [False, True])
def test_indices_are_measured_in_one_space_whatever_a_method_saw(log2):
    result = compare(X * 100, methods="jdfcm", n_clusters=3, repeats=1, log2=log2)
    found, model = line(result, "jdfcm"), result.models["jdfcm"]
    assert found["scale"] == "none"
    values = np.log2(X * 100) if log2 else X * 100
    scaler = StandardScaler().fit(values)
    rows, centers = scaler.transform(values), scaler.transform(model.cluster_centers_)
    assert found["davies_bouldin"] == pytest.approx(
        metrics.davies_bouldin_score(rows, model.labels_)
    )
    # At m = 2, a row's part of the objective is one over the sum of its inverse squared distances.
    objective = (1 / (1 / cdist(rows, centers, "sqeuclidean")).sum(axis=1)).mean()
    assert found["xie_beni"] == pytest.approx(objective / pdist(centers, "sqeuclidean").min())


def test_a_fit_with_an_empty_cluster_has_no_davies_bouldin_index():
    found = line(compare([[0], [1], [5]] * 4, methods="kmeans", n_clusters=4, repeats=2), "kmeans")
    assert found["davies_bouldin"] is None
    assert found["note"] == "a cluster has no rows in 2 of 2 runs"


def test_noise_rows_count_in_the_indices():
    rows = np.vstack([make_blobs(200, centers=[[0, 0], [20, 0]], random_state=0)[0], [[9, 90]]])
    result = compare(rows, methods="noise", n_clusters=2, scale="none", repeats=1)
    model, found = result.models["noise"], line(result, "noise")
    assert model.labels_[-1] == -1
    assert "noise" in found["note"]
    nearest = cdist(rows, model.cluster_centers_).argmin(axis=1)
    assert found["davies_bouldin"] == pytest.approx(metrics.davies_bouldin_score(rows, nearest))


@pytest.mark.parametrize(
    ("labelled", "given", "count", "reason"),
    [
        (True, 5, 5, "given"),
        (True, None, 2, "classes"),
        (True, "auto", 4, "once"),
        (False, None, 4, "once"),
    ],
)
def test_all_methods_get_one_count(labelled, given, count, reason):
    rows, y = make_blobs(200, centers=[[0, 0], [20, 0], [0, 20], [20, 20]], random_state=0)
    result = compare(
        rows, y % 2 if labelled else None, methods="fcm,kmeans", n_clusters=given, repeats=1
    )
    assert [len(model.cluster_centers_) for model in result.models.values()] == [count, count]
    assert reason in result.count_reason
    assert ("ari" in result.results.columns) == labelled


def test_a_method_that_cannot_run_is_listed_and_the_others_go_on():
    result = compare(X - 3, SPECIES, methods=["jdfcm", "fcm"], repeats=2)
    failed = line(result, "jdfcm")
    assert "column 'x" in failed["reason"]
    assert (failed["ari"], failed["runs"]) == (None, 0)
    assert line(result, "fcm")["ari"] > 0.6


def test_a_failure_on_a_later_seed_leaves_no_mean(monkeypatch):
    fit = FuzzyCMeans.fit

    def failing(self, rows):
        if self.random_state == 1:
            raise ValueError("singular")
        return fit(self, rows)

    monkeypatch.setattr(FuzzyCMeans, "fit", failing)
    found = line(compare(X, SPECIES, methods="fcm,kmeans", repeats=2), "fcm")
    assert (found["ari"], found["reason"]) == (None, "singular")


def test_a_fit_that_compiled_is_timed_again(monkeypatch):
    fit, clock = FuzzyCMeans.fit, [0.0]

    def compiling_once(self, rows):
        if self.random_state == 1 and clock[0] < 100:
            njit(lambda: 1)()
            clock[0] += 100
        clock[0] += 2
        return fit(self, rows)

    monkeypatch.setattr(FuzzyCMeans, "fit", compiling_once)
    monkeypatch.setattr(trials, "time", type("Clock", (), {"perf_counter": lambda: clock[0]}))
    assert compare(X, SPECIES, methods="fcm", repeats=2).runs["seconds"].to_list() == [2, 2]


def test_kmeans_gets_column_means_for_missing_cells():
    holed = X.copy()
    holed[::9, 1] = np.nan
    result = compare(holed, SPECIES, methods="fcm,kmeans", scale="none", repeats=1)
    filled = np.where(np.isnan(holed), np.nanmean(holed, axis=0), holed)
    expected = KMeans(3, n_init=1, random_state=0).fit_predict(filled)
    assert metrics.adjusted_rand_score(expected, result.models["kmeans"].labels_) == 1
    assert "filled" in line(result, "kmeans")["note"]
    assert line(result, "fcm")["note"] is None


@pytest.mark.parametrize("dtype", ["string", "category", "Int64", float])
def test_frames_and_unknown_classes(dtype):
    y = pd.Series(SPECIES).astype(dtype).mask(np.arange(150) % 10 == 0)
    result = compare(pd.DataFrame(X, columns=list("abcd")), y, methods="fcm", repeats=1)
    known, labels = y.notna(), result.models["fcm"].labels_
    assert (result.n_clusters, result.summary["features"]) == (3, list("abcd"))
    expected = metrics.adjusted_rand_score(SPECIES[known], labels[known])
    assert line(result, "fcm")["ari"] == pytest.approx(expected)


def test_smote_helps_the_fit_but_only_real_rows_are_scored():
    rows, y = make_blobs([1900, 100], centers=[[0, 0], [5, 0]], random_state=0)
    plain, evened = (
        compare(rows, y, methods="fcm", repeats=1, smote=smote) for smote in (False, True)
    )
    labels = evened.models["fcm"].labels_
    assert len(labels) == 3800
    assert line(evened, "fcm")["ari"] == pytest.approx(
        metrics.adjusted_rand_score(y, labels[:2000])
    )
    assert line(plain, "fcm")["ari"] < 0.2 < 0.8 < line(evened, "fcm")["ari"]


def test_a_parameter_goes_to_the_methods_that_have_it():
    settings = {"q": 7, "balance": True}
    result = compare(X, SPECIES, methods="cwafcm,kmeans", repeats=1, parameters=settings)
    assert result.models["cwafcm"].q_ == 7
    assert line(result, "kmeans")["note"] == "ran without balance"


def test_warnings_are_counted_by_method():
    result = compare(
        X, SPECIES, methods="fcm", repeats=3, parameters={"max_iter": 1, "init": "random"}
    )
    assert len(result.warnings) == 1
    assert result.warnings[0].startswith("fcm, in 3 of 3 runs")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "fmc"}, "no method 'fmc'"),
        ({"methods": []}, "no method"),
        ({"repeats": 0}, "repeats must be"),
        ({"m": 0.5}, "m must be"),
        ({"parameters": {"qq": 1}}, "has a parameter qq"),
        ({"parameters": {"random_state": 1}}, "varies the seed"),
        ({"y": [0, 1]}, "y has 2 labels"),
        ({"smote": True, "n_clusters": 3}, "needs --label"),
        ({"n_clusters": 151, "methods": "fcm,kmeans"}, "no method could run"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        compare(X, **options)


def test_the_docstring_example():
    assert doctest.testmod(importlib.import_module("fuzzyswarm.jobs.compare"))[:2] == (0, 3)


def test_the_cosine_keeps_each_rows_direction_as_it_does_in_cluster():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    directions = np.array([[1, 0.6, 0.2], [1, 0.2, 0.6]])[y] + rng.normal(0, 0.01, (200, 3))
    X = directions * rng.lognormal(0, 1.5, (200, 1))
    found = compare(X, y, methods="fcm", repeats=1, parameters={"metric": "cosine"})
    (line,) = found.results.to_dicts()
    assert (line["scale"], line["ari"]) == ("none", 1)
    settings = {"methods": "fcm,jdfcm,kmeans", "repeats": 1, "parameters": {"metric": "cosine"}}
    unlabelled = compare(np.vstack([X, np.zeros(3)]), **settings)
    assert unlabelled.n_clusters == 2
    assert unlabelled.summary["rows_set_aside"] == {"no direction for the cosine": 1}
    assert len(unlabelled.models) == 3
    rows = (X - X.mean(axis=0)) / X.std(axis=0)
    means = np.array([rows[y == j].mean(axis=0) for j in (0, 1)])
    distances = references.squared_distances(rows, means)
    objective = (references.memberships(distances, 2) ** 2 * distances).mean(axis=0).sum()
    assert line["xie_beni"] == pytest.approx(objective / ((means[0] - means[1]) ** 2).sum())
