from pathlib import Path

import numpy as np
import polars as pl
import pytest
from test_cluster_command import in_empty_folder, run, summary  # noqa: F401

from fuzzyswarm.methods import METHODS


@pytest.fixture
def uneven():
    labels = np.repeat(["common", "rare"], [1900, 100])
    X = 20 + np.random.default_rng(0).normal(size=(2000, 2)) + np.outer(labels == "rare", [5, 0])
    pl.DataFrame({"x": X[:, 0], "y": X[:, 1], "kind": labels}).write_csv("uneven.csv")


@pytest.mark.parametrize("flags", ["--balance", "--method cwafcm", "--smote"])
def test_a_small_cluster_is_found(uneven, flags):
    output = run(f"uneven.csv -c 2 --label kind -o out {flags}").output
    found = summary("out")
    assert found["scores"]["ari"] > 0.85
    assert sum(found["sizes"]) == len(pl.read_csv("out/memberships.csv")) == 2000
    assert found["labels_shaped_fit"] == ("shaped the fit" in output) == (flags == "--smote")


def test_smote_needs_labels():
    assert "--smote needs --label" in run("six.csv --smote", status=1).output


@pytest.mark.parametrize("method", [name for name in METHODS if name != "semi"])
def test_every_method_runs(method):
    Path("two.csv").write_text("x,y\n1,2\n2,1\n2,2\n1,1\n21,22\n22,21\n22,22\n")
    run(f"two.csv -c 2 -o out --method {method}")
    assert pl.read_csv("out/memberships.csv")["cluster"].to_list() == [0, 0, 0, 0, 1, 1, 1]


def test_jeffreys_names_the_line_of_a_zero():
    output = run("six.csv --method jdfcm", status=1).output
    assert "six.csv: line 2, column 'x': 0 is not above 0" in output


def test_set_reaches_any_parameter():
    run("six.csv -c 2 -o out --method cwafcm --set q=4 --set m_range=1.5,1.5")
    assert (summary("out")["fitted"]["q"], summary("out")["m"]) == (4, 1.5)
    assert "no parameter q" in run("six.csv --set q=4", status=1).output
    assert "NAME=VALUE" in run("six.csv --set q", status=1).output
