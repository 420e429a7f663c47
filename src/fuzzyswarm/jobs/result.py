"""A table's rows in clusters: their memberships, the summary and the files."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from typing import Any, NoReturn

import numpy as np
import polars as pl
from scipy.spatial.distance import pdist

from fuzzyswarm import metrics
from fuzzyswarm.caching import cached_property
from fuzzyswarm.estimators.records import plain
from fuzzyswarm.exceptions import UnreadableRowError
from fuzzyswarm.jobs.saved import TableModel, model_text
from fuzzyswarm.protocols import COMMON_FITTED
from fuzzyswarm.tables import Scaling, Table, TableError
from fuzzyswarm.tables.folder import Writer
from fuzzyswarm.tables.results import TABLE_WRITERS, center_frame, membership_frame, write_csv

CORE_MEMBERSHIP = 0.5
_BLOCK_CELLS = 2_000_000


def scaled_rows(table: Table, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows that can be clustered, and why each row of the table cannot, or ""."""
    rows, reasons = scaling.apply(table)
    if not len(rows):
        refuse_no_rows(table.source, Counter(reasons))
    return rows, reasons


def refuse_no_rows(source: str, reasons: Counter[str]) -> NoReturn:
    raise TableError(f"{source}: no row can be clustered ({', '.join(reasons)})")


def check_row_scaling(table: Table, scaling: Scaling) -> None:
    if scaling.kind == "rows" and len(table.features) < 3:
        raise TableError(f"{table.source}: standardising each row needs 3 or more columns")


def refuse_empty_columns(table: Table, empty: np.ndarray) -> None:
    if empty.any():
        raise TableError(
            f"{table.source}: column {table.features[empty.argmax()]!r} has values only in rows "
            "that are set aside; name it in --exclude"
        )


@contextmanager
def naming_cells(table: Table, reasons: np.ndarray) -> Iterator[None]:
    """Turn an estimator's refusal into one that names the file, and the cell if there is one."""
    try:
        yield
    except UnreadableRowError as error:
        row = int(np.flatnonzero(reasons == "")[error.row])
        raise TableError(f"{table.place(row, error.column)}: {error.fault}") from error
    except ValueError as error:
        raise ValueError(f"{table.source}: {error}") from error


