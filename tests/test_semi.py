"""Semi-supervised FCM, in Python and through the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import scale

from fuzzyswarm import FuzzyCMeans, SemiSupervisedFCM, cluster_file, predict_file
from fuzzyswarm.cli.messages import describe_clustering
from fuzzyswarm.estimators import semi
from fuzzyswarm.estimators.records import from_record, to_record
from fuzzyswarm.exceptions import FitWarning, NotConvergedWarning

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NAMES = np.array(["pine", "ash", "oak"])


def groups(centers, sizes=100, spread=1.0, seed=0):
    group = np.repeat(np.arange(len(centers)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(group), len(centers[0])))
    return np.array(centers)[group] + spread * noise, group


def a_tenth(y, unknown=-1):
    return np.where(np.arange(len(y)) % 10 == 0, y, unknown)


@pytest.fixture(scope="module")
def trees():
    X, group = groups([[0, 0], [12, 0], [0, 12]], [150, 60, 90])
    return X, NAMES[group]


@pytest.mark.parametrize(
    "given",
    [
        lambda y: a_tenth(y, None),
        lambda y: a_tenth(y.astype(object), -1),
        lambda y: a_tenth(y.astype(object), np.nan),
        lambda y: a_tenth(y, "-1"),
        lambda y: pd.Series(a_tenth(y, None), dtype="string"),
    ],
)
def test_clusters_are_the_sorted_classes(trees, given):
    X, y = trees
    model = SemiSupervisedFCM()
    labels = model.fit_predict(X, given(y))
    assert model.classes_.tolist() == ["ash", "oak", "pine"]
    assert_array_equal(model.classes_[labels], y)
    assert_array_equal(model.cluster_sizes_, [60, 90, 150])
    assert_allclose(model.cluster_centers_, [[12, 0], [0, 12], [0, 0]], atol=1)
    assert_array_equal(model.transform(X).argmin(axis=1), labels)


@pytest.mark.parametrize("y", [None, np.full(300, -1)])
def test_without_labels_it_is_fcm_even_after_a_guided_fit(trees, y):
    X = trees[0]
    model = SemiSupervisedFCM(3, random_state=0).fit(*trees).fit(X, y)
    assert_array_equal(
        model.predict_proba(X), FuzzyCMeans(3, random_state=0).fit(X).predict_proba(X)
    )
    assert not len(model.classes_)


def test_a_class_takes_several_centres_but_one_column():
    X, group = groups([[0, 0], [9, 9], [0, 9], [9, 0]])
    model = SemiSupervisedFCM().fit(X, a_tenth(group // 2))
    memberships = model.predict_proba(X)
    assert memberships.shape == (400, 2)
    assert_allclose(memberships.sum(axis=1), 1)
    assert_array_equal(memberships.argmax(axis=1), group // 2)


def test_the_metric_ignores_a_direction_that_varies_within_classes():
    X, y = groups([[0] * 6, [6] + [0] * 5], 200, np.array([1] + [12] * 5))
    X = X @ np.linalg.qr(np.random.default_rng(1).normal(size=(6, 6)))[0]
    assert np.mean(SemiSupervisedFCM().fit_predict(X, a_tenth(y)) == y) > 0.97


@pytest.mark.parametrize("seed", range(3))
def test_extra_clusters_find_the_classes_that_nobody_labelled(seed):
    X, group = groups([[0, 0], [9, 0], [0, 9], [9, 9]], [200, 200, 60, 40], seed=seed)
    model = SemiSupervisedFCM(4).fit(X, a_tenth(np.where(group < 2, group, -1)))
    assert model.classes_.tolist() == [0, 1]
    assert np.mean(model.labels_ == group) > 0.98


@pytest.mark.filterwarnings("ignore:.*won no row")
def test_extra_clusters_do_not_swallow_a_labelled_class():
    X, y = groups([[0, 0]], 600)
    assert np.mean(SemiSupervisedFCM(3, m=2).fit_predict(X, a_tenth(y)) == 0) > 0.8


def test_a_class_that_wins_no_row_is_reported():
    with pytest.warns(FitWarning, match="1 of the 3 clusters won no row"):
        SemiSupervisedFCM().fit([[1], [1], [1], [5], [5]], [0, 0, 1, 2, -1])


def test_a_common_class_wins_the_overlap_unless_balanced():
    X, y = groups([[0], [2]], [1800, 200])
    usual, even = (SemiSupervisedFCM(balance=b).fit_predict(X, a_tenth(y)) for b in (False, True))
    assert np.mean(usual == y) > 0.91
    assert even[y == 1].mean() > usual[y == 1].mean() + 0.15


def test_missing_cells_wide_rows_and_many_labels(monkeypatch):
    monkeypatch.setattr(semi, "_MOST_LABELLED", 30)
    X, y = groups(2 * np.random.default_rng(2).normal(size=(3, 90)), [100, 50, 4])
    X[np.random.default_rng(3).random(X.shape) < 0.2] = np.nan
    model = SemiSupervisedFCM().fit(X, y)
    assert model.projection_.shape == (90, 64)
    assert_array_equal(model.labels_, y)


def test_a_label_of_no_weight_changes_nothing(trees):
    X, y = trees[0], a_tenth(trees[1], None)
    padded = np.vstack([X, [[50, 50]]]), np.append(y, "elm")
    model = SemiSupervisedFCM().fit(*padded, sample_weight=np.append(np.ones(300), 0))
    assert_allclose(model.predict_proba(X), SemiSupervisedFCM().fit(X, y).predict_proba(X))


def test_dask_rows_give_the_same_model(trees):
    da = pytest.importorskip("dask.array")
    X, y = trees[0], a_tenth(trees[1], None)
    chunked, expected = da.from_array(X, (70, 2)), SemiSupervisedFCM().fit(X, y)
    model = SemiSupervisedFCM().fit(chunked, y)
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_allclose(model.predict_proba(chunked).compute(), expected.predict_proba(X), atol=1e-9)


def test_bad_input_is_named(trees):
    X, y = trees
    with pytest.raises(ValueError, match="y has 299 values, but X has 300 rows"):
        SemiSupervisedFCM().fit(X, y[1:])
    with pytest.raises(ValueError, match="all text or all numbers"):
        SemiSupervisedFCM().fit(X[:2], np.array([1, "a"], object))
    with pytest.raises(ValueError, match="init cannot be an array"):
        SemiSupervisedFCM(init=X[:3]).fit(X, y)
    with pytest.warns(NotConvergedWarning):
        SemiSupervisedFCM(max_iter=1).fit(X, a_tenth(y, None))
    with pytest.warns(FitWarning, match="too few for 3 classes"):
        model = SemiSupervisedFCM(2).fit(X, a_tenth(y, None))
    with pytest.raises(ValueError, match="infinite"):
        model.predict([[0, np.inf]])
    with pytest.raises(ValueError, match="every cell is missing"):
        model.predict([[np.nan, np.nan]])


def test_a_record_keeps_the_classes_and_a_damaged_one_is_refused(trees):
    X, y = trees
    model = SemiSupervisedFCM(4).fit(X, a_tenth(y, None))
    record = json.loads(json.dumps(to_record(model)))
    assert_array_equal(from_record(record).classes_, model.classes_)
    assert_allclose(from_record(record).predict_proba(X), model.predict_proba(X))
    record["fitted"]["prototype_clusters"][0] = 3
    with pytest.raises(ValueError, match="prototypes do not fit"):
        from_record(record)


@pytest.fixture
def write_table(tmp_path, monkeypatch, trees):
    def write_table(kinds):
        table = pl.DataFrame(trees[0], ["x", "y"], orient="row")
        table.with_columns(kind=pl.Series(list(kinds), dtype=pl.String)).write_csv("trees.csv")

    monkeypatch.chdir(tmp_path)
    return write_table


@pytest.mark.parametrize("stream", [False, True])
def test_a_run_names_its_clusters_and_claims_no_independent_score(write_table, trees, stream):
    y = trees[1]
    write_table(a_tenth(np.where(y == "oak", None, y), None))
    settings = {"method": "semi", "n_clusters": 3, "label_column": "kind", "stream": stream}
    summary = cluster_file("trees.csv", "out", **settings).summary
    assert [card["name"] for card in summary["clusters"]] == ["ash", "pine", "unlabelled 2"]
    assert summary["labels_shaped_fit"]
    expected = np.where(y == "oak", "unlabelled 2", y)
    assert_array_equal(pl.read_csv("out/memberships.csv")["class"], expected)
    assert_array_equal(predict_file("out/model.json", "trees.csv").memberships["class"], expected)
    for text in Path("out/report.html").read_text("utf-8"), "".join(describe_clustering(summary)):
        assert "no independent test" in text
        assert "unlabelled 2" in text
        assert "SMOTE" not in text
    again = cluster_file("trees.csv", like="out/model.json", label_column="kind")
    assert_array_equal(again.memberships["class"], expected)


@pytest.mark.parametrize("names", [["2", "9", "10"], ["-1", "0", "1"]])
def test_a_file_s_numbered_classes_keep_their_order(write_table, names):
    write_table(a_tenth(np.repeat(names, [150, 60, 90]), None))
    summary = cluster_file("trees.csv", method="semi", label_column="kind").summary
    assert [card["name"] for card in summary["clusters"]] == names


def test_a_run_that_cannot_be_guided_says_why(write_table, trees):
    write_table(a_tenth(trees[1], None))
    with pytest.raises(ValueError, match="--method semi needs --label"):
        cluster_file("trees.csv", method="semi", columns=["x", "y"])
    with pytest.raises(ValueError, match="cannot be used with --stability"):
        cluster_file("trees.csv", method="semi", label_column="kind", stability=5)
    write_table([None] * 300)
    with pytest.raises(ValueError, match="'kind' is blank"):
        cluster_file("trees.csv", method="semi", label_column="kind")


def test_italy_power_demand(shared_data):
    text = (shared_data / "curves" / "ItalyPowerDemand_TEST.ts").read_text()
    cells = np.loadtxt(text.partition("@data")[2].replace(":", ",").split(), delimiter=",")
    y = cells[:, -1]
    model = SemiSupervisedFCM().fit(scale(cells[:, :-1]), a_tenth(y))
    assert np.mean((model.classes_[model.labels_] == y)[a_tenth(y) < 0]) > 0.93
