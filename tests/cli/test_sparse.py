"""Sparse matrices and single cells."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import io, sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score as ari
from test_cluster_command import in_empty_folder  # noqa: F401

from fuzzyswarm import FuzzyCMeans, GathGeva, cluster, cluster_file, load_model, predict_file

anndata = pytest.importorskip("anndata")
pytestmark = pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")

KINDS = np.repeat([0, 1, 2], [200, 150, 100])
GENES = [f"G{j}" for j in range(600)]


def counts():
    """Cells of very different depths, each kind with 20 genes of its own."""
    rng = np.random.default_rng(0)
    rates = np.where(np.arange(600) // 20 == KINDS[:, None], 2.0, 0.05)
    return sparse.csr_array(rng.poisson(rates * rng.uniform(0.5, 4, (len(KINDS), 1))))


def test_an_estimator_fits_a_sparse_matrix_as_it_does_the_dense_one():
    X = counts()
    dense, found = (
        FuzzyCMeans(3, metric="cosine", random_state=0).fit(each) for each in (X.toarray(), X)
    )
    assert_allclose(found.cluster_centers_, dense.cluster_centers_, atol=1e-6)
    assert_allclose(found.predict_proba(X.tocoo()), dense.predict_proba(X.toarray()), atol=1e-6)


def test_a_matrix_far_too_large_to_be_dense_is_clustered():
    X = sparse.hstack([counts(), sparse.csr_array((450, 400_000))], "csr")
    X = sparse.vstack([X] * 20 + [sparse.csr_array((1, X.shape[1]))], "csr")
    result = cluster(X, 3)
    assert ari(np.tile(KINDS, 20), result.labels[:-1]) == 1
    assert (result.labels[-1], result.summary["rows_set_aside"]) == (-1, {"all values missing": 1})
    assert_array_equal(result.predict(X[:450]), KINDS)
    with pytest.raises(ValueError, match=r"Use fuzzyswarm\.cluster"):
        FuzzyCMeans(3).fit(X)


@pytest.mark.parametrize("name", ["rows.npz", "rows.mtx", "rows.h5ad", "10x"])
def test_each_format_is_clustered_described_and_predicted(name):
    X = counts()
    sparse.save_npz("rows.npz", X)
    io.mmwrite("rows.mtx", X)
    anndata.AnnData(X, var=pd.DataFrame(index=GENES)).write_h5ad("rows.h5ad")
    Path("10x").mkdir()
    with gzip.open("10x/matrix.mtx.gz", "wb") as file:
        io.mmwrite(file, X.T)
    Path("10x/features.tsv").write_text("".join(f"E{j}\t{gene}\n" for j, gene in enumerate(GENES)))
    Path("10x/barcodes.tsv").write_text("".join(f"cell{i}\n" for i in range(450)))
    before = Path("rows.h5ad").read_bytes()
    result = cluster_file(name, "out", stream=None)
    assert_array_equal(result.labels, KINDS)
    for kind, card in enumerate(result.summary["clusters"]):
        trait = card["traits"][0]
        gene = (
            int(trait["column"][1:])
            if name in ("rows.h5ad", "10x")
            else int(trait["column"][7:]) - 1
        )
        assert gene // 20 == kind
        assert trait["value"] == pytest.approx(X.toarray()[kind == KINDS, gene].mean())
    assert_array_equal(predict_file("out/model.json", name).labels, KINDS)
    assert Path("rows.h5ad").read_bytes() == before


def test_an_anndata_gets_the_results_and_its_embedding_is_used():
    data = anndata.AnnData(counts(), var=pd.DataFrame(index=GENES))
    cluster(data, out="out")
    assert data.obs["fuzzyswarm"].tolist() == list(map(str, KINDS))
    assert_allclose(data.obsm["fuzzyswarm_memberships"].sum(axis=1), 1)
    assert data.uns["fuzzyswarm"]["params"]["n_clusters"] == 3
    data.write_h5ad("saved.h5ad")
    assert_array_equal(load_model("out/model.json").predict(data[:, ::-1].copy()), KINDS)

    halves = np.arange(450) % 2
    data.obsm["X_pca"] = np.random.default_rng(0).normal(size=(450, 5)) + 8 * halves[:, None]
    assert ari(halves, cluster(data).labels) == 1
    assert ari(KINDS, cluster(data, use_rep="X").labels) == 1
    with pytest.raises(ValueError, match="obsm has no 'X_umap'; choose from X, "):
        cluster(data, use_rep="X_umap")


def test_a_temperature_divides_the_log_odds():
    X = np.random.default_rng(0).normal(size=(300, 3)) + 3 * (np.arange(300) % 2)[:, None]
    model = GathGeva(2, random_state=0).fit(X)
    plain, warm = model.predict_proba(X), model.set_params(temperature=4).predict_proba(X)
    assert_allclose(warm, plain**0.25 / (plain**0.25).sum(axis=1, keepdims=True), atol=1e-6)


def test_news_is_clustered_as_well_as_by_kmeans_and_softly(shared_data):
    news = pd.read_csv(shared_data / "business" / "ag_news_test.csv.gz", header=None)
    X = TfidfVectorizer(stop_words="english", min_df=3).fit_transform(news[1] + " " + news[2])
    reduced = TruncatedSVD(100, random_state=0).fit_transform(X)
    peer = max(
        ari(news[0], KMeans(4, n_init=3, random_state=0).fit_predict(each)) for each in (X, reduced)
    )
    result = cluster(X, 4)
    assert ari(news[0], result.labels) > peer
    assert (result.memberships["membership"] > 0.99).mean() < 0.25


def test_embeddings_of_one_length_are_left_unscaled_and_get_round_clusters():
    rng = np.random.default_rng(0)
    X = rng.standard_t(3, (450, 40)) * rng.uniform(0.5, 2, 40) + 3 * rng.normal(size=(3, 40))[KINDS]
    result = cluster((X / np.linalg.norm(X, axis=1, keepdims=True)).round(4), 3)
    assert (result.summary["scale"], result.summary["method"]) == ("none", "fcm")
    assert ari(KINDS, result.labels) > 0.98
