import multiprocessing
import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import references
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from references import blobs, start_for, textbook, with_holes

from fuzzyswarm import FuzzyCMeans

quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def problems(draw):
    # Long rows have inner loops of their own.
    columns = st.integers(1, 40) | st.integers(60, 270)
    clusters = draw(st.integers(1, 13))
    shape = draw(st.integers(2 * clusters + 1, 700)), draw(columns)
    seed = draw(st.integers(0, 1000))
    X = with_holes(
        blobs(*shape, clusters, seed)[0], draw(st.sampled_from([0, 0, 1e-5, 0.002, 0.2])), seed
    )
    X[0] = np.nan_to_num(X[0])
    return X, start_for(X, clusters), draw(st.sampled_from([1.1, 1.37, 1.5, 2, 3, 4.5]))


def centers_after(X, start, m, updates=4, weights=None, **options):
    model = FuzzyCMeans(m=m, **textbook(start, updates), **options)
    return model.fit(X, sample_weight=weights).cluster_centers_


pytestmark = pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.CollapseWarning")


@quick
@given(problems(), st.sampled_from(["C", "F"]), st.sampled_from([np.float64, np.float32]))
def test_updates_follow_the_textbook(problem, order, dtype):
    X, start, m = problem
    weights = np.random.default_rng(1).uniform(0.1, 2, len(X))
    found = centers_after(np.asarray(X, dtype, order=order), start, m, 2, weights)
    expected = references.fcm(X, start, m, 2, weights)
    assert_allclose(found, expected, rtol=0, atol=1e-10 if dtype == np.float64 else 2e-4)


@quick
@given(problems())
def test_predictions_follow_the_textbook(problem):
    X, start, m = problem
    model = FuzzyCMeans(m=m, **textbook(start, 1)).fit(X)
    distances = references.squared_distances(X, model.cluster_centers_)
    memberships = references.memberships(distances, m)
    assert_allclose(model.predict_proba(X), memberships, atol=1e-11)
    assert_allclose(model.transform(X), np.sqrt(distances), rtol=1e-9, atol=1e-12)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert model.objective_ == pytest.approx((memberships**m * distances).sum(), rel=1e-11)


@quick
@given(problems())
def test_row_order_shift_and_scale_change_nothing(problem):
    X, start, m = problem
    expected = centers_after(X, start, m)
    shuffled = np.random.default_rng(0).permutation(X)
    assert_allclose(centers_after(shuffled, start, m), expected, atol=1e-9)
    assert_allclose(centers_after(X + 1e4, start + 1e4, m) - 1e4, expected, atol=1e-7)
    assert_allclose(centers_after(X * 1e-9, start * 1e-9, m) * 1e9, expected, atol=1e-9)


@quick
@given(problems())
def test_weights_act_as_repeated_rows(problem):
    X, start, m = problem
    times = np.random.default_rng(0).integers(0, 4, len(X))
    times[: len(start)] = 1
    repeated = centers_after(np.repeat(X, times, axis=0), start, m)
    assert_allclose(centers_after(X, start, m, weights=times), repeated, atol=1e-9)


@quick
@given(problems(), st.booleans())
def test_the_objective_never_rises(problem, accelerate):
    X, start, m = problem
    model = FuzzyCMeans(m=m, init=start, accelerate=accelerate, tol=0, max_iter=30).fit(X)
    history = model.objective_history_
    assert len(history) == model.n_iter_ == 30
    assert (np.diff(history) <= 1e-11 * history[0]).all()


@pytest.mark.parametrize("m", [2, 1.37])
def test_ten_updates_give_scikit_fuzzys_centres(m):
    skfuzzy = pytest.importorskip("skfuzzy")
    X, _ = blobs(900, 7, 5, spread=1.5)
    start = start_for(X, 5)
    first = references.memberships(references.squared_distances(X, start), m)
    expected, *_, updates, _ = skfuzzy.cmeans(X.T, 5, m, error=0, maxiter=10, init=first.T)
    assert updates == 10
    assert_allclose(centers_after(X, start, m, 10), expected, rtol=0, atol=1e-9)


