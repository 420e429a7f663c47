"""The result of a streamed run: exact counts, a sample of the rows, and files written by block."""

from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import polars as pl

from fuzzyswarm.caching import cached_property
from fuzzyswarm.jobs.result import (
    Assignment,
    Clustering,
    core_rows,
    known_classes,
    naming_cells,
    strongest_first,
)
from fuzzyswarm.jobs.streaming import Stream
from fuzzyswarm.metrics.contingency import scores_of_counts
from fuzzyswarm.words import listed

SAMPLE_ROWS, SAMPLE_CELLS = 100_000, 4_000_000
_CORES_AT_ONCE = 1_000_000


class StreamedAssignment(Assignment):
    """An `Assignment` whose `table`, `rows`, `reasons` and `labels` cover a sample of the rows.

    The table's values are the scaled ones. `summary` counts every row.
    """

    _stream: Stream
    _exact: dict[str, Any]

    @classmethod
    def of(cls, stream: Stream, model: Any, profiles: bool, **more: Any) -> Self:
        """Label every block, to count the clusters and to draw the sample."""
        total = stream.table.height - stream.set_aside.total()
        size = min(total, SAMPLE_ROWS, max(SAMPLE_CELLS // model.n_features_in_, 200))
        chosen = np.sort(np.random.default_rng(0).choice(total, size, replace=False))
        sizes, start = np.zeros(model.n_clusters_ + 1, np.int64), 0
        names, rows, labels = [], [], []
        counts: list[pl.DataFrame] = []
        for index in stream.steps("Counting"):
            block = _assigned(stream, index, model)
            sizes += np.bincount(block.labels + 1, minlength=len(sizes))
            ends = np.searchsorted(chosen, [start, start + len(block.rows)])
            picked, start = chosen[slice(*ends)] - start, start + len(block.rows)
            rows.append(block.rows[picked])
            labels.append(block.labels[picked])
            table, places = block.table, np.flatnonzero(block.reasons == "")[picked]
            named = pl.DataFrame({"id": table.ids, "line": table.lines, "label": table.labels})
            # A copy, since a gathered text would keep its whole block alive.
            names.append(pl.DataFrame(named[places].to_dict(as_series=False), named.schema))
            if (classes := known_classes(table, block.reasons)) is not None:
                pairs = pl.DataFrame({"label": classes, "cluster": block.labels, "rows": 1})
                pairs = pairs.drop_nulls().cast({"rows": pl.Int64, "cluster": pl.Int64})
                counts = [pl.concat([*counts, pairs]).group_by("label", "cluster").sum()]

        sample, values = pl.concat(names), np.concatenate(rows)
        table = replace(
            table,
            source=stream.table.source,
            values=values,
            ids=sample["id"],
            lines=sample["line"].to_numpy(),
            labels=None if table.labels is None else sample["label"],
        )
        found = values, np.full(size, ""), model, np.concatenate(labels)
        result = cls(table, stream.scaling, *found, profiles, **more)
        result._stream = stream
        result._exact = stream.table.counts | {
            "rows_clustered": total,
            "rows_set_aside": dict(stream.set_aside),
            "sizes": sizes[1:],
            "noise_rows": sizes[0],
            "scores": _scores(counts[0]) if counts and len(counts[0]) else None,
        }
        if profiles:
            result._exact["core_sizes"] = result._spill_cores()
        return result

    @cached_property
    def _sample(self) -> Any:
        """The sample, as the result of a run in memory."""
        plain = Clustering if isinstance(self, Clustering) else Assignment
        return plain(**{field.name: getattr(self, field.name) for field in fields(self)})

    def _facts(self) -> dict[str, Any]:
        return dict(self._sample.summary | self._exact)

    def _membership_blocks(self, has_reasons: bool = False) -> Iterator[pl.DataFrame]:
        if not self._stream.scratch.exists():
            raise ValueError("a streamed run keeps no memberships; read them from its folder")
        for index in self._stream.steps("Writing"):
            block = _assigned(self._stream, index, self.model)
            yield from block._membership_blocks(bool(self._stream.set_aside))

    def _spill_cores(self) -> np.ndarray:
        sizes = np.zeros(self.model.n_clusters_, np.int64)
        for index, cores in enumerate(map(core_rows, self._membership_blocks())):
            sizes += self._sizes(cores["cluster"].to_numpy())
            cores.write_parquet(self._stream.scratch / f"cores-{index:09}.parquet")
        return sizes

    def _core_blocks(self) -> Iterator[pl.DataFrame]:
        """Sort one band of one cluster's memberships at a time. The sample sets the bands."""
        cores = pl.scan_parquet(sorted(self._stream.scratch.glob("cores-*")), glob=False)
        for cluster, size in enumerate([0, *self._exact["core_sizes"]], -1):
            sampled = self._sample.cores.filter(cluster=cluster)["membership"].to_numpy()
            step = max(len(sampled) * _CORES_AT_ONCE // max(size, 1), 1)
            edges = [np.inf, *sampled[step::step], 0.0]
            for high, low in pairwise(edges):
                band = pl.col("membership").is_between(low, high, closed="right")
                yield strongest_first(cores.filter(band, cluster=cluster).collect())


class StreamedClustering(StreamedAssignment, Clustering):
    """A `Clustering` whose indices and report come from a sample of the rows."""

    def _facts(self) -> dict[str, Any]:
        facts = super()._facts()
        if len(self.rows) < facts["rows_clustered"]:
            note = f"The indices and the report use a random sample of {len(self.rows):,} rows."
            facts |= {"notes": [*facts["notes"], note], "sample_rows": len(self.rows)}
        return facts

    @property
    def report(self) -> str:
        """The page, as in report.html."""
        summary = self.summary
        if "sample_rows" in summary:
            sizes = listed([f"{size:,}" for size in summary["sizes"]], 60)
            caution = (
                f"The counts and plots below are of a random sample of {len(self.rows):,} rows. "
                f"All {summary['rows_clustered']:,} were clustered and scored, and the clusters' "
                f"full sizes are {sizes}."
            )
            counted = summary.keys() & {"sizes", "core_sizes", "noise_rows", "rows_clustered"}
            summary = summary | {key: self._sample.summary[key] for key in counted}
            summary["warnings"] = [*summary["warnings"], caution]
        return self._page(summary)


def _assigned(stream: Stream, index: int, model: Any) -> Assignment:
    table, rows, reasons = stream.block(index)
    with naming_cells(table, reasons):
        labels = np.asarray(model.predict(rows) if len(rows) else [], np.int32)
    return Assignment(table, stream.scaling, rows, reasons, model, labels, False)


def _scores(counts: pl.DataFrame) -> dict[str, float]:
    classes, clusters = (counts[name].rank("dense").to_numpy() - 1 for name in ("label", "cluster"))
    table = np.zeros((classes.max() + 1, clusters.max() + 1), np.int64)
    table[classes, clusters] = counts["rows"]
    return scores_of_counts(table)
