"""The default method beside published scores and peers. `quality.py` runs its sections."""

import warnings
from collections import Counter
from timeit import timeit

import numpy as np
import polars as pl
from datasets import SYNTHETIC_SETS, blobs, load
from sklearn.cluster import HDBSCAN, SpectralClustering
from sklearn.datasets import load_iris
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale
from timing import seconds

from fuzzyswarm import AutoFCM, FuzzyCMeans, GraphFCM, cluster
from fuzzyswarm.metrics import ari

warnings.simplefilter("ignore")


def labelled_tables(folder):
    """Yield each table's rows, its labellings with -1 for noise, and the first one's count."""
    for file in sorted(folder.glob("*.npz")):
        with np.load(file) as table:
            X, y = table["X"].astype(float), np.atleast_2d(table["y"])
        yield X, y, len(np.unique(y[0][y[0] >= 0]))


def best_ari(labellings, labels):
    return max(ari(each[each >= 0], labels[each >= 0]) for each in labellings)


def default(folder):
    from genieclust import Genie

    runs = {
        "AutoFCM": lambda X, count: AutoFCM(count, random_state=0).fit_predict(X),
        "cluster()": lambda X, count: cluster(X, count).labels,
        "GraphFCM, standardised": lambda X, count: GraphFCM(count).fit_predict(scale(X)),
        "FCM, standardised": lambda X, count: FuzzyCMeans(count, random_state=0).fit_predict(
            scale(X)
        ),
        "Genie": lambda X, count: None if count == "auto" else Genie(count).fit_predict(X),
        "HDBSCAN": lambda X, count: HDBSCAN().fit_predict(X) if count == "auto" else None,
    }
    print(f"\n{'Mean ARI':24} real: given  chosen  shapes: given  chosen")
    sets = [list(labelled_tables(folder / name)) for name in ("clubench", "shapes")]
    for name, run in runs.items():
        cells = []
        for tables, chooses in ((tables, chooses) for tables in sets for chooses in (0, 1)):
            found = ((y, run(X, "auto" if chooses else count)) for X, y, count in tables)
            scores = [best_ari(y, labels) for y, labels in found if labels is not None]
            cells.append(f"{np.mean(scores):10.3f}" if scores else " " * 10)
        print(f"{name:24}", *cells, flush=True)
    means = (
        pl.read_csv(folder / "clubench" / "published_ari.csv")
        .drop("table")
        .mean()
        .row(0, named=True)
    )
    for kind in ("fixed", "tuned"):
        best = max((name for name in means if name.endswith(kind)), key=means.get)
        print(f"{'CLUBench, ' + best:35} {means[best]:.3f}")


def kept(folder):
    fits = {
        name: (AutoFCM().fit(X), y.max() + 1)
        for name in SYNTHETIC_SETS
        for X, y in [load(folder, name)]
    }
    wrong = {
        k: fit.n_clusters_ for k, (fit, c) in fits.items() if abs(fit.n_clusters_ - c) > (c > 15)
    }
    print(f"\nAutoFCM's count is right on {len(fits) - len(wrong)} of {len(fits)}; others: {wrong}")
    same = 0
    for X, _, _ in (tables := list(labelled_tables(folder / "clubench"))):
        fits = (AutoFCM(random_state=seed).fit(X) for seed in range(5))
        same += len({(fit.method_, fit.n_clusters_) for fit in fits}) == 1
    print(f"Five seeds choose one method and count on {same} of {len(tables)} real tables")


def calibration(_):
    print("\nThe share of rows that are right, by their largest membership")
    edges, rng = np.array([0.5, 0.65, 0.75, 0.85, 0.95, 1.01]), np.random.default_rng(0)
    right, seen = Counter(), Counter()
    for n_features, count, gap, stretch in np.ndindex(3, 2, 2, 2):
        n_features, count, gap = (2, 5, 20)[n_features], 2 + count, 2.5 + gap
        y = rng.integers(count, size=4000)
        corners = gap * np.array([[0, 0], [1, 0], [0.5, 0.87]])
        X = (
            rng.normal(size=(len(y), n_features))
            + np.pad(corners, [(0, 0), (0, n_features - 2)])[y]
        )
        X[:, 1] += stretch * X[:, 0]
        for model in (AutoFCM(count).fit(X), GraphFCM(count).fit(X), FuzzyCMeans(count).fit(X)):
            name = f"{type(model).__name__} {getattr(model, 'method_', '')}"
            classes = np.array([np.bincount(y[model.labels_ == k]).argmax() for k in range(count)])
            bins = np.digitize(model.predict_proba(X).max(axis=1), edges)
            seen.update((name, each) for each in bins.tolist())
            right.update((name, each) for each in bins[classes[model.labels_] == y].tolist())
    print(f"{'':16}", "   0.58    0.70    0.80    0.90    0.98")
    for name in sorted({name for name, _ in seen}):
        print(
            f"{name:16}",
            *(f"{right[name, k] / (seen[name, k] or np.nan):7.2f}" for k in range(1, 6)),
        )


def cost(_):
    def spectral(X):
        SpectralClustering(5, affinity="nearest_neighbors", random_state=0).fit(X)

    print("\nSeconds, five overlapping clusters")
    for shape in ((1000, 8), (10_000, 16), (100_000, 16)):
        X = blobs(*shape, 5, spread=1.0)[0]
        runs = {
            "GraphFCM": lambda: GraphFCM(5).fit(X),
            "AutoFCM": lambda: AutoFCM(5).fit(X),
            "GaussianMixture": lambda: GaussianMixture(5, random_state=0).fit(X),
        }
        times = {name: seconds(run) for name, run in runs.items()}
        if len(X) <= 10_000:  # it takes many minutes on more
            times["SpectralClustering"] = timeit(lambda: spectral(X), number=1)
        print(shape, *(f"{name} {taken:.3f};" for name, taken in times.items()), flush=True)
    for X in (load_iris().data, blobs(10_000, 50, 8, spread=0.7)[0], blobs(10**6, 16, 10)[0]):
        print(f"AutoFCM with the count chosen, {X.shape}: {seconds(lambda: AutoFCM().fit(X)):.2f}")