def test_acceleration_reaches_the_same_centres_in_fewer_updates():
    X, _ = blobs(3000, 4, 6, spread=1.2)
    plain, fast = (
        FuzzyCMeans(m=2, init=start_for(X, 6), tol=1e-9, accelerate=flag).fit(X)
        for flag in (False, True)
    )
    assert_allclose(fast.cluster_centers_, plain.cluster_centers_, atol=1e-6)
    assert fast.n_iter_ < plain.n_iter_ / 2


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("shape", "holes"), [((60_000, 6), 1e-3), ((9000, 130), 1e-5)])
def test_the_thread_count_changes_no_bit(dtype, shape, holes):
    X = with_holes(blobs(*shape, 7, spread=2)[0], holes).astype(dtype)
    one, *others = (FuzzyCMeans(7, random_state=0, n_jobs=n).fit(X) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(other.cluster_centers_, one.cluster_centers_)
        assert_array_equal(other.objective_history_, one.objective_history_)


@pytest.mark.parametrize(
    "view", [np.s_[::2], np.s_[::-1], np.s_[:, ::2], np.s_[:, ::-1], np.s_[:, :3], np.s_[:, 4:5]]
)
def test_any_view_of_an_array_works(view):
    X = blobs(500, 11, 3)[0][view]
    X.flags.writeable = False
    start = start_for(X, 3)
    assert_allclose(centers_after(X, start, 2), references.fcm(X, start, 2, 4), atol=1e-10)


@pytest.mark.parametrize("view", [np.s_[::3], np.s_[::-1], np.s_[:, 5:-2], np.s_[:131], np.s_[:3]])
def test_any_view_of_long_rows_works(view):
    X = blobs(500, 211, 3)[0]
    X[:, :5] = X[:, -2:] = (
        1e300 if view == np.s_[:, 5:-2] else 1
    )  # what lies beside a row is unread
    X = X[view]
    start = start_for(X, 2)
    assert_allclose(centers_after(X, start, 2), references.fcm(X, start, 2, 4), atol=1e-10)


@pytest.mark.parametrize(("dtype", "offset", "rtol"), [("f8", 1e6, 1e-8), ("f4", 100, 1e-4)])
@pytest.mark.parametrize("spread", [1, 5, 1000])
def test_long_rows_keep_their_digits_near_any_centre(dtype, offset, rtol, spread):
    X, labels = blobs(300, 203, 8, spread=spread)
    X = (X + offset * spread).astype(dtype)
    model = FuzzyCMeans(m=1.5, **textbook([X[labels == j][0] for j in range(8)], 2)).fit(X)
    expected = references.squared_distances(np.float64(X), model.cluster_centers_)
    assert_allclose(model.transform(X) ** 2, expected, rtol=rtol * (1 + spread / 100))
    assert_array_equal(model.labels_, labels)


@pytest.mark.parametrize("row", [0, 70, 299, 999])
def test_one_hole_or_bad_cell_among_long_rows_is_seen(row):
    X = blobs(1000, 100, 3)[0]
    start = start_for(X, 3)
    X[row, 99] = np.nan
    assert_allclose(centers_after(X, start, 2), references.fcm(X, start, 2, 4), atol=1e-10)
    X[row, 99] = np.inf
    with pytest.raises(ValueError, match=f"[Rr]ow {row}\\b.*infinite"):
        centers_after(X, start, 2)


def test_rows_at_odd_addresses_work():
    X = blobs(500, 11, 3)[0]
    shifted = np.frombuffer(b"x" + X.tobytes(), offset=1).reshape(X.shape)
    records = np.zeros(500, [("flag", "u1"), ("cells", "f8", 11)])
    records["cells"] = X
    expected = FuzzyCMeans(3, random_state=0).fit(X).cluster_centers_
    for rows in (shifted, records["cells"]):
        assert_array_equal(FuzzyCMeans(3, random_state=0).fit(rows).cluster_centers_, expected)


def test_a_fit_holds_no_matrix_of_memberships():
    X, _ = blobs(1_000_000, 8, 20)
    FuzzyCMeans(20, random_state=0).fit(X[:40_000])
    tracemalloc.start()
    FuzzyCMeans(20, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def fit_blobs(_=None):
    return FuzzyCMeans(6, random_state=0).fit(blobs(30_000, 5, 6)[0]).cluster_centers_


def test_fits_on_several_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        for centers in pool.map(fit_blobs, range(8)):
            assert_array_equal(centers, fit_blobs())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_fit():
    expected = fit_blobs()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(fit_blobs).get(60), expected)
