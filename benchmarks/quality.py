"""How good the default answers are, beside the peers: python benchmarks/quality.py"""

import itertools
import warnings

import numpy as np
import skfuzzy
from choosing import calibration, cost, default, kept
from datasets import OPTIMUM_SETS, REAL_TABLES, SYNTHETIC_SETS, load, parse_arguments
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

from fuzzyswarm import FuzzyCMeans, RoughSwarmFCM
from fuzzyswarm.estimators.diagnostics import structure_warnings
from fuzzyswarm.exceptions import CollapseWarning, NoStructureWarning
from fuzzyswarm.methods import METHODS
from fuzzyswarm.metrics import ari

SEEDS = range(10)


def finds_every_cluster(centers, X, labels):
    """Say whether centres and true means pair off: Fränti's centroid index is 0."""
    truth = np.array([X[labels == label].mean(axis=0) for label in np.unique(labels)])
    distances = cdist(centers, truth)
    return len(set(distances.argmin(0))) == len(set(distances.argmin(1))) == len(truth)


def scikit_fuzzy(X, count, seed, m=2.0):
    centers, memberships, *_ = skfuzzy.cmeans(X.T, count, m, error=0.005, maxiter=1000, seed=seed)
    return centers, memberships.argmax(axis=0)


def fit_noting(model, X, category):
    """Fit, and say whether a warning of this category came."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X)
    return any(issubclass(warning.category, category) for warning in caught)


def optimum(folder):
    print("\nRuns that find every true cluster\nset          fuzzyswarm  scikit-fuzzy")
    totals = np.zeros(2, int)
    for name in [*OPTIMUM_SETS, "birch1", "birch2"]:
        X, labels = load(folder, name)
        count = labels.max() + 1
        fits = (FuzzyCMeans(count, random_state=seed).fit(X) for seed in SEEDS)
        ours = sum(finds_every_cluster(fit.cluster_centers_, X, labels) for fit in fits)
        if name not in OPTIMUM_SETS:
            print(f"{name:12} {ours:4} of 10")
            continue
        peer = sum(finds_every_cluster(scikit_fuzzy(X, count, s)[0], X, labels) for s in range(5))
        totals += ours, peer
        print(f"{name:12} {ours:4} of 10  {peer:4} of 5")
    print(f"without Birch: {totals[0]} of 120, and {totals[1]} of 60")


def count(folder):
    print("\nThe automatic count, unscaled\nset          true  chosen  rivals")
    right = 0
    for name in SYNTHETIC_SETS:
        X, labels = load(folder, name)
        model, truth = FuzzyCMeans(random_state=0), labels.max() + 1
        note = " no structure" * fit_noting(model, X, NoStructureWarning)
        right += abs(model.n_clusters_ - truth) <= (truth > 15)
        print(f"{name:12} {truth:4} {model.n_clusters_:7}  {model.rival_counts_}{note}")
    print(f"right, or one off above 15 clusters: {right} of {len(SYNTHETIC_SETS)}")


def real(folder):
    print("\nMean ARI over 10 seeds, standardised, count given")
    print(f"{'table':14} {'m':>5} {'fuzzyswarm':>10} {'KMeans':>7} {'skfuzzy':>7}")
    lines, collapsed = [], 0
    for name in REAL_TABLES:
        X, labels = load(folder, name, standardise=True)
        count, filled, scores = labels.max() + 1, np.nan_to_num(X), []
        for seed in SEEDS:
            model = FuzzyCMeans(count, random_state=seed)
            collapsed += fit_noting(model, X, CollapseWarning)
            kmeans = KMeans(count, n_init=10, random_state=seed).fit_predict(filled)
            found = model.labels_, kmeans, scikit_fuzzy(filled, count, seed)[1]
            scores.append([ari(labels, each) for each in found])
        lines.append(np.mean(scores, axis=0))
        print(f"{name:14} {model.m_:5.2f}   ", *(f"{score:7.3f}" for score in lines[-1]))
    print(f"{'mean':23}", *(f"{score:7.3f}" for score in np.mean(lines, axis=0)))
    print(f"collapsed fits: {collapsed}")


def methods(folder):
    print("\nMean ARI of each method on those tables, over 3 seeds")
    tables = [load(folder, name, standardise=True) for name in REAL_TABLES]

    def scores(fit_predict):
        return np.array(
            [np.mean([ari(y, fit_predict(X, y.max() + 1, s)) for s in range(3)]) for X, y in tables]
        )

    def ours(name, chooses=False, **settings):
        def fit_predict(X, count, seed):
            count = "auto" if chooses else count
            model = METHODS[name].build(n_clusters=count, random_state=seed, **settings)
            collapses.append(fit_noting(model, X, CollapseWarning))
            return model.labels_

        return fit_predict

    runs = {name: ours(name) for name in METHODS if name != "jdfcm"}  # which needs positive values
    runs |= {"fcm, balance": ours("fcm", balance=True)}
    runs |= {f"{name}, count chosen": ours(name, True) for name in ("fcm", "gk", "gg", "shape")}
    runs["Gaussian mixture"] = lambda X, count, seed: GaussianMixture(
        count, random_state=seed
    ).fit_predict(np.nan_to_num(X))
    runs["scikit-fuzzy"] = lambda X, count, seed: scikit_fuzzy(np.nan_to_num(X), count, seed)[1]
    plain = None
    for name, run in runs.items():
        collapses = []
        found = scores(run)
        plain = found if plain is None else plain
        worst = f"at worst {(found - plain).min():+.3f} on FCM's"
        print(f"{name:22} {found.mean():.3f}, {worst}, {sum(collapses)} collapsed", flush=True)


def walk(folder):
    print("\nRoughSwarmFCM's count over 5 seeds")
    for name in ("s1", "s2", "r15", "a1", "d31", "hepta"):
        X, labels = load(folder, name)
        found = [RoughSwarmFCM(random_state=seed).fit(X).n_clusters_ for seed in range(5)]
        print(f"{name:6} true {labels.max() + 1}, found {found}")


def uneven(_):
    print("\nMean ARI on two blobs five deviations apart, over 10 draws")
    models = FuzzyCMeans(2), FuzzyCMeans(2, balance=True), METHODS["cwafcm"].build(n_clusters=2)
    print(f"{'':26}    fcm balance  cwafcm")
    for sizes, standardise in itertools.product(((1900, 100), (1000, 1000)), (False, True)):
        labels, scores = np.repeat([0, 1], sizes), []
        for seed in SEEDS:
            X = np.random.default_rng(seed).normal(size=(2000, 2)) + np.outer(labels, [5, 0])
            X /= X.std(axis=0) if standardise else 1
            scores.append(
                [ari(labels, m.set_params(random_state=seed).fit_predict(X)) for m in models]
            )
        title = f"{sizes}{', standardised' * standardise}"
        print(f"{title:26}", *(f"{score:7.3f}" for score in np.mean(scores, axis=0)))


def clouds(folder):
    def warns(X, count):
        model = FuzzyCMeans(count, random_state=0)
        if fit_noting(model, X, NoStructureWarning):
            return True
        return count != "auto" and any(structure_warnings(model, X, model.labels_))

    rng = np.random.default_rng(0)
    kinds = {
        "correlated": lambda size: rng.normal(size=size) @ rng.normal(size=(size[1], size[1])),
        "lognormal": lambda size: rng.lognormal(size=size),
        "exponential": lambda size: rng.exponential(size=size),
        "t(2)": lambda size: rng.standard_t(2, size),
        "multivariate t(2)": lambda size: (
            rng.normal(size=size) / rng.exponential(size=(size[0], 1)) ** 0.5
        ),
        "uniform": rng.random,
    }
    sizes = [*itertools.product((50, 200, 1000), (1, 2, 5, 30, 200)), (100_000, 2)]
    print(f"\nSingle clouds that warn, of {2 * len(sizes)}, half of them standardised")
    print(f"{'':18} chosen   given")
    for kind, draw in kinds.items():
        tables = [X for size in sizes for X in (draw(size), scale(draw(size)))]
        found = (sum(warns(X, count) for X in tables) for count in ("auto", 4))
        print(f"{kind:18}", *(f"{each:6} " for each in found), flush=True)

    print("Labelled tables that warn, raw or standardised, with the count chosen or given")
    for name in [*SYNTHETIC_SETS, "birch1", "birch2", *REAL_TABLES]:
        tables = [load(folder, name, standardise) for standardise in (False, True)]
        if found := sum(warns(X, count) for X, y in tables for count in ("auto", y.max() + 1)):
            print(f"{name:18} {found} of 4", flush=True)


if __name__ == "__main__":
    every = default, kept, calibration, cost, optimum, count, real, methods, walk, uneven, clouds
    folder, sections = parse_arguments(__doc__, {f.__name__: f for f in every})
    for section in sections:
        section(folder)
