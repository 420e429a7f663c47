"""The count, m and the start do not hang on a limit or on the seed."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skfuzzy
from numpy.testing import assert_allclose, assert_array_equal
from references import LINE, blobs, memberships, squared_distances
from threadpoolctl import threadpool_info, threadpool_limits

from fuzzyswarm import FuzzyCMeans
from fuzzyswarm.exceptions import FitWarning
from fuzzyswarm.methods import METHODS
from fuzzyswarm.search.sample import Sample


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("rows", "count"), [(1600, 80), (1500, 100), (2000, 200), (200, 20)])
def test_the_count_passes_its_usual_limit(rows, count):
    assert (
        FuzzyCMeans(random_state=0).fit(blobs(rows, 4, count, spread=100)[0]).n_clusters_ == count
    )


@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_twenty_clusters_in_200_rows(method):
    X = blobs(200, 3, 20, spread=100)[0] + 5000
    assert METHODS[method].build(random_state=0).fit(X).n_clusters_ == 20


@pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")
@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "lognormal"])
def test_one_cloud_is_not_searched_further(draw):
    X = getattr(np.random.default_rng(0), draw)(size=(900, 2))
    assert FuzzyCMeans(random_state=0).fit(X).selection_["n_clusters"].max() == 30


@pytest.mark.parametrize(("counts", "best"), [((2, 7), 7), ((8, 12), 8)])
def test_a_range_that_ends_at_its_best_count_is_named(counts, best):
    with pytest.warns(FitWarning, match=f"{best}, is at the end of the range"):
        FuzzyCMeans(counts, random_state=0).fit(blobs(400, 8, 8)[0])


def standardised(shared_data, name):
    with np.load(shared_data / "clubench" / f"{name}.npz") as table:
        X, count = np.float64(table["X"]), len(np.unique(table["y"]))
    return (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1), count


@pytest.mark.parametrize(
    "name", ["date_fruit", "glass_identification", "statlog_image_segmentation"]
)
def test_every_seed_gives_one_m_and_the_peers_objective(shared_data, name):
    X, count = standardised(shared_data, name)
    models = [FuzzyCMeans(count, random_state=seed).fit(X) for seed in range(5)]
    assert len({model.m_ for model in models}) == 1
    peer = skfuzzy.cmeans(X.T, count, models[0].m_, error=1e-4, maxiter=1000, seed=0)[4][-1]
    assert max(model.objective_ for model in models) < 1.001 * peer


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "method", [name for name in METHODS if name not in ("gg", "shape", "graph", "medoids")]
)
def test_no_update_leaves_the_given_centres(method):
    centers = np.array([[14.0], [2.5]])
    model = METHODS[method].build(init=centers, max_iter=0).fit(LINE + 1)
    assert_array_equal(model.cluster_centers_, centers)
    assert (model.n_iter_, model.labels_.tolist()) == (0, [1, 1, 1, 0, 0, 0])


@pytest.mark.filterwarnings("error")
def test_centres_from_outside_give_memberships_even_to_one_row():
    centers, row = np.array([[0.0, 0], [4, 0], [0, 9]]), np.array([[1.0, 1]])
    model = FuzzyCMeans(init=centers, m=1.5, max_iter=0).fit(row)
    assert_allclose(model.predict_proba(row), memberships(squared_distances(row, centers), 1.5))


def test_equal_starting_centres_are_named():
    with pytest.raises(ValueError, match="Centres 0 and 2 of init"):
        FuzzyCMeans(init=[[1], [5], [1]]).fit(LINE)


def blas_threads():
    return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]


class Paused(FuzzyCMeans):
    """Waits inside its fit until told to go on."""

    def _rule(self, m):
        self.entered.set()
        assert self.resumed.wait(60)
        return super()._rule(m)


def test_overlapping_fits_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(2) as pool:
        before, fits = blas_threads(), []
        for model in (Paused(2), Paused(2)):
            model.entered, model.resumed = threading.Event(), threading.Event()
            fits.append((model, pool.submit(model.fit, LINE)))
            assert model.entered.wait(60)
        for model, fit in fits:  # the first to begin ends first
            model.resumed.set()
            fit.result()
        assert blas_threads() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_fit_can_fit():
    entered, resumed = threading.Event(), threading.Event()

    class Slow(Sample):
        @property
        def filled(self):
            entered.set()
            resumed.wait(60)
            return self.X

    FuzzyCMeans(2).fit(LINE)
    thread = threading.Thread(target=lambda: Slow(LINE).radius)
    thread.start()
    entered.wait(60)
    child = multiprocessing.get_context("fork").Process(target=FuzzyCMeans(2).fit, args=[LINE])
    child.start()
    child.join(30)
    resumed.set()
    child.kill()
    assert child.exitcode == 0
