"""What holds for every method in the table."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from references import LINE, blobs, start_for, textbook, with_holes
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import estimator_checks, get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from fuzzyswarm.methods import METHODS
from fuzzyswarm.metrics import ari

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture(params=METHODS)
def build(request):
    def build(n_clusters=3, **parameters):
        parameters.setdefault("random_state", 0)
        return METHODS[request.param].build(n_clusters=n_clusters, **parameters)

    return build


@pytest.fixture(scope="module")
def table():
    """Three clear clusters of falling size, in positive numbers."""
    labels = np.repeat([0, 1, 2], [150, 120, 90])
    noise = np.random.default_rng(0).normal(size=(len(labels), 4))
    return 30 + 12 * np.eye(3, 4)[labels] + noise, labels


def expected_failures(estimator):
    reason = "a random start draws other rows from a table with repeats"
    failures = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }
    for kind in ("array", "matrix"):  # test_sparse_rows_give_the_dense_result stands in
        failures[f"check_estimator_sparse_{kind}"] = "it takes predict_proba for a classifier's"
    if get_tags(estimator).input_tags.positive_only:
        failures["check_clustering"] = "the check passes negative values, whatever the tags say"
    return failures


@parametrize_with_checks(
    [method.build() for method in METHODS.values()], expected_failed_checks=expected_failures
)
@pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")
def test_scikit_learn_conventions(estimator, check, monkeypatch):
    if get_tags(estimator).input_tags.positive_only:
        # The checks' idea of positive includes 0, which has no logarithm.
        prepare = estimator_checks._enforce_estimator_tags_X

        def above_zero(*arguments, **options):
            X = prepare(*arguments, **options)
            return tuple(part + 1 for part in X) if isinstance(X, tuple) else X + 1

        monkeypatch.setattr(estimator_checks, "_enforce_estimator_tags_X", above_zero)
    check(estimator)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_clusters", [3, "auto", (2, 6)])
def test_clear_clusters_are_found_and_numbered_by_size(build, table, n_clusters):
    X, labels = table
    model = build(n_clusters).fit(X)
    kept = model.labels_ >= 0
    assert kept.mean() > 0.98
    assert_array_equal(model.labels_[kept], labels[kept])
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict_proba(X).argmax(axis=1), labels)
    assert (model.selection_ is None) == (n_clusters == 3)
    assert model.objective_history_[-1] == model.objective_


def test_missing_cells_are_skipped(build, table):
    X, labels = table
    holed = X.copy()
    holed[::7, 3] = holed[5, 1] = np.nan
    model = build().fit(holed)
    assert ari(labels, model.labels_) > 0.97
    assert_allclose(model.cluster_centers_, 30 + 12 * np.eye(3, 4), atol=0.5)
    assert np.isfinite(model.predict_proba(with_holes(X, 0.3))).all()


def test_rows_of_no_weight_change_nothing(build, table):
    X, _ = table
    padded = np.vstack([X, X[:50] * 3])
    weights = np.repeat([1.0, 0.0], [len(X), 50])
    model = build(m=2, **textbook(X[[0, 200, 300]] + 0.5, 5))
    found = model.fit(padded, sample_weight=weights).cluster_centers_
    assert_allclose(found, model.fit(X).cluster_centers_, atol=1e-9)
    assert_array_equal(
        build().fit(padded, sample_weight=weights).predict(X), build().fit_predict(X)
    )


def test_weights_that_sum_to_one_fit_as_no_weights_do(build, table):
    X, _ = table
    plain = build((2, 6)).fit(X, sample_weight=np.ones(len(X)))
    shares = build((2, 6)).fit(X, sample_weight=np.full(len(X), 1 / len(X)))
    assert shares.n_clusters_ == 3
    assert_allclose(shares.predict_proba(X), plain.predict_proba(X), atol=1e-3)
    assert shares.objective_ == pytest.approx(plain.objective_ / len(X), rel=1e-3)
    assert_allclose(shares.cluster_sizes_, plain.cluster_sizes_ / len(X))


@pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")
@pytest.mark.parametrize("far", [1e7, 1e10, 1e15])
@pytest.mark.parametrize("method", ["gk", "gg", "shape"])
def test_one_far_row_spoils_no_covariance(method, far, table):
    X, labels = np.float32(table[0]), table[1]
    X[0] = far
    model = METHODS[method].build(n_clusters=4, random_state=0).fit(X)
    assert np.isfinite(model.predict_proba(X)).all()
    assert ari(labels[1:], model.labels_[1:]) == 1


@pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.CollapseWarning")
@pytest.mark.parametrize("count", [1, 2, 5])
def test_long_rows_give_one_result_in_either_order(build, count):
    # Only rows that lie in one piece take the loops for long rows.
    X = blobs(150, 70, count, spread=0.5)[0] + 20
    model = build(count, m=1.2, **textbook(start_for(X, count), 3))
    by_rows, by_columns = (clone(model).fit(np.asarray(X, order=order)) for order in "CF")
    assert_allclose(by_rows.cluster_centers_, by_columns.cluster_centers_, atol=1e-8)
    assert_allclose(by_rows.predict_proba(X), by_rows.predict_proba(X.copy("F")), atol=1e-8)


def test_sparse_rows_give_the_dense_result(build, table):
    X = sparse.csr_array(table[0])
    expected = build().fit(table[0]).predict_proba(table[0])
    assert_allclose(build().fit(X).predict_proba(X), expected, atol=1e-4)


def test_a_pickle_predicts_the_same(build, table):
    model = build().fit(table[0])
    restored = pickle.loads(pickle.dumps(model))
    assert_array_equal(restored.predict_proba(table[0]), model.predict_proba(table[0]))


def test_a_seed_repeats_the_fit_on_any_threads_and_spares_the_global_generator(build):
    X = blobs(3000, 3, 5, spread=2)[0] + 20
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (build(5, n_jobs=n).fit(X).cluster_centers_ for n in (1, 3))
    assert_array_equal(first, second)
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_one_cluster_holds_every_row(build, table):
    model = build(1).fit(table[0])
    assert not model.labels_.any()
    if hasattr(model, "medoid_indices_"):
        return  # no row lies near the mean of three far clusters
    offset = abs(model.cluster_centers_[0] - table[0].mean(axis=0))
    assert (offset < 0.5 * table[0].std(axis=0)).all()


def test_labels_do_not_depend_on_the_seed(build):
    for seed in range(8):
        assert build(2, random_state=seed).fit(LINE + 20).labels_.tolist() == [0, 0, 0, 1, 1, 1]


@pytest.mark.parametrize("change", [lambda X: X * 1e-8, lambda X: X * 1e12])
def test_units_do_not_matter(build, change):
    X = LINE + 20
    expected = build(2).fit(X).predict_proba(X)
    assert_allclose(build(2).fit(change(X)).predict_proba(change(X)), expected, atol=1e-3)


def test_rows_on_their_centres_belong_wholly_to_them(build):
    X = [[1], [1], [1], [5], [5], [5]]
    model = build(2).fit(X)
    assert_allclose(model.cluster_centers_, [[1], [5]])
    assert_allclose(model.predict_proba(X), np.repeat(np.eye(2), 3, axis=0), atol=1e-9)


@pytest.mark.parametrize("m", [1, 0.8, np.nan, np.inf, "two", None])
def test_a_bad_m_is_named(build, m):
    with pytest.raises(ValueError, match="m must be a number above 1"):
        build(2, m=m).fit(LINE + 1)


@pytest.mark.parametrize(
    ("X", "count", "message"),
    [
        ([[1], [2], [5]], 5, "3 distinct rows.*n_clusters=5"),
        ([[3, 4]] * 6, 2, "1 distinct row.*=2"),
    ],
)
def test_too_few_distinct_rows_are_named(build, X, count, message):
    with pytest.raises(ValueError, match=message):
        build(count).fit(X)


def test_a_text_column_is_named(build):
    frame = pd.DataFrame({"size": [1.0, 2, 9], "colour": ["red", "blue", "red"]})
    with pytest.raises(ValueError, match="Column 'colour'"):
        build(2).fit(frame)


def test_estimators_import_without_the_file_and_cluster_libraries():
    code = (
        "import sys; sys.modules.update(polars=None, dask=None, matplotlib=None); "
        "from fuzzyswarm import FuzzyCMeans; print(FuzzyCMeans(2))"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.strip() == "FuzzyCMeans(n_clusters=2)", result.stderr
