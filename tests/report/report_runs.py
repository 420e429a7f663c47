"""Files to cluster, and their pages."""

from html.parser import HTMLParser

import numpy as np
import polars as pl

from fuzzyswarm import cluster_file
from fuzzyswarm.report import cluster_page

AWKWARD = ["<script>alert(1)</script>", "$x^$", "国际排名", '"><img src=x>{{7*7}}']


def blobs(count=3, each=30, columns=4):
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(count), each)
    centers = rng.uniform(10, 60, (count, columns))
    return centers[classes] + rng.normal(size=(len(classes), columns)), classes


def run(folder, rows, names=None, extra=None, **options):
    frame = pl.DataFrame(
        rows, schema=names or [f"f{j}" for j in range(rows.shape[1])], orient="row"
    )
    frame.with_columns(**(extra or {})).fill_nan(None).write_csv(folder / "table.csv")
    return cluster_file(folder / "table.csv", header=True, **options)


def awkward_run(folder, columns=4):
    """A run with markup, formulas and Chinese in its columns, ids and classes."""
    rows = np.random.default_rng(0).normal(size=(80, columns))
    extra = {
        "<b>id": pl.Series([f"{AWKWARD[i % 4]}{i}" for i in range(80)]),
        "<i>class": pl.Series(AWKWARD * 20),
    }
    roles = {"id_column": "<b>id", "label_column": "<i>class"}
    return run(folder, rows, AWKWARD[:columns], extra, n_clusters=3, profiles=columns > 2, **roles)


def page_of(result, **changes):
    kept, table = result.reasons == "", result.table
    arguments = {
        "model": result.model,
        "rows": result.rows,
        "labels": result.labels,
        "ids": table.ids.filter(kept),
        "classes": None if table.labels is None else table.labels.filter(kept),
        "centers": result.table_model.centers,
        "summary": result.summary,
        "profiles": result.profiles,
        "command": "fuzzyswarm cluster table.csv",
    }
    return cluster_page(**arguments | changes)


class Parsed(HTMLParser):
    """A page's tags and texts, and the lines of cells in each section."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.lines, self._open = [], [], {}, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "tr":
            self._section.append([])
        if tag in ("td", "th"):
            self._section[-1].append("")
        if tag in ("td", "th", "h2"):
            self._open = tag

    def handle_endtag(self, tag):
        if tag == self._open:
            self._open = None

    def handle_data(self, data):
        self.texts.append(data.strip())
        if self._open == "h2":
            self._section = self.lines[data] = []
        elif self._open:
            self._section[-1][-1] += data.strip()