@dataclass(eq=False, repr=False)
class Assignment:
    """The result of `predict_file`.

    Attributes
    ----------
    table : Table
        What was read.
    scaling : Scaling
    rows : ndarray of shape (n_clustered, n_features)
        The scaled rows that the model saw.
    reasons : ndarray of shape (n_rows,)
        Why each row of the table was set aside, or "" if it is in `rows`.
    model : estimator
    labels : ndarray of shape (n_clustered,)
    profiles : bool
    format : {"csv", "parquet"}
    """

    table: Table
    scaling: Scaling
    rows: np.ndarray
    reasons: np.ndarray
    model: Any
    labels: np.ndarray
    profiles: bool
    format: str = field(default="csv", kw_only=True)

    @classmethod
    def file_names(cls, profiles: bool, format: str) -> list[str]:
        """Return the files that a run writes beside its summary."""
        if format not in TABLE_WRITERS:
            raise ValueError(f"--format takes csv or parquet, not {format!r}")
        return [f"memberships.{format}", *[f"cores.{format}"] * profiles]

    @property
    def memberships(self) -> pl.DataFrame:
        """A line for each row of the table, as in memberships.csv."""
        return pl.concat(self._membership_blocks())

    @cached_property
    def cores(self) -> pl.DataFrame:
        """The rows with a membership above 0.5, by cluster and then strongest first."""
        return strongest_first(pl.concat(map(core_rows, self._membership_blocks())))

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What was read, chosen and found, in plain values, as in summary.json."""
        return dict(plain(self._facts()))

    def writers(self) -> dict[str, Writer]:
        """Return, for each result file, the function that writes it."""
        return {name: self._writers()[name] for name in self.file_names(self.profiles, self.format)}

    def _writers(self) -> dict[str, Writer]:
        write = TABLE_WRITERS[self.format]
        return {
            f"memberships.{self.format}": lambda file: write(file, self._membership_blocks()),
            f"cores.{self.format}": lambda file: write(file, self._core_blocks()),
        }

    def _core_blocks(self) -> Iterator[pl.DataFrame]:
        yield self.cores

    def _facts(self) -> dict[str, Any]:
        facts = describe_reading(self.table, self.scaling, self.reasons) | {
            "n_clusters": self.model.n_clusters_,
            "m": self.model.m_,
            "sizes": self._sizes(self.labels),
            "noise_rows": np.count_nonzero(self.labels < 0),
            "scores": score_against(known_classes(self.table, self.reasons), self.labels),
        }
        if self.profiles:
            facts["core_sizes"] = self._sizes(self.cores["cluster"].to_numpy())
        return facts

    def _membership_blocks(self, has_reasons: bool = False) -> Iterator[pl.DataFrame]:
        kept, ids = self.reasons == "", self.table.ids.alias(self.table.id_column or "id")
        has_reasons |= not kept.all()
        step, done = max(1, _BLOCK_CELLS // self.model.n_clusters_), 0
        for start in range(0, len(ids), step):
            block = slice(start, start + step)
            fitted = slice(done, done := done + int(kept[block].sum()))
            reasons = self.reasons[block] if has_reasons else None
            yield frame_for(self.model, self.rows[fitted], self.labels[fitted], ids[block], reasons)

    def _sizes(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels[labels >= 0], minlength=self.model.n_clusters_)


@dataclass(eq=False, repr=False)
class Clustering(Assignment):
    """The result of `cluster_file`: an `Assignment`, with how its model came about.

    Attributes
    ----------
    method : str
    warnings : list of str
    command : str
        The shell command that repeats the run.
    synthetic_rows : int or None
        How many rows SMOTE added to the fit, if it was used. They are in no result.
    stability : ndarray of shape (n_clusters,) or None
    """

    method: str
    warnings: list[str]
    command: str
    synthetic_rows: int | None = None
    stability: np.ndarray | None = None

    @classmethod
    def file_names(cls, profiles: bool, format: str) -> list[str]:
        return [*super().file_names(profiles, format), "centers.csv", "model.json", "report.html"]

    @property
    def centers(self) -> pl.DataFrame:
        """A line for each cluster, in the input's units, as in centers.csv."""
        return center_frame(self.scaling.restore(self.model.cluster_centers_), self.table.features)

    @property
    def table_model(self) -> TableModel:
        """The model with its scaling, as in model.json."""
        return TableModel(self.model, self.table.template, self.scaling, self.profiles)

    @property
    def report(self) -> str:
        """The page, as in report.html."""
        return self._page(self.summary)

    def _page(self, summary: dict[str, Any]) -> str:
        from fuzzyswarm.report import cluster_page

        return cluster_page(
            model=self.model,
            rows=self.rows,
            labels=self.labels,
            ids=self.table.ids.filter(self.reasons == ""),
            classes=known_classes(self.table, self.reasons),
            centers=self.scaling.restore(self.model.cluster_centers_),
            summary=summary,
            profiles=self.profiles,
            command=self.command,
        )

    def _writers(self) -> dict[str, Writer]:
        return super()._writers() | {
            "centers.csv": lambda file: write_csv(file, [self.centers]),
            "model.json": lambda file: file.write(model_text(self.table_model).encode()),
            "report.html": lambda file: file.write(self.report.encode(errors="replace")),
        }

    def _facts(self) -> dict[str, Any]:
        model = self.model
        fitted = {k: v for k, v in model.get_fitted().items() if k not in COMMON_FITTED}
        facts = super()._facts() | {
            "method": self.method,
            "seed": model.random_state,
            "rival_counts": model.rival_counts_,
            "selection": model.selection_,
            "m_reason": model.m_reason_,
            "balance": model.balance,
            "labels_shaped_fit": self.synthetic_rows is not None,
            "synthetic_rows": self.synthetic_rows or 0,
            "fitted": {name: value for name, value in fitted.items() if np.ndim(value) < 2},
            "objective": model.objective_,
            "iterations": model.n_iter_,
            "indices": metrics.validity_indices(model, self.rows),
            "metric": getattr(model, "metric", None),
            "stability": self.stability,
            "warnings": self.warnings,
        }
        if self.profiles:
            facts["min_center_distance"] = min(pdist(model.cluster_centers_), default=None)
        return facts


def core_rows(memberships: pl.DataFrame) -> pl.DataFrame:
    return memberships[:, :3].filter(pl.col("membership") > CORE_MEMBERSHIP)


def strongest_first(cores: pl.DataFrame) -> pl.DataFrame:
    return cores.sort("cluster", "membership", descending=[False, True], maintain_order=True)


def frame_for(
    model: Any, rows: np.ndarray, labels: np.ndarray, ids: pl.Series, reasons: np.ndarray | None
) -> pl.DataFrame:
    """Return the lines of memberships.csv for one block. `rows` are those without a reason."""
    memberships = model.predict_proba(rows) if len(rows) else np.empty((0, model.n_clusters_))
    sets = None
    if hasattr(model, "predict_sets"):
        sets = model.predict_sets(rows) if len(rows) else (memberships > 0,) * 2
    return membership_frame(ids, labels, memberships, reasons, sets)


def describe_reading(table: Table, scaling: Scaling, reasons: np.ndarray) -> dict[str, Any]:
    """Return the part of a summary that says what was read."""
    set_aside = reasons[reasons != ""]
    return {
        "version": version("fuzzyswarm"),
        "input": table.source,
        "rows": len(table.values),
        "rows_clustered": len(reasons) - len(set_aside),
        "rows_set_aside": dict(Counter(set_aside)),
        "features": table.features,
        "constant_features": table.constant_features,
        "id_column": table.id_column,
        "label_column": table.label_column,
        "columns_set_aside": table.set_aside,
        "missing_cells": table.missing_cells,
        "notes": table.notes,
        "scale": scaling.kind,
        "log2": scaling.log2,
    }


def known_classes(table: Table, reasons: np.ndarray) -> pl.Series | None:
    return None if table.labels is None else table.labels.filter(reasons == "")


def score_against(classes: pl.Series | None, labels: np.ndarray) -> dict[str, float] | None:
    """Score the rows whose class is known, if there are any."""
    if classes is None or classes.null_count() == len(classes):
        return None
    codes = classes.drop_nulls().rank("dense").to_numpy()
    return metrics.label_scores(codes, labels[classes.is_not_null().to_numpy()])
