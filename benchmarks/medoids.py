"""Fuzzy c-medoids beside tslearn's DTW k-means and kmedoids' FasterPAM.

python benchmarks/medoids.py precomputed
python benchmarks/medoids.py trace PATH/Trace.npz
"""

import sys
import time

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from fuzzyswarm import FuzzyCMedoids
from fuzzyswarm.metrics import ari


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def trace(path):
    from tslearn.clustering import TimeSeriesKMeans

    data = np.load(path)
    X = np.concatenate([data["X_train"], data["X_test"]])
    y = np.concatenate([data["y_train"], data["y_test"]])
    for model in FuzzyCMedoids(4, metric="dtw"), TimeSeriesKMeans(4, metric="dtw"):
        model.set_params(random_state=0).fit(X[:8, :20])  # to compile and import
        labels, seconds = timed(model.fit_predict, X)
        print(f"{type(model).__name__}: ARI {ari(y, labels):.3f} in {seconds:.2f} s", flush=True)


def precomputed():
    from kmedoids import fasterpam

    print("rows, clusters | seconds, FasterPAM's, ratio | sum of distances over FasterPAM's")
    for n_samples, count in (1000, 5), (2000, 10), (5000, 10), (5000, 30):
        X = make_blobs(n_samples, 8, centers=count, cluster_std=2.5, random_state=0)[0]
        D = cdist(X, X)
        models = [FuzzyCMedoids(count, metric="precomputed", random_state=s) for s in range(5)]
        ours = np.median([timed(model.fit, D)[1] for model in models])
        runs = [timed(fasterpam, D, count, random_state=seed, n_cpu=1) for seed in range(5)]
        theirs = np.median([seconds for _, seconds in runs])
        cost = np.median([D[model.medoid_indices_].min(axis=0).sum() for model in models])
        loss = np.median([result.loss for result, _ in runs])
        print(
            f"{n_samples}, {count} | {ours:.3f}, {theirs:.3f}, {ours / theirs:.2f} | "
            f"{cost / loss:.4f}"
        )


if __name__ == "__main__":
    {"trace": trace, "precomputed": precomputed}[sys.argv[1]](*sys.argv[2:])
