"""Results as frames, and frames as CSV that a spreadsheet opens safely."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import BinaryIO

import numpy as np
import polars as pl

from fuzzyswarm.tables.names import distinct_names

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?$"


def membership_frame(
    ids: pl.Series,
    labels: np.ndarray,
    memberships: np.ndarray,
    reasons: np.ndarray | None,
    sets: tuple[np.ndarray, np.ndarray] | None = None,
    more: dict[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """Return a line for each id. The arrays but `reasons` cover the rows without a reason."""
    frame = pl.DataFrame({"cluster": labels, "membership": memberships.max(axis=1)}).hstack(
        pl.from_numpy(memberships, [f"u{k}" for k in range(memberships.shape[1])], orient="row")
    )
    if sets is not None:
        frame = frame.hstack(_regions(labels, *sets))
    frame = frame.with_columns(**more or {})
    if reasons is not None:
        kept = reasons == ""
        source = pl.Series(np.cumsum(kept) - 1).set(pl.Series(~kept), None)
        reason = pl.Series("reason", reasons.tolist(), pl.String).replace("", None)
        frame = frame.select(pl.all().gather(source)).with_columns(reason)
    return frame.insert_column(0, ids.alias("id") if ids.name in frame.columns else ids)


def _regions(labels: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> pl.DataFrame:
    """Return whether each row is core, and the other clusters that it may belong to."""
    rows, clusters = np.nonzero(upper)
    others = pl.DataFrame({"row": rows, "other": clusters}).filter(clusters != labels[rows])
    # Spaces, since a spreadsheet may take commas or semicolons for a number or a new cell.
    lists = others.group_by("row", maintain_order=True).agg(
        also_in=pl.col("other").cast(pl.String).str.join(" ")
    )
    also_in = pl.repeat(None, len(labels), dtype=pl.String, eager=True)
    region = pl.Series(["boundary", "core"]).gather(np.asarray(lower.any(axis=1), np.uint8))
    return pl.DataFrame(
        {"region": region, "also_in": also_in.scatter(lists["row"], lists["also_in"])}
    )


def center_frame(
    centers: np.ndarray, features: list[str], levels: Mapping[str, Sequence[str]]
) -> pl.DataFrame:
    """Return a line for each cluster, with the nearest level of each feature that has `levels`."""
    names = distinct_names(["cluster", *features])[1:]
    words = [
        pl.Series(name, levels[feature]).gather(
            np.clip(codes.round(), 0, len(levels[feature]) - 1).astype(int)
        )
        for name, feature, codes in zip(names, features, centers.T, strict=True)
        if feature in levels
    ]
    return pl.from_numpy(centers, names, orient="row").with_columns(words).with_row_index("cluster")


def write_csv(file: BinaryIO, blocks: Iterable[pl.DataFrame]) -> None:
    """Write blocks of rows as one CSV, with an apostrophe before text that looks like a formula."""
    for index, block in enumerate(blocks):
        if index == 0:
            header = _inert(pl.Series(block.columns)).to_frame().transpose()
            header.write_csv(file, include_header=False)
        texts = [_inert(column) for column in block if column.dtype == pl.String]
        block.with_columns(texts).write_csv(file, include_header=False)


def write_parquet(file: BinaryIO, blocks: Iterable[pl.DataFrame]) -> None:
    """Write blocks of rows as one Parquet file, with every text as typed."""
    from pyarrow import parquet

    tables = (block.to_arrow() for block in blocks)
    first = next(tables)
    coded = [name for name in ("cluster", "region", "reason") if name in first.column_names]
    with parquet.ParquetWriter(file, first.schema, use_dictionary=coded) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


TABLE_WRITERS = {"csv": write_csv, "parquet": write_parquet}


def _inert(text: pl.Series) -> pl.Series:
    risky = (text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(risky, text).alias(text.name) if risky.any() else text
