"""Timers, and one update of each library by its public interface."""

import time
import warnings

import numpy as np

warnings.simplefilter("ignore")


def seconds(call, budget=0.5, least=3):
    """Return the best time of several calls, after one that warms the caches."""
    call()
    time.sleep(0.05)  # lets the last library's idle threads stop spinning
    times, end = [], time.perf_counter() + budget
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def seconds_per_update(run, few=2, many=8):
    """Time fits of two lengths, so that setting up cancels. `run(n)` returns the updates made."""
    made = run(many) - run(few)
    return (seconds(lambda: run(many), 0.3) - seconds(lambda: run(few), 0.3)) / made


def floor_of_pass(X, count):
    """Return the seconds that BLAS needs to read X once, or for an update's two products."""
    square, cells = np.ones((1500, 1500)), X.ravel()
    per_operation = seconds(lambda: square @ square, 0.1) / (2 * len(square) ** 3)
    return max(seconds(lambda: cells @ cells, 0.05), 4 * X.size * count * per_operation)


def start_for(X, count):
    first = np.nan_to_num(np.asarray(X[: 100 * count], np.float64))
    return 0.9 * first[:count] + 0.1 * first.mean(axis=0)


def our_update(build, X, count, weights=None, **parameters):
    start = start_for(X, count)

    def run(updates):
        settings = {"init": start, "max_iter": updates, "tol": 0}
        model = build(n_clusters=count, accelerate=False, **settings, **parameters)
        return model.fit(X, sample_weight=weights).n_iter_

    # Our passes are short, so more of them are needed to rise above the timer's noise.
    return seconds_per_update(run, 2, 22 if np.prod(X.shape) * count > 1e7 else 102)


def kmeans_update(X, count):
    from sklearn.cluster import KMeans

    # Its start is poor on purpose: it stops once no label changes.
    start = (0.01 * start_for(X, count) + 0.99 * np.mean(X, axis=0)).astype(X.dtype)
    return seconds_per_update(
        lambda updates: KMeans(count, init=start, max_iter=updates, tol=0).fit(X).n_iter_, 1, 21
    )


def package_update(X, count, m, method="FCM", **settings):
    """Return the seconds for one update of a method of the fuzzy-c-means package."""
    import fcmeans

    made = []

    class Counting(getattr(fcmeans, method)):
        def _update_u(self, X):  # it does not say how many updates it made
            made.append(super()._update_u(X))

    def run(updates):
        made.clear()
        Counting(
            n_clusters=count, m=m, max_iter=updates, error=1e-9, random_state=0, **settings
        ).fit(X)
        return len(made)

    return seconds_per_update(run, 1, 5)


def peer_updates(X, count, m):
    """Return the seconds for one update of each fuzzy clustering peer."""
    import skfuzzy
    from tribbleclustering.cfcm import fuzzy_c_means

    def tribble(updates):
        start = start_for(X, count).astype(X.dtype)
        return fuzzy_c_means(X, count, m, max_iter=updates, initial_guess=start)[2]

    def scikit_fuzzy(updates):
        return skfuzzy.cmeans(X.T, count, m, error=0, maxiter=updates, seed=0)[5]

    peers = {"tribble": tribble, "skfuzzy": scikit_fuzzy}
    times = {name: seconds_per_update(run, 1, 5) for name, run in peers.items()}
    return times | {"fuzzy-c-means": package_update(X, count, m)}
