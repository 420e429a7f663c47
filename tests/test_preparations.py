import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from references import blobs
from scipy.stats import zscore
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from fuzzyswarm import (
    FuzzyCMeans,
    cluster_file,
    cluster_stability,
    load_model,
    metrics,
    predict_file,
    report,
    save_model,
)
from fuzzyswarm.jobs import TableModel
from fuzzyswarm.jobs.streaming import open_blocks
from fuzzyswarm.preprocessing import PowerTransform, Scaling
from fuzzyswarm.tables import TableError, pieces
from fuzzyswarm.tables.request import Template

pytestmark = pytest.mark.filterwarnings("ignore:No cluster structure")

TRAINING = np.array([[1, 200, 0.1], [2, np.nan, 0.1], [8, 50, 0.1], [4, 125, 0.1]])
ROWS, CLASSES = blobs(90, 3, 3, spread=2)
FRAME = pd.DataFrame((ROWS + 50) * [1, 1000, 0.01], columns=list("abc"))
SCALED = zscore(FRAME.to_numpy())


@pytest.fixture(autouse=True)
def among_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("table.csv", index=False)


@pytest.mark.parametrize(
    ("kind", "scaler"), [("standard", StandardScaler), ("minmax", MinMaxScaler)]
)
def test_scaling_whole_or_in_blocks_is_scikit_learns(kind, scaler):
    new = [[10, 20, 0.1], [3, np.nan, 0.3]]
    whole = Scaling(kind).fit(TRAINING * 7).fit(TRAINING)
    blocks = Scaling(kind).partial_fit(TRAINING[:1]).partial_fit(TRAINING[1:])
    for scaling in (whole, blocks):
        assert_allclose(scaling.transform(new), scaler().fit(TRAINING).transform(new), atol=1e-12)


@pytest.mark.parametrize("kind", ["standard", "minmax", "none"])
@pytest.mark.parametrize("log2", [False, True])
def test_the_inverse_gives_the_input_units(kind, log2):
    scaling = Scaling(kind, log2)
    assert_allclose(scaling.inverse_transform(scaling.fit_transform(TRAINING)), TRAINING)


def test_rows_that_cannot_be_standardised_get_a_reason():
    X = np.array([[1, 2, None, 9], [5] * 4, [1, None, None, 2], [None] * 4, [4, 1, 0, 2]], float)
    scaling = Scaling("rows", max_missing_share=0.25)
    rows, reasons = scaling.transform_kept(X)
    assert list(reasons[1:4]) == ["all values equal", "more than 25% missing", "all values missing"]
    assert_allclose(rows, zscore(X[[0, 4]], 1, ddof=1, nan_policy="omit"))
    assert np.isnan(scaling.transform(X)).all(axis=1).tolist() == [False, True, True, True, False]


def test_log2_names_a_cell_that_has_no_logarithm(tmp_path):
    (tmp_path / "zero.csv").write_text("a,b\n1.5,2\n3,0\n")
    with pytest.raises(TableError, match="line 3, column 'b': --log2 needs values above 0"):
        cluster_file("zero.csv", log2=True)


@pytest.fixture(params=["saved", "pipeline"])
def case(request):
    """A model, its estimator, and unscaled rows and classes. The saved one sets a row aside."""
    if request.param == "pipeline":
        model = make_pipeline(StandardScaler(), FuzzyCMeans(3, random_state=0)).fit(FRAME)
        return model, model[-1], FRAME, CLASSES
    result = cluster_file("table.csv", n_clusters=3)
    save_model(result.table_model, "model.json")
    rows = FRAME.reindex(index=range(-1, len(FRAME)), columns=list("cba"))
    return load_model("model.json"), result.model, rows, [0, *CLASSES]


