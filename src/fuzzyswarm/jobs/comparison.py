"""Methods side by side: their means and deviations, the summary and the files."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, ClassVar, cast

import polars as pl

from fuzzyswarm.caching import cached_property
from fuzzyswarm.estimators.records import plain
from fuzzyswarm.jobs.result import describe_reading
from fuzzyswarm.jobs.trials import KMEANS, Dataset, Trial
from fuzzyswarm.summaries import ComparisonSummary
from fuzzyswarm.tables.folder import Writer
from fuzzyswarm.tables.results import write_csv

_MEASURES = (
    *("accuracy", "precision", "recall", "f1", "nmi", "ami", "ari", "fmi"),
    *("xie_beni", "davies_bouldin", "iterations", "seconds"),
)


@dataclass(eq=False, repr=False)
class Comparison:
    """The result of `compare` and `compare_file`.

    Attributes
    ----------
    dataset : Dataset
        The `table` that was read, and its `rows` in the scaling in which indices are measured.
    trials : list of Trial
    n_clusters : int
    count_reason : str
    seeds : list of int
    count_warnings : list of str
    command : str or None
        The shell command that repeats the comparison of a file.
    """

    FILE_NAMES: ClassVar = ("comparison.csv", "runs.csv", "report.html")

    dataset: Dataset
    trials: list[Trial]
    n_clusters: int
    count_reason: str
    seeds: list[int]
    count_warnings: list[str]
    command: str | None = None

    @cached_property
    def runs(self) -> pl.DataFrame:
        """A line for each fit, as in runs.csv."""
        runs = [run for trial in self.trials for run in trial.runs]
        return pl.DataFrame(runs, infer_schema_length=None).fill_nan(None)

    @cached_property
    def results(self) -> pl.DataFrame:
        """A line for each method, as in comparison.csv."""
        # An index that one seed lacks has no mean: that of the other seeds would hide a collapse.
        statistics = [
            pl.when(pl.col(name).null_count() == 0).then(statistic)
            for name in _MEASURES
            if name in self.runs.columns
            for statistic in (pl.mean(name), pl.std(name).alias(f"{name}_sd"))
        ]
        about = [
            (
                t.method,
                self.n_clusters,
                t.scaling.kind,
                len(t.runs),
                len(t.warnings) > 0,
                "; ".join(t.notes) or None,
                t.failure,
            )
            for t in self.trials
        ]
        schema = {"method": str, "n_clusters": int, "scale": str, "runs": int, "warned": bool}
        methods = pl.DataFrame(about, schema | {"note": str, "reason": str}, orient="row")
        means = self.runs.group_by("method").agg(statistics).fill_nan(None)
        joined = methods.join(means, "method", "left", maintain_order="left")
        return joined.select(*means.columns, *methods.columns[1:])

    @property
    def models(self) -> dict[str, Any]:
        """The fit with the first seed, for each method that ran."""
        return {trial.method: trial.model for trial in self.trials if not trial.failure}

    @property
    def warnings(self) -> list[str]:
        """The fits' warnings, each with its method and how many runs gave it."""
        return [*self.count_warnings, *(text for trial in self.trials for text in trial.warnings)]

    @cached_property
    def summary(self) -> ComparisonSummary:
        """What was read, chosen and found, in plain values, as in summary.json."""
        dataset = self.dataset
        table, set_aside = dataset.table, Counter(dataset.reasons[dataset.reasons != ""])
        summary: ComparisonSummary = {
            **describe_reading(table, table, dataset.scaling, len(dataset.rows), set_aside),
            "n_clusters": self.n_clusters,
            "count_reason": self.count_reason,
            "repeats": len(self.seeds),
            "seed": self.seeds[0],
            "labels_shaped_fit": dataset.smote,
            "synthetic_rows": len(dataset.with_synthetic(dataset.rows, 0)) - len(dataset.rows),
            "methods": self.results.to_dicts(),
            "warnings": self.warnings,
        }
        return cast(ComparisonSummary, plain(summary))

    @property
    def report(self) -> str:
        """The page, as in report.html."""
        from fuzzyswarm.report.comparison import comparison_page

        ran = [trial for trial in self.trials if not trial.failure]
        curves = {
            trial.method: trial.from_random_start() for trial in ran if trial.method != KMEANS
        }
        return comparison_page(
            summary=self.summary,
            fits={trial.method: (trial.model, trial.rows) for trial in ran},
            curves={name: model for name, model in curves.items() if model is not None},
            command=self.command,
        )

    def writers(self) -> dict[str, Writer]:
        """Return, for each result file, the function that writes it."""
        return {
            "comparison.csv": lambda file: write_csv(file, [self.results]),
            "runs.csv": lambda file: write_csv(file, [self.runs]),
            "report.html": lambda file: file.write(self.report.encode(errors="replace")),
        }

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1, float_precision=3):
            return repr(
                self.results.select(
                    "method", "^(ari|nmi|accuracy|xie_beni|davies_bouldin|seconds|reason)$"
                )
            )
