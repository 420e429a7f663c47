"""How much the seed changes a fit, beside scikit-fuzzy: python benchmarks/seeds.py"""

import time

import numpy as np
import skfuzzy
from datasets import geometric_mean, parse_arguments
from sklearn.preprocessing import scale
from speed import objective
from timing import seconds

from fuzzyswarm import FuzzyCMeans


def seeds(folder):
    print("\nFive seeds on each of CLUBench's tables, standardised, count given")
    steady, near, near_shuffled, ratios = [], [], [], []
    for path in sorted((folder / "clubench").glob("*.npz")):
        with np.load(path) as table:
            X, count = scale(np.float64(table["X"])), len(np.unique(table["y"]))
        models = [FuzzyCMeans(count, random_state=seed).fit(X) for seed in range(5)]
        fuzzifiers, m = [model.m_ for model in models], models[0].m_
        start = time.perf_counter()
        peer = skfuzzy.cmeans(X.T, count, m, error=0.005, maxiter=1000, seed=0)[0]
        ratios.append((time.perf_counter() - start) / seconds(lambda: models[0].fit(X), 0, 1))
        # Some starts are the same for every seed, so another order of the rows is a harder test.
        orders = (np.random.default_rng(seed).permutation(X) for seed in range(5))
        shuffled = [FuzzyCMeans(count, m=m, random_state=0).fit(rows) for rows in orders]
        ours, others = (np.array([fit.objective_ for fit in each]) for each in (models, shuffled))
        best = min(objective(X, peer, m), ours.min())
        steady.append(max(fuzzifiers) < 1.02 * min(fuzzifiers))
        near += list(ours < 1.001 * best)
        near_shuffled += list(others < 1.001 * min(best, others.min()))
        if not (steady[-1] and all(near[-5:])):
            print(f"{path.stem}: m {np.round(fuzzifiers, 3)}, J {np.round(ours / best, 4)}")
    print(f"m agrees to 2% on {sum(steady)} of {len(steady)} tables")
    print(f"J is within 0.1% of the best seed's and the peer's in {np.mean(near):.1%} of runs")
    print(f"the same with shuffled rows: {np.mean(near_shuffled):.1%}")
    print(f"a fit is {geometric_mean(ratios):.1f} times faster than the peer's")


if __name__ == "__main__":
    folder, sections = parse_arguments(__doc__, {"seeds": seeds})
    for section in sections:
        section(folder)