def drawn(plot, *arguments, **options):
    ax = plot(*arguments, **options, ax=Figure().subplots())
    parts = [image.get_array().filled(0) for image in ax.images]
    for each in ax.collections:
        parts += [each.get_offsets(), *(path.vertices for path in each.get_paths())]
    names = [label.get_text() for label in ax.get_xticklabels() + ax.get_yticklabels()]
    return np.concatenate([np.ravel(part) for part in parts]), names


@pytest.mark.parametrize("name", ["clusters", "centers", "profile", "overlap", "confusion"])
def test_a_plot_prepares_the_rows(case, name):
    model, estimator, rows, classes = case
    plot, given, own = getattr(report, f"plot_{name}"), {}, {}
    if name == "confusion":
        given, own = {"classes": classes}, {"classes": CLASSES}
    elif name != "overlap":
        own = {"names": list("abc")}
    found, expected = drawn(plot, model, rows, **given), drawn(plot, estimator, SCALED, **own)
    assert_allclose(found[0], expected[0], atol=1e-9)
    assert found[1] == expected[1]


def test_indices_and_stability_prepare_the_rows(case):
    model, estimator, rows, _ = case
    expected = metrics.validity_indices(estimator, SCALED)
    assert metrics.validity_indices(model, rows) == pytest.approx(expected)
    assert_allclose(
        cluster_stability(model, rows, 2, 0), cluster_stability(estimator, SCALED, 2, 0)
    )


@pytest.mark.parametrize("name", ["selection", "convergence", "search"])
def test_a_saved_model_has_no_history_to_plot(name):
    save_model(cluster_file("table.csv", n_clusters=3).table_model, "model.json")
    with pytest.raises(ValueError, match="no history of its fit"):
        getattr(report, f"plot_{name}")(load_model("model.json"))


@pytest.mark.parametrize("stream", [False, True])
def test_a_chain_that_drops_a_column_is_saved_and_predicts(stream, tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "BLOCK_BYTES", 1500)
    frame = FRAME.assign(same=2.5)
    frame.to_csv("table.csv", index=False)
    chain = make_pipeline(Scaling("none", log2=True), PowerTransform())
    model = TableModel(FuzzyCMeans(3, random_state=0), Template(list(frame)), chain).fit(frame)
    assert model.estimator.n_features_in_ == 3
    save_model(model, "model.json")
    found = predict_file("model.json", "table.csv", stream=stream)
    assert_array_equal(found.labels, model.estimator.labels_)
    assert_allclose(load_model("model.json").centers[:, 3], 2.5)

    record = json.loads((tmp_path / "model.json").read_text())
    record["table"]["preparation"].pop()
    (tmp_path / "model.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match="columns and its centres do not match"):
        load_model("model.json")


def test_a_chain_is_fitted_in_blocks_to_the_rows_that_are_kept(monkeypatch):
    monkeypatch.setattr(pieces, "BLOCK_BYTES", 500)
    frame = FRAME.copy()
    frame.iloc[:40, 0] = np.nan
    frame.to_csv("table.csv", index=False)
    chain = make_pipeline(Scaling("none", max_missing_share=0.25), StandardScaler())
    settings = {"stream": True, "needs_memory": {}, "folder": None, "verbose": False}
    with open_blocks("table.csv", {}, **settings) as blocks:
        blocks.fit(chain)
        with pytest.raises(ValueError, match="PowerTransform cannot be fitted in blocks"):
            blocks.fit(PowerTransform())
    assert_allclose(chain[-1].mean_, FRAME[40:].mean())


def test_a_run_in_memory_predicts_memberships_only_when_asked(monkeypatch):
    calls, predict_proba = [], FuzzyCMeans.predict_proba
    monkeypatch.setattr(
        FuzzyCMeans, "predict_proba", lambda self, X: calls.append(len(X)) or predict_proba(self, X)
    )
    result = cluster_file("table.csv", n_clusters=3, method="fcm")
    assert not calls
    assert sum(result.summary["sizes"]) == len(result.memberships) == 90
    assert calls == [90, 90]
