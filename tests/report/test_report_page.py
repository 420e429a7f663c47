import subprocess
import sys
import warnings
from pathlib import Path

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from report_runs import AWKWARD, Parsed, awkward_run, blobs, page_of, run

from fuzzyswarm.methods import METHODS
from fuzzyswarm.report import rows as row_sums
from fuzzyswarm.report import style
from fuzzyswarm.report.page import Facts, Plot, Section, Table, Text, render_page

pytestmark = pytest.mark.filterwarnings("error", "ignore::fuzzyswarm.exceptions.FitWarning")


@pytest.mark.parametrize("method", [name for name in METHODS if name != "semi"])
def test_every_method_has_a_page(tmp_path, method):
    result = run(tmp_path, blobs()[0], method=method, n_clusters=3)
    page = Parsed(page_of(result))
    header, *clusters = page.lines["Sizes and memberships"]
    noise = [str(count) for count in [result.summary["noise_rows"]] if count]
    assert [line[1] for line in clusters] == [*map(str, result.summary["sizes"]), *noise]
    assert result.summary["sizes"] == ([30, 30, 29] if method == "noise" else [30] * 3)
    assert ("Boundary" in header) == hasattr(result.model, "predict_sets")
    assert ("Step of the swarm" in page.texts) == (method in ("cwafcm", "pso-fcm", "pca-pso-fcm"))


def test_tables_hold_the_values_of_a_plain_case(tmp_path):
    rows = np.array([[0, 500]] * 6 + [[10, 100]] * 4 + [[4.9, 304]], float)
    classes = pl.Series(["a"] * 5 + ["b"] * 5 + [None])
    result = run(
        tmp_path,
        rows,
        ["x", "y"],
        {"kind": classes},
        n_clusters=2,
        label_column="kind",
        method="fcm",
    )
    lines = Parsed(
        page_of(result, centers=np.array([[0, 500], [10, 1234.4]]), shows_ids=True)
    ).lines
    assert [
        [*line[:3], set(line[-1].split(" · "))] for line in lines["Sizes and memberships"][1:]
    ] == [
        ["0", "7", "63.6%", {"high y", "low x"}],
        ["1", "4", "36.4%", {"high x", "low y"}],
    ]
    assert lines["Centres"][1:] == [["x", "0", "10.0"], ["y", "500", "1234"]]
    assert lines["Known classes"][1:3] == [["a", "5", ""], ["b", "1", "4"]]
    assert ["Accuracy", "0.900"] in [line[:2] for line in lines["Known classes"]]
    assert [line[0] for line in lines["Most ambiguous rows"][1:]] == [str(result.table.ids[10])]


def test_sums_over_blocks_equal_those_of_the_whole_matrix(tmp_path, monkeypatch):
    monkeypatch.setattr(row_sums, "_BLOCK_CELLS", 1)
    result = run(tmp_path, np.random.default_rng(0).random((700, 2)), n_clusters=4, method="rfcm")
    sums = row_sums.membership_statistics(result.model, result.rows, result.labels)
    memberships = result.model.predict_proba(result.rows)
    ranked, (lower, upper) = np.sort(memberships), result.model.predict_sets(result.rows)
    assert sums.ambiguous.tolist() == np.argsort(ranked[:, -1] - ranked[:, -2])[:15].tolist()
    assert sums.strengths == pytest.approx(np.bincount(result.labels, ranked[:, -1]))
    assert sums.sets.tolist() == [lower.sum(0).tolist(), (upper.sum(0) - lower.sum(0)).tolist()]


