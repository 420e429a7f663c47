import pickle
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from references import blobs
from sklearn.exceptions import ConvergenceWarning

import fuzzyswarm
from fuzzyswarm import FuzzyCMeans, cluster_stability, compare, load_model, metrics
from fuzzyswarm.estimators.stability import HIGHLY_STABLE, UNSTABLE
from fuzzyswarm.exceptions import FitWarning, NotConvergedWarning
from fuzzyswarm.report.rows import plain_sample

ROOT = Path(__file__).parents[1]
COLUMNS = ["height", "weight", "age"]
WHOLE = np.round(blobs(40, 3, 2)[0] * 5) + np.array([165, 68, 37])
MISSING = np.arange(WHOLE.size).reshape(WHOLE.shape) % 11 == 0
X = np.where(MISSING, np.nan, WHOLE)
MASKED = np.ma.array(np.where(MISSING, 999, WHOLE), mask=MISSING)


def marked(marker):
    cells = WHOLE.astype(object)
    for cell in np.argwhere(MISSING):
        cells[tuple(cell)] = marker
    return cells


def frame(cells, dtype=None):
    return pd.DataFrame(cells, columns=COLUMNS, dtype=dtype)


USES = {
    "fit": lambda X: FuzzyCMeans(2, random_state=0).fit(X).cluster_centers_,
    "compare": lambda X: compare(X, methods="fcm", n_clusters=2, repeats=1).results["xie_beni"],
    "metrics": lambda X: metrics.center_silhouette(X, WHOLE[:2]),
    "saved": lambda X: load_model(ROOT / "tests/models/version-1/fcm.json").predict_proba(X),
    "plots": plain_sample,
}
SAME_AS_X = {
    "NA": frame(marked(pd.NA), object),
    "NaT": frame(marked(pd.NaT), object),
    "NumPy's NaT": marked(np.datetime64("NaT", "s")),
    "lists with NA": marked(pd.NA).tolist(),
    "nullable": frame(X).astype("Int64"),
    "sparse": frame(X).astype("Sparse[float]"),
    "sparse with a fill value": frame(X).astype(pd.SparseDtype(float, X[1, 0])),
    "masked": MASKED,
    "masked rows": list(MASKED),
    "masked cells": [list(row) for row in MASKED],
}
DATES = np.array(["2020-01-01", "NaT", "2021-01-01", "2022-01-01"] * 10, "datetime64[ms]")


class AnnData:
    """Like the real one, it has a length and a shape, and each of its rows is one again."""

    obs_names, shape = (), (40, 3)

    def __len__(self):
        return 40

    def __getitem__(self, index):
        pytest.fail("NumPy is descending into the rows")


@pytest.mark.filterwarnings("ignore:.*converting a masked element")
@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("form", SAME_AS_X)
def test_every_mark_of_a_missing_cell_counts_as_nan(form, use):
    assert_allclose(USES[use](SAME_AS_X[form]), USES[use](X))


@pytest.mark.parametrize("use", USES)
def test_dates_and_anndata_are_refused(use):
    dates = np.column_stack([DATES] * 3)
    for cells in (dates, dates - DATES[0], [[1.0, 2.0, date] for date in DATES]):
        with pytest.raises(ValueError, match="dates or durations"):
            USES[use](cells)
    dated = frame(X).assign(age=DATES)
    for cells in (dated, dated.astype({"age": "category"}), pl.from_pandas(dated)):
        with pytest.raises(ValueError, match="Column 'age'"):
            USES[use](cells)
    with pytest.raises(TypeError, match=r"AnnData.*to_df"):
        USES[use](AnnData())


def test_a_masked_weight_is_refused():
    with pytest.raises(ValueError, match="sample_weight contains NaN"):
        FuzzyCMeans(2).fit(X, sample_weight=MASKED[:, 0])


def test_not_converging_is_scikit_learns_warning_too():
    with pytest.warns(ConvergenceWarning) as caught:
        FuzzyCMeans(init=WHOLE[:2], m=2, max_iter=1).fit(X)
    warning = pickle.loads(pickle.dumps(caught.pop(ConvergenceWarning).message))
    assert type(warning) is NotConvergedWarning
    assert isinstance(warning, FitWarning)


def test_the_version_and_the_command_load_no_heavy_library():
    code = (
        "import sys, fuzzyswarm.cli, fuzzyswarm.cli.terminal;"
        "print(fuzzyswarm.__version__, *{'sklearn', 'numba'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert printed.split() == [version(fuzzyswarm.__name__)]


def test_the_docs_give_the_reports_stability_thresholds():
    for text in ((ROOT / "docs/more-methods.md").read_text("utf-8"), cluster_stability.__doc__):
        assert f"Above {HIGHLY_STABLE} " in text
        assert f"nder {UNSTABLE}" in text
