"""Sparse text and single cells, beside k-means: python benchmarks/matrices.py"""

import tracemalloc
import warnings
from timeit import timeit

import numpy as np
import polars as pl
import scipy.sparse
from datasets import parse_arguments
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from fuzzyswarm import cluster, cluster_file
from fuzzyswarm.metrics import ari

warnings.simplefilter("ignore")


def quality(folder):
    news = pl.read_csv(folder / "business" / "ag_news_test.csv.gz", has_header=False)
    topics, X = news[:, 0], TfidfVectorizer().fit_transform(news[:, 1] + " " + news[:, 2])
    result, kmeans = cluster(X, 4), KMeans(4, n_init=10, random_state=0)
    peers = (
        kmeans.fit_predict(each) for each in (X, TruncatedSVD(100, random_state=0).fit_transform(X))
    )
    print(
        "AG News: ours, KMeans, KMeans on the SVD:",
        *(f"{ari(topics, each):.3f}" for each in (result.labels, *peers)),
    )
    print(
        f"rows with a membership over 0.99: {(result.memberships['membership'] > 0.99).mean():.0%}"
    )
    cells = cluster_file(folder / "omics" / "pbmc68k_reduced.h5ad", label_column="bulk_labels")
    print(f"PBMC with no settings: {cells.summary['scores']['ari']:.3f}")


def cost(_):
    rng, n_rows, n_columns = np.random.default_rng(0), 100_000, 50_000
    columns = (n_columns * rng.random((n_rows, 100)) ** 3).astype(np.int32)
    columns[:, :20] = 500 * rng.integers(8, size=(n_rows, 1)) + rng.integers(500, size=(n_rows, 20))
    starts = np.arange(n_rows + 1, dtype=np.int32) * 100
    X = scipy.sparse.csr_array((rng.random(columns.size), columns.ravel(), starts))
    X.sum_duplicates()
    cluster(X[:3000], 8)
    ours = timeit(lambda: cluster(X, 8), number=1)
    theirs = timeit(lambda: KMeans(8, n_init=10).fit(TruncatedSVD(50).fit_transform(X)), number=1)
    tracemalloc.start()
    cluster(X, 8)
    extra = tracemalloc.get_traced_memory()[1] / (X.data.nbytes + X.indices.nbytes)
    print(f"{X.shape}: {ours:.1f} s and {extra:.1f} times the input; SVD and KMeans {theirs:.1f} s")


if __name__ == "__main__":
    folder, sections = parse_arguments(__doc__, {f.__name__: f for f in (quality, cost)})
    for section in sections:
        section(folder)