@pytest.mark.parametrize("columns", [2, 4])
def test_users_text_stays_text_with_no_cjk_font(tmp_path, monkeypatch, columns):
    monkeypatch.setattr(style, "_installed_cjk_fonts", list)
    result = awkward_run(tmp_path, columns)
    summary = result.summary | {"warnings": [AWKWARD[0]], "input": AWKWARD[3]}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        html = page_of(result, summary=summary, command=AWKWARD[0])
    page = Parsed(html)
    assert not caught
    assert (page.tags.count("script"), page.tags.count("img")) == (1, 0)
    assert columns > 2 or [line[0] for line in page.lines["Centres"][1:]] == AWKWARD[:columns]
    assert {line[0] for line in page.lines["Known classes"][1:5]} == set(AWKWARD)
    assert ">$x^$</text>" in html
    assert columns == 2 or ">国际排名</text>" in html
    assert page.texts.index("Warnings") < page.texts.index("What was read and decided")


def test_the_page_repeats_whatever_the_process_or_matplotlib_settings(tmp_path):
    settings = {"text.usetex": True, "font.size": 30, "svg.image_inline": False}
    with mpl.rc_context(settings):
        html = page_of(run(tmp_path, blobs(each=300)[0], profiles=True, n_clusters=3))
        assert mpl.rcParams["font.size"] == 30
    script = (
        "import sys, fuzzyswarm, report_runs\n"
        "result = fuzzyswarm.cluster_file(sys.argv[1], header=True, profiles=True, n_clusters=3)\n"
        "sys.stdout.buffer.write(report_runs.page_of(result).encode())\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    command = [sys.executable, "-c", script, tmp_path / "table.csv"]
    other = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, check=True)
    assert other.stdout == html.encode()


@pytest.mark.parametrize(
    ("shape", "count", "profiles"),
    [
        ((2, 1), 2, False),
        ((2, 3), 1, True),
        ((40, 1), 3, False),
        ((30, 3000), 3, True),
        ((1500, 60), 300, True),
        ((100_000, 3), 10, False),
    ],
)
def test_any_shape_gives_a_small_page(tmp_path, shape, count, profiles):
    rows = np.random.default_rng(0).normal(size=shape)
    if rows.size > 100:
        rows[::7, 0] = np.nan
    extra = {"kind": pl.Series([f"k{i % 500}" for i in range(len(rows))])}
    options = {"n_clusters": count, "m": 1.2, "parameters": {"init": "k-means++", "max_iter": 3}}
    html = page_of(
        run(tmp_path, rows, None, extra, profiles=profiles, label_column="kind", **options)
    )
    page = Parsed(html)
    assert len(html.encode()) < 3_000_000
    assert sum(
        int(line[1].replace(",", "")) for line in page.lines["Sizes and memberships"][1:]
    ) == len(rows)
    assert "nan" not in page.texts


def test_stability_and_noise_stand_beside_the_sizes(tmp_path):
    result = run(tmp_path, blobs()[0], n_clusters=3)
    labels = result.labels.copy()
    labels[np.flatnonzero(labels == 2)[:9]] = -1
    summary = result.summary | {"sizes": [30, 30, 21], "stability": [0.912, 0.4, None]}
    html = page_of(result, labels=labels, summary=summary)
    assert [line[:4] for line in Parsed(html).lines["Sizes and memberships"]] == [
        ["Cluster", "Rows", "Share", "Stability"],
        ["0", "30", "33.3%", "0.91"],
        ["1", "30", "33.3%", "0.40"],
        ["2", "21", "23.3%", "–"],
        ["noise", "9", "10.0%", ""],
    ]
    assert "Jaccard" in html
    assert "Jaccard" not in page_of(result, summary=result.summary | {"stability": None})


def test_the_frame_takes_any_sections():
    blocks = [
        Text("a\u202eb"),
        Facts({"<b>": "<u>"}),
        Table(["name", "value"], [["<u>", 1.5]]),
        Plot(lambda ax: ax.set_xlabel("across")),
    ]
    page = Parsed(render_page("<b>", [Section("Full", blocks), Section("Empty", [])]))
    assert page.lines == {"Full": [["name", "value"], ["<u>", "1.5"]]}
    assert {"a\\u202eb", "across"} <= set(page.texts)
    assert not {"b", "u"} & set(page.tags)
