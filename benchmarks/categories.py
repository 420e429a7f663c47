"""Tables with categories, skew and wild cells: python benchmarks/categories.py"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl
from datasets import parse_arguments
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale
from timing import seconds

from fuzzyswarm import cluster, cluster_file
from fuzzyswarm.metrics import ari

warnings.simplefilter("ignore")


def parts_of(frame):
    """Return the standardised numbers, and the categories, with nothing missing."""
    numbers = frame.select(pl.selectors.numeric()).cast(pl.Float64).to_numpy()
    numbers = np.nan_to_num(scale(numbers)) if numbers.size else np.empty((len(frame), 0))
    return numbers, frame.select(~pl.selectors.numeric()).cast(pl.String).fill_null("?")


def k_prototypes(frame, count, n_init=1):
    from kmodes.kmodes import KModes
    from kmodes.kprototypes import KPrototypes

    numbers, words = parts_of(frame)
    if not numbers.size:
        return KModes(count, n_init=1, random_state=0).fit_predict(words.to_numpy())
    X = np.hstack([numbers.astype(object), words.to_numpy()])
    categorical = list(range(numbers.shape[1], X.shape[1]))
    return KPrototypes(count, n_init=n_init, random_state=0).fit_predict(X, categorical=categorical)


def one_hot_kmeans(frame, count):
    numbers, words = parts_of(frame)
    X = np.hstack([numbers, words.to_dummies().to_numpy()])
    return KMeans(count, n_init=10, random_state=0).fit_predict(X)


def mixed(folder):
    print(f"\nARI, count given\n{'':16} fuzzyswarm  kmodes  one-hot k-means")
    lines = []
    for file in sorted((folder / "mixed").glob("*.csv.gz")):
        frame = pl.read_csv(file, infer_schema_length=None)
        classes, frame = frame["label"], frame.drop("label")
        count = classes.n_unique()
        ours = cluster_file(file, n_clusters=count).summary["scores"]["ari"]
        lines.append(
            [ours, *(ari(classes, peer(frame, count)) for peer in (k_prototypes, one_hot_kmeans))]
        )
        print(f"{file.name[:-7]:16}", *(f"{score:9.3f}" for score in lines[-1]), flush=True)
    print(f"{'mean':16}", *(f"{score:9.3f}" for score in np.mean(lines, axis=0)))


def numeric(folder):
    lines = []
    for file in sorted((folder / "clubench").glob("*.npz")):
        with np.load(file) as table:
            X, y = table["X"], table["y"]
        fits = (
            cluster(X, len(np.unique(y)), method="fcm", scale=kind) for kind in ("auto", "standard")
        )
        lines.append([ari(y, fit.labels) for fit in fits])
    print(
        "\nMean ARI on CLUBench's tables: auto {:.3f}, standard {:.3f}".format(
            *np.mean(lines, axis=0)
        )
    )


def customers(n_rows, n_numbers, n_categories):
    rng = np.random.default_rng(0)
    groups = rng.integers(5, size=n_rows)
    numbers = (
        rng.normal(size=(n_rows, n_numbers)) + 3 * rng.normal(size=(5, n_numbers))[groups]
    ).round(4)
    levels, frame = pl.Series(["north", "south", "east", "west", "centre"]), pl.DataFrame(numbers)
    for j in range(n_categories):
        codes = np.where(
            rng.random(n_rows) < 0.7, rng.permutation(5)[groups], rng.integers(5, size=n_rows)
        )
        frame = frame.with_columns(levels.gather(codes).alias(f"kind {j}"))
    return frame


def speed(_):
    print("\nFrom file to results, five clusters, seconds")
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "rows.csv"), Path(folder, "out")
        for shape in ((1_000_000, 20, 0), (1_000_000, 10, 10)):
            customers(*shape).write_csv(file)
            taken = seconds(lambda: cluster_file(file, out, n_clusters=5), 0, 1)
            print("{:,} rows of {} numbers and {} categories:".format(*shape), f"{taken:.2f}")
    frame = customers(10_000, 10, 10)
    print(f"10,000 such rows in memory: {seconds(lambda: cluster(frame, 5)):.3f}")
    for n_init in (1, 10):
        start = time.perf_counter()
        k_prototypes(frame, 5, n_init)
        print(f"k-prototypes with n_init={n_init}: {time.perf_counter() - start:.1f}")


if __name__ == "__main__":
    folder, sections = parse_arguments(__doc__, {f.__name__: f for f in (mixed, numeric, speed)})
    for section in sections:
        section(folder)
