"""The first screen says what the rows themselves show, and the page is safe to send."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_circles

from fuzzyswarm import cluster, cluster_file, predict_file
from fuzzyswarm.words import number

pytestmark = pytest.mark.filterwarnings("ignore::fuzzyswarm.exceptions.FitWarning")


@pytest.fixture
def file(tmp_path):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=5000)
    told = np.where(rng.random(5000) < 0.9, groups, rng.integers(3, size=5000))
    frame = {
        "customer": [f"person-{i}" for i in range(5000)],
        "born": rng.normal(1960 + 15 * groups, 6).round(),
        "spend": rng.normal(300 + 200 * (groups == 1), 60).round(2),
        "plan": np.array(["basic", "family", "business"])[told],
        "visits": np.array(["never", "sometimes", "often"])[
            np.where(rng.random(5000) < 0.8, groups, 1)
        ],
    }
    (tmp_path / "private").mkdir()
    pd.DataFrame(frame).to_csv(tmp_path / "private" / "rows.csv", index=False)
    return tmp_path / "private" / "rows.csv"


def picked_by(conditions, frame):
    tests = {"at_least": pd.Series.ge, "below": pd.Series.lt, "is": pd.Series.isin}
    tests["is_not"] = lambda cells, levels: ~cells.isin(levels)
    each = (
        tests[key](frame[line["column"]], line[key])
        for line in conditions
        for key in line.keys() & tests
    )
    return np.logical_and.reduce(list(each))


@pytest.mark.parametrize("stream", [False, True])
def test_every_number_on_a_card_is_that_of_the_clusters_own_rows(file, tmp_path, stream):
    summary = cluster_file(file, tmp_path / "out", n_clusters=3, stream=stream).summary
    frame, labels = pd.read_csv(file), pd.read_csv(tmp_path / "out" / "memberships.csv")["cluster"]
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    cards = re.findall(r"<article.*?</article>", page, re.DOTALL)
    assert len(cards) == 3
    for k, card in enumerate(map(html.unescape, cards)):
        own = labels == k
        assert f"{own.sum():,} rows, {own.mean():.0%}" in card
        lines = re.findall(r"<li><span>(.*?)</span><b>(.*?)</b><span>(.*?)</span>", card)
        assert len(lines) >= 3
        for name, *figures in lines:
            if name.startswith("mean "):
                cells, write = frame[name[5:]], number
            else:
                cells, write = frame[name.split(": ")[0]] == name.split(": ")[1], "{:.0%}".format
            assert figures == [write(cells[own].mean()), write(cells.mean())]
        conditions = summary["clusters"][k]["rule"]["conditions"]
        picked = picked_by(conditions, frame)
        assert len(conditions) <= 3
        assert picked[own].mean() > 0.8
        assert f"finds {picked[own].mean():.0%} of these rows, and {own[picked].mean():.0%}" in card
    assert re.search(r"mean born</span><b>19\d\d</b>", page)


def test_the_page_holds_no_folder_and_no_id_unless_asked(file, tmp_path):
    page = cluster_file(file, tmp_path / "private" / "out", n_clusters=3).report
    model = tmp_path / "private" / "out" / "model.json"
    for each in (page, cluster_file(file, like=model).report, predict_file(model, file).report):
        assert "rows.csv" in each
        assert "private" not in each
        assert "person-" not in each
    assert "person-" in cluster_file(file, n_clusters=3, report_ids=True).report


def test_a_prediction_shows_the_clusters_names(file, tmp_path):
    names = [
        each["name"]
        for each in cluster_file(file, tmp_path / "out", n_clusters=3).summary["clusters"]
    ]
    page = html.unescape(predict_file(tmp_path / "out" / "model.json", file).report)
    assert len(set(names)) == 3
    assert all(name in page for name in names)


def test_rings_are_named_by_their_spread_and_have_rivals():
    X, ring = make_circles(600, noise=0.04, factor=0.4, random_state=0)
    result = cluster(pd.DataFrame(X, columns=["x", "y"]))
    assert "middling x" in result.summary["clusters"][result.labels[ring.argmax()]]["name"]
    assert "--method fcm --clusters 2" in result.report
    assert "--method graph --clusters 3" in result.report
